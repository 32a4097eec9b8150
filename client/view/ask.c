/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A scan here and a daemon both give a packed answer, which is unpacked and
 * printed by the same code. The question is always opened here first, so that a
 * mistake in its options reads the same for every source.
 */
#include "client/view/ask.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/cli/progress.h"
#include "client/view/ask_daemon.h"
#include "client/view/explain.h"
#include "client/view/reading_verbs.h"
#include "client/view/repack.h"
#include "client/view/stop.h"
#include "proto/query/scan.h"
#include "proto/query/source_name.h"
#include "proto/util/paths.h"
#include "proto/util/value.h"

/* The memory that a daemon's answer may take when it is unpacked. */
#define UNPACKED_BYTES_MAX (16 * KTR_ANSWER_BYTES_MAX)

/* Notices come from a scan's threads, and erase the progress line. */
static pthread_mutex_t screen_lock = PTHREAD_MUTEX_INITIALIZER;

/* Where a scan here gets its batches. */
struct batches {
	struct reading *reading;
	struct repack *repack; /* only for context */
};

/* Reports a failure to make sense of the options. */
static enum command_status report(struct reading *reading, int code)
{
	ktr_request_failure(code, &reading->error);
	return code == -EINVAL ? command_misuse(reading->call, "%s",
						reading->error.text)
			       : command_fail("%s", reading->error.text);
}

/* The daemon that is the only source, or NULL. */
static const char *sole_daemon(const struct ktr_view_options *options,
			       char socket[PATH_MAX])
{
	if (options->source != NULL)
		return options->more_sources[0] == NULL &&
				       ktr_name_probe(options->source) ==
					       KTR_NAME_IS_DAEMON
			       ? options->source
			       : NULL;
	ktr_local_socket(socket, PATH_MAX);
	return options->windows && access(socket, F_OK) == 0 ? socket : NULL;
}

/* Reads the matches and their context, which only the merge can tell. */
static int read_context(struct batches *batches, struct ktr_batch_queue *out,
			struct ktr_error *error)
{
	struct reading *reading = batches->reading;
	const struct ktr_view_item *item;
	int status;

	while ((status = context_next(reading->context, reading->view, &item,
				      error)) > 0) {
		status = repack_add(batches->repack, item, out);
		if (status != 0 || out->first != NULL)
			return status != 0 ? status : 1;
	}
	if (*stop_interrupted())
		return -EINTR;
	return status != 0 ? status
			   : repack_finish(batches->repack, reading->view,
					   false, out);
}

static int read_batches(void *context, struct ktr_batch_queue *out,
			struct ktr_error *error)
{
	struct batches *batches = context;

	return batches->repack != NULL
		       ? read_context(batches, out, error)
		       : ktr_view_batches(batches->reading->view, out, error);
}

static enum command_status open_view(struct batches *batches)
{
	struct reading *reading = batches->reading;

	if (context_wanted(reading->call)) {
		batches->repack = repack_new();
		return batches->repack != NULL
			       ? context_open(&reading->context, &reading->view,
					      reading->call, &reading->options)
			       : command_fail("out of memory");
	}
	reading->options.for_scan = true;
	return ktr_view_open(&reading->view, &reading->options,
			     &reading->error) == 0
		       ? COMMAND_OK
		       : command_fail("%s", reading->error.text);
}

static int ask_here(struct reading *reading, struct ktr_scan *scan,
		    struct ktr_answer *answer, struct ask_result *result)
{
	const struct ktr_scan_status *scanned = ktr_scan_status(scan);
	const struct ktr_view_status *source = ktr_view_status(reading->view);
	int status;

	ktr_scan_expect(scan,
			(struct ktr_held_size){ .events = source->recorded,
						.first_ns = source->first_ns,
						.last_ns = source->last_ns });
	stop_catch_interrupt(reading->view);
	do
		status = ktr_scan_run(scan, ktr_scan_threads(), INT_MAX,
				      &reading->error);
	while (status > 0);
	stop_release_interrupt();
	result->tally = scanned->tally;
	result->partial = scanned->partial;
	result->has_hosts = reading_has_hosts(reading);
	return status != 0 ? status
			   : ktr_scan_answer(scan, answer, &reading->error);
}

static void on_notice(void *context, const char *line)
{
	(void)context;
	pthread_mutex_lock(&screen_lock);
	command_warn("%s", line);
	pthread_mutex_unlock(&screen_lock);
}

static void on_progress(void *context, const struct ktr_scan_status *status)
{
	(void)context;
	pthread_mutex_lock(&screen_lock);
	progress_show(status->tally.events, status->permille / 1000.0);
	pthread_mutex_unlock(&screen_lock);
}

static enum command_status run_scan(struct batches *batches,
				    struct ktr_scan *scan,
				    const struct ask_plan *plan,
				    struct ktr_answer *answer,
				    struct ask_result *result)
{
	struct reading *reading = batches->reading;
	char socket[PATH_MAX];
	const char *daemon = context_wanted(reading->call)
				     ? NULL
				     : sole_daemon(&reading->options, socket);
	enum command_status opened;
	int status;

	reading->options.hooks = (struct ktr_view_hooks){ .notice = on_notice };
	opened = daemon != NULL ? COMMAND_OK : open_view(batches);
	if (opened != COMMAND_OK)
		return opened;
	progress_start("reading");
	status = daemon != NULL ? ask_daemon(daemon, &reading->options, plan,
					     answer, result, &reading->error)
				: ask_here(reading, scan, answer, result);
	progress_erase();
	return status == 0 ? COMMAND_OK
			   : command_fail("%s", reading->error.text);
}

/* The context has been chosen already, so only the gaps are left to filter. */
static int copy_times(struct ktr_filter **times,
		      const struct ktr_filter *filter, struct ktr_error *error)
{
	const int64_t since_ns = ktr_filter_since(filter);
	const int64_t until_ns = ktr_filter_until(filter);
	int status = 0;

	if (since_ns != INT64_MIN)
		status = ktr_filter_add(times, "since",
					ktr_time_text(since_ns).text, error);
	if (status == 0 && until_ns != INT64_MAX)
		status = ktr_filter_add(times, "until",
					ktr_time_text(until_ns).text, error);
	return status;
}

static enum command_status get_answer(struct reading *reading,
				      const struct ask_plan *plan,
				      struct ktr_answer *answer,
				      struct ask_result *result)
{
	struct batches batches = { .reading = reading };
	struct ktr_scan_options options = {
		.question = plan->question,
		.terms = plan->terms,
		.term_count = plan->term_count,
		.filter = reading->options.filter,
		.read = read_batches,
		.progress = on_progress,
		.context = &batches,
		.stop = stop_interrupted(),
	};
	struct ktr_filter *times = NULL;
	struct ktr_scan *scan = NULL;
	enum command_status status;
	int code = 0;

	if (context_wanted(reading->call)) {
		code = copy_times(&times, options.filter, &reading->error);
		options.filter = times;
	}
	if (code == 0)
		code = ktr_scan_new(&scan, &options, &reading->error);
	status = code == 0 ? run_scan(&batches, scan, plan, answer, result)
			   : report(reading, code);
	ktr_scan_free(scan);
	repack_free(batches.repack);
	ktr_filter_free(times);
	return status;
}

static enum command_status print_answer(const struct ask_plan *plan,
					const struct ktr_answer *answer,
					struct ask_result *result)
{
	void *message = ktr_message_unpack_within(
		plan->question->answer_type,
		answer->data != NULL ? answer->data : (const uint8_t *)"",
		answer->bytes, UNPACKED_BYTES_MAX);
	struct output output;
	enum command_status status;

	if (message == NULL)
		return command_fail("cannot read the answer; check that ktrd "
				    "runs the same release of ktr");
	result->answer = message;
	status = output_open(&output, NULL);
	if (status == COMMAND_OK) {
		status = plan->print(plan->context, result, &output);
		if (output_close(&output) != COMMAND_OK)
			status = COMMAND_FAILED;
	}
	ktr_message_free(message);
	return status;
}

/* A daemon's answer does not say what it holds, so this asks for no events. */
static void explain(struct reading *reading)
{
	reading->options.count = 0;
	reading->options.filter = reading->filter;
	if (reading->view != NULL ||
	    ktr_view_open(&reading->view, &reading->options, &reading->error) ==
		    0)
		explain_empty(reading->call, reading->view, reading->filter);
}

static enum command_status conclude(struct reading *reading,
				    const struct ask_result *result)
{
	if (result->partial) {
		command_warn("interrupted; the answer is partial");
		return COMMAND_INTERRUPTED;
	}
	if (reading_check_gaps(reading->call, &result->tally) != COMMAND_OK)
		return COMMAND_FAILED;
	if (result->tally.events == 0)
		explain(reading);
	return COMMAND_OK;
}

static enum command_status adjust(struct reading *reading,
				  struct ask_plan *plan,
				  struct ktr_filter **wider)
{
	const int status =
		plan->adjust(plan->context, reading->filter, wider,
			     &plan->terms, &plan->term_count, &reading->error);

	reading->options.filter = *wider;
	return status == 0 ? COMMAND_OK : report(reading, status);
}

enum command_status ask(const struct invocation *call,
			const struct ask_plan *plan)
{
	struct ktr_answer answer = { 0 };
	struct ask_result result = { 0 };
	struct ask_plan adjusted = *plan;
	struct ktr_filter *wider = NULL;
	struct reading reading;
	enum command_status status = reading_prepare(
		&reading, call,
		&(const struct reading_plan){ .count = KTR_VIEW_ALL });

	if (status == COMMAND_OK && plan->adjust != NULL)
		status = adjust(&reading, &adjusted, &wider);
	if (status == COMMAND_OK)
		status = get_answer(&reading, &adjusted, &answer, &result);
	if (status == COMMAND_OK)
		status = print_answer(plan, &answer, &result);
	if (status == COMMAND_OK)
		status = conclude(&reading, &result);
	free(answer.data);
	reading_release(&reading);
	ktr_filter_free(wider);
	return status;
}
