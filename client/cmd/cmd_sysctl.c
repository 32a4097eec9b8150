/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * "ktrctl sysctl" reads and sets the debug.ktr tunables with the syntax and the
 * output of FreeBSD's sysctl(8), on any live source. All operands are checked
 * before the first is applied, so that a mistake changes nothing.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/cmd/commands.h"
#include "client/control/control.h"
#include "client/control/fleet.h"
#include "client/view/known_classes.h"
#include "kernel/core/spelling.h"
#include "kernel/core/tunable.h"
#include "proto/net/peer_name.h"
#include "proto/query/source_name.h"
#include "proto/ring/tune.h"

/* No daemon has more sources, so no answer has more of one tunable. */
#define SOURCES_MAX 64

/* What one operand asks for. */
struct request {
	enum ktr_tunable tunable; /* KTR_TUNABLES for all of them */
	const char *value;	  /* NULL to read */
};

/* The tunables, in the order in which FreeBSD's sysctl(8) lists them. */
static const enum ktr_tunable listing[] = {
	KTR_TUNE_ALQ_ENABLE, KTR_TUNE_ALQ_FILE, KTR_TUNE_ALQ_DEPTH,
	KTR_TUNE_ALQ_FAILED, KTR_TUNE_ALQ_CNT,	KTR_TUNE_ALQ_MAX,
	KTR_TUNE_VERBOSE,    KTR_TUNE_ENTRIES,	KTR_TUNE_MASK,
	KTR_TUNE_CLEAR,	     KTR_TUNE_CPUMASK,	KTR_TUNE_COMPILE,
	KTR_TUNE_VERSION,
};
_Static_assert(sizeof(listing) == KTR_TUNABLES * sizeof(listing[0]),
	       "every tunable is listed");

static enum command_status refuse_name(const char *word, size_t length)
{
	const char *dot = memrchr(word, '.', length);
	const size_t start = dot != NULL ? (size_t)(dot + 1 - word) : 0;
	struct ktr_guess guess = ktr_guess_at(word + start, length - start);
	for (size_t i = 0; i < KTR_TUNABLES; i++)
		ktr_guess_try(&guess, ktr_tunable_name(listing[i]));
	return command_fail(
		"unknown oid '%.*s'%s; 'ktrctl sysctl -a' lists the names",
		(int)length, word, ktr_guess_hint(&guess, "").text);
}

static enum command_status parse_request(const struct invocation *call,
					 const char *word,
					 struct request *request)
{
	const size_t length = strcspn(word, "=");
	const int found = ktr_tunable_find(word, length);
	struct ktr_error error;
	union ktr_value value;

	*request = (struct request){ .tunable = KTR_TUNABLES };
	if (strcmp(word, "debug.ktr") == 0 || strcmp(word, "debug.ktr.") == 0)
		return COMMAND_OK;
	if (found < 0)
		return refuse_name(word, length);
	request->tunable = found;
	if (word[length] == '\0')
		return COMMAND_OK;
	request->value = word + length + 1;
	if (found == KTR_TUNE_MASK)
		request->value = known_classes_spell(call, request->value);
	if (!ktr_tunable_writable(found))
		return command_fail("oid 'debug.ktr.%s' is read only",
				    ktr_tunable_name(found));
	if (ktr_tune_parse(found, request->value, &value, &error) != 0)
		return command_fail("%s", error.text);
	/* The daemon would refuse, but only after the assignments before it. */
	if (found == KTR_TUNE_ALQ_FILE &&
	    (fleet_wanted(call) ||
	     (call->source != NULL && ktr_name_is_remote(call->source))))
		return command_fail("debug.ktr.alq_file cannot be set over the "
				    "network; set it on that host");
	return COMMAND_OK;
}

static bool sources_agree(const struct settings *settings,
			  const struct setting *first)
{
	for (size_t i = 0; i < settings->count; i++) {
		const struct setting *other = &settings->items[i];

		if (other->tunable == first->tunable &&
		    (strcmp(other->value, first->value) != 0 ||
		     strcmp(other->old_value, first->old_value) != 0))
			return false;
	}
	return true;
}

/*
 * Prints one line if all sources have the same value, and otherwise a line for
 * each source. `host` is "", or a name and a colon to start each line.
 */
static void print_tunable(const char *host, const struct settings *settings,
			  enum ktr_tunable tunable, bool named, bool set)
{
	for (size_t i = 0; i < settings->count; i++) {
		const struct setting *setting = &settings->items[i];
		bool agreed;

		if (setting->tunable != tunable)
			continue;
		agreed = sources_agree(settings, setting);
		printf("%s", host);
		if (named && !agreed)
			printf("%s: ", setting->source);
		if (named)
			printf("debug.ktr.%s: ", ktr_tunable_name(tunable));
		if (set)
			printf("%s -> ", setting->old_value);
		printf("%s\n", setting->value);
		if (agreed)
			return;
	}
}

/* Names the classes of a new mask that each source was built without. */
static void warn_of_mask(const char *host, const struct settings *compiled,
			 const char *value)
{
	const struct ktr_mask mask = ktr_mask_of_text(value);

	for (size_t i = 0; i < compiled->count; i++) {
		struct ktr_error warning;

		if (ktr_mask_warn(ktr_mask_gate(&mask),
				  strtoull(compiled->items[i].value, NULL, 10),
				  KTR_WHY(&warning)))
			command_warn("%s%s: %s", host,
				     compiled->items[i].source, warning.text);
	}
}

/* Says so if a new mask is not all that decides what is recorded. */
static void warn_of_rules(const char *host, const struct settings *masks)
{
	uint32_t most = 0;

	for (size_t i = 0; i < masks->count; i++)
		if (masks->items[i].rules > most)
			most = masks->items[i].rules;
	if (most > 0)
		command_warn(
			"%s%" PRIu32 " rule%s for single sites or processes "
			"still hold%s; %s",
			host, most, most == 1 ? "" : "s", most == 1 ? "s" : "",
			host[0] != '\0'
				? "with this --host, 'ktrctl sites' lists the "
				  "rules, and 'ktrctl disable --reset' removes "
				  "them"
				: "'ktrctl status' lists the rules, and "
				  "'ktrctl disable --reset' removes them");
}

static bool sets_mask(const struct request *request)
{
	return request->tunable == KTR_TUNE_MASK && request->value != NULL;
}

static void print_settings(const struct invocation *call, const char *host,
			   const struct request *request,
			   const struct settings *settings)
{
	const bool named = invocation_value(call, "values") == NULL;

	for (size_t i = 0; i < KTR_TUNABLES; i++)
		print_tunable(host, settings, listing[i], named,
			      request->value != NULL);
	if (sets_mask(request))
		warn_of_rules(host, settings);
}

static enum command_status run_request(const struct invocation *call,
				       struct control *control,
				       const struct request *request)
{
	struct settings settings = { 0 }, compiled = { 0 };
	struct ktr_error error;
	const int result = control_tune(control, request->tunable,
					request->value, &settings, &error);

	print_settings(call, "", request, &settings);
	if (sets_mask(request) && settings.count > 0) {
		(void)control_tune(control, KTR_TUNE_COMPILE, NULL, &compiled,
				   NULL);
		warn_of_mask("", &compiled, request->value);
	}
	settings_free(&compiled);
	settings_free(&settings);
	return result == 0 ? COMMAND_OK : command_fail("%s", error.text);
}

/* One operand on its way to the hosts of --host. */
struct fleet_tune {
	const struct invocation *call;
	struct request request;
	bool warning; /* the mask is set, and the answers are of `compile` */
};

static int print_host(void *context, const char *name, const void *answer,
		      struct ktr_error *error)
{
	const struct fleet_tune *tune = context;
	const Ktr__Pb__Tuned *tuned = answer;
	struct settings settings = { 0 };
	char host[KTR_NAME_BYTES + 2];
	int result = 0;

	(void)snprintf(host, sizeof(host), "%s: ", name);
	if (tuned->n_tunables <= (size_t)SOURCES_MAX * KTR_TUNABLES)
		result = settings_add_tuned(&settings, tuned, error);
	if (result == 0 && settings.count == 0)
		result = ktr_fail(error, -EPROTO, "its answer makes no sense");
	if (tune->warning)
		warn_of_mask(host, &settings, tune->request.value);
	else
		print_settings(tune->call, host, &tune->request, &settings);
	settings_free(&settings);
	return result;
}

static void run_on_hosts(struct fleet *fleet, struct fleet_tune *tune)
{
	Ktr__Pb__Tune message = KTR__PB__TUNE__INIT;
	const struct fleet_request request = {
		.message = &message.base,
		.answer_type = KTR_FRAME_TUNED,
		.answered = print_host,
		.context = tune,
	};

	if (tune->request.tunable != KTR_TUNABLES)
		message.name = (char *)ktr_tunable_name(tune->request.tunable);
	message.set = tune->request.value != NULL;
	if (message.set)
		message.value = (char *)tune->request.value;
	if (fleet_ask(fleet, &request) == 0 || !sets_mask(&tune->request))
		return;
	ktr__pb__tune__init(&message);
	message.name = (char *)ktr_tunable_name(KTR_TUNE_COMPILE);
	tune->warning = true;
	fleet_ask(fleet, &request);
	tune->warning = false;
	known_classes_note(tune->call, tune->request.value, false);
}

static enum command_status sysctl_hosts(const struct invocation *call)
{
	struct fleet_tune tune = { call, { .tunable = KTR_TUNABLES }, false };
	struct fleet *fleet;
	const enum command_status status = fleet_open(&fleet, call);

	if (status != COMMAND_OK)
		return status;
	if (call->operand_count == 0)
		run_on_hosts(fleet, &tune);
	for (size_t i = 0; i < call->operand_count; i++) {
		parse_request(call, call->operands[i], &tune.request);
		run_on_hosts(fleet, &tune);
	}
	return fleet_close(fleet);
}

static enum command_status sysctl_run(const struct invocation *call)
{
	enum command_status status = COMMAND_OK;
	enum control_mode mode = CONTROL_READ;
	struct request request = { .tunable = KTR_TUNABLES };
	struct control control;
	struct ktr_error error;

	for (size_t i = 0; i < call->operand_count; i++) {
		status = parse_request(call, call->operands[i], &request);
		if (status != COMMAND_OK)
			return status;
		if (request.value != NULL)
			mode = CONTROL_WRITE;
	}
	if (fleet_wanted(call))
		return sysctl_hosts(call);
	if (control_open(&control, call->source, call->tls, mode, &error) != 0)
		return command_fail("%s", error.text);
	if (call->operand_count == 0)
		status = run_request(call, &control, &request);
	for (size_t i = 0; status == COMMAND_OK && i < call->operand_count;
	     i++) {
		parse_request(call, call->operands[i], &request);
		status = run_request(call, &control, &request);
		if (status == COMMAND_OK && sets_mask(&request))
			known_classes_note(call, request.value, false);
	}
	control_close(&control);
	return status;
}

static const struct command_option sysctl_options[] = {
	{ "values", 'n', NULL, "print values without their names" },
	{ "all", 'a', NULL, "list every tunable, as giving no name does" },
	{ "write", 'w', NULL, "accepted out of habit: NAME=VALUE is enough" },
	FLEET_HOST_OPTION,
	{ 0 },
};

const struct command sysctl_command = {
	.name = "sysctl",
	.usage = "[-n] [-a] [--host GLOB] [NAME[=VALUE]]...",
	.summary = "read and set the debug.ktr tunables",
	.details = "Reads and sets the tunables of a device, a ring directory\n"
		   "or a daemon's sources. \"debug.ktr.\" may be left out. If\n"
		   "any name or value is wrong, nothing is set.\n",
	.examples = "ktrctl sysctl -a\n"
		    "ktrctl sysctl mask=lock,intr entries=65536\n"
		    "ktrctl -s /dev/ktr sysctl -n debug.ktr.cpumask\n"
		    "ktrctl -s tls://collector sysctl --host 'web*' mask=net\n",
	.options = sysctl_options,
	.run = sysctl_run,
};
