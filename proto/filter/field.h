/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A FIELD is what a user names in --where, --by, --of or --key: a value that a
 * site names, argN, or something that every event has, such as its pid. A field
 * is parsed once, found once for each site, and then read from each event.
 *
 * A built-in name means the built-in, and fields.NAME means the site's own.
 * Nothing here has state, so any thread may call it.
 */
#ifndef KTR_FILTER_FIELD_H
#define KTR_FILTER_FIELD_H

#include "kernel/core/format.h"
#include "proto/format/batch.h"
#include "proto/format/event_access.h"
#include "proto/util/error.h"

#define KTR_FIELD_OWN_PREFIX "fields."

enum ktr_field_source {
	KTR_FIELD_ABSENT, /* only in a place: the site has no such field */
	KTR_FIELD_NAMED,  /* only in a field: its place is an argument */
	KTR_FIELD_ARG,
	KTR_FIELD_HOST,
	KTR_FIELD_COMM,
	KTR_FIELD_PID,
	KTR_FIELD_TID,
	KTR_FIELD_CPU,
	KTR_FIELD_CLASS,
	KTR_FIELD_SITE, /* FILE:LINE, or a tracepoint's SYSTEM:NAME */
	KTR_FIELD_MESSAGE,
	KTR_FIELD_SOURCES,
};

struct ktr_field {
	enum ktr_field_source source;
	uint8_t arg; /* the N of argN */
	/* As typed, for headings and JSON. It needs no escaping. */
	char text[sizeof(KTR_FIELD_OWN_PREFIX) + KTR_NAME_MAX];
};

/* Where the events of one site have a field. */
struct ktr_field_place {
	uint8_t source; /* enum ktr_field_source */
	uint8_t arg;	/* this and `kind` are set for KTR_FIELD_ARG */
	uint8_t kind;	/* enum ktr_kind */
};

enum ktr_value_type {
	KTR_VALUE_ABSENT,
	KTR_VALUE_SIGNED,
	KTR_VALUE_UNSIGNED,
	KTR_VALUE_DOUBLE,
	KTR_VALUE_TEXT,
};

struct ktr_field_value {
	enum ktr_value_type type;
	bool is_address; /* an unsigned value that is shown in hexadecimal */
	bool is_bytes;	 /* text that is shown in hexadecimal */
	bool is_null;	 /* empty text that was a null pointer */
	bool is_cut;	 /* text that was longer than what was recorded */
	union {
		int64_t integer;
		uint64_t natural;
		double real;
		struct ktr_slice text; /* untrusted, and not escaped */
	};
};

/* Takes a field from the front of the text. False if none is there. */
bool ktr_field_take(struct ktr_slice *text, struct ktr_field *field);
/* Parses a text that holds one field. The error leaves out the option. */
int ktr_field_parse(struct ktr_field *field, struct ktr_slice text,
		    struct ktr_error *error);
/* The name that a site would give the field: its text without the prefix. */
const char *ktr_field_name(const struct ktr_field *field);

/* This reads the site's format, so keep the place for the site's events. */
struct ktr_field_place ktr_field_find(const struct ktr_field *field,
				      enum ktr_writer writer,
				      const struct ktr_site_info *site);
/* As ktr_field_find(), with the result of ktr_site_name_values(). */
struct ktr_field_place ktr_field_find_in(const struct ktr_field *field,
					 const struct ktr_site_info *site,
					 const struct ktr_value_names *names);

static inline struct ktr_field_value ktr_arg_value(uint8_t kind,
						   const struct ktr_arg *arg)
{
	struct ktr_field_value value = { .type = KTR_VALUE_UNSIGNED };

	if (ktr_kind_is_text(kind)) {
		value.type = KTR_VALUE_TEXT;
		value.is_bytes = kind == KTR_KIND_BYTES;
		value.is_null = (arg->value & KTR_STRING_NULL) != 0;
		value.is_cut =
			!value.is_null && (arg->value & KTR_STRING_CUT) != 0;
		value.text.at = arg->text;
		value.text.bytes =
			value.is_null ? 0 : arg->value & KTR_STRING_LENGTH;
		return value;
	}
	value.natural = ktr_arg_number(kind, arg->value);
	value.is_address = kind == KTR_KIND_POINTER;
	if (kind == KTR_KIND_DOUBLE)
		value.type = KTR_VALUE_DOUBLE;
	else if (kind == KTR_KIND_I32 || kind == KTR_KIND_I64)
		value.type = KTR_VALUE_SIGNED;
	return value;
}

/*
 * Gives an event's value. The text of a class, a site or a message is written
 * into `buffer`, and any other text points into the event or the origin.
 */
struct ktr_field_value ktr_field_read(struct ktr_field_place place,
				      const char *origin,
				      const struct ktr_stream *stream,
				      const struct ktr_event *event,
				      char buffer[KTR_MESSAGE_BYTES]);

#endif
