/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Asks the command's source which own classes it has. That tells a program's
 * class "io" from a misspelt "bio", and shows a mistyped name that would
 * otherwise just match nothing.
 */
#ifndef KTR_CLIENT_VIEW_KNOWN_CLASSES_H
#define KTR_CLIENT_VIEW_KNOWN_CLASSES_H

#include "client/cli/command.h"

/*
 * Returns a mask's text with KTR_OWN_PREFIX before each name that needs it and
 * that the source has, so that a parser on any host takes it.
 */
const char *known_classes_spell(const struct invocation *call,
				const char *text);
/* Does that to the values of --class and --enable. */
void known_classes_spell_options(struct invocation *call);

/*
 * Prints a note if the text, which may be NULL, names a class that no site has.
 * A command that follows live events gives the search less time.
 */
void known_classes_note(const struct invocation *call, const char *text,
			bool follow);

#endif
