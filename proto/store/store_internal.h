/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files of a store share this header. Three threads use its structs:
 *
 * - the caller's (store.c) finds origins by name and queues appends;
 * - the writer (writer_thread.c) owns every folder, and makes all changes to
 *   them;
 * - the syncer (sync_group.c) syncs the paths of one sync group at a time.
 *
 * `lock` guards the part marked so, and is never held across I/O.
 */
#ifndef KTR_STORE_STORE_INTERNAL_H
#define KTR_STORE_STORE_INTERNAL_H

#include <pthread.h>
#include <stdatomic.h>

#include "proto/store/file.h"
#include "proto/store/layout.h"
#include "proto/store/removed_list.h"
#include "proto/store/store.h"
#include "proto/util/containers.h"
#include "proto/store/segment_reader.h"
#include "proto/store/segment_writer.h"

#define KTR_STORE_BUCKETS 1024
/* From so many files on, one sync of the file system is tried first. */
#define KTR_STORE_SYNC_ALL_FROM 16
#define KTR_STORE_BLOCK_BYTES 4096
#define KTR_STORE_NEVER INT64_MAX

struct ktr_stored_segment {
	TAILQ_ENTRY(ktr_stored_segment) link;
	struct ktr_segment_writer *writer; /* NULL once sealed or abandoned */
	uint64_t number;
	uint64_t bytes;
	uint64_t batches_end;
	uint64_t synced_end; /* at most batches_end */
	int64_t created_ns;  /* both by the monotonic clock */
	int64_t written_ns;
	int64_t modified_s; /* by the wall clock; only recovery uses it */
};

TAILQ_HEAD(ktr_stored_segments, ktr_stored_segment);

STAILQ_HEAD(ktr_appends, ktr_append);

/* One origin's folder. The first four fields are the caller's, and the rest the
 * writer's. */
struct ktr_folder {
	SLIST_ENTRY(ktr_folder) bucket_link;
	char name[KTR_SEGMENT_ORIGIN_BYTES];
	uint64_t recent_bytes; /* appended since sync group number
				  `recent_group` */
	uint64_t recent_group;
	SLIST_ENTRY(ktr_folder) link;
	TAILQ_ENTRY(ktr_folder) waiting_link;
	struct ktr_appends waiting; /* to be written */
	bool waits_large;
	int64_t lead_ns;
	SLIST_ENTRY(ktr_folder) dirty_link;
	struct ktr_stored_segments segments; /* oldest first */
	struct ktr_stored_segment *open;     /* the newest, or NULL */
	struct ktr_store_pos end;
	struct ktr_ledger *ledger; /* of the files; NULL until they are read */
	uint64_t *
		ended; /* hashes of ended streams that the ledger has dropped */
	struct ktr_ledger *pending_gaps; /* skipped events */
	struct ktr_forgotten_sum
		pending_sum;	    /* those that it has no room for */
	bool pending_deleted;	    /* they were stored, and then deleted */
	struct timespec checked;    /* its mtime when no file was missing */
	struct ktr_ledger *unsaved; /* an "expired" file that found no room */
	struct ktr_segment_header expired;
	uint64_t segment_bytes; /* both as counted against the cap */
	uint64_t own_bytes;	/* the folder itself and "expired" */
	uint64_t newest_generation;
	uint64_t failed_generation; /* this and all older ones are refused */
	int failed_code;
	int sync_code;
	bool expiry_wanted; /* by ktr_store_expire; the lock guards it */
	bool expiring;	    /* the same, as the writer has taken it */
	bool listed;
	bool dirty;
	bool name_unsynced;    /* the folder's name, in the store */
	bool entries_unsynced; /* its segments' names */
	char path[];
};

SLIST_HEAD(ktr_folders, ktr_folder);

struct ktr_append {
	STAILQ_ENTRY(ktr_append) link;
	STAILQ_ENTRY(ktr_append) waiting_link;
	struct ktr_folder *folder;
	struct ktr_batch *batch; /* until it is written */
	struct ktr_store_event event;
	uint64_t events;
	int64_t arrival_ns; /* by the wall clock */
	int settled_code;
};

struct ktr_forgotten {
	STAILQ_ENTRY(ktr_forgotten) link;
	struct ktr_store_event event;
};

/* One path to sync. A group's jobs for one folder stand together. */
struct ktr_sync_job {
	struct ktr_folder *folder;
	uint64_t number; /* of a segment, or 0 for the folder */
	uint64_t end;
	bool needed;
	int code;
};

/*
 * The writer and the syncer pass the one sync group between them:
 *
 *   IDLE    -> RUNNING  the writer has listed the dirty files
 *   RUNNING -> DONE     the syncer has synced them, or failed to
 *   DONE    -> IDLE     the writer has settled the group's appends
 */
enum ktr_sync_state {
	KTR_SYNC_IDLE,
	KTR_SYNC_RUNNING, /* the syncer has the group */
	KTR_SYNC_DONE,
};

struct ktr_sync_group {
	struct ktr_sync_job *jobs;
	size_t count;
	size_t capacity;
	size_t needed;
	bool busy;
	size_t folders;	   /* that have a segment to sync */
	bool root;	   /* the store's own directory is to be synced */
	int code;	   /* a failure that touches every job */
	uint64_t appends;  /* it settles all appends up to this count */
	uint64_t failures; /* store->failures when it began */
};

struct ktr_store {
	/* These are constant once the store is open. */
	const struct ktr_io *io;
	char *path;
	uint8_t id[KTR_ID_BYTES];
	int lock_fd;
	int wake_fds[2];
	pthread_t writer;
	pthread_t syncer;
	int threads;

	/* Only the caller's thread uses these. */
	struct ktr_folders buckets[KTR_STORE_BUCKETS];
	struct ktr_error reported_failure;

	/*
	 * Only the writer uses these, except that it lends `group` to the
	 * syncer.
	 */
	struct ktr_store_limits limits;
	struct ktr_store_stats work;
	struct ktr_folders folders;
	struct ktr_folders dirty;
	TAILQ_HEAD(, ktr_folder) waiting;
	uint64_t folder_count;
	uint64_t folder_bytes; /* their segment_bytes and own_bytes */
	uint64_t last_number;
	uint64_t failures;
	/*
	 * While senders wait for a full disk: the free space that ends the
	 * wait.
	 */
	size_t wanted_bytes;
	struct ktr_segment_header removed; /* the ".forgotten" file */
	uint64_t removed_bytes;
	unsigned int open_files;
	int64_t maintenance_ns;
	int64_t next_check_ns; /* for deleted files, on behalf of a reader */
	struct ktr_sync_group group;

	pthread_mutex_t state_lock; /* one save at a time */
	_Atomic uint64_t state_bytes;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t writer_wanted;
	pthread_cond_t syncer_wanted;
	pthread_cond_t settled_more;
	struct ktr_appends appends;
	STAILQ_HEAD(, ktr_forgotten) forgotten;
	/*
	 * Each append is taken by the writer, written, announced by a WRITTEN
	 * event, settled by a sync, and delivered by a SETTLED event. The
	 * pointers are the first append that awaits a step, or NULL, and the
	 * counters say how many have passed it.
	 */
	struct ktr_append *to_take, *to_write, *to_announce, *to_settle;
	uint64_t appended, written, announced, settled, delivered;
	uint64_t write_through, sync_through; /* appends that are hurried */
	uint64_t queued_bytes;
	uint64_t large_bytes; /* of the batches that the writer has not taken */
	uint64_t origins;     /* only the caller changes it */
	uint64_t groups;
	uint64_t synced_origins;		   /* in the last group */
	int64_t wrote_ns, wrote_all_ns, synced_ns; /* when each last began */
	int64_t wake_ns; /* while the writer sleeps; otherwise 0 */
	struct ktr_store_limits new_limits;
	struct ktr_store_stats stats;
	struct ktr_error failure;
	int failure_code;
	enum ktr_sync_state sync_state;
	bool limits_changed;
	bool failure_unreported;
	bool reported_failing;
	bool room_wanted;
	bool woken;
	bool busy;
	bool check_wanted;
	bool expiry_wanted; /* for some folder */
	bool stopping;
	bool stopped; /* the writer has ended */
};

/* store.c */
/* Finds or adds an origin's folder. Only the caller's thread may call it. */
int ktr_store_folder(struct ktr_store *store, const char *origin,
		     struct ktr_folder **result);
/* Makes the descriptor readable. The lock must be held. */
void ktr_store_wake(struct ktr_store *store);
void ktr_store_report_failure(struct ktr_store *store, int code,
			      const struct ktr_error *error);
void ktr_store_report_forgotten(struct ktr_store *store,
				const struct ktr_folder *folder,
				const uint8_t id[KTR_ID_BYTES]);

/* directory.c: makes and locks the directory, and sets the path and the id. */
int ktr_store_lock_directory(struct ktr_store *store, const char *path,
			     struct ktr_error *error);
/* Makes the directory again, with the same id, if someone has deleted it. */
int ktr_store_restore_directory(struct ktr_store *store,
				struct ktr_error *error);
/* Succeeds if the disk takes a file of this size. */
int ktr_store_probe(const struct ktr_store *store, size_t bytes);

/* writer_thread.c */
void *ktr_store_writer(void *argument);
/* Wakes the writer if it would sleep too long. The lock must be held. */
void ktr_store_nudge(struct ktr_store *store);
/*
 * Schedules maintenance for when this folder must next rotate or expire by age.
 */
void ktr_store_schedule_maintenance(struct ktr_store *store,
				    const struct ktr_folder *folder);
void ktr_store_retry_later(struct ktr_store *store);
/* Rotates and expires by age, applies the cap and retries what has failed. */
void ktr_store_maintain(struct ktr_store *store);
/* Copies the writer's counters for the caller. The lock must be held. */
void ktr_store_publish(struct ktr_store *store);

/* sync_group.c */
void *ktr_store_syncer(void *argument);
void ktr_sync_group_begin(struct ktr_store *store, uint64_t appends, bool busy);
void ktr_sync_group_finish(struct ktr_store *store);

/* folder.c */
void ktr_folder_register(struct ktr_store *store, struct ktr_folder *folder);
void ktr_folder_free(struct ktr_folder *folder);
struct ktr_stored_segment *ktr_folder_add_segment(struct ktr_store *store,
						  struct ktr_folder *folder,
						  uint64_t number);
void ktr_folder_resize_segment(struct ktr_store *store,
			       struct ktr_folder *folder,
			       struct ktr_stored_segment *segment,
			       uint64_t bytes);
/*
 * Takes a segment off the folder's list and the store's totals, whatever has
 * become of its file.
 */
void ktr_folder_drop_segment(struct ktr_store *store, struct ktr_folder *folder,
			     struct ktr_stored_segment *segment);
/* Removes a segment's file. One that is not there is no failure. */
int ktr_folder_unlink(const struct ktr_store *store,
		      const struct ktr_folder *folder, uint64_t number,
		      struct ktr_error *error);
/* Closes the open segment to batches. The next sync group seals it. */
void ktr_folder_rotate(struct ktr_store *store, struct ktr_folder *folder);
/* Stores batches that follow the ledger exactly, up to the first failure. */
int ktr_folder_put(struct ktr_store *store, struct ktr_folder *folder,
		   struct ktr_batch *const *batches, size_t count,
		   struct ktr_error *error);
/* The room that so many bytes of batches may need. */
uint64_t ktr_folder_charge(uint64_t bytes);

/* append.c */
/* Writes the folder's waiting appends, and returns the bytes that they held. */
uint64_t ktr_folder_write_waiting(struct ktr_store *store,
				  struct ktr_folder *folder);
/*
 * Makes a gap pending for every stream, up to its cursor. Once the ledger has
 * been read from the files again, it trims each to what is really missing.
 */
void ktr_folder_defer_all_gaps(struct ktr_store *store,
			       struct ktr_folder *folder);
int ktr_folder_write_pending_gaps(struct ktr_store *store,
				  struct ktr_folder *folder,
				  struct ktr_error *error);
/* After a failed sync: gives up all that was not synced before it. */
void ktr_folder_roll_back(struct ktr_store *store, struct ktr_folder *folder,
			  int code);

/* deleted.c: makes gaps pending for the files that someone else has deleted. */
void ktr_folder_check_files(struct ktr_store *store, struct ktr_folder *folder);

/* inventory.c */
void ktr_inventory_add(const struct ktr_store *store,
		       const struct ktr_folder *folder, uint64_t number);
void ktr_inventory_remove(const struct ktr_store *store,
			  const struct ktr_folder *folder, uint64_t number);
/* At a start, makes a pending gap for each origin that lacks a segment. */
void ktr_inventory_check(struct ktr_store *store);
/* Then removes those segments' entries, where the gap has been written. */
void ktr_inventory_prune(struct ktr_store *store);

/* recover.c. `synced` says that the whole file system has just been synced. */
int ktr_folder_recover(struct ktr_store *store, struct ktr_folder *folder,
		       bool synced, struct ktr_error *error);

/* folder_ledger.c */
/* Notes an account, unless it is NULL, in a ledger, which is made if need be.
 */
int ktr_ledger_copy_account(struct ktr_ledger **ledger,
			    const struct ktr_account *account);
/*
 * Bounds the folder's ledger, by dropping streams that `synced` shows as ended.
 * That may be the folder's ledger itself.
 */
void ktr_folder_drop_ended(struct ktr_folder *folder,
			   const struct ktr_ledger *synced);
/* True for a stream that was dropped so, and not long ago. */
bool ktr_folder_has_ended(const struct ktr_folder *folder,
			  const uint8_t id[KTR_ID_BYTES]);
/* Frees the ledger, so that it is read from the files again. */
void ktr_folder_unload_ledger(struct ktr_folder *folder);
/* Notes one segment's cursors in a ledger. */
int ktr_folder_replay(const struct ktr_folder *folder,
		      const struct ktr_stored_segment *segment,
		      struct ktr_ledger *ledger, struct ktr_error *error);
/* Makes the folder's ledger from its files, if it has none. */
int ktr_folder_load_ledger(struct ktr_folder *folder, struct ktr_error *error);
/* Compares where a batch's rings begin with a ledger's cursors. */
void ktr_folder_compare(const struct ktr_ledger *ledger,
			const struct ktr_batch *batch, bool *hole,
			bool *overlap);

/* expired.c */
/* A new ledger of the "expired" file. `header` may be NULL. */
int ktr_expired_load(const struct ktr_folder *folder,
		     struct ktr_ledger **ledger,
		     struct ktr_segment_header *header,
		     struct ktr_error *error);
int ktr_expired_retry(struct ktr_store *store, struct ktr_folder *folder,
		      struct ktr_error *error);
/* Moves the oldest segment's cursors to "expired", and deletes it. */
int ktr_expired_take_oldest(struct ktr_store *store, struct ktr_folder *folder,
			    struct ktr_error *error);
/* Adds a stream to a header's count of forgotten ones. */
void ktr_expired_count(struct ktr_segment_header *header,
		       const struct ktr_account *account);

/* removed.c */
/* Reads what earlier runs counted of the folders that they removed. */
void ktr_removed_load(struct ktr_store *store);
/* Writes the ".forgotten" file, adding an origin to it unless that is NULL. */
int ktr_removed_save(struct ktr_store *store,
		     const struct ktr_segment_header *origin,
		     struct ktr_error *error);
/* Deletes a folder that has no segments, and keeps only its count. */
int ktr_removed_take_folder(struct ktr_store *store, struct ktr_folder *folder,
			    struct ktr_error *error);

/* size_cap.c */
/* The space that a file of this size counts for against the cap. */
uint64_t ktr_cap_charge(uint64_t bytes);
/* Counts the folder and its "expired" file anew. */
void ktr_cap_measure_folder(struct ktr_store *store, struct ktr_folder *folder);
uint64_t ktr_cap_used(const struct ktr_store *store);
uint64_t ktr_cap_expired_bytes(const struct ktr_store *store);
uint64_t ktr_cap_segment_bytes(const struct ktr_store *store,
			       const struct ktr_folder *folder);
/* False if so much would not fit even with every segment deleted. */
bool ktr_cap_could_hold(const struct ktr_store *store,
			const struct ktr_folder *folder, uint64_t bytes);
/* Deletes until `bytes` more fit in `folder`, which may be NULL. */
int ktr_cap_make_room(struct ktr_store *store, const struct ktr_folder *folder,
		      uint64_t bytes, struct ktr_error *error);

#endif
