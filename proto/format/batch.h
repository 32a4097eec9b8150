/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A batch: runs of one stream's events, encoded once and then stored and sent
 * as the same bytes. It holds everything needed to print them, so it can be
 * read, relayed or lost on its own. The host it came from, its origin, is not
 * inside: the file or the authenticated connection says that.
 *
 * A batch never changes, and its references may be used from any thread.
 */
#ifndef KTR_FORMAT_BATCH_H
#define KTR_FORMAT_BATCH_H

#include <ktr/abi.h>

#include "proto/format/contents.h"
#include "proto/format/frame.h"

#define KTR_BATCH_EVENTS_MAX 32768
#define KTR_BATCH_PAYLOAD_MAX (768 * 1024) /* before compression */
/* Up to these, a batch is small: see compact.h and join.h. */
#define KTR_BATCH_SMALL_EVENTS 512
#define KTR_BATCH_SMALL_BYTES 8192 /* of payload */
/* The ids above an image's rings number the events that never had a ring. */
#define KTR_RING_IDS (KTR_RINGS_MAX + KTR_DROP_KINDS)
#define KTR_RING_UNREADABLE (KTR_RING_IDS - 1)
#define KTR_BATCH_RUNS_MAX 4608
/* Sums of sequence numbers never overflow, even over every ring. */
#define KTR_SEQ_MAX (1ULL << 51)
/* Times run from 1970 to 2116, so their sums and differences never overflow. */
#define KTR_TIME_MAX_NS (INT64_MAX / 2)

static inline int64_t ktr_time_clamp(int64_t time_ns)
{
	if (time_ns < 0)
		return 0;
	return time_ns > KTR_TIME_MAX_NS ? KTR_TIME_MAX_NS : time_ns;
}

/* How a payload is stored. ktr_decoder_load() alone dispatches on it. */
enum ktr_codec {
	KTR_CODEC_PLAIN = 0,
	KTR_CODEC_ZSTD = 1,
};

/* Why events are missing. The numbers are stored, so they never change. */
enum ktr_loss {
	KTR_LOSS_NONE = 0,
	KTR_LOSS_OVERWRITTEN = 1, /* the ring turned over first */
	KTR_LOSS_CLEARED = 2,
	KTR_LOSS_NESTED = 3,
	KTR_LOSS_NO_RING = 4,
	KTR_LOSS_NO_SITE = 5,
	KTR_LOSS_ALQ_FULL = 6,
	KTR_LOSS_LAPPED = 7,	/* the number of events is unknown */
	KTR_LOSS_DAMAGED = 8,	/* in a ring or a file */
	KTR_LOSS_EXPIRED = 9,	/* deleted by retention */
	KTR_LOSS_BACKLOG = 10,	/* a queue to a slow peer or disk was full */
	KTR_LOSS_MISSING = 11,	/* never arrived, for a reason not known here */
	KTR_LOSS_UNSTORED = 12, /* the disk was full or failing */
	KTR_LOSS_REAPED = 13,	/* ring files removed beyond the cap */
	KTR_LOSS_UNREADABLE = 14, /* the number of events is unknown */
	KTR_LOSS_FROZEN = 15,	  /* an oops had frozen the rings */
	KTR_LOSS_PENDING = 16,	  /* overtaken, and still in a backlog */
};

/* A stream goes from NONE to CLEAN or DIED once, with its last batch. */
enum ktr_end {
	KTR_END_NONE = 0,
	KTR_END_CLEAN = 1,
	KTR_END_DIED = 2, /* the writer vanished, and all it left was read */
};

/* A kernel's `end_code`: the stream's last events were read after the death. */
#define KTR_END_CODE_RECOVERED 1

/* One life of one source: a process, or a load of the kernel module. */
struct ktr_stream {
	uint8_t id[KTR_ID_BYTES];
	uint8_t boot_id[KTR_ID_BYTES]; /* zeros where unknown */
	char comm[KTR_COMM_BYTES + 1]; /* untrusted; ends with a NUL */
	int64_t start_ns;
	uint32_t pid;
	uint32_t entries;
	enum ktr_writer writer;
	uint8_t word_bytes;
	uint8_t promises;   /* enum ktr_promise: what its events carry */
	uint8_t loss_cause; /* enum ktr_loss_cause, of its latest gap */
	uint8_t end_cause; /* enum ktr_end_cause, from the batch that ends it */
	uint8_t end_code;
};

/* A stream as its protobuf message, which is how compact records define it. */
#define KTR_STREAM_PACKED_MAX 192
size_t ktr_stream_pack(const struct ktr_stream *stream,
		       uint8_t bytes[KTR_STREAM_PACKED_MAX]);
bool ktr_stream_unpack(struct ktr_stream *stream, const uint8_t *bytes,
		       size_t count);

static inline bool ktr_stream_knows_boot(const struct ktr_stream *stream)
{
	for (size_t i = 0; i < KTR_ID_BYTES; i++)
		if (stream->boot_id[i] != 0)
			return true;
	return false;
}

/*
 * Sequence numbers [first_seq, end_seq) of one ring. Either all were lost, or
 * `events` of them are in the batch and the rest were filtered. A batch's runs
 * are sorted by ring, and a ring's follow each other without holes. A run may
 * be empty, to state how far its ring has come: a batch that ends a stream has
 * one for each ring that was used.
 */
struct ktr_run {
	uint64_t first_seq;
	uint64_t end_seq;
	int64_t loss_ns;
	uint32_t ring;
	uint32_t events;
	enum ktr_loss loss;
	bool alq;
};

/* True if a run keeps the rules above. `previous` is NULL for the first. */
bool ktr_run_is_valid(const struct ktr_run *run,
		      const struct ktr_run *previous);

/* recorded = events + filtered + lost, but for gaps of unknown size. */
struct ktr_tally {
	uint64_t events;
	uint64_t filtered;
	uint64_t lost;
	uint64_t gaps;
	uint64_t unknown_gaps;
};

struct ktr_batch {
	struct ktr_stream stream;
	const struct ktr_run *runs;
	uint32_t run_count;
	enum ktr_end end;
	/* ktrd stopped reading here, in good order; the stream may go on. */
	bool detached;
	int64_t first_ns;
	int64_t last_ns;
	struct ktr_tally tally;
	struct ktr_contents contents; /* of its events; untrusted */
	const uint8_t *frame;	      /* the whole frame, ready to write */
	size_t frame_bytes;
	/* Only proto/format uses the fields below. */
	const uint8_t *payload;
	size_t stored_bytes;
	uint32_t payload_bytes;
	uint32_t codec;
	uint32_t references;
};

static inline bool ktr_batch_is_small(const struct ktr_batch *batch)
{
	return batch->tally.events <= KTR_BATCH_SMALL_EVENTS &&
	       batch->payload_bytes <= KTR_BATCH_SMALL_BYTES;
}

/*
 * Copies a checked frame and validates all of it but the payload, which stays
 * compressed. Fails with -EBADMSG or -ENOMEM.
 */
int ktr_batch_from_frame(struct ktr_batch **batch,
			 const struct ktr_frame *frame);

/*
 * For the encoder: frames a draft, of which the stream, runs, end, times,
 * contents and payload count. Fails with -EBADMSG if they break a rule, or
 * -ENOMEM.
 */
int ktr_batch_from_draft(struct ktr_batch **batch,
			 const struct ktr_batch *draft);

/*
 * A draft of the same batch, which points into it. Unlike an assignment, this
 * does not read the count of references, which another thread may be changing.
 */
struct ktr_batch ktr_batch_draft(const struct ktr_batch *batch);

/* A batch without events: gaps, filtered ranges, positions or an end. */
int ktr_batch_from_runs(struct ktr_batch **batch,
			const struct ktr_stream *stream,
			const struct ktr_run *runs, uint32_t run_count,
			enum ktr_end end, int64_t time_ns);

/*
 * Makes a batch of the same ranges in which every event counts as filtered. So
 * do the gaps, unless `keep_gaps` is set.
 */
int ktr_batch_as_filtered(struct ktr_batch **result,
			  const struct ktr_batch *batch, bool keep_gaps);

/* Makes a batch of the same ranges in which every event is lost. */
int ktr_batch_as_lost(struct ktr_batch **lost, const struct ktr_batch *batch,
		      enum ktr_loss loss);

struct ktr_batch *ktr_batch_ref(struct ktr_batch *batch);

/* Frees the batch with its last reference. A NULL batch is ignored. */
void ktr_batch_unref(struct ktr_batch *batch);

void ktr_tally_add(struct ktr_tally *sum, const struct ktr_tally *more);

/* The name of a loss: one lower-case word, such as "overwritten". */
const char *ktr_loss_name(enum ktr_loss loss);
/* False if a run's length does not count the events it lost. */
bool ktr_loss_is_exact(enum ktr_loss loss);
/* The reason for a hole: a ring id that counts unknown gaps keeps its own. */
enum ktr_loss ktr_loss_on_ring(uint32_t ring, enum ktr_loss loss);

#endif
