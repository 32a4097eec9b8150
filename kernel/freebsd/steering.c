/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The kernel's own calls have no sites, and only ktr_mask can let them in. So
 * this file keeps the mask that was set in a policy, and writes to ktr_mask
 * every class that may record. The hook then turns away the calls that a rule
 * for a file or a pid leaves off. A stock kernel has no hook, so there only
 * rules for whole classes reach ktr_mask.
 */
#include "kernel/freebsd/steering.h"

#include <sys/kernel.h>
#include <sys/ktr.h>
#include <sys/lock.h>
#include <sys/mutex.h>
#include <sys/proc.h>
#include <sys/resourcevar.h>
#include <sys/smp.h>
#include <sys/sx.h>
#include <sys/taskqueue.h>

#include "kernel/core/path_glob.h"
#include "kernel/core/record.h"
#include "kernel/freebsd/image.h"

/* A callout cannot hold every duration, so a long wait is made in parts. */
#define WAIT_MAX_NS 3600000000000ULL

struct traced_module {
	struct ktr_policy_module listed;
	uint32_t files; /* that have added it */
	struct ktr_site *sites[];
};

/*
 * The lock guards the variables below, and ktr_mask. A module that the boot
 * loader brought adds its sites before ktr_steering_start.
 */
static struct sx steering_lock;
SX_SYSINIT(ktrdev_steering, &steering_lock, "ktrdev rules");

struct ktr_policy ktr_steering_policy;
uint64_t ktr_gate_mask;
static struct ktr_policy *const policy = &ktr_steering_policy;
static uint64_t written;   /* to ktr_mask */
static uint64_t contested; /* the classes of rules for files or pids */
static struct timeout_task end_task;
static bool hooked, running;

static uint64_t now_ns(void)
{
	return (uint64_t)sbttons(sbinuptime());
}

static uint64_t born_ns(const struct proc *process)
{
	const struct pstats *stats = process->p_stats;

	return stats != NULL ? (uint64_t)sbttons(tvtosbt(stats->p_start)) : 0;
}

static bool has_process(uint32_t pid, uint64_t by_ns)
{
	struct proc *process = pid <= PID_MAX ? pfind((pid_t)pid) : NULL;
	bool found;

	if (process == NULL)
		return false;
	found = born_ns(process) <= by_ns;
	PROC_UNLOCK(process);
	return found;
}

bool ktr_site_ask(const struct ktr_site *site, uint64_t classes)
{
	const struct proc *process = curproc;
	const uint32_t pid = (uint32_t)process->p_pid;
	const enum ktr_site_state state = ktr_policy_state(policy, site, pid);
	register_t saved;
	bool on;

	if (state != KTR_SITE_ASK)
		return state == KTR_SITE_ON;
	saved = intr_disable();
	on = ktr_policy_takes(policy, site, classes, pid, born_ns(process));
	intr_restore(saved);
	return on;
}

bool ktr_steering_takes(uint64_t classes, const char *file, int line)
{
	if ((classes & ktr_atomic_load(&contested)) == 0 ||
	    (classes & KTR_DECIDED) != 0)
		return true;
	return ktr_site_ask(&(const struct ktr_site){ .file = file,
						      .line = (uint32_t)line,
						      .state = KTR_SITE_ASK },
			    classes);
}

static bool names_place(const struct ktr_rule *rule, const char *file,
			size_t file_bytes, uint32_t line)
{
	return (rule->line == 0 || rule->line == line) &&
	       ktr_path_matches(rule->file, strlen(rule->file), file,
				file_bytes);
}

static bool names_listed_site(const struct ktr_rule *rule)
{
	for (const struct ktr_policy_module *module = policy->modules;
	     module != NULL && rule->file[0] != '\0'; module = module->next)
		for (size_t i = 0; i < module->count; i++) {
			const struct ktr_site *site = module->sites[i];

			if (names_place(rule, site->file, strlen(site->file),
					site->line))
				return true;
		}
	return false;
}

/*
 * The classes that a rule must let into the hook. One that names only a file
 * would slow every call in the kernel, so it gets the classes of the calls
 * there that have fired.
 */
static uint64_t classes_to_open(const struct ktr_rule *rule)
{
	const struct ktr_site_table *table = &ktr_image_sites;
	uint64_t classes = 0;

	if (rule->file[0] == '\0' || !ktr_mask_is_all(&rule->classes))
		return rule->classes.bits;
	for (uint32_t slot = 0; slot < table->slot_count; slot++) {
		/* Pairs with the swap in site.c: the entry is whole. */
		const size_t at = ktr_atomic_load_acquire(&table->slots[slot]) *
				  sizeof(uint64_t);
		struct ktr_site_info site;

		if (at != 0 &&
		    ktr_site_parse(&site, table->data + at,
				   table->capacity - at) &&
		    site.type == KTR_ENTRY_SITE &&
		    names_place(rule, site.file, site.file_bytes, site.line))
			classes |= site.classes;
	}
	return classes;
}

static bool is_for_classes(const struct ktr_rule *rule)
{
	return rule->file[0] == '\0' && rule->line == 0 && rule->pid == 0;
}

/* Refuses a rule that seems to be for calls which it cannot reach. */
static int check_reach(const struct ktr_rule *rule, struct ktr_text *why)
{
	if (rule->action > KTR_RULE_ON || is_for_classes(rule) ||
	    (rule->classes.bits & ~KTR_OWN) == 0 || names_listed_site(rule))
		return 0;
	if (!hooked) {
		ktr_text_add_string(
			why, "a stock FreeBSD kernel's own calls can be "
			     "switched only by class, for all processes; use "
			     "--class alone, or build the kernel with "
			     "ktr_hook.patch");
		return -EOPNOTSUPP;
	}
	if (rule->action == KTR_RULE_OFF || classes_to_open(rule) != 0)
		return 0;
	ktr_text_add_string(why, "no call of the FreeBSD kernel has fired "
				 "there, so its class is not known; add "
				 "--class");
	return -EOPNOTSUPP;
}

static struct ktr_policy_settings *take_draft(void)
{
	struct ktr_policy_settings *draft =
		ktr_policy_draft(policy, now_ns(), has_process);

	/* The mask was set before this module came, or in the debugger. */
	if (ktr_mask != written)
		ktr_policy_set_mask(draft,
				    &(struct ktr_mask){ .bits = ktr_mask });
	return draft;
}

static void set_timer(void)
{
	const uint64_t wait_ns = ktr_policy_wait_ns(policy, now_ns());

	if (running && wait_ns != KTR_RULE_FOR_EVER)
		taskqueue_enqueue_timeout_sbt(
			taskqueue_thread, &end_task,
			nstosbt((int64_t)MIN(wait_ns, WAIT_MAX_NS)), SBT_1MS,
			0);
}

static void publish(const struct ktr_policy_settings *draft)
{
	const uint64_t gate = ktr_policy_publish(policy, draft);
	uint64_t open = draft->mask.bits, asked = 0;

	for (uint32_t i = 0; i < draft->rules.count; i++) {
		const struct ktr_rule *rule = &draft->rules.rules[i];
		const bool on = rule->action == KTR_RULE_ON;

		if (is_for_classes(rule)) {
			open = on ? open | rule->classes.bits
				  : open & ~rule->classes.bits;
		} else if (hooked) {
			asked |= rule->classes.bits;
			open |= on ? classes_to_open(rule) : 0;
		}
	}
	if (gate != 0 && policy->modules != NULL)
		open |= KTR_DECIDED;
	/* The hook must ask about a class for as long as it is let in. */
	ktr_atomic_store(&contested, contested | asked);
	ktr_atomic_store_release(&ktr_mask, open);
	ktr_atomic_store(&ktr_gate_mask, gate);
	written = open;
	/* ktr_site_ask keeps interrupts off, so it ends before this does. */
	smp_rendezvous(NULL, NULL, NULL, NULL);
	ktr_atomic_store(&contested, asked);
	set_timer();
}

void ktr_steering_hold(void)
{
	sx_xlock(&steering_lock);
}

void ktr_steering_release(void)
{
	sx_xunlock(&steering_lock);
}

void ktr_steering_get_mask(struct ktr_mask *mask)
{
	sx_xlock(&steering_lock);
	*mask = take_draft()->mask;
	sx_xunlock(&steering_lock);
}

void ktr_steering_set_mask(const struct ktr_mask *mask)
{
	struct ktr_policy_settings *draft;

	sx_xlock(&steering_lock);
	draft = take_draft();
	ktr_policy_set_mask(draft, mask);
	publish(draft);
	sx_xunlock(&steering_lock);
}

int ktr_steering_switch(const struct ktr_rule *rule, struct ktr_text *why)
{
	struct ktr_policy_settings *draft;
	int error;

	sx_xlock(&steering_lock);
	draft = take_draft();
	error = ktr_policy_apply(draft, rule, has_process, why);
	if (error == 0)
		error = check_reach(rule, why);
	if (error == 0)
		publish(draft);
	sx_xunlock(&steering_lock);
	return error;
}

static void end_rules(void *argument __unused, int pending __unused)
{
	const struct ktr_policy_settings *draft;

	sx_xlock(&steering_lock);
	draft = take_draft();
	if (draft->rules.count != ktr_policy_in_force(policy)->rules.count)
		publish(draft);
	else
		set_timer();
	sx_xunlock(&steering_lock);
}

/* Hands a list to the caller if it fits, and frees it. */
static int hand_over(struct ktr_list_request *request, void *list, size_t bytes)
{
	const int error =
		bytes <= request->capacity
			? copyout(list, (void *)(uintptr_t)request->address,
				  bytes)
			: 0;

	request->bytes = bytes;
	free(list, M_KTRDEV);
	return -error;
}

int ktr_steering_list_rules(struct ktr_list_request *request)
{
	struct ktr_rules *rules = malloc(sizeof(*rules), M_KTRDEV, M_WAITOK);

	sx_xlock(&steering_lock);
	*rules = ktr_policy_in_force(policy)->rules;
	sx_xunlock(&steering_lock);
	request->now_ns = now_ns();
	return hand_over(request, rules, sizeof(*rules));
}

int ktr_steering_list_sites(struct ktr_list_request *request)
{
	struct ktr_site_packer measure = { 0 }, packer = { 0 };

	sx_xlock(&steering_lock);
	ktr_policy_pack(policy, &measure);
	packer.capacity = measure.bytes;
	packer.to = malloc(measure.bytes + 1, M_KTRDEV, M_WAITOK | M_ZERO);
	ktr_policy_pack(policy, &packer);
	sx_xunlock(&steering_lock);
	return hand_over(request, packer.to, measure.bytes);
}

static void add_class(struct ktr_class *added)
{
	char reason[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));

	if (added != NULL && !ktr_policy_add_class(policy, added, &why))
		printf("ktrdev: %s\n", ktr_text_string(&why));
}

void ktr_module_add(struct ktr_site *const *sites,
		    struct ktr_site *const *sites_end,
		    struct ktr_class *const *classes,
		    struct ktr_class *const *classes_end)
{
	struct ktr_policy_module **link;
	struct traced_module *added;

	sx_xlock(&steering_lock);
	link = ktr_policy_link(policy, sites);
	if (*link == NULL) {
		added = malloc(sizeof(*added) + (size_t)(sites_end - sites) *
							sizeof(void *),
			       M_KTRDEV, M_WAITOK | M_ZERO);
		added->listed.owner = sites;
		added->listed.sites = added->sites;
		for (; sites < sites_end; sites++)
			if (*sites != NULL)
				added->sites[added->listed.count++] = *sites;
		for (; classes < classes_end; classes++)
			add_class(*classes);
		*link = &added->listed;
		publish(take_draft());
	}
	__containerof(*link, struct traced_module, listed)->files++;
	sx_xunlock(&steering_lock);
}

void ktr_module_remove(struct ktr_site *const *sites)
{
	struct ktr_policy_module **link;
	struct traced_module *removed;

	sx_xlock(&steering_lock);
	link = ktr_policy_link(policy, sites);
	removed = __containerof(*link, struct traced_module, listed);
	if (--removed->files == 0) {
		*link = removed->listed.next;
		free(removed, M_KTRDEV);
		publish(take_draft());
	}
	sx_xunlock(&steering_lock);
}

void ktr_steering_start(bool is_hooked)
{
	TIMEOUT_TASK_INIT(taskqueue_thread, &end_task, 0, end_rules, NULL);
	sx_xlock(&steering_lock);
	hooked = is_hooked;
	running = true;
	publish(take_draft());
	sx_xunlock(&steering_lock);
}

void ktr_steering_stop(void)
{
	struct ktr_policy_settings *draft;

	sx_xlock(&steering_lock);
	running = false;
	draft = take_draft();
	draft->rules.count = 0;
	publish(draft);
	sx_xunlock(&steering_lock);
	taskqueue_cancel_timeout(taskqueue_thread, &end_task, NULL);
	taskqueue_drain_timeout(taskqueue_thread, &end_task);
}
