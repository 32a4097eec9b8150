/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file finds sites by their marker, and packs them. It runs as a program
 * starts, so it reads each text only to measure, hash and copy it.
 */
#include "kernel/core/site_list.h"

#include "kernel/core/own_classes.h"
#include "kernel/core/site.h"

#define HASH_FACTOR 0x9e3779b97f4a7c15ULL

/* The search crosses other variables, and the padding between them. */
__attribute__((no_sanitize_address, no_sanitize_thread)) struct ktr_site *
ktr_site_next(void *from, const void *end)
{
	typedef uint64_t __attribute__((may_alias)) any_word;
	uintptr_t at = ((uintptr_t)from + 7) & ~(uintptr_t)7;

	for (; at + sizeof(struct ktr_site) <= (uintptr_t)end; at += 8)
		if (*(const any_word *)at == KTR_SITE_MARKER)
			return (struct ktr_site *)at;
	return NULL;
}

static void hash_add(struct ktr_site_packer *packer, uint64_t word)
{
	packer->hash = (packer->hash ^ word) * HASH_FACTOR;
	packer->hash ^= packer->hash >> 32;
}

static void pack_bytes(struct ktr_site_packer *packer, const void *data,
		       size_t bytes)
{
	const uint8_t *at = data;
	uint64_t word;

	if (bytes > 0 && packer->bytes + bytes <= packer->capacity)
		memcpy(packer->to + packer->bytes, data, bytes);
	packer->bytes += bytes;
	for (; bytes >= sizeof(word); bytes -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash_add(packer, word);
		at += sizeof(word);
	}
	for (word = 1; bytes > 0; bytes--)
		word = word << 8 | *at++;
	hash_add(packer, word);
}

static void pack_item(struct ktr_site_packer *packer, enum ktr_item_kind kind,
		      uint32_t line, size_t text_bytes)
{
	const struct ktr_list_item item = { line, (uint16_t)text_bytes,
					    (uint16_t)kind };

	pack_bytes(packer, &item, sizeof(item));
}

static void pack_classes(struct ktr_site_packer *packer,
			 const struct ktr_site *site)
{
	const char *own = ktr_site_own_name(site);
	const size_t bytes =
		own != NULL ? strnlen(own, KTR_CLASS_NAME_BYTES - 1) : 0;
	const uint64_t bits = own != NULL ? 0 : site->classes;

	pack_item(packer, KTR_ITEM_CLASSES, 0, sizeof(bits) + bytes);
	pack_bytes(packer, &bits, sizeof(bits));
	pack_bytes(packer, own, bytes);
}

void ktr_site_pack(struct ktr_site_packer *packer, const struct ktr_site *site)
{
	const struct ktr_site *last = packer->last;
	const char *format = site->format != NULL ? site->format : "";
	size_t bytes;

	if ((site->types >> KTR_TYPE_BITS & ((1U << KTR_TYPE_BITS) - 1)) ==
	    KTR_TYPE_SCOPE_STOP)
		return;
	if (last == NULL || last->file != site->file) {
		const struct ktr_slice file = ktr_site_path(site->file);

		pack_item(packer, KTR_ITEM_FILE, 0, file.bytes);
		pack_bytes(packer, file.at, file.bytes);
	}
	if (last == NULL || last->classes != site->classes ||
	    last->own_class != site->own_class)
		pack_classes(packer, site);
	bytes = strnlen(format, KTR_FORMAT_MAX);
	pack_item(packer, KTR_ITEM_SITE, site->line, bytes);
	pack_bytes(packer, format, bytes);
	packer->last = site;
}
