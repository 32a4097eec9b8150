/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The triggers are a consumer of the main hub and a producer of their own.
 * Batches gather in an inbox while a worker takes a step of the cutter; between
 * steps the loop admits the output, takes up a new configuration and plans any
 * freeze.
 */
#include "daemon/trigger/windows.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/hub/hub.h"
#include "daemon/trigger/freeze.h"
#include "daemon/trigger/window_cutter.h"
#include "daemon/trigger/window_replay.h"
#include "kernel/user/now.h"
#include "proto/net/timing.h"
#include "proto/store/layout.h"

/* A step that would only expire batches is put off by this long. */
#define TICK_MIN_MS 20
/* Unless a trigger freezes, batches gather for a step, to wake a worker less.
 */
#define GATHER_MS 100
#define GATHER_BYTES ((size_t)256 * 1024)
/* The most bytes of one host's cursors for what the inbox had no room for. */
#define MISSED_BYTES_MAX ((size_t)4 * 1024 * 1024)
/* The most bytes of answers to polls that wait for a step. */
#define ANSWERS_BYTES_MAX ((size_t)1024 * 1024)

/* One reading of the configuration. */
struct settings {
	struct triggers triggers;
	size_t memory_bytes;
	bool freezes;
	bool polls;	   /* a trigger watches spans or ends */
	const char *store; /* NULL unless the main store gets every batch */
};

struct windows_status {
	const struct triggers *triggers;
	struct trigger_counts counts[TRIGGERS_MAX];
	uint64_t unexamined; /* events that no trigger tested */
};

struct windows {
	struct windows_status status;
	struct context context; /* with the windows' own hub */
	struct hub *main_hub;
	struct subscribers *subscribers;
	struct hub_consumer consumer;
	struct hub_producer producer;
	struct log_limit warnings;
	struct settings *settings;
	/* These wait until the cutter is free to take them. */
	struct settings *next_settings;
	struct settings *prepared_settings;
	struct ktr_batch_queue inbox;
	struct ktr_ledger_set missed; /* follows the inbox, as gaps */
	/* The answers to polls, and whether one was made: see the step. */
	struct ktr_batch_queue caught_up, behind;
	bool polled;
	struct event *poll_timer;
	struct event *tick;
	struct freeze *freeze;
	bool paused; /* output waits, as the windows' store is full */
	void (*stopped)(void *context);
	void *stopped_context;
	struct job job;
	bool working; /* a worker has `cutter` and `step` */
	struct window_cutter *cutter;
	struct window_cutter_step step;
	/* The storage for windows_report. */
	Ktr__Pb__TriggerStatus reports[TRIGGERS_MAX];
	Ktr__Pb__TriggerStatus *report_list[TRIGGERS_MAX];
};

static void settings_free(struct settings *settings)
{
	if (settings != NULL)
		triggers_clear(&settings->triggers);
	free(settings);
}

static void learn_streams(struct windows *windows, bool replayed)
{
	const struct hub *hub = windows->main_hub;
	const char *origin;

	for (size_t i = 0; (origin = hub_origin(hub, i)) != NULL; i++)
		window_cutter_learn_streams(windows->cutter, origin,
					    hub_ledger(hub, origin),
					    ktr_os_now_ms(), replayed);
}

/* A trigger that keeps its name keeps its counts. */
static void adopt_settings(struct windows *windows)
{
	struct windows_status *status = &windows->status;
	const struct triggers *next = &windows->next_settings->triggers;
	struct trigger_counts counts[TRIGGERS_MAX] = { 0 };

	for (size_t i = 0;
	     status->triggers != NULL && i < status->triggers->count; i++)
		for (size_t j = 0; j < next->count; j++)
			if (strcmp(status->triggers->list[i].name,
				   next->list[j].name) == 0)
				counts[j] = status->counts[i];
	memcpy(status->counts, counts, sizeof(counts));
	status->triggers = next;
	window_cutter_configure(windows->cutter, next,
				windows->next_settings->memory_bytes,
				windows->next_settings->store);
	if (windows->settings != NULL && !windows->settings->polls)
		learn_streams(windows, false);
	if (!windows->next_settings->polls)
		event_del(windows->poll_timer);
	else if (!evtimer_pending(windows->poll_timer, NULL))
		ktr_timer_start(windows->poll_timer, WINDOW_CUTTER_POLL_MS);
	settings_free(windows->settings);
	windows->settings = windows->next_settings;
	windows->next_settings = NULL;
}

static void add_counts(struct windows *windows)
{
	for (size_t i = 0; i < TRIGGERS_MAX; i++) {
		const struct trigger_counts *more = &windows->step.counts[i];
		struct trigger_counts *sum = &windows->status.counts[i];

		sum->matches += more->matches;
		sum->windows += more->windows;
		sum->suppressed += more->suppressed;
		if (more->matches > 0)
			sum->last_ns = more->last_ns;
	}
	memset(windows->step.counts, 0, sizeof(windows->step.counts));
}

/*
 * Admits the cutter's output as there is room, since a window can be larger
 * than the store's queue. A shutdown blocks for room instead.
 */
static void deliver(struct windows *windows)
{
	struct ktr_queued_batch *queued;

	while ((!windows->paused || windows->stopped != NULL) &&
	       (queued = ktr_batch_queue_pop(&windows->step.out)) != NULL) {
		if (windows->paused)
			hub_flush(windows->context.hub);
		if (queued->batch == NULL)
			log_limited(&windows->warnings, "%s", queued->text);
		else if (hub_admit(windows->context.hub, &windows->producer,
				   queued->text, queued->batch, 0) != 0)
			log_limited(&windows->warnings,
				    "part of a window of %s becomes a gap",
				    queued->text);
		ktr_queued_batch_free(queued);
	}
}

/* Delivers the last step's output, and starts the next step if one is due. */
static void advance(struct windows *windows)
{
	struct window_cutter_step *step = &windows->step;
	void (*stopped)(void *context) = windows->stopped;
	const int64_t time_ms = ktr_os_now_ms();

	if (windows->working)
		return;
	if (windows->next_settings != NULL)
		adopt_settings(windows);
	deliver(windows);
	if (step->last && stopped != NULL) {
		hub_flush(windows->context.hub);
		windows->stopped = NULL;
		stopped(windows->stopped_context);
	}
	if (step->last || step->out.first != NULL)
		return;
	if (windows->inbox.first == NULL && windows->caught_up.first == NULL &&
	    !windows->polled && stopped == NULL && time_ms < step->next_ms) {
		if (step->next_ms < INT64_MAX)
			ktr_timer_start(
				windows->tick,
				(unsigned int)(step->next_ms - time_ms) +
					TICK_MIN_MS);
		return;
	}
	ktr_batch_queue_move(&step->in, &windows->inbox, SIZE_MAX);
	if (ktr_ledger_set_as_lost(&windows->missed, KTR_LOSS_BACKLOG,
				   &step->in) == 0)
		ktr_ledger_set_clear(&windows->missed);
	ktr_batch_queue_move(&step->caught_up, &windows->caught_up, SIZE_MAX);
	ktr_batch_queue_move(&step->behind, &windows->behind, SIZE_MAX);
	step->polled = windows->polled;
	windows->polled = false;
	step->now_ms = time_ms;
	step->last = stopped != NULL;
	windows->working = true;
	workers_submit(windows->context.workers, &windows->job);
}

static void step_run(void *context)
{
	struct windows *windows = context;

	window_cutter_step(windows->cutter, &windows->step);
}

static void step_done(void *context)
{
	struct windows *windows = context;

	windows->working = false;
	add_counts(windows);
	if (windows->step.freezer != NULL)
		freeze_plan(windows->freeze, windows->step.freezer,
			    windows->step.freezer_ns);
	windows->step.freezer = NULL;
	event_active(windows->tick, 0, 0);
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	advance(context);
}

/* Once even gaps fill the inbox, each stream's are joined into one. */
static void queue_gap(struct windows *windows, const char *origin,
		      const struct ktr_batch *batch)
{
	const struct ktr_ledger *missed =
		ktr_ledger_set_find(&windows->missed, origin);
	struct ktr_batch *gap;

	if (windows->inbox.bytes < 2 * WINDOWS_INBOX_BYTES &&
	    ktr_batch_as_lost(&gap, batch, KTR_LOSS_BACKLOG) == 0 &&
	    ktr_batch_queue_add(&windows->inbox, origin, gap) == 0)
		return;
	if (missed == NULL || ktr_ledger_bytes(missed) < MISSED_BYTES_MAX ||
	    ktr_ledger_find(missed, batch->stream.id) != NULL)
		(void)ktr_ledger_set_note(&windows->missed, origin, batch);
}

static void on_batch(void *context, const char *origin, struct ktr_batch *batch)
{
	struct windows *windows = context;
	const struct settings *settings = windows->next_settings != NULL
						  ? windows->next_settings
						  : windows->settings;

	if (settings->triggers.count == 0)
		return;
	if (settings->freezes || windows->inbox.bytes >= GATHER_BYTES)
		event_active(windows->tick, 0, 0);
	else if (windows->inbox.first == NULL)
		ktr_timer_start(windows->tick, GATHER_MS);
	if (windows->inbox.bytes < WINDOWS_INBOX_BYTES &&
	    ktr_batch_queue_add(&windows->inbox, origin,
				ktr_batch_ref(batch)) == 0)
		return;
	windows->status.unexamined += batch->tally.events;
	log_limited(&windows->warnings,
		    "the triggers cannot keep up, and miss events of %s; give "
		    "them cheaper filters than grep",
		    origin);
	queue_gap(windows, origin, batch);
}

static void on_answer(void *context, const char *origin, bool caught_up)
{
	struct windows *windows = context;
	struct ktr_batch_queue *answers =
		caught_up ? &windows->caught_up : &windows->behind;

	if (!windows->settings->polls || answers->bytes >= ANSWERS_BYTES_MAX)
		return;
	if (caught_up && answers->first == NULL && windows->inbox.first == NULL)
		ktr_timer_start(windows->tick, GATHER_MS);
	(void)ktr_batch_queue_notice(answers, origin);
}

/* This host's own events wait nowhere, unless the hub has paused its inputs. */
static void on_poll_timer(evutil_socket_t fd, short what, void *context)
{
	struct windows *windows = context;

	(void)fd;
	(void)what;
	windows->polled = true;
	hub_poll(windows->main_hub);
	on_answer(windows, windows->context.name,
		  !hub_is_full(windows->main_hub));
	ktr_timer_start(windows->tick, GATHER_MS);
	ktr_timer_start(windows->poll_timer, WINDOW_CUTTER_POLL_MS);
}

static void on_pressure(void *context, bool full)
{
	struct windows *windows = context;

	windows->paused = full;
	event_active(windows->tick, 0, 0);
}

/* The triggers keep nothing that waits for a commit. */
static void on_settled(void *context, const struct hub_commit *commit)
{
	(void)context;
	(void)commit;
}

static struct ktr_store_limits limits_of(const struct config *config)
{
	return (struct ktr_store_limits){ .rotate_bytes = config->rotate_bytes,
					  .rotate_ns = config->rotate_ns,
					  .max_bytes = config->windows_bytes,
					  .max_ns = config->windows_ns };
}

int windows_prepare(struct windows *windows, const struct config *config,
		    struct ktr_error *error)
{
	struct settings *settings = calloc(1, sizeof(*settings));

	if (settings == NULL ||
	    triggers_copy(&settings->triggers, &config->triggers, error) != 0) {
		settings_free(settings);
		return ktr_fail_memory(error);
	}
	settings->memory_bytes = config->windows_memory_bytes;
	for (size_t i = 0; i < settings->triggers.count; i++) {
		settings->freezes |= settings->triggers.list[i].freeze;
		settings->polls |=
			settings->triggers.list[i].kind != TRIGGER_EVENT;
	}
	if (hub_store(windows->main_hub) != NULL &&
	    config->store_filter == NULL)
		settings->store = ktr_store_path(hub_store(windows->main_hub));
	settings_free(windows->prepared_settings);
	windows->prepared_settings = settings;
	return 0;
}

void windows_commit(struct windows *windows, const struct config *config)
{
	const struct ktr_store_limits limits = limits_of(config);

	if (windows == NULL || windows->prepared_settings == NULL)
		return;
	settings_free(windows->next_settings);
	windows->next_settings = windows->prepared_settings;
	windows->prepared_settings = NULL;
	if (!windows->working)
		adopt_settings(windows);
	hub_configure(windows->context.hub, &limits);
}

bool windows_wanted(const struct config *config)
{
	char path[PATH_MAX];

	return config->triggers.count > 0 ||
	       (config->store != NULL &&
		ktr_layout_join(path, config->store, KTR_LAYOUT_WINDOWS) == 0 &&
		access(path, F_OK) == 0);
}

static int open_store(struct windows *windows, const struct config *config,
		      struct ktr_error *error)
{
	const struct ktr_store_limits limits = limits_of(config);
	struct hub *hub = windows->context.hub;
	struct ktr_error why = { "" };
	char path[PATH_MAX];
	const char *origin;
	int status;

	if (ktr_layout_join(path, ktr_store_path(hub_store(windows->main_hub)),
			    KTR_LAYOUT_WINDOWS) != 0)
		return ktr_fail(error, -ENAMETOOLONG,
				"the store's path is too long");
	status = hub_open_store(hub, path, &limits, false, error);
	for (size_t i = 0; status == 0 && (origin = hub_origin(hub, i)) != NULL;
	     i++)
		if (window_cutter_resume(windows->cutter, origin,
					 hub_ledger(hub, origin)) != 0)
			status = ktr_fail_memory(error);
	if (status == 0 && config->triggers.count > 0 &&
	    window_replay(windows->cutter, &windows->step, windows->main_hub,
			  &windows->settings->triggers, &why) != 0)
		log_warning("a window that was open may be cut short: %s",
			    why.text);
	return status;
}

int windows_open(struct windows **result, const struct context *context,
		 const struct inputs *inputs, const struct config *config,
		 struct ktr_error *error)
{
	struct windows *windows = calloc(1, sizeof(*windows));
	int status = -ENOMEM;

	(void)ktr_fail_memory(error);
	if (windows == NULL)
		return status;
	windows->context = *context;
	windows->context.hub = hub_new(context->base);
	windows->context.side = NULL;
	windows->context.only_windows = true;
	windows->main_hub = context->hub;
	windows->cutter = window_cutter_new(context->name);
	windows->tick = evtimer_new(context->base, on_tick, windows);
	windows->freeze = freeze_new(context->base, inputs);
	windows->poll_timer =
		evtimer_new(context->base, on_poll_timer, windows);
	windows->job = (struct job){ .run = step_run,
				     .done = step_done,
				     .context = windows };
	windows->consumer = (struct hub_consumer){ .batch = on_batch,
						   .answer = on_answer,
						   .context = windows };
	windows->producer = (struct hub_producer){ .settled = on_settled,
						   .pressure = on_pressure,
						   .context = windows };
	if (windows->context.hub != NULL && windows->cutter != NULL &&
	    windows->tick != NULL && windows->freeze != NULL &&
	    windows->poll_timer != NULL)
		status = windows_prepare(windows, config, error);
	if (status == 0)
		windows_commit(windows, config);
	if (status == 0 && hub_store(context->hub) != NULL)
		status = open_store(windows, config, error);
	if (status == 0 &&
	    (windows->subscribers = subscribers_new(&windows->context)) == NULL)
		status = -ENOMEM;
	if (status != 0) {
		windows_free(windows);
		return status;
	}
	learn_streams(windows, true);
	hub_join(windows->context.hub, &windows->producer);
	hub_attach(context->hub, &windows->consumer);
	event_active(windows->tick, 0, 0);
	*result = windows;
	return 0;
}

const struct context *windows_context(const struct windows *windows)
{
	return windows != NULL ? &windows->context : NULL;
}

struct subscribers *windows_subscribers(const struct windows *windows)
{
	return windows != NULL ? windows->subscribers : NULL;
}

void windows_report(struct windows *windows, Ktr__Pb__Status *status)
{
	if (windows == NULL)
		return;
	status->windows = hub_report(windows->context.hub);
	status->unexamined = windows->status.unexamined;
	status->triggers = windows->report_list;
	status->n_triggers = windows->settings->triggers.count;
	for (size_t i = 0; i < status->n_triggers; i++) {
		const struct trigger_counts *counts =
			&windows->status.counts[i];
		Ktr__Pb__TriggerStatus *message = &windows->reports[i];

		ktr__pb__trigger_status__init(message);
		message->name = windows->settings->triggers.list[i].name;
		message->matches = counts->matches;
		message->windows = counts->windows;
		message->suppressed = counts->suppressed;
		message->last_ns = counts->last_ns;
		status->triggers[i] = message;
	}
}

void windows_report_freeze(const struct windows *windows,
			   Ktr__Pb__Status *status)
{
	if (windows != NULL)
		freeze_report(windows->freeze, status);
}

void windows_stop(struct windows *windows, void (*stopped)(void *context),
		  void *context)
{
	windows->stopped = stopped;
	windows->stopped_context = context;
	advance(windows);
}

void windows_free(struct windows *windows)
{
	if (windows == NULL)
		return;
	if (windows->subscribers != NULL) {
		hub_detach(windows->main_hub, &windows->consumer);
		hub_leave(windows->context.hub, &windows->producer);
	}
	subscribers_free(windows->subscribers);
	hub_free(windows->context.hub);
	window_cutter_free(windows->cutter);
	settings_free(windows->settings);
	settings_free(windows->next_settings);
	settings_free(windows->prepared_settings);
	ktr_ledger_set_clear(&windows->missed);
	ktr_batch_queue_clear(&windows->inbox);
	ktr_batch_queue_clear(&windows->caught_up);
	ktr_batch_queue_clear(&windows->behind);
	ktr_batch_queue_clear(&windows->step.caught_up);
	ktr_batch_queue_clear(&windows->step.behind);
	ktr_batch_queue_clear(&windows->step.in);
	ktr_batch_queue_clear(&windows->step.out);
	ktr_loop_event_free(windows->poll_timer);
	ktr_loop_event_free(windows->tick);
	freeze_free(windows->freeze);
	free(windows);
}
