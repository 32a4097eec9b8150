/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file has ktr_log and ktr_vlog. They learn the arguments' types from the
 * format, and record the event in the first of these ways that works:
 *
 * 1. As a macro would, with a site of its own and its raw arguments.
 * 2. As text at the caller's file and line, if it has too many arguments.
 * 3. As text at one common site, once the table has no room for such sites.
 */
#include <ktr/ktr.h>

#include "kernel/core/format.h"
#include "kernel/user/convert.h"
#include "kernel/user/gate.h"
#include "kernel/user/writer.h"

/* A message that is recorded as text is spread over this many strings. */
#define PIECES 4
#define PIECES_FORMAT "%s%s%s%s"
#define COMMON_FILE "ktr_log (too many formats)"

/* What va_arg must be asked for. */
enum passed {
	PASSED_UNNAMED, /* a position that the format skips */
	PASSED_INT,
	PASSED_LONG,
	PASSED_LONG_LONG,
	PASSED_DOUBLE,
	PASSED_LONG_DOUBLE,
	PASSED_POINTER,
	PASSED_CHARS,
	PASSED_WIDE_CHARS,
};

struct call {
	uint64_t classes;
	const char *file;
	const char *format;
	size_t format_bytes;
	uint32_t line;
	uint32_t count;			/* of arguments */
	bool error;			/* the format has %m */
	uint8_t passed[KTR_VALUES_MAX]; /* enum passed */
	uint64_t words[KTR_VALUES_MAX];
};

static enum passed passed_for(const struct ktr_spec *spec)
{
	const bool is_long = spec->size == KTR_SIZE_LONG;
	const bool is_quad = spec->size == KTR_SIZE_QUAD;

	switch (spec->type) {
	case KTR_SPEC_REAL:
		return is_quad ? PASSED_LONG_DOUBLE : PASSED_DOUBLE;
	case KTR_SPEC_STRING:
		return is_long ? PASSED_WIDE_CHARS : PASSED_CHARS;
	case KTR_SPEC_POINTER:
	case KTR_SPEC_COUNT:
		return PASSED_POINTER;
	case KTR_SPEC_CHAR:
		return PASSED_INT;
	default:
		if (is_quad)
			return PASSED_LONG_LONG;
		return is_long ? PASSED_LONG : PASSED_INT;
	}
}

static enum ktr_type type_of(enum passed passed)
{
	switch (passed) {
	case PASSED_DOUBLE:
	case PASSED_LONG_DOUBLE:
		return KTR_TYPE_REAL;
	case PASSED_POINTER:
		return KTR_TYPE_POINTER;
	case PASSED_CHARS:
		return KTR_TYPE_CHARS;
	case PASSED_WIDE_CHARS:
		return KTR_TYPE_WIDE_CHARS;
	default:
		return KTR_TYPE_INTEGER;
	}
}

static struct ktr_spec_cursor format_start(const struct call *call)
{
	return (struct ktr_spec_cursor){ .at = call->format,
					 .end = call->format +
						call->format_bytes,
					 .dialect = KTR_DIALECT_LIBC };
}

/* Moves to the next '%', or else to the end, and then returns false. */
static bool format_seek(struct ktr_spec_cursor *cursor)
{
	const char *const percent =
		memchr(cursor->at, '%', (size_t)(cursor->end - cursor->at));

	cursor->at = percent != NULL ? percent : cursor->end;
	return percent != NULL;
}

/* An argument that the format names twice keeps its first type. */
static void expect(struct call *call, uint32_t index, enum passed passed)
{
	if (index >= KTR_VALUES_MAX)
		return;
	while (call->count <= index)
		call->passed[call->count++] = PASSED_UNNAMED;
	if (call->passed[index] == PASSED_UNNAMED)
		call->passed[index] = (uint8_t)passed;
}

/*
 * An unknown letter may be the project's own conversion, and take an argument.
 * A later %s would then follow the wrong one, so the scan ends there.
 */
static void scan_format(struct call *call)
{
	struct ktr_spec_cursor cursor = format_start(call);
	struct ktr_spec spec;

	while (format_seek(&cursor)) {
		char letter;

		ktr_spec_parse(&cursor, &spec);
		letter = (char)(spec.conversion | ' ');
		if (spec.type == KTR_SPEC_LITERAL && letter >= 'a' &&
		    letter <= 'z')
			return;
		expect(call, spec.width_arg, PASSED_INT);
		expect(call, spec.precision_arg, PASSED_INT);
		expect(call, spec.arg, passed_for(&spec));
		call->error |= spec.type == KTR_SPEC_ERROR;
	}
}

static void fetch_arguments(struct call *call, va_list arguments)
{
	for (uint32_t i = 0; i < call->count; i++) {
		uint64_t *const word = &call->words[i];

		/* NOLINTBEGIN(bugprone-branch-clone): the types differ */
		switch (call->passed[i]) {
		case PASSED_UNNAMED:
		case PASSED_INT:
			*word = (uint64_t)va_arg(arguments, int);
			break;
		case PASSED_LONG:
			*word = (uint64_t)va_arg(arguments, long);
			break;
		case PASSED_LONG_LONG:
			*word = (uint64_t)va_arg(arguments, long long);
			break;
		case PASSED_DOUBLE:
			*word = ktr_real_bits_(va_arg(arguments, double));
			break;
		case PASSED_LONG_DOUBLE:
			*word = ktr_real_bits_(
				(double)va_arg(arguments, long double));
			break;
		default:
			*word = (uintptr_t)va_arg(arguments, const void *);
		}
		/* NOLINTEND(bugprone-branch-clone) */
	}
}

static struct ktr_site site_of(const struct call *call)
{
	return (struct ktr_site){ .marker = KTR_SITE_RATIONED,
				  .classes = call->classes,
				  .file = call->file,
				  .line = call->line };
}

/* Returns false, having done nothing, if the table has refused the site. */
static bool record(struct ktr_site *site, const uint64_t *words)
{
	ktr_trace_slow(site, words);
	return site->handle != KTR_SITE_REFUSED;
}

static bool record_arguments(const struct call *call)
{
	struct ktr_site site = site_of(call);

	site.format = call->format;
	/* A site's format ends at a NUL, so only a copy can lose its newline.
	 */
	if (call->format[call->format_bytes] != '\0' &&
	    call->format_bytes <= KTR_FORMAT_MAX) {
		char *const copy = __builtin_alloca(call->format_bytes + 1);

		memcpy(copy, call->format, call->format_bytes);
		copy[call->format_bytes] = '\0';
		site.format = copy;
	}
	site.nargs = call->count;
	for (uint32_t i = 0; i < call->count; i++)
		site.types |= (uint32_t)type_of(call->passed[i])
			      << i * KTR_TYPE_BITS;
	return record(&site, call->words);
}

/* Returns a string as a reader would find it in a record. */
static struct ktr_arg string_argument(const char *text, int32_t precision)
{
	size_t bytes;

	if (ktr_address_is_null((uintptr_t)text))
		return (struct ktr_arg){ KTR_STRING_NULL, "" };
	bytes = strnlen(text, precision >= 0 && precision <= KTR_STRING_MAX
				      ? (size_t)precision
				      : KTR_STRING_MAX + 1);
	return (struct ktr_arg){ bytes > KTR_STRING_MAX
					 ? KTR_STRING_MAX | KTR_STRING_CUT
					 : bytes,
				 text };
}

/*
 * The formatter is given each conversion as an event of its own, with these
 * arguments.
 */
enum {
	FIELD_VALUE,
	FIELD_WIDTH,
	FIELD_PRECISION,
	FIELD_ARGUMENTS
};

/* Copies an argument to its place in such an event. False if there is none. */
static bool take(const struct call *call, uint8_t *index, struct ktr_arg *args,
		 uint8_t place)
{
	if (*index == KTR_SPEC_NO_ARG)
		return true;
	if (*index >= call->count)
		return false;
	args[place].value = call->words[*index];
	*index = place;
	return true;
}

/* Appends one conversion, or returns false if its arguments do not fit it. */
static bool print_field(struct ktr_text *out, const struct call *call,
			struct ktr_spec spec)
{
	const enum ktr_type type = spec.arg < call->count
					   ? type_of(call->passed[spec.arg])
					   : KTR_TYPE_UNKNOWN;
	struct ktr_site_info site = { .nargs = FIELD_ARGUMENTS,
				      .kinds = { KTR_KIND_I64, KTR_KIND_I32,
						 KTR_KIND_I32 } };
	struct ktr_arg args[FIELD_ARGUMENTS] = { 0 };
	char buffer[KTR_CONVERTED_BYTES];
	struct ktr_text converted = ktr_text_over(buffer, sizeof(buffer));
	const void *text;
	int32_t precision = spec.precision;

	if (!take(call, &spec.arg, args, FIELD_VALUE) ||
	    !take(call, &spec.width_arg, args, FIELD_WIDTH) ||
	    !take(call, &spec.precision_arg, args, FIELD_PRECISION))
		return false;
	if (spec.precision_arg != KTR_SPEC_NO_ARG)
		precision = (int32_t)args[FIELD_PRECISION].value;
	text = (const void *)(uintptr_t)args[FIELD_VALUE].value;
	if (spec.type == KTR_SPEC_ERROR) {
		ktr_convert_error(&converted, errno);
		text = ktr_text_string(&converted);
		spec.type = KTR_SPEC_STRING;
		spec.arg = FIELD_VALUE;
	} else if (spec.type == KTR_SPEC_STRING &&
		   type != type_of(passed_for(&spec))) {
		return false;
	} else if (spec.type == KTR_SPEC_STRING &&
		   type == KTR_TYPE_WIDE_CHARS &&
		   !ktr_address_is_null((uintptr_t)text)) {
		ktr_convert_wide(&converted, text, precision);
		text = ktr_text_string(&converted);
	}
	if (spec.type == KTR_SPEC_STRING) {
		site.kinds[FIELD_VALUE] = KTR_KIND_STRING;
		args[FIELD_VALUE] = string_argument(text, precision);
	} else if (type == KTR_TYPE_REAL) {
		site.kinds[FIELD_VALUE] = KTR_KIND_DOUBLE;
	}
	return ktr_format_field(out, KTR_DIALECT_LIBC, &site, args, &spec);
}

static void print_message(struct ktr_text *out, const struct call *call)
{
	struct ktr_spec_cursor cursor = format_start(call);
	struct ktr_spec spec;

	while (!out->truncated) {
		const char *start = cursor.at;
		const bool found = format_seek(&cursor);

		ktr_text_add(out, start, (size_t)(cursor.at - start));
		if (!found)
			return;
		start = cursor.at;
		ktr_spec_parse(&cursor, &spec);
		if (!print_field(out, call, spec))
			ktr_text_add(out, start, (size_t)(cursor.at - start));
	}
}

/*
 * Splits a text between characters of UTF-8. The last piece takes all the rest,
 * so that recording marks it if it is cut.
 */
static void split(const struct ktr_text *text, struct ktr_string *pieces)
{
	const char *at = text->data;
	size_t left = text->length;

	for (size_t i = 0; i < PIECES; i++) {
		size_t bytes = left;

		if (i < PIECES - 1 && left > KTR_STRING_MAX) {
			bytes = KTR_STRING_MAX;
			while (bytes > KTR_STRING_MAX - 3 &&
			       (at[bytes] & 0xc0) == 0x80)
				bytes--;
		}
		pieces[i] = (struct ktr_string){ at, bytes };
		at += bytes;
		left -= bytes;
	}
}

/* Not inlined, so that other calls need no stack for the text. */
static __attribute__((noinline)) void record_text(const struct call *call)
{
	char buffer[PIECES * KTR_STRING_MAX + 1];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));
	struct ktr_site site = site_of(call);
	struct ktr_string pieces[PIECES];
	const struct ktr_string file = { call->file, strlen(call->file) };
	uint64_t words[KTR_ARGS_MAX] = { [PIECES] = (uintptr_t)&file,
					 call->line };

	print_message(&text, call);
	split(&text, pieces);
	site.format = PIECES_FORMAT;
	for (; site.nargs < PIECES; site.nargs++) {
		words[site.nargs] = (uintptr_t)&pieces[site.nargs];
		site.types |= (uint32_t)KTR_TYPE_STRING
			      << site.nargs * KTR_TYPE_BITS;
	}
	if (record(&site, words))
		return;
	/* The caller's file and line become arguments, which are not printed.
	 */
	site = (struct ktr_site){
		.marker = KTR_SITE_MARKER,
		.classes = call->classes,
		.file = COMMON_FILE,
		.format = PIECES_FORMAT,
		.nargs = KTR_ARGS_MAX,
		.types = site.types |
			 (KTR_TYPE_STRING | KTR_TYPE_INTEGER << KTR_TYPE_BITS)
				 << PIECES * KTR_TYPE_BITS,
	};
	ktr_trace_slow(&site, words);
}

static __attribute__((noinline)) void log_enabled(uint64_t classes,
						  const char *file, int line,
						  const char *format,
						  va_list arguments)
{
	struct call call;

	call.classes = classes;
	call.file = file != NULL ? file : "";
	call.line = line > 0 ? (uint32_t)line : 0;
	if (!ktr_gate_test_call(classes & (KTR_COMPILE), call.file, call.line))
		return;
	call.format = format != NULL ? format : "(null)";
	call.format_bytes = strlen(call.format);
	call.count = 0;
	call.error = false;
	/* A logger's formats often end in a newline, and an event is a line. */
	if (call.format_bytes > 0 && call.format[call.format_bytes - 1] == '\n')
		call.format_bytes--;
	scan_format(&call);
	fetch_arguments(&call, arguments);
	if (call.count + call.error > KTR_ARGS_MAX || !record_arguments(&call))
		record_text(&call);
}

void ktr_vlog(uint64_t classes, const char *file, int line, const char *format,
	      va_list arguments)
{
	if (KTR_ENABLED(classes))
		log_enabled(classes, file, line, format, arguments);
}

void ktr_log(uint64_t classes, const char *file, int line, const char *format,
	     ...)
{
	va_list arguments;

	if (!KTR_ENABLED(classes))
		return;
	va_start(arguments, format);
	log_enabled(classes, file, line, format, arguments);
	va_end(arguments);
}
