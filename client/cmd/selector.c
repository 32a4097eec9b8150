/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A selector is checked here, so that a mistake is wrong usage, and is found
 * before any source is opened.
 */
#include "client/cmd/selector.h"

#include <string.h>

#include "kernel/core/mask.h"
#include "proto/util/value.h"

static enum command_status parse_site(struct selector *selector,
				      const struct invocation *call,
				      const char *text)
{
	struct ktr_slice file = ktr_slice_trimmed(text, strlen(text));
	const char *colon;
	uint64_t line = 0;
	bool valid = true;

	ktr_slice_take(&file, "./");
	colon = memrchr(file.at, ':', file.bytes);
	if (colon != NULL) {
		const size_t before = (size_t)(colon - file.at);

		valid = ktr_slice_number(
				ktr_slice_trimmed(colon + 1,
						  file.bytes - before - 1),
				10, &line) == 0 &&
			line > 0 && line <= UINT32_MAX;
		file.bytes = before;
	}
	if (!valid || file.bytes == 0)
		return command_misuse(call,
				      "--site: '%.80s' is not a call's site; "
				      "write it like net.c or net.c:120",
				      text);
	if (file.bytes >= sizeof(selector->file))
		return command_misuse(call,
				      "--site: the file may have at most %zu "
				      "bytes; give only the end of its path",
				      sizeof(selector->file) - 1);
	memcpy(selector->file, file.at, file.bytes);
	selector->message.file = selector->file;
	selector->message.line = (uint32_t)line;
	return COMMAND_OK;
}

static enum command_status parse_classes(struct selector *selector,
					 const struct invocation *call,
					 const char *text)
{
	struct ktr_error error;
	struct ktr_mask mask;

	if (ktr_mask_parse(text, strlen(text), &mask, KTR_WHY(&error)) != 0)
		return command_misuse(call, "--class: %s", error.text);
	if (ktr_mask_gate(&mask) == 0)
		return command_misuse(
			call, "--class: '%.80s' has no class; name one", text);
	selector->message.classes = (char *)text;
	return COMMAND_OK;
}

static bool is_repeated(const struct invocation *call, const char *name)
{
	size_t count = 0;

	for (size_t i = 0; i < call->option_count; i++)
		count += strcmp(call->options[i].option->name, name) == 0;
	return count > 1;
}

enum command_status selector_parse(struct selector *selector,
				   const struct invocation *call)
{
	static const char *const names[] = { "site", "class", "pid" };
	const char *site = invocation_value(call, "site");
	const char *classes = invocation_value(call, "class");
	const char *pid = invocation_value(call, "pid");
	struct ktr_error error;

	*selector = (struct selector){ .message = KTR__PB__SELECTOR__INIT };
	if (call->operand_count > 0)
		return command_misuse(call,
				      "unexpected '%s' (give it with --site or "
				      "--class)",
				      call->operands[0]);
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		if (is_repeated(call, names[i]))
			return command_misuse(call,
					      "--%s is given twice; run the "
					      "command once for each",
					      names[i]);
	if (pid != NULL && ktr_count_parse(pid, INT32_MAX,
					   &selector->message.pid, &error) != 0)
		return command_misuse(call, "--pid: %s", error.text);
	if (site != NULL && parse_site(selector, call, site) != COMMAND_OK)
		return COMMAND_USAGE;
	return classes != NULL ? parse_classes(selector, call, classes)
			       : COMMAND_OK;
}
