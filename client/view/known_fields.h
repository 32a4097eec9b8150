/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes sure that some site of the source has each field that a command names,
 * since a mistyped name would otherwise just match nothing.
 */
#ifndef KTR_CLIENT_VIEW_KNOWN_FIELDS_H
#define KTR_CLIENT_VIEW_KNOWN_FIELDS_H

#include "client/cli/command.h"
#include "client/view/view.h"

/* How long the search may take. After that there is only a note. */
#define KNOWN_FIELDS_SECONDS 10
#define KNOWN_FIELDS_FOLLOW_SECONDS 1

/*
 * Checks the fields of the filter, and of the options --by, --of and --key.
 * Prints an error that lists the source's fields, or only a note when
 * following. A source that is empty or unreadable is left to the caller.
 */
enum command_status known_fields_check(const struct invocation *call,
				       const struct ktr_view_options *options);

#endif
