/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file reads and closes a connection, over a libevent bufferevent. Every
 * callback ends in advance(), which does whatever the buffers and the state
 * allow. Closing is always deferred to the loop, so that no handler runs inside
 * a call that the owner made. connection_internal.h lists the states.
 */
#include "proto/net/connection_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "kernel/user/now.h"
#include "proto/net/credentials.h"
#include "proto/net/dial.h"
#include "proto/net/timing.h"

#define FRAME_BYTES_MAX (KTR_FRAME_HEADER_BYTES + KTR_FRAME_BODY_MAX)
/* The wall clock may step, so an expiry is looked at this often. */
#define EXPIRY_CHECK_S 600
#define GREETING_BYTES_MAX 4096
/*
 * libevent allocates for the most that it may read, and thousands of quiet
 * peers can be read before any callback runs. This much fits a block of 2 KiB.
 */
#define QUIET_READ_BYTES 1900
/* With deferred callbacks, a close cannot overtake the last bytes read. */
#define STREAM_OPTIONS (BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS)

static SSL *tls_session(const struct ktr_connection *connection)
{
	return connection->options.tls != NULL && connection->stream != NULL
		       ? bufferevent_openssl_get_ssl(connection->stream)
		       : NULL;
}

static void release_transport(struct ktr_connection *connection)
{
	ktr_dial_free(connection->dial);
	if (connection->stream != NULL)
		bufferevent_free(connection->stream);
	if (connection->linger != NULL) {
		const int fd = event_get_fd(connection->linger);

		event_free(connection->linger);
		close(fd);
	}
	connection->dial = NULL;
	connection->stream = NULL;
	connection->linger = NULL;
}

void ktr_connection_free(struct ktr_connection *connection)
{
	if (connection == NULL)
		return;
	connection->free_pending = true;
	if (connection->in_callback)
		return;
	release_transport(connection);
	ktr_loop_event_free(connection->timer);
	ktr_loop_event_free(connection->resume);
	if (connection->staged != NULL)
		evbuffer_free(connection->staged);
	ktr_compact_free(connection->reading);
	ktr_compact_free(connection->writing);
	ktr_loop_event_free(connection->expiry);
	ktr_tls_unref(connection->options.tls);
	free(connection->host);
	free(connection->why);
	free(connection);
}

/* Runs a step in which a handler may free the connection. */
static void run_guarded(struct ktr_connection *connection,
			void (*step)(struct ktr_connection *connection))
{
	connection->in_callback = true;
	step(connection);
	connection->in_callback = false;
	if (connection->free_pending)
		ktr_connection_free(connection);
}

static void note_cause(struct ktr_connection *connection, int code,
		       const char *why)
{
	if (connection->why != NULL)
		return;
	connection->code = code;
	connection->why = strdup(why);
}

void ktr_connection_end(struct ktr_connection *connection,
			enum ktr_close_mode close_mode, int code,
			const char *why)
{
	if (connection->state >= KTR_CONNECTION_FLUSHING)
		return;
	if (connection->input_ended ||
	    (close_mode == KTR_CLOSE_FLUSH &&
	     connection->state < KTR_CONNECTION_GREETING))
		close_mode = KTR_CLOSE_DROP;
	connection->state = KTR_CONNECTION_FLUSHING;
	connection->close_mode = close_mode;
	note_cause(connection, code, why);
	ktr_timer_start(connection->timer, KTR_LINGER_MS);
	event_active(connection->resume, 0, 0);
}

/*
 * Starts over at the host's next address, if this one failed before the
 * Welcome. If they all fail, the first cause is reported.
 */
static bool try_next_address(struct ktr_connection *connection)
{
	struct ktr_dial *dial = connection->dial;

	if (!ktr_dial_has_next(dial) || connection->code == -ECONNABORTED)
		return false;
	connection->dial = NULL;
	release_transport(connection);
	event_del(connection->timer);
	event_del(connection->resume);
	connection->dial = dial;
	connection->state = KTR_CONNECTION_DIALING;
	connection->close_mode = KTR_CLOSE_FLUSH;
	connection->input_ended = false;
	connection->corked = false;
	evbuffer_drain(connection->staged,
		       evbuffer_get_length(connection->staged));
	ktr_dial_next(dial);
	return true;
}

static void report_closed(struct ktr_connection *connection)
{
	if (try_next_address(connection))
		return;
	connection->state = KTR_CONNECTION_CLOSED;
	release_transport(connection);
	event_del(connection->timer);
	event_del(connection->resume);
	connection->options.handlers->closed(
		connection->options.context, connection->code,
		connection->why != NULL ? connection->why : "out of memory");
}

static void on_lingering(evutil_socket_t fd, short what, void *connection)
{
	char unwanted[16384];
	const ssize_t bytes = recv(fd, unwanted, sizeof(unwanted), 0);

	(void)what;
	if (bytes == 0 || (bytes < 0 && errno != EAGAIN && errno != EINTR))
		run_guarded(connection, report_closed);
}

/*
 * Closing a socket with unread input resets it, and the peer may then never see
 * the reason that we sent. So we read on until it closes too.
 */
static bool start_lingering(struct ktr_connection *connection)
{
	const int fd = fcntl(bufferevent_getfd(connection->stream),
			     F_DUPFD_CLOEXEC, 0);
	SSL *tls = tls_session(connection);

	if (fd < 0)
		return false;
	if (tls != NULL && connection->close_mode == KTR_CLOSE_FLUSH) {
		SSL_shutdown(tls);
		ERR_clear_error();
	}
	bufferevent_free(connection->stream);
	connection->stream = NULL;
	shutdown(fd, SHUT_WR);
	connection->state = KTR_CONNECTION_LINGERING;
	connection->linger =
		event_new(connection->options.base, fd, EV_READ | EV_PERSIST,
			  on_lingering, connection);
	if (connection->linger == NULL)
		close(fd);
	return connection->linger != NULL &&
	       event_add(connection->linger, NULL) == 0;
}

static void continue_closing(struct ktr_connection *connection)
{
	if (connection->close_mode == KTR_CLOSE_FLUSH) {
		struct evbuffer *input =
			bufferevent_get_input(connection->stream);

		evbuffer_drain(input, evbuffer_get_length(input));
		bufferevent_setwatermark(connection->stream, EV_WRITE, 0, 0);
		if (ktr_connection_queued_bytes(connection) > 0)
			return;
	}
	if (connection->close_mode == KTR_CLOSE_DROP ||
	    !start_lingering(connection))
		report_closed(connection);
}

/*
 * Reads the rest of a frame at once, since libevent reads a plain socket only 4
 * KiB at a time.
 */
static void read_more(struct ktr_connection *connection, struct evbuffer *input,
		      size_t bytes)
{
	struct evbuffer_iovec space;

	evbuffer_unfreeze(input, 0);
	if (evbuffer_reserve_space(input, (ev_ssize_t)bytes, &space, 1) == 1) {
		const ssize_t got = recv(bufferevent_getfd(connection->stream),
					 space.iov_base, bytes, 0);

		space.iov_len = got > 0 ? (size_t)got : 0;
		evbuffer_commit_space(input, &space, 1);
	}
	evbuffer_freeze(input, 0);
}

static int peek_frame(struct ktr_connection *connection, struct evbuffer *input,
		      struct ktr_frame *frame)
{
	uint8_t header[KTR_FRAME_HEADER_BYTES];
	const ev_ssize_t got = evbuffer_copyout(input, header, sizeof(header));
	const uint8_t *whole;
	int result;

	if (got <= 0)
		return -EAGAIN;
	/* Every release can read the greeting, since it has full frames. */
	result = connection->state == KTR_CONNECTION_GREETING
			 ? ktr_frame_parse(frame, header, (size_t)got)
			 : ktr_wire_parse(frame, header, (size_t)got);
	if (result != 0 && result != -EAGAIN)
		return result;
	if (connection->state == KTR_CONNECTION_GREETING &&
	    frame->bytes > GREETING_BYTES_MAX)
		return -EMSGSIZE;
	if (connection->peer.local && evbuffer_get_length(input) < frame->bytes)
		read_more(connection, input,
			  frame->bytes - evbuffer_get_length(input));
	if (evbuffer_get_length(input) < frame->bytes)
		return -EAGAIN;
	whole = evbuffer_pullup(input, (ev_ssize_t)frame->bytes);
	return whole != NULL ? ktr_wire_parse(frame, whole, frame->bytes)
			     : -ENOMEM;
}

static void deliver_frames(struct ktr_connection *connection)
{
	struct evbuffer *input = bufferevent_get_input(connection->stream);
	struct ktr_frame frame;
	int result = 0;

	while (ktr_connection_is_active(connection) && !connection->paused &&
	       (result = peek_frame(connection, input, &frame)) == 0) {
		const size_t bytes = frame.bytes;

		result = ktr_wire_expand(&frame, &connection->reading);
		if (result != 0)
			break;
		ktr_greeting_frame(connection, &frame);
		ktr_batch_unref(frame.batch);
		evbuffer_drain(input, bytes);
	}
	if (result == -EMSGSIZE)
		ktr_connection_refuse(connection, KTR__PB__ERROR__CODE__LIMIT,
				      "a frame is too large");
	else if (result == -ENOMEM)
		ktr_connection_end(connection, KTR_CLOSE_DROP, result,
				   "out of memory");
	else if (result != 0 && result != -EAGAIN)
		ktr_connection_refuse(connection,
				      KTR__PB__ERROR__CODE__PROTOCOL,
				      "the data is damaged, or is not of the "
				      "ktr protocol");
}

static void end_after_input(struct ktr_connection *connection)
{
	if (connection->state != KTR_CONNECTION_OPEN)
		note_cause(connection, -ECONNRESET,
			   "it closed the connection without a greeting");
	else if (evbuffer_get_length(bufferevent_get_input(connection->stream)))
		note_cause(connection, -ECONNRESET,
			   "it closed the connection within a frame");
	ktr_connection_end(connection, KTR_CLOSE_DROP, 0,
			   "it closed the connection");
}

/*
 * Delivers waiting frames, writes, continues a close, and reports room in the
 * output.
 */
static void advance(struct ktr_connection *connection)
{
	const struct ktr_connection_options *options = &connection->options;

	if (ktr_connection_is_active(connection))
		deliver_frames(connection);
	if (connection->free_pending)
		return;
	ktr_connection_flush(connection);
	/*
	 * A paused connection normally waits with its end. But an owner that
	 * paused for lack of room would never resume, since the peer has gone.
	 */
	if (connection->input_ended &&
	    (!connection->paused || connection->was_full))
		end_after_input(connection);
	if (connection->state == KTR_CONNECTION_FLUSHING) {
		continue_closing(connection);
	} else if (connection->state == KTR_CONNECTION_OPEN &&
		   connection->was_full && !ktr_connection_full(connection)) {
		connection->was_full = false;
		if (options->handlers->writable != NULL)
			options->handlers->writable(options->context);
	}
}

static void on_readable(struct bufferevent *stream, void *argument)
{
	struct ktr_connection *connection = argument;

	connection->heard = true;
	if (!connection->peer.local)
		bufferevent_set_max_single_read(
			stream, evbuffer_get_length(bufferevent_get_input(
					stream)) < QUIET_READ_BYTES
					? QUIET_READ_BYTES
					: SSL3_RT_MAX_PLAIN_LENGTH);
	/*
	 * Reading stops here rather than in ktr_connection_pause, because most
	 * pauses end before more data arrives.
	 */
	if (connection->paused)
		bufferevent_disable(stream, EV_READ);
	run_guarded(connection, advance);
}

static void on_written(struct bufferevent *stream, void *connection)
{
	(void)stream;
	ktr_connection_uncork(connection);
	run_guarded(connection, advance);
}

static void on_resume(evutil_socket_t fd, short what, void *connection)
{
	(void)fd;
	(void)what;
	run_guarded(connection, advance);
}

/*
 * Returns the OpenSSL error that caused the others. libevent gives the newest
 * first, and one of them is a bare SSL_get_error value.
 */
static unsigned long oldest_tls_error(struct ktr_connection *connection)
{
	unsigned long oldest = 0;
	unsigned long code;

	while (tls_session(connection) != NULL &&
	       (code = bufferevent_get_openssl_error(connection->stream)) != 0)
		if (ERR_GET_LIB(code) != 0 && !ERR_SYSTEM_ERROR(code))
			oldest = code;
	return oldest;
}

static void on_event(struct bufferevent *stream, short what, void *argument)
{
	const int cause = errno;
	struct ktr_connection *connection = argument;
	const unsigned long tls_error = oldest_tls_error(connection);
	struct ktr_error why;

	(void)stream;
	if ((what & BEV_EVENT_CONNECTED) != 0) {
		if (connection->state == KTR_CONNECTION_HANDSHAKE)
			ktr_greeting_begin(connection, tls_session(connection));
		return;
	}
	if (connection->state == KTR_CONNECTION_FLUSHING) {
		connection->close_mode = KTR_CLOSE_DROP;
	} else if (tls_error != 0) {
		const int code = ktr_tls_explain(connection->options.tls,
						 tls_session(connection),
						 tls_error, &why);

		ktr_connection_end(connection, KTR_CLOSE_ALERT, code, why.text);
	} else {
		if ((what & BEV_EVENT_ERROR) != 0 &&
		    (cause == ETIMEDOUT || cause == EHOSTUNREACH))
			note_cause(connection, -cause, strerror(cause));
		connection->input_ended = true;
	}
	run_guarded(connection, advance);
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
	struct ktr_connection *connection = argument;
	struct ktr_error why;

	(void)fd;
	(void)what;
	if (connection->state == KTR_CONNECTION_OPEN) {
		ktr_greeting_tick(connection);
	} else if (connection->state >= KTR_CONNECTION_FLUSHING) {
		run_guarded(connection, report_closed);
	} else {
		ktr_fail(&why, 0, "it did not finish the handshake within %g s",
			 connection->options.handshake_ms / 1000.0);
		ktr_connection_end(connection, KTR_CLOSE_DROP, -ETIMEDOUT,
				   why.text);
	}
}

void ktr_connection_watch_expiry(struct ktr_connection *connection)
{
	const int64_t left_s = connection->peer.expiry_s - time(NULL);

	if (left_s > 0)
		ktr_timer_start(
			connection->expiry,
			1000 * (unsigned int)(left_s < EXPIRY_CHECK_S
						      ? left_s
						      : EXPIRY_CHECK_S));
	else
		ktr_connection_refuse(connection, KTR__PB__ERROR__CODE__DENIED,
				      "the certificate of '%s', or one of its "
				      "CAs, has expired; issue a new one",
				      connection->peer.name);
}

static void on_expiry(evutil_socket_t fd, short what, void *connection)
{
	(void)fd;
	(void)what;
	if (ktr_connection_is_active(connection))
		ktr_connection_watch_expiry(connection);
}

static struct bufferevent *make_stream(struct ktr_connection *connection,
				       int fd)
{
	struct event_base *base = connection->options.base;
	SSL *tls;

	if (connection->peer.local)
		return bufferevent_socket_new(base, fd, STREAM_OPTIONS);
	ktr_tcp_tune(fd);
	tls = ktr_tls_session(connection->options.tls, connection->host);
	if (tls == NULL)
		return NULL;
	/* libevent frees `tls` if this call fails. */
	return bufferevent_openssl_socket_new(
		base, fd, tls,
		connection->serving ? BUFFEREVENT_SSL_ACCEPTING
				    : BUFFEREVENT_SSL_CONNECTING,
		STREAM_OPTIONS);
}

int ktr_connection_attach(struct ktr_connection *connection, int fd,
			  struct ktr_error *error)
{
	struct ktr_peer *peer = &connection->peer;
	struct bufferevent *stream = NULL;

	if (evutil_make_socket_nonblocking(fd) == 0 &&
	    (!peer->local ||
	     ktr_credentials_get(fd, &peer->uid, &peer->gid) == 0))
		stream = make_stream(connection, fd);
	if (stream == NULL) {
		const int result =
			ktr_fail_errno(error, "cannot set up the connection");

		close(fd);
		return result;
	}
	connection->stream = stream;
	connection->state = KTR_CONNECTION_HANDSHAKE;
	peer->since_ns = ktr_time_now();
	bufferevent_setcb(stream, on_readable, on_written, on_event,
			  connection);
	/* Reading stops at the high mark, so a whole frame must fit below. */
	bufferevent_setwatermark(stream, EV_READ, 0, FRAME_BYTES_MAX + 65536);
	bufferevent_setwatermark(stream, EV_WRITE, KTR_OUTPUT_FULL_BYTES / 2,
				 0);
	bufferevent_set_max_single_write(stream, FRAME_BYTES_MAX);
	if (bufferevent_enable(stream, EV_READ | EV_WRITE) != 0 ||
	    !ktr_timer_start(connection->timer,
			     connection->options.handshake_ms))
		return ktr_fail_errno(error, "cannot watch the connection");
	if (peer->local)
		ktr_greeting_begin(connection, NULL);
	return 0;
}

struct ktr_connection *
ktr_connection_new(const struct ktr_connection_options *options,
		   const char *address)
{
	struct ktr_connection *connection = calloc(1, sizeof(*connection));

	if (connection == NULL)
		return NULL;
	connection->options = *options;
	connection->identity = *options->identity;
	connection->options.identity = &connection->identity;
	ktr_tls_ref(options->tls);
	if (options->handshake_ms == 0)
		connection->options.handshake_ms = KTR_HANDSHAKE_MS;
	if (options->silence_ms == 0)
		connection->options.silence_ms = KTR_SILENCE_MS;
	connection->peer.local = options->tls == NULL;
	connection->peer.uid = (uid_t)-1;
	connection->peer.gid = (gid_t)-1;
	(void)snprintf(connection->peer.address, KTR_ADDRESS_BYTES, "%s",
		       address);
	connection->timer = evtimer_new(options->base, on_timer, connection);
	connection->resume = evtimer_new(options->base, on_resume, connection);
	connection->staged = evbuffer_new();
	connection->expiry = evtimer_new(options->base, on_expiry, connection);
	if (connection->timer != NULL && connection->resume != NULL &&
	    connection->expiry != NULL && connection->staged != NULL)
		return connection;
	ktr_connection_free(connection);
	return NULL;
}

const struct ktr_peer *
ktr_connection_peer(const struct ktr_connection *connection)
{
	return &connection->peer;
}

void ktr_connection_pause(struct ktr_connection *connection, bool paused)
{
	if (connection->paused == paused)
		return;
	connection->paused = paused;
	if (paused || !ktr_connection_is_active(connection))
		return;
	if (!connection->input_ended &&
	    (bufferevent_get_enabled(connection->stream) & EV_READ) == 0)
		bufferevent_enable(connection->stream, EV_READ);
	event_active(connection->resume, 0, 0);
}

void ktr_connection_recheck(struct ktr_connection *connection,
			    struct ktr_tls *tls)
{
	struct ktr_error why;

	if (connection->peer.local ||
	    connection->state >= KTR_CONNECTION_FLUSHING)
		return;
	/* A handshake under way would still be judged by the old files. */
	if (connection->state < KTR_CONNECTION_GREETING) {
		if (!ktr_tls_equal(connection->options.tls, tls))
			ktr_connection_end(connection, KTR_CLOSE_DROP,
					   -ECONNABORTED,
					   "our certificates have changed");
	} else if (ktr_tls_verify(tls, tls_session(connection), &why) != 0) {
		note_cause(connection, -EACCES, why.text);
		ktr_connection_refuse(connection, KTR__PB__ERROR__CODE__DENIED,
				      "the certificate of '%s' is revoked, or "
				      "no longer trusted",
				      connection->peer.name);
	}
}
