/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Perfetto's strings are UTF-8 and protobuf-c's end with a NUL, so the names
 * and texts of fields are escaped into a buffer that lasts until the packet is
 * written.
 */
#include "client/print/perfetto_annotations.h"

#include "kernel/core/stack.h"
#include "proto/filter/field.h"

static Ktr__Perfetto__Annotation *append(struct annotations *annotations,
					 const char *name)
{
	Ktr__Perfetto__Annotation *item =
		&annotations->items[annotations->count];

	ktr__perfetto__annotation__init(item);
	annotations->list[annotations->count++] = item;
	item->name = (char *)name;
	return item;
}

/* Returns a field's name, unless every event has that one. */
static const char *field_name(const char *name)
{
	static const char *const renamed[] = { "field_site", "field_cpu",
					       "field_stack" };

	for (size_t i = 0; i < sizeof(renamed) / sizeof(*renamed); i++)
		if (strcmp(name, renamed[i] + strlen("field_")) == 0)
			return renamed[i];
	return name;
}

static void add_text(struct ktr_text *out, const struct ktr_field_value *value)
{
	if (value->is_null)
		ktr_text_add_string(out, "(null)");
	else if (!value->is_bytes)
		ktr_escape(out, value->text.at, value->text.bytes);
	for (size_t i = 0; value->is_bytes && i < value->text.bytes; i++) {
		ktr_text_add_hex(out, (uint8_t)value->text.at[i] >> 4);
		ktr_text_add_hex(out, (uint8_t)value->text.at[i] & 15);
	}
	if (value->is_cut)
		ktr_text_add_string(out, KTR_CUT_MARK);
	ktr_text_add_char(out, '\0');
}

static void set_value(Ktr__Perfetto__Annotation *item, struct ktr_text *texts,
		      struct ktr_field_value value)
{
	if (value.type == KTR_VALUE_TEXT) {
		item->string_value = texts->data + texts->length;
		add_text(texts, &value);
	} else if (value.type == KTR_VALUE_DOUBLE) {
		item->has_double_value = true;
		item->double_value = value.real;
	} else if (value.type == KTR_VALUE_SIGNED) {
		item->has_int_value = true;
		item->int_value = value.integer;
	} else if (value.is_address) {
		item->has_pointer_value = true;
		item->pointer_value = value.natural;
	} else {
		item->has_uint_value = true;
		item->uint_value = value.natural;
	}
}

static void add_stack(struct annotations *annotations, struct ktr_text *texts,
		      const struct ktr_arg *stack)
{
	struct ktr_stack_lines lines = ktr_stack_lines_of(stack);
	struct ktr_slice line;

	append(annotations, "stack")->string_value =
		texts->data + texts->length;
	for (bool first = true; ktr_stack_lines_next(&lines, &line);
	     first = false) {
		if (!first)
			ktr_text_add_char(texts, '\n');
		ktr_escape(texts, line.at, line.bytes);
	}
	ktr_text_add_char(texts, '\0');
}

static void add_site(struct annotations *annotations, struct ktr_text *texts,
		     const struct ktr_site_info *site)
{
	append(annotations, "site")->string_value = texts->data + texts->length;
	ktr_escape(texts, site->file, site->file_bytes);
	if (!ktr_site_is_tracepoint(site)) {
		ktr_text_add_char(texts, ':');
		ktr_text_add_unsigned(texts, site->line);
	}
	ktr_text_add_char(texts, '\0');
}

/* Adds a part of a graph macro's message that is no field, as in a dump. */
static void add_attribute(struct annotations *annotations,
			  const struct ktr_value_names *fields,
			  const char *name, const char *value)
{
	Ktr__Perfetto__Annotation *item;

	if (ktr_value_names_find(fields,
				 (struct ktr_slice){ name, strlen(name) }) <
	    KTR_VALUES_MAX)
		return;
	item = append(annotations, field_name(name));
	item->has_int_value = graph_number(value, &item->int_value);
	if (!item->has_int_value)
		item->string_value = (char *)value;
}

static void add_fields(struct annotations *annotations, struct ktr_text *texts,
		       const struct ktr_view_item *item,
		       const struct graph *graph)
{
	const struct ktr_event *event = item->event;
	const uint8_t nargs =
		event->site->nargs - (ktr_event_stack(event) != NULL);
	struct ktr_value_names names;

	ktr_site_name_values(event->site, item->stream->writer, &names);
	for (uint8_t i = 0; i < nargs; i++) {
		const char *const name = texts->data + texts->length;

		if (names.of[i].bytes == 0)
			continue;
		ktr_text_add(texts, names.of[i].at, names.of[i].bytes);
		ktr_text_add_char(texts, '\0');
		set_value(
			append(annotations, field_name(name)), texts,
			ktr_arg_value(event->site->kinds[i], &event->args[i]));
	}
	if (graph->kind == GRAPH_NONE)
		return;
	add_attribute(annotations, &names, "id", graph->id);
	add_attribute(annotations, &names, graph->type, graph->datum);
	for (size_t i = 0; i < graph->attribute_count; i++)
		add_attribute(annotations, &names, graph->attributes[i].name,
			      graph->attributes[i].value);
}

void annotations_describe(struct annotations *annotations,
			  Ktr__Perfetto__Event *event,
			  const struct ktr_view_item *item,
			  const struct graph *graph)
{
	const struct ktr_site_info *site = item->event->site;
	const struct ktr_arg *stack = ktr_event_stack(item->event);
	struct ktr_text classes = ktr_text_over(annotations->classes,
						sizeof(annotations->classes));
	struct ktr_text texts =
		ktr_text_over(annotations->text, sizeof(annotations->text));

	ktr_classes_print(site->classes, site->own_classes, &classes);
	event->categories = annotations->categories;
	if (site->classes != 0)
		event->categories[event->n_categories++] =
			(char *)ktr_text_string(&classes);
	if (graph->kind != GRAPH_NONE)
		event->categories[event->n_categories++] = (char *)graph->group;
	annotations->count = 0;
	if (site->file_bytes > 0)
		add_site(annotations, &texts, site);
	set_value(append(annotations, "cpu"), &texts,
		  (struct ktr_field_value){ .type = KTR_VALUE_SIGNED,
					    .integer = item->event->cpu });
	if (stack != NULL)
		add_stack(annotations, &texts, stack);
	add_fields(annotations, &texts, item, graph);
	event->debug_annotations = annotations->list;
	event->n_debug_annotations = annotations->count;
}

void annotations_describe_stop(struct annotations *annotations,
			       Ktr__Perfetto__Event *event,
			       const struct ktr_view_item *item,
			       const struct graph *graph)
{
	struct ktr_text texts =
		ktr_text_over(annotations->text, sizeof(annotations->text));

	annotations->count = 0;
	add_fields(annotations, &texts, item, graph);
	event->debug_annotations = annotations->list;
	event->n_debug_annotations = annotations->count;
}
