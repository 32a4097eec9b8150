/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file keeps the site table as an append-only array with a hash index, and
 * without a lock, because a site may first be used in a signal handler or an
 * NMI.
 *
 * An entry is claimed by advancing `used`, then written, and only then does its
 * id reach the index or an event. So whoever has an id finds a whole entry. Two
 * callers that race to add one site may both succeed, which only wastes an
 * entry.
 */
#include "kernel/core/site.h"

#include <ktr/mask.h>

#define PROBES_MAX 64

struct ktr_slice ktr_site_path(const char *file)
{
	struct ktr_slice path = { file != NULL ? file : "", 0 };

	while (path.at[0] == '.' && path.at[1] == '.' && path.at[2] == '/')
		path.at += 3;
	path.bytes = strlen(path.at);
	if (path.bytes > KTR_FILE_MAX)
		path = (struct ktr_slice){ path.at + path.bytes - KTR_FILE_MAX,
					   KTR_FILE_MAX };
	return path;
}

void ktr_site_describe(struct ktr_site_info *info, struct ktr_shape *shape,
		       const struct ktr_site_key *key, enum ktr_dialect dialect)
{
	const char *format = key->format != NULL ? key->format : "(null)";
	const struct ktr_slice path = ktr_site_path(key->file);

	*info = (struct ktr_site_info){
		.classes = key->classes |
			   (key->own_classes.bytes > 0 ? KTR_MASK_OWN : 0),
		.own_classes = key->own_classes,
		.file = path.at,
		.format = format,
		.file_bytes = (uint32_t)path.bytes,
		.format_bytes = (uint32_t)strnlen(format, KTR_FORMAT_MAX),
		.line = key->line,
		.nargs = (uint8_t)key->nargs,
	};
	ktr_shape_scan(shape, dialect, format, info->format_bytes);
	ktr_shape_restrict(shape, key->types);
	/* The text for %m is one more argument, if there is room for one. */
	shape->error = shape->error && info->nargs < KTR_ARGS_MAX &&
		       shape->claimed >> info->nargs == 0;
	if (shape->error)
		shape->kinds[info->nargs++] = KTR_KIND_STRING;
	memcpy(info->kinds, shape->kinds, info->nargs);
}

static uint32_t site_hash(const struct ktr_site_info *info)
{
	uint64_t hash =
		info->classes ^ (uint64_t)info->line << 20 ^ info->file_bytes;
	uint32_t i;

	for (i = 0; i < info->format_bytes; i++)
		hash = (hash ^ (uint8_t)info->format[i]) * 0x100000001b3ULL;
	for (i = 0; i < info->own_classes.bytes; i++)
		hash = (hash ^ (uint8_t)info->own_classes.at[i]) *
		       0x100000001b3ULL;
	return (uint32_t)(hash * 0x9e3779b97f4a7c15ULL >> 32);
}

/* It writes in place, since copying the fresh fields would stall the CPU. */
static void entry_fill(struct ktr_site_entry *entry,
		       const struct ktr_site_info *info)
{
	memset(entry, 0, sizeof(*entry));
	entry->classes = info->classes;
	entry->line = info->line;
	entry->file_bytes = (uint16_t)(ktr_site_entry_bytes(info) -
				       sizeof(*entry) - info->format_bytes);
	entry->format_bytes = (uint16_t)info->format_bytes;
	entry->nargs = info->nargs;
	entry->type = info->type;
	memcpy(entry->kinds, info->kinds, sizeof(entry->kinds));
}

void ktr_site_write(void *to, const struct ktr_site_info *info)
{
	struct ktr_site_entry entry;
	char *text = (char *)to + sizeof(entry);

	entry_fill(&entry, info);
	memcpy(to, &entry, sizeof(entry));
	memcpy(text, info->file, info->file_bytes);
	if (info->own_classes.bytes > 0) {
		text[info->file_bytes] = '\0';
		memcpy(text + info->file_bytes + 1, info->own_classes.at,
		       info->own_classes.bytes);
	}
	memcpy(text + entry.file_bytes, info->format, info->format_bytes);
}

/*
 * Returns how many bytes at the end of a described format give way to the mark
 * of a cut.
 */
static uint32_t cut_mark_bytes(const struct ktr_site_info *info)
{
	return info->format[info->format_bytes] != '\0' ? KTR_CUT_MARK_BYTES
							: 0;
}

/* The id is checked, because the index may lie in a file that others write. */
static bool site_is_at(const struct ktr_site_table *table, uint32_t id,
		       const struct ktr_site_entry *entry,
		       const struct ktr_site_info *info)
{
	const uint64_t offset = (uint64_t)id * sizeof(uint64_t);
	const uint32_t mark = cut_mark_bytes(info);
	const uint32_t kept = info->format_bytes - mark;
	const uint8_t *text;

	if (offset + ktr_site_entry_bytes(info) > table->capacity)
		return false;
	text = table->data + offset + sizeof(*entry);
	return memcmp(table->data + offset, entry, sizeof(*entry)) == 0 &&
	       memcmp(text, info->file, info->file_bytes) == 0 &&
	       (info->own_classes.bytes == 0 ||
		(text[info->file_bytes] == '\0' &&
		 memcmp(text + info->file_bytes + 1, info->own_classes.at,
			info->own_classes.bytes) == 0)) &&
	       memcmp(text + entry->file_bytes, info->format, kept) == 0 &&
	       memcmp(text + entry->file_bytes + kept, KTR_CUT_MARK, mark) == 0;
}

/* Returns the new entry's id, or 0. */
static uint32_t site_add(struct ktr_site_table *table,
			 const struct ktr_site_info *info, uint32_t capacity)
{
	const uint32_t first = KTR_SITE_FIRST * sizeof(uint64_t);
	const uint32_t end = ktr_site_entry_bytes(info);
	const uint32_t bytes = (end + 7) & ~7U, mark = cut_mark_bytes(info);
	uint32_t used, start;

	do {
		used = ktr_atomic_load(table->used);
		start = used < first ? first : used;
		if (start > capacity || bytes > capacity - start ||
		    (table->back != NULL && !table->back(table, start + bytes)))
			return 0;
	} while (!ktr_atomic_cas(table->used, used, start + bytes));

	ktr_site_write(table->data + start, info);
	memcpy(table->data + start + end - mark, KTR_CUT_MARK, mark);
	return start / (uint32_t)sizeof(uint64_t);
}

/*
 * A rationed site takes only an even slot of the index, and only bytes in the
 * first half of the table. Its steps grow, so that it meets fewer full slots.
 */
static uint32_t site_find_or_add(struct ktr_site_table *table,
				 const struct ktr_site_info *info,
				 bool rationed)
{
	const uint32_t capacity = table->capacity / (rationed ? 2 : 1);
	struct ktr_site_entry entry;
	const uint32_t hash = site_hash(info);
	uint32_t added = 0, probe;

	entry_fill(&entry, info);
	for (probe = 0; probe < PROBES_MAX; probe++) {
		const uint32_t place = rationed ? 2 * hash + probe * (probe + 1)
						: hash + probe;
		uint32_t *slot = &table->slots[place & (table->slot_count - 1)];
		/* Pairs with the compare-and-swap below: the entry is whole. */
		const uint32_t id = ktr_atomic_load_acquire(slot);

		if (id != 0) {
			if (site_is_at(table, id, &entry, info))
				return id;
			continue;
		}
		if (added == 0)
			added = site_add(table, info, capacity);
		if (added == 0 || ktr_atomic_cas(slot, 0, added))
			return added;
	}
	return added != 0 || rationed ? added : site_add(table, info, capacity);
}

/* Works out the handle's flags, which choose how a call writes its record. */
static void site_plan(struct ktr_site_plan *plan,
		      const struct ktr_site_info *info,
		      const struct ktr_shape *shape)
{
	uint32_t i;

	*plan = (struct ktr_site_plan){ .handle = KTR_HANDLE_PLAIN |
						  KTR_HANDLE_QUICK };
	for (i = 0; i < info->nargs && i < KTR_ARGS_MAX; i++) {
		if (!ktr_kind_is_text(info->kinds[i]))
			continue;
		plan->handle &= ~KTR_HANDLE_PLAIN;
		plan->handle |= KTR_HANDLE_TEXT(i);
		if (info->kinds[i] == KTR_KIND_BYTES)
			plan->handle |= KTR_HANDLE_BYTES(i);
		if ((shape->wide >> i & 1) != 0)
			plan->handle |= KTR_HANDLE_WIDE(i);
		if ((shape->error_names >> i & 1) != 0)
			plan->handle |= KTR_HANDLE_ERROR_NAME(i);
		if (ktr_kind_is_frames(info->kinds[i]))
			plan->handle |= KTR_HANDLE_FRAMES(i);
		if ((shape->counted >> i & 1) != 0)
			plan->limits |= KTR_LIMITS_COUNTED(i);
		if (info->kinds[i] == KTR_KIND_BYTES ||
		    shape->limits[i] != KTR_LIMIT_NONE ||
		    (shape->counted >> i & 1) != 0)
			plan->handle &= ~KTR_HANDLE_QUICK;
		plan->limits |= (uint64_t)shape->limits[i]
				<< (i * KTR_LIMIT_BITS);
	}
	if (shape->error)
		plan->handle |= KTR_HANDLE_ERROR;
	if ((plan->handle & (KTR_HANDLE_CONVERTED | KTR_HANDLE_ANY_FRAMES)) !=
	    0)
		plan->handle &= ~KTR_HANDLE_QUICK;
	else if ((plan->handle & KTR_HANDLE_QUICK) == 0)
		plan->handle |= KTR_HANDLE_MEASURED;
}

void ktr_site_plan(struct ktr_site_plan *plan, const struct ktr_site_key *key,
		   enum ktr_dialect dialect)
{
	struct ktr_site_info info;
	struct ktr_shape shape;

	ktr_site_describe(&info, &shape, key, dialect);
	site_plan(plan, &info, &shape);
}

static bool site_intern(struct ktr_site_table *table,
			const struct ktr_site_key *key,
			struct ktr_site_plan *plan, bool rationed)
{
	struct ktr_site_info info;
	struct ktr_shape shape;
	uint32_t id;

	ktr_site_describe(&info, &shape, key, table->dialect);
	site_plan(plan, &info, &shape);
	id = site_find_or_add(table, &info, rationed);
	plan->handle |= id;
	return id != 0;
}

bool ktr_site_intern(struct ktr_site_table *table,
		     const struct ktr_site_key *key, struct ktr_site_plan *plan)
{
	return site_intern(table, key, plan, false);
}

bool ktr_site_intern_rationed(struct ktr_site_table *table,
			      const struct ktr_site_key *key,
			      struct ktr_site_plan *plan)
{
	return site_intern(table, key, plan, true);
}

uint32_t ktr_site_intern_region(struct ktr_site_table *table,
				enum ktr_entry_type type, uint64_t address,
				const char *name, const char *detail)
{
	const struct ktr_site_info info = {
		.classes = address,
		.file = detail,
		.format = name,
		.file_bytes = (uint32_t)strnlen(detail, KTR_FILE_MAX),
		.format_bytes = (uint32_t)strnlen(name, KTR_FORMAT_MAX),
		.type = (uint8_t)type,
	};

	return site_find_or_add(table, &info, false);
}
