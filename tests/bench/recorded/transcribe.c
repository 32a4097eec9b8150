/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * transcribe SEGMENT
 *
 * Prints a line for each event, with tabs between its time, file, line,
 * classes, a letter for the kind of each argument, its format, and then the
 * arguments. Numbers among those are in hexadecimal.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "proto/format/decoder.h"
#include "proto/store/segment.h"

static const char letters[KTR_KINDS] = {
	[KTR_KIND_U64] = 'U', [KTR_KIND_I64] = 'I',	[KTR_KIND_U32] = 'u',
	[KTR_KIND_I32] = 'i', [KTR_KIND_POINTER] = 'p', [KTR_KIND_STRING] = 's',
};

static void print_text(const char *text, size_t bytes)
{
	(void)putchar('\t');
	for (size_t i = 0; i < bytes; i++)
		(void)putchar(text[i] >= ' ' ? text[i] : '?');
}

static void print_event(const struct ktr_event *event)
{
	const struct ktr_site_info *site = event->site;

	(void)printf("%" PRId64, event->time_ns);
	print_text(site->file, site->file_bytes);
	(void)printf("\t%" PRIu32 "\t%#" PRIx64 "\t", site->line,
		     site->classes);
	for (size_t i = 0; i < site->nargs; i++) {
		if (letters[site->kinds[i]] == '\0')
			errx(1, "cannot replay an argument of kind %u",
			     site->kinds[i]);
		(void)putchar(letters[site->kinds[i]]);
	}
	print_text(site->format, site->format_bytes);
	for (size_t i = 0; i < site->nargs; i++) {
		const struct ktr_arg *arg = &event->args[i];

		if (site->kinds[i] == KTR_KIND_STRING)
			print_text(arg->text, arg->value & KTR_STRING_LENGTH);
		else
			(void)printf("\t%" PRIx64, arg->value);
	}
	(void)putchar('\n');
}

int main(int argc, char **argv)
{
	struct ktr_decoder *decoder = ktr_decoder_new();
	struct ktr_segment_reader *reader;
	struct ktr_error error;
	struct ktr_event event;
	struct ktr_item item;
	int status;

	if (argc != 2)
		errx(2, "usage: transcribe SEGMENT");
	if (decoder == NULL)
		errx(1, "out of memory");
	if (ktr_segment_open(&reader, argv[1], &error) != 0)
		errx(1, "%s", error.text);
	while ((status = ktr_segment_next(reader, &item, &error)) > 0) {
		if (item.batch == NULL || item.batch->tally.gaps > 0 ||
		    ktr_decoder_load(decoder, item.batch) != 0)
			errx(1, "%s has damage or a gap", argv[1]);
		for (uint32_t i = 0; i < item.batch->tally.events; i++) {
			ktr_decoder_event(decoder, i, &event);
			print_event(&event);
		}
		ktr_batch_unref(item.batch);
	}
	if (status < 0)
		errx(1, "%s", error.text);
	ktr_segment_close(reader);
	ktr_decoder_free(decoder);
	return 0;
}
