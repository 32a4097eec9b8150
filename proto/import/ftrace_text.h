/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Parses the text of a tracefs instance's "trace" file, whose lines look like
 *
 *	kworker/0:1-12 [000] d..2. 31.415926: sched_switch: prev_comm=...
 */
#ifndef KTR_IMPORT_FTRACE_TEXT_H
#define KTR_IMPORT_FTRACE_TEXT_H

#include "kernel/core/slice.h"

struct ktr_ftrace_line {
	uint32_t tid;
	uint32_t cpu;
	uint64_t stamp_ns;
	struct ktr_slice name;	  /* the message's first word */
	struct ktr_slice message; /* with any lines that continue it */
};

/*
 * Takes the next event from the text, into which `line` points. Returns false
 * if none is left. Comments are skipped, and so are the events of a clock that
 * does not count seconds.
 */
bool ktr_ftrace_parse(struct ktr_ftrace_line *line, struct ktr_slice *text);

#endif
