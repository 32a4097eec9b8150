/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decides what each event is in the picture. A scheduler's events go to
 * perfetto_sched.c, and the ends of spans to perfetto_spans.c. Other graph
 * macros get rows by their group and id, and every other event is a mark on its
 * thread. docs/guides/timelines.md describes the result.
 */
#include "client/print/perfetto.h"

#include <errno.h>
#include <stdio.h>

#include "client/print/perfetto_sched.h"
#include "client/print/perfetto_spans.h"
#include "kernel/core/writer_kind.h"

struct timeline {
	struct tracks tracks;
	struct tasks tasks;
	struct cpus cpus;
	struct span_slices spans;
	struct machine *machine;
	struct placed_event event;
	struct annotations annotations;
	bool in_windows;
};

/*
 * The parent of an item's rows and gaps: the process for a program, and the
 * machine for a kernel. It is 0 if there is no room.
 */
static uint64_t owner_of(struct timeline *timeline)
{
	const struct ktr_stream *stream = timeline->event.item->stream;
	const struct process *process;

	if (stream->pid == 0)
		return timeline->machine->uuid;
	process = tasks_process(&timeline->tasks, timeline->machine, stream,
				stream->pid);
	return process != NULL ? process->uuid : 0;
}

/* Finds an event's thread and track. A dump's text may name no thread. */
static bool place_event(struct timeline *timeline)
{
	struct placed_event *event = &timeline->event;
	const struct ktr_view_item *item = event->item;
	char name[32];

	event->thread = NULL;
	if (item->event->thread->tid != 0) {
		event->thread = tasks_recorder(&timeline->tasks,
					       timeline->machine, item);
		if (event->thread == NULL)
			return false;
	} else if (item->stream->writer == KTR_WRITER_FREEBSD) {
		event->thread = cpus_running(&timeline->cpus, timeline->machine,
					     item->event->cpu);
	}
	if (event->thread == NULL) {
		snprintf(name, sizeof(name), "CPU %u", item->event->cpu);
		event->parent = timeline->machine->uuid;
		event->track =
			tracks_child(&timeline->tracks, event->parent, name, 0);
		return event->track != NULL;
	}
	if (!tasks_need_track(&timeline->tasks, timeline->machine,
			      event->thread))
		return false;
	event->track = &event->thread->track;
	event->parent = event->thread->process->uuid;
	return true;
}

static void write_event(struct timeline *timeline, struct track *track,
			Ktr__Perfetto__Event__Type type, const char *name)
{
	Ktr__Perfetto__Event event = KTR__PERFETTO__EVENT__INIT;
	const struct ktr_view_item *item = timeline->event.item;

	event.name = (char *)name;
	annotations_describe(&timeline->annotations, &event, item,
			     &timeline->event.graph);
	tracks_add(&timeline->tracks, track, item->event->time_ns, type,
		   &event);
}

static const char *name_of(const struct graph *graph)
{
	switch (graph->kind) {
	case GRAPH_NONE:
		return graph->text;
	case GRAPH_START:
	case GRAPH_STOP:
		return graph->id;
	case GRAPH_OTHER:
		return graph->type;
	default:
		return graph->datum;
	}
}

/*
 * A start that is no span's, such as that of exit(2), has no row. Nor has a
 * kernel's thread, since it has a track.
 */
static bool has_row(const struct graph *graph, bool is_kernel)
{
	return graph->kind == GRAPH_COUNTER ||
	       (graph->kind != GRAPH_NONE && graph->kind != GRAPH_START &&
		graph->kind != GRAPH_STOP &&
		!(is_kernel && sched_names_thread(graph)));
}

static bool draw_row(struct timeline *timeline)
{
	Ktr__Perfetto__Event count = KTR__PERFETTO__EVENT__INIT;
	const struct graph *graph = &timeline->event.graph;
	const int64_t time_ns = timeline->event.item->event->time_ns;
	const uint64_t owner = owner_of(timeline);
	struct tracks *tracks = &timeline->tracks;
	struct track *row =
		owner != 0 ? tracks_child(tracks, owner, graph->group, 0)
			   : NULL;

	if (row != NULL)
		row = graph->kind == GRAPH_COUNTER
			      ? tracks_counter(tracks, row->uuid, graph->id)
			      : tracks_child(tracks, row->uuid, graph->id, 0);
	if (row == NULL)
		return false;
	if (graph->kind == GRAPH_COUNTER) {
		count.has_counter_value = true;
		count.counter_value = graph->count;
		tracks_add(tracks, row, time_ns, EVENT_COUNTER, &count);
	} else if (graph->kind == GRAPH_STATE) {
		tracks_end_state(tracks, row, time_ns);
		write_event(timeline, row, EVENT_BEGIN, graph->datum);
		row->in_state = true;
	} else {
		write_event(timeline, row, EVENT_MARK, name_of(graph));
	}
	return true;
}

/* Returns a negative errno at a limit. */
static int draw_event(struct timeline *timeline)
{
	struct placed_event *event = &timeline->event;
	const struct ktr_view_item *item = event->item;
	const bool is_kernel = ktr_writer_kind(item->stream->writer)->is_kernel;
	bool drawn;

	graph_read(&event->graph, item);
	if (is_kernel) {
		const int result =
			sched_add_event(&timeline->cpus, timeline->machine,
					item, &event->graph);

		if (result != 0)
			return result;
	}
	if (has_row(&event->graph, is_kernel))
		return draw_row(timeline) ? 0 : -E2BIG;
	if (!place_event(timeline) ||
	    !span_slices_add_event(&timeline->spans, event, &drawn))
		return -E2BIG;
	if (is_kernel)
		cpus_see(&timeline->cpus, timeline->machine, item,
			 event->thread);
	if (!drawn) {
		advance(&event->track->last_ns, item->event->time_ns);
		write_event(timeline, event->track, EVENT_MARK,
			    name_of(&event->graph));
	}
	return 0;
}

static int draw_gap(struct timeline *timeline)
{
	Ktr__Perfetto__Event mark = KTR__PERFETTO__EVENT__INIT;
	const struct ktr_view_item *item = timeline->event.item;
	const uint64_t owner = owner_of(timeline);
	struct track *track = owner != 0
				      ? tracks_child(&timeline->tracks, owner,
						     "gaps", UINT64_MAX)
				      : NULL;

	if (track == NULL || !span_slices_add_gap(&timeline->spans, item))
		return -E2BIG;
	cpus_add_gap(timeline->machine, item);
	graph_read_gap(&timeline->event.graph, item->gap);
	mark.name = timeline->event.graph.text;
	tracks_add(&timeline->tracks, track, item->gap->time_ns, EVENT_MARK,
		   &mark);
	return 0;
}

static int draw_item(struct timeline *timeline,
		     const struct ktr_view_item *item)
{
	timeline->event.item = item;
	timeline->machine = tasks_machine(&timeline->tasks, item);
	if (timeline->machine == NULL)
		return -E2BIG;
	if (item->gap != NULL)
		return draw_gap(timeline);
	/* A start in one window may meet another span's stop in the next. */
	if (timeline->in_windows &&
	    ktr_span_pairs_follow(timeline->spans.pairs, item) != 0)
		return -E2BIG;
	return draw_event(timeline);
}

void perfetto_export(struct reading *reading)
{
	static struct timeline timeline;
	const struct ktr_view_item *item;
	int64_t last_ns = 0;
	int result = 0;

	timeline.in_windows = reading->options.windows;
	tracks_start(&timeline.tracks, &reading->output);
	tasks_start(&timeline.tasks, &timeline.tracks);
	cpus_start(&timeline.cpus, &timeline.tasks);
	if (!span_slices_start(&timeline.spans, &timeline.tracks))
		result = -E2BIG;
	while (result >= 0 && reading->output.failure == 0 &&
	       (item = reading_next(reading)) != NULL) {
		last_ns = later_of(last_ns, item->gap != NULL
						    ? item->gap->time_ns
						    : item->event->time_ns);
		result = draw_item(&timeline, item);
	}
	cpus_finish(&timeline.cpus);
	if (!span_slices_finish(&timeline.spans))
		result = -E2BIG;
	tasks_finish(&timeline.tasks);
	tracks_finish(&timeline.tracks, last_ns);
	if (result == -ERANGE)
		reading->result = ktr_fail(&reading->error, result,
					   "Perfetto can draw %d CPUs in all; "
					   "choose fewer with --host or --boot",
					   CPUS_MAX);
	else if (result < 0)
		reading->result = ktr_fail(
			&reading->error, result,
			"a picture may have %d tracks and as many threads, "
			"memory allowing; narrow it with --since or --class",
			KTR_MAP_RECORDS_MAX);
}
