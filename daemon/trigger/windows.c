/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The triggers are a consumer of the main hub and a producer of their own.
 * Batches gather in an inbox while a worker takes a step of the cutter; between
 * steps the loop admits the output, takes up a new configuration and starts the
 * freeze timer.
 */
#include "daemon/trigger/windows.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/hub/hub.h"
#include "daemon/trigger/window_cutter.h"
#include "daemon/trigger/window_replay.h"
#include "kernel/core/mask.h"
#include "kernel/user/now.h"
#include "proto/net/timing.h"
#include "proto/store/layout.h"
#include "proto/util/value.h"
#include "proto/ring/switch.h"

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
struct rules {
	struct triggers triggers;
	size_t memory_bytes;
	bool freezes;
	bool polls;	   /* a trigger watches spans or ends */
	const char *store; /* NULL unless the main store gets every batch */
};

struct windows_status {
	const struct triggers *triggers;
	struct trigger_counts counts[TRIGGERS_MAX];
	uint64_t unexamined;	 /* events that no trigger tested */
	struct ktr_error frozen; /* describes the last freeze, if any */
};

struct windows {
	struct windows_status status;
	struct context context; /* with the windows' own hub */
	struct hub *main_hub;
	const struct inputs *inputs;
	struct subscribers *subscribers;
	struct hub_consumer consumer;
	struct hub_producer producer;
	struct log_limit warnings;
	struct rules *rules;
	struct rules *next_rules; /* until the cutter is free to take them */
	struct rules *prepared_rules;
	struct ktr_batch_queue inbox;
	struct ktr_ledger_set missed; /* follows the inbox, as gaps */
	/* The answers to polls, and whether one was made: see the step. */
	struct ktr_batch_queue caught_up, behind;
	bool polled;
	struct event *poll_timer;
	struct event *tick;
	struct event *freeze_timer;
	char freezer[TRIGGER_NAME_BYTES];
	int64_t frozen_ns;
	int64_t frozen_ms; /* the same moment, on the monotonic clock */
	bool paused;	   /* output waits, as the windows' store is full */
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

static void rules_free(struct rules *rules)
{
	if (rules != NULL)
		triggers_clear(&rules->triggers);
	free(rules);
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
static void adopt_rules(struct windows *windows)
{
	struct windows_status *status = &windows->status;
	const struct triggers *next = &windows->next_rules->triggers;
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
				windows->next_rules->memory_bytes,
				windows->next_rules->store);
	if (windows->rules != NULL && !windows->rules->polls)
		learn_streams(windows, false);
	if (!windows->next_rules->polls)
		event_del(windows->poll_timer);
	else if (!evtimer_pending(windows->poll_timer, NULL))
		ktr_timer_start(windows->poll_timer, WINDOW_CUTTER_POLL_MS);
	rules_free(windows->rules);
	windows->rules = windows->next_rules;
	windows->next_rules = NULL;
}

/*
 * A tail would make its rule again if that were removed. So a newer rule
 * overrides them all, and the mask that thaws the rings ends that one.
 */
static int freeze_source(struct ktr_source *source, struct ktr_mask *before,
			 struct ktr_error *error)
{
	const struct ktr_rule off = { .action = KTR_RULE_OFF,
				      .classes.bits = KTR_ALL };
	const union ktr_value none = { .mask = { 0 } };
	struct ktr_rules rules;
	uint64_t now_ns;
	uint32_t others;
	int status = ktr_source_mask_in_force(source, before, &others, error);

	if (status == 0)
		status = ktr_source_set(source, KTR_TUNE_MASK, &none, 0, error);
	if (status == 0)
		status = ktr_source_rules(source, &rules, &now_ns, error);
	return status != 0 || rules.count == 0
		       ? status
		       : ktr_source_switch(source, &off, error);
}

/* Turns every class off, so that the rings keep what led up to the match. */
static void on_freeze_timer(evutil_socket_t fd, short what, void *context)
{
	struct windows *windows = context;
	char buffer[KTR_MASK_TEXT_BYTES];
	struct ktr_text mask = ktr_text_over(buffer, sizeof(buffer));
	struct ktr_source *handle;
	struct ktr_mask classes = { 0 };

	(void)fd;
	(void)what;
	for (size_t i = 0; (handle = inputs_source(windows->inputs, i)) != NULL;
	     i++) {
		struct ktr_mask before = { 0 };
		struct ktr_error error;

		if (freeze_source(handle, &before, &error) != 0)
			log_error("trigger %s cannot freeze: %s",
				  windows->freezer, error.text);
		(void)ktr_mask_add(&classes, &before);
	}
	windows->frozen_ns = ktr_time_now();
	windows->frozen_ms = ktr_os_now_ms();
	if (ktr_mask_gate(&classes) == 0)
		classes.bits = KTR_ALL;
	ktr_mask_print(&classes, &mask);
	ktr_fail(&windows->status.frozen, 0,
		 "trigger %s froze the rings at %s; 'ktrctl sysctl mask=%s' "
		 "thaws them",
		 windows->freezer, ktr_time_text(windows->frozen_ns).text,
		 ktr_text_string(&mask));
	log_warning("%s", windows->status.frozen.text);
}

/* True for a match from before the last freeze, even if the clock has stepped.
 */
static bool precedes_freeze(const struct windows *windows, int64_t time_ns)
{
	return time_ns <= windows->frozen_ns &&
	       (ktr_time_now() - time_ns) / KTR_NS_PER_MS + 1 >=
		       ktr_os_now_ms() - windows->frozen_ms;
}

/* Starts the freeze timer, to fire when the matched trigger's window ends. */
static void plan_freeze(struct windows *windows)
{
	const struct window_cutter_step *step = &windows->step;
	int64_t wait_ns;

	if (step->freezer == NULL ||
	    precedes_freeze(windows, step->freezer_ns) ||
	    evtimer_pending(windows->freeze_timer, NULL))
		return;
	wait_ns = step->freezer_ns - ktr_time_now();
	wait_ns = (wait_ns < 0 ? wait_ns : 0) + step->freezer->after_ns;
	memcpy(windows->freezer, step->freezer->name, sizeof(windows->freezer));
	ktr_timer_start(
		windows->freeze_timer,
		wait_ns > 0 ? (unsigned int)(wait_ns / KTR_NS_PER_MS) + 1 : 0);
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
	if (windows->next_rules != NULL)
		adopt_rules(windows);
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
	plan_freeze(windows);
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
	const struct rules *rules = windows->next_rules != NULL
					    ? windows->next_rules
					    : windows->rules;

	if (rules->triggers.count == 0)
		return;
	if (rules->freezes || windows->inbox.bytes >= GATHER_BYTES)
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

	if (!windows->rules->polls || answers->bytes >= ANSWERS_BYTES_MAX)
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
	struct rules *rules = calloc(1, sizeof(*rules));

	if (rules == NULL ||
	    triggers_copy(&rules->triggers, &config->triggers, error) != 0) {
		rules_free(rules);
		return ktr_fail_memory(error);
	}
	rules->memory_bytes = config->windows_memory_bytes;
	for (size_t i = 0; i < rules->triggers.count; i++) {
		rules->freezes |= rules->triggers.list[i].freeze;
		rules->polls |= rules->triggers.list[i].kind != TRIGGER_EVENT;
	}
	if (hub_store(windows->main_hub) != NULL &&
	    config->store_filter == NULL)
		rules->store = ktr_store_path(hub_store(windows->main_hub));
	rules_free(windows->prepared_rules);
	windows->prepared_rules = rules;
	return 0;
}

void windows_commit(struct windows *windows, const struct config *config)
{
	const struct ktr_store_limits limits = limits_of(config);

	if (windows == NULL || windows->prepared_rules == NULL)
		return;
	rules_free(windows->next_rules);
	windows->next_rules = windows->prepared_rules;
	windows->prepared_rules = NULL;
	if (!windows->working)
		adopt_rules(windows);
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
			  &windows->rules->triggers, &why) != 0)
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
	windows->inputs = inputs;
	windows->cutter = window_cutter_new(context->name);
	windows->tick = evtimer_new(context->base, on_tick, windows);
	windows->freeze_timer =
		evtimer_new(context->base, on_freeze_timer, windows);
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
	    windows->tick != NULL && windows->freeze_timer != NULL &&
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
	status->n_triggers = windows->rules->triggers.count;
	for (size_t i = 0; i < status->n_triggers; i++) {
		const struct trigger_counts *counts =
			&windows->status.counts[i];
		Ktr__Pb__TriggerStatus *message = &windows->reports[i];

		ktr__pb__trigger_status__init(message);
		message->name = windows->rules->triggers.list[i].name;
		message->matches = counts->matches;
		message->windows = counts->windows;
		message->suppressed = counts->suppressed;
		message->last_ns = counts->last_ns;
		status->triggers[i] = message;
	}
}

/* The last freeze matters only while a local source records nothing. */
void windows_report_freeze(const struct windows *windows,
			   Ktr__Pb__Status *status)
{
	for (size_t i = 0; windows != NULL && i < status->n_sources; i++)
		if (!status->sources[i]->remote &&
		    status->sources[i]->mask == 0 &&
		    status->sources[i]->named_mask[0] == '\0')
			status->frozen =
				ktr_message_text(windows->status.frozen.text);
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
	rules_free(windows->rules);
	rules_free(windows->next_rules);
	rules_free(windows->prepared_rules);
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
	ktr_loop_event_free(windows->freeze_timer);
	free(windows);
}
