/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file is the hook, which runs with interrupts off, under any spin lock,
 * and in NMIs. So it takes no lock, wakes nobody and calls nothing that traces.
 * An unpatched kernel does not follow a %s, so a call may get away with a bad
 * pointer there: strings are read through ktr_peek.
 */
#include "kernel/freebsd/trace.h"

#include <sys/kernel.h>
#include <sys/ktr.h>
#include <sys/linker.h>
#include <sys/pcpu.h>
#include <sys/proc.h>
#include <sys/smp.h>

#include "kernel/core/record.h"
#include "kernel/freebsd/image.h"
#include "kernel/freebsd/rings.h"
#include "kernel/freebsd/stamp.h"
#include "kernel/freebsd/steering.h"

#define KNOWN_BITS 8

/* As in ktr_hook.patch. It returns the event's stamp, or 0 to drop it. */
typedef uint64_t hook_function(uint64_t classes, const char *file, int line,
			       const char *format, const u_long *args);

/* A call that a writer slot has seen. The key's pointers are only compared. */
struct known_site {
	struct ktr_site_key key;
	struct ktr_site_plan plan;
	const char *format; /* the site table's copy */
	uint32_t format_bytes;
};

static hook_function **kernel_hook;
static const uint64_t *kernel_cleared;
static struct known_site
	*known_sites; /* 1 << KNOWN_BITS for each writer slot */

/*
 * Tests a cache entry. The format's text is compared as well as its address,
 * because another module may since have been loaded there.
 */
static bool is_known(const struct known_site *known,
		     const struct ktr_site_key *key)
{
	return known->key.format == key->format &&
	       known->key.file == key->file && known->key.line == key->line &&
	       known->key.classes == key->classes && known->format != NULL &&
	       strnlen(key->format, KTR_FORMAT_MAX) == known->format_bytes &&
	       memcmp(key->format, known->format, known->format_bytes) == 0;
}

static __noinline bool intern_site(struct known_site *known)
{
	const struct ktr_site unnamed = { .classes = known->key.classes };
	struct ktr_site_key key = known->key;
	struct ktr_class_list names;

	if ((key.classes & KTR_OWN) != 0)
		ktr_own_classes_name(&ktr_steering_policy.own_classes, &unnamed,
				     &key, &names);
	return ktr_site_intern(&ktr_image_sites, &key, &known->plan);
}

static bool cache_site(struct known_site *known, const struct ktr_site_key *key,
		       const struct ktr_stock_entry *entry)
{
	struct ktr_site_info site;
	size_t at;

	*known = (struct known_site){ .key = *key };
	ktr_stock_describe_args(&known->key, entry);
	if (!intern_site(known))
		return false;
	at = (uint32_t)known->plan.handle * sizeof(uint64_t);
	if (!ktr_site_parse(&site, ktr_image_sites.data + at,
			    ktr_image_sites.capacity - at))
		return false;
	known->format = site.format;
	known->format_bytes = site.format_bytes;
	return true;
}

/*
 * Finds or adds a call's site, or returns NULL if the site table is full. Every
 * hooked event passes through here. FreeBSD's macros have no struct ktr_site to
 * cache a plan in, so each writer slot has a cache of its own.
 */
static const struct known_site *
site_resolve(uint32_t slot, const struct ktr_site_key *key,
	     const struct ktr_stock_entry *entry)
{
	const uint64_t hash =
		((uintptr_t)key->format + key->line) * 0x9e3779b97f4a7c15ULL;
	struct known_site *known =
		&known_sites[slot << KNOWN_BITS | hash >> (64 - KNOWN_BITS)];

	return is_known(known, key) || cache_site(known, key, entry) ? known
								     : NULL;
}

static void set_thread(struct ktr_ring *ring, const struct thread *td)
{
	struct ktr_thread thread = { .tid = (uintptr_t)td,
				     .pid = (uint32_t)td->td_proc->p_pid };

	memcpy(thread.comm, td->td_name,
	       strnlen(td->td_name, sizeof(thread.comm)));
	if (memcmp(&thread, &ring->thread, sizeof(thread)) != 0)
		ktr_ring_set_thread(ring, &thread);
}

static void record(uint32_t index, const struct ktr_site_key *key,
		   const struct ktr_stock_entry *entry)
{
	const struct known_site *known = site_resolve(index, key, entry);
	const struct proc *process = curproc;
	struct ktr_writer_slot *slot = &ktr_writer_slots[index];

	ktr_writer_slot_count(slot,
			      ktr_quiet_cause(process->p_pid, process->p_flag));
	if (known == NULL) {
		ktr_image_drop(KTR_DROP_NO_SITE, entry->stamp);
		return;
	}
	set_thread(&slot->ring, curthread);
	ktr_stamp_anchor(&slot->ring);
	ktr_stock_append(&slot->stock, entry, &known->plan, known->key.nargs);
}

/*
 * Records an event into the CPU's first free writer slot. The fences pair with
 * the test of `busy` by an NMI that enters the hook on the same CPU.
 */
static uint64_t hook(uint64_t classes, const char *file, int line,
		     const char *format, const u_long *args)
{
	const struct ktr_site_key key = {
		/* Alone, that bit is an own class that has no other. */
		.classes = classes != KTR_DECIDED ? classes & ~KTR_DECIDED
						  : classes,
		.file = file,
		.format = format != NULL ? format : "(null)",
		.line = (uint32_t)line,
	};
	struct ktr_stock_entry entry = { .stamp = ktr_stamp(), .cpu = curcpu };

	if (!ktr_steering_takes(classes, file, line))
		return 0;
	memcpy(entry.args, args, sizeof(entry.args));
	for (uint32_t level = 0; level < KTR_LEVELS; level++) {
		const uint32_t index = (uint32_t)entry.cpu * KTR_LEVELS + level;
		bool *busy = &ktr_writer_slots[index].busy;

		if (ktr_atomic_load(busy))
			continue;
		ktr_atomic_store(busy, true);
		atomic_interrupt_fence();
		record(index, &key, &entry);
		atomic_interrupt_fence();
		ktr_atomic_store(busy, false);
		return entry.stamp;
	}
	ktr_image_drop(KTR_DROP_NESTED, entry.stamp);
	return entry.stamp;
}

static void *kernel_symbol(const char *name)
{
	return linker_file_lookup_symbol(linker_kernel_file, name, 0);
}

bool ktr_trace_probe(void)
{
	kernel_hook = kernel_symbol("ktr_hook");
	kernel_cleared = kernel_symbol("ktr_hook_cleared");
	return kernel_hook != NULL && kernel_cleared != NULL;
}

void ktr_trace_start(void)
{
	known_sites =
		mallocarray((size_t)ktr_image->ring_count << KNOWN_BITS,
			    sizeof(*known_sites), M_KTRDEV, M_WAITOK | M_ZERO);
	/* Pairs with the load of ktr_hook in ktr_hook.patch. */
	ktr_atomic_store_release(kernel_hook, hook);
}

void ktr_trace_stop(void)
{
	ktr_atomic_store_release(kernel_hook, NULL);
	/*
	 * Interrupts are off from loading the hook until it returns, so every
	 * CPU has left it once all have joined the rendezvous.
	 */
	smp_rendezvous(NULL, NULL, NULL, NULL);
	free(known_sites, M_KTRDEV);
}

void ktr_trace_follow(void)
{
	const uint64_t cleared = ktr_atomic_load(kernel_cleared);

	if (cleared != 0 && ktr_stamp_time_ns(cleared) > ktr_image->start_ns)
		ktr_atomic_store(&ktr_image->clear_stamp, cleared);
	ktr_atomic_store(&ktr_image->entries, (uint32_t)MAX(ktr_entries, 1));
}
