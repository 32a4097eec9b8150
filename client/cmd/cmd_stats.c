/* SPDX-License-Identifier: BSD-2-Clause */
/* "ktrctl stats" counts events in groups, and sums up one field of each group.
 */
#include <string.h>

#include "client/cmd/commands.h"
#include "client/print/stats_table.h"
#include "client/view/context.h"
#include "proto/query/stats.h"

/* Those before "json" are terms of the question. */
static const struct command_option stats_options[] = {
	{ "by", 0, "FIELD,...", "a row for each value of these fields" },
	{ "of", 0, "FIELD", "add this field's sum, extremes and percentiles" },
	{ "hist", 0, NULL, "draw histograms of --of, or else the counts" },
	{ "every", 0, "DURATION", "separate rows for each such interval" },
	{ "json", 0, NULL, "print an object for each row" },
	CONTEXT_OPTIONS,
	{ 0 },
};

static bool is_term(const struct command_option *option)
{
	for (size_t i = 0; strcmp(stats_options[i].name, "json") != 0; i++)
		if (option == &stats_options[i])
			return true;
	return false;
}

static enum command_status print(void *context, const struct ask_result *result,
				 struct output *output)
{
	return stats_print(result, *(const bool *)context, output);
}

static enum command_status stats_run(const struct invocation *call)
{
	struct ktr_term terms[KTR_QUESTION_TERMS_MAX];
	bool json = invocation_value(call, "json") != NULL;
	struct ask_plan plan = { .question = &ktr_stats_question,
				 .terms = terms,
				 .print = print,
				 .context = &json };

	if (call->operand_count > 0)
		return command_misuse(
			call, "unexpected '%s' (a source is named with -s)",
			call->operands[0]);
	for (size_t i = 0; i < call->option_count; i++) {
		const struct given_option *given = &call->options[i];

		if (!is_term(given->option))
			continue;
		if (plan.term_count == KTR_QUESTION_TERMS_MAX)
			return command_misuse(call, "give --%s only once",
					      given->option->name);
		terms[plan.term_count++] =
			(struct ktr_term){ given->option->name, given->value };
	}
	return ask(call, &plan);
}

const struct command stats_command = {
	.name = "stats",
	.usage = "[--by FIELD,...] [--of FIELD] [--hist] [--every DURATION]",
	.summary = "count events in groups, with sums and percentiles",
	.details = "A FIELD is a name such as the fd of \"fd=%d\", arg0 and so "
		   "on,\n"
		   "or host, comm, pid, tid, cpu, class, site or message.\n"
		   "Percentiles are within 1%, and all else is exact.\n",
	.examples = "ktrctl stats --by host,site --since -1h\n"
		    "ktrctl stats --by peer --of bytes --hist\n"
		    "ktrctl -s trace.ktr stats --grep timeout --every 1m\n",
	.options = stats_options,
	.reads = true,
	.run = stats_run,
};
