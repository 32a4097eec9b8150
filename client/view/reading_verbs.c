/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The command line's options become a filter and a view. The view's hooks flush
 * the output before a wait or a notice, so that a follower sees events at once
 * and messages appear in their place among them.
 */
#include "client/view/reading_verbs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "client/cli/progress.h"
#include "client/view/boots.h"
#include "client/view/explain.h"
#include "client/view/known_classes.h"
#include "client/view/known_fields.h"
#include "client/view/stamp_time.h"
#include "kernel/core/slice.h"
#include "proto/filter/filter.h"
#include "proto/util/value.h"

/* Shorter numbers are more likely mistakes than stamps. */
#define STAMP_DIGITS_MIN 5

/* Points *value to `buffer`, with a time in place of a stamp that it starts
 * with. */
static int replace_stamp(struct reading *reading, const char *key,
			 const char **value, char *buffer, size_t bytes)
{
	const char *comma = strchrnul(*value, ',');
	const struct ktr_slice digits =
		ktr_slice_trimmed(*value, (size_t)(comma - *value));
	uint64_t stamp;
	int64_t time_ns;
	int found;

	if ((strcmp(key, "since") != 0 && strcmp(key, "until") != 0 &&
	     strcmp(key, "around") != 0) ||
	    digits.bytes < STAMP_DIGITS_MIN ||
	    ktr_slice_number(digits, 10, &stamp) != 0)
		return 0;
	found = stamp_time_find(&reading->options, stamp, &time_ns,
				&reading->error);
	if (found <= 0)
		return found;
	snprintf(buffer, bytes, "%s%s", ktr_time_text(time_ns).text, comma);
	*value = buffer;
	return 0;
}

/* Looks in the source for the classes and the fields that the command names. */
static enum command_status check_names(const struct reading *reading)
{
	const struct invocation *call = reading->call;

	for (size_t i = 0; i < call->option_count; i++)
		if (strcmp(call->options[i].option->name, "class") == 0)
			known_classes_note(call, call->options[i].value,
					   reading->options.follow);
	return known_fields_check(call, &reading->options);
}

static enum command_status make_filter(struct reading *reading)
{
	const struct invocation *call = reading->call;
	int64_t boots[KTR_FILTER_PAIRS_MAX];
	size_t boot_count = 0;

	for (size_t i = 0; i < call->option_count; i++) {
		const char *key = call->options[i].option->name;
		const char *value = call->options[i].value;
		char time[KTR_FILTER_VALUE_MAX + 1];

		if (replace_stamp(reading, key, &value, time, sizeof(time)) !=
		    0)
			return command_fail("%s", reading->error.text);
		if (strcmp(key, "boot") == 0 &&
		    boot_count < KTR_FILTER_PAIRS_MAX &&
		    boots_parse_number(value, &boots[boot_count]))
			boot_count++;
		else if (ktr_filter_is_key(key) &&
			 ktr_filter_add(&reading->filter, key, value,
					&reading->error) != 0)
			return command_misuse(
				call, "--%s: %s%s", key, reading->error.text,
				strcmp(key, "boot") == 0
					? ", or a number such as -1"
					: "");
	}
	if (boot_count > 0 &&
	    boots_choose(&reading->filter, &reading->options, boots, boot_count,
			 &reading->error) != 0)
		return command_fail("%s", reading->error.text);
	reading->options.filter = reading->filter;
	return reading->options.follow ? COMMAND_OK : check_names(reading);
}

enum command_status reading_parse_count(const struct invocation *call,
					uint64_t *count)
{
	const char *text = invocation_value(call, "lines");

	if (text == NULL)
		return COMMAND_OK;
	if (strcasecmp(text, "all") == 0)
		*count = KTR_VIEW_ALL;
	else if (*text != '\0' && text[strspn(text, "0123456789")] == '\0')
		*count = strtoull(text, NULL, 10);
	else
		return command_misuse(call, "-n: '%s' is not a number or 'all'",
				      text);
	if (*count >= KTR_VIEW_ENTRIES)
		*count = KTR_VIEW_ALL;
	return COMMAND_OK;
}

static void explain_once(struct reading *reading)
{
	const struct ktr_view_status *view_status =
		ktr_view_status(reading->view);

	if (!reading->explained && view_status->shown.events == 0)
		explain_empty(reading->call, reading->view, reading->filter);
	reading->explained = true;
}

static int on_idle(void *context)
{
	struct reading *reading = context;

	reading->live = true;
	if (!output_flush(&reading->output))
		return -reading->output.failure;
	if (reading->options.follow && reading->view != NULL &&
	    ktr_view_status(reading->view)->recorded == 0)
		explain_once(reading);
	return 0;
}

static void on_notice(void *context, const char *line)
{
	struct reading *reading = context;

	output_flush(&reading->output);
	command_warn("%s", line);
}

/* Shows the share of events read or, where a filter hides that, of the time. */
void reading_progress(const struct reading *reading)
{
	const struct ktr_view_status *view_status =
		ktr_view_status(reading->view);
	const struct ktr_tally *shown = &view_status->shown;
	double share = -1;

	if (reading->filter == NULL && view_status->recorded > 0)
		share = (double)(shown->events + shown->lost) /
			(double)view_status->recorded;
	else if (reading->reached_ns > view_status->first_ns &&
		 reading->reached_ns <= view_status->last_ns)
		share = (double)(reading->reached_ns - view_status->first_ns) /
			(double)(view_status->last_ns - view_status->first_ns);
	progress_show(shown->events, share);
}

static void on_advanced(void *context, int64_t time_ns)
{
	struct reading *reading = context;

	reading->reached_ns = time_ns;
	reading_progress(reading);
}

enum command_status reading_prepare(struct reading *reading,
				    const struct invocation *call,
				    const struct reading_plan *plan)
{
	const char *rate = invocation_value(call, "clock-rate");

	*reading = (struct reading){ .call = call };
	for (size_t i = 0; i < call->source_count; i++)
		if (output_check_apart(plan->output_path, call->sources[i]) !=
		    COMMAND_OK)
			return COMMAND_FAILED;
	reading->options = (struct ktr_view_options){
		.source = call->source,
		.more_sources = call->sources + 1,
		.tls = call->tls,
		.count = plan->count,
		.newest_first = plan->newest_first,
		.follow = plan->follow,
		.as_ring = plan->as_ring,
		.every_stream = plan->every_stream,
		.in_order = plan->in_order,
		.windows = invocation_value(call, "windows") != NULL,
		.hooks = { on_idle, on_notice, on_advanced,
			   .context = reading },
	};
	if (rate != NULL && ktr_rate_parse(rate, &reading->options.clock_hz,
					   &reading->error) != 0)
		return command_misuse(call, "--clock-rate: %s",
				      reading->error.text);
	return make_filter(reading);
}

void reading_release(struct reading *reading)
{
	ktr_view_close(reading->view);
	context_free(reading->context);
	ktr_filter_free(reading->filter);
}

enum command_status reading_open(struct reading *reading,
				 const struct invocation *call,
				 const struct reading_plan *plan)
{
	enum command_status status = reading_prepare(reading, call, plan);

	if (status == COMMAND_OK && context_wanted(call))
		status = context_open(&reading->context, &reading->view, call,
				      &reading->options);
	else if (status == COMMAND_OK &&
		 ktr_view_open(&reading->view, &reading->options,
			       &reading->error))
		status = command_fail("%s", reading->error.text);
	/* A follower checks once it is open, so that it misses no event. */
	if (status == COMMAND_OK && plan->follow)
		status = check_names(reading);
	/* Open the output last, so that a mistake leaves an old file alone. */
	if (status == COMMAND_OK)
		status = output_open(&reading->output, plan->output_path);
	/* The reader of a pipe may be using the terminal too. */
	if (status == COMMAND_OK && plan->doing != NULL &&
	    output_is_file(&reading->output))
		progress_start(plan->doing);
	if (status != COMMAND_OK)
		reading_release(reading);
	return status;
}

enum command_status reading_check_gaps(const struct invocation *call,
				       const struct ktr_tally *shown)
{
	if (invocation_value(call, "strict") == NULL ||
	    (shown->gaps == 0 && shown->unknown_gaps == 0))
		return COMMAND_OK;
	return command_fail(
		"--strict: the output has gaps; events lost: %" PRIu64 "%s",
		shown->lost, shown->unknown_gaps ? " or more" : "");
}

/* Gives the exit status of a reading whose output was written in full. */
static enum command_status conclude(struct reading *reading)
{
	const struct ktr_tally *shown = &ktr_view_status(reading->view)->shown;

	if (reading->result < 0)
		return command_fail("%s", reading->error.text);
	if (reading_check_gaps(reading->call, shown) != COMMAND_OK)
		return COMMAND_FAILED;
	if (!reading->options.follow)
		explain_once(reading);
	return COMMAND_OK;
}

enum command_status reading_close(struct reading *reading)
{
	enum command_status status = output_close(&reading->output);

	progress_erase();
	if (reading->output.failure == 0)
		status = conclude(reading);
	reading_release(reading);
	return status;
}
