/* SPDX-License-Identifier: BSD-2-Clause */
#include "client/stencil.h"

/* The most that a step puts, apart from its literal and the general case. */
#define FIELD_BYTES_MAX KTR_STRING_MAX

enum action {
	ACTION_END,
	ACTION_GENERAL,
	ACTION_SIGNED,
	ACTION_UNSIGNED,
	ACTION_HEX,
	ACTION_PREFIXED, /* 0x, unless it is zero */
	ACTION_POINTER,	 /* 0x always */
	ACTION_STRING,
	ACTION_CHAR,
};

static enum action integer_action(const struct ktr_spec *spec, bool kernel)
{
	const unsigned int flags = spec->flags & ~(unsigned int)KTR_SPEC_LEFT;
	const bool bare = flags == 0 || spec->flags == KTR_SPEC_ZERO;

	switch (spec->conversion) {
	case 'd':
	case 'i':
		return bare ? ACTION_SIGNED : ACTION_GENERAL;
	case 'u':
		return bare ? ACTION_UNSIGNED : ACTION_GENERAL;
	case 'x':
		if (flags == KTR_SPEC_ALTERNATE)
			return ACTION_PREFIXED;
		return bare ? ACTION_HEX : ACTION_GENERAL;
	case 'p':
		if (flags != 0 || (kernel && spec->width != 0))
			return ACTION_GENERAL;
		return kernel ? ACTION_PREFIXED : ACTION_POINTER;
	case 'c':
		return flags == 0 && spec->size == KTR_SIZE_INT
			       ? ACTION_CHAR
			       : ACTION_GENERAL;
	default:
		return ACTION_GENERAL;
	}
}

static void choose_action(const struct stencil *stencil,
			  struct stencil_step *step)
{
	const struct ktr_spec *spec = &step->spec;
	uint8_t kind;

	step->action = ACTION_GENERAL;
	if (spec->arg >= stencil->site.nargs || spec->arg >= KTR_ARGS_MAX ||
	    spec->width > FIELD_BYTES_MAX || spec->precision >= 0 ||
	    spec->width_arg != KTR_SPEC_NO_ARG ||
	    spec->precision_arg != KTR_SPEC_NO_ARG)
		return;
	kind = stencil->site.kinds[spec->arg];
	if (kind == KTR_KIND_STRING && spec->type == KTR_SPEC_STRING &&
	    (spec->flags & KTR_SPEC_ZERO) == 0)
		step->action = ACTION_STRING;
	/* A narrow pointer may have to be extended by its sign. */
	if (kind > KTR_KIND_POINTER ||
	    (spec->type == KTR_SPEC_POINTER && kind != KTR_KIND_POINTER))
		return;
	step->action = (uint8_t)integer_action(
		spec, stencil->dialect == KTR_DIALECT_KERNEL);
	if (spec->type != KTR_SPEC_POINTER)
		step->unused_bits = (uint8_t)ktr_spec_unused_bits(spec, kind);
}

void stencil_cut(struct stencil *stencil, enum ktr_dialect dialect,
		 const struct ktr_site_info *site)
{
	struct ktr_spec_cursor cursor = { .at = stencil->format,
					  .dialect = dialect };

	stencil->site = *site;
	stencil->site.format = stencil->format;
	stencil->dialect = dialect;
	stencil->plain = true;
	stencil->room = site->format_bytes + PUT_SLACK;
	cursor.end = put_checked(stencil->format, site->format,
				 site->format_bytes, &stencil->plain);
	for (size_t i = 0; i < STENCIL_STEPS; i++) {
		struct stencil_step *step = &stencil->steps[i];
		const char *const percent = memchr(
			cursor.at, '%', (size_t)(cursor.end - cursor.at));
		const char *const end = percent != NULL ? percent : cursor.end;

		*step = (struct stencil_step){
			.literal_bytes = (uint16_t)(end - cursor.at),
		};
		if (percent == NULL)
			return;
		cursor.at = percent;
		ktr_spec_parse(&cursor, &step->spec);
		step->spec_bytes = (uint16_t)(cursor.at - percent);
		choose_action(stencil, step);
		stencil->room += FIELD_BYTES_MAX;
	}
	stencil->room = SIZE_MAX;
}

/* Brings the field from `start` to `end` up to its width. */
static char *put_padding(const struct ktr_spec *spec, char *start, char *end)
{
	const bool zeros = (spec->flags & KTR_SPEC_ZERO) != 0;
	const size_t missing = (size_t)(spec->width - (end - start));

	if ((spec->flags & KTR_SPEC_LEFT) != 0) {
		start = end;
	} else {
		start += zeros && *start == '-';
		memmove(start + missing, start, (size_t)(end - start));
	}
	memset(start, zeros ? '0' : ' ', missing);
	return end + missing;
}

/* Returns NULL for what it leaves to the general formatter. */
static inline char *put_field(char *to, const struct stencil_step *step,
			      const struct ktr_arg *arg, bool *plain)
{
	const uint64_t top = arg->value << step->unused_bits;
	const uint64_t value = top >> step->unused_bits;

	switch (step->action) {
	case ACTION_SIGNED:
		return put_signed(to, (int64_t)top >> step->unused_bits);
	case ACTION_UNSIGNED:
		return put_unsigned(to, value);
	case ACTION_HEX:
		return put_hex(to, value);
	case ACTION_PREFIXED:
		PUT_LITERAL(to, "0x");
		return put_hex(value != 0 ? to + 2 : to, value);
	case ACTION_POINTER:
		return put_hex(PUT_LITERAL(to, "0x"), value);
	case ACTION_CHAR:
		*to = (char)value;
		*plain &= put_word_is_plain(KTR_EACH_BYTE((uint8_t)value));
		return to + 1;
	default:
		/* A string that is null or cut has a flag above its length. */
		if (arg->value > KTR_STRING_MAX || arg->text == NULL)
			return NULL;
		return put_checked(to, arg->text, (size_t)arg->value, plain);
	}
}

/* Returns NULL if it has left too little room for the other steps. */
static char *put_general(const struct stencil *stencil,
			 const struct stencil_step *step, const char *written,
			 struct ktr_text rest, const struct ktr_arg *args)
{
	if (!ktr_format_field(&rest, stencil->dialect, &stencil->site, args,
			      &step->spec))
		ktr_text_add(&rest, written, step->spec_bytes);
	return rest.capacity - rest.length >= stencil->room
		       ? rest.data + rest.length
		       : NULL;
}

/* Returns NULL if the room before `limit` runs short. */
static inline char *put_steps(const struct stencil *stencil, char *to,
			      const char *limit, const struct ktr_arg *args,
			      bool *plain)
{
	const char *from = stencil->format;

	for (const struct stencil_step *step = stencil->steps;; step++) {
		char *const start = put_chunks(to, from, step->literal_bytes);

		if (step->action == ACTION_END)
			return start;
		from += step->literal_bytes;
		to = step->action == ACTION_GENERAL
			     ? NULL
			     : put_field(start, step, &args[step->spec.arg],
					 plain);
		if (to == NULL) {
			*plain = false;
			to = put_general(
				stencil, step, from,
				ktr_text_over(start, (size_t)(limit - start)),
				args);
			if (to == NULL)
				return NULL;
		} else if (to - start < step->spec.width) {
			to = put_padding(&step->spec, start, to);
		}
		from += step->spec_bytes;
	}
}

bool stencil_fill(const struct stencil *stencil, struct ktr_text *out,
		  const struct ktr_arg *args)
{
	bool plain = stencil->plain;
	const char *end = NULL;

	if (out->capacity - out->length >= stencil->room)
		end = put_steps(stencil, put_begin(out),
				out->data + out->capacity, args, &plain);
	if (end == NULL) {
		ktr_format_message(out, stencil->dialect, &stencil->site, args);
		return false;
	}
	put_end(out, end);
	return plain;
}
