/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Compares a filter's classes, sites and pids with the contents of a batch or a
 * span. Of a site's glob it uses only the parts that have no wildcard, since
 * every path that fits the glob has those same parts.
 */
#include <string.h>

#include "proto/filter/filter_internal.h"

static bool has_bits(uint64_t word, uint64_t bits)
{
	return (word & bits) == bits;
}

static bool may_have_part(const struct ktr_contents *contents,
			  struct ktr_slice part)
{
	return memchr(part.at, '*', part.bytes) != NULL ||
	       memchr(part.at, '?', part.bytes) != NULL ||
	       has_bits(contents->files, ktr_contents_text_bits(part));
}

static bool may_have_site(const struct ktr_contents *contents,
			  const struct term *term)
{
	const struct ktr_path_parts parts =
		ktr_path_parts(term->globs, strlen(term->globs));

	if (term->line != 0 &&
	    !has_bits(contents->lines, ktr_contents_number_bits(term->line)))
		return false;
	/* Brackets and escapes can hide where the parts begin and end. */
	return strpbrk(term->globs, "[\\") != NULL ||
	       (may_have_part(contents, parts.directory) &&
		may_have_part(contents, parts.name) &&
		may_have_part(contents, parts.system));
}

static bool may_have_pid(const struct ktr_contents *contents,
			 const struct term *term)
{
	for (size_t i = 0; i < term->count; i++)
		if (has_bits(contents->pids,
			     ktr_contents_number_bits((uint32_t)term->ids[i])))
			return true;
	return false;
}

/* True if there is no term with this key, or one of them may match. */
static bool may_have_any(const struct ktr_filter *filter, enum key key,
			 bool (*may_have)(const struct ktr_contents *contents,
					  const struct term *term),
			 const struct ktr_contents *contents)
{
	if ((filter->keys & 1U << key) == 0)
		return true;
	for (size_t i = 0; i < filter->count; i++)
		if (filter->terms[i].key == key &&
		    may_have(contents, &filter->terms[i]))
			return true;
	return false;
}

bool ktr_filter_contents(const struct ktr_filter *filter,
			 const struct ktr_contents *contents)
{
	if (filter == NULL)
		return true;
	if ((filter->keys & 1U << KEY_CLASS) != 0 &&
	    filter->classes.bits != KTR_ALL &&
	    contents->classes != UINT64_MAX &&
	    (filter->class_contents & contents->classes) == 0)
		return false;
	return may_have_any(filter, KEY_SITE, may_have_site, contents) &&
	       may_have_any(filter, KEY_PID, may_have_pid, contents);
}
