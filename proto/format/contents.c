/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A key sets two of its filter's 64 bits. With ten keys in a filter, about one
 * question in fourteen is then wrongly told that it may match.
 */
#include "proto/format/contents.h"

#include <string.h>
#include <xxhash.h>

#define OWN_CLASS_FIRST 34
#define OWN_CLASS_BITS 29

static uint64_t hash_bits(const void *key, size_t bytes)
{
	const uint64_t hash = XXH3_64bits(key, bytes);

	return UINT64_C(1) << (hash & 63) | UINT64_C(1) << (hash >> 6 & 63);
}

uint64_t ktr_contents_text_bits(struct ktr_slice text)
{
	return text.bytes > 0 ? hash_bits(text.at, text.bytes) : 0;
}

uint64_t ktr_contents_number_bits(uint32_t number)
{
	const uint8_t bytes[] = { (uint8_t)number, (uint8_t)(number >> 8),
				  (uint8_t)(number >> 16),
				  (uint8_t)(number >> 24) };

	return hash_bits(bytes, sizeof(bytes));
}

/* The offset of the component that ends at `end`. */
static size_t component_start(const char *path, size_t end)
{
	while (end > 0 && path[end - 1] != '/')
		end--;
	return end;
}

struct ktr_path_parts ktr_path_parts(const char *path, size_t bytes)
{
	const size_t name = component_start(path, bytes);
	const size_t directory = name > 0 ? component_start(path, name - 1) : 0;
	const char *colon = memchr(path + name, ':', bytes - name);

	return (struct ktr_path_parts){
		.directory = { path + directory, name - directory },
		.name = { path + name, bytes - name },
		.system = { path + name,
			    colon != NULL ? (size_t)(colon - path) + 1 - name
					  : 0 },
	};
}

static uint64_t path_bits(const char *path, size_t bytes)
{
	struct ktr_path_parts parts;

	if (bytes == 0)
		return 0;
	/* A glob sees only the start of such a path. */
	if (bytes > KTR_FILE_MAX || memchr(path, '\0', bytes) != NULL)
		return UINT64_MAX;
	parts = ktr_path_parts(path, bytes);
	return ktr_contents_text_bits(parts.directory) |
	       ktr_contents_text_bits(parts.name) |
	       ktr_contents_text_bits(parts.system);
}

/* An own class takes one of the bits between the built-in ones and the last. */
static uint64_t own_class_bit(struct ktr_slice name)
{
	const uint64_t hash = XXH3_64bits(name.at, name.bytes);

	return UINT64_C(1) << (OWN_CLASS_FIRST + hash % OWN_CLASS_BITS);
}

uint64_t ktr_contents_mask_bits(const struct ktr_mask *mask)
{
	uint64_t bits = mask->bits;

	for (uint32_t i = 0; i < ktr_mask_count(mask); i++)
		bits |= own_class_bit(ktr_class_slice(mask->names[i]));
	return bits;
}

void ktr_contents_add_site(struct ktr_contents *contents,
			   const struct ktr_site_info *site)
{
	struct ktr_slice own = site->own_classes, name;

	contents->classes |= site->classes;
	while (ktr_class_list_next(&own, &name))
		contents->classes |= KTR_MASK_OWN | own_class_bit(name);
	contents->files |= path_bits(site->file, site->file_bytes);
	contents->lines |= ktr_contents_number_bits(site->line);
}

void ktr_contents_add(struct ktr_contents *contents,
		      const struct ktr_contents *more)
{
	contents->classes |= more->classes;
	contents->files |= more->files;
	contents->lines |= more->lines;
	contents->pids |= more->pids;
}

static uint64_t word_from_stored(uint64_t word)
{
	return word != 0 ? word : UINT64_MAX;
}

struct ktr_contents ktr_contents_from_stored(struct ktr_contents stored)
{
	return (struct ktr_contents){ word_from_stored(stored.classes),
				      word_from_stored(stored.files),
				      word_from_stored(stored.lines),
				      word_from_stored(stored.pids) };
}
