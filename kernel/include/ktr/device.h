/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This header defines the ioctl requests of /dev/ktr. The device's data is the
 * image of <ktr/abi.h>, read with pread(2); readers keep their own positions,
 * so any number can read at once. The includer supplies the _IO macros.
 */
#ifndef KTR_DEVICE_H
#define KTR_DEVICE_H

#include <ktr/abi.h>
#include <ktr/mask.h>
#include <ktr/rule.h>

#define KTR_DEVICE_PATH "/dev/ktr"

/*
 * On Linux, these read-only devices have what earlier boots left in reserved
 * memory: the newest, and the one before it unless that has been stored. Each
 * exists only if there is such a boot. Its data is that boot's image, with a
 * struct ktr_last after the site table.
 */
#define KTR_LAST_PATH "/dev/ktr-last"
#define KTR_LAST_OLDER_PATH "/dev/ktr-last2"
#define KTR_LAST_MAGIC "KTRLAST1"
#define KTR_LAST_LOG_MAX 262144
#define KTR_PANIC_BYTES 256

struct ktr_last {
	char magic[8];
	/*
	 * The kernel's last log records, oldest first, as /dev/kmsg gives them:
	 * "PRIORITY,SEQ,MICROSECONDS,-;TEXT\n". Damaged ones are left out.
	 */
	uint64_t log_offset;
	uint32_t log_bytes;
	/*
	 * The enum ktr_end_cause that the module saw: a panic, an oops that the
	 * machine did not survive by a second, a shutdown, or nothing. Only the
	 * log tells a lockup from another panic, or a kdump from a reset.
	 */
	uint32_t end_cause;
	int64_t end_ns; /* the wall clock then, or 0 */
	/* These clocks were read together, at the log's newest record. */
	uint64_t log_ns; /* that of the records' stamps */
	uint64_t monotonic_ns;
	int64_t wall_ns;
	char panic[KTR_PANIC_BYTES]; /* its message or ""; ends with a NUL */
};

static inline uint64_t ktr_last_offset(const struct ktr_image *header)
{
	return header->sites_offset + header->sites_bytes;
}

/* debug.ktr.*. The numbers are part of the ABI. */
enum ktr_tunable {
	KTR_TUNE_VERSION,
	KTR_TUNE_COMPILE,
	KTR_TUNE_MASK,
	KTR_TUNE_CPUMASK,
	KTR_TUNE_ENTRIES,
	KTR_TUNE_CLEAR,
	KTR_TUNE_VERBOSE,
	KTR_TUNE_ALQ_FILE,
	KTR_TUNE_ALQ_ENABLE,
	KTR_TUNE_ALQ_MAX,
	KTR_TUNE_ALQ_DEPTH,
	KTR_TUNE_ALQ_FAILED,
	KTR_TUNE_ALQ_CNT,
	KTR_TUNABLES,
};

struct ktr_cpumask {
	uint64_t words[KTR_CPUS_MAX / 64];
};

union ktr_value {
	uint64_t number;
	struct ktr_mask mask; /* `number` is its bits */
	struct ktr_cpumask cpus;
	char path[KTR_PATH_BYTES]; /* ends with a NUL */
};

enum ktr_tune_flag {
	/*
	 * Setting: a suggestion, ignored once a user has chosen a value. On
	 * FreeBSD it can only enlarge the module's own rings.
	 */
	KTR_TUNE_SUGGEST = 1,
};

struct ktr_tune_request {
	uint32_t tunable; /* enum ktr_tunable */
	uint32_t flags;	  /* enum ktr_tune_flag */
	union ktr_value value;
};

struct ktr_log_request {
	uint64_t classes;
	uint32_t recorded; /* out: 0 if the masks left it out */
	uint32_t padding;
	char text[KTR_STRING_MAX + 9]; /* ends with a NUL */
};

#define KTR_REFUSAL_BYTES 512

/* A refusal is no error of the request, so that its reason can come back. */
struct ktr_switch_request {
	struct ktr_rule rule;
	int32_t error; /* out: 0 or a negative errno */
	uint32_t padding;
	char why[KTR_REFUSAL_BYTES]; /* out: ends with a NUL */
};

struct ktr_list_request {
	uint64_t address; /* of the caller's buffer */
	uint64_t capacity;
	uint64_t bytes;	 /* out: above the capacity, nothing was copied */
	uint64_t now_ns; /* out: the rules' clock, for KTR_IOC_RULES */
};

/* The mask that this gives is the one that was set, without the rules. */
#define KTR_IOC_GET _IOWR('k', 0xa0, struct ktr_tune_request)
/* Needs a descriptor open for writing, as KTR_IOC_LOG and KTR_IOC_QUIET do. */
#define KTR_IOC_SET _IOW('k', 0xa1, struct ktr_tune_request)
#define KTR_IOC_LOG _IOWR('k', 0xa2, struct ktr_log_request)
/*
 * poll(2) reports a descriptor readable from open until this request, and
 * again once an event has been recorded after it.
 */
#define KTR_IOC_ARM _IO('k', 0xa3)
/*
 * Until this descriptor closes, Linux's providers leave the calling process
 * out, and an oops does not freeze the rings. FreeBSD records it, but its
 * events wake no reader that armed lazily.
 */
#define KTR_IOC_QUIET _IO('k', 0xa4)
/*
 * As KTR_IOC_ARM, but poll(2) ignores the background that the reader's own work
 * causes: the providers' events in interrupts and kernel threads, until a CPU
 * has had KTR_BACKGROUND_MAX. Returns 0 if there has been nothing else since
 * the descriptor last sent this, and otherwise 1.
 */
#define KTR_IOC_ARM_LAZILY _IO('k', 0xa5)
#define KTR_BACKGROUND_MAX 512
/*
 * Says that an earlier boot's device is durably stored, so that the next boot
 * need not offer it again. The device stays.
 */
#define KTR_IOC_STORED _IO('k', 0xa6)
/* Returns the bits of enum ktr_device_state. Only Linux has it. */
#define KTR_IOC_STATE _IO('k', 0xa7)
/* Changes the rules. It needs a descriptor that is open for writing. */
#define KTR_IOC_SWITCH _IOWR('k', 0xa8, struct ktr_switch_request)
/* Gives a struct ktr_rules. */
#define KTR_IOC_RULES _IOWR('k', 0xa9, struct ktr_list_request)
/* Gives the modules' sites, as kernel/core/site_list.h packs them. */
#define KTR_IOC_SITES _IOWR('k', 0xaa, struct ktr_list_request)

enum ktr_device_state {
	KTR_STATE_FROZEN = 1,	      /* by an oops, until the mask is set */
	KTR_STATE_PERSISTENT = 2,     /* the rings are in reserved memory */
	KTR_STATE_RESERVED_BADLY = 4, /* the boot parameter cannot be used */
	KTR_STATE_LAST_BOOT = 8,      /* this is an earlier boot's device */
};

#endif
