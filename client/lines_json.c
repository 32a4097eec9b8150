/* SPDX-License-Identifier: BSD-2-Clause */
#include "client/lines.h"

#include "client/json.h"
#include "client/output.h"

_Static_assert(JSON_GROWTH *(KTR_MESSAGE_BYTES + KTR_FILE_MAX +
			     KTR_ARGS_MAX * KTR_STRING_MAX) <
		       OUTPUT_LINE_BYTES / 2,
	       "no object is ever cut short");

static size_t at_most(size_t count, size_t limit)
{
	return count < limit ? count : limit;
}

static inline void add_number(struct ktr_text *out, const char *key,
			      uint64_t value)
{
	ktr_text_add_string(out, key);
	ktr_text_add_unsigned(out, value);
}

/* Closes the quote of the time, which comes before it. */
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

static void add_argument(struct ktr_text *out, uint8_t kind,
			 const struct ktr_arg *arg)
{
	const size_t bytes =
		at_most(arg->value & KTR_STRING_LENGTH, KTR_STRING_MAX);
	const uint64_t number = ktr_arg_number(kind, arg->value);
	double real;

	if (ktr_kind_is_text(kind) && (arg->value & KTR_STRING_NULL) != 0) {
		ktr_text_add_string(out, "null");
	} else if (kind == KTR_KIND_STRING) {
		json_add_string(out, arg->text, bytes);
	} else if (kind == KTR_KIND_BYTES) {
		json_add_hex(out, (const uint8_t *)arg->text, bytes);
	} else if (kind == KTR_KIND_POINTER) {
		ktr_text_add_string(out, "\"0x");
		ktr_text_add_hex(out, number);
		ktr_text_add_char(out, '"');
	} else if (kind == KTR_KIND_DOUBLE) {
		memcpy(&real, &number, sizeof(real));
		json_add_double(out, real);
	} else if (kind == KTR_KIND_I64 || kind == KTR_KIND_I32) {
		ktr_text_add_signed(out, (int64_t)number);
	} else {
		ktr_text_add_unsigned(out, number);
	}
}

static void add_event(struct labels *labels, struct ktr_text *out,
		      const struct ktr_view_item *item)
{
	const struct ktr_event *event = item->event;
	const struct ktr_site_info *site = event->site;
	char buffer[KTR_MESSAGE_BYTES];
	struct ktr_text message = ktr_text_over(buffer, sizeof(buffer));

	labels_add_time(labels, out, event->time_ns);
	labels_add_thread(labels, out, item, make_thread);
	add_number(out, ",\"cpu\":", event->cpu);
	add_number(out, ",\"ring\":", event->ring);
	add_number(out, ",\"seq\":", event->seq);
	ktr_text_add_string(out, ",\"class\":\"");
	labels_add_classes(labels, out, site->classes);
	ktr_text_add_string(out, "\",\"file\":");
	json_add_string(out, site->file,
			at_most(site->file_bytes, KTR_FILE_MAX));
	add_number(out, ",\"line\":", site->line);
	ktr_text_add_string(out, ",\"message\":");
	ktr_format_message(&message, ktr_writer_dialect(item->stream->writer),
			   site, event->args);
	json_add_string(out, message.data, message.length);
	ktr_text_add_string(out, ",\"args\":[");
	for (uint8_t i = 0; i < site->nargs; i++) {
		if (i > 0)
			ktr_text_add_char(out, ',');
		add_argument(out, site->kinds[i], &event->args[i]);
	}
	ktr_text_add_char(out, ']');
}

static void add_gap(struct labels *labels, struct ktr_text *out,
		    const struct ktr_view_item *item)
{
	const struct ktr_gap *gap = item->gap;

	labels_add_time(labels, out, gap->time_ns);
	add_source(out, item, item->stream->pid, item->stream->comm);
	add_number(out, ",\"ring\":", gap->ring);
	add_number(out, ",\"seq\":", gap->first_seq);
	if (ktr_loss_is_exact(gap->loss))
		add_number(out, ",\"lost\":", gap->count);
	else
		ktr_text_add_string(out, ",\"lost\":null");
	ktr_text_add_string(out, ",\"reason\":\"");
	ktr_text_add_string(out, ktr_loss_name(gap->loss));
	ktr_text_add_char(out, '"');
}

void lines_add_json(struct labels *labels, struct ktr_text *out,
		    const struct ktr_view_item *item)
{
	ktr_text_add_string(out, "{\"time\":\"");
	if (item->event != NULL)
		add_event(labels, out, item);
	else
		add_gap(labels, out, item);
	ktr_text_add_string(out, "}\n");
}
