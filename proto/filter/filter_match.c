/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Applies a filter to origins, streams, batches and events. It decides from a
 * batch's envelope where it can, so that most batches are never decoded, and
 * tests the cheap keys of an event before those that need its message.
 */
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "kernel/core/mask.h"
#include "kernel/core/path_glob.h"
#include "kernel/core/show.h"
#include "kernel/core/stack.h"
#include "proto/filter/filter_internal.h"
#include "proto/format/decoder.h"
#include "proto/format/rewrite.h"
#include "proto/util/value.h"

#define BIT(key) (1U << (key))
#define TESTED_ON_THREADS (BIT(KEY_PID) | BIT(KEY_TID) | BIT(KEY_COMM))
#define TESTED_ON_EVENTS                                                    \
	(TESTED_ON_THREADS | BIT(KEY_CPU) | BIT(KEY_SITE) | BIT(KEY_GREP) | \
	 BIT(KEY_WHERE) | BIT(KEY_EACH_SITE))

static bool has(const struct ktr_filter *filter, enum key key)
{
	return (filter->keys & BIT(key)) != 0;
}

/* True if there is no term with this key, or one of them matches. */
static inline bool any(const struct ktr_filter *filter, enum key key,
		       bool (*matches)(const struct term *term,
				       const void *subject),
		       const void *subject)
{
	if (!has(filter, key))
		return true;
	for (size_t i = 0; i < filter->count; i++)
		if (filter->terms[i].key == key &&
		    matches(&filter->terms[i], subject))
			return true;
	return false;
}

struct name {
	const char *text;
	int flags; /* of fnmatch() */
};

static bool name_matches(const struct term *term, const void *subject)
{
	const struct name *name = subject;
	const char *glob = term->globs;

	for (size_t i = 0; i < term->count; i++, glob += strlen(glob) + 1)
		if (fnmatch(glob, name->text, name->flags) == 0)
			return true;
	return false;
}

struct boot {
	const char *origin;
	struct ktr_id_text id;
};

static bool boot_matches(const struct term *term, const void *subject)
{
	const struct boot *boot = subject;
	const size_t host = strlen(boot->origin);
	const char *item = term->globs;

	for (size_t i = 0; i < term->count; i++, item += strlen(item) + 1) {
		const char *id = strncmp(item, boot->origin, host) == 0 &&
						 item[host] == '/'
					 ? item + host + 1
					 : item;

		if (strncasecmp(id, boot->id.text, strlen(id)) == 0)
			return true;
	}
	return false;
}

static bool id_matches(const struct term *term, const void *id)
{
	for (size_t i = 0; i < term->count; i++)
		if (term->ids[i] == *(const uint64_t *)id)
			return true;
	return false;
}

static bool pid_passes(const struct ktr_filter *filter, uint64_t pid)
{
	return any(filter, KEY_PID, id_matches, &pid);
}

static bool thread_passes(const struct ktr_filter *filter,
			  const struct ktr_thread *thread)
{
	char comm[KTR_COMM_BYTES + 1] = "";
	const struct name name = { comm,
				   filter->ignore_case ? FNM_CASEFOLD : 0 };

	memcpy(comm, thread->comm, KTR_COMM_BYTES);
	return pid_passes(filter, thread->pid) &&
	       any(filter, KEY_TID, id_matches, &thread->tid) &&
	       any(filter, KEY_COMM, name_matches, &name);
}

static bool path_ends_with(const struct ktr_site_info *site, const char *end)
{
	const size_t bytes = strlen(end);
	const size_t start = site->file_bytes - bytes;

	return bytes <= site->file_bytes &&
	       memcmp(site->file + start, end, bytes) == 0 &&
	       (start == 0 || site->file[start - 1] == '/');
}

static bool site_matches(const struct term *term, const void *subject)
{
	const struct ktr_site_info *const site = subject;

	if (term->line != 0 && term->line != site->line)
		return false;
	return term->plain ? path_ends_with(site, term->globs)
			   : ktr_path_matches(term->globs, strlen(term->globs),
					      site->file, site->file_bytes);
}

static bool grep_matches(const struct term *term, const void *subject)
{
	const struct ktr_text *const message = subject;

	return ktr_pattern_found(term->pattern, message->data, message->length);
}

/* Tests each frame of a stack as a message of its own, in the caller's buffer.
 */
static bool frame_passes(const struct ktr_filter *filter,
			 const struct ktr_arg *stack, struct ktr_text *text)
{
	struct ktr_stack_lines lines = ktr_stack_lines_of(stack);
	struct ktr_slice line;

	/* A forged stack could have thousands of lines. */
	for (uint32_t i = 0;
	     i < KTR_FRAMES_MAX && ktr_stack_lines_next(&lines, &line); i++) {
		*text = ktr_text_over(text->data, text->capacity);
		ktr_escape(text, line.at, line.bytes);
		ktr_text_string(text);
		if (any(filter, KEY_GREP, grep_matches, text))
			return true;
	}
	return false;
}

/* Not inlined, so that only filters with a pattern pay for its stack frame. */
static __attribute__((noinline)) bool
message_passes(const struct ktr_filter *filter, enum ktr_writer writer,
	       const struct ktr_event *event)
{
	const struct ktr_arg *stack = ktr_event_stack(event);
	char buffer[KTR_MESSAGE_BYTES];
	struct ktr_text message = ktr_text_over(buffer, sizeof(buffer));

	ktr_show_message(&message, writer, event);
	ktr_text_string(&message);
	return any(filter, KEY_GREP, grep_matches, &message) ||
	       (stack != NULL && frame_passes(filter, stack, &message));
}

static bool narrows_classes(const struct ktr_filter *filter)
{
	return has(filter, KEY_CLASS) && !ktr_mask_is_all(&filter->classes);
}

size_t ktr_filter_patterns(const struct ktr_filter *filter)
{
	size_t count = 0;

	if (filter == NULL)
		return 0;
	for (size_t i = 0; i < filter->count; i++)
		count += filter->terms[i].key == KEY_GREP;
	count += filter->condition.message_parts;
	return count > 0 ? count
			 : has(filter, KEY_SITE) || has(filter, KEY_COMM);
}

void ktr_filter_abandon(struct ktr_filter *filter)
{
	if (filter != NULL)
		__atomic_store_n(&filter->abandoned, true, __ATOMIC_RELAXED);
}

bool ktr_filter_origin(const struct ktr_filter *filter, const char *origin)
{
	return filter == NULL ||
	       any(filter, KEY_HOST, name_matches,
		   &(const struct name){ origin, FNM_CASEFOLD });
}

bool ktr_filter_stream(const struct ktr_filter *filter, const char *origin,
		       const struct ktr_stream *stream)
{
	if (!ktr_filter_origin(filter, origin))
		return false;
	/* A stream with no boot id may hold the losses of any boot. */
	if (filter == NULL || !has(filter, KEY_BOOT) ||
	    !ktr_stream_knows_boot(stream))
		return true;
	return any(
		filter, KEY_BOOT, boot_matches,
		&(const struct boot){ origin, ktr_id_text(stream->boot_id) });
}

int ktr_filter_check(const struct ktr_filter *filter,
		     const struct ktr_stream *stream, struct ktr_error *error)
{
	if (filter == NULL || !narrows_classes(filter) ||
	    (stream->promises & KTR_PROMISE_CLASSES) != 0)
		return 0;
	return ktr_fail(
		error, -ENOTSUP,
		"cannot filter by class: this stream's events carry none, as "
		"in a stock FreeBSD ring; set debug.ktr.mask at the source, or "
		"filter by site or grep");
}

enum ktr_verdict ktr_filter_batch(const struct ktr_filter *filter,
				  const char *origin,
				  const struct ktr_batch *batch)
{
	if (filter == NULL)
		return KTR_VERDICT_ALL;
	if (!ktr_filter_stream(filter, origin, &batch->stream) ||
	    batch->last_ns < filter->since_ns ||
	    batch->first_ns > filter->until_ns)
		return KTR_VERDICT_NONE;
	if (!ktr_writer_kind(batch->stream.writer)->is_kernel &&
	    !pid_passes(filter, batch->stream.pid))
		return KTR_VERDICT_NONE;
	if (batch->tally.events > 0 &&
	    !ktr_filter_contents(filter, &batch->contents))
		return KTR_VERDICT_NONE;
	if ((filter->keys & TESTED_ON_EVENTS) != 0 || narrows_classes(filter) ||
	    batch->first_ns < filter->since_ns ||
	    batch->last_ns > filter->until_ns)
		return KTR_VERDICT_SOME;
	return KTR_VERDICT_ALL;
}

void ktr_filter_pass_start(struct ktr_filter_pass *pass,
			   const struct ktr_filter *filter, const char *origin,
			   const struct ktr_stream *stream)
{
	pass->filter = filter;
	pass->origin = origin;
	pass->stream = stream;
	pass->thread = NULL;
	pass->thread_passes = false;
	memset((void *)pass->addresses, 0, sizeof(pass->addresses));
}

static __attribute__((noinline)) void
learn_site(const struct ktr_filter_pass *pass, const struct ktr_site_info *site,
	   struct ktr_filter_site *known)
{
	const struct ktr_filter *const filter = pass->filter;

	known->passes = (!narrows_classes(filter) ||
			 ktr_mask_takes(&filter->classes, site->classes,
					site->own_classes)) &&
			any(filter, KEY_SITE, site_matches, site);
	if (known->passes && has(filter, KEY_WHERE))
		ktr_condition_find(&filter->condition, pass->stream->writer,
				   site, &known->places);
}

static inline bool cpu_and_thread_pass(struct ktr_filter_pass *pass,
				       uint32_t cpu,
				       const struct ktr_thread *thread)
{
	const struct ktr_filter *const filter = pass->filter;

	if (has(filter, KEY_CPU) && !ktr_cpumask_has(&filter->cpus, cpu))
		return false;
	if ((filter->keys & TESTED_ON_THREADS) == 0)
		return true;
	if (pass->thread != thread)
		pass->thread_passes = thread_passes(filter, thread);
	pass->thread = thread;
	return pass->thread_passes;
}

bool ktr_filter_passes(struct ktr_filter_pass *pass,
		       const struct ktr_event *event)
{
	const struct ktr_filter *const filter = pass->filter;
	/* A decoder's sites are in one array, so they take slots in turn. */
	const size_t slot = (uintptr_t)event->site / sizeof(*event->site) %
			    KTR_FILTER_CACHED_SITES;
	struct ktr_filter_site *const site = &pass->sites[slot];

	if (filter == NULL)
		return true;
	if (__atomic_load_n(&filter->abandoned, __ATOMIC_RELAXED) ||
	    event->time_ns < filter->since_ns ||
	    event->time_ns > filter->until_ns)
		return false;
	if (!cpu_and_thread_pass(pass, event->cpu, event->thread))
		return false;
	if (pass->addresses[slot] != event->site)
		learn_site(pass, event->site, site);
	pass->addresses[slot] = event->site;
	if (!site->passes ||
	    (has(filter, KEY_WHERE) &&
	     !ktr_condition_holds(&filter->condition, &site->places,
				  pass->origin, pass->stream, event)) ||
	    (has(filter, KEY_GREP) &&
	     !message_passes(filter, pass->stream->writer, event)))
		return false;
	site->passes = !has(filter, KEY_EACH_SITE);
	return true;
}

/* Whether each event passes the keys that depend on its site, site by site. */
struct row_verdicts {
	uint16_t first[KTR_PAYLOAD_SITES_MAX];
	bool passes[KTR_BATCH_EVENTS_MAX];
};

/* False if the filter needs whole events. */
static bool test_rows(const struct ktr_filter_pass *pass,
		      const struct ktr_columns *columns,
		      struct row_verdicts *verdicts)
{
	const struct ktr_filter *const filter = pass->filter;
	uint32_t first = 0;

	if (filter == NULL || has(filter, KEY_GREP) ||
	    __atomic_load_n(&filter->abandoned, __ATOMIC_RELAXED))
		return false;
	for (uint32_t i = 0; i < columns->site_count; i++) {
		bool *const passes = verdicts->passes + first;
		struct ktr_filter_site site;

		learn_site(pass, &columns->sites[i], &site);
		if (!site.passes || !has(filter, KEY_WHERE))
			memset(passes, site.passes, columns->rows[i].events);
		else if (!ktr_condition_test_rows(&filter->condition,
						  &site.places, columns, i,
						  passes))
			return false;
		verdicts->first[i] = (uint16_t)first;
		first += columns->rows[i].events;
	}
	return true;
}

static uint32_t select_rows(struct ktr_filter_pass *pass,
			    const struct ktr_columns *columns,
			    struct row_verdicts *verdicts, uint16_t *passed)
{
	const int64_t since_ns = pass->filter->since_ns;
	const int64_t until_ns = pass->filter->until_ns;
	const bool each_site = has(pass->filter, KEY_EACH_SITE);
	uint32_t count = 0, i = 0;

	for (const struct ktr_stretch *stretch = columns->stretches;
	     i < columns->event_count; i = stretch++->end) {
		if (!cpu_and_thread_pass(pass, stretch->cpu, &stretch->thread))
			continue;
		for (; i < stretch->end; i++) {
			const struct ktr_event_place place = columns->places[i];
			bool *const rows =
				verdicts->passes + verdicts->first[place.site];

			if (columns->times[i] < since_ns ||
			    columns->times[i] > until_ns)
				continue;
			passed[count] = (uint16_t)i;
			count += rows[place.row];
			if (each_site && rows[place.row])
				memset(rows, false,
				       columns->rows[place.site].events);
		}
	}
	return count;
}

uint32_t ktr_filter_select(const struct ktr_filter *filter, const char *origin,
			   const struct ktr_stream *stream,
			   const struct ktr_decoder *decoder, uint32_t events,
			   uint16_t *passed)
{
	const struct ktr_columns columns = ktr_decoder_columns(decoder);
	struct row_verdicts verdicts;
	struct ktr_filter_pass pass;
	struct ktr_event event;
	uint32_t count = 0;

	ktr_filter_pass_start(&pass, filter, origin, stream);
	if (test_rows(&pass, &columns, &verdicts))
		return select_rows(&pass, &columns, &verdicts, passed);
	for (uint32_t i = 0; i < events; i++) {
		ktr_decoder_event(decoder, i, &event);
		passed[count] = (uint16_t)i;
		count += ktr_filter_passes(&pass, &event);
	}
	return count;
}

struct choice {
	const struct ktr_filter *filter;
	const char *origin;
};

static bool choose_events(void *context, const struct ktr_batch *batch,
			  const struct ktr_decoder *decoder, bool *kept)
{
	const struct choice *choice = context;
	const uint32_t events = (uint32_t)batch->tally.events;
	uint16_t passed[KTR_BATCH_EVENTS_MAX];
	const uint32_t count =
		ktr_filter_select(choice->filter, choice->origin,
				  &batch->stream, decoder, events, passed);

	memset(kept, false, events);
	for (uint32_t i = 0; i < count; i++)
		/* NOLINTNEXTLINE(clang-analyzer-core.*): `count` are set */
		kept[passed[i]] = true;
	return count == events;
}

int ktr_filter_apply(const struct ktr_filter *filter, const char *origin,
		     struct ktr_batch *batch, struct ktr_batch **result,
		     struct ktr_error *error)
{
	const enum ktr_verdict verdict =
		ktr_filter_batch(filter, origin, batch);
	int status;

	if (verdict == KTR_VERDICT_ALL || batch->tally.events == 0) {
		*result = ktr_batch_ref(batch);
		return 0;
	}
	if (verdict == KTR_VERDICT_NONE) {
		status = ktr_batch_as_filtered(result, batch, true);
	} else {
		status = ktr_filter_check(filter, &batch->stream, error);
		if (status != 0)
			return status;
		status = ktr_batch_choose(result, batch, choose_events,
					  &(struct choice){ filter, origin });
	}
	if (status != 0)
		return ktr_fail(error, status, "cannot filter a batch: %s",
				strerror(-status));
	return 0;
}
