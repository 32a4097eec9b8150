/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A search gathers the sites of several sources that a selector matches, once
 * each, and works out which of them record. Each kind of source feeds it what
 * its programs or modules have published, none of which is trusted.
 */
#ifndef KTR_RING_SITE_SEARCH_H
#define KTR_RING_SITE_SEARCH_H

#include "proto/ring/rule_message.h"
#include "proto/util/map.h"

#define KTR_SEARCH_SITES_MAX 200000
#define KTR_SEARCH_BYTES_MAX (128U << 20) /* bounds the work of one search */

struct ktr_site_search;

/*
 * Copies `wanted`, of which only the selector counts. The search keeps a page
 * of up to `most_bytes`, with the sites that come after `after`, which may be
 * NULL and is borrowed. NULL without memory.
 */
struct ktr_site_search *ktr_site_search_new(const struct ktr_rule *wanted,
					    const Ktr__Pb__Site *after,
					    size_t most_bytes);

/* Takes the mask and the rules by which a source's sites are then judged. */
void ktr_site_search_enter(struct ktr_site_search *search,
			   const struct ktr_mask *mask,
			   const struct ktr_rules *rules, uint64_t now_ns);

/*
 * Frees the search, and returns what it found, or NULL without memory. The list
 * counts all the sites of the page, and has the first `most_sites` of them.
 */
Ktr__Pb__SiteList *ktr_site_search_end(struct ktr_site_search *search,
				       size_t most_sites);

/* The rest is for a source's `sites` operation. A kernel needs three calls. */

void ktr_site_search_add_packed(struct ktr_site_search *search,
				const void *packed, size_t bytes);
/*
 * Adds from an image's site table the calls that are in no packed list, as
 * those of ktr_log. Add the packed lists first.
 */
void ktr_site_search_add_fired(struct ktr_site_search *search, int fd);
/* Tells the user, once, why the list may lack something. */
void ktr_site_search_note(struct ktr_site_search *search, const char *text);

struct ktr_searched_process {
	uint32_t pid;
	uint64_t born_ns;
	const struct ktr_mask *own_mask; /* in place of the source's, or NULL */
};

/*
 * Makes what is added next a process's, until the next call; the struct must
 * last that long. False if the selector wants another.
 */
bool ktr_site_search_process(struct ktr_site_search *search,
			     const struct ktr_searched_process *process);
/*
 * Adds a packed list from a file. One with the same `identity` is read only
 * once for all the processes that the rules treat alike. If it is not `loaded`,
 * its sites are only kept out of ktr_site_search_add_fired.
 */
void ktr_site_search_add_object(struct ktr_site_search *search,
				struct ktr_map_key identity, bool loaded,
				int fd, uint64_t offset, size_t bytes);

#endif
