/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Only a span's stop shows where it belongs, so its start waits in memory until
 * then, and both are written together. Perfetto sorts them into place. That
 * keeps their nesting, since no two events of a thread have the same time.
 */
#include "client/print/perfetto_spans.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernel/core/writer_kind.h"

#define OPEN_SPANS_MAX 250000
#define DEPTH_MAX 200 /* Perfetto drops a slice that is 255 deep */
#define NAME_BYTES (KTR_ESCAPE_GROWTH * KTR_SPAN_NAME_MAX + 1)

struct open_span {
	LIST_ENTRY(open_span) link; /* in its thread's spans, or the unused */
	bool nests;		    /* it is in its thread's spans */
	bool in_kernel;
	/* No two open spans have the same, so those of one never overlap. */
	uint64_t lane;
	struct thread *thread;
	const struct track *track;
	uint64_t parent;
	int64_t start_ns;
	uint8_t *packed; /* the event that begins its slice */
	size_t packed_bytes;
};

static void escape_name(char name[NAME_BYTES], struct ktr_slice raw)
{
	struct ktr_text text = ktr_text_over(name, NAME_BYTES);

	ktr_escape(&text, raw.at, raw.bytes);
	ktr_text_string(&text);
}

static void stop_nesting(struct open_span *open)
{
	if (!open->nests)
		return;
	LIST_REMOVE(open, link);
	open->nests = false;
	open->thread->depth--;
}

/*
 * A span that stops cannot nest with those that started within it and are still
 * open, so they give way. A system call gives way to a program's span, which
 * can start within the call that reads the clock.
 */
static void settle_overlaps(struct open_span *open)
{
	while (open->nests && LIST_FIRST(&open->thread->spans) != open) {
		struct open_span *inner = LIST_FIRST(&open->thread->spans);

		stop_nesting(open->in_kernel && !inner->in_kernel ? open
								  : inner);
	}
}

/* Marks where a span left one thread and reached another, with an arrow. */
static void draw_handover(struct span_slices *slices,
			  const struct open_span *open, const char *name,
			  int64_t stop_ns)
{
	Ktr__Perfetto__Event from = KTR__PERFETTO__EVENT__INIT;
	Ktr__Perfetto__Event to = KTR__PERFETTO__EVENT__INIT;
	char label[NAME_BYTES + 16];
	uint64_t flow = ++slices->flows;

	from.name = to.name = label;
	from.flow_ids = to.terminating_flow_ids = &flow;
	from.n_flow_ids = to.n_terminating_flow_ids = 1;
	snprintf(label, sizeof(label), "%s starts", name);
	tracks_insert(slices->tracks, open->track->uuid, open->start_ns,
		      EVENT_MARK, &from);
	snprintf(label, sizeof(label), "%s stops", name);
	tracks_insert(slices->tracks, slices->event->track->uuid, stop_ns,
		      EVENT_MARK, &to);
}

/*
 * Writes a slice, which has no end if `stop_ns` is 0. On a lane it cannot
 * begin before the last one has ended.
 */
static void draw_slice(struct span_slices *slices, const struct open_span *open,
		       const struct ktr_span *span, const char *name,
		       int64_t stop_ns)
{
	static const char *const remarks[2][2] = {
		{ "", " (gap)" }, { " (unfinished)", " (unfinished, gap)" }
	};
	Ktr__Perfetto__Event *begin = ktr__perfetto__event__unpack(
		NULL, open->packed_bytes, open->packed);
	Ktr__Perfetto__Event end = KTR__PERFETTO__EVENT__INIT;
	struct track own = { .uuid = open->track->uuid };
	struct track *track =
		open->nests ? &own
			    : tracks_child(slices->tracks, open->parent, name,
					   open->lane);
	char label[NAME_BYTES + 32];

	if (begin == NULL || track == NULL) {
		slices->full = true;
		ktr__perfetto__event__free_unpacked(begin, NULL);
		return;
	}
	snprintf(label, sizeof(label), "%s%s", name,
		 remarks[span->stop == NULL][span->touched]);
	begin->name = label;
	tracks_add(slices->tracks, track, open->start_ns, EVENT_BEGIN, begin);
	begin->name = NULL;
	ktr__perfetto__event__free_unpacked(begin, NULL);
	if (span->stop != NULL)
		annotations_describe_stop(&slices->annotations, &end,
					  slices->event->item,
					  &slices->event->graph);
	if (stop_ns != 0)
		tracks_add(slices->tracks, track, stop_ns, EVENT_END, &end);
}

static void draw_lone_stop(struct span_slices *slices, const char *name)
{
	const struct placed_event *event = slices->event;
	Ktr__Perfetto__Event mark = KTR__PERFETTO__EVENT__INIT;
	char label[NAME_BYTES + 16];

	snprintf(label, sizeof(label), "%s (no start)", name);
	mark.name = label;
	annotations_describe(&slices->annotations, &mark, event->item,
			     &event->graph);
	tracks_insert(slices->tracks, event->track->uuid, event->track->last_ns,
		      EVENT_MARK, &mark);
}

/*
 * A span that is still open has no end, unless its thread has exited. One that
 * has lost its stop ends with its thread's last event.
 */
static int64_t stop_time(const struct span_slices *slices,
			 const struct open_span *open,
			 const struct ktr_span *span)
{
	if (span->stop != NULL)
		return slices->event->track->last_ns;
	if (span->outcome != KTR_SPAN_OPEN)
		return open->track->last_ns;
	return open->thread != NULL && open->thread->exited
		       ? later_of(open->thread->state_ns, open->track->last_ns)
		       : 0;
}

static void draw_span(void *context, struct ktr_span *span)
{
	struct span_slices *slices = context;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the mark is our own. */
	struct open_span *open =
		(struct open_span *)(uintptr_t)span->start.mark;
	char name[NAME_BYTES];
	int64_t stop_ns;
	bool crosses;

	if (span->outcome == KTR_SPAN_NO_START) {
		escape_name(name, slices->edge.name);
		draw_lone_stop(slices, name);
		return;
	}
	escape_name(name, span->name);
	stop_ns = stop_time(slices, open, span);
	crosses = span->stop != NULL && slices->event->track != open->track;
	if (crosses)
		draw_handover(slices, open, name, stop_ns);
	if (crosses || span->outcome == KTR_SPAN_DROPPED)
		stop_nesting(open);
	if (span->outcome != KTR_SPAN_OPEN)
		settle_overlaps(open);
	draw_slice(slices, open, span, name, stop_ns);
	stop_nesting(open);
	free(open->packed);
	open->packed = NULL;
	LIST_INSERT_HEAD(&slices->unused, open, link);
}

/* Returns NULL if memory runs out. */
static struct open_span *keep_start(struct span_slices *slices,
				    const struct placed_event *event)
{
	Ktr__Perfetto__Event begin = KTR__PERFETTO__EVENT__INIT;
	struct open_span *open = LIST_FIRST(&slices->unused);

	if (open != NULL)
		LIST_REMOVE(open, link);
	else if ((open = calloc(1, sizeof(*open))) != NULL)
		open->lane = ++slices->lanes;
	else
		return NULL;
	annotations_describe(&slices->annotations, &begin, event->item,
			     &event->graph);
	open->packed = malloc(ktr__perfetto__event__get_packed_size(&begin));
	if (open->packed == NULL) {
		free(open);
		return NULL;
	}
	open->packed_bytes = ktr__perfetto__event__pack(&begin, open->packed);
	open->in_kernel =
		ktr_writer_kind(event->item->stream->writer)->is_kernel;
	open->thread = event->thread;
	open->track = event->track;
	open->parent = event->parent;
	open->start_ns = event->item->event->time_ns;
	return open;
}

/* The pairer may first end others, which this one must not be within. */
static bool add_start(struct span_slices *slices,
		      const struct placed_event *event)
{
	struct open_span *open = keep_start(slices, event);

	if (open == NULL)
		return false;
	if (ktr_span_pairs_add_item(slices->pairs, event->item, &slices->edge,
				    (uintptr_t)open) < 0) {
		free(open->packed);
		free(open);
		return false;
	}
	/* The pairer has had no memory for it, and has dropped it. */
	if (open->packed == NULL)
		return false;
	open->start_ns = advance(&event->track->last_ns, open->start_ns);
	open->nests = open->thread != NULL && open->thread->depth < DEPTH_MAX;
	if (open->nests) {
		LIST_INSERT_HEAD(&open->thread->spans, open, link);
		open->thread->depth++;
	}
	return true;
}

bool span_slices_start(struct span_slices *slices, struct tracks *tracks)
{
	*slices = (struct span_slices){ .tracks = tracks };
	ktr_span_finder_reset(&slices->finder);
	slices->pairs = ktr_span_pairs_new(
		&(const struct ktr_span_options){ .open_max = OPEN_SPANS_MAX,
						  .report = draw_span,
						  .context = slices });
	return slices->pairs != NULL;
}

bool span_slices_add_gap(struct span_slices *slices,
			 const struct ktr_view_item *item)
{
	return ktr_span_pairs_add_item(slices->pairs, item, NULL, 0) == 0 &&
	       !slices->full;
}

bool span_slices_add_event(struct span_slices *slices,
			   const struct placed_event *event, bool *drawn)
{
	const struct ktr_view_item *item = event->item;

	if (item->sites_epoch != slices->sites_epoch)
		ktr_span_finder_reset(&slices->finder);
	slices->sites_epoch = item->sites_epoch;
	*drawn = ktr_span_edge_find(&slices->finder, item->stream->writer,
				    item->event, &slices->edge);
	if (!*drawn)
		return true;
	if (!slices->edge.is_stop)
		return add_start(slices, event) && !slices->full;
	advance(&event->track->last_ns, item->event->time_ns);
	slices->event = event;
	return ktr_span_pairs_add_item(slices->pairs, item, &slices->edge, 0) ==
		       0 &&
	       !slices->full;
}

bool span_slices_finish(struct span_slices *slices)
{
	struct open_span *open, *next;

	if (slices->pairs != NULL)
		ktr_span_pairs_each_open(slices->pairs, draw_span, slices);
	ktr_span_pairs_free(slices->pairs);
	LIST_FOREACH_SAFE(open, &slices->unused, link, next)
		free(open);
	return !slices->full;
}
