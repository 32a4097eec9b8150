/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Lays out a site's values. The kernel's fields come first, with their names,
 * and the format prints them where it can. After them come, without names, the
 * arguments that must be computed. If those do not fit a site, the last value
 * is instead the whole message, which is then formatted for each record.
 */
#include "proto/tracefs/tracepoint.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include <event-parse.h>

#include "kernel/core/format.h"
#include "proto/tracefs/call_names.h"
#include "proto/tracefs/print_format.h"
#include "proto/util/map.h"

#define PRINT_FORMAT "\nprint fmt: "
#define MESSAGE_BYTES 8192
#define COMMON_FIELDS_BYTES 8

struct ktr_converter {
	ktr_open_fn *open_file;
	void *context;
	struct ktr_address_names symbols;
	struct ktr_address_names strings;
	/* /proc/modules, which shows addresses only if root opened it. */
	int module_list;
	struct ktr_map_key modules;
	char message[MESSAGE_BYTES];
};

/* Where one of the site's values comes from. */
struct value {
	struct ktr_record_field field;
	size_t index;
};

/* The values are kept by how they are read, so that no loop has to choose. */
struct value_group {
	uint8_t count;
	struct value values[KTR_VALUES_MAX];
};

struct ktr_tracepoint {
	struct ktr_site_info site;
	struct ktr_converter *converter;
	uint32_t fixed_bytes; /* of a record */
	uint16_t id;
	uint8_t field_count;
	bool formats_whole;
	bool names_call; /* the last value is the system call of the first */
	struct value_group quads, words, strings, others;
	struct ktr_expression *computed[KTR_VALUES_MAX];
	struct ktr_print_format print_format;
	struct ktr_expression_list expressions;
	char *texts; /* the site's file, format and names */
};

struct ktr_converter *ktr_converter_new(ktr_open_fn *open_file, void *context)
{
	struct ktr_converter *const converter = calloc(1, sizeof(*converter));

	if (converter == NULL)
		return NULL;
	converter->open_file = open_file;
	converter->context = context;
	converter->module_list = open_file(context, "/proc/modules");
	converter->symbols.file = KTR_ADDRESS_SYMBOLS;
	converter->strings.file = KTR_ADDRESS_STRINGS;
	return converter;
}

static void load(const struct ktr_converter *converter,
		 struct ktr_address_names *names)
{
	const char *const path = names->file == KTR_ADDRESS_SYMBOLS
					 ? "/proc/kallsyms"
					 : "printk_formats";

	ktr_address_names_load(names,
			       converter->open_file(converter->context, path));
}

void ktr_converter_free(struct ktr_converter *converter)
{
	if (converter == NULL)
		return;
	if (converter->module_list >= 0)
		(void)close(converter->module_list);
	ktr_address_names_clear(&converter->symbols);
	ktr_address_names_clear(&converter->strings);
	free(converter);
}

void ktr_converter_refresh(struct ktr_converter *converter)
{
	const int fd = fcntl(converter->module_list, F_DUPFD_CLOEXEC, 0);
	FILE *const list =
		fd >= 0 && lseek(fd, 0, SEEK_SET) == 0 ? fdopen(fd, "r") : NULL;
	struct ktr_map_key key = { 0 };
	char name[64], size[32], address[32];

	if (list == NULL) {
		if (fd >= 0)
			(void)close(fd);
		return;
	}
	/* The columns in between change while a module stays. */
	while (fscanf(list, "%63s %31s %*s %*s %*s %31s%*[^\n]", name, size,
		      address) == 3) {
		key = ktr_map_key_add(key, name, strlen(name));
		key = ktr_map_key_add(key, size, strlen(size));
		key = ktr_map_key_add(key, address, strlen(address));
	}
	(void)fclose(list);
	if (memcmp(&key, &converter->modules, sizeof(key)) == 0)
		return;
	converter->modules = key;
	if (converter->symbols.loads > 0)
		load(converter, &converter->symbols);
	if (converter->strings.loads > 0)
		load(converter, &converter->strings);
}

/* An array that the kernel prints with %s is a string, whatever its type. */
static enum ktr_kind array_kind(const struct ktr_tracepoint *tracepoint,
				const struct tep_format_field *field)
{
	bool as_bytes = !ktr_field_holds_string(field);

	for (size_t i = 0; i < tracepoint->print_format.count; i++) {
		const struct ktr_expression *const value =
			tracepoint->print_format.pieces[i]
				.parts[KTR_PIECE_VALUE];

		if (value == NULL || value->field.offset != field->offset)
			continue;
		if (value->operation == KTR_OP_STRING)
			return KTR_KIND_STRING;
		as_bytes |= value->operation != KTR_OP_LENGTH;
	}
	return as_bytes ? KTR_KIND_BYTES : KTR_KIND_STRING;
}

static enum ktr_kind field_kind(const struct ktr_tracepoint *tracepoint,
				const struct tep_format_field *field)
{
	const struct ktr_record_field place = ktr_record_field(field);
	const bool is_signed = (field->flags & TEP_FIELD_IS_SIGNED) != 0;

	if (!ktr_field_is_number(&place))
		return array_kind(tracepoint, field);
	if ((field->flags & TEP_FIELD_IS_POINTER) != 0)
		return KTR_KIND_POINTER;
	if (place.form == KTR_FIELD_64)
		return is_signed ? KTR_KIND_I64 : KTR_KIND_U64;
	return is_signed ? KTR_KIND_I32 : KTR_KIND_U32;
}

/* Makes the first fields, at most so many, the site's only values. */
static void place_fields(struct ktr_tracepoint *tracepoint,
			 const struct tep_event *event, uint8_t most,
			 struct ktr_text *names)
{
	struct ktr_site_info *const site = &tracepoint->site;

	site->nargs = 0;
	names->length = 0;
	tracepoint->quads.count = 0;
	tracepoint->words.count = 0;
	tracepoint->strings.count = 0;
	tracepoint->others.count = 0;
	for (const struct tep_format_field *field = event->format.fields;
	     field != NULL && site->nargs < most &&
	     names->length + strlen(field->name) < names->capacity;
	     field = field->next) {
		const struct ktr_record_field place = ktr_record_field(field);
		const enum ktr_kind kind = field_kind(tracepoint, field);
		struct value_group *group = &tracepoint->others;

		if (place.form == KTR_FIELD_64)
			group = &tracepoint->quads;
		else if (place.bytes == 4 && kind <= KTR_KIND_I32)
			group = &tracepoint->words;
		else if (place.form == KTR_FIELD_FIXED &&
			 kind == KTR_KIND_STRING && place.bytes <= KTR_TEXT_MAX)
			group = &tracepoint->strings;
		group->values[group->count++] =
			(struct value){ place, site->nargs };
		ktr_text_add_string(names, site->nargs > 0 ? "," : "");
		ktr_text_add_string(names, field->name);
		site->kinds[site->nargs++] = (uint8_t)kind;
	}
	tracepoint->field_count = site->nargs;
}

/* Tests whether a field of this kind prints as the kernel's argument would. */
static bool prints_alike(uint8_t kind, const struct ktr_expression *argument,
			 const struct ktr_piece *piece)
{
	const bool as_signed =
		piece->conversion == 'd' || piece->conversion == 'i';

	if (argument->operation == KTR_OP_STRING)
		return kind == KTR_KIND_STRING;
	if (argument->operation != KTR_OP_FIELD)
		return false;
	/* Even a conversion of 64 bits sees only 32 of these kinds. */
	if (kind == KTR_KIND_I32 || kind == KTR_KIND_U32)
		return piece->bytes < 8 || as_signed == (kind == KTR_KIND_I32);
	return true;
}

/* Returns the value that holds an argument, which may be beyond the last. */
static uint8_t place_argument(struct ktr_tracepoint *tracepoint,
			      const struct tep_event *event,
			      const struct ktr_piece *piece,
			      struct ktr_expression *argument)
{
	struct ktr_site_info *const site = &tracepoint->site;
	const struct tep_format_field *field = event->format.fields;

	/* A cast does not matter if it keeps all the bytes that are printed. */
	while (argument->operation == KTR_OP_CAST &&
	       argument->type.bytes >= piece->bytes && piece->bytes >= 4)
		argument = argument->operands[0];
	for (uint8_t i = 0; i < tracepoint->field_count;
	     i++, field = field->next)
		if (field->offset == argument->field.offset &&
		    prints_alike(site->kinds[i], argument, piece))
			return i;
	if (site->nargs == KTR_VALUES_MAX) {
		tracepoint->formats_whole = true;
		return 0;
	}
	tracepoint->computed[site->nargs] = argument;
	site->kinds[site->nargs] = !ktr_gives_number(argument) ? KTR_KIND_STRING
				   : argument->type.is_signed  ? KTR_KIND_I64
							       : KTR_KIND_U64;
	return site->nargs++;
}

static void place_pieces(struct ktr_tracepoint *tracepoint,
			 const struct tep_event *event, struct ktr_text *format)
{
	for (size_t i = 0; i < tracepoint->print_format.count; i++) {
		const struct ktr_piece *const piece =
			&tracepoint->print_format.pieces[i];
		uint8_t values[KTR_PIECE_PARTS] = { 0 };

		for (size_t j = 0; j < KTR_PIECE_PARTS; j++)
			if (piece->parts[j] != NULL &&
			    (j == KTR_PIECE_VALUE ||
			     !ktr_count_is_fixed(piece->parts[j])))
				values[j] =
					place_argument(tracepoint, event, piece,
						       piece->parts[j]);
		ktr_piece_write(format, piece, values);
	}
	tracepoint->formats_whole |= format->truncated;
}

static void place_call(struct ktr_tracepoint *tracepoint,
		       struct ktr_text *names)
{
	struct ktr_site_info *const site = &tracepoint->site;

	if (tracepoint->formats_whole || tracepoint->field_count == 0 ||
	    site->kinds[0] != KTR_KIND_I64 || site->nargs == KTR_VALUES_MAX)
		return;
	ktr_text_repeat(names, ',',
			(size_t)(site->nargs - tracepoint->field_count) + 1);
	ktr_text_add_string(names, "call");
	site->kinds[site->nargs++] = KTR_KIND_STRING;
	tracepoint->names_call = true;
}

static int make_site(struct ktr_tracepoint *tracepoint,
		     const struct tep_event *event, const char *system)
{
	struct ktr_site_info *const site = &tracepoint->site;
	char format_buffer[KTR_FORMAT_MAX], names_buffer[KTR_NAMES_MAX];
	struct ktr_text format =
		ktr_text_over(format_buffer, sizeof(format_buffer));
	struct ktr_text names =
		ktr_text_over(names_buffer, sizeof(names_buffer));
	int bytes;

	place_fields(tracepoint, event, KTR_VALUES_MAX, &names);
	ktr_text_add_string(&format, event->name);
	ktr_text_add_string(&format, ": ");
	place_pieces(tracepoint, event, &format);
	if (tracepoint->formats_whole) {
		place_fields(tracepoint, event, KTR_VALUES_MAX - 1, &names);
		site->kinds[site->nargs++] = KTR_KIND_STRING;
		format.length = 0;
		ktr_text_add_string(&format, event->name);
		ktr_text_add_string(&format, ": %");
		ktr_text_add_unsigned(&format, site->nargs);
		ktr_text_add_string(&format, "$s");
	}
	if (strcmp(system, "raw_syscalls") == 0)
		place_call(tracepoint, &names);
	bytes = asprintf(&tracepoint->texts, "%.*s%.*s%.255s:%.255s",
			 (int)format.length, format.data, (int)names.length,
			 names.data, system, event->name);
	if (bytes < 0) {
		tracepoint->texts = NULL;
		return -ENOMEM;
	}
	site->format = tracepoint->texts;
	site->format_bytes = (uint32_t)format.length;
	site->names = site->format + format.length;
	site->names_bytes = (uint32_t)names.length;
	site->file = site->names + names.length;
	site->file_bytes = (uint32_t)strlen(site->file);
	return 0;
}

/* Names are read here, since that would hold up the reading of records. */
static void load_names(const struct ktr_tracepoint *tracepoint)
{
	for (const struct ktr_expression *expression =
		     tracepoint->expressions.first;
	     expression != NULL; expression = expression->next)
		if (expression->addresses != NULL &&
		    expression->addresses->loads == 0)
			load(tracepoint->converter, expression->addresses);
}

/* Makes a record too short unless it holds these fields. */
static void cover_fields(struct ktr_tracepoint *tracepoint,
			 const struct tep_format_field *field)
{
	for (; field != NULL; field = field->next) {
		const struct ktr_record_field place = ktr_record_field(field);
		const uint32_t end = (uint32_t)place.offset + place.bytes;

		if (end > tracepoint->fixed_bytes)
			tracepoint->fixed_bytes = end;
	}
}

static int translate(struct ktr_tracepoint *tracepoint, struct tep_event *event,
		     const char *system, const char *print_format)
{
	struct ktr_argument_reader reader = {
		.at = print_format,
		.event = event,
		.list = &tracepoint->expressions
	};

	tracepoint->id = (uint16_t)event->id;
	tracepoint->fixed_bytes = COMMON_FIELDS_BYTES;
	cover_fields(tracepoint, event->format.common_fields);
	cover_fields(tracepoint, event->format.fields);
	ktr_print_format_read(&tracepoint->print_format, &reader);
	if (tracepoint->expressions.out_of_memory)
		return -ENOMEM;
	load_names(tracepoint);
	return make_site(tracepoint, event, system);
}

int ktr_tracepoint_new(struct ktr_tracepoint **tracepoint,
		       struct ktr_converter *converter, const char *system,
		       const char *format, uint64_t classes,
		       struct ktr_error *error)
{
	const char *const print_format = strstr(format, PRINT_FORMAT);
	struct tep_handle *const tep =
		print_format == NULL
			? NULL
			: ktr_parse_event("%.*s" PRINT_FORMAT "\"\"\n",
					  (int)(print_format - format), format);
	struct ktr_tracepoint *made;
	int result = -ENOMEM;

	if (tep == NULL)
		return ktr_fail(error, -EBADMSG,
				"cannot read the kernel's format of an event "
				"in %s (%.*s); leave that event out",
				system, (int)strcspn(format, "\n"), format);
	made = calloc(1, sizeof(*made));
	if (made != NULL) {
		made->converter = converter;
		made->site.classes = classes;
		made->expressions.symbols = &converter->symbols;
		made->expressions.strings = &converter->strings;
		result = translate(made, tep_get_first_event(tep), system,
				   print_format + strlen(PRINT_FORMAT));
	}
	tep_free(tep);
	if (result != 0) {
		ktr_tracepoint_free(made);
		return ktr_fail_memory(error);
	}
	*tracepoint = made;
	return 0;
}

void ktr_tracepoint_free(struct ktr_tracepoint *tracepoint)
{
	if (tracepoint == NULL)
		return;
	ktr_expressions_free(tracepoint->expressions.first, NULL);
	free(tracepoint->print_format.pieces);
	free(tracepoint->texts);
	free(tracepoint);
}

uint16_t ktr_tracepoint_id(const struct ktr_tracepoint *tracepoint)
{
	return tracepoint->id;
}

static inline struct ktr_arg compute(struct ktr_expression *expression,
				     bool is_text,
				     struct ktr_trace_record record)
{
	if (is_text)
		return ktr_expression_text(expression, record);
	return (struct ktr_arg){ ktr_expression_number(expression, record),
				 NULL };
}

/* Prints each piece as if it were a site of its own. */
static __attribute__((noinline)) struct ktr_arg
format_whole(const struct ktr_tracepoint *tracepoint,
	     struct ktr_trace_record record)
{
	static const uint8_t values[KTR_PIECE_PARTS] = { 0, 1, 2 };
	struct ktr_text out =
		ktr_text_over(tracepoint->converter->message, MESSAGE_BYTES);
	char buffer[MESSAGE_BYTES];

	for (size_t i = 0; i < tracepoint->print_format.count; i++) {
		const struct ktr_piece *const piece =
			&tracepoint->print_format.pieces[i];
		struct ktr_text format = ktr_text_over(buffer, sizeof(buffer));
		struct ktr_site_info site = { .format = buffer,
					      .nargs = KTR_PIECE_PARTS };
		struct ktr_arg args[KTR_PIECE_PARTS] = { 0 };

		for (size_t j = 0; j < KTR_PIECE_PARTS; j++) {
			const bool is_text = !ktr_gives_number(piece->parts[j]);

			if (piece->parts[j] == NULL)
				continue;
			args[j] = compute(piece->parts[j], is_text, record);
			site.kinds[j] =
				is_text ? KTR_KIND_STRING : KTR_KIND_U64;
		}
		ktr_piece_write(&format, piece, values);
		site.format_bytes = (uint32_t)format.length;
		ktr_format_message(&out, KTR_DIALECT_LIBC, &site, args);
	}
	return (struct ktr_arg){
		out.length | (out.truncated ? KTR_STRING_CUT : 0), out.data
	};
}

static inline void read_integers(const struct value_group *group,
				 enum ktr_field_form form,
				 const uint8_t *record, struct ktr_arg *args)
{
	const struct value *const end = group->values + group->count;

	for (const struct value *value = group->values; value < end; value++)
		args[value->index] = (struct ktr_arg){
			ktr_integer_at(record + value->field.offset, form), NULL
		};
}

static inline void read_strings(const struct value_group *group,
				const uint8_t *record, struct ktr_arg *args)
{
	const struct value *const end = group->values + group->count;

	for (const struct value *value = group->values; value < end; value++) {
		const char *const text =
			(const char *)record + value->field.offset;

		args[value->index] =
			(struct ktr_arg){ strnlen(text, value->field.bytes),
					  text };
	}
}

bool ktr_tracepoint_read(struct ktr_tracepoint *tracepoint,
			 const uint8_t *record, size_t record_bytes,
			 struct ktr_event *event)
{
	const struct ktr_trace_record whole = { record,
						(uint32_t)record_bytes };
	const struct ktr_site_info *const site = &tracepoint->site;
	struct ktr_arg *const args = event->args;

	if (record_bytes < tracepoint->fixed_bytes)
		return false;
	event->site = site;
	read_integers(&tracepoint->quads, KTR_FIELD_64, record, args);
	/* The upper half of a 32-bit kind does not count. */
	read_integers(&tracepoint->words, KTR_FIELD_I32, record, args);
	read_strings(&tracepoint->strings, record, args);
	for (size_t i = 0; i < tracepoint->others.count; i++) {
		const struct value *const value = &tracepoint->others.values[i];
		const struct ktr_record_field *const field = &value->field;

		if (ktr_field_is_number(field))
			args[value->index] = (struct ktr_arg){
				ktr_integer_at(record + field->offset,
					       field->form),
				NULL
			};
		else if (site->kinds[value->index] == KTR_KIND_STRING)
			args[value->index] = ktr_field_string(field, whole);
		else
			args[value->index] = ktr_field_bytes(field, whole);
	}
	if (tracepoint->formats_whole) {
		args[tracepoint->field_count] = format_whole(tracepoint, whole);
		return true;
	}
	if (tracepoint->names_call)
		args[site->nargs - 1] = ktr_call_name(args[0].value);
	for (size_t i = tracepoint->field_count;
	     i + tracepoint->names_call < site->nargs; i++)
		args[i] = compute(tracepoint->computed[i],
				  site->kinds[i] == KTR_KIND_STRING, whole);
	return true;
}
