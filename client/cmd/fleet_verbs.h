/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The forms with --host of the verbs that list and switch sites. Each prints
 * every host's result, and fails if any host does.
 */
#ifndef KTR_CLIENT_CMD_FLEET_VERBS_H
#define KTR_CLIENT_CMD_FLEET_VERBS_H

#include "client/cli/output.h"
#include "client/control/fleet.h"
#include "client/control/temp_enable.h"

enum command_status fleet_list_sites(const struct invocation *call,
				     const Ktr__Pb__Selector *selector,
				     struct output *output);

enum command_status fleet_switch(const struct invocation *call,
				 const Ktr__Pb__Rule *rule);

/* For tail --enable. Its context is the invocation. */
temp_enable_send_fn fleet_send_tail_rule;

#endif
