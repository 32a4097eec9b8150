/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A packed list names every call of a program, a library or a module, fired or
 * not, for "ktrctl sites". It is a series of items, each followed by its text
 * without padding. A file and classes hold for the sites that come after them,
 * so a site costs little more than its format. Lists can be concatenated.
 */
#ifndef KTR_CORE_SITE_LIST_H
#define KTR_CORE_SITE_LIST_H

#include <ktr/site.h>

#include "port.h"

enum ktr_item_kind {
	KTR_ITEM_FILE = 1,
	/* 8 bytes of built-in classes, then the name of an own class if any. */
	KTR_ITEM_CLASSES = 2,
	KTR_ITEM_SITE = 3, /* the text is its format */
};

struct ktr_list_item {
	uint32_t line; /* of a site */
	uint16_t text_bytes;
	uint16_t kind; /* enum ktr_item_kind */
};

/* Zero it, and set the first two fields unless it is only to measure. */
struct ktr_site_packer {
	uint8_t *to;
	size_t capacity;
	size_t bytes; /* needed so far; what passes `capacity` is not written */
	uint64_t hash; /* of those bytes */
	const struct ktr_site *last;
};

/* The first site in a stretch of initialised data, or NULL. */
struct ktr_site *ktr_site_next(void *from, const void *end);

/* Adds a site, unless it is the stop of a scope, which is part of its start. */
void ktr_site_pack(struct ktr_site_packer *packer, const struct ktr_site *site);

#endif
