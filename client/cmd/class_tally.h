/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Counts the sites or the events of each own class, for "ktrctl classes".
 */
#ifndef KTR_CLIENT_CMD_CLASS_TALLY_H
#define KTR_CLIENT_CMD_CLASS_TALLY_H

#include "kernel/core/class_name.h"
#include "proto/util/map.h"

struct class_row {
	struct ktr_class_name name;
	uint64_t count;
	uint64_t enabled; /* of `count` */
};

struct class_tally {
	struct ktr_map rows;
	bool incomplete; /* memory has run out */
};

#define CLASS_TALLY_EMPTY                                           \
	{                                                           \
		.rows = {.record_bytes = sizeof(struct class_row) } \
	}

/* Counts each own class in a site's classes, such as "net,cache". */
void class_tally_add(struct class_tally *tally, struct ktr_slice classes,
		     uint64_t count, bool enabled);

/* Visits the rows by name, and frees them. False if some are missing. */
bool class_tally_finish(struct class_tally *tally,
			void (*visit)(void *context,
				      const struct class_row *row),
			void *context);

#endif
