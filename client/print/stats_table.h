/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints the answer of "ktrctl stats", as a table or as JSON. */
#ifndef KTR_CLIENT_PRINT_STATS_TABLE_H
#define KTR_CLIENT_PRINT_STATS_TABLE_H

#include "client/view/ask.h"

/* The answer must be a StatsAnswer. Reports one that is malformed. */
enum command_status stats_print(const struct ask_result *result, bool json,
				struct output *output);

#endif
