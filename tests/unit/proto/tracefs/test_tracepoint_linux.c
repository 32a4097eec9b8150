/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests that a tracepoint's records print as the kernel would print them, and
 * keep their fields. The formats are made up, in the form that tracefs gives.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "kernel/core/format.h"
#include "proto/tracefs/tracepoint.h"
#include "tests/unit/support/suite.h"

#define HEAD                                                                   \
	"name: demo\nID: 300\nformat:\n"                                       \
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" \
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
#define FIELDS                                                              \
	"\tfield:char comm[8];\toffset:8;\tsize:8;\tsigned:0;\n"            \
	"\tfield:int error;\toffset:16;\tsize:4;\tsigned:1;\n"              \
	"\tfield:dev_t dev;\toffset:20;\tsize:4;\tsigned:0;\n"              \
	"\tfield:unsigned long flags;\toffset:24;\tsize:8;\tsigned:0;\n"    \
	"\tfield:void * where;\toffset:32;\tsize:8;\tsigned:0;\n"           \
	"\tfield:short nice;\toffset:40;\tsize:2;\tsigned:1;\n"             \
	"\tfield:u8 zero;\toffset:42;\tsize:1;\tsigned:0;\n"                \
	"\tfield:__u8 peer[4];\toffset:44;\tsize:4;\tsigned:0;\n"           \
	"\tfield:__data_loc char[] path;\toffset:48;\tsize:4;\tsigned:0;\n" \
	"\tfield:__rel_loc u16[] ports;\toffset:52;\tsize:4;\tsigned:0;\n"
#define FIELD_COUNT 10

struct record {
	uint16_t type;
	int32_t pid;
	char comm[8];
	int32_t error;
	uint32_t dev;
	uint64_t flags;
	uint64_t where;
	int16_t nice;
	uint8_t zero, padding;
	uint8_t peer[4];
	uint32_t path, ports;
	char path_text[4];
	uint16_t port_numbers[2];
};

static struct record record;
static struct ktr_converter *converter;
static struct ktr_tracepoint *tracepoint;
static struct ktr_event event;
static char kallsyms[256], strings[256], modules[256];

static void write_file(const char *path, const char *text)
{
	FILE *const file = fopen(path, "w");

	ck_assert_ptr_nonnull(file);
	ck_assert_int_ge(fputs(text, file), 0);
	ck_assert_int_eq(fclose(file), 0);
}

static int open_file(void *context, const char *path)
{
	(void)context;
	if (strcmp(path, "/proc/modules") == 0)
		return open(modules, O_RDONLY | O_CLOEXEC);
	return open(strcmp(path, "/proc/kallsyms") == 0 ? kallsyms : strings,
		    O_RDONLY | O_CLOEXEC);
}

static void set_up(void)
{
	const char *const directory = suite_directory();

	record = (struct record){
		.type = 300,
		.pid = 77,
		.comm = "sh\0junk",
		.error = -2,
		.dev = 8 << 20 | 3,
		.flags = 0x105,
		.where = 0xffff1010,
		.nice = -5,
		.peer = { 10, 0, 2, 15 },
		.path = 4 << 16 | offsetof(struct record, path_text),
		.ports = 4 << 16 | 4,
		.path_text = "/a%",
		.port_numbers = { 80, 443 },
	};
	snprintf(kallsyms, sizeof(kallsyms), "%s/kallsyms", directory);
	snprintf(strings, sizeof(strings), "%s/printk_formats", directory);
	snprintf(modules, sizeof(modules), "%s/modules", directory);
	write_file(kallsyms, "ffff3000 t later\t[driver]\n"
			     "ffff1000 T work\nffff1000 t alias\n"
			     "ffff2000 D table\n");
	write_file(strings, "0xffff1010 : \"Start: scan\"\n");
	write_file(modules, "");
	converter = ktr_converter_new(open_file, NULL);
	ck_assert_ptr_nonnull(converter);
}

static void tear_down(void)
{
	ktr_tracepoint_free(tracepoint);
	tracepoint = NULL;
	ktr_converter_free(converter);
}

static void define(const char *fields, const char *print_format)
{
	char *format;

	ktr_tracepoint_free(tracepoint);
	ck_assert_int_gt(asprintf(&format, HEAD "%s\nprint fmt: %s\n", fields,
				  print_format),
			 0);
	ck_assert_int_eq(ktr_tracepoint_new(&tracepoint, converter, "test",
					    format, 4, NULL),
			 0);
	free(format);
}

/* The message of a record, without the event's name. */
static const char *message_of(const void *bytes, size_t count)
{
	static char buffer[KTR_MESSAGE_BYTES];
	struct ktr_text text = ktr_text_over(buffer, sizeof(buffer));

	ck_assert(ktr_tracepoint_read(tracepoint, bytes, count, &event));
	ktr_format_message(&text, KTR_DIALECT_LIBC, event.site, event.args);
	ck_assert_mem_eq(ktr_text_string(&text), "demo: ", 6);
	return buffer + 6;
}

static const char *message(void)
{
	return message_of(&record, sizeof(record));
}

static const struct {
	const char *print_format;
	const char *message;
} cases[] = {
	{ "\"%s \" \"%d%% \\\"%s\\\"\\n\", REC->comm, REC->error, "
	  "__get_str(path)",
	  "sh -2% \"/a%\"" },
	{ "\"%d %u %hx %Lx\", REC->nice, (REC)->error, REC->error, REC->flags",
	  "-5 4294967294 fffe 105" },
	{ "\"%llu %lld\", (u64)REC->error, (s64)(u32)REC->error",
	  "18446744073709551614 4294967294" },
	{ "\"[%-4s|%05d|%+d|%.*s|%*d]\", REC->comm, REC->nice, "
	  "REC->common_pid, REC->zero + 1, REC->comm, -3, 7",
	  "[sh  |-0005|+77|s|7  ]" },
	{ "\"%d,%d\", ((unsigned int) ((REC->dev) >> 20)), ((unsigned int) "
	  "((REC->dev) & ((1U << 20) - 1)))",
	  "8,3" },
	{ "\"%d %d %d\", REC->common_pid - 7 - 10, REC->common_pid / 7 * 2, 1 "
	  "+ REC->nice * 2",
	  "60 22 -9" },
	{ "\"%d %d %d\", REC->error < 0, REC->error < 0U, REC->error >> 1",
	  "1 0 -1" },
	{ "\"%d %d %d\", !REC->zero && REC->dev, ~REC->zero, (s8)(REC->flags - "
	  "6)",
	  "1 -1 -1" },
	{ "\"%d %d\", (int8_t)(REC->flags - 6), (int32_t)REC->where < 0",
	  "-1 1" },
	{ "\"%d %d\", REC->error / REC->zero, REC->error % 3", "0 -2" },
	{ "\"%c%c\", REC->flags & 1 ? 'W' : '-', REC->zero ? ',' : ')'", "W)" },
	{ "\"%s\", REC->error == 0 ? \"a\" : REC->error == -2 ? \"b,c\" : "
	  "\"d\"",
	  "b,c" },
	{ "\"%s %s\", REC->zero ? __get_str(path) : ((void *)0), REC->dev ? "
	  "REC->comm : \"\"",
	  "(null) sh" },
	{ "\"%s\", __print_flags(REC->flags, \"|\", { (( gfp_t)(1u|4u)), "
	  "\"BOTH\" }, { 1, \"ONE\" }, { 1 << UNKNOWN, \"NO\" }, { 0, ((void "
	  "*)0) })",
	  "BOTH|0x100" },
	{ "\"%6s %s\", __print_symbolic(REC->error, { -1, \"PERM\" }, { -2, "
	  "\"NOENT\" }, { }), __print_symbolic(REC->zero, { 1, \"X\" })",
	  " NOENT 0x0" },
	{ "\"%ps %pS %p %px\", REC->where, (void *)REC->where, REC->where, "
	  "REC->flags",
	  "work work+0x10 0xffff1010 0x105" },
	{ "\"%ps %pS %ps %ps\", REC->flags, REC->flags + 0xffff2000, "
	  "REC->flags + 0xffff3000, REC->where * 2",
	  "0x105 table+0x105 later 0x1fffe2020" },
	{ "\"%s %s\", REC->where, REC->flags", "Start: scan 0x105" },
	{ "\"%pI4:%u %pI4\", REC->peer, __builtin_bswap16(REC->flags), "
	  "&REC->dev",
	  "10.0.2.15:1281 3.0.128.0" },
	{ "\"%s %3phC %s\", __print_hex(REC->peer, 9), REC->peer, "
	  "__print_hex_str(REC->peer, REC->error)",
	  "0a 00 02 0f 0a:00:02 " },
	{ "\"%s\", __print_array(__get_rel_dynamic_array(ports), "
	  "__get_rel_dynamic_array_len(ports) / sizeof(u16), sizeof(u16))",
	  "{0x50,0x1bb}" },
	{ "\"%s %*pbl\", __print_dynamic_array(path, 1), 32, REC->peer",
	  "{0x2f,0x61,0x25,0x0} 1,3,17,24-27" },
	{ "\"%u %u %u\", REC->peer[3], ((u16 "
	  "*)__get_rel_dynamic_array(ports))[1], REC->peer[4]",
	  "15 443 0" },
	{ "\"%s %s\", __get_rel_bitmask(ports), __get_rel_cpumask(ports)",
	  "01bb0050 4,6,16-17,19-21,23-24" },
	{ "\"%d\", __builtin_constant_p(REC->nice) ? REC->nice : "
	  "__fswab16(REC->nice)",
	  "-5" },
	{ "\"%u ms %p %d %d %d\", jiffies_to_msecs(REC->flags), (struct page "
	  "*)base + REC->dev, ({ int x = 1, y; x; }), REC->error",
	  "? ms ? ? -2 ? comm=sh dev=8388611 flags=261 where=0xffff1010 "
	  "nice=-5 zero=0 peer=0a00020f path=/a% ports=5000bb01" },
};

START_TEST(a_record_prints_as_in_the_kernel)
{
	define(FIELDS, cases[_i].print_format);
	ck_assert_str_eq(message(), cases[_i].message);
	/* The second time, texts are remembered. */
	ck_assert_str_eq(message(), cases[_i].message);
}

START_TEST(fields_keep_their_names_and_types_even_if_not_printed)
{
	static const char names[] =
		"comm,error,dev,flags,where,nice,zero,peer,path,ports";
	static const uint8_t kinds[FIELD_COUNT] = {
		KTR_KIND_STRING,  KTR_KIND_I32,	  KTR_KIND_U32, KTR_KIND_U64,
		KTR_KIND_POINTER, KTR_KIND_I32,	  KTR_KIND_U32, KTR_KIND_BYTES,
		KTR_KIND_STRING,  KTR_KIND_BYTES,
	};

	define(FIELDS, "\"%lu %s\", (unsigned long)REC->dev, REC->comm");
	ck_assert_str_eq(message(), "8388611 sh");
	ck_assert_uint_eq(ktr_tracepoint_id(tracepoint), 300);
	ck_assert_uint_eq(event.site->classes, 4);
	ck_assert_uint_eq(event.site->file_bytes, strlen("test:demo"));
	ck_assert_mem_eq(event.site->file, "test:demo", strlen("test:demo"));
	ck_assert_uint_eq(event.site->nargs, FIELD_COUNT);
	ck_assert_uint_eq(event.site->names_bytes, strlen(names));
	ck_assert_mem_eq(event.site->names, names, strlen(names));
	ck_assert_mem_eq(event.site->kinds, kinds, FIELD_COUNT);
	ck_assert_int_eq((int32_t)event.args[5].value, -5);
	ck_assert_uint_eq(event.args[9].value, 4);
	ck_assert_mem_eq(event.args[9].text, record.port_numbers, 4);
}

START_TEST(more_values_than_are_remembered_each_get_their_text)
{
	char expected[64];

	define(FIELDS, "\"%s %pI4\", __print_flags(REC->flags, \"\", { 1, "
		       "\"odd\" }), REC->peer");
	for (uint32_t i = 0; i < 2000; i++) {
		record.flags = i % 700 * 2 + 3;
		record.peer[3] = (uint8_t)i;
		snprintf(expected, sizeof(expected), "odd0x%x 10.0.2.%u",
			 i % 700 * 2 + 2, i % 256);
		ck_assert_str_eq(message(), expected);
	}
}

START_TEST(a_remembered_text_follows_every_field_that_it_depends_on)
{
	char expected[64];

	define(FIELDS, "\"%s %s %s\", REC->flags & 1 ? "
		       "__print_symbolic(REC->flags / 2, { }) : \"even\", "
		       "REC->dev > REC->zero ? \"more\" : \"less\", REC->dev ? "
		       "REC->comm : \"\"");
	record.dev = 1;
	for (uint32_t i = 0; i < 2000; i++) {
		const size_t length = (size_t)snprintf(
			expected, sizeof(expected), "0x%x", i % 700 / 2);

		record.flags = i % 700;
		record.zero = i % 3;
		record.comm[1] = (char)('a' + i % 26);
		snprintf(expected + length, sizeof(expected) - length, " %s %s",
			 i % 3 == 0 ? "more" : "less", record.comm);
		if (i % 2 == 0)
			snprintf(expected, sizeof(expected), "even %s %s",
				 i % 3 == 0 ? "more" : "less", record.comm);
		ck_assert_str_eq(message(), expected);
	}
}

START_TEST(an_event_with_too_many_values_keeps_its_whole_message)
{
	char buffers[3][4096];
	struct ktr_text fields = ktr_text_over(buffers[0], sizeof(*buffers));
	struct ktr_text print = ktr_text_over(buffers[1], sizeof(*buffers));
	struct ktr_text expected = ktr_text_over(buffers[2], sizeof(*buffers));
	uint8_t bytes[48] = { 0 };
	char line[80];

	ktr_text_add_char(&print, '"');
	for (uint32_t i = 8; i < sizeof(bytes); i++) {
		bytes[i] = (uint8_t)i;
		snprintf(line, sizeof(line),
			 "\tfield:u8 f%u;\toffset:%u;\tsize:1;\tsigned:0;\n", i,
			 i);
		ktr_text_add_string(&fields, line);
		ktr_text_add_string(&print, "%3u%%");
		snprintf(line, sizeof(line), "%3u%%", i);
		ktr_text_add_string(&expected, line);
	}
	ktr_text_add_char(&print, '"');
	for (uint32_t i = 8; i < sizeof(bytes); i++) {
		ktr_text_add_string(&print, ", REC->f");
		ktr_text_add_unsigned(&print, i);
	}
	define(ktr_text_string(&fields), ktr_text_string(&print));
	ck_assert_str_eq(message_of(bytes, sizeof(bytes)),
			 ktr_text_string(&expected));
	ck_assert_uint_eq(event.site->nargs, KTR_VALUES_MAX);
	ck_assert_uint_eq(event.args[30].value, 38);
}

START_TEST(nothing_is_read_beyond_a_record)
{
	define(FIELDS, "\"<%s> <%s>\", __get_str(path), REC->comm");
	memcpy(record.comm, "12345678", sizeof(record.comm));
	record.path = 9 << 16 | offsetof(struct record, path_text);
	ck_assert_str_eq(message(), "<> <12345678>");
	ck_assert(!ktr_tracepoint_read(tracepoint, (const uint8_t *)&record,
				       offsetof(struct record, path_text) - 1,
				       &event));
}

START_TEST(a_common_field_is_not_read_beyond_a_record)
{
	ck_assert_int_eq(ktr_tracepoint_new(
				 &tracepoint, converter, "test",
				 "name: demo\nID: 300\nformat:\n"
				 "\tfield:int "
				 "common_far;\toffset:16;\tsize:4;\tsigned:1;\n"
				 "\n\nprint fmt: \"%d\", REC->common_far\n",
				 0, NULL),
			 0);
	ck_assert_str_eq(message_of(&record, 20), "-2");
	ck_assert(!ktr_tracepoint_read(tracepoint, (const uint8_t *)&record, 19,
				       &event));
}

static const char *const nestings[][2] = {
	{ "(", ")" },
	{ "!", "" },
	{ "REC->zero ? 0 : ", "" },
	{ "", " | REC->zero" },
};

/* Defines an event whose first argument has so many levels around a 1. */
static void define_nested(const char *const nesting[2], size_t levels)
{
	char *text;
	size_t bytes;
	FILE *const out = open_memstream(&text, &bytes);

	fputs("\"%d %d\", ", out);
	for (size_t i = 0; i < levels; i++)
		fputs(nesting[0], out);
	fputs("1", out);
	for (size_t i = 0; i < levels; i++)
		fputs(nesting[1], out);
	fputs(", REC->error", out);
	ck_assert_int_eq(fclose(out), 0);
	define(FIELDS, text);
	free(text);
}

START_TEST(an_argument_that_nests_too_deeply_spoils_no_other)
{
	define_nested(nestings[_i], 500);
	ck_assert_str_eq(message(), "1 -2");
	define_nested(nestings[_i], 100000);
	ck_assert_mem_eq(message(), "? -2 comm=sh", 12);
}

START_TEST(a_print_format_that_is_cut_anywhere_still_gives_the_fields)
{
	for (size_t i = 0; i < SUITE_COUNT(cases); i++)
		for (size_t end = strlen(cases[i].print_format); end > 2;
		     end--) {
			char *const cut = strndup(cases[i].print_format, end);

			define(FIELDS, cut);
			free(cut);
			(void)message();
			ck_assert_uint_eq(event.args[3].value, record.flags);
		}
}

START_TEST(function_names_follow_the_modules_and_lockdown_hides_them)
{
	write_file(modules, "driver 4096 0 - Live 0xffff3000 (O)\n");
	ktr_converter_refresh(converter);
	define(FIELDS, "\"%ps\", REC->where");
	record.where = 0xffff3004;
	ck_assert_str_eq(message(), "later");

	write_file(kallsyms, "ffff3000 t other\t[second]\n");
	write_file(modules, "driver 4096 1 user, Live 0xffff3000 (O)\n");
	ktr_converter_refresh(converter);
	ck_assert_str_eq(message(), "later");
	write_file(modules, "second 4096 0 - Live 0xffff3000\n");
	ktr_converter_refresh(converter);
	ck_assert_str_eq(message(), "other");

	write_file(kallsyms, "ffff3000 t rebuilt\t[second]\n");
	write_file(modules, "second 8192 0 - Live 0xffff3000\n");
	ktr_converter_refresh(converter);
	ck_assert_str_eq(message(), "rebuilt");

	write_file(kallsyms, "00000000 T work\n00000000 t other\n");
	write_file(modules, "");
	ktr_converter_refresh(converter);
	ck_assert_str_eq(message(), "0xffff3004");
}

START_TEST(a_format_without_fields_is_refused)
{
	struct ktr_error error;

	ck_assert_int_eq(ktr_tracepoint_new(&tracepoint, converter, "test",
					    "name: demo\nID: 1\n", 0, &error),
			 -EBADMSG);
	ck_assert_ptr_nonnull(strstr(error.text, "in test (name: demo)"));
}

START_TEST(a_raw_system_call_gets_its_name)
{
	int64_t raw[8] = { 0, SYS_lseek, 777 };

	ck_assert_int_eq(
		ktr_tracepoint_new(
			&tracepoint, converter, "raw_syscalls",
			HEAD "\tfield:long id;\toffset:8;\tsize:8;\tsigned:1;\n"
			     "\tfield:unsigned long "
			     "args[6];\toffset:16;\tsize:48;\tsigned:0;\n"
			     "\nprint fmt: \"NR %ld (%lx)\", REC->id, "
			     "REC->args[0]\n",
			0, NULL),
		0);
	ck_assert(ktr_tracepoint_read(tracepoint, (const uint8_t *)raw,
				      sizeof(raw), &event));
	ck_assert_uint_eq(event.site->names_bytes, strlen("id,args,,call"));
	ck_assert_mem_eq(event.site->names, "id,args,,call",
			 event.site->names_bytes);
	ck_assert_uint_eq(event.args[2].value, 777);
	ck_assert_str_eq(event.args[3].text, "lseek");
	raw[1] = -1;
	ck_assert(ktr_tracepoint_read(tracepoint, (const uint8_t *)raw,
				      sizeof(raw), &event));
	ck_assert_uint_eq(event.args[3].value, 0);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, a_record_prints_as_in_the_kernel, 0,
			    SUITE_COUNT(cases));
	tcase_add_test(tests,
		       fields_keep_their_names_and_types_even_if_not_printed);
	tcase_add_test(tests,
		       more_values_than_are_remembered_each_get_their_text);
	tcase_add_test(tests,
		       an_event_with_too_many_values_keeps_its_whole_message);
	tcase_add_test(
		tests,
		a_remembered_text_follows_every_field_that_it_depends_on);
	tcase_add_test(tests, nothing_is_read_beyond_a_record);
	tcase_add_test(tests, a_common_field_is_not_read_beyond_a_record);
	tcase_add_loop_test(tests,
			    an_argument_that_nests_too_deeply_spoils_no_other,
			    0, SUITE_COUNT(nestings));
	tcase_add_test(
		tests,
		a_print_format_that_is_cut_anywhere_still_gives_the_fields);
	tcase_add_test(
		tests,
		function_names_follow_the_modules_and_lockdown_hides_them);
	tcase_add_test(tests, a_format_without_fields_is_refused);
	tcase_add_test(tests, a_raw_system_call_gets_its_name);
}
