/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A connection that carries frames, over TLS or a local socket. It does the
 * handshake, Hello and Welcome, keepalives and fatal Errors itself, refuses a
 * peer that is this same instance, and hands every other frame to its owner.
 *
 * Only the event loop's thread may use it. Handlers are called from the loop,
 * never from inside a function here, and may call any of them, even
 * ktr_connection_free. The program must ignore SIGPIPE.
 */
#ifndef KTR_NET_CONNECTION_H
#define KTR_NET_CONNECTION_H

#include <sys/types.h>

#include <event2/event.h>

#include "proto/net/address.h"
#include "proto/net/message.h"
#include "proto/net/tls.h"

/* The time allowed from the socket's opening to the Welcome. */
#define KTR_HANDSHAKE_MS 10000
/* The time allowed for the last output to leave a closing connection. */
#define KTR_LINGER_MS 1000
/* How long a peer that owes an answer may stay silent. */
#define KTR_SILENCE_MS 60000
/* Producers stop at the first mark. At the second the connection closes. */
#define KTR_OUTPUT_FULL_BYTES ((size_t)512 * 1024)
#define KTR_OUTPUT_MAX_BYTES ((size_t)8 * 1024 * 1024)

struct ktr_connection;

/* How one end introduces itself. */
struct ktr_identity {
	char name[KTR_NAME_BYTES];
	uint8_t instance_id[KTR_ID_BYTES];
	uint8_t store_id[KTR_ID_BYTES]; /* zeros without a store */
	/* Only a sender has these: see Hello in session.proto. */
	uint64_t connection_id;
	uint64_t previous_id;
};

/* Sets the name and a random instance id. Call it once in a process. */
void ktr_identity_init(struct ktr_identity *identity, const char *name);

struct ktr_peer {
	char address[KTR_ADDRESS_BYTES]; /* or the socket's path, or "local" */
	bool local;
	uid_t uid; /* uid and gid are valid only if it is local */
	gid_t gid;
	/* The rest is known once the connection has opened. */
	char name[KTR_NAME_BYTES];   /* its certificate's; empty if local */
	unsigned int roles;	     /* its certificate's */
	struct ktr_identity claimed; /* printable, but not verified */
	Ktr__Pb__Hello__Purpose purpose;
	int64_t expiry_s; /* of its chain, in Unix time; 0 if local */
	int64_t since_ns;
	int64_t clock_offset_ns; /* the peer's clock minus ours */
	/* Only for the caller of a command: the collector that it came from. */
	const char *via;
};

struct ktr_connection_handlers {
	/*
	 * Optional, for a server: may the peer do what it came for? If not,
	 * return -EACCES (or -EBUSY at a limit) with the reason, which the peer
	 * is told and `closed` repeats. It must not free the connection.
	 */
	int (*admit)(void *context, const struct ktr_peer *peer,
		     struct ktr_error *why);
	/* Optional: the greeting is over, and frames may be sent. */
	void (*opened)(void *context);
	/*
	 * A batch or a message of a known type, whichever form it travelled in.
	 * It lasts until the handler returns.
	 */
	void (*frame)(void *context, const struct ktr_frame *frame);
	/* Optional: the output was full, and now has room. */
	void (*writable)(void *context);
	/*
	 * The last call; the owner still has to free the connection. `code` is
	 * 0 if either side simply ended an open connection, -EACCES if a
	 * certificate was refused, or another negative errno. `why` is one
	 * line, which does not name the peer's address.
	 */
	void (*closed)(void *context, int code, const char *why);
};

/* The handlers are borrowed, the identity copied and `tls` referenced. */
struct ktr_connection_options {
	struct event_base *base;
	struct ktr_tls *tls; /* NULL for a local socket */
	const struct ktr_identity *identity;
	const struct ktr_connection_handlers *handlers;
	void *context;
	Ktr__Pb__Hello__Purpose purpose; /* a client's */
	unsigned int handshake_ms;	 /* 0 for KTR_HANDSHAKE_MS */
	unsigned int silence_ms;	 /* 0 for KTR_SILENCE_MS */
};

/* Serves an accepted socket, which it closes even on failure. */
int ktr_connection_accept(struct ktr_connection **result, int fd,
			  const struct ktr_connection_options *options,
			  struct ktr_error *error);

/* Looks the host up in a thread, and tries each of its addresses. */
int ktr_connection_dial(struct ktr_connection **result,
			const struct ktr_address *address,
			const struct ktr_connection_options *options,
			struct ktr_error *error);

int ktr_connection_dial_local(struct ktr_connection **result, const char *path,
			      const struct ktr_connection_options *options,
			      struct ktr_error *error);

/*
 * Frees a connection at once, dropping unsent output and calling no handler.
 * `connection` may be NULL.
 */
void ktr_connection_free(struct ktr_connection *connection);

const struct ktr_peer *
ktr_connection_peer(const struct ktr_connection *connection);

/*
 * These queue a frame, and all that one turn of the loop has queued leaves
 * together. They fail with -EPIPE if the connection is not open,
 * and with -EMSGSIZE if a message does not fit in a frame. Any other failure
 * also closes it.
 */
int ktr_connection_send(struct ktr_connection *connection,
			const ProtobufCMessage *message);
/* Takes its own reference, and sends an Origin first if that has changed. */
int ktr_connection_send_batch(struct ktr_connection *connection,
			      const char *origin, struct ktr_batch *batch);
/* The same, for a batch that goes ahead of a backlog. */
int ktr_connection_send_ahead(struct ktr_connection *connection,
			      const char *origin, struct ktr_batch *batch);
/* Sends the next bytes of a batch's frame, for parts.h to put together. */
int ktr_connection_send_part(struct ktr_connection *connection,
			     const char *origin, const uint8_t *data,
			     size_t bytes);
/* Answers a request with an Error, and stays open. */
int ktr_connection_send_error(struct ktr_connection *connection,
			      Ktr__Pb__Error__Code code, const char *reason);

/* Bounds what the peer must remember to read our batches. 0 is the default. */
void ktr_connection_limit_context(struct ktr_connection *connection,
				  size_t bytes);

/* Once this is true, produce no more until `writable` is called. */
bool ktr_connection_full(const struct ktr_connection *connection);
size_t ktr_connection_queued_bytes(const struct ktr_connection *connection);

/* While paused it hands over no frames and reads nothing, so the peer waits. */
void ktr_connection_pause(struct ktr_connection *connection, bool paused);

/*
 * While an answer is expected it sends keepalives, and closes if the peer
 * stays silent. At other times no timer runs, and TCP watches the peer.
 */
void ktr_connection_expect(struct ktr_connection *connection, bool expected);

/* Expects answers from here on, and allows the peer this long a silence. */
void ktr_connection_watch(struct ktr_connection *connection,
			  unsigned int silence_ms);

/*
 * Tells the peer why, and closes. No more frames are delivered, the queued
 * output gets KTR_LINGER_MS to leave, and then `closed` is called.
 */

void ktr_connection_refuse(struct ktr_connection *connection,
			   Ktr__Pb__Error__Code code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* After a reload: closes the connection unless `tls` too trusts the peer. */
void ktr_connection_recheck(struct ktr_connection *connection,
			    struct ktr_tls *tls);

#endif
