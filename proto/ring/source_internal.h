/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files that make up a source share this header: its struct, and the
 * operations that a device (device.c) and a directory (directory.c) implement.
 */
#ifndef KTR_RING_SOURCE_INTERNAL_H
#define KTR_RING_SOURCE_INTERNAL_H

#include "proto/ring/watch.h"

#define KTR_FORERUNNERS_MAX 8

/*
 * source.h and watch.h describe these. An operation that a kind lacks is NULL.
 */
struct ktr_source_ops {
	enum ktr_source_kind kind;
	int (*open)(struct ktr_source *source, unsigned int flags,
		    struct ktr_error *error);
	void (*close)(struct ktr_source *source);
	int (*get)(struct ktr_source *source, enum ktr_tunable tunable,
		   union ktr_value *value, struct ktr_error *error);
	int (*set)(struct ktr_source *source, enum ktr_tunable tunable,
		   const union ktr_value *value, unsigned int flags,
		   struct ktr_error *error);
	int (*log)(struct ktr_source *source, const struct ktr_mask *classes,
		   const char *text, bool *recorded, struct ktr_error *error);
	int (*rules)(struct ktr_source *source, struct ktr_rules *rules,
		     uint64_t *now_ns, struct ktr_error *error);
	int (*apply)(struct ktr_source *source, const struct ktr_rule *rule,
		     struct ktr_error *error);
	int (*sites)(struct ktr_source *source, struct ktr_site_search *search,
		     struct ktr_error *error);
	bool (*arm)(struct ktr_source *source, bool after_events);
	bool (*arm_lazily)(struct ktr_source *source);
	void (*wait)(struct ktr_source *source, uint32_t timeout_ms);
	void (*wake)(struct ktr_source *source);
	uint32_t streaming_entries;
};

struct ktr_source {
	const struct ktr_source_ops *ops;
	char *path;
	int fd; /* the device, the directory or the file */
	bool writable;
	bool final;
	/* Only a device has this pipe, which wakes its reader. */
	int wake_pipe[2];
	/*
	 * Only a directory has the fields below. The mapping gives the address
	 * of `wake_count` to sleep on, and is never read or written.
	 */
	struct ktr_control *control_mapping;
	uint32_t wake_count;
	int64_t listed_mtime_ns;
	int control_fd; /* held to notice that the file is removed */
	bool control_gone;
	/* Removed control files, which running programs may still map. */
	int forerunners[KTR_FORERUNNERS_MAX];
	uint32_t forerunner_count;
	bool skips_forerunners;		      /* any thread may read it */
	uint32_t passed_writes[KTR_TUNABLES]; /* as last passed on to them */
	uint64_t passed_epoch;		      /* likewise, for the rules */
};

/*
 * Sets a tunable in the removed control files that running programs still map,
 * as far as this process can find and open them.
 */
void ktr_directory_set_removed(struct ktr_source *source,
			       enum ktr_tunable tunable,
			       const union ktr_value *value);
/* The same for the rules. */
void ktr_directory_switch_removed(struct ktr_source *source,
				  const struct ktr_rules *rules);

/* Gives room to the ring files that started small, before they need it. */
void ktr_directory_make_room(struct ktr_source *source);

/* A directory's `sites` operation. */
int ktr_directory_sites(struct ktr_source *source,
			struct ktr_site_search *search,
			struct ktr_error *error);

extern const struct ktr_source_ops ktr_device_ops;
extern const struct ktr_source_ops ktr_directory_ops;

#endif
