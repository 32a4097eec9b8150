/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What filters, printers and aggregators ask of a decoded event: its fields by
 * name, and whether two sites are the same. A site's address says nothing,
 * since each batch carries its own copy.
 */
#ifndef KTR_FORMAT_EVENT_ACCESS_H
#define KTR_FORMAT_EVENT_ACCESS_H

#include "kernel/core/event.h"
#include "kernel/core/slice.h"
#include "proto/format/payload.h"

#define KTR_NAME_MAX \
	64 /* bytes of a name that a format gives or a user types */

/* The name of each of a site's values, which is empty if it has none. */
struct ktr_value_names {
	unsigned int count; /* the site's nargs */
	struct ktr_slice of[KTR_VALUES_MAX];
};

static inline bool ktr_is_name_byte(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
	       (c >= '0' && c <= '9') || c == '_';
}

/* Tests the length and the first byte of some name bytes. */
static inline bool ktr_is_name(struct ktr_slice word)
{
	return word.bytes > 0 && word.bytes <= KTR_NAME_MAX && *word.at > '9';
}

/*
 * Gives the names in a site's note or, if it has none, those of its format, as
 * in "fd=%d". They point into the site and need no escaping. Everything that
 * shows or finds a field gets its name here, once for each site.
 */
void ktr_site_name_values(const struct ktr_site_info *site,
			  enum ktr_writer writer,
			  struct ktr_value_names *names);

/* The number of the value with this name, or KTR_VALUES_MAX. */
unsigned int ktr_value_names_find(const struct ktr_value_names *names,
				  struct ktr_slice name);

/*
 * Gives a site an untrusted note, into which it then points. False if the note
 * is malformed. One of an unknown type is skipped.
 */
bool ktr_site_take_note(struct ktr_site_info *site, uint64_t type,
			const char *text, size_t bytes);

/* The text of a site's note, which is empty if it has none of that type. */
static inline struct ktr_slice ktr_site_note(const struct ktr_site_info *site,
					     unsigned int type)
{
	return type == KTR_NOTE_NAMES
		       ? (struct ktr_slice){ site->names, site->names_bytes }
		       : site->own_classes;
}

static inline unsigned int ktr_site_note_count(const struct ktr_site_info *site)
{
	return (site->names_bytes > 0 ? 1U : 0) +
	       (site->own_classes.bytes > 0 ? 1U : 0);
}

/* The bytes of all the texts that a site points to. */
size_t ktr_site_text_bytes(const struct ktr_site_info *site);
/* Copies a site, with its texts at `texts`. Returns where those end. */
char *ktr_site_copy(struct ktr_site_info *copy,
		    const struct ktr_site_info *site, char *texts);

/* A tracepoint's site has SYSTEM:NAME for its file, and no line to show. */
bool ktr_site_is_tracepoint(const struct ktr_site_info *site);

bool ktr_site_equal(const struct ktr_site_info *a,
		    const struct ktr_site_info *b);
/* Equal sites have equal hashes. */
uint64_t ktr_site_hash(const struct ktr_site_info *site);

#endif
