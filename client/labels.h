/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The parts of a line that seldom change, kept as text so that a line costs a
 * few copies. Zeros are an empty cache. One cache serves one line format.
 */
#ifndef KTR_CLIENT_LABELS_H
#define KTR_CLIENT_LABELS_H

#include "kernel/core/mask.h"
#include "proto/flow/value.h"
#include "proto/flow/view.h"

#define LABEL_THREADS 61
#define LABEL_ORIGIN_BYTES 65
#define LABEL_THREAD_BYTES 768

struct thread_label {
	struct ktr_thread thread;
	uint8_t stream[KTR_ID_BYTES];
	char origin[LABEL_ORIGIN_BYTES];
	size_t length;
	char text[LABEL_THREAD_BYTES];
};

struct class_label {
	uint64_t classes;
	size_t length;
	char text[KTR_MASK_TEXT_BYTES];
};

struct labels {
	int64_t second;
	struct ktr_value_text time;
	struct thread_label threads[LABEL_THREADS];
	struct class_label classes[64];
};

/* RFC 3339 in UTC, with nanoseconds. */
void labels_add_time(struct labels *labels, struct ktr_text *out,
		     int64_t time_ns);

/* What `make` appends for an event's origin, stream and thread. */
void labels_add_thread(struct labels *labels, struct ktr_text *out,
		       const struct ktr_view_item *item,
		       void (*make)(struct ktr_text *out,
				    const struct ktr_view_item *item));

void labels_add_classes(struct labels *labels, struct ktr_text *out,
			uint64_t classes);

#endif
