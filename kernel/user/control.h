/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A ring directory holds the ring files of traced processes and a control file
 * with their tunables. Every traced process maps that file. A new one is all
 * zeros, which means the defaults.
 *
 * Whoever changes a tunable holds flock(2) on the file, writes the value, then
 * its count in `writes`, and last advances `generation`. Threads compare the
 * generation at each event, so none needs to be told. The mask and the rules
 * change together, as struct ktr_selection says.
 */
#ifndef KTR_USER_CONTROL_H
#define KTR_USER_CONTROL_H

#include <sys/types.h>

#include <ktr/device.h>
#include <ktr/rule.h>

#define KTR_CONTROL_NAME "control"
#define KTR_CONTROL_MAGIC "KTRCTRL1"
#define KTR_RING_FILE_SUFFIX ".ring"
#define KTR_DIR_BYTES 1024
#define KTR_MASK_WATCHES 128

/* The moment of the last debug.ktr.clear, by every clock. */
struct ktr_clear_time {
	uint8_t boot_id[KTR_ID_BYTES];
	uint64_t stamps[2]; /* by enum ktr_clock_kind */
	int64_t time_ns;
};

/*
 * Unfiled drops are lost events that no ring file is left to count. The control
 * file counts them instead.
 */
enum ktr_unfiled_kind {
	KTR_UNFILED_REAPED,  /* their file was removed beyond the cap */
	KTR_UNFILED_NO_FILE, /* nor was a struct ktr_loss_entry free */
	KTR_UNFILED_KINDS,
};

/*
 * The lost events of one process that has no image to count them in. `state`
 * holds a serial number above the count. Once a reader has reported them all,
 * another process may take the entry over, by advancing the serial number.
 */
struct ktr_loss_entry {
	uint64_t state;
	uint64_t reported; /* ktrd writes the state that it has stored */
	int64_t start_ns;
	int64_t time_ns; /* of the latest */
	uint32_t pid;
	uint32_t cause; /* enum ktr_loss_cause */
	char comm[KTR_COMM_BYTES];
	uint64_t padding;
};

#define KTR_LOSS_SERIAL (1ULL << 44)
#define KTR_LOSS_ENTRIES 256

/*
 * A ring file that has events. A reader that stores them, or a program that
 * counts them as reaped, frees the entry before it removes the file. So an
 * entry without a file shows that somebody else has removed that.
 */
struct ktr_file_entry {
	uint64_t key;	 /* ktr_ring_file_key, or one of the two below */
	int64_t time_ns; /* of the first event */
	uint32_t pid;
	uint32_t padding;
	char comm[KTR_COMM_BYTES];
};

#define KTR_FILE_KEY_FREE 0
#define KTR_FILE_KEY_BUSY 1 /* a program is filling the entry in */
#define KTR_FILE_ENTRIES 1024

struct ktr_control {
	char magic[8];
	uint32_t generation;
	uint32_t suggested_entries;
	uint32_t writes[16];  /* by enum ktr_tunable; 0 means the default */
	uint64_t numbers[16]; /* by enum ktr_tunable */
	struct ktr_cpumask cpus;
	struct ktr_clear_time last_clear;
	uint32_t alq_depth; /* as it was at the last enable */
	uint32_t clears;    /* how often debug.ktr.clear has been set */
	uint64_t gate; /* ktr_rules_gate of the selection; see ktr_gate_page */
	/* The epoch, and the same with KTR_EPOCH_TWIN. See struct ktr_gate. */
	uint64_t epochs[2];
	uint8_t padding[104];

	/*
	 * Traced processes write the fields below, so the padding keeps them
	 * off the cache lines that every call reads.
	 */
	uint32_t wake_count;  /* readers sleep on it; writers advance it */
	uint32_t fill_wanted; /* a reader sets it to 1 and sleeps on it */
	uint64_t unfiled_id;  /* names the stream of the unfiled drops */
	struct ktr_drop unfiled_drops[KTR_UNFILED_KINDS];
	/* The ALQ writer answers once it has written all that came before. */
	uint32_t alq_asked, alq_answered;
	/*
	 * The blocks by which rings may still grow before the file system is
	 * short of room. Whoever can ask the file system sets it.
	 */
	int64_t spare_blocks;
	uint32_t wakings;    /* ring files that have had their first event */
	uint32_t has_reader; /* ktrd removes what dead processes leave */
	uint32_t loss_entries_used;
	/* No process still maps an earlier control file of this directory. */
	uint32_t has_no_forerunner;
	/* ALQ events in files that were reaped, and how many are counted. */
	struct ktr_drop alq_reaped;
	uint64_t alq_reaped_counted;
	uint32_t file_entries_used;
	/* 1 + the mask's count of writes, when a KTR_MASK last overrode it. */
	uint32_t mask_overridden;
	uint8_t padding3[400];

	/*
	 * Word N % KTR_MASK_WATCHES is 0 while the mask has been written N
	 * times, and then all ones. It ends the KTR_MASK of a program of 0.1.0.
	 */
	uint64_t mask_watches[KTR_MASK_WATCHES];
	char alq_file[KTR_PATH_BYTES];
	char alq_open_file[KTR_PATH_BYTES]; /* as it was at the last enable */
};

_Static_assert(sizeof(struct ktr_control) == 4096, "control layout");

/* The control file's start. One that 0.1.0 made ends after `control`. */
struct ktr_control_file {
	struct ktr_control control;
	struct ktr_loss_entry losses[KTR_LOSS_ENTRIES];
	struct ktr_file_entry files[KTR_FILE_ENTRIES];
};

/*
 * A selection says which calls record. Two follow struct ktr_control_file, and
 * the epoch says which is in force; while it is 0, neither is. A writer fills
 * in the other and then changes the epoch, so one that is killed changes
 * nothing. What was read of a selection counts only while the epoch is
 * unchanged. Only the rules that count are written or read.
 */
struct ktr_selection {
	uint8_t boot_id[KTR_ID_BYTES]; /* of the rules' times and pids */
	/*
	 * The control's count and bits of the mask are copies, for 0.1.0. If
	 * that count is ahead of this one, 0.1.0 has set the mask since.
	 */
	uint32_t mask_writes;
	uint32_t padding;
	struct ktr_mask mask;
	struct ktr_rules rules;
};

/* A site's state uses the bits of an epoch below these. */
#define KTR_EPOCH_TWIN 0x80U
#define KTR_EPOCH_SECOND 0x100U /* the second selection is in force */

#define KTR_CONTROL_FILE_BYTES \
	(sizeof(struct ktr_control_file) + 2 * sizeof(struct ktr_selection))

static inline size_t ktr_selection_offset(uint64_t epoch)
{
	return sizeof(struct ktr_control_file) +
	       ((epoch & KTR_EPOCH_SECOND) != 0 ? sizeof(struct ktr_selection)
						: 0);
}

/* A boot id of zeros is unknown, and taken to be the same as any other. */
bool ktr_selection_is_of_boot(const struct ktr_selection *selection,
			      const uint8_t boot_id[KTR_ID_BYTES]);

/* The functions below return 0 or a descriptor, or a negative errno. */

/* KTR_DIR made absolute, or else the user's private directory. */
int ktr_directory_default(char path[KTR_DIR_BYTES]);

/*
 * Opens a ring directory, making it and its parents if asked. Fails with -EPERM
 * for a private directory that is a link or another user's.
 */
int ktr_directory_open(const char *path, bool create);

/* A set-group-ID directory shares its files with the group. */
mode_t ktr_directory_file_mode(int directory);

/*
 * Opens the control file, for writing if it may. Fails with -EPROTO for a file
 * of another kind or version, and -EPERM for one that is not to be trusted.
 */
int ktr_control_open(int directory, bool create, bool *writable);

/* Counts unfiled drops. The mapping of the control file must be writable. */
void ktr_control_count_unfiled(struct ktr_control *control,
			       enum ktr_unfiled_kind kind, uint64_t events);

/* The random letters that end a ring file's name or path, as one number. */
uint64_t ktr_ring_file_key(const char *name);

/* These need a writable mapping of the whole control file. */
void ktr_control_enter_file(struct ktr_control *control, const char *path,
			    const struct ktr_image *image);
void ktr_control_forget_file(struct ktr_control *control, const char *name);

/* RLIMIT_FSIZE, beyond which a write kills the program with SIGXFSZ. */
uint64_t ktr_file_bytes_max(void);

/* The blocks that rings may take of a directory's file system; maybe < 0. */
int64_t ktr_directory_spare_blocks(int directory);

/*
 * Wakes the readers that sleep on the control file. A thread calls it at its
 * first event of each generation.
 */
void ktr_control_wake_readers(struct ktr_control *control, bool writable);

/* Ends the pause of a reader that lets events gather, as a ring is filling. */
void ktr_control_wake_filling(struct ktr_control *control, bool writable);

/* Counts the events of a reaped image that ktrd, and ALQ, had not taken. */
void ktr_control_count_reaped(struct ktr_control *control, uint64_t unstored,
			      uint64_t unwritten);

/* The cause of one of these functions' failures, and the remedy. */
const char *ktr_control_explain(int failure);

#endif
