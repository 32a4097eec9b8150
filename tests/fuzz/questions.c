/* SPDX-License-Identifier: BSD-2-Clause */
/* The printers write to a file, which is then read back and checked. */
#include "tests/fuzz/questions.h"

#include <stdio.h>

#include "client/print/spans_print.h"
#include "client/print/stats_table.h"
#include "proto/filter/filter.h"
#include "proto/query/question_list.h"
#include "proto/query/scan.h"
#include "proto/query/spans.h"
#include "proto/query/stats.h"
#include "tests/fuzz/harness.h"

static int read_all(void *batches, struct ktr_batch_queue *out,
		    struct ktr_error *error)
{
	(void)error;
	ktr_batch_queue_move(out, batches, SIZE_MAX);
	return 0;
}

static void scan_all(const struct ktr_scan_options *options,
		     struct ktr_answer *answer)
{
	struct ktr_error error;
	struct ktr_scan *scan;
	int status;

	if (ktr_scan_new(&scan, options, &error) != 0)
		return;
	do
		status = ktr_scan_run(scan, 1, 1000, &error);
	while (status > 0);
	if (status == 0)
		(void)ktr_scan_answer(scan, answer, &error);
	ktr_scan_free(scan);
}

void fuzz_ask(const Ktr__Pb__Query *query, struct ktr_batch_queue *batches,
	      struct ktr_answer *answer)
{
	static const atomic_bool stop;
	const Ktr__Pb__Question *question = query->question;
	struct ktr_term terms[KTR_QUESTION_TERMS_MAX];
	struct ktr_scan_options options = {
		.question = ktr_question_find(question->name),
		.terms = terms,
		.term_count = question->n_terms,
		.read = read_all,
		.context = batches,
		.stop = &stop,
	};
	struct ktr_filter *filter = NULL;
	struct ktr_error error;

	if (options.question == NULL ||
	    question->n_terms > KTR_QUESTION_TERMS_MAX)
		return;
	for (size_t i = 0; i < query->n_filter; i++)
		(void)ktr_filter_add(&filter, query->filter[i]->key,
				     query->filter[i]->value, &error);
	for (size_t i = 0; i < question->n_terms; i++)
		terms[i] = (struct ktr_term){ question->terms[i]->key,
					      question->terms[i]->value };
	options.filter = filter;
	scan_all(&options, answer);
	ktr_filter_free(filter);
}

static void print_stats(const struct ask_result *result, struct output *output)
{
	(void)stats_print(result, false, output);
	(void)stats_print(result, true, output);
}

/* Each subset of the options that choose what is printed. */
static void print_spans(const struct ask_result *result, struct output *output)
{
	static const struct command_option known[] = {
		{ .name = "json" }, { .name = "hist" }, { .name = "unfinished" }
	};

	for (unsigned int subset = 0; subset < 8; subset++) {
		struct given_option options[3];
		struct invocation call = { .options = options,
					   .sources =
						   (const char *[]){ NULL } };

		for (unsigned int i = 0; i < 3; i++)
			if (subset & 1U << i)
				options[call.option_count++] =
					(struct given_option){ &known[i], "" };
		spans_print(&call, result, output);
	}
}

static void print_as(const struct ktr_question_ops *question,
		     void (*print)(const struct ask_result *, struct output *),
		     const struct ktr_answer *answer, bool partial)
{
	void *message =
		ktr_message_unpack_within(question->answer_type, answer->data,
					  answer->bytes, KTR_ANSWER_BYTES_MAX);
	const struct ask_result result = { .answer = message,
					   .has_hosts = partial,
					   .partial = partial };
	struct output output;
	const char *path;
	FILE *printed;

	if (message == NULL)
		return;
	path = fuzz_file((const uint8_t *)"", 0);
	fuzz_require(output_open(&output, path) == COMMAND_OK);
	print(&result, &output);
	fuzz_require(output_close(&output) == COMMAND_OK);
	ktr_message_free(message);
	printed = fopen(path, "r");
	fuzz_require(printed != NULL);
	for (int byte; (byte = getc(printed)) != EOF;)
		fuzz_require(byte >= ' ' || byte == '\n');
	(void)fclose(printed);
}

void fuzz_print_answer(const struct ktr_answer *answer, bool partial)
{
	if (answer->bytes == 0)
		return;
	print_as(&ktr_stats_question, print_stats, answer, partial);
	print_as(&ktr_spans_question, print_spans, answer, partial);
}
