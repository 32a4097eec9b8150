/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds what led up to an end: the last events, the gaps among them and a
 * crash's own event. The first read takes the newest events in
 * the store's order. Later reads look for rare events, and would go through a
 * whole boot for them, so they reach back only a set time from the newest.
 */
#include "client/cmd/why.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/core/mask.h"
#include "kernel/core/show.h"
#include "kernel/core/stack.h"
#include "kernel/core/writer_kind.h"
#include "kernel/user/now.h"

/* A watchdog usually resets a hung machine within a minute. */
#define NEAR_NS (80 * KTR_NS_PER_SECOND)
#define QUIET_CPU_READS 3

struct gathering {
	struct why *why;
	bool wants_tracks;
	bool wants_gaps;
	bool has_newest;
	int64_t newest_ns;     /* of the last event, which a step may not make
				  latest */
	struct ktr_map tracks; /* of pointers into why->tracks */
	struct why_track *crashed;
};

static bool is_subjects(const struct why *why, const struct ktr_stream *stream)
{
	const struct ktr_stream *own = &why->subject.row->account->stream;

	return why->subject.is_boot
		       ? memcmp(stream->boot_id, own->boot_id, KTR_ID_BYTES) ==
				 0
		       : memcmp(stream->id, own->id, KTR_ID_BYTES) == 0;
}

static struct why_line message_of(const struct ktr_view_item *item)
{
	char buffer[KTR_MESSAGE_BYTES];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));

	ktr_show_message(&text, item->stream->writer, item->event);
	return why_line_of(text.data, text.length);
}

static struct why_line classes_of(const struct ktr_site_info *site)
{
	char buffer[KTR_CLASSES_TEXT_BYTES];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));

	ktr_classes_print(site->classes, site->own_classes, &text);
	return why_line_of(text.data, text.length);
}

/* A kernel's streams share their CPUs' tracks. NULL if there are too many. */
static struct why_track *track_of(struct gathering *gathering,
				  const struct ktr_view_item *item)
{
	struct why *why = gathering->why;
	const struct ktr_event *event = item->event;
	const bool is_cpu = ktr_writer_kind(item->stream->writer)->is_kernel;
	const uint64_t number = is_cpu ? event->cpu : event->thread->tid;
	const struct ktr_map_key key =
		ktr_map_key_add(ktr_map_key_add((struct ktr_map_key){ 0 },
						&number, sizeof(number)),
				item->stream->id, is_cpu ? 0 : KTR_ID_BYTES);
	struct why_track **slot = ktr_map_find(&gathering->tracks, key);

	if (slot != NULL)
		return *slot;
	if (why->track_count < WHY_TRACKS_MAX)
		slot = ktr_map_get(&gathering->tracks, key);
	if (slot == NULL) {
		why->more_events = true;
		return NULL;
	}
	*slot = &why->tracks[why->track_count++];
	**slot = (struct why_track){ .is_cpu = is_cpu,
				     .cpu = event->cpu,
				     .thread = *event->thread };
	return *slot;
}

static bool is_crash(const struct ktr_event *event)
{
	const struct ktr_site_info *site = event->site;

	return (site->classes & KTR_SIG) != 0 && site->nargs >= 2 &&
	       site->kinds[1] == KTR_KIND_STRING &&
	       site->format_bytes >= strlen(KTR_CRASH_PREFIX) &&
	       memcmp(site->format, KTR_CRASH_PREFIX,
		      strlen(KTR_CRASH_PREFIX)) == 0;
}

/* A program may survive a fatal signal, so the event alone proves nothing. */
static void take_crash(struct gathering *gathering,
		       const struct ktr_view_item *item)
{
	struct why *why = gathering->why;
	const struct end *end = &why->subject.end;
	const struct ktr_arg *args = item->event->args;
	const struct ktr_arg *stack = ktr_event_stack(item->event);
	struct ktr_stack_lines frames;
	struct ktr_slice frame;

	if (why->subject.is_boot || why->has_report ||
	    end->state != END_UNCLEAN)
		return;
	if (end->cause == KTR_END_CAUSE_UNKNOWN)
		why->inferred = KTR_END_CAUSE_SIGNAL;
	else if (end->cause != KTR_END_CAUSE_SIGNAL ||
		 why->signal != (uint32_t)args[0].value)
		return;
	why->has_report = true;
	why->signal = (uint32_t)args[0].value;
	snprintf(why->signal_name, sizeof(why->signal_name), "%.15s",
		 why_line_of(args[1].text, args[1].value & KTR_STRING_LENGTH)
			 .text);
	why->words.since_ns = item->event->time_ns;
	why_words_add(&why->words, "", message_of(item).text);
	gathering->crashed = track_of(gathering, item);
	if (stack == NULL)
		return;
	frames = ktr_stack_lines_of(stack);
	for (size_t i = 0; ktr_stack_lines_next(&frames, &frame); i++)
		if (i < WHY_FRAMES_SHOWN)
			why_words_add(&why->words, "  ",
				      why_line_of(frame.at, frame.bytes).text);
		else
			why->words.folded++;
}

static void take_gap(struct why *why, const struct ktr_view_item *item)
{
	struct why_loss *loss;

	if (item->gap->loss >= WHY_LOSS_KINDS)
		return;
	loss = &why->losses[item->gap->loss];
	loss->gaps++;
	loss->events += item->gap->count;
	if (loss->cause == NULL)
		loss->cause = loss_cause_of(item);
}

static int take_item(void *context, const struct ktr_view_item *item)
{
	struct gathering *gathering = context;
	struct why *why = gathering->why;
	const bool own = is_subjects(why, item->stream);
	struct why_track *track;

	/* A stream with no boot may hold the losses of any. */
	if (item->gap != NULL && gathering->wants_gaps &&
	    (own ||
	     (!ktr_stream_knows_boot(item->stream) && item->stream->pid == 0)))
		take_gap(why, item);
	if (item->gap != NULL || !own)
		return 0;
	if (!gathering->has_newest)
		gathering->newest_ns = item->event->time_ns;
	gathering->has_newest = true;
	if (item->stream->writer == KTR_WRITER_PROCESS && is_crash(item->event))
		take_crash(gathering, item);
	if (!gathering->wants_tracks ||
	    item->stream->writer == KTR_WRITER_KERNEL_LOG)
		return 0;
	track = track_of(gathering, item);
	if (track != NULL && track->count < WHY_EVENTS_KEPT)
		track->events[track->count++] =
			(struct why_event){ item->event->time_ns,
					    classes_of(item->event->site),
					    message_of(item) };
	return 0;
}

/* Writes the CPUs that have no track as a filter's list. False if it is long.
 */
static bool list_quiet_cpus(const struct why *why, struct ktr_text *list)
{
	bool heard[KTR_CPUS_MAX + 1] = { [KTR_CPUS_MAX] = true };

	for (size_t i = 0; i < why->track_count; i++)
		if (why->tracks[i].is_cpu && why->tracks[i].cpu < KTR_CPUS_MAX)
			heard[why->tracks[i].cpu] = true;
	for (uint32_t cpu = 0; cpu < KTR_CPUS_MAX; cpu++) {
		if (heard[cpu])
			continue;
		ktr_text_add_string(list, list->length > 0 ? "," : "");
		ktr_text_add_unsigned(list, cpu);
		while (!heard[cpu + 1])
			cpu++;
		ktr_text_add_char(list, '-');
		ktr_text_add_unsigned(list, cpu);
	}
	return list->length > 0 && !list->truncated;
}

static int take_quiet_cpu(void *context, const struct ktr_view_item *item)
{
	return ktr_writer_kind(item->stream->writer)->is_kernel
		       ? take_item(context, item)
		       : 0;
}

/* A CPU that hung fell silent first, and the others' events bury its own. */
static int64_t read_quiet_cpus(struct gathering *gathering,
			       struct why_read read)
{
	int64_t events = WHY_EVENTS_READ;
	size_t known = 0;

	read.since_ns = gathering->newest_ns - NEAR_NS;
	read.take = take_quiet_cpu;
	read.key = "cpu";
	for (int i = 0; i < QUIET_CPU_READS && events == WHY_EVENTS_READ &&
			gathering->why->track_count > known;
	     i++) {
		char buffer[1024];
		struct ktr_text list =
			ktr_text_over(buffer, sizeof(buffer) - 1);

		if (!list_quiet_cpus(gathering->why, &list))
			break;
		known = gathering->why->track_count;
		read.value = ktr_text_string(&list);
		events = why_read(gathering->why, &read);
	}
	return events;
}

static bool records_cpus(const struct why *why)
{
	for (size_t i = 0; why->subject.is_boot && i < why->ends.count; i++) {
		const struct stream_end *row = &why->ends.list[i];
		const enum ktr_writer writer = row->account->stream.writer;

		if (why_shares_boot(why, row) &&
		    ktr_writer_kind(writer)->is_kernel &&
		    writer != KTR_WRITER_KERNEL_LOG)
			return true;
	}
	return false;
}

static int gather_events(struct gathering *gathering)
{
	struct why *why = gathering->why;
	const struct why_subject *subject = &why->subject;
	const struct ktr_account *account = subject->row->account;
	const bool filtered = why_filters_events(why);
	struct why_read read = {
		.row = subject->row,
		.pid = subject->is_boot ? 0 : account->stream.pid,
		.since_ns = subject->is_boot ? subject->row->boot->first_ns
					     : account->first_ns,
		.until_ns = subject->last_ns,
		.count = WHY_EVENTS_READ,
		.take = take_item,
		.context = gathering,
	};
	struct why_read crash = read;
	int64_t events;

	gathering->wants_gaps = true;
	gathering->wants_tracks = !filtered;
	events = why_read(why, &read);
	gathering->wants_gaps = gathering->wants_tracks = false;
	if (events == WHY_EVENTS_READ && !why->has_report &&
	    subject->end.cause == KTR_END_CAUSE_SIGNAL) {
		crash.key = "class";
		crash.value = "sig";
		crash.since_ns = gathering->newest_ns - NEAR_NS;
		events = why_read(why, &crash);
		events = events < 0 ? events : WHY_EVENTS_READ;
	}
	gathering->wants_tracks = read.filtered = true;
	if (events >= 0 && filtered)
		events = why_read(why, &read);
	why->more_events |= events == WHY_EVENTS_READ;
	if (events == WHY_EVENTS_READ && records_cpus(why) &&
	    invocation_value(why->reading->call, "cpu") == NULL)
		events = read_quiet_cpus(gathering, read);
	return events < 0 ? (int)events : 0;
}

/* Puts first the track of the thread that crashed, or of the CPU reported. */
static void promote_track(const struct gathering *gathering)
{
	struct why *why = gathering->why;

	for (size_t i = 0; i < why->track_count; i++) {
		const struct why_track track = why->tracks[i];

		if (&why->tracks[i] != gathering->crashed &&
		    !(track.is_cpu && why->words.has_cpu &&
		      track.cpu == why->words.cpu))
			continue;
		memmove(why->tracks + 1, why->tracks, i * sizeof(track));
		why->tracks[0] = track;
		return;
	}
}

int why_gather(struct why *why)
{
	struct gathering gathering = {
		.why = why,
		.newest_ns = why->subject.last_ns,
		.tracks.record_bytes = sizeof(struct why_track *),
	};
	int status;

	why->tracks = calloc(WHY_TRACKS_MAX, sizeof(*why->tracks));
	if (why->tracks == NULL)
		return ktr_fail_memory(&why->reading->error);
	if (why->subject.end.cause == KTR_END_CAUSE_SIGNAL)
		why->signal = why->subject.row->account->stream.end_code;
	status = gather_events(&gathering);
	if (status == 0 && !why->has_report)
		status = why_gather_log(why, gathering.newest_ns);
	promote_track(&gathering);
	ktr_map_clear(&gathering.tracks);
	return status;
}
