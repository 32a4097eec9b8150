/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Prints a tree of named values, either as indented "name: value" lines or as
 * one line of JSON. A command describes its values once, so the two forms
 * cannot disagree. In text, blanks take the place of underscores, and sizes and
 * durations are rounded.
 */
#ifndef KTR_CLIENT_PRINT_REPORT_H
#define KTR_CLIENT_PRINT_REPORT_H

#include <ktr/mask.h>

#include "client/cli/output.h"

struct report {
	struct output *output;
	bool json;
	unsigned int depth;
	bool first;	  /* nothing is in the innermost object or list yet */
	bool bulleted;	  /* the next line starts an item of a list */
	const char *list; /* in text, an open list that has no heading yet */
};

/*
 * Opens an object. `name` is NULL for the whole report and for an item of a
 * list.
 */
void report_object(struct report *report, const char *name);
void report_object_end(struct report *report);
/* Opens a list. In text, a list that stays empty is left out. */
void report_list(struct report *report, const char *name);
void report_list_end(struct report *report);

/* report_text() takes any bytes, escapes them, and keeps at most this many. */
#define REPORT_TEXT_BYTES 4096
void report_text(struct report *report, const char *name, const void *bytes,
		 size_t count);
void report_string(struct report *report, const char *name, const char *string);
/*
 * Adds a text that needs the user's attention, in colour if colour is wanted.
 */
void report_alarm(struct report *report, const char *name, const void *bytes,
		  size_t count);
void report_bool(struct report *report, const char *name, bool value);
void report_count(struct report *report, const char *name, uint64_t count);
void report_mask(struct report *report, const char *name,
		 const struct ktr_mask *mask);
void report_time(struct report *report, const char *name, int64_t time_ns);
/*
 * In JSON, report_size() adds "_bytes" to the name and report_duration() adds
 * "_ns".
 */
void report_size(struct report *report, const char *name, uint64_t bytes);
void report_duration(struct report *report, const char *name, int64_t ns);

#endif
