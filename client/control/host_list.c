/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The daemon answers a page at a time. Names must rise from row to row, so a
 * faulty daemon cannot keep the reader asking for ever.
 */
#include "client/control/host_list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/format/origin.h"
#include "proto/net/client.h"
#include "proto/net/host_facts.h"

/* No daemon lists half as many. */
#define ROWS_MAX 65536

static char *last_name(const struct host_list *list)
{
	return list->count > 0 ? list->rows[list->count - 1]->name : "";
}

static bool page_is_sound(const struct host_list *list,
			  const Ktr__Pb__Hosts *page)
{
	const char *previous = last_name(list);

	for (size_t i = 0; i < page->n_hosts; i++) {
		const Ktr__Pb__Host *row = page->hosts[i];

		if (!ktr_origin_valid(row->name) ||
		    strcmp(row->name, previous) <= 0 ||
		    (row->via[0] != '\0' && !ktr_origin_valid(row->via)))
			return false;
		previous = row->name;
	}
	return (page->n_hosts > 0 || !page->more) &&
	       list->count + page->n_hosts <= ROWS_MAX;
}

int host_list_add_page(struct host_list *list, Ktr__Pb__Hosts *page,
		       struct ktr_error *error)
{
	Ktr__Pb__Host **rows;

	if (!page_is_sound(list, page))
		return ktr_fail(error, -EPROTO,
				"the daemon sent a malformed list of hosts");
	rows = reallocarray(list->rows, list->count + page->n_hosts + 1,
			    sizeof(Ktr__Pb__Host *));
	if (rows == NULL)
		return ktr_fail_memory(error);
	list->rows = rows;
	list->now_ns = ktr_time_clamp(page->now_ns);
	for (size_t i = 0; i < page->n_hosts; i++) {
		if (page->hosts[i]->facts != NULL)
			ktr_host_facts_mend(page->hosts[i]->facts);
		rows[list->count++] = page->hosts[i];
	}
	page->n_hosts = 0;
	return 0;
}

int host_list_ask(struct host_list *list, struct control *control,
		  const char *const *globs, struct ktr_error *error)
{
	Ktr__Pb__HostsRequest request = KTR__PB__HOSTS_REQUEST__INIT;
	int result = 0;

	*list = (struct host_list){ 0 };
	request.globs = (char **)globs;
	while (globs != NULL && globs[request.n_globs] != NULL)
		request.n_globs++;
	for (bool more = true; result == 0 && more;) {
		Ktr__Pb__Hosts *page;
		void *answer;

		request.after = last_name(list);
		result = ktr_client_call(control->client, &request.base,
					 KTR_FRAME_HOSTS, &answer, error);
		if (result != 0)
			break;
		page = answer;
		more = page->more;
		result = host_list_add_page(list, page, error);
		ktr_message_free(page);
	}
	return result;
}

void host_list_free(struct host_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		ktr_message_free(list->rows[i]);
	free(list->rows);
	*list = (struct host_list){ 0 };
}

static int compare_name(const void *name, const void *row)
{
	return strcmp(name, (*(Ktr__Pb__Host *const *)row)->name);
}

Ktr__Pb__Host *host_list_find(const struct host_list *list, const char *name)
{
	Ktr__Pb__Host *const *found =
		list->count > 0 ? bsearch(name, list->rows, list->count,
					  sizeof(Ktr__Pb__Host *), compare_name)
				: NULL;

	return found != NULL ? *found : NULL;
}
