/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Prints lists of sites and rules. All their text is untrusted. `host` is NULL,
 * or names the host that the list came from.
 */
#ifndef KTR_CLIENT_CMD_SITES_PRINT_H
#define KTR_CLIENT_CMD_SITES_PRINT_H

#include "client/print/report.h"
#include "session.pb-c.h"

void sites_print(struct output *output, const Ktr__Pb__SiteList *list,
		 const char *host, bool json);

/* Says on standard output what a rule has matched. */
void sites_print_switched(const Ktr__Pb__Rule *asked,
			  const Ktr__Pb__SiteList *list, const char *host);

/* Adds the list "rules" to a status. */
void sites_report_rules(struct report *report, Ktr__Pb__Rule *const *rules,
			size_t count);

#endif
