/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each packet is written as a Trace message of its own. Protocol Buffers reads
 * concatenated messages as one, so the file is streamed and never held in
 * memory.
 */
#include "client/print/perfetto_tracks.h"

#include "client/print/perfetto_annotations.h"

void tracks_start(struct tracks *tracks, struct output *output)
{
	*tracks = (struct tracks){ .output = output,
				   .named.record_bytes = sizeof(struct track) };
}

void tracks_write_packet(struct tracks *tracks, Ktr__Perfetto__Packet *packet)
{
	struct ktr_text *out = &tracks->output->text;
	Ktr__Perfetto__Trace trace = KTR__PERFETTO__TRACE__INIT;

	if (tracks->output->failure != 0)
		return;
	packet->has_trusted_packet_sequence_id = true;
	packet->trusted_packet_sequence_id = 1;
	trace.packet = &packet;
	trace.n_packet = 1;
	_Static_assert(2 * sizeof(struct graph) + sizeof(struct annotations) <
			       OUTPUT_LINE_BYTES,
		       "a packet holds one event at most");
	out->length += ktr__perfetto__trace__pack(&trace, (uint8_t *)out->data +
								  out->length);
	output_line_done(tracks->output);
}

void tracks_describe(struct tracks *tracks, uint64_t uuid,
		     Ktr__Perfetto__Track *descriptor)
{
	Ktr__Perfetto__Packet packet = KTR__PERFETTO__PACKET__INIT;

	descriptor->has_uuid = true;
	descriptor->uuid = uuid;
	packet.track_descriptor = descriptor;
	tracks_write_packet(tracks, &packet);
}

static struct track *named_track(struct tracks *tracks, uint64_t parent,
				 bool is_counter, const char *name,
				 uint64_t number)
{
	Ktr__Perfetto__Track descriptor = KTR__PERFETTO__TRACK__INIT;
	Ktr__Perfetto__Counter counter = KTR__PERFETTO__COUNTER__INIT;
	const uint64_t words[] = { parent, is_counter, number };
	const struct ktr_map_key key = ktr_map_key_add(
		(struct ktr_map_key){ 0 }, words, sizeof(words));
	struct track *track = ktr_map_get(
		&tracks->named, ktr_map_key_add(key, name, strlen(name)));

	if (track == NULL || track->uuid != 0)
		return track;
	descriptor.name = (char *)name;
	descriptor.has_parent_uuid = parent != 0;
	descriptor.parent_uuid = parent;
	descriptor.counter = is_counter ? &counter : NULL;
	track->uuid = ++tracks->last_uuid;
	tracks_describe(tracks, track->uuid, &descriptor);
	return track;
}

struct track *tracks_child(struct tracks *tracks, uint64_t parent,
			   const char *name, uint64_t number)
{
	return named_track(tracks, parent, false, name, number);
}

struct track *tracks_counter(struct tracks *tracks, uint64_t parent,
			     const char *name)
{
	return named_track(tracks, parent, true, name, 0);
}

void tracks_insert(struct tracks *tracks, uint64_t uuid, int64_t time_ns,
		   Ktr__Perfetto__Event__Type type, Ktr__Perfetto__Event *event)
{
	Ktr__Perfetto__Packet packet = KTR__PERFETTO__PACKET__INIT;

	event->has_type = event->has_track_uuid = true;
	event->type = type;
	event->track_uuid = uuid;
	packet.has_timestamp = true;
	packet.timestamp = (uint64_t)time_ns;
	packet.track_event = event;
	tracks_write_packet(tracks, &packet);
}

void tracks_add(struct tracks *tracks, struct track *track, int64_t time_ns,
		Ktr__Perfetto__Event__Type type, Ktr__Perfetto__Event *event)
{
	track->last_ns = later_of(track->last_ns, time_ns);
	tracks_insert(tracks, track->uuid, track->last_ns, type, event);
}

void tracks_end_state(struct tracks *tracks, struct track *track,
		      int64_t time_ns)
{
	Ktr__Perfetto__Event event = KTR__PERFETTO__EVENT__INIT;

	if (track->in_state)
		tracks_add(tracks, track, time_ns, EVENT_END, &event);
	track->in_state = false;
}

void tracks_finish(struct tracks *tracks, int64_t time_ns)
{
	for (struct track *track = NULL;
	     (track = ktr_map_next(&tracks->named, track)) != NULL;)
		tracks_end_state(tracks, track, time_ns);
	ktr_map_clear(&tracks->named);
}
