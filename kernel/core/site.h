/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A site is one tracing call in the source. The site table stores its format
 * and file name once, so that an event needs only an id. The table owns its
 * copies, only grows, and finds a site again by its content, so reloading code
 * does not fill it.
 */
#ifndef KTR_CORE_SITE_H
#define KTR_CORE_SITE_H

#include <ktr/site.h>

#include "kernel/core/event.h"
#include "kernel/core/arg_shape.h"
#include "port.h"

/* A call as the macros describe it; see struct ktr_site in <ktr/site.h>. */
struct ktr_site_key {
	uint64_t classes;
	const char *file;
	const char *format;
	uint32_t line;
	uint32_t nargs;
	uint32_t types; /* 0 if the caller vouches for the format's strings */
	/* A ktr_class_list's text, whose classes have no bits in `classes`. */
	struct ktr_slice own_classes;
};

static inline struct ktr_site_key ktr_site_key_of(const struct ktr_site *site)
{
	return (struct ktr_site_key){ .classes = site->classes,
				      .file = site->file,
				      .format = site->format,
				      .line = site->line,
				      .nargs = site->nargs,
				      .types = site->types };
}

/*
 * What recording needs of a site, in two words that a call site caches. The
 * handle holds the id in its low 32 bits, and is never 0.
 */
struct ktr_site_plan {
	uint64_t handle;
	uint64_t limits;
};

#define KTR_HANDLE_PLAIN (1ULL << 63) /* every argument is one word */
/* Every argument is one word, or a plain %s without a precision. */
#define KTR_HANDLE_QUICK (1ULL << 62)
/* Not quick, but no argument has to be converted before it is measured. */
#define KTR_HANDLE_MEASURED (1ULL << 61)
#define KTR_HANDLE_TEXT(index) (1ULL << (32 + (index)))
#define KTR_HANDLE_BYTES(index) (1ULL << (40 + (index)))
/* Only a program's sites have these; see kernel/user/convert.h. */
#define KTR_HANDLE_WIDE(index) (1ULL << (48 + (index)))
#define KTR_HANDLE_ERROR (1ULL << 54) /* errno's text is one more argument */
#define KTR_HANDLE_CONVERTED (0x7fULL << 48)
/* Linux's %pe, whose word the port replaces by the error's name. */
#define KTR_HANDLE_ERROR_NAME(index) KTR_HANDLE_WIDE(index)
/* A stack or a symbol, whose word the port points at a struct ktr_stack. */
#define KTR_HANDLE_FRAMES(index) (1ULL << (55 + (index)))
#define KTR_HANDLE_ANY_FRAMES (0x3fULL << 55)
#define KTR_LIMIT_BITS 10
/* The top bit of an argument's limit says that it is a struct ktr_string. */
#define KTR_LIMITS_COUNTED(index) (1ULL << (((index) + 1) * KTR_LIMIT_BITS - 1))

struct ktr_site_table {
	uint8_t *data;	     /* at the image's sites_offset */
	uint32_t *used;	     /* the image's sites_used; starts at 0 */
	uint32_t capacity;   /* in bytes */
	uint32_t *slots;     /* a zeroed hash index */
	uint32_t slot_count; /* a power of two, above the sites expected */
	enum ktr_dialect dialect;
	/* Optional: makes the first so many bytes of data safe to write. */
	bool (*back)(struct ktr_site_table *table, uint32_t bytes);
};

/* The part of a site's file name that is kept. `file` may be NULL. */
struct ktr_slice ktr_site_path(const char *file);

/* A call as the table would hold it. *info points into the key's strings. */
void ktr_site_describe(struct ktr_site_info *info, struct ktr_shape *shape,
		       const struct ktr_site_key *key,
		       enum ktr_dialect dialect);

/* Writes a struct ktr_site_entry and its text, without the padding. */
void ktr_site_write(void *to, const struct ktr_site_info *info);

/* A plan without an id, which is also what a failed ktr_site_intern leaves. */
void ktr_site_plan(struct ktr_site_plan *plan, const struct ktr_site_key *key,
		   enum ktr_dialect dialect);

/* Finds or adds a site. Lock-free; any context. False if the table is full. */
bool ktr_site_intern(struct ktr_site_table *table,
		     const struct ktr_site_key *key,
		     struct ktr_site_plan *plan);

/* The same for sites that may have no end, which get only half of the table. */
bool ktr_site_intern_rationed(struct ktr_site_table *table,
			      const struct ktr_site_key *key,
			      struct ktr_site_plan *plan);

/*
 * Finds or adds a region likewise; enum ktr_entry_type says what its address
 * and texts are. Returns its id, or 0 if the table is full.
 */
uint32_t ktr_site_intern_region(struct ktr_site_table *table,
				enum ktr_entry_type type, uint64_t address,
				const char *name, const char *detail);

#endif
