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
#include "client/view/stop.h"
#include "proto/query/scan.h"
#include "proto/query/source_name.h"
#include "proto/util/paths.h"

/* The memory that a daemon's answer may take when it is unpacked. */
#define UNPACKED_BYTES_MAX (16 * KTR_ANSWER_BYTES_MAX)

/* Notices come from a scan's threads, and erase the progress line. */
static pthread_mutex_t screen_lock = PTHREAD_MUTEX_INITIALIZER;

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

static int read_view(void *context, struct ktr_batch_queue *out,
		     struct ktr_error *error)
{
	return ktr_view_batches(((struct reading *)context)->view, out, error);
}

static int ask_here(struct reading *reading, struct ktr_scan *scan,
		    struct ktr_answer *answer, struct ask_result *result)
{
	const struct ktr_scan_status *scanned = ktr_scan_status(scan);
	const struct ktr_view_status *source;
	int status = ktr_view_open(&reading->view, &reading->options,
				   &reading->error);

	if (status != 0)
		return status;
	source = ktr_view_status(reading->view);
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

static enum command_status get_answer(struct reading *reading,
				      const struct ask_plan *plan,
				      struct ktr_answer *answer,
				      struct ask_result *result)
{
	const struct ktr_scan_options options = {
		.question = plan->question,
		.terms = plan->terms,
		.term_count = plan->term_count,
		.filter = reading->options.filter,
		.read = read_view,
		.progress = on_progress,
		.context = reading,
		.stop = stop_interrupted(),
	};
	char socket[PATH_MAX];
	const char *daemon = sole_daemon(&reading->options, socket);
	struct ktr_scan *scan = NULL;
	int status = ktr_scan_new(&scan, &options, &reading->error);

	if (status == -EINVAL)
		return command_misuse(reading->call, "%s", reading->error.text);
	reading->options.for_scan = true;
	reading->options.hooks = (struct ktr_view_hooks){ .notice = on_notice };
	progress_start("reading");
	if (status == 0)
		status = daemon != NULL
				 ? ask_daemon(daemon, &reading->options, plan,
					      answer, result, &reading->error)
				 : ask_here(reading, scan, answer, result);
	progress_erase();
	ktr_scan_free(scan);
	return status == 0 ? COMMAND_OK
			   : command_fail("%s", reading->error.text);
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
	if (status == -EINVAL)
		return command_misuse(reading->call, "%s", reading->error.text);
	return ktr_request_failure(status, &reading->error) == 0
		       ? COMMAND_OK
		       : command_fail("%s", reading->error.text);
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
