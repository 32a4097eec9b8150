/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The question of "ktrctl stats". Its terms are `by`, `of`, `every` and `hist`,
 * and its answer is a StatsAnswer.
 */
#ifndef KTR_QUERY_STATS_H
#define KTR_QUERY_STATS_H

#include "proto/query/stats_cells.h"
#include "stats.pb-c.h"

#define KTR_STATS_RANKS 5 /* in StatsNumbers */

extern const struct ktr_question_ops ktr_stats_question;

#endif
