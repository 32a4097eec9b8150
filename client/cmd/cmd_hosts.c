/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl hosts" prints a row for each host. A store whose daemon runs, and the
 * local sources, are answered by that daemon, which knows more than the files.
 */
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "client/cmd/commands.h"
#include "client/cmd/hosts.h"
#include "proto/net/message.h"

static size_t screen_columns(void)
{
	struct winsize size = { 0 };

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0)
		return HOSTS_COLUMNS_MAX;
	return MIN(MAX(size.ws_col, HOSTS_COLUMNS_MIN), HOSTS_COLUMNS_MAX);
}

static int ask_daemon(struct host_list *list, const struct invocation *call,
		      const struct ktr_filter *filter, struct ktr_error *error)
{
	const char *globs[KTR_FILTER_PAIRS_MAX + 1] = { 0 };
	struct control control;
	int result =
		control_open_daemon(&control, call->source, call->tls, error);

	if (result != 0)
		return result;
	for (size_t i = 0; i < ktr_filter_count(filter); i++)
		globs[i] = ktr_filter_value(filter, i);
	result = host_list_ask(list, &control, globs, error);
	control_close(&control);
	return result;
}

/* Moves the rows that pass the filter. */
static void take_rows(struct host_list *list, struct host_list *from,
		      const struct ktr_filter *filter)
{
	*list = (struct host_list){ .rows = from->rows,
				    .now_ns = from->now_ns };
	for (size_t i = 0; i < from->count; i++)
		if (ktr_filter_origin(filter, from->rows[i]->name))
			list->rows[list->count++] = from->rows[i];
		else
			ktr_message_free(from->rows[i]);
	*from = (struct host_list){ 0 };
}

static int gather(struct host_list *list, bool *live,
		  const struct invocation *call,
		  const struct ktr_filter *filter, struct ktr_error *error)
{
	struct presence presence;
	int result = 0;

	*live = true;
	if (call->source != NULL &&
	    ktr_name_probe(call->source) == KTR_NAME_IS_DAEMON)
		return ask_daemon(list, call, filter, error);
	presence_learn(&presence, call->source, call->tls);
	*live = presence.answered || presence.cluster || presence.live_rings;
	if (presence.answered && !presence.of_folder)
		take_rows(list, &presence.hosts, filter);
	else
		result = hosts_read(list, call, filter, &presence, error);
	presence_free(&presence);
	return result;
}

static enum command_status show(const struct invocation *call,
				const struct ktr_filter *filter)
{
	struct hosts_format format = { .json = invocation_value(call, "json"),
				       .columns = screen_columns() };
	enum command_status status = COMMAND_OK;
	struct host_list list = { 0 };
	struct ktr_error error;
	struct output output;

	if (gather(&list, &format.live, call, filter, &error) != 0) {
		status = command_fail("%s", error.text);
	} else if (list.count == 0) {
		command_warn(filter != NULL
				     ? "no host matches; leave --host out to "
				       "list those that you may see"
				     : "there is no host to list; name a "
				       "collector or a store with -s, or see "
				       "'ktrctl status' on a sender");
	} else if ((status = output_open(&output, NULL)) == COMMAND_OK) {
		const int result = hosts_print(&output, &list, &format);

		status = output_close(&output);
		if (result != 0)
			status = command_fail("out of memory");
	}
	host_list_free(&list);
	return status;
}

static enum command_status hosts_run(const struct invocation *call)
{
	enum command_status status = COMMAND_OK;
	struct ktr_filter *filter = NULL;
	struct ktr_error error;

	if (call->operand_count > 0)
		return command_misuse(call,
				      "unexpected '%s' (a source is named with "
				      "-s, and hosts with --host)",
				      call->operands[0]);
	for (size_t i = 0; status == COMMAND_OK && i < call->option_count; i++)
		if (strcmp(call->options[i].option->name, "host") == 0 &&
		    ktr_filter_add(&filter, "host", call->options[i].value,
				   &error) != 0)
			status = command_misuse(call, "--host: %s", error.text);
	if (status == COMMAND_OK)
		status = show(call, filter);
	ktr_filter_free(filter);
	return status;
}

static const struct command_option hosts_options[] = {
	{ "host", 0, "GLOB", "only these hosts" },
	{ "json", 0, NULL, "print an object a line" },
	{ 0 },
};

const struct command hosts_command = {
	.name = "hosts",
	.usage = "[--host GLOB] [--json]",
	.summary = "list a fleet's hosts, those that need attention first",
	.details =
		"A row has a host's state, its mask and rules, its events a\n"
		"second, lost events, backlog, version, the time left on its\n"
		"certificate, and its last unclean end. What needs attention\n"
		"is said under the row.\n",
	.examples =
		"ktrctl -s tls://collector --tls me.tls hosts\n"
		"ktrctl hosts --json | jq -r 'select(.connected | not).host'\n",
	.options = hosts_options,
	.run = hosts_run,
};
