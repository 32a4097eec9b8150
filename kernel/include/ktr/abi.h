/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An image is everything one stream has recorded, as a reader sees it with
 * pread(2). A process's ring file and /dev/ktr have this same layout, in the
 * writer's byte order and without pointers.
 *
 *	0		struct ktr_image
 *	rings_offset	struct ktr_ring_state[ring_count]
 *	sites_offset	struct ktr_site_entry, each followed by its text
 *	state.offset	that ring's blocks
 *
 * A ring file of version 2 is an arena: after the image of the process that
 * made it come those of its descendants, with offsets that also count from the
 * start of the file. kernel/user/arena.h has that layout.
 *
 * kernel/core/ring.c states the ordering contract between writer and reader.
 */
#ifndef KTR_ABI_H
#define KTR_ABI_H

#include <ktr/types.h>

#define KTR_IMAGE_MAGIC "KTRIMAGE"
#define KTR_ABI_VERSION 1
#define KTR_ABI_VERSION_ARENA 2

#define KTR_ARGS_MAX 6
#define KTR_FRAMES_MAX 64   /* kept of a stack */
#define KTR_STRING_MAX 255  /* bytes kept of a string argument */
#define KTR_FORMAT_MAX 2048 /* bytes kept of a format */
#define KTR_FILE_MAX 512    /* bytes kept of the end of a file name */
#define KTR_ENTRIES_MAX 8388608
#define KTR_CPUS_MAX 1024  /* CPUs that a CPU mask can name */
#define KTR_RINGS_MAX 4096 /* in one image */
#define KTR_READERS_MAX 8  /* that store the events of one ring directory */
#define KTR_ID_BYTES 16
#define KTR_COMM_BYTES 16
#define KTR_PATH_BYTES 1024

/* The format of a program's event of a fatal signal starts with this. */
#define KTR_CRASH_PREFIX "fatal signal "

/* What records the stream. It decides the printf dialect and the columns. */
enum ktr_writer {
	KTR_WRITER_PROCESS = 1,
	KTR_WRITER_LINUX = 2,
	KTR_WRITER_FREEBSD = 3,
	KTR_WRITER_TRACEFS = 4,	   /* Linux's tracepoints; it has no image */
	KTR_WRITER_KERNEL_LOG = 5, /* a kernel's log; likewise */
};

/* What a stream guarantees. */
enum ktr_promise {
	KTR_PROMISE_EXACT_LOSS = 1,
	KTR_PROMISE_WHOLE_RECORDS = 2,
	KTR_PROMISE_CLASSES = 4,
	KTR_PROMISE_COPIED_STRINGS = 8,
	KTR_PROMISE_ALL = 15,
};

/* What a stamp counts. */
enum ktr_clock_kind {
	KTR_CLOCK_MONOTONIC = 0, /* nanoseconds */
	KTR_CLOCK_CYCLES = 1,
};

/* Why a writer could not put an event in any ring. */
enum ktr_drop_kind {
	KTR_DROP_NESTED = 0,   /* too many interrupted calls at once */
	KTR_DROP_NO_RING = 1,  /* no memory for a ring */
	KTR_DROP_NO_SITE = 2,  /* the site table is full */
	KTR_DROP_ALQ_FULL = 3, /* the ALQ buffer is full */
	KTR_DROP_LAPPED = 4,   /* counts losses of unknown size, not events */
	KTR_DROP_FROZEN = 5,   /* an oops has frozen the rings */
	KTR_DROP_KINDS = 8,
};

struct ktr_drop {
	uint64_t count;
	int64_t time_ns; /* of the latest */
};

/* What a stream's end is known to have come from. The numbers are stored. */
enum ktr_end_cause {
	KTR_END_CAUSE_UNKNOWN = 0,
	KTR_END_CAUSE_EXIT = 1,
	KTR_END_CAUSE_EXEC = 2,
	KTR_END_CAUSE_SIGNAL = 3, /* `end_code` is its number */
	KTR_END_CAUSE_PANIC = 4,
	KTR_END_CAUSE_OOPS = 5,
	KTR_END_CAUSE_LOCKUP = 6,
	KTR_END_CAUSE_RESET = 7, /* the kernel left no word */
	KTR_END_CAUSE_OOM_KILL = 8,
	KTR_END_CAUSE_SHUTDOWN = 9,
	KTR_END_CAUSE_DUMP = 10, /* a dump ends here; the writer may not have */
};

/* Why a stream's events could not be recorded or read. The numbers are stored.
 */
enum ktr_loss_cause {
	KTR_LOSS_CAUSE_UNKNOWN = 0,
	KTR_LOSS_CAUSE_NO_SPACE = 1,
	KTR_LOSS_CAUSE_NO_PERMISSION = 2,
	KTR_LOSS_CAUSE_NO_MEMORY = 3,
	KTR_LOSS_CAUSE_LIMIT = 4, /* on files, their size, rings or processes */
	KTR_LOSS_CAUSE_REMOVED = 5,
	KTR_LOSS_CAUSE_TRUNCATED = 6,
	KTR_LOSS_CAUSE_OLD_LIBRARY = 7,
};

/* The state of a whole arena, which only its first image has. */
struct ktr_arena_state {
	uint32_t units;		/* in the file; a reader may add more */
	uint32_t units_mapped;	/* the most that its writers could use */
	uint32_t units_used;	/* none beyond has ever had an owner */
	uint32_t units_pooled;	/* those below keep their memory */
	uint32_t births;	/* images published for descendants */
	uint32_t retirements;	/* times that storage was left to a reader */
	uint32_t cramped;	/* set by a writer that found no room */
	uint32_t units_tracing; /* what switching a class on lengthens it to */
};

struct ktr_image {
	char magic[8]; /* written last */
	uint32_t version;
	uint8_t writer; /* enum ktr_writer */
	uint8_t word_bytes;
	uint8_t clock;	  /* enum ktr_clock_kind */
	uint8_t promises; /* enum ktr_promise */
	uint8_t id[KTR_ID_BYTES];
	uint8_t boot_id[KTR_ID_BYTES];
	char comm[KTR_COMM_BYTES]; /* padded with NULs, maybe none */
	int64_t start_ns;
	uint32_t pid;
	uint32_t entries;
	uint64_t rings_offset;
	uint64_t sites_offset;
	uint32_t sites_bytes; /* the table's capacity */
	uint32_t sites_used;
	uint32_t ring_count;
	uint32_t ended;	      /* set by an orderly exit or unload */
	uint64_t clear_stamp; /* events up to this stamp have been cleared */
	uint64_t stored;      /* events that ktrd has taken; it writes this */
	struct ktr_drop drops[KTR_DROP_KINDS];
	uint32_t entries_writes; /* the control file's count, as last seen */
	uint32_t padding;
	uint64_t alq_refusals; /* those that the ALQ writer has counted */
	/* Only version 2 has the fields below. */
	struct ktr_arena_state arena;
	uint64_t life_lock[8]; /* see ktr_os_life_lock */
	uint32_t life_holder;  /* the thread that holds it, or 0 */
	uint32_t birth;	       /* the arena's count, when this image came */
	uint8_t loss_cause;    /* enum ktr_loss_cause, of the latest drop */
	uint8_t end_cause;     /* enum ktr_end_cause */
	uint8_t end_code;
	uint8_t padding2;
	uint32_t released; /* its rings are gone, and it is no stream */
	uint8_t taken[KTR_READERS_MAX]; /* that reader has stored it all */
	uint8_t reserved[120];
};

/*
 * A ring is an array of blocks. Block number N, counted from the ring's first
 * ever, is at index (N - base) % blocks. A head word holds the newest block's
 * number, and the events and 64-bit words that are complete in it.
 */
#define KTR_BLOCK_BYTES 4096
#define KTR_BLOCK_WORDS 512
#define KTR_HEAD_EVENT (1ULL << 10)
#define KTR_HEAD_BLOCK (1ULL << 20)
#define KTR_HEAD_WORDS(head) ((uint32_t)((head) % KTR_HEAD_EVENT))
#define KTR_HEAD_EVENTS(head) \
	((uint32_t)((head) % KTR_HEAD_BLOCK / KTR_HEAD_EVENT))
#define KTR_HEAD_NUMBER(head) ((head) / KTR_HEAD_BLOCK)

enum ktr_ring_flag {
	KTR_RING_ALQ = 1,	/* refuses events instead of overwriting */
	KTR_RING_TRIMMABLE = 2, /* a reader may free its older blocks */
};

struct ktr_ring_state {
	uint64_t head;	 /* 0 until the first event */
	uint64_t offset; /* of the blocks, in the image */
	uint64_t base;	 /* the oldest block this storage ever held */
	uint32_t blocks;
	uint32_t epoch;	      /* odd while offset, base or blocks change */
	uint32_t flags;	      /* enum ktr_ring_flag */
	uint32_t writing;     /* ALQ: a call that saw it enabled is under way */
	uint64_t freed_seq;   /* ALQ: its writer is done with events below */
	uint64_t read_number; /* ktrd writes the block it has reached */
	uint64_t trimmed;     /* ktrd has freed the blocks below this one */
	uint64_t clear_head;  /* the events that this head covers are cleared */
	uint32_t clears;      /* how many clears the writer has heard of */
	uint8_t reserved[52]; /* keeps writers off each other's cache lines */
};

/* The start of a block. A thread and an anchor record follow, then events. */
struct ktr_block {
	uint64_t number;
	uint64_t first_seq;
	uint64_t closed; /* the block's last head word; 0 while it is open */
};

/*
 * A record starts with a word that holds its site, CPU and length in words.
 * In an event, the stamp and the arguments follow. A number takes a word. A
 * string takes a 16-bit length with flags, then its bytes, padded to a word.
 */
#define KTR_RECORD(site, cpu, words) \
	((uint64_t)(site) | (uint64_t)(cpu) << 32 | (uint64_t)(words) << 48)
#define KTR_RECORD_SITE(word) ((uint32_t)(word))
#define KTR_RECORD_CPU(word) ((uint16_t)((word) >> 32))
#define KTR_RECORD_WORDS(word) ((uint32_t)((word) >> 48))

enum ktr_record_site {
	KTR_SITE_THREAD = 1, /* struct ktr_thread, for the events after it */
	KTR_SITE_ANCHOR = 2, /* struct ktr_anchor, likewise */
	KTR_SITE_FIRST = 8,  /* from here: an entry's offset in words */
	/* These keep the sequence number of an event that was lost. */
	KTR_SITE_MISSED = 0x7ffffffd,  /* in another ring, which turned over */
	KTR_SITE_UNNAMED = 0x7ffffffe, /* the site table is full */
	KTR_SITE_INVALID = 0x7fffffff,
};

enum ktr_string_bits {
	KTR_STRING_LENGTH = 0x3fff,
	KTR_STRING_CUT = 0x4000,
	KTR_STRING_NULL = 0x8000,
};

struct ktr_thread {
	uint64_t tid; /* in a FreeBSD kernel, the thread's address */
	uint32_t pid;
	uint32_t padding;
	char comm[KTR_COMM_BYTES]; /* padded with NULs, maybe none */
};

/* A stamp S is at time_ns + (S - stamp) * scale / 2^32, since the epoch. */
struct ktr_anchor {
	uint64_t stamp;
	int64_t time_ns;
	uint64_t scale;
};

/* How an argument is stored, and what it means. */
enum ktr_kind {
	KTR_KIND_U64 = 0,
	KTR_KIND_I64 = 1,
	KTR_KIND_U32 = 2, /* only the low 32 bits count */
	KTR_KIND_I32 = 3, /* likewise */
	KTR_KIND_POINTER = 4,
	KTR_KIND_DOUBLE = 5,
	KTR_KIND_STRING = 6,
	KTR_KIND_BYTES = 7, /* stored like a string */
	/* A ring stores frames like bytes. A batch has a line for each. */
	KTR_KIND_STACK = 8,
	KTR_KINDS = 9,	     /* that a batch can have */
	KTR_KIND_SYMBOL = 9, /* one frame, which a batch has as a string */
	KTR_RING_KINDS = 10,
};

/*
 * A frame is an address in code. It refers to a region, which is an entry of
 * the site table, and so keeps its meaning after other code has taken the
 * address.
 */
struct __attribute__((packed)) ktr_stack_frame {
	uint64_t address;
	uint32_t region; /* the entry's id or 0, and the flags below */
};

#define KTR_FRAME_REGION 0x3fffffffU
#define KTR_FRAME_BARE 0x40000000U   /* its function's name gets no offset */
#define KTR_FRAME_RETURN 0x80000000U /* its code is the byte before it */

/* What an entry of the site table describes. All but a site are regions. */
enum ktr_entry_type {
	KTR_ENTRY_SITE = 0,
	/* `classes` is its address, the format its name, the file its module.
	 */
	KTR_ENTRY_FUNCTION = 1,
	/*
	 * An ELF file. `classes` is what loading added to its addresses, and
	 * the format is its path. The file is its build id in hexadecimal, or
	 * KTR_FINGERPRINT_MARK and what stands in for one.
	 */
	KTR_ENTRY_OBJECT = 2,
};

#define KTR_FINGERPRINT_MARK '#'

/*
 * The file name and the format follow, without NULs, padded to a word. For a
 * site with own classes, `file_bytes` also covers a NUL and then their names.
 */
struct ktr_site_entry {
	uint64_t classes;
	uint32_t line;
	uint16_t file_bytes;
	uint16_t format_bytes;
	uint8_t nargs;
	uint8_t kinds[KTR_ARGS_MAX]; /* enum ktr_kind */
	uint8_t type;		     /* enum ktr_entry_type */
};

_Static_assert(sizeof(struct ktr_image) == 512, "image layout");
_Static_assert(sizeof(struct ktr_ring_state) == 128, "ring layout");
_Static_assert(sizeof(struct ktr_block) == 24, "block layout");
_Static_assert(sizeof(struct ktr_thread) == 32, "thread layout");
_Static_assert(sizeof(struct ktr_anchor) == 24, "anchor layout");
_Static_assert(sizeof(struct ktr_stack_frame) == 12, "frame layout");
_Static_assert(sizeof(struct ktr_site_entry) == 24, "site layout");

#endif
