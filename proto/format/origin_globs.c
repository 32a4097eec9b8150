/* SPDX-License-Identifier: BSD-2-Clause */
/* A list is walked in its text, so matching allocates nothing. */
#include "proto/format/origin_globs.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "proto/format/origin.h"

/* The last two bytes are those of a no-break space. */
#define SEPARATORS ", \t\xc2\xa0"
#define GLOB_BYTES 256

struct glob {
	char text[GLOB_BYTES];
	bool too_long; /* its text is then empty, and matches no origin */
};

/* Takes the next glob off *rest. Returns false after the last. */
static bool glob_next(const char **rest, struct glob *glob)
{
	const char *start = *rest + strspn(*rest, SEPARATORS);
	const size_t length = strcspn(start, SEPARATORS);

	glob->too_long = length >= GLOB_BYTES;
	*(char *)mempcpy(glob->text, start, glob->too_long ? 0 : length) = '\0';
	*rest = start + length;
	return length > 0;
}

size_t ktr_origin_globs_count(const char *globs)
{
	struct glob glob;
	size_t count = 0;

	while (glob_next(&globs, &glob))
		count++;
	return count;
}

bool ktr_origin_globs_match(const char *globs, const char *origin)
{
	struct glob glob;

	while (glob_next(&globs, &glob))
		if (fnmatch(glob.text, origin, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static bool globs_have(const char *globs, const char *text)
{
	struct glob glob;

	while (glob_next(&globs, &glob))
		if (strcasecmp(glob.text, text) == 0)
			return true;
	return false;
}

bool ktr_origin_globs_include(const char *globs, const char *others)
{
	struct glob other;

	if (globs_have(globs, "*"))
		return true;
	while (glob_next(&others, &other))
		if (!globs_have(globs, other.text))
			return false;
	return true;
}

/* True if it has only an origin's characters, "*", "?" and whole brackets. */
static bool glob_is_valid(const char *text)
{
	if (*text == '-' || *text == '.')
		return false;
	while (*(text += strspn(text, KTR_ORIGIN_CHARACTERS "*?")) == '[') {
		size_t members;

		text += text[1] == '!' || text[1] == '^' ? 2 : 1;
		members = strspn(text, KTR_ORIGIN_CHARACTERS);
		if (members == 0 || text[members] != ']')
			return false;
		text += members + 1;
	}
	return *text == '\0';
}

int ktr_origin_globs_check(const char *globs, struct ktr_error *error)
{
	const char *rest = globs;
	struct glob glob;
	size_t count = 0;

	for (; glob_next(&rest, &glob); count++) {
		if (glob.too_long)
			return ktr_fail(error, -EINVAL,
					"a glob may have at most %d characters",
					GLOB_BYTES - 1);
		if (!glob_is_valid(glob.text))
			return ktr_fail(error, -EINVAL,
					"'%.60s' matches no host's name; list "
					"the names or globs to allow, such as "
					"web*, db[12]",
					glob.text);
	}
	if (count == 0)
		return ktr_fail(error, -EINVAL,
				"the value is empty; list host names or globs, "
				"or write none");
	if (globs_have(globs, "all"))
		return ktr_fail(error, -EINVAL,
				"write * for every host, or [a]ll for one that "
				"is named all");
	if (count > 1 && globs_have(globs, "*"))
		return ktr_fail(error, -EINVAL,
				"a lone * matches every host, whatever else is "
				"listed; remove it, or the rest");
	return 0;
}
