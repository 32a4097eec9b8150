/* SPDX-License-Identifier: BSD-2-Clause */
/* What the end of a stream means. Readers and triggers must agree on it. */
#ifndef KTR_FORMAT_STREAM_END_H
#define KTR_FORMAT_STREAM_END_H

#include "kernel/core/writer_kind.h"
#include "proto/format/batch.h"

/* _exit() and exec() skip the exit handler, but are no crash. */
static inline bool ktr_end_is_unclean(enum ktr_end end,
				      const struct ktr_stream *stream)
{
	return end == KTR_END_DIED && stream->end_cause != KTR_END_CAUSE_EXIT &&
	       stream->end_cause != KTR_END_CAUSE_EXEC;
}

/*
 * A cause's name in JSON and in metrics. It is NULL if the cause is unknown, or
 * is that of a later release. `lost` is for a stream that just breaks off.
 */
static inline const char *ktr_end_cause_name(uint32_t cause, bool lost)
{
	static const char *const names[] = {
		[KTR_END_CAUSE_EXIT] = "exit",
		[KTR_END_CAUSE_EXEC] = "exec",
		[KTR_END_CAUSE_SIGNAL] = "signal",
		[KTR_END_CAUSE_OOM_KILL] = "oom-kill",
		[KTR_END_CAUSE_DUMP] = "dump",
		[KTR_END_CAUSE_RESET] = "reset",
		[KTR_END_CAUSE_SHUTDOWN] = "shutdown",
		[KTR_END_CAUSE_PANIC] = "panic",
		[KTR_END_CAUSE_LOCKUP] = "lockup",
		[KTR_END_CAUSE_OOPS] = "oops",
	};

	if (lost)
		return "lost-connection";
	return cause < sizeof(names) / sizeof(*names) ? names[cause] : NULL;
}

/* Of a boot's causes the heaviest holds. Any other cause weighs 0. */
static inline int ktr_end_cause_weight(uint32_t cause)
{
	static const uint8_t weights[] = {
		[KTR_END_CAUSE_DUMP] = 1,     [KTR_END_CAUSE_RESET] = 2,
		[KTR_END_CAUSE_SHUTDOWN] = 3, [KTR_END_CAUSE_PANIC] = 4,
		[KTR_END_CAUSE_LOCKUP] = 5,   [KTR_END_CAUSE_OOPS] = 6,
	};

	return cause < sizeof(weights) ? weights[cause] : 0;
}

/* True if the stream's cause says how its whole boot ended. */
static inline bool ktr_end_is_of_boot(const struct ktr_stream *stream)
{
	return ktr_writer_kind(stream->writer)->is_kernel &&
	       ktr_end_cause_weight(stream->end_cause) > 0;
}

/* The latest times of a boot's streams. Start with KTR_BOOT_TIMES_NONE. */
struct ktr_boot_times {
	int64_t open_ns;
	int64_t detached_ns;
};

#define KTR_BOOT_TIMES_NONE ((struct ktr_boot_times){ -1, -1 })

static inline void ktr_boot_times_note(struct ktr_boot_times *times,
				       bool detached, int64_t last_ns)
{
	int64_t *latest_ns = detached ? &times->detached_ns : &times->open_ns;

	if (last_ns > *latest_ns)
		*latest_ns = last_ns;
}

/*
 * For a boot that is not heard any more, and whose streams without an end have
 * been noted: true unless its ktrd was stopped in good order.
 */
static inline bool ktr_boot_broke_off(const struct ktr_boot_times *times)
{
	return times->open_ns > times->detached_ns;
}

#endif
