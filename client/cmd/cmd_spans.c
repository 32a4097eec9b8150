/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl spans" measures the time from starts to their stops. Filters choose
 * whole spans, so the source is read with a wider filter than the user's, and
 * the rest of that one goes to the question.
 */
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "client/cmd/commands.h"
#include "client/print/spans_print.h"
#include "kernel/user/now.h"
#include "proto/filter/filter.h"
#include "proto/query/spans.h"
#include "proto/util/value.h"

/* Starts just before the range are read, so that their stops take no others. */
#define BEFORE_NS (10 * KTR_NS_PER_SECOND)
/* Stops are sought this long after the range, and then to the source's end. */
#define AFTER_NS (60 * KTR_NS_PER_SECOND)

static const struct command_option spans_options[] = {
	{ "slowest", 0, "N", "list the N slowest spans" },
	{ "unfinished", 0, NULL, "list the spans that never stopped" },
	{ "hist", 0, NULL, "draw each name's durations" },
	{ "name", 0, "GLOB", "only spans with such a name" },
	{ "from", 0, "REGEX", "start a span at each message that matches" },
	{ "to", 0, "REGEX", "and stop it at the thread's next such message" },
	{ "key", 0, "FIELD", "pair those by this field, not by thread" },
	{ "json", 0, NULL, "print one JSON object a line" },
	{ 0 },
};

/* The table's end and --json leave room for "windows". */
#define OWN_TERMS_MAX (sizeof(spans_options) / sizeof(*spans_options))

struct spans_run {
	const struct invocation *call;
	struct ktr_term terms[OWN_TERMS_MAX + KTR_FILTER_PAIRS_MAX];
	bool may_stop_early;
	bool stopped_early;
	bool needs_more;
};

/*
 * Both ends of a span have the same value for these keys. But what is skipped
 * within a stream would look like the time between two windows.
 */
static bool chooses_what_is_read(const char *key, bool windows)
{
	return strcmp(key, "host") == 0 || strcmp(key, "boot") == 0 ||
	       (!windows &&
		(strcmp(key, "pid") == 0 || strcmp(key, "class") == 0));
}

static int widen_times(struct spans_run *run, const struct ktr_filter *given,
		       struct ktr_filter **wider, struct ktr_error *error)
{
	const int64_t since_ns = ktr_filter_since(given);
	const int64_t until_ns = ktr_filter_until(given);
	int status = 0;

	if (since_ns > BEFORE_NS)
		status = ktr_filter_add(
			wider, "since",
			ktr_time_text(since_ns - BEFORE_NS).text, error);
	run->stopped_early = run->may_stop_early && until_ns < KTR_TIME_MAX_NS;
	if (status == 0 && run->stopped_early)
		status = ktr_filter_add(wider, "until",
					ktr_time_text(until_ns + AFTER_NS).text,
					error);
	return status;
}

static int adjust(void *context, const struct ktr_filter *given,
		  struct ktr_filter **wider, const struct ktr_term **terms,
		  size_t *term_count, struct ktr_error *error)
{
	struct spans_run *run = context;
	const bool windows = invocation_value(run->call, "windows") != NULL;
	size_t count = 0;
	int status = widen_times(run, given, wider, error);

	for (const struct command_option *option = spans_options;
	     option->name != NULL; option++) {
		const char *value = invocation_value(run->call, option->name);

		if (value != NULL && strcmp(option->name, "json") != 0)
			run->terms[count++] =
				(struct ktr_term){ option->name, value };
	}
	if (windows)
		run->terms[count++] = (struct ktr_term){ "windows", "" };
	for (size_t i = 0; status == 0 && i < ktr_filter_count(given); i++) {
		const struct ktr_term term = { ktr_filter_key(given, i),
					       ktr_filter_value(given, i) };

		if (chooses_what_is_read(term.key, windows))
			status = ktr_filter_add(wider, term.key, term.value,
						error);
		else
			run->terms[count++] = term;
	}
	*terms = run->terms;
	*term_count = count;
	return status;
}

static void explain_empty_answer(const struct invocation *call,
				 const Ktr__Pb__SpansAnswer *answer)
{
	const bool unfinished = invocation_value(call, "unfinished") != NULL;

	if (answer->n_rows == 0 && invocation_value(call, "from") != NULL)
		command_warn(
			"no span starts: no message that was chosen "
			"matches --from; try it with 'ktrctl export --grep'");
	else if (answer->n_rows == 0)
		command_warn(
			"no span was found; record KTR_SCOPE, KTR_START or "
			"the class sysc, widen the filters, or pair "
			"messages with --from and --to");
	else if (answer->n_spans == 0 && unfinished)
		command_warn("every span has finished");
	else if (answer->n_spans == 0 &&
		 invocation_value(call, "slowest") != NULL)
		command_warn(
			"no span has finished; list them with --unfinished");
}

static enum command_status print(void *context, const struct ask_result *result,
				 struct output *output)
{
	const Ktr__Pb__SpansAnswer *answer = result->answer;
	struct spans_run *run = context;

	run->needs_more = run->stopped_early && !result->partial &&
			  answer->totals != NULL &&
			  answer->totals->unstopped > 0;
	/* A failure keeps ask() from judging a reading that is to be redone. */
	if (run->needs_more)
		return COMMAND_FAILED;
	spans_print(run->call, result, output);
	output_flush(output);
	if (result->tally.events > 0 && !result->partial)
		explain_empty_answer(run->call, answer);
	return COMMAND_OK;
}

/*
 * Every thread allocates for the queue of edges. With a heap for each, every
 * heap could in time grow to the size of the whole queue.
 */
static void share_one_heap(void)
{
#ifdef __GLIBC__
	(void)mallopt(M_ARENA_MAX, 1);
#endif
}

static enum command_status spans_run(const struct invocation *call)
{
	struct spans_run run = { .call = call, .may_stop_early = true };
	const struct ask_plan plan = { .question = &ktr_spans_question,
				       .adjust = adjust,
				       .print = print,
				       .context = &run };
	enum command_status status;

	if (call->operand_count > 0)
		return command_misuse(
			call, "unexpected '%s' (a source is named with -s)",
			call->operands[0]);
	share_one_heap();
	status = ask(call, &plan);
	run.may_stop_early = false;
	return run.needs_more ? ask(call, &plan) : status;
}

const struct command spans_command = {
	.name = "spans",
	.usage =
		"[--slowest N] [--unfinished] [--hist] [--name GLOB] [--json]\n"
		"--from REGEX --to REGEX [--key FIELD] [OPTION...]",
	.summary = "measure latencies, and find slow or hung requests",
	.details = "Pairs KTR_START with KTR_STOP, the ends of a KTR_SCOPE, "
		   "and those\n"
		   "of a system call. A span counts if it starts in the time "
		   "range,\n"
		   "and its start or its stop passes the other filters.\n",
	.examples =
		"ktrctl spans --since -1h\n"
		"ktrctl spans --name GET --slowest 5\n"
		"ktrctl spans --unfinished\n"
		"ktrctl spans --from ^accepted --to ^closed --key fd --hist\n",
	.options = spans_options,
	.reads = true,
	.run = spans_run,
};
