/* SPDX-License-Identifier: BSD-2-Clause */
#include "client/reading.h"

#include <inttypes.h>

#include "client/explain.h"
#include "proto/flow/filter.h"

static enum command_status make_filter(struct reading *reading)
{
	const struct invocation *call = reading->call;

	for (size_t i = 0; i < call->option_count; i++) {
		const char *key = call->options[i].option->name;

		if (ktr_filter_is_key(key) &&
		    ktr_filter_add(&reading->filter, key,
				   call->options[i].value,
				   &reading->error) != 0)
			return command_misuse(call, "--%s: %s", key,
					      reading->error.text);
	}
	return COMMAND_OK;
}

static void explain_once(struct reading *reading)
{
	const struct ktr_view_facts *facts = ktr_view_facts(reading->view);

	if (!reading->explained && facts->shown.events == 0)
		explain_empty(reading->call, facts, reading->filter != NULL);
	reading->explained = true;
}

static int on_idle(void *context)
{
	struct reading *reading = context;

	if (!output_flush(&reading->output))
		return -reading->output.failure;
	if (reading->options.follow && reading->view != NULL &&
	    ktr_view_facts(reading->view)->recorded == 0)
		explain_once(reading);
	return 0;
}

static void on_notice(void *context, const char *line)
{
	struct reading *reading = context;

	output_flush(&reading->output);
	command_warn("%s", line);
}

enum command_status reading_open(struct reading *reading,
				 const struct invocation *call,
				 const struct reading_plan *plan)
{
	enum command_status status;

	*reading = (struct reading){ .call = call };
	if (output_check_apart(plan->output_path, call->source) != COMMAND_OK)
		return COMMAND_FAILED;
	status = make_filter(reading);
	reading->options = (struct ktr_view_options){
		.source = call->source,
		.tls = call->tls,
		.filter = reading->filter,
		.count = plan->count,
		.newest_first = plan->newest_first,
		.follow = plan->follow,
		.as_ring = plan->as_ring,
		.hooks = { on_idle, on_notice, reading },
	};
	if (status == COMMAND_OK &&
	    ktr_view_open(&reading->view, &reading->options, &reading->error))
		status = command_fail("%s", reading->error.text);
	/* Last, so that a mistake elsewhere leaves an existing file alone. */
	if (status == COMMAND_OK)
		status = output_open(&reading->output, plan->output_path);
	if (status != COMMAND_OK) {
		ktr_view_close(reading->view);
		ktr_filter_free(reading->filter);
	}
	return status;
}

static enum command_status conclude(struct reading *reading)
{
	const struct ktr_tally *shown = &ktr_view_facts(reading->view)->shown;

	if (reading->result < 0)
		return command_fail("%s", reading->error.text);
	if (invocation_value(reading->call, "strict") != NULL &&
	    (shown->gaps > 0 || shown->unknown_gaps > 0))
		return command_fail("--strict: the output has gaps; events "
				    "lost: %" PRIu64 "%s",
				    shown->lost,
				    shown->unknown_gaps ? " or more" : "");
	if (!reading->options.follow)
		explain_once(reading);
	return COMMAND_OK;
}

enum command_status reading_close(struct reading *reading)
{
	enum command_status status = output_close(&reading->output);

	if (reading->output.failure == 0)
		status = conclude(reading);
	ktr_view_close(reading->view);
	ktr_filter_free(reading->filter);
	return status;
}
