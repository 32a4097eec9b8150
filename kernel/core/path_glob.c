/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A rule is matched in signal handlers and in kernels, where fnmatch(3) cannot
 * be called. This matcher neither recurses nor allocates, and stays within its
 * bounds even if another process changes the glob meanwhile.
 */
#include "kernel/core/path_glob.h"

#include "kernel/core/slice.h"

/* Each class is a list of ranges, as their first and last characters. */
static const struct {
	char name[11];
	char ranges[9];
} character_classes[] = {
	{ "[:alnum:]", "09AZaz" },   { "[:alpha:]", "AZaz" },
	{ "[:blank:]", "\t\t  " },   { "[:cntrl:]", "\1\37\177\177" },
	{ "[:digit:]", "09" },	     { "[:graph:]", "!~" },
	{ "[:lower:]", "az" },	     { "[:print:]", " ~" },
	{ "[:punct:]", "!/:@[`{~" }, { "[:space:]", "\t\r  " },
	{ "[:upper:]", "AZ" },	     { "[:xdigit:]", "09AFaf" },
};

/* Takes a class such as "[:digit:]", and notes in *found if it has `c`. */
static bool take_class(struct ktr_slice *glob, uint8_t c, bool *found)
{
	for (size_t i = 0;
	     i < sizeof(character_classes) / sizeof(character_classes[0]);
	     i++) {
		const char *range = character_classes[i].ranges;

		if (!ktr_slice_take(glob, character_classes[i].name))
			continue;
		for (; range[0] != '\0'; range += 2)
			*found |= c >= (uint8_t)range[0] &&
				  c <= (uint8_t)range[1];
		return true;
	}
	return false;
}

/* Takes a character, which a backslash may quote. The glob is not empty. */
static uint8_t take_character(struct ktr_slice *glob)
{
	const size_t quoted = glob->bytes > 1 && glob->at[0] == '\\';
	const uint8_t c = (uint8_t)glob->at[quoted];

	ktr_slice_skip(glob, quoted + 1);
	return c;
}

/* Takes a set in brackets, and tests `c`. False if the glob has none here. */
static bool take_set(struct ktr_slice *glob, uint8_t c, bool *matches)
{
	struct ktr_slice rest = *glob;
	bool negated, found = false;

	if (!ktr_slice_take(&rest, "["))
		return false;
	negated = ktr_slice_take(&rest, "!") || ktr_slice_take(&rest, "^");
	do {
		uint8_t first, last;

		if (rest.bytes == 0)
			return false;
		if (take_class(&rest, c, &found))
			continue;
		first = last = take_character(&rest);
		if (rest.bytes > 1 && rest.at[0] == '-' && rest.at[1] != ']') {
			ktr_slice_skip(&rest, 1);
			last = take_character(&rest);
		}
		found |= c >= first && c <= last;
	} while (!ktr_slice_take(&rest, "]"));
	*glob = rest;
	*matches = found != negated && c != '/';
	return true;
}

/* Takes the glob's next item, which is no star, and tests `c` against it. */
static bool take_item(struct ktr_slice *glob, uint8_t c)
{
	bool matches;

	if (glob->bytes == 0)
		return false;
	if (ktr_slice_take(glob, "?"))
		return c != '/';
	return take_set(glob, c, &matches) ? matches
					   : take_character(glob) == c;
}

/* After a mismatch, the latest star takes one more character. */
static bool matches_whole(struct ktr_slice glob, const char *at,
			  const char *end)
{
	struct ktr_slice after_star = glob;
	const char *star_end = NULL;

	while (glob.bytes > 0 || at < end) {
		if (ktr_slice_take(&glob, "*")) {
			after_star = glob;
			star_end = at;
		} else if (at < end && take_item(&glob, (uint8_t)*at)) {
			at++;
		} else if (star_end != NULL && star_end < end &&
			   *star_end != '/') {
			glob = after_star;
			at = ++star_end;
		} else {
			return false;
		}
	}
	return true;
}

bool ktr_path_matches(const char *glob, size_t glob_bytes, const char *path,
		      size_t path_bytes)
{
	const struct ktr_slice whole = { glob, glob_bytes };

	for (size_t i = 0; i <= path_bytes; i++)
		if ((i == 0 || path[i - 1] == '/') &&
		    matches_whole(whole, path + i, path + path_bytes))
			return true;
	return false;
}
