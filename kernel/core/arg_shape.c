/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file scans a format once, when its site is first used. Each
 * specification claims its arguments, and gives them a kind and a limit. A
 * limit matters for safety: with "%.4s" the string need not have a NUL, so
 * recording may read only four bytes.
 */
#include "kernel/core/arg_shape.h"

#include <ktr/site.h>

#include "kernel/core/format_spec.h"

/* An argument named twice keeps its first kind, and its longest limit. */
static void claim(struct ktr_shape *shape, uint32_t arg, enum ktr_kind kind,
		  uint32_t limit)
{
	if (arg >= KTR_ARGS_MAX)
		return;
	if ((shape->claimed >> arg & 1) == 0) {
		shape->claimed |= 1U << arg;
		shape->kinds[arg] = (uint8_t)kind;
		shape->limits[arg] = (uint16_t)limit;
	} else if (shape->kinds[arg] == kind &&
		   (limit == KTR_LIMIT_NONE ||
		    (limit < KTR_LIMIT_NONE && limit > shape->limits[arg]))) {
		shape->limits[arg] = (uint16_t)limit;
	}
}

static enum ktr_kind integer_kind(const struct ktr_spec *spec)
{
	const bool wide = spec->size == KTR_SIZE_QUAD ||
			  (spec->size == KTR_SIZE_LONG && sizeof(long) == 8);

	if (spec->type == KTR_SPEC_SIGNED)
		return wide ? KTR_KIND_I64 : KTR_KIND_I32;
	return wide ? KTR_KIND_U64 : KTR_KIND_U32;
}

/* Where the limit's argument cannot exist, nothing is safe to read. */
static uint32_t limit_from(uint8_t arg)
{
	return arg < KTR_ARGS_MAX ? KTR_LIMIT_ARG + arg : 0;
}

static uint32_t string_limit(const struct ktr_spec *spec)
{
	if (spec->precision_arg != KTR_SPEC_NO_ARG)
		return limit_from(spec->precision_arg);
	if (spec->precision < 0 || spec->precision > KTR_STRING_MAX)
		return KTR_LIMIT_NONE;
	return (uint32_t)spec->precision;
}

static uint32_t dump_limit(const struct ktr_spec *spec)
{
	if (spec->width_arg != KTR_SPEC_NO_ARG)
		return limit_from(spec->width_arg);
	if (spec->width == 0)
		return KTR_SPEC_DUMP_BYTES;
	return spec->width <= KTR_STRING_MAX ? (uint32_t)spec->width
					     : KTR_LIMIT_OVER;
}

static void claim_spec(struct ktr_shape *shape, const struct ktr_spec *spec)
{
	claim(shape, spec->width_arg, KTR_KIND_I32, KTR_LIMIT_NONE);
	claim(shape, spec->precision_arg, KTR_KIND_I32, KTR_LIMIT_NONE);
	switch (spec->type) {
	case KTR_SPEC_SIGNED:
	case KTR_SPEC_UNSIGNED:
		claim(shape, spec->arg, integer_kind(spec), KTR_LIMIT_NONE);
		break;
	case KTR_SPEC_CHAR:
		claim(shape, spec->arg, KTR_KIND_I32, KTR_LIMIT_NONE);
		break;
	case KTR_SPEC_POINTER:
	case KTR_SPEC_COUNT:
		claim(shape, spec->arg, KTR_KIND_POINTER, KTR_LIMIT_NONE);
		break;
	case KTR_SPEC_REAL:
		claim(shape, spec->arg, KTR_KIND_DOUBLE, KTR_LIMIT_NONE);
		break;
	case KTR_SPEC_STRING:
		claim(shape, spec->arg, KTR_KIND_STRING, string_limit(spec));
		break;
	case KTR_SPEC_BITS:
		claim(shape, spec->arg, KTR_KIND_U32, KTR_LIMIT_NONE);
		claim(shape, spec->arg + 1U, KTR_KIND_STRING, KTR_LIMIT_NONE);
		break;
	case KTR_SPEC_DUMP:
		claim(shape, spec->arg, KTR_KIND_BYTES, dump_limit(spec));
		claim(shape, spec->arg + 1U, KTR_KIND_STRING, KTR_LIMIT_NONE);
		break;
	case KTR_SPEC_SYMBOL:
		claim(shape, spec->arg, KTR_KIND_SYMBOL,
		      (uint8_t)spec->conversion);
		break;
	case KTR_SPEC_ERROR_NAME:
		claim(shape, spec->arg, KTR_KIND_STRING, KTR_LIMIT_NONE);
		if (spec->arg < KTR_ARGS_MAX)
			shape->error_names |= 1U << spec->arg;
		break;
	default:
		break;
	}
}

/*
 * Notes a %m or %ls, which libktr turns into a plain string at the call. Must
 * run before claim_spec, as only an argument's first use decides its kind.
 */
static void note_conversion(struct ktr_shape *shape,
			    const struct ktr_spec *spec)
{
	if (spec->type == KTR_SPEC_ERROR)
		shape->error = true;
	else if (spec->type == KTR_SPEC_STRING && spec->size == KTR_SIZE_LONG &&
		 spec->arg < KTR_ARGS_MAX)
		shape->wide |= 1U << spec->arg & ~shape->claimed;
}

void ktr_shape_scan(struct ktr_shape *shape, enum ktr_dialect dialect,
		    const char *format, size_t format_bytes)
{
	struct ktr_spec_cursor cursor = { .at = format, .dialect = dialect };
	struct ktr_spec spec;
	uint32_t i;

	*shape = (struct ktr_shape){ .claimed = 0 };
	for (i = 0; i < KTR_ARGS_MAX; i++) {
		shape->kinds[i] = KTR_KIND_U64;
		shape->limits[i] = KTR_LIMIT_NONE;
	}
	if (format_bytes == 0)
		return;
	cursor.end = format + format_bytes;
	while (cursor.at < cursor.end) {
		if (*cursor.at != '%') {
			cursor.at++;
			continue;
		}
		ktr_spec_parse(&cursor, &spec);
		if (dialect == KTR_DIALECT_LIBC)
			note_conversion(shape, &spec);
		claim_spec(shape, &spec);
	}
}

static bool type_allows(enum ktr_type type, enum ktr_kind kind, bool wide)
{
	switch (kind) {
	case KTR_KIND_STRING:
		return type == (wide ? KTR_TYPE_WIDE_CHARS : KTR_TYPE_CHARS);
	case KTR_KIND_BYTES:
		return type == KTR_TYPE_POINTER || type == KTR_TYPE_CHARS ||
		       type == KTR_TYPE_WIDE_CHARS;
	case KTR_KIND_DOUBLE:
		return type == KTR_TYPE_REAL;
	default:
		return type != KTR_TYPE_REAL && type != KTR_TYPE_STRING;
	}
}

static enum ktr_kind type_kind(enum ktr_type type)
{
	switch (type) {
	case KTR_TYPE_INTEGER:
		return KTR_KIND_I64;
	case KTR_TYPE_UINT64:
		return KTR_KIND_U64;
	case KTR_TYPE_REAL:
		return KTR_KIND_DOUBLE;
	case KTR_TYPE_STACK:
		return KTR_KIND_STACK;
	case KTR_TYPE_STRING:
		return KTR_KIND_STRING;
	default:
		return KTR_KIND_POINTER;
	}
}

void ktr_shape_restrict(struct ktr_shape *shape, uint32_t types)
{
	uint32_t i;

	for (i = 0; i < KTR_ARGS_MAX; i++, types >>= KTR_TYPE_BITS) {
		const enum ktr_type type = types % (1U << KTR_TYPE_BITS);

		if (type == KTR_TYPE_STRING)
			shape->counted |= 1U << i;
		/* %pe reads no memory, so any type will do. */
		if (type == KTR_TYPE_UNKNOWN ||
		    (shape->error_names >> i & 1) != 0 ||
		    ((shape->claimed >> i & 1) != 0 &&
		     type_allows(type, shape->kinds[i],
				 (shape->wide >> i & 1) != 0)))
			continue;
		shape->kinds[i] = (uint8_t)type_kind(type);
		shape->wide &= (uint8_t) ~(1U << i);
	}
}
