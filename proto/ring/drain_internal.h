/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files of the drain share this header. drain.c has the sweep,
 * watched_file.c follows one file from its name to its removal, watched_image.c
 * one image in it, and unfiled.c the losses that no image holds.
 */
#ifndef KTR_RING_DRAIN_INTERNAL_H
#define KTR_RING_DRAIN_INTERNAL_H

#include "kernel/user/now.h"
#include "proto/ring/arena_reader.h"
#include "proto/ring/drain.h"
#include "proto/ring/follow.h"
#include "proto/ring/readers.h"
#include "proto/ring/scan.h"
#include "proto/ring/watch.h"
#include "proto/util/containers.h"

/* How often files are checked for dead writers and for being replaced. */
#define KTR_CHECK_INTERVAL_NS (100 * KTR_NS_PER_MS)
/* Rings take turns of this many blocks, so that none starves another. */
#define KTR_TURN_BLOCKS 128

/*
 * An image goes through these states, and is then forgotten:
 *
 *   READING  -> FINISHED  its writer has gone, and all has been read
 *   FINISHED -> STORED    it is stored, empty or beyond the cap
 *
 * A STORED one waits for the directory's other readers to store it too.
 */
enum watched_image_state {
	IMAGE_READING,
	IMAGE_FINISHED,
	IMAGE_STORED,
};

struct watched_image {
	struct watched_file *file;
	enum watched_image_state state;
	uint32_t unit;
	uint8_t claimed_id[KTR_ID_BYTES]; /* the id in its header */
	bool orphan;			  /* nothing will write it again */
	bool unwanted; /* empty or beyond the cap, so no reader is waited for */
	uint64_t bytes;	 /* that it takes, once finished */
	uint64_t marked; /* the last total noted in the file */
	int64_t trimmed_ns;
	struct ktr_trim *trims;
	uint32_t trim_count;
	struct ktr_scan scan;
	TAILQ_ENTRY(watched_image) link;	  /* in one list of its file */
	TAILQ_ENTRY(watched_image) finished_link; /* unless it is READING */
};

TAILQ_HEAD(watched_images, watched_image);

/*
 * A file goes through these states, and is forgotten when its name goes:
 *
 *   NEW     -> READING   its header is sound
 *   NEW     -> IGNORED   it is no ring file, or its header never came
 *   READING -> FINISHED  its writers have gone, and all has been read
 *   FINISHED -> DONE     it has no image left, and is removed
 *   FINISHED -> NEW      at that removal, the file holds another image
 */
enum watched_file_state {
	FILE_NEW,
	FILE_READING,
	FILE_FINISHED,
	FILE_DONE,
	FILE_IGNORED,
};

struct watched_file {
	const char *name;
	uint64_t key; /* of its entry in the control file */
	enum watched_file_state state;
	int fd;	       /* -1 while descriptors are short */
	bool listed;   /* seen in the listing under way */
	bool unlinked; /* removed or replaced, so no longer in the tree */
	bool locked;   /* some writer may still map it */
	bool idle;     /* it has had no event yet */
	bool warned, reported;
	bool has_stored; /* an image has become STORED since the last release */
	/* The file behind the name, and its first header, at the opening. */
	struct ktr_watch_file identity;
	uint8_t claimed_id[KTR_ID_BYTES];
	int64_t start_ns;
	uint32_t version;
	struct ktr_arena_state arena;
	uint32_t births, retirements; /* those that have been dealt with */
	uint32_t verified_births;
	struct ktr_unit_set *known; /* the descendants found, or NULL */
	struct watched_images reading, read;
	int64_t found_ns, checked_ns;
	TAILQ_ENTRY(watched_file) link;
	RB_ENTRY(watched_file) node;
};

/* How many of the control file's counts of lost events have been reported. */
struct unfiled_counts {
	uint64_t id, drops[KTR_UNFILED_KINDS];
	uint64_t entries[KTR_LOSS_ENTRIES]; /* the state of each */
	uint64_t file_keys[KTR_FILE_ENTRIES];
};

/* A copy of the control file's entries for ring files. */
struct file_entries {
	uint32_t count;
	struct ktr_file_entry list[KTR_FILE_ENTRIES];
};

struct stored_stream;

struct ktr_drain {
	struct ktr_source *source;
	struct ktr_ledger *resume;
	struct ktr_drain_sink sink;
	struct ktr_follower follower;
	TAILQ_HEAD(watched_files, watched_file) files; /* in the order found */
	RB_HEAD(watched_tree, watched_file) by_name;
	struct watched_images finished; /* in the order finished */
	uint32_t finished_count;
	uint64_t finished_bytes;
	uint32_t idle_files;
	uint32_t wakings; /* the control file's count, as last seen */
	uint32_t open_files, open_files_max;
	struct ktr_readers readers;
	bool readers_counted; /* in this sweep */
	struct ktr_control control;
	struct unfiled_counts unfiled;
	int64_t now_ns, checked_ns;
	bool final;	    /* set by KTR_DRAIN_FINAL */
	bool active, more;  /* as in struct ktr_sweep */
	bool relist;	    /* list the names even if they seem unchanged */
	bool changed;	    /* the directory changed since drain_verify */
	bool thorough;	    /* check every file in this sweep, due or not */
	bool woken;	    /* some idle file has had its first event */
	bool searched;	    /* for removed files that are still in use */
	bool found_control; /* among those */
	bool compare; /* the control file's entries with the files, soon */
	int failure;
	/* Other threads write this, without a lock. */
	struct stored_stream *stored;
	struct ktr_scan_tools tools;
};

void ktr_drain_warn(const struct ktr_drain *drain,
		    const struct ktr_error *error);
/* The directory's readers, counted at most once in a sweep. */
const struct ktr_readers *ktr_drain_readers(struct ktr_drain *drain);

/* The functions that return an int fail only if the sink or memory does. */

/*
 * Delivers a process's stream that is one gap of unknown size, at its start. It
 * fills in the rest of `stream`.
 */
int ktr_drain_report_unreadable(struct ktr_drain *drain,
				struct ktr_stream *stream);

/* Opens a file if it is new, and gives each of its images one turn. */
int ktr_watched_file_sweep(struct ktr_drain *drain, struct watched_file *file);
/* Frees or removes what has been stored. */
void ktr_watched_file_release(struct ktr_drain *drain,
			      struct watched_file *file);
/* True if the name now means another file, or an ignored file has changed. */
bool ktr_watched_file_is_replaced(const struct ktr_drain *drain,
				  const struct watched_file *file);
/* Tells the store how far each live stream has been read. */
int ktr_watched_file_detach(struct ktr_drain *drain, struct watched_file *file);
/* Forgets the file's images, and closes it. */
void ktr_watched_file_close(struct ktr_drain *drain, struct watched_file *file);
/* Reports a file that cannot be read as a stream with one gap of unknown size.
 */
int ktr_watched_file_report(struct ktr_drain *drain, struct watched_file *file,
			    enum ktr_loss_cause cause);

/* Starts to read the image at `unit`. It fails as ktr_image_open does. */
int ktr_watched_image_open(struct ktr_drain *drain, struct watched_file *file,
			   uint32_t unit, const char *path,
			   struct ktr_error *error);
/* Gives its rings one turn. With `check`, it also asks if the writer lives. */
int ktr_watched_image_read(struct ktr_drain *drain, struct watched_image *image,
			   bool check);
void ktr_watched_image_store(struct watched_image *image, bool unwanted);
void ktr_watched_image_forget(struct ktr_drain *drain,
			      struct watched_image *image);

/* Reports the losses that the control file has counted. */
int ktr_unfiled_report(struct ktr_drain *drain);

void ktr_file_entries_load(const struct ktr_drain *drain,
			   struct file_entries *entries);
/* Reports the missing files. `before` was loaded before the last listing. */
int ktr_file_entries_compare(struct ktr_drain *drain,
			     const struct file_entries *before);
/* Frees the entry of a file whose events are accounted for. */
void ktr_file_entries_forget(const struct ktr_drain *drain, const char *name);

#endif
