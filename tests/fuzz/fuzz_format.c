/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes formats. Each is recorded with arguments from the input's first bytes
 * and then printed, since a reader prints formats that it did not write.
 */
#include "kernel/user/convert.h"
#include "tests/fuzz/harness.h"

#define ARGUMENT_BYTES (KTR_ARGS_MAX * sizeof(uint64_t))
/* More than a wide string, a %D or a limit from an argument may read. */
#define TEXT_BYTES 2048

static void record_and_print(enum ktr_writer writer, const char *format,
			     const uint8_t *data, uint32_t nargs)
{
	static _Alignas(uint64_t) uint8_t text[TEXT_BYTES];
	const struct ktr_site_key key = { 1,	 format, format,     1,
					  nargs, 0,	 { NULL, 0 } };
	const struct ktr_stream stream = { .writer = writer, .word_bytes = 8 };
	const struct ktr_thread thread = { 0 };
	uint64_t args[KTR_ARGS_MAX], words[KTR_RECORD_WORDS_MAX];
	struct ktr_record record = { .args = args, .nargs = nargs };
	struct ktr_stack_frame frame = { (uintptr_t)data, 0 };
	const struct ktr_stack symbol = { &frame, 1, false };
	struct ktr_converted converted;
	struct ktr_site_info site;
	struct ktr_event event;
	uint32_t length;

	memcpy(args, data, ARGUMENT_BYTES);
	memcpy(text, data, ARGUMENT_BYTES);
	ktr_site_plan(&record.plan, &key, ktr_writer_kind(writer)->dialect);
	for (uint32_t i = 0; i < nargs; i++)
		if ((record.plan.handle & KTR_HANDLE_FRAMES(i)) != 0)
			args[i] = (uintptr_t)&symbol;
		else if ((record.plan.handle & KTR_HANDLE_TEXT(i)) != 0 &&
			 args[i] != 0)
			args[i] = (uintptr_t)text;
	if (writer == KTR_WRITER_PROCESS)
		ktr_convert(&record, &converted);
	length = ktr_record_measure(&record);
	fuzz_require(length <= KTR_RECORD_WORDS_MAX);
	ktr_record_write(words, &record, length);
	ktr_record_preview(&event, &site, &record, &key,
			   ktr_writer_kind(writer)->dialect);
	fuzz_require(ktr_record_parse(event.args, &site, words, length));
	event.thread = &thread;
	fuzz_print(&(struct ktr_view_item){
		.origin = "host", .stream = &stream, .event = &event });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	char *format;

	if (bytes < ARGUMENT_BYTES)
		return 0;
	format = fuzz_copy(data + ARGUMENT_BYTES, bytes - ARGUMENT_BYTES);
	record_and_print(KTR_WRITER_PROCESS, format, data,
			 KTR_ARGS_MAX - data[0] % 7);
	record_and_print(KTR_WRITER_LINUX, format, data,
			 KTR_ARGS_MAX - data[0] % 7);
	free(format);
	return 0;
}
