/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl top" ranks call sites by their events. For a live source, the main
 * thread counts while a second thread prints at each interval, so that tables
 * keep coming when no event does. A file or a store is counted to its end and
 * gets one table.
 */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "client/cmd/commands.h"
#include "client/cli/colour.h"
#include "client/cli/pager.h"
#include "client/print/top_table.h"
#include "client/view/reading_verbs.h"
#include "client/view/stop.h"
#include "kernel/user/now.h"
#include "proto/query/source_name.h"
#include "proto/util/value.h"

#define DEFAULT_ROWS 20
#define HEADING_ROWS 2
#define CLEAR_SCREEN "\033[H\033[J"

/* The state that the counting thread and the printing thread share. */
struct top {
	pthread_mutex_t lock; /* protects `table` */
	struct top_table table;
	struct reading reading;
	struct output tables;
	struct pager screen;
	bool redraws;
	uint64_t rows;	     /* 0 for the default */
	uint64_t iterations; /* 0 for no end */
	int64_t interval_ns;
	int stop_pipe[2]; /* closing [1] stops the printing thread */
};

static void print_table(struct top *top, double seconds)
{
	struct top_table_shape shape = { DEFAULT_ROWS, SIZE_MAX, seconds };
	struct winsize size;

	if (top->redraws && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
	    size.ws_row > HEADING_ROWS && size.ws_col > 0) {
		shape.rows = size.ws_row - HEADING_ROWS - 1;
		shape.columns = size.ws_col;
	}
	if (top->rows > 0)
		shape.rows = top->rows;
	pthread_mutex_lock(&top->lock);
	/*
	 * Do not clear the screen before the first event, so that the message
	 * on why there is none stays visible.
	 */
	if (top->redraws && top->table.events > 0)
		ktr_text_add_string(&top->tables.text, CLEAR_SCREEN);
	if (!top->redraws || top->table.events > 0)
		top_table_print(&top->table, &top->tables, &shape);
	pthread_mutex_unlock(&top->lock);
}

/*
 * Waits for one interval. Returns false early if the view has ended or the user
 * has pressed a key.
 */
static bool await_interval(const struct top *top)
{
	struct pollfd ends[] = { { .fd = top->stop_pipe[0], .events = POLLIN },
				 { .fd = top->screen.keyboard,
				   .events = POLLIN } };

	return poll(ends, 2, (int)(top->interval_ns / KTR_NS_PER_MS)) <= 0;
}

static void *print_tables(void *context)
{
	struct top *top = context;
	int64_t since_ns = ktr_os_time_ns(CLOCK_MONOTONIC);

	for (uint64_t done = 0;
	     (top->iterations == 0 || done < top->iterations) &&
	     await_interval(top);
	     done++) {
		const int64_t now_ns = ktr_os_time_ns(CLOCK_MONOTONIC);

		if (done > 0 && !top->redraws)
			ktr_text_add_char(&top->tables.text, '\n');
		print_table(top,
			    (double)(now_ns - since_ns) / KTR_NS_PER_SECOND);
		since_ns = now_ns;
		if (!output_flush(&top->tables))
			break;
	}
	ktr_view_stop(top->reading.view);
	return NULL;
}

static void count_events(struct top *top)
{
	const struct ktr_view_item *item;

	while ((item = reading_next(&top->reading)) != NULL) {
		pthread_mutex_lock(&top->lock);
		top_table_add(&top->table, item, top->reading.live);
		pthread_mutex_unlock(&top->lock);
	}
}

static enum command_status follow(struct top *top)
{
	pthread_t printer;
	int code;

	if (pipe(top->stop_pipe) != 0)
		return command_fail("cannot make a pipe: too many open files");
	top->redraws = colour_terminal(STDOUT_FILENO);
	pager_start(&top->screen, &top->tables, top->redraws);
	pager_read_single_keys(&top->screen);
	code = pthread_create(&printer, NULL, print_tables, top);
	if (code == 0) {
		stop_watch(top->reading.view);
		count_events(top);
		stop_unwatch();
	}
	close(top->stop_pipe[1]);
	if (code == 0)
		pthread_join(printer, NULL);
	close(top->stop_pipe[0]);
	pager_end(&top->screen);
	return code == 0 ? COMMAND_OK
			 : command_fail("cannot start a thread: %s",
					strerror(code));
}

static enum command_status parse_count(const struct invocation *call,
				       const char *name, uint64_t *count)
{
	const char *text = invocation_value(call, name);
	struct ktr_error error;
	uint32_t number;

	if (text == NULL)
		return COMMAND_OK;
	if (ktr_count_parse(text, UINT32_MAX, &number, &error) != 0)
		return command_misuse(call, "--%s: %s", name, error.text);
	*count = number;
	return COMMAND_OK;
}

static enum command_status parse_options(struct top *top,
					 const struct invocation *call)
{
	const char *interval = invocation_value(call, "interval");
	struct ktr_error error;

	if (call->operand_count > 0)
		return command_misuse(
			call, "unexpected '%s' (a source is named with -s)",
			call->operands[0]);
	if (ktr_duration_parse(interval != NULL ? interval : "1s",
			       &top->interval_ns, &error) != 0)
		return command_misuse(call, "--interval: %s", error.text);
	if (top->interval_ns < 10 * KTR_NS_PER_MS ||
	    top->interval_ns > KTR_NS_PER_HOUR)
		return command_misuse(call, "--interval: give from 10ms to 1h");
	if (parse_count(call, "rows", &top->rows) != COMMAND_OK)
		return COMMAND_USAGE;
	return parse_count(call, "iterations", &top->iterations);
}

static bool any_source_is_live(const struct invocation *call)
{
	bool live = ktr_name_is_live(call->source);

	for (size_t i = 1; i < call->source_count; i++)
		live |= ktr_name_is_live(call->sources[i]);
	return live;
}

static enum command_status top_run(const struct invocation *call)
{
	static struct top top = { .lock = PTHREAD_MUTEX_INITIALIZER };
	const bool live = invocation_value(call, "once") == NULL &&
			  any_source_is_live(call);
	const struct reading_plan plan = { .count = live ? KTR_VIEW_ENTRIES
							 : KTR_VIEW_ALL,
					   .follow = live };
	enum command_status status = parse_options(&top, call), closing;

	if (live)
		stop_prepare();
	if (status == COMMAND_OK)
		status = reading_open(&top.reading, call, &plan);
	if (status != COMMAND_OK)
		return status;
	status = output_open(&top.tables, NULL);
	if (status == COMMAND_OK) {
		if (live) {
			status = follow(&top);
		} else {
			count_events(&top);
			print_table(&top, 0);
		}
		if (output_close(&top.tables) != COMMAND_OK)
			status = COMMAND_FAILED;
	}
	ktr_aggregate_free(&top.table.aggregate);
	closing = reading_close(&top.reading);
	return status != COMMAND_OK ? status : closing;
}

static const struct command_option top_options[] = {
	{ "interval", 'd', "DURATION", "the time between tables (1s)" },
	{ "iterations", 'n', "N", "exit after so many tables" },
	{ "rows", 0, "N", "list so many sites (a screenful, or 20)" },
	{ "once", 0, NULL, "one table of all that is held, as for files" },
	{ 0 },
};

const struct command top_command = {
	.name = "top",
	.usage = "[-d DURATION] [-n N] [--rows N] [--once]",
	.summary = "rank the busiest call sites, live",
	.details = "Counts events by call site, starting with those that show\n"
		   "would print. On a terminal it redraws, and any key quits.\n"
		   "A store or a file gets one table of all that it holds.\n",
	.examples = "ktrctl top\n"
		    "ktrctl -s /dev/ktr top --class lock -d 5s\n"
		    "ktrctl -s trace.ktr top\n",
	.options = top_options,
	.reads = true,
	.run = top_run,
};
