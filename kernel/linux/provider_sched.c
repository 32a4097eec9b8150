/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This provider records thread states as KTR_SCHED, in the words that FreeBSD's
 * schedgraph reads. A switch or a wake-up is two events, and is on the
 * scheduler's own path, so the usual ones are written here as a burst
 * (burst.h). The rest go through ktr_trace_as.
 */
#include <linux/mm_types.h>
#include <trace/events/sched.h>

#include "kernel/linux/burst.h"
#include "kernel/linux/provider.h"
#include "kernel/linux/quiet.h"
#include "kernel/linux/steering.h"
#include "kernel/linux/trace.h"
#include "kernel/linux/wake.h"

#define THREAD "KTRGRAPH group:\"thread\", id:\"%s tid %d\", "
#define LINKED "linkedto:\"%s tid %d\""

/* The probes pass only their own copies of names, so no types are needed. */
#define SITE(count, text)                                                  \
	{                                                                  \
		.marker = KTR_SITE_MARKER, .classes = KTR_SCHED,           \
		.file = __FILE__, .format = THREAD text, .line = __LINE__, \
		.nargs = (count), .state = KTR_SITE_STATE_NEW_             \
	}

/* A site for each state keeps the state's name out of the ring. */
#define STATE(name) SITE(3, "state:\"" name "\", attributes: prio:%d")

static struct ktr_site idle = STATE("idle");
static struct ktr_site runnable = STATE("runq add");
static struct ktr_site exited = STATE("thread exit");
static struct ktr_site suspended = STATE("suspended");
static struct ktr_site blocked = STATE("blocked");
static struct ktr_site asleep = STATE("sleep");
static struct ktr_site running = STATE("running");
static struct ktr_site woken =
	SITE(5, "state:\"runq add\", attributes: prio:%d, " LINKED);
static struct ktr_site woke = SITE(4, "point:\"wokeup\", attributes: " LINKED);

/* A name and a tid take up to four words. A wake-up is the longest burst. */
#define BURST_WORDS (KTR_BURST_THREAD_WORDS + 2 * (2 + 2 * 4) + 1)

/* A copy of a name, which another CPU may be changing. */
struct name {
	uint64_t words[2];
	size_t length;
};

/* The graph's grammar has no way to escape a double quote. */
static uintptr_t unquoted(const struct task_struct *task,
			  char spare[TASK_COMM_LEN])
{
	__builtin_memcpy(spare, task->comm, TASK_COMM_LEN - 1);
	for (size_t i = 0; spare[i] != '\0'; i++)
		if (spare[i] == '"')
			spare[i] = '\'';
	return (uintptr_t)spare;
}

#define NAME(task) unquoted(task, (char[TASK_COMM_LEN]){ 0 })

static noinline void call_state(const struct task_struct *task,
				struct ktr_site *state)
{
	const uint64_t args[] = { NAME(task), task->pid, task->prio };

	ktr_trace_as(task, state, args);
}

static noinline void call_waking(const struct task_struct *waker,
				 const struct task_struct *task)
{
	const uint64_t args[] = { NAME(task), task->pid, task->prio,
				  NAME(waker), waker->pid };

	if (ktr_steering_takes(waker, &woken))
		ktr_trace_as(waker, &woken, args);
	if (ktr_steering_takes(waker, &woke))
		ktr_trace_as(waker, &woke,
			     (const uint64_t[]){ args[3], args[4], args[0],
						 args[1] });
}

/* Where a word's first NUL is: 8 if it has none, or -1 if a quote is first. */
static __always_inline long find_end(uint64_t word)
{
	/* Flags every byte up to a quote in value, and maybe the one after. */
	uint64_t flags =
		(word - KTR_EACH_BYTE('"' + 1)) & ~word & KTR_EACH_BYTE(0x80);

	for (; flags != 0; flags &= flags - 1) {
		const unsigned long shift = __ffs64(flags) - 7;
		const char byte = (char)(word >> shift);

		if (likely(byte == '\0'))
			return (long)(shift / 8);
		if (byte == '"')
			return -1;
	}
	return 8;
}

/*
 * Copies a task's name. Returns false if it has a double quote, which the slow
 * path must replace.
 */
static __always_inline bool read_name(struct name *name,
				      const struct task_struct *task)
{
	long end;

	if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		return false;
	name->words[0] = ktr_comm_word(task->comm, 0);
	name->words[1] = ktr_comm_word(task->comm, 1);
	end = find_end(name->words[0]);
	name->length = end;
	if (end == 8) {
		end = find_end(name->words[1]);
		name->length += end;
	}
	return likely(end >= 0);
}

/* Writes the arguments of "%s tid %d", and returns where the next goes. */
static __always_inline uint64_t *put_id(uint64_t *to, const struct name *name,
					const struct task_struct *task)
{
	const uint16_t length = name->length;
	char *text = (char *)to + sizeof(length);

	__builtin_memcpy(to, &length, sizeof(length));
	__builtin_memcpy(text, &name->words[0], sizeof(uint64_t));
	__builtin_memcpy(text + sizeof(uint64_t), &name->words[1],
			 sizeof(uint64_t));
	to += (sizeof(length) + name->length + 7) / 8;
	*to = task->pid;
	return to + 1;
}

static __always_inline void put_state(struct ktr_burst *burst, uint32_t site,
				      const struct name *name,
				      const struct task_struct *task)
{
	uint64_t *to = put_id(ktr_burst_arguments(burst), name, task);

	*to++ = task->prio;
	ktr_burst_add(burst, site, to);
}

/* Returns a site's id, which is 0 until ktr_trace_as has resolved the site. */
static __always_inline uint32_t id_of(struct ktr_site *site)
{
	/* Pairs with the release in site_resolve. */
	return (uint32_t)ktr_atomic_load_acquire(&site->handle);
}

/* Tests whether two sites record in every process, as a burst requires. */
static __always_inline bool are_on(const struct ktr_site *one,
				   const struct ktr_site *other)
{
	static_assert(KTR_SITE_ON == 0);
	return (one->state | other->state) == KTR_SITE_ON;
}

/* Begins a burst with room for any of ours, and credits it to the task. */
static __always_inline bool begin(struct ktr_burst *burst,
				  const struct task_struct *task)
{
	if (!ktr_burst_begin(burst))
		return false;
	burst->at = ktr_ring_reserve(burst->ring, BURST_WORDS);
	if (unlikely(!ktr_thread_is(&burst->ring->thread, task)))
		ktr_burst_set_thread(burst, task);
	return true;
}

static noinline void record_state(const struct task_struct *task,
				  struct ktr_site *state)
{
	const uint32_t site = id_of(state);
	struct ktr_burst burst;
	struct name name;

	if (unlikely(state->state != KTR_SITE_ON) &&
	    !ktr_steering_takes(task, state))
		return;
	if (unlikely(!site || !read_name(&name, task) ||
		     !begin(&burst, task))) {
		call_state(task, state);
		return;
	}
	put_state(&burst, site, &name, task);
	ktr_burst_commit(&burst, 1);
	ktr_wake_readers(state, task);
}

/*
 * Records both halves of a context switch in one burst. Returns false if it
 * recorded nothing.
 */
static __always_inline bool record_switch(const struct task_struct *prev,
					  struct ktr_site *state,
					  const struct task_struct *next)
{
	const uint32_t leaving = id_of(state), arriving = id_of(&running);
	struct name prev_name, next_name;
	struct ktr_burst burst;

	if (unlikely(!are_on(state, &running) || !leaving || !arriving ||
		     !read_name(&prev_name, prev) ||
		     !read_name(&next_name, next) || !begin(&burst, prev)))
		return false;
	put_state(&burst, leaving, &prev_name, prev);
	ktr_burst_set_thread(&burst, next);
	put_state(&burst, arriving, &next_name, next);
	ktr_burst_commit(&burst, 2);
	ktr_wake_readers(state, prev);
	ktr_wake_readers(&running, next);
	return true;
}

static __always_inline void record_waking(const struct task_struct *waker,
					  const struct task_struct *task)
{
	const uint32_t effect = id_of(&woken), cause = id_of(&woke);
	struct name waker_name, name;
	struct ktr_burst burst;
	uint64_t *to;

	if (unlikely(!are_on(&woken, &woke) || !effect || !cause ||
		     !read_name(&waker_name, waker) ||
		     !read_name(&name, task) || !begin(&burst, waker))) {
		call_waking(waker, task);
		return;
	}
	to = put_id(ktr_burst_arguments(&burst), &name, task);
	*to++ = task->prio;
	ktr_burst_add(&burst, effect, put_id(to, &waker_name, waker));
	to = put_id(ktr_burst_arguments(&burst), &waker_name, waker);
	ktr_burst_add(&burst, cause, put_id(to, &name, task));
	ktr_burst_commit(&burst, 2);
	ktr_wake_readers(&woken, waker);
	ktr_wake_readers(&woke, waker);
}

static struct ktr_site *leaving_state(struct task_struct *task, bool preempted,
				      unsigned int state)
{
	if (is_idle_task(task))
		return &idle;
	if (preempted || state == TASK_RUNNING)
		return &runnable;
	if (state & TASK_DEAD)
		return &exited;
	if (state & (__TASK_STOPPED | __TASK_TRACED | TASK_FROZEN))
		return &suspended;
	/* Under PREEMPT_RT, a wait for a spin lock has a state of its own. */
	if ((state & TASK_IDLE) == TASK_UNINTERRUPTIBLE ||
	    (state & TASK_RTLOCK_WAIT))
		return &blocked;
	return &asleep;
}

/*
 * Tests whether to leave out one side of a switch. A CPU that goes from idle to
 * a quiet task and back is shown as staying idle.
 */
static __always_inline bool hidden(struct task_struct *task,
				   struct task_struct *other)
{
	return ktr_is_quiet(is_idle_task(task) ? other : task);
}

/* The scheduler calls both probes with interrupts off. */
static void on_switch(void *unused, bool preempted, struct task_struct *prev,
		      struct task_struct *next, unsigned int prev_state)
{
	struct ktr_site *state;

	if (!((KTR_COMPILE)&KTR_SCHED))
		return;
	state = leaving_state(prev, preempted, prev_state);
	if (likely(!ktr_is_quiet(prev) && !ktr_is_quiet(next)) &&
	    likely(record_switch(prev, state, next)))
		return;
	if (!hidden(prev, next))
		record_state(prev, state);
	if (!hidden(next, prev))
		record_state(next, &running);
}

/*
 * Tests for a task that is woken after it has prepared to sleep, but before it
 * has left its CPU. It runs on, and so never waits for a CPU.
 */
static __always_inline bool is_running(const struct task_struct *task)
{
#ifdef CONFIG_SMP
	return READ_ONCE(task->on_cpu) && READ_ONCE(task->on_rq);
#else
	return task == current;
#endif
}

static void on_waking(void *unused, struct task_struct *task)
{
	struct task_struct *waker = current;

	if (!((KTR_COMPILE)&KTR_SCHED) || is_running(task) ||
	    ktr_is_quiet(task))
		return;
	/* An interrupt is not the doing of the task that it lands on. */
	if (!in_task() || ktr_is_quiet(waker))
		record_state(task, &runnable);
	else
		record_waking(waker, task);
}

static struct ktr_probe probes[] = {
	KTR_PROBE(sched_switch, on_switch),
	KTR_PROBE(sched_waking, on_waking),
	KTR_PROBE(sched_wakeup_new, on_waking),
};

const struct ktr_provider ktr_provider_sched = { KTR_SCHED, probes,
						 ARRAY_SIZE(probes) };
