/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A reader asks for one page at a time, and names the host that it has come to.
 * So the daemon keeps nothing for it, however many hosts there are.
 */
#include "daemon/server/host_reports.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/control/rights.h"
#include "daemon/server/receiver_internal.h"
#include "proto/format/origin.h"
#include "proto/format/origin_globs.h"
#include "proto/util/value.h"

/* The event loop tries each glob of a request on every host. */
#define GLOBS_MAX 256
#define GLOBS_BYTES_MAX ((size_t)GLOBS_MAX * KTR_NAME_BYTES)
#define PAGE_ROWS 2048
#define PAGE_BYTES ((size_t)256 * 1024)

struct page {
	Ktr__Pb__Host *list[PAGE_ROWS];
	struct host_row rows[PAGE_ROWS];
};

/* A relay that may send no events of its own still has its certified name. */
static const char *link_name(const struct session *session)
{
	const char *own = receiver_own_host(session);
	const char *certified = session->peer->name;

	if (own != NULL)
		return own;
	return ktr_origin_valid(certified) &&
			       strcmp(certified,
				      session->shared->env->context->name) != 0
		       ? certified
		       : "";
}

void host_reports_open(struct session *session)
{
	hosts_open_link(session->shared->env->context->hosts,
			&session->host_link, session->connection,
			link_name(session));
}

static bool may_send_for(void *context, const char *name)
{
	struct session *session = context;
	struct ktr_error why;
	const int status = receiver_check_origin(session, name, &why);

	/* An idle host has no batches whose refusal would be logged. */
	if (status == -EACCES && !session->hosts_refused)
		session_log_refusal(session, why.text);
	session->hosts_refused |= status == -EACCES;
	return status == 0;
}

void host_reports_take(struct session *session, const void *message)
{
	hosts_take_report(session->shared->env->context->hosts,
			  &session->host_link, message, may_send_for, session);
}

bool host_reports_are_stale(struct session *session)
{
	return session->hosts_refused ||
	       strcmp(link_name(session), session->host_link.name) != 0 ||
	       !hosts_link_is_allowed(&session->host_link, may_send_for,
				      session);
}

static bool may_see(const struct session *session, const char *name)
{
	return rights_cover_host(session->shared->env->config, session->peer,
				 RIGHTS_TO_READ, name);
}

/* A relay's backlog and trouble tell of hosts that the reader may not see. */
static void hide_others(const struct session *session, struct host_row *row)
{
	if (!may_see(session, row->message.via))
		row->message.via = "";
	if (row->message.facts == NULL || !row->facts.relays)
		return;
	row->facts.trouble = "";
	row->facts.backlog_bytes = 0;
	row->facts.behind = false;
}

static bool is_asked_for(const Ktr__Pb__HostsRequest *request, const char *name)
{
	for (size_t i = 0; i < request->n_globs; i++)
		if (ktr_origin_globs_match(request->globs[i], name))
			return true;
	return request->n_globs == 0;
}

static bool asks_too_much(const Ktr__Pb__HostsRequest *request)
{
	size_t count = 0, bytes = 0;

	for (size_t i = 0; i < request->n_globs; i++) {
		count += ktr_origin_globs_count(request->globs[i]);
		bytes += strlen(request->globs[i]);
	}
	return request->n_globs > GLOBS_MAX || count > GLOBS_MAX ||
	       bytes > GLOBS_BYTES_MAX;
}

static void send_page(const struct session *session, struct page *page,
		      const Ktr__Pb__HostsRequest *request)
{
	const char *after = request->after;
	const struct server_env *env = session->shared->env;
	const bool limited = !rights_see_all(env->config, session->peer);
	struct hosts *hosts = env->context->hosts;
	Ktr__Pb__Hosts answer = KTR__PB__HOSTS__INIT;
	size_t bytes = 0;

	if (*after == '\0')
		hosts_tidy(hosts);
	answer.hosts = page->list;
	answer.now_ns = ktr_time_now();
	for (const struct host_entry *host = hosts_first_after(hosts, after);
	     host != NULL; host = hosts_next(host)) {
		struct host_row *row = &page->rows[answer.n_hosts];

		if (!may_see(session, hosts_name(host)) ||
		    !is_asked_for(request, hosts_name(host)))
			continue;
		answer.more = answer.n_hosts == PAGE_ROWS || bytes > PAGE_BYTES;
		if (answer.more)
			break;
		hosts_fill_row(hosts, host, row);
		if (limited)
			hide_others(session, row);
		bytes += ktr__pb__host__get_packed_size(&row->message);
		page->list[answer.n_hosts++] = &row->message;
	}
	(void)ktr_connection_send(session->connection, &answer.base);
}

void host_reports_answer(struct session *session, const void *message)
{
	const Ktr__Pb__HostsRequest *request = message;
	struct page *page = malloc(sizeof(*page));

	if (asks_too_much(request))
		(void)ktr_connection_send_error(
			session->connection, KTR__PB__ERROR__CODE__INVALID,
			"--host takes up to 256 globs, none longer than a "
			"host's name; use fewer");
	else if (page == NULL)
		(void)ktr_connection_send_error(session->connection,
						KTR__PB__ERROR__CODE__FAILED,
						"out of memory");
	else
		send_page(session, page, request);
	free(page);
}
