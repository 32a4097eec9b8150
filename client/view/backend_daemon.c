/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The backend for a ktrd, which does the filtering and finds the holes. Its
 * answer starts with Cursors, which say where the history of each stream
 * ends. After the End, this side therefore knows how far it has come in every
 * stream, and can resume exactly there if the connection breaks.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/view/follow.h"
#include "proto/filter/filter.h"
#include "proto/format/origin.h"
#include "proto/net/client.h"
#include "proto/util/backoff.h"

#define RETRY_MIN_MS 50
#define RETRY_MAX_MS 2000

/*
 * The parts of an answer:
 *
 *   CURSORS -> HISTORY  The first Watermark arrives.
 *   any -> LIVE         The End arrives.
 *   any -> CURSORS      A query is sent again, after reconnecting.
 */
enum stage {
	STAGE_CURSORS,
	STAGE_HISTORY,
	STAGE_LIVE,
};

struct remote {
	struct ktr_backend backend;
	struct ktr_client *client;
	enum stage stage;
	struct ktr_ledger_set announced; /* in this answer */
	struct ktr_omission omitted;	 /* from `announced` */
	struct ktr_ledger_set received;
	int64_t horizon_ns; /* `received` is pruned up to this time */
	struct ktr_error disconnect_reason; /* if lost during the history */
	char origin[KTR_NAME_BYTES];
	char name[KTR_NAME_BYTES];
	char target[];
};

static int remote_malformed(const struct remote *remote,
			    struct ktr_error *error)
{
	return ktr_fail(error, -EPROTO,
			"%s sent a malformed answer; check that it runs the "
			"same release of ktr",
			remote->target);
}

static int remote_connect(struct remote *remote,
			  const struct ktr_backend_options *options,
			  struct ktr_error *error)
{
	ktr_client_close(remote->client);
	remote->client = NULL;
	remote->origin[0] = '\0';
	return ktr_client_open(&remote->client, remote->target, options->tls,
			       options->stop_fd, error);
}

static int remote_take_batch(struct remote *remote,
			     const struct ktr_frame *frame,
			     struct ktr_batch_queue *out)
{
	struct ktr_batch *batch;
	int status = remote->origin[0] && remote->stage != STAGE_CURSORS
			     ? ktr_batch_from_frame(&batch, frame)
			     : -EBADMSG;

	if (status)
		return status;
	status = ktr_ledger_set_admit(&remote->received, remote->origin, batch,
				      KTR_LOSS_NONE, out);
	if (batch->end && remote->stage == STAGE_LIVE)
		ktr_ledger_set_prune(&remote->received, remote->origin,
				     KTR_BACKEND_LEDGER_BYTES,
				     &remote->horizon_ns);
	ktr_batch_unref(batch);
	return status;
}

static int remote_take_cursor(struct remote *remote,
			      const Ktr__Pb__Cursor *cursor)
{
	struct ktr_ledger *ledger;

	if (remote->stage != STAGE_CURSORS || !ktr_origin_valid(cursor->origin))
		return -EBADMSG;
	ledger = ktr_ledger_set_get(&remote->announced, cursor->origin);
	if (!ledger)
		return -ENOMEM;
	ktr_omission_add(&remote->omitted,
			 (struct ktr_omission){ cursor->omitted_events,
						cursor->omitted_ns });
	if (!cursor->batch.len)
		return 0;
	ktr_ledger_put_lead(ledger, cursor->lead_ns);
	return ktr_ledger_set_note_frame(&remote->announced, cursor->origin,
					 cursor->batch.data, cursor->batch.len);
}

static int remote_take_message(struct remote *remote, uint16_t type,
			       const void *message)
{
	const Ktr__Pb__Watermark *watermark = message;
	const Ktr__Pb__Origin *origin = message;

	switch (type) {
	case KTR_FRAME_ORIGIN:
		if (!ktr_origin_valid(origin->name))
			return -EBADMSG;
		snprintf(remote->origin, sizeof(remote->origin), "%s",
			 origin->name);
		return 0;
	case KTR_FRAME_CURSOR:
		return remote_take_cursor(remote, message);
	case KTR_FRAME_WATERMARK:
		if (remote->stage == STAGE_CURSORS)
			remote->stage = STAGE_HISTORY;
		remote->backend.watermark_ns = watermark->time_ns;
		return 0;
	case KTR_FRAME_END:
		remote->stage = STAGE_LIVE;
		/* Omitted streams are as good as received, and pruned. */
		if (remote->omitted.horizon_ns &&
		    remote->omitted.horizon_ns > remote->horizon_ns)
			remote->horizon_ns = remote->omitted.horizon_ns;
		return ktr_ledger_set_note_all(&remote->received,
					       &remote->announced);
	default:
		return -EBADMSG;
	}
}

/* Waits for one frame, and acts on it. */
static int remote_receive(struct remote *remote, struct ktr_batch_queue *out,
			  struct ktr_error *error)
{
	struct ktr_frame frame;
	int status = ktr_client_receive(remote->client, &frame,
					KTR_CLIENT_FOREVER, error);

	if (status)
		return status;
	if (frame.type == KTR_FRAME_BATCH) {
		status = remote_take_batch(remote, &frame, out);
	} else {
		void *message = ktr_message_read(&frame);

		if (!message)
			return remote_malformed(remote, error);
		status = remote_take_message(remote, frame.type, message);
		ktr_message_free(message);
	}
	return status == -EBADMSG ? remote_malformed(remote, error) : status;
}

static int remote_send_cursors(struct remote *remote, struct ktr_error *error)
{
	struct ktr_ledger_set_walk walk = { 0 };
	int status = 0;

	while (!status && ktr_ledger_set_next(&remote->received, &walk)) {
		Ktr__Pb__Cursor cursor = KTR__PB__CURSOR__INIT;
		struct ktr_batch *batch;

		status = ktr_ledger_set_walk_cursor(&walk, &cursor, &batch);
		if (status)
			break;
		status = ktr_client_send(remote->client, &cursor.base, error);
		ktr_batch_unref(batch);
	}
	return status;
}

static int remote_send_query(struct remote *remote, bool resume,
			     struct ktr_error *error)
{
	const struct ktr_request *request = &remote->backend.options->request;
	Ktr__Pb__Query query = KTR__PB__QUERY__INIT;
	struct ktr_term_list filter;

	ktr_term_list_of_filter(&filter, request->filter);
	query.filter = filter.list;
	query.n_filter = filter.count;
	query.follow = remote->backend.options->follow;
	query.without_alq = request->without_alq;
	query.in_order = request->in_order;
	query.every_stream = request->every_stream;
	query.windows = remote->backend.options->windows;
	if (resume) {
		query.resume = true;
		query.resume_ns = remote->horizon_ns;
	} else if (request->count == KTR_VIEW_ENTRIES) {
		query.range = KTR__PB__QUERY__RANGE__ENTRIES;
	} else if (request->count != KTR_VIEW_ALL) {
		query.range = KTR__PB__QUERY__RANGE__NEWEST;
		query.count = request->count;
	}
	return ktr_client_send(remote->client, &query.base, error);
}

/* Sends the query, and reads the answer as far as the start of the history. */
static int remote_query(struct remote *remote, bool resume,
			struct ktr_error *error)
{
	int status = remote_send_cursors(remote, error);

	if (!status)
		status = remote_send_query(remote, resume, error);
	remote->stage = STAGE_CURSORS;
	remote->omitted = (struct ktr_omission){ 0 };
	ktr_ledger_set_clear(&remote->announced);
	while (!status && remote->stage == STAGE_CURSORS)
		status = remote_receive(remote, NULL, error);
	return status;
}

static int remote_start(struct ktr_backend *backend,
			struct ktr_batch_queue *out, struct ktr_error *error)
{
	struct remote *remote = (struct remote *)backend;
	const int status = remote_query(remote, false, error);

	(void)out;
	backend->omitted = remote->omitted;
	return status ? status
		      : ktr_ledger_set_note_all(&backend->held,
						&remote->announced);
}

/* True if connecting again may help: the daemon has not refused the query. */
static bool failure_is_transient(int status)
{
	return status != -EINTR && status != -ENOMEM && status != -EINVAL &&
	       status != -EACCES && status != -EPROTONOSUPPORT;
}

static int remote_read(struct ktr_backend *backend, struct ktr_batch_queue *out,
		       struct ktr_error *error)
{
	struct remote *remote = (struct remote *)backend;
	const int status = remote->stage == STAGE_LIVE
				   ? 0
				   : remote_receive(remote, out, error);

	/* remote_follow will reconnect, and resume from what has come. */
	if (status && failure_is_transient(status) &&
	    backend->options->follow &&
	    backend->options->request.count == KTR_VIEW_ALL) {
		remote->disconnect_reason = *error;
		return 0;
	}
	return status ? status : remote->stage != STAGE_LIVE;
}

/*
 * Reports the loss that `error` describes, and tries to resume until that
 * succeeds, the view stops or the daemon refuses.
 */
static int remote_reconnect(struct remote *remote, struct ktr_follow *follow,
			    struct ktr_backoff *backoff,
			    struct ktr_error *error)
{
	const struct ktr_backend_options *options = remote->backend.options;
	struct ktr_error line;
	int status;

	ktr_fail(&line, 0, "%s; reconnecting", error->text);
	status = ktr_follow_notice(follow, line.text);
	if (status)
		return status;
	do {
		status = ktr_follow_pause(options->stop_fd,
					  (int)ktr_backoff_next(backoff));
		if (!status)
			status = remote_connect(remote, options, error);
		if (!status)
			status = remote_query(remote, true, error);
	} while (status && failure_is_transient(status));
	if (status)
		return status;
	error->text[0] = '\0';
	ktr_fail(&line, 0, "reconnected to %s", remote->target);
	return ktr_follow_notice(follow, line.text);
}

static int remote_follow(struct ktr_backend *backend, struct ktr_follow *follow,
			 struct ktr_error *error)
{
	struct remote *remote = (struct remote *)backend;
	struct ktr_backoff backoff = { .min_ms = RETRY_MIN_MS,
				       .max_ms = RETRY_MAX_MS };
	int status = 0;

	if (remote->stage != STAGE_LIVE) {
		*error = remote->disconnect_reason;
		status = remote_reconnect(remote, follow, &backoff, error);
	}
	while (!status) {
		struct ktr_batch_queue out = { 0 };

		/* Only a whole answer shows that the daemon is well. */
		if (remote->stage == STAGE_LIVE)
			ktr_backoff_reset(&backoff);
		status = remote_receive(remote, &out, error);
		if (!status)
			status = ktr_follow_put(follow, &out);
		else if (failure_is_transient(status))
			status = remote_reconnect(remote, follow, &backoff,
						  error);
		ktr_batch_queue_clear(&out);
	}
	return status;
}

static void remote_close(struct ktr_backend *backend)
{
	struct remote *remote = (struct remote *)backend;

	ktr_client_close(remote->client);
	ktr_ledger_set_clear(&remote->announced);
	ktr_ledger_set_clear(&remote->received);
	free(remote);
}

static const struct ktr_backend_ops remote_ops = {
	.start = remote_start,
	.read = remote_read,
	.follow = remote_follow,
	.close = remote_close,
};

int ktr_backend_daemon(struct ktr_backend **backend, const char *target,
		       const struct ktr_backend_options *options,
		       const char **name, struct ktr_error *error)
{
	const size_t bytes = strlen(target) + 1;
	struct remote *remote = calloc(1, sizeof(*remote) + bytes);
	int status;

	if (!remote)
		return -ENOMEM;
	memcpy(remote->target, target, bytes);
	remote->backend.ops = &remote_ops;
	remote->backend.kind = KTR_VIEW_DAEMON;
	remote->horizon_ns = INT64_MIN;
	status = remote_connect(remote, options, error);
	if (status) {
		remote_close(&remote->backend);
		return status;
	}
	memcpy(remote->name, ktr_client_peer(remote->client)->claimed.name,
	       sizeof(remote->name));
	*name = remote->name;
	*backend = &remote->backend;
	return 0;
}
