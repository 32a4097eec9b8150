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
#include "kernel/core/spelling.h"
#include "kernel/core/tunable.h"
#include "proto/query/source_name.h"
#include "proto/ring/tune.h"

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
	if (!ktr_tunable_writable(found))
		return command_fail("oid 'debug.ktr.%s' is read only",
				    ktr_tunable_name(found));
	if (ktr_tune_parse(found, request->value, &value, &error) != 0)
		return command_fail("%s", error.text);
	/* The daemon would refuse, but only after the assignments before it. */
	if (found == KTR_TUNE_ALQ_FILE && call->source != NULL &&
	    ktr_name_is_remote(call->source))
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
 * each source.
 */
static void print_tunable(const struct settings *settings,
			  enum ktr_tunable tunable, bool named, bool set)
{
	for (size_t i = 0; i < settings->count; i++) {
		const struct setting *setting = &settings->items[i];
		bool agreed;

		if (setting->tunable != tunable)
			continue;
		agreed = sources_agree(settings, setting);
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
static void warn_of_mask(struct control *control, const struct setting *mask)
{
	struct settings compiled = { 0 };

	(void)control_tune(control, KTR_TUNE_COMPILE, NULL, &compiled, NULL);
	for (size_t i = 0; i < compiled.count; i++) {
		struct ktr_error warning;

		if (ktr_mask_warn(strtoull(mask->value, NULL, 10),
				  strtoull(compiled.items[i].value, NULL, 10),
				  KTR_WHY(&warning)))
			command_warn("%s: %s", compiled.items[i].source,
				     warning.text);
	}
	settings_free(&compiled);
}

/* Says so if a new mask is not all that decides what is recorded. */
static void warn_of_rules(const struct settings *masks)
{
	uint32_t most = 0;

	for (size_t i = 0; i < masks->count; i++)
		if (masks->items[i].rules > most)
			most = masks->items[i].rules;
	if (most > 0)
		command_warn(
			"%" PRIu32 " rule%s for single sites or processes "
			"still hold%s; 'ktrctl status' lists the rules, and "
			"'ktrctl disable --reset' removes them",
			most, most == 1 ? "" : "s", most == 1 ? "s" : "");
}

static enum command_status run_request(const struct invocation *call,
				       struct control *control,
				       const struct request *request)
{
	const bool named = invocation_value(call, "values") == NULL;
	struct settings settings = { 0 };
	struct ktr_error error;
	const int result = control_tune(control, request->tunable,
					request->value, &settings, &error);

	for (size_t i = 0; i < KTR_TUNABLES; i++)
		print_tunable(&settings, listing[i], named,
			      request->value != NULL);
	if (request->tunable == KTR_TUNE_MASK && request->value != NULL &&
	    settings.count > 0)
		warn_of_mask(control, &settings.items[0]);
	if (request->tunable == KTR_TUNE_MASK && request->value != NULL)
		warn_of_rules(&settings);
	settings_free(&settings);
	return result == 0 ? COMMAND_OK : command_fail("%s", error.text);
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
	if (control_open(&control, call->source, call->tls, mode, &error) != 0)
		return command_fail("%s", error.text);
	if (call->operand_count == 0)
		status = run_request(call, &control, &request);
	for (size_t i = 0; status == COMMAND_OK && i < call->operand_count;
	     i++) {
		parse_request(call, call->operands[i], &request);
		status = run_request(call, &control, &request);
	}
	control_close(&control);
	return status;
}

static const struct command_option sysctl_options[] = {
	{ "values", 'n', NULL, "print values without their names" },
	{ "all", 'a', NULL, "list every tunable, as giving no name does" },
	{ "write", 'w', NULL, "accepted out of habit: NAME=VALUE is enough" },
	{ 0 },
};

const struct command sysctl_command = {
	.name = "sysctl",
	.usage = "[-n] [-a] [NAME[=VALUE]]...",
	.summary = "read and set the debug.ktr tunables",
	.details = "Reads and sets the tunables of a device, a ring directory\n"
		   "or a daemon's sources. \"debug.ktr.\" may be left out. If\n"
		   "any name or value is wrong, nothing is set.\n",
	.examples = "ktrctl sysctl -a\n"
		    "ktrctl sysctl mask=lock,intr entries=65536\n"
		    "ktrctl -s /dev/ktr sysctl -n debug.ktr.cpumask\n",
	.options = sysctl_options,
	.run = sysctl_run,
};
