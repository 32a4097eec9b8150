/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A live source of events: /dev/ktr, a ring directory or one ring file. Its
 * tunables are here; proto/ring/drain.h turns its events into batches.
 * Functions return 0 or a negative errno. The tunable functions and
 * ktr_source_log may run in one thread while another drains.
 */
#ifndef KTR_RING_SOURCE_H
#define KTR_RING_SOURCE_H

#include <ktr/device.h>
#include <ktr/rule.h>

#include "proto/util/error.h"

struct ktr_site_search;
struct ktr_source;

enum ktr_source_kind {
	KTR_SOURCE_NONE, /* the path is something else, or is missing */
	KTR_SOURCE_DEVICE,
	KTR_SOURCE_DIRECTORY,
	KTR_SOURCE_FILE,
};

enum ktr_source_flag {
	KTR_SOURCE_CREATE = 1, /* makes a missing ring directory */
};

/* The ring directory that a program of this user would record in. */
int ktr_source_default_dir(char *path, size_t capacity,
			   struct ktr_error *error);

/* A directory is a ring directory if it has a control file or ring files. */
enum ktr_source_kind ktr_source_probe(const char *path);

/* Takes any directory as a ring directory. */
int ktr_source_open(struct ktr_source **result, const char *path,
		    unsigned int flags, struct ktr_error *error);
/* Reads the image in an open file or device, which has no tunables. */
int ktr_source_open_fd(struct ktr_source **result, int fd, const char *name,
		       struct ktr_error *error);
void ktr_source_close(struct ktr_source *source);

enum ktr_source_kind ktr_source_kind(const struct ktr_source *source);
bool ktr_source_is_writable(const struct ktr_source *source);
/* True for an earlier boot's device, which nothing will write again. */
bool ktr_source_is_final(const struct ktr_source *source);
const char *ktr_source_path(const struct ktr_source *source);
/* The source keeps these: its own descriptor, and a directory's control file.
 */
int ktr_source_fd(const struct ktr_source *source);
int ktr_source_control_fd(const struct ktr_source *source);

int ktr_source_get(struct ktr_source *source, enum ktr_tunable tunable,
		   union ktr_value *value, struct ktr_error *error);
/* `flags` is enum ktr_tune_flag. A new mask ends the class rules (switch.h). */
int ktr_source_set(struct ktr_source *source, enum ktr_tunable tunable,
		   const union ktr_value *value, unsigned int flags,
		   struct ktr_error *error);

/* Gives the rules that are in force, and the time by the source's own clock. */
int ktr_source_rules(struct ktr_source *source, struct ktr_rules *rules,
		     uint64_t *now_ns, struct ktr_error *error);
/* Fails with -EOPNOTSUPP if the source cannot follow a rule of that kind. */
int ktr_source_switch(struct ktr_source *source, const struct ktr_rule *rule,
		      struct ktr_error *error);
/* Adds the calls of its running programs or modules to a search. */
int ktr_source_sites(struct ktr_source *source, struct ktr_site_search *search,
		     struct ktr_error *error);

/* Raises `entries` to a size fit for streaming, unless a user has set it. */
int ktr_source_fit_streaming(struct ktr_source *source,
			     struct ktr_error *error);

/* How a kernel feeds its device. The strings are static, or empty. */
struct ktr_source_mode {
	const char *name; /* "stock", "hooked", "persistent" or "last boot" */
	const char *warning; /* why events are being lost, or would be */
};

struct ktr_source_mode ktr_source_mode(struct ktr_source *source);

/* Keeps the kernel's providers from tracing this process while it is open. */
int ktr_source_quiet(struct ktr_source *source, struct ktr_error *error);

/* Records a marker, if the masks allow. */
int ktr_source_log(struct ktr_source *source, const struct ktr_mask *classes,
		   const char *text, bool *recorded, struct ktr_error *error);

#endif
