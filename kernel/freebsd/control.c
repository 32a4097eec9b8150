/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file gets and sets tunables by calling the kernel's own sysctls, so that
 * sysctl(8) and ktrctl always agree. It first refuses sizes that the kernel
 * would accept and then hang on.
 */
#include "kernel/freebsd/control.h"

#include <sys/cpuset.h>
#include <sys/ktr.h>
#include <sys/limits.h>
#include <sys/pcpu.h>
#include <sys/priv.h>
#include <sys/proc.h>
#include <sys/sched.h>
#include <sys/sysctl.h>

#include "kernel/core/tunable.h"
#include "kernel/freebsd/steering.h"
#include "kernel/freebsd/worker.h"

/* The kernel waits for ever for a ring that it has no memory for. */
#define RING_SHARE_OF_MEMORY 4
/*
 * The kernel's ring holds only a pointer to a marker's text, so the newest
 * texts are kept here.
 */
#define MARKERS 256

static char markers[MARKERS][KTR_STRING_MAX + 2];
static uint32_t markers_made;

static int call_sysctl(uint32_t tunable, void *data, size_t bytes, bool setting)
{
	char name[32];

	snprintf(name, sizeof(name), KTR_TUNABLE_PREFIX "%s",
		 ktr_tunable_name(tunable));
	if (setting)
		return -kernel_sysctlbyname(curthread, name, NULL, NULL, data,
					    bytes, NULL, 0);
	return -kernel_sysctlbyname(curthread, name, data, &bytes, NULL, 0,
				    NULL, 0);
}

/* Calls a tunable's sysctl with the C type that the kernel gives it. */
static int get_or_set(uint32_t tunable, union ktr_value *value, bool setting)
{
	int number = (int)value->number, error;

	if (tunable == KTR_TUNE_COMPILE)
		return call_sysctl(tunable, &value->number,
				   sizeof(value->number), setting);
	if (tunable == KTR_TUNE_ALQ_FILE)
		return call_sysctl(tunable, value->path,
				   setting ? strlen(value->path)
					   : sizeof(value->path),
				   setting);
	error = call_sysctl(tunable, &number, sizeof(number), setting);
	value->number = (unsigned int)number;
	return error;
}

/* CPUs that the kernel's set is too small for follow its last. */
static void get_cpumask(struct ktr_cpumask *mask)
{
	for (size_t cpu = 0; cpu < KTR_CPUS_MAX; cpu++)
		if (CPU_ISSET(MIN(cpu, CPU_SETSIZE - 1), &ktr_cpumask))
			mask->words[cpu / 64] |= 1ULL << cpu % 64;
}

/*
 * Writes ktr_cpumask directly. The sysctl's parser cannot take two neighbouring
 * words, so it could not even be given "all".
 */
static int set_cpumask(const struct ktr_cpumask *mask)
{
	const int error = priv_check(curthread, PRIV_SYSCTL_WRITE);
	cpuset_t set;

	if (error != 0)
		return -error;
	CPU_ZERO(&set);
	for (uint32_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (ktr_cpumask_has(mask, cpu))
			CPU_SET(cpu, &set);
	CPU_COPY(&set, &ktr_cpumask);
	return 0;
}

/* The sysctl takes only a number, and a mask may have names too. */
static int set_mask(const struct ktr_mask *mask)
{
	const int error = priv_check(curthread, PRIV_SYSCTL_WRITE);

	if (error == 0)
		ktr_steering_set_mask(mask);
	return -error;
}

int ktr_control_get(uint32_t tunable, union ktr_value *value)
{
	int error;

	if (!ktr_tunable_exists(tunable))
		return -EOPNOTSUPP;
	memset(value, 0, sizeof(*value));
	if (tunable == KTR_TUNE_CPUMASK) {
		get_cpumask(&value->cpus);
		return 0;
	}
	if (tunable == KTR_TUNE_MASK) {
		ktr_steering_get_mask(&value->mask);
		return 0;
	}
	error = get_or_set(tunable, value, false);
	return error == -ENOENT ? -EOPNOTSUPP : error;
}

static int check_fits(uint32_t tunable, uint64_t number, struct ktr_text *why)
{
	uint64_t most;

	if (tunable == KTR_TUNE_ENTRIES || tunable == KTR_TUNE_ALQ_DEPTH)
		most = ptoa((uint64_t)physmem) / RING_SHARE_OF_MEMORY /
		       sizeof(struct ktr_entry);
	else if (tunable == KTR_TUNE_ALQ_MAX)
		most = INT_MAX;
	else
		return 0;
	if (number <= most)
		return 0;
	ktr_text_add_unsigned(why, number);
	ktr_text_add_string(why, " is too many for this machine; use at most ");
	ktr_text_add_unsigned(why, most);
	return -ERANGE;
}

static int apply(struct ktr_tune_request *request, struct ucred *opener)
{
	struct ucred *own = curthread->td_ucred;
	int error;

	/*
	 * Copy the newest events first, since a clear or a resize destroys
	 * them.
	 */
	ktr_worker_catch_up();
	curthread->td_ucred = opener;
	if (request->tunable == KTR_TUNE_MASK)
		error = set_mask(&request->value.mask);
	else if (request->tunable == KTR_TUNE_CPUMASK)
		error = set_cpumask(&request->value.cpus);
	else
		error = get_or_set(request->tunable, &request->value, true);
	curthread->td_ucred = own;
	ktr_worker_catch_up();
	return error;
}

static bool kernel_has(uint32_t tunable)
{
	return ktr_tunable_exists(tunable) &&
	       call_sysctl(tunable, NULL, 0, false) != -ENOENT;
}

int ktr_control_set(struct ktr_tune_request *request, struct ucred *opener)
{
	const uint32_t tunable = request->tunable;
	char reason[KTR_WHY_BYTES];
	struct ktr_text why = ktr_text_over(reason, sizeof(reason));
	int error;

	if (!kernel_has(tunable))
		return -EOPNOTSUPP;
	if ((request->flags & ~KTR_TUNE_SUGGEST) != 0)
		return -EINVAL;
	error = ktr_tunable_check(tunable, &request->value, &why);
	if (error == 0 && request->flags == KTR_TUNE_SUGGEST) {
		if (tunable == KTR_TUNE_ENTRIES)
			ktr_worker_suggest((uint32_t)request->value.number);
		return 0;
	}
	if (error == 0)
		error = check_fits(tunable, request->value.number, &why);
	if (error == 0)
		error = apply(request, opener);
	if (error == 0)
		return 0;
	if (why.length == 0) {
		ktr_text_add_string(&why, "the sysctl failed with errno ");
		ktr_text_add_signed(&why, -error);
	}
	printf("ktrdev: debug.ktr.%s: %s\n", ktr_tunable_name(tunable),
	       ktr_text_string(&why));
	return error;
}

void ktr_control_switch(struct ktr_switch_request *request,
			struct ucred *opener)
{
	struct ktr_text why = ktr_text_over(request->why, sizeof(request->why));

	request->error = -priv_check_cred(opener, PRIV_SYSCTL_WRITE);
	if (request->error == 0)
		request->error = ktr_steering_switch(&request->rule, &why);
	else
		ktr_text_add_string(&why, "only root may switch its calls");
	(void)ktr_text_string(&why);
}

bool ktr_control_log(uint64_t classes, const char *text)
{
	char *kept = markers[ktr_atomic_fetch_add(&markers_made, 1) % MARKERS];
	const int line = __LINE__;
	bool recorded;

	strlcpy(kept, text, sizeof(markers[0]));
	sched_pin();
	classes &= ~KTR_DECIDED;
	recorded = (ktr_mask & classes) != 0 &&
		   CPU_ISSET(curcpu, &ktr_cpumask) &&
		   ktr_steering_takes(classes, __FILE__, line);
	ktr_tracepoint(classes, __FILE__, line, "%s", (u_long)kept, 0, 0, 0, 0,
		       0);
	sched_unpin();
	ktr_worker_catch_up();
	return recorded;
}
