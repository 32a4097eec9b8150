/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A note holds eight bytes for each argument, and then the texts. An event is
 * put together again from it, so that the usual code names and formats it.
 */
#include "proto/query/spans_detail.h"

#include <stdlib.h>

#include "kernel/core/show.h"
#include "proto/filter/field.h"
#include "proto/query/graph_message.h"

#define SITES_BYTES_MAX ((size_t)2 * 1024 * 1024)
#define MESSAGE_BYTES 512
#define ATTRIBUTES ", attributes: "
#define HEX_BYTES sizeof("0x0123456789abcdef")

struct kept_site {
	struct ktr_site_info site;
	char *text;
	uint32_t number;
};

void ktr_spans_sites_init(struct spans_sites *sites)
{
	pthread_mutex_init(&sites->lock, NULL);
	sites->by_content =
		(struct ktr_map){ .record_bytes = sizeof(struct kept_site) };
}

void ktr_spans_sites_clear(struct spans_sites *sites)
{
	struct kept_site *kept = NULL;

	while ((kept = ktr_map_next(&sites->by_content, kept)) != NULL)
		free(kept->text);
	ktr_map_clear(&sites->by_content);
	pthread_mutex_destroy(&sites->lock);
}

static struct kept_site *keep_site(struct spans_sites *sites,
				   struct ktr_map_key key,
				   const struct ktr_site_info *site)
{
	const size_t bytes = ktr_site_text_bytes(site) + 1;
	struct kept_site *kept;
	char *text;

	if (sites->by_content.count + 1 == SPANS_SITES_MAX ||
	    sites->bytes > SITES_BYTES_MAX)
		return NULL;
	text = malloc(bytes);
	kept = text != NULL ? ktr_map_get(&sites->by_content, key) : NULL;
	if (kept == NULL) {
		free(text);
		return NULL;
	}
	kept->text = text;
	kept->number = (uint32_t)sites->by_content.count;
	ktr_site_copy(&kept->site, site, text);
	sites->sites[kept->number] = &kept->site;
	sites->bytes += bytes;
	return kept;
}

uint32_t ktr_spans_sites_add(struct spans_sites *sites,
			     const struct ktr_site_info *site)
{
	struct ktr_map_key key = ktr_map_key_add(
		(struct ktr_map_key){ { ktr_site_hash(site), 0 } }, site->kinds,
		site->nargs);
	const struct kept_site *kept;

	if (site->names_bytes > 0)
		key = ktr_map_key_add(key, site->names, site->names_bytes);
	pthread_mutex_lock(&sites->lock);
	kept = ktr_map_find(&sites->by_content, key);
	if (kept == NULL)
		kept = keep_site(sites, key, site);
	pthread_mutex_unlock(&sites->lock);
	return kept != NULL ? kept->number : 0;
}

static inline size_t first_noted(bool is_stop, uint64_t mark)
{
	if ((mark & SPANS_MARK_GRAPH) == 0)
		return 0;
	return is_stop ? 2 : 1;
}

struct ktr_slice ktr_spans_note(const struct ktr_event *event, bool is_stop,
				uint64_t mark, char buffer[KTR_SPAN_NOTE_MAX])
{
	const size_t first = first_noted(is_stop, mark);
	const struct ktr_site_info *site = event->site;
	size_t bytes = (site->nargs - first) * sizeof(uint64_t);

	for (size_t i = first; i < site->nargs; i++) {
		uint64_t value = event->args[i].value;

		if (ktr_kind_is_text(site->kinds[i])) {
			size_t length = value & KTR_STRING_LENGTH;

			if (length > KTR_SPAN_NOTE_MAX - bytes) {
				length = KTR_SPAN_NOTE_MAX - bytes;
				value = length | KTR_STRING_CUT;
			}
			memcpy(buffer + bytes, event->args[i].text, length);
			bytes += length;
		}
		memcpy(buffer + (i - first) * sizeof(value), &value,
		       sizeof(value));
	}
	return (struct ktr_slice){ buffer, bytes };
}

static void read_note(struct ktr_event *event, size_t first,
		      struct ktr_slice note)
{
	const struct ktr_site_info *site = event->site;
	const char *text = note.at + (site->nargs - first) * sizeof(uint64_t);

	event->args[0].text = "";
	for (size_t i = first; i < site->nargs; i++) {
		struct ktr_arg *arg = &event->args[i];

		memcpy(&arg->value, note.at + (i - first) * sizeof(arg->value),
		       sizeof(arg->value));
		if (ktr_kind_is_text(site->kinds[i])) {
			arg->text = text;
			text += arg->value & KTR_STRING_LENGTH;
		}
	}
}

/* A message for one end, and all that it points to. */
struct description {
	Ktr__Pb__SpanEnd end;
	Ktr__Pb__SpanField fields[KTR_VALUES_MAX];
	Ktr__Pb__SpanField *pointers[KTR_VALUES_MAX];
	struct graph graph;
	char message[MESSAGE_BYTES];
	struct ktr_text hex;
	char hex_buffer[2 * KTR_SPAN_NOTE_MAX + KTR_VALUES_MAX * HEX_BYTES];
};

static ProtobufCBinaryData bytes_of(const char *text, size_t bytes)
{
	return (ProtobufCBinaryData){ bytes, (uint8_t *)text };
}

static Ktr__Pb__SpanField *add_field(struct description *to, const char *name,
				     size_t bytes)
{
	Ktr__Pb__SpanField *field = &to->fields[to->end.n_fields];

	ktr__pb__span_field__init(field);
	field->name = bytes_of(name, bytes);
	to->pointers[to->end.n_fields++] = field;
	return field;
}

static void set_text(Ktr__Pb__SpanField *field, const char *text, size_t bytes)
{
	field->value_case = KTR__PB__SPAN_FIELD__VALUE_TEXT;
	field->text = bytes_of(text, bytes);
}

/* Addresses and bytes become hexadecimal text, as in an event's JSON. */
static void set_value(Ktr__Pb__SpanField *field, struct ktr_field_value value,
		      struct ktr_text *hex)
{
	const size_t start = hex->length;

	if (value.is_address) {
		ktr_text_add_string(hex, "0x");
		ktr_text_add_hex(hex, value.natural);
		set_text(field, hex->data + start, hex->length - start);
	} else if (value.is_bytes) {
		for (size_t i = 0; i < value.text.bytes; i++) {
			ktr_text_add_hex(hex, (uint8_t)value.text.at[i] >> 4);
			ktr_text_add_hex(hex, (uint8_t)value.text.at[i] & 15);
		}
		set_text(field, hex->data + start, hex->length - start);
	} else if (value.type == KTR_VALUE_TEXT) {
		if (!value.is_null)
			set_text(field, value.text.at, value.text.bytes);
	} else if (value.type == KTR_VALUE_DOUBLE) {
		field->value_case = KTR__PB__SPAN_FIELD__VALUE_REAL;
		field->real = value.real;
	} else if (value.type == KTR_VALUE_SIGNED) {
		field->value_case = KTR__PB__SPAN_FIELD__VALUE_INTEGER;
		field->integer = value.integer;
	} else {
		field->value_case = KTR__PB__SPAN_FIELD__VALUE_NATURAL;
		field->natural = value.natural;
	}
}

static void describe_values(struct description *to, enum ktr_writer writer,
			    const struct ktr_event *event, size_t first)
{
	struct ktr_value_names names;

	to->hex = ktr_text_over(to->hex_buffer, sizeof(to->hex_buffer));
	ktr_site_name_values(event->site, writer, &names);
	for (size_t i = first; i < names.count; i++)
		if (names.of[i].bytes > 0)
			set_value(add_field(to, names.of[i].at,
					    names.of[i].bytes),
				  ktr_arg_value(event->site->kinds[i],
						&event->args[i]),
				  &to->hex);
}

/* An imported event has only its text. */
static void describe_attributes(struct description *to)
{
	for (size_t i = 0; i < to->graph.attribute_count; i++) {
		const struct graph_attribute *from = &to->graph.attributes[i];
		Ktr__Pb__SpanField *field =
			add_field(to, from->name, strlen(from->name));

		field->value_case = KTR__PB__SPAN_FIELD__VALUE_INTEGER;
		if (!ktr_graph_number(from->value, &field->integer))
			set_text(field, from->value, strlen(from->value));
	}
}

static void describe_event(struct description *to, enum ktr_writer writer,
			   const struct ktr_event *event, uint64_t mark)
{
	struct ktr_text text = ktr_text_over(to->message, sizeof(to->message));
	const char *message, *attributes;

	ktr_show_message(&text, writer, event);
	message = ktr_text_string(&text);
	if ((mark & SPANS_MARK_MESSAGE) == 0)
		ktr_graph_read(&to->graph, writer, event);
	attributes = strstr(message, ATTRIBUTES);
	if (to->graph.kind != GRAPH_NONE && attributes != NULL) {
		message = attributes + strlen(ATTRIBUTES);
		if (strcmp(message, "none") == 0)
			message = "";
	}
	to->end.message = bytes_of(message, strlen(message));
	if ((mark & SPANS_MARK_GRAPH) != 0)
		describe_values(to, writer, event, 2);
	else if (to->graph.kind != GRAPH_NONE)
		describe_attributes(to);
	else
		describe_values(to, writer, event, 0);
}

static Ktr__Pb__SpanEnd *describe_end(struct description *to,
				      const struct spans_sites *sites,
				      const struct ktr_span *span,
				      const struct ktr_span_end *end)
{
	struct ktr_event event = {
		.site = sites->sites[end->mark / SPANS_MARK_SITE]
	};

	ktr__pb__span_end__init(&to->end);
	to->graph.kind = GRAPH_NONE;
	to->end.time_ns = end->time_ns;
	to->end.pid = end->thread.pid;
	to->end.tid = end->thread.tid;
	to->end.comm = bytes_of(end->thread.comm,
				strnlen(end->thread.comm, KTR_COMM_BYTES));
	to->end.fields = to->pointers;
	if (event.site == NULL)
		return &to->end;
	to->end.file = bytes_of(event.site->file, event.site->file_bytes);
	to->end.line = event.site->line;
	read_note(&event, first_noted(end == span->stop, end->mark), end->note);
	describe_event(to, span->stream->writer, &event, end->mark);
	return &to->end;
}

static Ktr__Pb__Span__State state_of(enum ktr_span_outcome outcome)
{
	if (outcome == KTR_SPAN_FINISHED)
		return KTR__PB__SPAN__STATE__FINISHED;
	if (outcome == KTR_SPAN_OPEN)
		return KTR__PB__SPAN__STATE__OPEN;
	return outcome == KTR_SPAN_ENDED ? KTR__PB__SPAN__STATE__ENDED
					 : KTR__PB__SPAN__STATE__DROPPED;
}

int ktr_spans_describe(const struct spans_sites *sites,
		       const struct ktr_span *span, struct ktr_answer *answer,
		       struct ktr_error *error)
{
	Ktr__Pb__SpansAnswer whole = KTR__PB__SPANS_ANSWER__INIT;
	Ktr__Pb__Span message = KTR__PB__SPAN__INIT, *one = &message;
	struct description *ends = malloc(2 * sizeof(*ends));
	int status;

	if (ends == NULL)
		return ktr_fail_memory(error);
	message.group = bytes_of(span->group.at, span->group.bytes);
	message.name = bytes_of(span->name.at, span->name.bytes);
	message.host = bytes_of(span->origin, strlen(span->origin));
	message.writer = span->stream->writer;
	message.state = state_of(span->outcome);
	message.touched = span->touched;
	message.duration_ns = (uint64_t)span->duration_ns;
	message.start = describe_end(&ends[0], sites, span, &span->start);
	if (span->stop != NULL)
		message.stop = describe_end(&ends[1], sites, span, span->stop);
	if (ends[0].graph.kind != GRAPH_NONE &&
	    (span->start.mark & SPANS_MARK_CALL) == 0)
		message.key = bytes_of(ends[0].graph.datum,
				       strnlen(ends[0].graph.datum, HEX_BYTES));
	whole.spans = &one;
	whole.n_spans = 1;
	status = ktr_answer_add(answer, &whole.base, error);
	free(ends);
	return status;
}
