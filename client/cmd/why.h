/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The parts of "ktrctl why". why_choice.c picks the end to explain,
 * why_evidence.c and why_log.c find what led up to it through why_read.c,
 * why_words.c shortens the kernel's report, why_text.c puts the findings in
 * sentences, and cmd_why.c prints them.
 */
#ifndef KTR_CLIENT_CMD_WHY_H
#define KTR_CLIENT_CMD_WHY_H

#include "client/print/loss_cause.h"
#include "client/view/ends.h"
#include "client/view/reading_verbs.h"
#include "proto/import/kernel_log_cause.h"
#include "proto/util/map.h"

#define WHY_EVENTS_READ 50000 /* how far back the last events are sought */
#define WHY_EVENTS_KEPT 5     /* of each CPU or thread */
#define WHY_TRACKS_MAX 1024
#define WHY_FRAMES_SHOWN 12
#define WHY_LINE_BYTES 256   /* of a message or a line of the log */
#define WHY_WORDS_BYTES 3328 /* with a summary, they fit report_text() */
#define WHY_LOSS_KINDS 32

/* The boot or the stream whose end is explained. */
struct why_subject {
	const struct stream_end *row; /* the stream, or one of the boot's */
	bool is_boot;
	struct end end;
	int64_t last_ns;
	size_t others; /* further unclean ends that the filters pass */
};

/* A text that is escaped, and ends with KTR_CUT_MARK if it was too long. */
struct why_line {
	char text[WHY_LINE_BYTES];
};

/* The last events of one CPU of a kernel, or of one thread of a process. */
struct why_track {
	bool is_cpu;
	uint32_t cpu;
	struct ktr_thread thread;
	size_t count;
	struct why_event {
		int64_t time_ns;
		struct why_line classes, message;
	} events[WHY_EVENTS_KEPT]; /* newest first */
};

/* What the kernel or the crash said, as escaped lines. */
struct why_words {
	char text[WHY_WORDS_BYTES];
	size_t bytes;
	size_t folded;	  /* lines that were left out */
	int64_t since_ns; /* of the first line */
	bool from_log;
	bool has_cpu; /* the report names the CPU that it is about */
	uint32_t cpu;
};

struct why_log_line {
	struct ktr_log_meaning meaning;
	int64_t time_ns;
	struct why_line line;
};

struct why_loss {
	uint64_t gaps;
	uint64_t events;
	const struct loss_cause *cause; /* or NULL */
};

struct why {
	struct reading *reading; /* its view lists the streams */
	struct ends ends;
	struct why_subject subject;
	/* What the subject's last words suggest, where no cause is recorded. */
	enum ktr_end_cause inferred;
	struct why_words words;
	bool has_report; /* the words are more than the log's last lines */
	uint32_t signal;
	char signal_name[16];
	struct why_track *tracks; /* the one that matters most is first */
	size_t track_count;
	bool more_events; /* older ones were not read, or more tracks */
	struct why_loss losses[WHY_LOSS_KINDS]; /* by enum ktr_loss */
};

/*
 * Sets why->subject. Returns 1, or 0 if there is nothing to explain. Like the
 * next functions, it fails with a negative errno and fills the reading's error.
 */
int why_choose(struct why *why);
int why_gather(struct why *why);
/* `newest_ns` is the time of the subject's last event. */
int why_gather_log(struct why *why, int64_t newest_ns);

/* A read of the newest events of one host and boot, newest first. */
struct why_read {
	const struct stream_end *row; /* gives the host and the boot */
	uint32_t pid;		      /* or 0 */
	bool filtered;		      /* by the user's filters on events */
	const char *key, *value;      /* a further filter, or NULL */
	int64_t since_ns, until_ns;
	uint64_t count;
	/* Returns 0, or a negative errno that ends the read. */
	int (*take)(void *context, const struct ktr_view_item *item);
	/* Optional: as in struct ktr_view_hooks. */
	void (*ended)(void *context, const struct ktr_stream *stream);
	void *context;
};

/* Returns how many events there were, or a negative errno. */
int64_t why_read(const struct why *why, const struct why_read *read);
/* True if the user gave filters that pick events, and not ends. */
bool why_filters_events(const struct why *why);

/* True if a row belongs to the subject's boot, or is the subject. */
bool why_shares_boot(const struct why *why, const struct stream_end *row);
/* The log of the subject's boot, or NULL. */
const struct stream_end *why_log(const struct why *why);
/* The filter that picks the log out of the subject's boot. */
void why_log_filter(const struct why *why, const char **key,
		    const char **value);

struct why_line why_line_of(const char *bytes, size_t count);
void why_words_add(struct why_words *words, const char *indent,
		   const char *line);
/* Keeps what matters of the report that starts at lines[first]. */
void why_words_of_report(struct why_words *words,
			 const struct why_log_line *lines, size_t count,
			 size_t first);
/* Keeps lines[kill], and what the OOM killer said of its reasons. */
void why_words_of_oom_kill(struct why_words *words,
			   const struct why_log_line *lines, size_t kill);

/* One sentence: who ended how. */
void why_text_summary(const struct why *why, struct ktr_text *out);
/* The command that prints the whole of what the words were cut from. */
void why_text_command(const struct why *why, struct ktr_text *out);
/* A line for each thing that may be missing, with its remedy. */
void why_text_missing(const struct why *why, struct ktr_text *out);

#endif
