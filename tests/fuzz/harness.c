/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a fuzzer's input through the same functions that ktrctl uses, and
 * prints its events, so that the printers are fuzzed too.
 */
#include "tests/fuzz/harness.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "client/cli/output.h"
#include "client/print/lines.h"
#include "kernel/user/os.h"
#include "proto/format/bytes.h"
#include "proto/format/decoder.h"

/* A few bytes can stand for thousands of equal events. */
#define PRINTED_MAX 64
#define VIEWED_MAX 2000

void fuzz_check(bool holds, const char *condition)
{
	if (!holds) {
		(void)fprintf(stderr, "not true: %s\n", condition);
		abort();
	}
}

void *fuzz_copy(const uint8_t *data, size_t bytes)
{
	uint8_t *copy = calloc(1, bytes + 1);

	if (copy == NULL)
		abort();
	return bytes > 0 ? memcpy(copy, data, bytes) : copy;
}

static char file_path[PATH_MAX];

static void file_remove(void)
{
	(void)unlink(file_path);
}

const char *fuzz_file(const uint8_t *data, size_t bytes)
{
	static int fd = -1;

	if (fd < 0) {
		(void)snprintf(file_path, sizeof(file_path),
			       "%s/ktr-fuzz.XXXXXX", ktr_os_memory_dir());
		fd = mkstemp(file_path);
		fuzz_require(fd >= 0 && atexit(file_remove) == 0);
	}
	fuzz_require(pwrite(fd, data, bytes, 0) == (ssize_t)bytes &&
		     ftruncate(fd, (off_t)bytes) == 0);
	return file_path;
}

void fuzz_reseal(uint8_t *data, size_t bytes)
{
	for (size_t at = 0; (at += ktr_frame_find(data + at, bytes - at)) +
				    KTR_FRAME_HEADER_BYTES <=
			    bytes;) {
		const uint64_t fields = ktr_get64(data + at + 4);
		const size_t body = (size_t)(fields >> 32);

		if (body > bytes - at - KTR_FRAME_HEADER_BYTES) {
			at++;
			continue;
		}
		ktr_frame_seal(data + at, (uint16_t)fields,
			       (uint16_t)(fields >> 16), body);
		at += KTR_FRAME_HEADER_BYTES + body;
	}
}

static void require_one_line(struct ktr_text *text)
{
	bool plain = !text->truncated && text->length > 0 &&
		     text->data[text->length - 1] == '\n';

	for (size_t i = 0; plain && i + 1 < text->length; i++)
		plain = (unsigned char)text->data[i] >= ' ';
	fuzz_require(plain);
	text->length = 0;
}

/* Checks the indented lines of an event's stack, and takes them off the text.
 */
static void remove_stack(struct ktr_text *text, const struct ktr_event *event)
{
	static char lines[OUTPUT_LINE_BYTES];
	struct ktr_text stack = ktr_text_over(lines, sizeof(lines));

	if (event == NULL)
		return;
	ktr_show_stack(&stack, event);
	fuzz_require(stack.length <= text->length);
	text->length -= stack.length;
	fuzz_require(memcmp(text->data + text->length, lines, stack.length) ==
		     0);
	for (size_t i = 0; i < stack.length; i++) {
		if (i == 0 || lines[i - 1] == '\n')
			fuzz_require(lines[i] == ' ');
		fuzz_require((unsigned char)lines[i] >= ' ' ||
			     lines[i] == '\n');
	}
}

/* The line, which a compiled_format has made, ends as the general formatter
 * says. */
static void require_message(const struct ktr_text *line,
			    const struct ktr_view_item *item)
{
	static char general[OUTPUT_LINE_BYTES];
	struct ktr_text message = ktr_text_over(general, sizeof(general));

	ktr_show_message(&message, item->stream->writer, item->event);
	ktr_text_add_char(&message, '\n');
	fuzz_require(message.length <= line->length &&
		     memcmp(fast_text_begin(line) - message.length, general,
			    message.length) == 0);
}

/*
 * Own classes are printed without escaping. A mask of one of them takes the
 * site, and the index agrees.
 */
static void require_classes(const struct ktr_site_info *site)
{
	struct ktr_slice rest = site->own_classes, name;
	struct ktr_contents contents = { 0 };

	if (rest.bytes > 0)
		ktr_contents_add_site(&contents, site);
	while (ktr_class_list_next(&rest, &name)) {
		struct ktr_mask mask = { .count = 1 };

		fuzz_require(name.bytes > 0 &&
			     name.bytes < KTR_CLASS_NAME_BYTES);
		memcpy(mask.names[0], name.at, name.bytes);
		fuzz_require(strspn(mask.names[0],
				    "abcdefghijklmnopqrstuvwxyz"
				    "0123456789_-") == name.bytes);
		fuzz_require(ktr_mask_takes(&mask, site->classes,
					    site->own_classes));
		fuzz_require((ktr_contents_mask_bits(&mask) &
			      contents.classes) != 0);
	}
}

void fuzz_print(const struct ktr_view_item *given)
{
	static char line[OUTPUT_LINE_BYTES];
	static struct prefix_cache text_prefixes, json_prefixes;
	static uint64_t epoch;
	struct ktr_text text = ktr_text_over(line, sizeof(line));
	struct ktr_view_item item = *given;

	/* The prefix caches outlive the input, and its addresses. */
	item.sites_epoch = ++epoch;
	if (item.event != NULL)
		require_classes(item.event->site);
	lines_add_show(&text, &item, KTR_SHOW_SOURCE, true);
	remove_stack(&text, item.event);
	require_one_line(&text);
	lines_add_text(&text_prefixes, &text, &item);
	remove_stack(&text, item.event);
	if (item.event != NULL)
		require_message(&text, &item);
	require_one_line(&text);
	lines_add_json(&json_prefixes, &text, &item);
	require_one_line(&text);
}

bool fuzz_print_batch(const struct ktr_batch *batch)
{
	static struct ktr_decoder *decoder;
	struct ktr_event event;
	const struct ktr_view_item item = { .origin = "host",
					    .stream = &batch->stream,
					    .event = &event };

	if (decoder == NULL)
		decoder = ktr_decoder_new();
	if (ktr_decoder_load(decoder, batch) != 0)
		return false;
	for (uint32_t i = 0; i < batch->tally.events;
	     i += 1 + (uint32_t)batch->tally.events / PRINTED_MAX) {
		ktr_decoder_event(decoder, i, &event);
		fuzz_require(event.time_ns >= batch->first_ns &&
			     event.time_ns <= batch->last_ns);
		fuzz_print(&item);
	}
	return true;
}

void fuzz_view(const char *path)
{
	for (int backward = 0; backward < 2; backward++) {
		const struct ktr_view_options options = {
			.source = path,
			.count = backward ? 5 : KTR_VIEW_ALL,
			.newest_first = backward
		};
		const struct ktr_view_item *item;
		struct ktr_error error;
		struct ktr_view *view;

		if (ktr_view_open(&view, &options, &error) != 0)
			return;
		for (int i = 0;
		     i < VIEWED_MAX && ktr_view_next(view, &item, &error) > 0;
		     i++)
			if (i < PRINTED_MAX)
				fuzz_print(item);
		ktr_view_close(view);
	}
}
