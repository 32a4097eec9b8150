/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An edge is an event that starts or stops a span. These events are edges:
 *
 *	event				group		name
 *	KTR_START, KTR_STOP, KTR_SCOPE	its own		its id
 *	a kernel's KTR_SYSC		syscall		the call
 *	syscalls:sys_enter_*, _exit_*	syscall		the call
 *	raw_syscalls:sys_enter, _exit	raw_syscall	the call
 *
 * A system call that never returns, such as exit, is no edge.
 */
#ifndef KTR_QUERY_SPAN_EDGE_H
#define KTR_QUERY_SPAN_EDGE_H

#include "kernel/core/event.h"
#include "kernel/core/slice.h"

/* Groups and names are cut to this many bytes, but pair by all their bytes. */
#define KTR_SPAN_NAME_MAX 127
#define KTR_SPAN_FINDER_SITES 64

struct ktr_span_edge {
	/* A stop pairs with a start of the same stream and identity. */
	uint64_t identity;
	uint64_t name_hash; /* of the group and the name */
	uint64_t key;
	/* Untrusted. They last as long as the event and the finder's next use.
	 */
	struct ktr_slice group;
	struct ktr_slice name;
	bool is_stop;
	/* A system call does not nest: a start ends the one before it. */
	bool is_call;
	/* The first two arguments are the name and the key. */
	bool has_key_argument;
};

/* What a site's events are. Only span_edge.c reads it. */
struct ktr_span_site {
	const struct ktr_site_info *site;
	struct ktr_slice group;
	struct ktr_slice name;
	uint64_t hash;
	uint8_t form;
	uint8_t name_arg;
	bool is_stop;
	bool is_call;
};

/* Remembers sites by their addresses. One thread uses a finder at a time. */
struct ktr_span_finder {
	struct ktr_span_site sites[KTR_SPAN_FINDER_SITES];
	char text[2 * KTR_SPAN_NAME_MAX];
};

/*
 * Call this first, and whenever a site's address may mean another site: for
 * each batch, or when a view's `sites_epoch` changes.
 */
void ktr_span_finder_reset(struct ktr_span_finder *finder);

/* False if none of a site's events is an edge. */
bool ktr_span_site_has_edges(struct ktr_span_finder *finder,
			     enum ktr_writer writer,
			     const struct ktr_site_info *site);

/* False if the event is no edge. */
bool ktr_span_edge_find(struct ktr_span_finder *finder, enum ktr_writer writer,
			const struct ktr_event *event,
			struct ktr_span_edge *edge);

/* The identity of edges that pair by a name and a key. */
static inline uint64_t ktr_span_identity(uint64_t name_hash, uint64_t key)
{
	const uint64_t mixed = (name_hash ^ key) * 0x9e3779b97f4a7c15ULL;

	return mixed ^ mixed >> 32;
}

#endif
