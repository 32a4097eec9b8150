/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes the packets of a Perfetto trace, and keeps the tracks that are known
 * by a name. Those of processes and threads are in perfetto_tasks.h.
 */
#ifndef KTR_CLIENT_PRINT_PERFETTO_TRACKS_H
#define KTR_CLIENT_PRINT_PERFETTO_TRACKS_H

#include "client/cli/output.h"
#include "perfetto.pb-c.h"
#include "proto/util/map.h"

#define EVENT_BEGIN KTR__PERFETTO__EVENT__TYPE__TYPE_SLICE_BEGIN
#define EVENT_END KTR__PERFETTO__EVENT__TYPE__TYPE_SLICE_END
#define EVENT_MARK KTR__PERFETTO__EVENT__TYPE__TYPE_INSTANT
#define EVENT_COUNTER KTR__PERFETTO__EVENT__TYPE__TYPE_COUNTER

struct track {
	uint64_t uuid;
	int64_t last_ns; /* no later event may have an earlier time */
	bool in_state;	 /* a slice lasts until the next state */
};

struct tracks {
	struct output *output;
	struct ktr_map named;
	uint64_t last_uuid;
};

void tracks_start(struct tracks *tracks, struct output *output);
/* Ends every state at this time, and frees the tracks. */
void tracks_finish(struct tracks *tracks, int64_t time_ns);

void tracks_write_packet(struct tracks *tracks, Ktr__Perfetto__Packet *packet);
void tracks_describe(struct tracks *tracks, uint64_t uuid,
		     Ktr__Perfetto__Track *descriptor);

/*
 * These two find a track, and create it if it is missing. They return NULL if
 * there is no room. A parent of 0 is the top of the picture. Tracks of one name
 * are told apart by `number`, and Perfetto draws them as one.
 */
struct track *tracks_child(struct tracks *tracks, uint64_t parent,
			   const char *name, uint64_t number);
struct track *tracks_counter(struct tracks *tracks, uint64_t parent,
			     const char *name);

/* Writes an event at this time, or at the track's last if that is later. */
void tracks_add(struct tracks *tracks, struct track *track, int64_t time_ns,
		Ktr__Perfetto__Event__Type type, Ktr__Perfetto__Event *event);
/* Writes an event at exactly this time. Perfetto sorts them. */
void tracks_insert(struct tracks *tracks, uint64_t uuid, int64_t time_ns,
		   Ktr__Perfetto__Event__Type type,
		   Ktr__Perfetto__Event *event);
void tracks_end_state(struct tracks *tracks, struct track *track,
		      int64_t time_ns);

static inline int64_t later_of(int64_t a_ns, int64_t b_ns)
{
	return a_ns > b_ns ? a_ns : b_ns;
}

/* Advances a clock to this time, and by a nanosecond at least. */
static inline int64_t advance(int64_t *clock_ns, int64_t time_ns)
{
	*clock_ns = later_of(*clock_ns + (*clock_ns < INT64_MAX), time_ns);
	return *clock_ns;
}

#endif
