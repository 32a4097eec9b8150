/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A transport carries a forward's batches, in order, over one connection at a
 * time, which is called a link. Queueing, filtering, resuming and retrying are
 * the forward's job, so a transport knows the forward only as a table of
 * callbacks. All of it runs on the event loop.
 */
#ifndef KTR_DAEMON_FORWARD_TRANSPORT_H
#define KTR_DAEMON_FORWARD_TRANSPORT_H

#include "daemon/forward/forward_origin.h"
#include "daemon/hub/context.h"
#include "proto/nats/address.h"
#include "proto/net/connection.h"

struct transport_target {
	/* Normalized, so that one destination has one spelling. */
	char address[KTR_NATS_ADDRESS_BYTES];
	struct ktr_nats_layout layout;
	struct ktr_tls *tls;
};

/* A link reports these from the loop, never from within an operation. */
struct transport_events {
	/* What was acknowledged holds only while `store_id` stays the same. */
	void (*opened)(void *owner, const char *peer,
		       const uint8_t store_id[KTR_ID_BYTES]);
	/* The oldest `count` batches that were unacknowledged are safe. */
	void (*acknowledged)(void *owner, uint64_t count);
	/* This link drops the origin's batches, yet acknowledges them. */
	void (*refused)(void *owner, const char *origin, const char *why);
	void (*writable)(void *owner);
	/*
	 * Before `opened`: the last link's first `count` batches are safe, if
	 * the last of them had this time.
	 */
	void (*resumed)(void *owner, uint64_t count, int64_t last_ns);
	/* The owner adds this to what it presents on later links. */
	void (*receipt)(void *owner, const char *origin,
			const struct forward_receipt *receipt);
	/* True if the link has been given all of this host's own events. */
	bool (*caught_up)(void *owner);
	/* True unless the forward's filter leaves this host out. */
	bool (*forwards)(void *owner, const char *origin);
	/* Before `failed`: the destination has lost what it acknowledged. */
	void (*restored)(void *owner);
	/* The owner closes the link before this returns. */
	void (*failed)(void *owner, const char *why);
};

/* What one link leaves for the next. The owner keeps it, zeroed at first. */
struct transport_memory {
	uint64_t connection_id;
	bool displaced; /* by a clone, so `instance` replaces the daemon's */
	uint8_t instance[KTR_ID_BYTES];
};

struct transport_options {
	const struct context *context;
	const struct transport_target *target;
	const struct transport_events *events; /* must outlive the link */
	struct transport_memory *memory;       /* likewise */
	/*
	 * The transport's own note on what was acknowledged: NULL, or one line
	 * from malloc. The forward keeps it with its checkpoint, and frees it.
	 */
	char **mark;
	void *owner;
};

/* How a link is getting on, in bytes. */
struct transport_pace {
	uint64_t window;   /* what it carries in a round trip and 0.2 s */
	uint64_t in_order; /* sent so far, apart from what went ahead */
	uint64_t unsent;   /* of the batches that it was given */
};

struct transport {
	const char *scheme; /* such as "tls://" */
	/* Fills in target->address, and checks that target->tls will do. */
	int (*check)(struct transport_target *target, const char *address,
		     struct ktr_error *error);
	/* Starts to connect, and later reports `opened` or `failed`. */
	int (*open)(void **link, const struct transport_options *options,
		    struct ktr_error *error);
	/* Borrows the batch. A failure is reported later, by `failed`. */
	void (*send)(void *link, const char *origin, struct ktr_batch *batch);
	/*
	 * Optional: sends a batch at once, even if the link is `full`, and to
	 * be acknowledged by nobody. Returns the bytes that it took.
	 */
	size_t (*send_ahead)(void *link, const char *origin,
			     struct ktr_batch *batch);
	/* Needed with `send_ahead`. */
	struct transport_pace (*pace)(void *link);
	/* Optional: gives an origin's receipt back, before any batch. */
	void (*present)(void *link, const char *origin,
			const struct forward_receipt *receipt);
	/* Optional: the connection on which hosts are reported. */
	struct ktr_connection *(*connection)(void *link);
	/* Optional: asks for what was sent to be acknowledged soon. */
	void (*hurry)(void *link);
	/* If true, the owner waits for `writable` or `acknowledged`. */
	bool (*full)(void *link);
	/* The destination's clock less ours, or 0 if that is not known. */
	int64_t (*clock_offset_ns)(void *link);
	/* Frees the link, which reports nothing more. */
	void (*close)(void *link);
};

extern const struct transport transport_tls;
extern const struct transport transport_nats;

#endif
