/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Prints one JSON object for each event or gap. The members that depend only on
 * the thread or the site come as ready text from the prefix cache. The rest is
 * written without bounds checks, which the assertion below makes safe.
 */
#include "client/print/lines.h"

#include "client/cli/output.h"
#include "client/print/json.h"
#include "client/print/loss_cause.h"
#include "kernel/core/stack.h"

/* A value stands in `args` or `stack`, and in `fields`. It takes 32 bytes, and
 * its text. */
#define VALUES_BYTES (32 * KTR_VALUES_MAX + JSON_GROWTH * KTR_EVENT_TEXT_MAX)
#define OTHER_BYTES 1024 /* the time, the keys and the event's numbers */

_Static_assert(PREFIX_THREAD_BYTES + PREFIX_SITE_BYTES +
			       JSON_GROWTH * KTR_MESSAGE_BYTES +
			       2 * VALUES_BYTES + KTR_FORMAT_MAX + OTHER_BYTES <
		       OUTPUT_LINE_BYTES,
	       "no object is ever cut short");

static inline void add_number(struct ktr_text *out, const char *key,
			      uint64_t value)
{
	ktr_text_add_string(out, key);
	ktr_text_add_unsigned(out, value);
}

/*
 * Adds the members that name the host and the process. It first closes the
 * quote of the time, which comes just before.
 */
static void add_source(struct ktr_text *out, const struct ktr_view_item *item,
		       uint32_t pid, const char *comm)
{
	ktr_text_add_string(out, "\",\"host\":");
	json_add_string(out, item->origin, strlen(item->origin));
	ktr_text_add_string(out, ",\"stream\":");
	json_add_hex(out, item->stream->id, KTR_ID_BYTES);
	ktr_text_add_string(out, ",\"comm\":");
	json_add_string(out, comm, strnlen(comm, KTR_COMM_BYTES));
	add_number(out, ",\"pid\":", pid);
}

static void make_thread(struct ktr_text *out, const struct ktr_view_item *item)
{
	const struct ktr_thread *thread = item->event->thread;

	add_source(out, item, thread->pid, thread->comm);
	add_number(out, ",\"tid\":", thread->tid);
}

static void make_site(struct ktr_text *out, const struct ktr_view_item *item)
{
	const struct ktr_site_info *site = item->event->site;

	ktr_text_add_string(out, ",\"class\":\"");
	ktr_classes_print(site->classes, site->own_classes, out);
	ktr_text_add_string(out, "\",\"file\":");
	json_add_string(out, site->file, site->file_bytes);
	add_number(out, ",\"line\":", site->line);
	ktr_text_add_string(out, ",\"message\":");
}

static void add_other_argument(struct ktr_text *out, uint8_t kind,
			       const struct ktr_arg *arg)
{
	const size_t bytes = arg->value & KTR_STRING_LENGTH;
	double real;

	if (kind == KTR_KIND_DOUBLE) {
		memcpy(&real, &arg->value, sizeof(real));
		json_add_double(out, real);
	} else if ((arg->value & KTR_STRING_NULL) != 0) {
		ktr_text_add_string(out, "null");
	} else if (kind != KTR_KIND_BYTES) {
		json_add_string(out, arg->text, bytes);
	} else {
		json_add_hex(out, (const uint8_t *)arg->text, bytes);
	}
	if (ktr_kind_is_text(kind) &&
	    (arg->value & (KTR_STRING_CUT | KTR_STRING_NULL)) ==
		    KTR_STRING_CUT) {
		/* The mark goes inside the closing quote. */
		out->length--;
		ktr_text_add_string(out, KTR_CUT_MARK "\"");
	}
}

FAST_TEXT_INLINE char *put_argument(struct ktr_text *out, char *to,
				    uint8_t kind, const struct ktr_arg *arg)
{
	const uint64_t number = ktr_arg_number(kind, arg->value);

	if (kind == KTR_KIND_U64 || kind == KTR_KIND_U32)
		return fast_text_unsigned(to, number);
	if (kind == KTR_KIND_I64 || kind == KTR_KIND_I32)
		return fast_text_signed(to, (int64_t)number);
	if (kind == KTR_KIND_POINTER) {
		to = fast_text_hex(FAST_TEXT_LITERAL(to, "\"0x"), number);
		return FAST_TEXT_LITERAL(to, "\"");
	}
	fast_text_end(out, to);
	add_other_argument(out, kind, arg);
	return fast_text_begin(out);
}

/*
 * Copies the named values from `args`, where value N lies between the bytes
 * marks[N] and marks[N + 1], so that none is formatted twice.
 */
FAST_TEXT_INLINE char *put_fields(char *to, const struct site_prefix *site,
				  char *const *marks)
{
	char before = '{';

	to = FAST_TEXT_LITERAL(to, ",\"fields\":");
	for (uint32_t left = site->named; left != 0; left &= left - 1) {
		const int i = __builtin_ctz(left);
		const struct ktr_slice name = site->names.of[i];
		const char *const value = marks[i] + 1;
		const size_t bytes = (size_t)(marks[i + 1] - value);

		*to++ = before;
		*to++ = '"';
		to = fast_text_chunks(to, name.at, name.bytes);
		to = FAST_TEXT_LITERAL(to, "\":");
		if (bytes <= sizeof(uint64_t))
			memcpy(to, value, sizeof(uint64_t));
		else
			memcpy(to, value, bytes);
		to += bytes;
		before = ',';
	}
	return FAST_TEXT_LITERAL(to, "}");
}

static __attribute__((noinline)) void add_stack(struct ktr_text *out,
						const struct ktr_arg *stack)
{
	struct ktr_stack_lines lines = ktr_stack_lines_of(stack);
	struct ktr_slice line;

	ktr_text_add_string(out, ",\"stack\":[");
	for (bool first = true; ktr_stack_lines_next(&lines, &line);
	     first = false) {
		if (!first)
			ktr_text_add_char(out, ',');
		json_add_string(out, line.at, line.bytes);
	}
	ktr_text_add_char(out, ']');
}

/* Not inlined, so that only such messages pay for its stack frame. */
static __attribute__((noinline)) void
add_escaped_message(struct ktr_text *out, const struct ktr_text *message)
{
	char copy[KTR_MESSAGE_BYTES];

	json_add_string(out, memcpy(copy, message->data, message->length),
			message->length);
}

/*
 * Formats the message in its final place. It is copied away and back only if it
 * turns out to need escaping.
 */
static char *put_message(struct ktr_text *out, char *to,
			 const struct compiled_format *compiled,
			 const struct ktr_arg *args)
{
	struct ktr_text message = ktr_text_over(to + 1, KTR_MESSAGE_BYTES);

	if (compiled_format_fill(compiled, &message, args)) {
		*to = '"';
		return FAST_TEXT_LITERAL(fast_text_begin(&message), "\"");
	}
	fast_text_end(out, to);
	add_escaped_message(out, &message);
	return fast_text_begin(out);
}

static void add_event(struct prefix_cache *cache, struct ktr_text *out,
		      const struct ktr_view_item *item)
{
	const struct ktr_event *event = item->event;
	const struct ktr_arg *stack = ktr_event_stack(event);
	const uint8_t nargs = event->site->nargs - (stack != NULL);
	const struct site_prefix *site =
		prefix_cache_site(cache, item, make_site);
	char *marks[KTR_VALUES_MAX + 1];
	char *to = prefix_cache_put_time(cache, fast_text_begin(out),
					 event->time_ns);

	to = prefix_cache_put_thread(cache, to, item, make_thread);
	to = fast_text_small(FAST_TEXT_LITERAL(to, ",\"cpu\":"), event->cpu);
	to = fast_text_small(FAST_TEXT_LITERAL(to, ",\"ring\":"), event->ring);
	to = fast_text_unsigned(FAST_TEXT_LITERAL(to, ",\"seq\":"), event->seq);
	to = fast_text_chunks(to, site->text, site->length);
	to = put_message(out, to, &site->compiled_format, event->args);
	to = FAST_TEXT_LITERAL(to, ",\"args\":[");
	marks[0] = to - 1;
	for (uint8_t i = 0; i < nargs; i++) {
		if (i > 0)
			*to++ = ',';
		to = put_argument(out, to, event->site->kinds[i],
				  &event->args[i]);
		marks[i + 1] = to;
	}
	to = FAST_TEXT_LITERAL(to, "]");
	if (site->named != 0)
		to = put_fields(to, site, marks);
	fast_text_end(out, to);
	if (stack != NULL)
		add_stack(out, stack);
}

static void add_gap(struct prefix_cache *cache, struct ktr_text *out,
		    const struct ktr_view_item *item)
{
	const struct loss_cause *cause = loss_cause_of(item);
	const struct ktr_gap *gap = item->gap;

	fast_text_end(out, prefix_cache_put_time(cache, fast_text_begin(out),
						 gap->time_ns));
	add_source(out, item, item->stream->pid, item->stream->comm);
	add_number(out, ",\"ring\":", gap->ring);
	add_number(out, ",\"seq\":", gap->first_seq);
	if (ktr_loss_is_exact(gap->loss))
		add_number(out, ",\"lost\":", gap->count);
	else
		ktr_text_add_string(out, ",\"lost\":null");
	ktr_text_add_string(out, ",\"reason\":\"");
	ktr_text_add_string(out, ktr_loss_name(gap->loss));
	if (cause != NULL) {
		ktr_text_add_string(out, "\",\"cause\":\"");
		ktr_text_add_string(out, cause->name);
		ktr_text_add_string(out, "\",\"remedy\":\"");
		ktr_text_add_string(out, cause->remedy);
	}
	ktr_text_add_char(out, '"');
}

void lines_add_json(struct prefix_cache *cache, struct ktr_text *out,
		    const struct ktr_view_item *item)
{
	fast_text_end(out,
		      FAST_TEXT_LITERAL(fast_text_begin(out), "{\"time\":\""));
	if (item->event != NULL)
		add_event(cache, out, item);
	else
		add_gap(cache, out, item);
	fast_text_end(out, FAST_TEXT_LITERAL(fast_text_begin(out), "}\n"));
}
