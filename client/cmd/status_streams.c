/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The counts come from adding up the tallies of the source's batches, so no
 * event is decoded. A device or a ring directory also has tunables, which are
 * read through client/control.
 */
#include "client/cmd/status_streams.h"

#include <stdlib.h>
#include <string.h>

#include "client/cmd/sites_print.h"
#include "client/cmd/status_fields.h"
#include "client/control/control.h"
#include "client/view/ends.h"
#include "proto/ring/switch.h"
#include "proto/ring/tune.h"

#define CAUSES_MAX 16

static void add_device_mode(struct report *report, const char *path)
{
	struct ktr_source_mode mode;
	struct ktr_source *device;
	struct ktr_error ignored;

	if (ktr_source_open(&device, path, 0, &ignored) != 0)
		return;
	mode = ktr_source_mode(device);
	status_add_mode(report, mode.name, mode.warning);
	ktr_source_close(device);
}

static const char *cause_of(const struct stream_end *row)
{
	const char *name = end_cause_name(&row->end);

	return name != NULL ? name : "unknown";
}

/* Counts the streams that ended uncleanly, for each cause that occurs. */
static void add_causes(struct report *report, const struct ends *ends)
{
	struct cause_count {
		const char *name;
		uint64_t streams;
	} counts[CAUSES_MAX] = { 0 };

	for (size_t i = 0; i < ends->count; i++) {
		const char *name = cause_of(&ends->list[i]);
		size_t at = 0;

		if (ends->list[i].end.state != END_UNCLEAN)
			continue;
		while (at + 1 < CAUSES_MAX && counts[at].name != NULL &&
		       strcmp(counts[at].name, name) != 0)
			at++;
		counts[at] =
			(struct cause_count){ name, counts[at].streams + 1 };
	}
	if (counts[0].name == NULL && !report->json)
		return;
	report_object(report, "causes");
	for (size_t i = 0; i < CAUSES_MAX && counts[i].name != NULL; i++)
		report_count(report, counts[i].name, counts[i].streams);
	report_object_end(report);
}

static void add_ends(struct report *report, const struct ends *ends)
{
	uint64_t open = 0, died = 0;

	for (size_t i = 0; i < ends->count; i++) {
		const struct stream_end *row = &ends->list[i];

		open += row->account->end == KTR_END_NONE;
		died += row->account->end != KTR_END_NONE &&
			row->end.state == END_UNCLEAN;
	}
	report_count(report, "open_streams", open);
	report_count(report, "died_streams", died);
	add_causes(report, ends);
}

/* What a device or a ring directory has been told to record. */
struct choices {
	struct settings settings;
	Ktr__Pb__Rule **rules;
	size_t rule_count;
};

static void add_tunables(struct report *report, const struct choices *choices,
			 bool silent)
{
	const struct settings *settings = &choices->settings;
	struct ktr_mask mask = { 0 };
	uint64_t compile = 0;
	const char *cpumask = "";
	for (size_t i = 0; i < settings->count; i++) {
		const struct setting *setting = &settings->items[i];
		const uint64_t number = strtoull(setting->value, NULL, 0);

		if (setting->tunable == KTR_TUNE_MASK) {
			mask = ktr_mask_of_text(setting->value);
			report_mask(report, "mask", &mask);
		} else if (setting->tunable == KTR_TUNE_CPUMASK) {
			cpumask = setting->value;
			status_add_cpumask(report, cpumask);
		} else if (setting->tunable == KTR_TUNE_ENTRIES) {
			report_count(report, "entries", number);
		} else if (setting->tunable == KTR_TUNE_COMPILE) {
			compile = number;
		}
	}
	if (settings->count > 0)
		sites_report_rules(report, choices->rules, choices->rule_count);
	if (settings->count > 0 && choices->rule_count == 0)
		status_add_advice(report, ktr_mask_gate(&mask), compile,
				  cpumask, silent);
}

static int read_tunables(const char *source, struct choices *choices,
			 struct ktr_error *error)
{
	struct control control;
	int result = control_open(&control, source, NULL, CONTROL_READ, error);

	if (result != 0)
		return result;
	result = control_tune(&control, KTR_TUNABLES, NULL, &choices->settings,
			      error);
	if (result == 0 && control.source_count > 0)
		result = ktr_rules_report(control.sources[0], &choices->rules,
					  &choices->rule_count, error);
	control_close(&control);
	return result;
}

/*
 * A ring holds only its newest events, and cannot know whether a daemon has
 * stored the older ones. So those are reported apart from the lost events.
 */
static void add_ring_tally(struct report *report, struct ktr_tally tally,
			   const struct ktr_view_status *totals)
{
	tally.lost -= totals->overwritten + totals->cleared;
	status_add_tally(report, "stored", &tally);
	report_count(report, "overwritten", totals->overwritten);
	report_count(report, "cleared", totals->cleared);
}

static void add_streams(struct report *report, const struct ktr_view *view,
			const struct ktr_tally *tally, const struct ends *ends)
{
	const struct ktr_view_status *totals = ktr_view_status(view);

	report_count(report, "recorded",
		     tally->events + tally->filtered + tally->lost);
	if ((totals->kinds & (KTR_VIEW_DEVICE | KTR_VIEW_RINGS)) != 0)
		add_ring_tally(report, *tally, totals);
	else
		status_add_tally(report, "stored", tally);
	report_count(report, "hosts", totals->origins);
	report_count(report, "streams", totals->streams);
	add_ends(report, ends);
	if (totals->recorded > 0) {
		report_time(report, "first", totals->first_ns);
		report_time(report, "last", totals->last_ns);
	}
}

static void on_notice(void *context, const char *line)
{
	(void)context;
	command_warn("%s", line);
}

int status_of_streams(struct report *report, const char *source,
		      const char *tls, enum ktr_name_kind kind,
		      struct ktr_error *error)
{
	const struct ktr_view_options options = { .source = source,
						  .tls = tls,
						  .count = KTR_VIEW_ALL,
						  .hooks.notice = on_notice };
	struct choices choices = { 0 };
	struct ends ends = { 0 };
	struct ktr_tally tally;
	struct ktr_view *view;
	int result = ktr_view_open(&view, &options, error);

	if (result != 0)
		return result;
	result = ktr_view_tally(view, &tally, error);
	/* A store's status must not wait for a daemon that is stuck. */
	if (result == 0 && ends_learn(&ends, view, NULL, NULL) != 0)
		result = ktr_fail_memory(error);
	if (result == 0 &&
	    (kind == KTR_NAME_IS_DEVICE || kind == KTR_NAME_IS_DIRECTORY))
		result = read_tunables(source, &choices, error);
	if (result == 0) {
		status_begin(report, source, kind);
		if (kind == KTR_NAME_IS_DEVICE)
			add_device_mode(report, source);
		add_streams(report, view, &tally, &ends);
		add_tunables(report, &choices,
			     ktr_view_status(view)->recorded == 0);
		report_object_end(report);
	}
	ends_free(&ends);
	settings_free(&choices.settings);
	ktr_rules_free(choices.rules, choices.rule_count);
	ktr_view_close(view);
	return result;
}
