/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl classes" tells the user which classes are worth enabling. For a live
 * source it prints whether each class is compiled in and enabled. Files and
 * collectors have no masks, so for them it counts the events of each class.
 */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/cmd/class_tally.h"
#include "client/cmd/commands.h"
#include "client/control/control.h"
#include "client/view/reading_verbs.h"
#include "kernel/core/writer_kind.h"
#include "kernel/core/mask.h"
#include "proto/format/frame.h"
#include "proto/query/source_name.h"
#include "proto/ring/tune.h"
#include "proto/tracefs/event_classes.h"
#include "proto/tracefs/tracefs.h"

#define CLASS_BITS 64
#define NAME_AND_VALUE_COLUMNS 26

/* What ktr.ko records by itself: see kernel/linux/provider.c. */
static const struct provider {
	uint64_t value;
	const char *gives;
} providers[] = {
	{ KTR_NET, "packets sent and received" },
	{ KTR_LOCK, "waits for contended locks" },
	{ KTR_MALLOC, "kmalloc and kfree" },
	{ KTR_TRAP, "page faults" },
	{ KTR_INTR, "device and soft interrupts" },
	{ KTR_SIG, "signals sent and taken" },
	{ KTR_PROC, "fork, exec and exit" },
	{ KTR_SYSC, "system calls and their results" },
	{ KTR_CALLOUT, "timer functions" },
	{ KTR_SCHED, "thread states, for schedgraph" },
	{ KTR_BIO, "block requests and their latency" },
	{ KTR_LOG, "the kernel's log, from the source kmsg" },
};

static const char *provider_of(uint64_t value)
{
	for (size_t i = 0; i < sizeof(providers) / sizeof(providers[0]); i++)
		if (providers[i].value == value)
			return providers[i].gives;
	return NULL;
}

static void print_heading(void)
{
	printf("%-8s %18s  %-8s  %-7s  %s\n", "CLASS", "VALUE", "COMPILED",
	       "ENABLED", "GIVES");
}

/* Prints every column of a row but the last, which the caller adds. */
static void start_row(unsigned int bit, const char *compiled,
		      const char *enabled)
{
	const char *name = ktr_class_name(bit);

	printf("%-8s %#18" PRIx64 "  %-8s  %-7s  ", name != NULL ? name : "-",
	       UINT64_C(1) << bit, compiled, enabled);
}

/* An own class has no value, so a long name may take that room. */
static void start_own_row(const char *name, const char *compiled,
			  const char *enabled)
{
	const int bytes = (int)strlen(name);

	printf("%s %*s  %-8s  %-7s  ", name,
	       bytes < NAME_AND_VALUE_COLUMNS ? NAME_AND_VALUE_COLUMNS - bytes
					      : 0,
	       "own", compiled, enabled);
}

static void print_program_calls(const char *name)
{
	fputs("programs' calls with KTR_", stdout);
	for (; *name != '\0'; name++)
		putchar(toupper((unsigned char)*name));
	putchar('\n');
}

static void print_tracepoints(uint64_t value)
{
	const struct ktr_event_class *row = ktr_event_classes;

	while (row->value != 0 && row->value != value)
		row++;
	for (const char *const *event = row->events; *event != NULL; event++)
		printf("%s%s", event > row->events ? " " : "", *event);
	puts(row->value != 0 ? "" : "-");
}

static void print_live(const char *source, uint64_t compile, uint64_t mask,
		       bool kernel)
{
	print_heading();
	for (unsigned int bit = 0; bit < CLASS_BITS; bit++) {
		const uint64_t value = UINT64_C(1) << bit;
		const char *provided = provider_of(value & compile);

		if (ktr_class_name(bit) == NULL)
			continue;
		start_row(bit, compile & value ? "yes" : "no",
			  mask & value ? "yes" : "no");
		if (value == KTR_LOG)
			puts(provider_of(value));
		else if (strcmp(source, KTR_TRACEFS_NAME) == 0)
			print_tracepoints(value);
		else if (kernel)
			puts(provided != NULL ? provided : "-");
		else
			print_program_calls(ktr_class_name(bit));
	}
}

static const char *value_of(const struct settings *settings, const char *source)
{
	for (size_t i = 0; i < settings->count; i++)
		if (strcmp(settings->items[i].source, source) == 0)
			return settings->items[i].value;
	return "0";
}

/*
 * True if the source is the kernel's device. A daemon may be on another host,
 * so its paths are compared by name and not probed here.
 */
static bool is_kernel(const struct control *control, const char *source)
{
	return control->client != NULL
		       ? strcmp(source, KTR_DEVICE_PATH) == 0
		       : ktr_name_probe(source) == KTR_NAME_IS_DEVICE;
}

static void print_live_own(void *masks, const struct class_row *row)
{
	const struct settings *settings = masks;
	bool on = row->enabled > 0;

	for (size_t i = 0; row->count == 0 && i < settings->count; i++) {
		const struct ktr_mask mask =
			ktr_mask_of_text(settings->items[i].value);

		on |= ktr_mask_has_name(&mask, row->name.text);
	}
	start_own_row(row->name.text, row->count > 0 ? "yes" : "-",
		      !on			  ? "no"
		      : row->enabled < row->count ? "some"
						  : "yes");
	if (row->count == 0)
		puts("nothing yet: only the mask names it");
	else
		printf("%" PRIu64 " site%s\n", row->count,
		       row->count == 1 ? "" : "s");
}

/* Lists the own classes of the running programs and modules, and of the masks.
 */
static int list_live_own(struct control *control, struct settings *masks,
			 struct ktr_error *error)
{
	Ktr__Pb__Selector selector = KTR__PB__SELECTOR__INIT;
	struct class_tally tally = CLASS_TALLY_EMPTY;
	Ktr__Pb__SiteList *list = NULL;
	int result;

	selector.classes = (char *)"0x8000000000000000"; /* KTR_MASK_OWN */
	result = control_sites(control, &selector, &list, error);
	if (result != 0)
		command_warn("own classes are not listed: %s", error->text);
	for (size_t i = 0; result == 0 && i < list->n_sites; i++) {
		const Ktr__Pb__Site *site = list->sites[i];

		class_tally_add(&tally,
				(struct ktr_slice){ site->classes,
						    strlen(site->classes) },
				1, site->enabled);
	}
	ktr_message_free(list);
	for (size_t i = 0; i < masks->count; i++) {
		const struct ktr_mask mask =
			ktr_mask_of_text(masks->items[i].value);

		for (uint32_t name = 0; name < mask.count; name++)
			class_tally_add(&tally,
					ktr_class_slice(mask.names[name]), 0,
					false);
	}
	if (masks->count > 1 && tally.rows.count > 0) {
		puts("\nown classes:");
		print_heading();
	}
	return class_tally_finish(&tally, print_live_own, masks)
		       ? 0
		       : ktr_fail_memory(error);
}

static int list_live(struct control *control, struct ktr_error *error)
{
	struct settings masks = { 0 }, compiled = { 0 };
	int result = control_tune(control, KTR_TUNE_MASK, NULL, &masks, error);

	if (result == 0)
		result = control_tune(control, KTR_TUNE_COMPILE, NULL,
				      &compiled, error);
	for (size_t i = 0; result == 0 && i < masks.count; i++) {
		const char *source = masks.items[i].source;

		if (masks.count > 1)
			printf("%s%s:\n", i > 0 ? "\n" : "", source);
		print_live(source,
			   strtoull(value_of(&compiled, source), NULL, 0),
			   ktr_mask_of_text(masks.items[i].value).bits,
			   is_kernel(control, source));
	}
	if (result == 0)
		result = list_live_own(control, &masks, error);
	settings_free(&masks);
	settings_free(&compiled);
	return result;
}

static void print_counts(const uint64_t counts[CLASS_BITS],
			 uint64_t with_providers)
{
	print_heading();
	for (unsigned int bit = 0; bit < CLASS_BITS; bit++) {
		const char *provided =
			provider_of(with_providers & UINT64_C(1) << bit);

		if (ktr_class_name(bit) == NULL && counts[bit] == 0)
			continue;
		start_row(bit, "-", "-");
		printf("%" PRIu64 " event%s%s%s\n", counts[bit],
		       counts[bit] == 1 ? "" : "s", provided ? ": " : "",
		       provided ? provided : "");
	}
}

static void print_recorded_own(void *context, const struct class_row *row)
{
	(void)context;
	start_own_row(row->name.text, "-", "-");
	printf("%" PRIu64 " event%s\n", row->count, row->count == 1 ? "" : "s");
}

/* Lists the classes of a source that has no masks, by counting its events. */
static enum command_status list_recorded(const struct invocation *call)
{
	const struct reading_plan plan = { .count = KTR_VIEW_ALL };
	uint64_t counts[CLASS_BITS] = { 0 }, with_providers = 0;
	struct class_tally own = CLASS_TALLY_EMPTY;
	const struct ktr_view_item *item;
	struct reading reading;

	if (reading_open(&reading, call, &plan) != COMMAND_OK)
		return COMMAND_FAILED;
	while ((item = reading_next(&reading)) != NULL) {
		uint64_t classes = item->event ? item->event->site->classes : 0;

		if (item->event != NULL &&
		    item->event->site->own_classes.bytes > 0) {
			class_tally_add(&own, item->event->site->own_classes, 1,
					false);
			classes &= ~KTR_MASK_OWN;
		}
		if (ktr_writer_kind(item->stream->writer)->has_providers)
			with_providers |= classes;
		for (; classes != 0; classes &= classes - 1)
			counts[__builtin_ctzll(classes)]++;
	}
	if (reading.result == 0) {
		print_counts(counts, with_providers);
		if (!class_tally_finish(&own, print_recorded_own, NULL))
			reading.result = ktr_fail_memory(&reading.error);
		fflush(stdout);
	}
	ktr_map_clear(&own.rows);
	return reading_close(&reading);
}

static void print_event(void *context, const char *event)
{
	const int bit = __builtin_ctzll(ktr_event_class_of(event));

	(void)context;
	printf("%-8s %s\n", ktr_class_name((unsigned int)bit), event);
}

/* Lists the tracepoints of this machine that the operands match, or all. */
static enum command_status list_events(const struct invocation *call)
{
	struct ktr_error error;
	size_t i = 0;

	if (invocation_value(call, "source") != NULL)
		return command_misuse(call, "--events lists this machine's "
					    "tracepoints, and takes no source");
	do {
		if (ktr_tracefs_list(call->operand_count > 0 ? call->operands[i]
							     : "*",
				     print_event, NULL, &error) != 0)
			return command_fail("%s", error.text);
	} while (++i < call->operand_count);
	return COMMAND_OK;
}

static enum command_status classes_run(const struct invocation *call)
{
	struct control control;
	struct ktr_error error;
	bool collector;
	int result;

	if (invocation_value(call, "events") != NULL)
		return list_events(call);
	if (call->operand_count > 0)
		return command_misuse(
			call, "unexpected '%s' (a source is named with -s)",
			call->operands[0]);
	if (!ktr_name_is_live(call->source) ||
	    (call->source != NULL &&
	     (ktr_name_probe(call->source) == KTR_NAME_IS_CLUSTER ||
	      ktr_name_probe(call->source) == KTR_NAME_IS_KERNEL_LOG)))
		return list_recorded(call);
	if (control_open(&control, call->source, call->tls, CONTROL_READ,
			 &error) != 0)
		return command_fail("%s", error.text);
	result = list_live(&control, &error);
	/* A daemon that has no source refuses to read a mask. */
	collector = control.client != NULL &&
		    (result == -EINVAL || result == -ENODEV);
	control_close(&control);
	if (collector)
		return list_recorded(call);
	return result == 0 ? COMMAND_OK : command_fail("%s", error.text);
}

static const struct command_option classes_options[] = {
	{ "events", 0, NULL, "list Linux's tracepoints, each with its class" },
	{ 0 },
};

const struct command classes_command = {
	.name = "classes",
	.usage = "[--events [GLOB...]]",
	.summary = "list the classes, and what each gives",
	.details = "Prints each class's value, whether it is compiled in and\n"
		   "enabled, and what it records on that source. Files and a\n"
		   "collector have no masks: there it counts each class's "
		   "events.\n",
	.examples = "ktrctl -s /dev/ktr classes\n"
		    "ktrctl -s /var/lib/ktr classes\n"
		    "ktrctl classes --events 'block:*'\n",
	.options = classes_options,
	.run = classes_run,
};
