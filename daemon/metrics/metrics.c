/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libevent's evhttp speaks the protocol. This file adds bounds on the time, the
 * size and the number of requests, since anyone who can reach the port may
 * connect.
 */
#include "daemon/metrics/metrics.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>

#include "daemon/base/listener.h"
#include "daemon/metrics/exposition.h"
#include "daemon/metrics/host_metrics.h"

#define TIMEOUT_SECONDS 10
#define HEADER_BYTES_MAX 8192

struct metrics {
	struct metrics_owner owner;
	struct listener *listener;
	struct evhttp *http;
	/*
	 * evhttp neither limits its connections nor reports that one has
	 * closed, so a reference to each of the newest is kept here.
	 */
	struct bufferevent *connections[METRICS_CONNECTIONS_MAX];
	size_t next;
};

/* A connection that evhttp has already freed ignores the error. */
static void close_connection(struct bufferevent **slot)
{
	if (*slot == NULL)
		return;
	bufferevent_trigger_event(*slot, BEV_EVENT_READING | BEV_EVENT_ERROR,
				  0);
	bufferevent_decref(*slot);
	*slot = NULL;
}

/* A fleet's answer is megabytes, so few scrapers may leave theirs unread. */
static void close_slow_connections(struct metrics *metrics)
{
	size_t unsent = 0;

	for (size_t age = 1; age <= METRICS_CONNECTIONS_MAX; age++) {
		struct bufferevent **slot =
			&metrics->connections[(metrics->next - age) %
					      METRICS_CONNECTIONS_MAX];
		const size_t bytes =
			*slot != NULL ? evbuffer_get_length(
						bufferevent_get_output(*slot))
				      : 0;

		unsent += bytes;
		if (bytes > 0 && unsent > METRICS_UNSENT_BYTES_MAX)
			close_connection(slot);
	}
}

static void request_cb(struct evhttp_request *request, void *context)
{
	struct metrics *metrics = context;
	const char *path =
		evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	struct evbuffer *body = evhttp_request_get_output_buffer(request);
	const bool found = path != NULL && strcmp(path, "/metrics") == 0;
	int code = HTTP_NOTFOUND;

	if (found) {
		close_slow_connections(metrics);
		exposition_write(body, metrics->owner.gather_status(
					       metrics->owner.context));
		code = host_metrics_write(body, metrics->owner.daemon->hosts)
			       ? HTTP_OK
			       : HTTP_INTERNAL;
	} else {
		evbuffer_add_printf(body, "Only /metrics is here\n");
	}
	/* evhttp would send the body even in reply to HEAD. */
	if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
		evbuffer_drain(body, evbuffer_get_length(body));
	evhttp_add_header(headers, "Content-Type",
			  "text/plain; version=0.0.4; charset=utf-8");
	evhttp_add_header(headers, "Connection", "close");
	evhttp_send_reply(request, code, NULL, NULL);
}

/* Makes the bufferevent of a new connection, and closes the oldest. */
static struct bufferevent *new_connection_cb(struct event_base *base,
					     void *context)
{
	struct metrics *metrics = context;
	struct bufferevent **slot =
		&metrics->connections[metrics->next++ %
				      METRICS_CONNECTIONS_MAX];

	close_connection(slot);
	*slot = bufferevent_socket_new(base, -1, 0);
	if (*slot != NULL) {
		bufferevent_incref(*slot);
		bufferevent_setwatermark(*slot, EV_READ, 0,
					 (size_t)2 * HEADER_BYTES_MAX);
	}
	return *slot;
}

int metrics_check(const char *address, struct ktr_error *error)
{
	struct ktr_address parsed;
	const int status =
		ktr_address_parse(&parsed, address, KTR_ADDRESS_LISTEN, error);

	return status != 0 ? status : listener_check_network(&parsed, error);
}

int metrics_open(struct metrics **result, const struct metrics_owner *owner,
		 const char *address, struct ktr_error *error)
{
	const struct listener_owner loop = { .base = owner->daemon->base,
					     .waits = owner->waits };
	struct metrics *metrics = calloc(1, sizeof(*metrics));
	struct ktr_address parsed;
	int status;

	if (metrics == NULL ||
	    (metrics->http = evhttp_new(owner->daemon->base)) == NULL) {
		free(metrics);
		return ktr_fail_memory(error);
	}
	metrics->owner = *owner;
	evhttp_set_allowed_methods(metrics->http,
				   EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_timeout(metrics->http, TIMEOUT_SECONDS);
	evhttp_set_max_headers_size(metrics->http, HEADER_BYTES_MAX);
	evhttp_set_max_body_size(metrics->http, 0);
	evhttp_set_bevcb(metrics->http, new_connection_cb, metrics);
	evhttp_set_gencb(metrics->http, request_cb, metrics);
	status = ktr_address_parse(&parsed, address, KTR_ADDRESS_LISTEN, error);
	if (status == 0)
		status = listener_open_network(&metrics->listener, &loop,
					       &parsed, error);
	if (status == 0 &&
	    !listener_give_to_http(metrics->listener, metrics->http))
		status = ktr_fail_memory(error);
	if (status != 0)
		metrics_close(metrics);
	else
		*result = metrics;
	return status;
}

void metrics_announce(const struct metrics *metrics)
{
	if (metrics != NULL)
		listener_announce(metrics->listener);
}

const char *metrics_fault(const struct metrics *metrics)
{
	return metrics != NULL ? listener_fault(metrics->listener) : NULL;
}

void metrics_close(struct metrics *metrics)
{
	if (metrics == NULL)
		return;
	evhttp_free(metrics->http);
	listener_close(metrics->listener);
	for (size_t i = 0; i < METRICS_CONNECTIONS_MAX; i++)
		if (metrics->connections[i] != NULL)
			bufferevent_decref(metrics->connections[i]);
	free(metrics);
}
