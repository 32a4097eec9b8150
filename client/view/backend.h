/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A backend is one kind of source as a view sees it: a history of batches, and
 * then those that follow. It applies the filter, gives no sequence number twice
 * and leaves no hole but as a gap. A new kind needs these operations, a kind in
 * proto/query/source_name.h and a case in backend_set.c. An operation may leave
 * `error` alone when it fails with -ENOMEM.
 */
#ifndef KTR_CLIENT_VIEW_BACKEND_H
#define KTR_CLIENT_VIEW_BACKEND_H

#include "proto/query/item.h"
#include "proto/query/omission.h"
#include "proto/query/request.h"

/*
 * The most that one origin's ledger takes while following. Streams that have
 * ended are forgotten first.
 */
#define KTR_BACKEND_LEDGER_BYTES ((size_t)8 * 1024 * 1024)

struct ktr_follow;
struct ktr_backend;

struct ktr_backend_ops {
	/*
	 * Fixes where the history ends, and fills `held`. It may append batches
	 * already.
	 */
	int (*start)(struct ktr_backend *backend, struct ktr_batch_queue *out,
		     struct ktr_error *error);
	/* Optional: appends some more history. Returns 0 after the last. */
	int (*read)(struct ktr_backend *backend, struct ktr_batch_queue *out,
		    struct ktr_error *error);
	/* Runs in its own thread, and puts what comes after the history. */
	int (*follow)(struct ktr_backend *backend, struct ktr_follow *follow,
		      struct ktr_error *error);
	/*
	 * Optional: ends a `follow` that does not watch stop_fd. It is called
	 * from another thread.
	 */
	void (*stop)(struct ktr_backend *backend);
	void (*close)(struct ktr_backend *backend);
};

/* What the backends of one view share. */
struct ktr_backend_options {
	struct ktr_request request;
	const char *tls;
	bool follow;
	bool windows;
	bool several; /* more than one source is named */
	uint64_t clock_hz;
	int stop_fd; /* readable once the view is stopped: fail with -EINTR */
};

struct ktr_backend {
	const struct ktr_backend_ops *ops;
	const struct ktr_backend_options *options;
	enum ktr_view_kind kind;
	struct ktr_ledger_set held; /* the streams, to the end of the history */
	/* Of a segment among several sources: one above each ring's start. */
	struct ktr_ledger_set starts;
	struct ktr_omission omitted; /* the streams that `held` lacks */
	int64_t watermark_ns;	     /* the rest of the history is no older */
	bool exhausted;		     /* the view has read all the history */
	/* Optional: said after `start`, even if no event is ever read. */
	const char *warning;
	/* Only for live rings: their host, and the time of the last clear. */
	const char *origin;
	int64_t cleared_ns;
};

/* `flags` are ktr_source_open's. The strings are copied. */
int ktr_backend_rings(struct ktr_backend **backend, const char *path,
		      unsigned int flags, const char *origin,
		      struct ktr_error *error);
int ktr_backend_kmsg(struct ktr_backend **backend, struct ktr_error *error);
int ktr_backend_alq(struct ktr_backend **backend, const char *path,
		    struct ktr_error *error);
int ktr_backend_dump(struct ktr_backend **backend, const char *path,
		     struct ktr_error *error);
int ktr_backend_files(struct ktr_backend **backend, const char *path);
/*
 * Fails with -EILSEQ, leaving `error` alone, if the file is not ktrdump's text.
 */
int ktr_backend_text(struct ktr_backend **backend, const char *path,
		     struct ktr_error *error);
int ktr_backend_nats(struct ktr_backend **backend, const char *target,
		     const struct ktr_backend_options *options,
		     struct ktr_error *error);
/* `name` receives the origin of the daemon's own sources, until the close. */
int ktr_backend_daemon(struct ktr_backend **backend, const char *target,
		       const struct ktr_backend_options *options,
		       const char **name, struct ktr_error *error);

#endif
