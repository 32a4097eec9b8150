/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libktr has no thread, so nobody tells it of a change or of a rule's end. Each
 * site notes its verdict with the epoch, and comes here when that has changed.
 * A site whose verdict will change with a rule's end notes that rule, and comes
 * here at every call to have the clock read.
 */
#include "kernel/user/gate.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <ktr/gate_user.h>

#include "kernel/core/rule.h"
#include "kernel/user/os.h"
#include "kernel/user/process_state.h"
#include "kernel/user/syscall_guard.h"
#include "kernel/user/tunables.h"

/* Above KTR_SITE_OFF, a state has 0, or 1 + the index of the rule it awaits. */
#define STATE_RULE_SHIFT 1
#define STATE_CODES ((KTR_RULES_MAX + 1U) << STATE_RULE_SHIFT)
/* Values of ktr_gate.seen: the second is the difference from the epoch. */
#define SEEN_NEVER UINT64_MAX
#define SEEN_TIMED 1U
/* A writer that never pauses must not hold up a call. */
#define GATE_TRIES 8

/* It matches no state, so a call in an earlier constructor starts libktr. */
static const uint64_t unstarted;

struct ktr_gate ktr_gate = { .epoch = &unstarted, .seen = SEEN_NEVER };
_Alignas(sizeof(struct ktr_control)) uint64_t
	ktr_gate_page[KTR_GATE_PAGE_WORDS] = { [KTR_GATE_WORD] = UINT64_MAX };
struct ktr_own_classes ktr_process_classes;

_Static_assert(sizeof(ktr_gate_page) == sizeof(struct ktr_control) &&
		       offsetof(struct ktr_control, gate) ==
			       KTR_GATE_WORD * sizeof(uint64_t),
	       "callers have the gate's place compiled in");
_Static_assert(STATE_CODES <= KTR_EPOCH_TWIN, "a state fits below the epoch");

static const uint64_t *own_epoch = &unstarted; /* one of the control's two */
static uint8_t boot_id[KTR_ID_BYTES];
static uint32_t had_own_rule;	/* a rule has named this process's pid */
static uint32_t noting;		/* a thread is writing ktr_gate.open */
static uint32_t open_has_rules; /* some were in force when it was written */
static uint64_t open_until_ns;	/* with SEEN_TIMED */

/*
 * What a decision is made from. Writers leave it alone until their second
 * change, and by then nothing that was noted with this epoch counts.
 */
struct view {
	uint64_t epoch;
	const struct ktr_selection *selection;
	const struct ktr_rules *rules;
	const struct ktr_mask *mask;
	uint64_t now_ns;
	bool of_this_boot;
	struct ktr_rule_subject subject;
};

/* This clock lags by a tick at most, and costs a fraction of the exact one. */
static uint64_t now_ns(void)
{
	return (uint64_t)ktr_os_time_ns(CLOCK_MONOTONIC_COARSE);
}

/* Rules of an earlier boot have ended if they have a duration or a pid. */
static void view_take(struct view *view)
{
	view->epoch = ktr_atomic_load_acquire(own_epoch);
	view->selection = ktr_tunables_selection(view->epoch);
	view->rules = &view->selection->rules;
	view->mask = ktr_tunables_mask(view->selection);
	view->of_this_boot = true;
	view->now_ns = 0;
	if (view->rules->count != 0) {
		view->of_this_boot =
			ktr_selection_is_of_boot(view->selection, boot_id);
		view->now_ns = view->of_this_boot ? now_ns() : UINT64_MAX;
	}
	view->subject = (struct ktr_rule_subject){
		.own_classes = &ktr_process_classes,
		.pid = view->of_this_boot ? ktr_process_state.pid : 0,
		.born_ns = ktr_process_state.born_ns,
	};
}

static bool view_holds(const struct view *view)
{
	ktr_atomic_load_fence();
	return ktr_atomic_load(own_epoch) == view->epoch;
}

static bool view_names_pid(const struct view *view)
{
	for (uint32_t i = 0; i < view->rules->count && i < KTR_RULES_MAX; i++)
		if (view->rules->rules[i].pid == ktr_process_state.pid)
			return true;
	return false;
}

/*
 * Takes the classes of rules that have ended out of the directory's gate. A
 * writer stores the gate after the epoch, so if that has not changed after this
 * store, no newer gate has been overwritten.
 */
static void directory_gate_update(void)
{
	uint64_t *const gate = &ktr_ring_dir.control->gate;

	for (int tries = 0; ktr_ring_dir.writable && tries < GATE_TRIES;
	     tries++) {
		struct view view;
		uint64_t wanted;

		view_take(&view);
		wanted = ktr_rules_gate(view.rules, &view.selection->mask,
					view.now_ns);
		if (view.of_this_boot && ktr_atomic_load(gate) != wanted &&
		    view_holds(&view))
			(void)__atomic_exchange_n(gate, wanted,
						  __ATOMIC_SEQ_CST);
		if (view_holds(&view))
			return;
	}
}

static bool open_is_current(void)
{
	const uint64_t difference = ktr_atomic_load_acquire(&ktr_gate.seen) ^
				    ktr_atomic_load(own_epoch);

	return difference == 0 || (difference == SEEN_TIMED &&
				   now_ns() < ktr_atomic_load(&open_until_ns));
}

/*
 * Works out the classes with which some site may record, and notes them unless
 * another call is doing so. A class that is registered meanwhile either is seen
 * by the last load here, or resets `seen` after the store.
 */
static uint64_t open_update(void)
{
	const uint64_t held =
		ktr_atomic_load_acquire(&ktr_process_classes.held);
	uint64_t open, until_ns;
	struct view view;

	directory_gate_update();
	view_take(&view);
	view.subject.classes = KTR_ALL;
	open = ktr_rules_open(view.rules, view.mask, &view.subject,
			      view.now_ns);
	until_ns = ktr_rules_next_end(view.rules, view.now_ns);
	if (view_names_pid(&view))
		ktr_atomic_store(&had_own_rule, 1);
	if (!ktr_atomic_cas(&noting, 0, 1))
		return open;
	ktr_atomic_store(&open_has_rules, view.rules->count != 0);
	ktr_atomic_store_release(&ktr_gate.open, open);
	ktr_atomic_store(&open_until_ns, until_ns);
	__atomic_store_n(
		&ktr_gate.seen,
		view.epoch ^ (until_ns != KTR_RULE_FOR_EVER ? SEEN_TIMED : 0),
		__ATOMIC_SEQ_CST);
	if (__atomic_load_n(&ktr_process_classes.held, __ATOMIC_SEQ_CST) !=
	    held)
		ktr_atomic_store(&ktr_gate.seen, SEEN_NEVER);
	ktr_atomic_store_release(&noting, 0);
	return open;
}

bool ktr_gate_test_classes(uint64_t classes)
{
	return ((open_is_current() ? ktr_atomic_load(&ktr_gate.open)
				   : open_update()) &
		classes) != 0;
}

/*
 * While there is no rule, ktr_gate.open is the verdict for any call. That
 * spares the calls which keep no state a decision each. False if it does not
 * tell.
 */
static inline bool mask_alone_takes(uint64_t epoch, uint64_t classes)
{
	return ktr_atomic_load_acquire(&ktr_gate.seen) == epoch &&
	       (ktr_atomic_load_acquire(&ktr_gate.open) & classes) != 0 &&
	       ktr_atomic_load_acquire(&open_has_rules) == 0 &&
	       ktr_atomic_load(own_epoch) == epoch;
}

static struct ktr_site_verdict decide(struct view *view, uint64_t classes,
				      const char *own_name, const char *file,
				      uint32_t line)
{
	struct ktr_site_verdict verdict;

	view_take(view);
	view->subject.classes = classes;
	view->subject.own_name = own_name;
	view->subject.file = file;
	view->subject.line = line;
	verdict = ktr_rules_decide(view->rules, view->mask, &view->subject,
				   view->now_ns);
	return verdict;
}

bool ktr_gate_test_call(uint64_t classes, const char *file, uint32_t line)
{
	struct view view;

	return mask_alone_takes(ktr_atomic_load_acquire(own_epoch), classes) ||
	       decide(&view, classes, NULL, file, line).on;
}

static uint64_t state_salt(const struct ktr_site *site, uint64_t classes)
{
	return site->classes != 0 ? 0 : ktr_site_salt_(classes);
}

static __attribute__((noinline)) bool site_decide(struct ktr_site *site,
						  uint64_t classes)
{
	const char *const own_name = ktr_site_own_name(site);
	struct ktr_site_verdict verdict;
	struct view view;
	uint64_t code;

	if (!open_is_current())
		(void)open_update();
	verdict = decide(&view, classes, own_name, site->file, site->line);
	/* A class that was compiled out where it is defined has no name. */
	if (own_name != NULL && own_name[0] == '\0')
		verdict = (struct ktr_site_verdict){ .on = false };
	if (view_names_pid(&view))
		ktr_atomic_store(&had_own_rule, 1);
	code = verdict.on ? 0 : KTR_SITE_OFF;
	if (verdict.until != NULL)
		code |= (uint64_t)(verdict.until - view.rules->rules + 1)
			<< STATE_RULE_SHIFT;
	/* Threads that vary the classes would contend for the state. */
	if (site->classes != 0 || view.rules->count != 0)
		ktr_atomic_store(&site->state,
				 view.epoch ^ state_salt(site, classes) ^ code);
	return verdict.on;
}

bool ktr_gate_test_site(struct ktr_site *site, uint64_t classes)
{
	const uint64_t epoch = ktr_atomic_load_acquire(own_epoch);
	const uint64_t code = ktr_atomic_load(&site->state) ^ epoch ^
			      state_salt(site, classes);
	const uint64_t awaited = code >> STATE_RULE_SHIFT;

	if (code < STATE_CODES &&
	    (awaited == 0 ||
	     now_ns() < ktr_rule_end_ns(&ktr_tunables_selection(epoch)
						 ->rules.rules[awaited - 1])))
		return (code & KTR_SITE_OFF) == 0;
	return (site->classes == 0 && mask_alone_takes(epoch, classes)) ||
	       site_decide(site, classes);
}

void ktr_gate_add_class(struct ktr_class *own)
{
	static uint32_t warned_of_limit;
	const struct ktr_guard guard = ktr_guard_enter();
	const uint64_t bit =
		ktr_own_classes_add(&ktr_process_classes, own->name);
	char line[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(line, sizeof(line));

	if (ktr_class_name_check(own->name, &why) != 0)
		(void)dprintf(STDERR_FILENO, "libktr: KTR_CLASS_DEFINE: %s\n",
			      ktr_text_string(&why));
	if (bit == KTR_MASK_OWN && ktr_atomic_cas(&warned_of_limit, 0, 1))
		(void)dprintf(
			STDERR_FILENO,
			"libktr: the class '%.31s' is beyond the limit of %d "
			"in one process; where it or a later one is chosen at "
			"run time or given to ktr_log, it is recorded as "
			"'unnamed' while any own class is on; define fewer "
			"classes\n",
			own->name, KTR_OWN_CLASSES_MAX);
	__atomic_store_n(&ktr_gate.seen, SEEN_NEVER, __ATOMIC_SEQ_CST);
	ktr_atomic_store(&own->bit, bit);
	ktr_guard_leave(guard);
}

/*
 * Maps the control file over ktr_gate_page, so that a disabled call tests the
 * directory's gate with a single load.
 */
static void gate_map(int fd)
{
	/* Without a directory the gate is shut for ever, as in a new page. */
	const int flags = fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;

	if ((size_t)getpagesize() == sizeof(ktr_gate_page))
		(void)mmap(ktr_gate_page, sizeof(ktr_gate_page), PROT_READ,
			   flags | MAP_FIXED, fd >= 0 ? fd : -1, 0);
}

void ktr_gate_start(int control_fd)
{
	struct view view;
	bool covered;

	own_epoch = &ktr_ring_dir.control->epochs[0];
	ktr_os_boot_id(boot_id);
	ktr_process_state.born_ns = (uint64_t)ktr_os_time_ns(CLOCK_MONOTONIC);
	view_take(&view);
	covered = (ktr_mask_gate(view.mask) &
		   ~ktr_mask_gate(&view.selection->mask)) == 0;
	/* The rule may be from before an exec, or before libktr was loaded. */
	if (view_names_pid(&view)) {
		const uint64_t age_ns = ktr_os_age_ns();

		ktr_process_state.born_ns -=
			age_ns < ktr_process_state.born_ns
				? age_ns
				: ktr_process_state.born_ns;
	}
	directory_gate_update();
	/* Another copy of the library in this process may own the gate. */
	if (ktr_atomic_cas(&ktr_gate.epoch, &unstarted, own_epoch) && covered)
		gate_map(control_fd);
	if (control_fd >= 0)
		(void)close(control_fd);
}

/*
 * No rule names a new child, so its parent's verdicts hold unless a rule named
 * the parent. Then the child turns to the other epoch, which no state has.
 */
void ktr_gate_fork(void)
{
	const uint64_t *const epochs = ktr_ring_dir.control->epochs;
	const uint64_t *const before = own_epoch;

	ktr_atomic_store(&noting, 0);
	ktr_atomic_store(&ktr_gate.seen, SEEN_NEVER);
	if (__atomic_exchange_n(&had_own_rule, 0, __ATOMIC_RELAXED) == 0)
		return;
	own_epoch = before == epochs ? epochs + 1 : epochs;
	(void)ktr_atomic_cas(&ktr_gate.epoch, before, own_epoch);
}
