/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Most streams print nanoseconds, which need only fall within a stream's times.
 * FreeBSD's kernel prints ticks, which only its events' anchors can convert, so
 * those are searched for the nearest. Each boot counts ticks anew, and of equal
 * stamps the newest wins.
 */
#include "client/view/stamp_time.h"

#include "kernel/core/writer_kind.h"

struct search {
	uint64_t stamp;
	bool has_ticks;
};

static bool prints_ticks(const struct ktr_stream *stream)
{
	return ktr_writer_kind(stream->writer)->stamp_form == KTR_STAMP_TICKS;
}

static int stream_covers(void *context, const char *origin,
			 const struct ktr_account *account)
{
	struct search *search = context;

	(void)origin;
	search->has_ticks |= prints_ticks(&account->stream);
	return !prints_ticks(&account->stream) &&
	       search->stamp >= (uint64_t)account->first_ns &&
	       search->stamp <= (uint64_t)account->last_ns;
}

static int find_ticks(struct ktr_view *view, uint64_t stamp, int64_t *time_ns,
		      struct ktr_error *error)
{
	const struct ktr_view_item *item;
	uint64_t nearest = UINT64_MAX;
	bool below = false, above = false;
	int status;

	while ((status = ktr_view_next(view, &item, error)) > 0) {
		const struct ktr_event *event = item->event;
		uint64_t distance;

		if (event == NULL || !prints_ticks(item->stream))
			continue;
		below |= event->stamp <= stamp;
		above |= event->stamp >= stamp;
		distance = event->stamp < stamp ? stamp - event->stamp
						: event->stamp - stamp;
		if (distance > nearest)
			continue;
		nearest = distance;
		*time_ns = distance == 0
				   ? event->time_ns
				   : ktr_anchor_time(event->anchor, stamp);
	}
	return status < 0 ? status : below && above;
}

int stamp_time_find(const struct ktr_view_options *options, uint64_t stamp,
		    int64_t *time_ns, struct ktr_error *error)
{
	struct ktr_view_options all = *options;
	struct search search = { .stamp = stamp };
	struct ktr_view *view;
	int status;

	all.count = KTR_VIEW_ALL;
	all.follow = all.newest_first = false;
	all.every_stream = true;
	all.hooks = (struct ktr_view_hooks){ 0 };
	status = ktr_view_open(&view, &all, error);
	if (status != 0)
		return status;
	*time_ns = (int64_t)stamp;
	status = ktr_view_streams(view, stream_covers, &search);
	if (status == 0 && search.has_ticks)
		status = find_ticks(view, stamp, time_ns, error);
	ktr_view_close(view);
	return status;
}
