/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each answer goes to the verb's own printer as it comes. So a long list of
 * sites is printed page by page, and no host can make ktrctl hold it whole.
 */
#include "client/cmd/fleet_verbs.h"

#include <string.h>

#include "client/cmd/sites_print.h"
#include "client/print/json.h"
#include "client/view/known_classes.h"

/* Of one host's sites. A page has up to 256 KiB. */
#define PAGES_MAX 256

struct listing {
	struct fleet *fleet;
	Ktr__Pb__Sites request;
	struct output *output;
	bool json;
	const char *host; /* whose pages are being counted */
	unsigned int pages;
};

static int print_page(void *context, const char *host, const void *answer,
		      struct ktr_error *error)
{
	struct listing *listing = context;
	Ktr__Pb__SiteList page = *(const Ktr__Pb__SiteList *)answer;
	Ktr__Pb__Sites next = listing->request;

	listing->pages = listing->host == host ? listing->pages + 1 : 1;
	listing->host = host;
	/* The last page repeats the notes. */
	if (page.more)
		page.n_notes = 0;
	sites_print(listing->output, &page, host, listing->json);
	if (!page.more || listing->output->failure != 0)
		return 0;
	if (page.n_sites == 0 || listing->pages == PAGES_MAX)
		return ktr_fail(error, -E2BIG,
				"its list of sites is too long; give --site or "
				"--class");
	next.after = page.sites[page.n_sites - 1];
	fleet_ask_more(listing->fleet, &next.base);
	return 0;
}

static void print_failure_as_json(void *context, const char *host,
				  const char *outcome, const char *reason)
{
	struct output *output = ((struct listing *)context)->output;

	ktr_text_add_string(&output->text, "{\"host\":");
	json_add_string(&output->text, host, strlen(host));
	ktr_text_add_string(&output->text, ",\"result\":");
	json_add_string(&output->text, outcome, strlen(outcome));
	ktr_text_add_string(&output->text, ",\"error\":");
	json_add_string(&output->text, reason, strlen(reason));
	ktr_text_add_string(&output->text, "}\n");
	output_flush(output);
}

enum command_status fleet_list_sites(const struct invocation *call,
				     const Ktr__Pb__Selector *selector,
				     struct output *output)
{
	struct listing listing = {
		.request = KTR__PB__SITES__INIT,
		.output = output,
		.json = invocation_value(call, "json") != NULL,
	};
	const struct fleet_request request = {
		.message = &listing.request.base,
		.answer_type = KTR_FRAME_SITE_LIST,
		.answered = print_page,
		.failed = listing.json ? print_failure_as_json : NULL,
		.context = &listing,
	};
	const enum command_status status = fleet_open(&listing.fleet, call);

	if (status != COMMAND_OK)
		return status;
	listing.request.selector = (Ktr__Pb__Selector *)selector;
	fleet_ask(listing.fleet, &request);
	return fleet_close(listing.fleet);
}

static int print_switched(void *rule, const char *host, const void *answer,
			  struct ktr_error *error)
{
	(void)error;
	sites_print_switched(rule, answer, host);
	return 0;
}

enum command_status fleet_switch(const struct invocation *call,
				 const Ktr__Pb__Rule *rule)
{
	Ktr__Pb__Switch change = KTR__PB__SWITCH__INIT;
	const struct fleet_request request = {
		.message = &change.base,
		.answer_type = KTR_FRAME_SITE_LIST,
		.answered = print_switched,
		.context = (void *)rule,
	};
	struct fleet *fleet;
	const enum command_status status = fleet_open(&fleet, call);

	if (status != COMMAND_OK)
		return status;
	change.rule = (Ktr__Pb__Rule *)rule;
	if (fleet_ask(fleet, &request) > 0)
		known_classes_note(call, invocation_value(call, "class"),
				   false);
	return fleet_close(fleet);
}

static int note_enabled(void *classes, const char *host, const void *answer,
			struct ktr_error *error)
{
	(void)answer;
	(void)error;
	command_warn("%s: enabled %s while this tail runs", host,
		     (const char *)classes);
	return 0;
}

/*
 * Only the first request waits for results. A silent host would otherwise hold
 * up the renewals, and let the rule run out on all the others.
 */
int fleet_send_tail_rule(void *context, const Ktr__Pb__Switch *change,
			 bool first, struct ktr_error *error)
{
	static struct fleet *fleet; /* lasts as long as the helper process */
	const struct fleet_request request = {
		.message = &change->base,
		.answer_type = KTR_FRAME_SITE_LIST,
		.answered = note_enabled,
		.context = change->rule->selector->classes,
		.repeat_ms = TEMP_ENABLE_RENEW_MS,
	};

	if (!first) {
		if (fleet != NULL)
			fleet_tell(fleet, &change->base);
		return 0;
	}
	/* Every failure has been printed. */
	error->text[0] = '\0';
	if (fleet_open(&fleet, context) != COMMAND_OK ||
	    fleet_ask(fleet, &request) == 0)
		return -EIO;
	return fleet_failed(fleet) ? TEMP_ENABLE_PARTLY : 0;
}
