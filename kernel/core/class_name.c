/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file holds the built-in class names, the rule for a program's own, and
 * the sorted list in which a site carries them.
 */
#include "kernel/core/class_name.h"

#include <ktr/class.h>

#define UNNAMED "unnamed"

/* In the order of the bits of <ktr/class.h>. */
static const char built_in[KTR_BUILT_IN_CLASSES][8] = {
	"gen",	  "net",    "dev",    "lock",	"smp",	   "subsys", "pmap",
	"malloc", "trap",   "intr",   "sig",	"spare2",  "proc",   "sysc",
	"init",	  "spare3", "spare4", "evh",	"vfs",	   "vop",    "vm",
	"inet",	  "runq",   "spare5", "uma",	"callout", "geom",   "busdma",
	"inet6",  "sched",  "buf",    "ptrace", "bio",	   "log",
};

const char *ktr_class_name(unsigned int bit)
{
	return bit < KTR_BUILT_IN_CLASSES ? built_in[bit] : NULL;
}

bool ktr_class_find(struct ktr_slice name, uint64_t *bits)
{
	unsigned int i;

	*bits = ktr_slice_is(name, "all") ? KTR_ALL : 0;
	for (i = 0; i < KTR_BUILT_IN_CLASSES; i++)
		if (ktr_slice_is(name, built_in[i]))
			*bits = 1ULL << i;
	return *bits != 0 || ktr_slice_is(name, "none");
}

static bool is_upper(char c)
{
	return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c)
{
	return c >= 'a' && c <= 'z';
}

/* A name cannot start as a number does, or as a subtraction. */
static bool fits_name(char c, size_t index, bool any_case)
{
	return is_lower(c) || (any_case && is_upper(c)) ||
	       (index > 0 && ((c >= '0' && c <= '9') || c == '_' || c == '-'));
}

static bool is_well_formed(struct ktr_slice name, bool any_case)
{
	size_t i;

	if (name.bytes == 0 || name.bytes >= KTR_CLASS_NAME_BYTES)
		return false;
	for (i = 0; i < name.bytes; i++)
		if (!fits_name(name.at[i], i, any_case))
			return false;
	return true;
}

bool ktr_class_name_is_own(struct ktr_slice name)
{
	uint64_t bits;

	return is_well_formed(name, true) && !ktr_class_find(name, &bits) &&
	       !ktr_slice_take(&name, "ktr_");
}

struct ktr_slice ktr_class_slice(const char *name)
{
	return (struct ktr_slice){ name, strnlen(name, KTR_CLASS_NAME_BYTES) };
}

int ktr_class_name_check(const char *name, struct ktr_text *why)
{
	const struct ktr_slice slice = ktr_class_slice(name);

	if (ktr_class_name_is_own(slice))
		return 0;
	ktr_slice_refuse(slice, 0,
			 is_well_formed(slice, true)
				 ? "is kept for built-in classes; use the KTR_ "
				   "macro, or another name"
				 : "cannot name a class; use a letter and then "
				   "at most 30 letters, digits, _ or -",
			 why);
	ktr_text_add_string(why, ". Its calls have the class '" UNNAMED "'");
	return -EINVAL;
}

struct ktr_class_name ktr_class_name_of(struct ktr_slice name)
{
	struct ktr_class_name stored = { "" };
	size_t i;

	if (!ktr_class_name_is_own(name))
		name = (struct ktr_slice){ UNNAMED, strlen(UNNAMED) };
	for (i = 0; i < name.bytes; i++)
		stored.text[i] = (char)(name.at[i] +
					(is_upper(name.at[i]) ? 'a' - 'A' : 0));
	return stored;
}

bool ktr_class_list_next(struct ktr_slice *rest, struct ktr_slice *name)
{
	if (rest->bytes == 0)
		return false;
	*name = (struct ktr_slice){ rest->at, 0 };
	while (name->bytes < rest->bytes && name->at[name->bytes] != ',')
		name->bytes++;
	ktr_slice_skip(rest, name->bytes + (name->bytes < rest->bytes));
	return true;
}

static int compare(struct ktr_slice a, struct ktr_slice b)
{
	const int order =
		memcmp(a.at, b.at, a.bytes < b.bytes ? a.bytes : b.bytes);

	return order != 0 ? order : (int)a.bytes - (int)b.bytes;
}

void ktr_class_list_add(struct ktr_class_list *list, const char *name)
{
	const struct ktr_class_name stored =
		ktr_class_name_of(ktr_class_slice(name));
	const struct ktr_slice added = ktr_class_slice(stored.text);
	struct ktr_slice rest = { list->text, list->bytes }, other;
	const size_t bytes = added.bytes + (list->bytes > 0);
	size_t at = list->bytes, i;

	if (list->bytes + bytes > sizeof(list->text))
		return;
	while (at == list->bytes && ktr_class_list_next(&rest, &other)) {
		if (compare(added, other) == 0)
			return;
		if (compare(added, other) < 0)
			at = (size_t)(other.at - list->text);
	}
	for (i = list->bytes; i > at; i--)
		list->text[i - 1 + bytes] = list->text[i - 1];
	if (at < list->bytes)
		list->text[at + added.bytes] = ',';
	else if (at > 0)
		list->text[at++] = ',';
	memcpy(list->text + at, added.at, added.bytes);
	list->bytes += (uint32_t)bytes;
}

/* A built-in name is not refused, since a later release may add one. */
bool ktr_class_list_is_valid(struct ktr_slice text)
{
	struct ktr_slice name, last = { "", 0 };

	if (text.bytes == 0 || text.bytes > KTR_CLASS_LIST_MAX ||
	    text.at[text.bytes - 1] == ',')
		return false;
	for (; ktr_class_list_next(&text, &name); last = name)
		if (!is_well_formed(name, false) || compare(last, name) >= 0)
			return false;
	return true;
}
