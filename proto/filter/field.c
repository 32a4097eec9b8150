/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Parses fields, finds them in sites and reads them from events. The built-in
 * names and argN may have any letter case, and a site's own names may not.
 */
#include "proto/filter/field.h"

#include <string.h>

#include "kernel/core/mask.h"

static const char *const built_in_names[KTR_FIELD_SOURCES] = {
	[KTR_FIELD_HOST] = "host", [KTR_FIELD_COMM] = "comm",
	[KTR_FIELD_PID] = "pid",   [KTR_FIELD_TID] = "tid",
	[KTR_FIELD_CPU] = "cpu",   [KTR_FIELD_CLASS] = "class",
	[KTR_FIELD_SITE] = "site", [KTR_FIELD_MESSAGE] = "message",
};

/* False for an argN that is beyond those of any site. */
static bool classify(struct ktr_field *field, struct ktr_slice name)
{
	uint64_t arg;

	for (int source = KTR_FIELD_HOST; source < KTR_FIELD_SOURCES; source++)
		if (ktr_slice_is(name, built_in_names[source]))
			field->source = (enum ktr_field_source)source;
	if (!ktr_slice_take(&name, "arg") ||
	    ktr_slice_number(name, 10, &arg) != 0)
		return true;
	field->source = KTR_FIELD_ARG;
	field->arg = (uint8_t)arg;
	return arg < KTR_VALUES_MAX;
}

bool ktr_field_take(struct ktr_slice *text, struct ktr_field *field)
{
	struct ktr_slice rest = *text;
	const bool own = ktr_slice_take(&rest, KTR_FIELD_OWN_PREFIX);
	struct ktr_slice name = { rest.at, 0 };

	while (name.bytes < rest.bytes && ktr_is_name_byte(name.at[name.bytes]))
		name.bytes++;
	*field = (struct ktr_field){ .source = KTR_FIELD_NAMED };
	if (!ktr_is_name(name) || (!own && !classify(field, name)))
		return false;
	ktr_slice_skip(&rest, name.bytes);
	memcpy(field->text, text->at, text->bytes - rest.bytes);
	*text = rest;
	return true;
}

int ktr_field_parse(struct ktr_field *field, struct ktr_slice text,
		    struct ktr_error *error)
{
	struct ktr_slice rest = ktr_slice_trimmed(text.at, text.bytes);

	if (ktr_field_take(&rest, field) && rest.bytes == 0)
		return 0;
	return ktr_fail(error, -EINVAL,
			"'%.*s' is not a field; give a name such as the fd of "
			"\"fd=%%d\", arg0 to arg31, host, comm, pid, tid, cpu, "
			"class, site or message",
			text.bytes < 80 ? (int)text.bytes : 80, text.at);
}

const char *ktr_field_name(const struct ktr_field *field)
{
	const char *dot = strchr(field->text, '.');

	return dot != NULL ? dot + 1 : field->text;
}

struct ktr_field_place ktr_field_find_in(const struct ktr_field *field,
					 const struct ktr_site_info *site,
					 const struct ktr_value_names *names)
{
	unsigned int arg = KTR_VALUES_MAX;

	if (field->source > KTR_FIELD_ARG)
		return (struct ktr_field_place){ .source = field->source };
	/* A kprobe may call any value arg1. A format cannot change argN. */
	if (field->source == KTR_FIELD_NAMED || site->names_bytes > 0) {
		const char *name = ktr_field_name(field);

		arg = ktr_value_names_find(
			names, (struct ktr_slice){ name, strlen(name) });
	}
	if (arg == KTR_VALUES_MAX && field->source == KTR_FIELD_ARG)
		arg = field->arg;
	if (arg >= site->nargs)
		return (struct ktr_field_place){ .source = KTR_FIELD_ABSENT };
	return (struct ktr_field_place){ KTR_FIELD_ARG, (uint8_t)arg,
					 site->kinds[arg] };
}

struct ktr_field_place ktr_field_find(const struct ktr_field *field,
				      enum ktr_writer writer,
				      const struct ktr_site_info *site)
{
	struct ktr_value_names names;

	names.count = 0;
	if (field->source == KTR_FIELD_NAMED || site->names_bytes > 0)
		ktr_site_name_values(site, writer, &names);
	return ktr_field_find_in(field, site, &names);
}

static struct ktr_field_value text_value(const char *text, size_t bytes)
{
	return (struct ktr_field_value){ .type = KTR_VALUE_TEXT,
					 .text = { text, bytes } };
}

static struct ktr_field_value natural_value(uint64_t number, bool is_address)
{
	return (struct ktr_field_value){ .type = KTR_VALUE_UNSIGNED,
					 .is_address = is_address,
					 .natural = number };
}

struct ktr_field_value ktr_field_read(struct ktr_field_place place,
				      const char *origin,
				      const struct ktr_stream *stream,
				      const struct ktr_event *event,
				      char buffer[KTR_MESSAGE_BYTES])
{
	const struct ktr_writer_kind *writer = ktr_writer_kind(stream->writer);
	const struct ktr_thread *thread = event->thread;
	const struct ktr_site_info *site = event->site;
	struct ktr_text out = ktr_text_over(buffer, KTR_MESSAGE_BYTES);

	switch (place.source) {
	case KTR_FIELD_ARG:
		return ktr_arg_value(place.kind, &event->args[place.arg]);
	case KTR_FIELD_HOST:
		return text_value(origin, strlen(origin));
	case KTR_FIELD_COMM:
		return text_value(thread->comm,
				  strnlen(thread->comm, KTR_COMM_BYTES));
	case KTR_FIELD_PID:
		return natural_value(thread->pid, false);
	case KTR_FIELD_TID:
		return natural_value(thread->tid,
				     writer->thread_form == KTR_THREAD_POINTER);
	case KTR_FIELD_CPU:
		return natural_value(event->cpu, false);
	case KTR_FIELD_CLASS:
		ktr_classes_print(site->classes, site->own_classes, &out);
		break;
	case KTR_FIELD_SITE:
		ktr_text_add(&out, site->file, site->file_bytes);
		if (!ktr_site_is_tracepoint(site)) {
			ktr_text_add_char(&out, ':');
			ktr_text_add_unsigned(&out, site->line);
		}
		break;
	case KTR_FIELD_MESSAGE:
		ktr_format_message(&out, writer->dialect, site, event->args);
		break;
	default:
		return (struct ktr_field_value){ .type = KTR_VALUE_ABSENT };
	}
	return text_value(out.data, out.length);
}
