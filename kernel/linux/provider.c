/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file attaches and detaches the providers' probes as their sites are
 * switched, so that a disabled class costs the kernel nothing. A tracepoint
 * that this kernel lacks gives a warning, and the other probes still work.
 */
#include "kernel/linux/provider.h"

static const struct ktr_provider *const providers[] = {
	&ktr_provider_bio,  &ktr_provider_callout, &ktr_provider_intr,
	&ktr_provider_lock, &ktr_provider_malloc,  &ktr_provider_net,
	&ktr_provider_proc, &ktr_provider_sched,   &ktr_provider_sig,
	&ktr_provider_sysc, &ktr_provider_trap,
};

static void match(struct tracepoint *tracepoint, void *argument)
{
	struct ktr_probe *probe = argument;

	if (strcmp(tracepoint->name, probe->name) == 0)
		probe->tracepoint = tracepoint;
}

void ktr_providers_init(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(providers); i++) {
		for (size_t j = 0; j < providers[i]->count; j++) {
			struct ktr_probe *probe = &providers[i]->probes[j];

			for_each_kernel_tracepoint(match, probe);
			if (!probe->tracepoint)
				pr_warn("this kernel has no tracepoint %s, so "
					"its events will be missing\n",
					probe->name);
		}
	}
}

static int attach(const struct ktr_provider *provider, struct ktr_text *why)
{
	for (size_t i = 0; i < provider->count; i++) {
		struct ktr_probe *probe = &provider->probes[i];
		int error;

		if (probe->attached || !probe->tracepoint)
			continue;
		error = tracepoint_probe_register(probe->tracepoint,
						  probe->function, NULL);
		if (error) {
			ktr_text_add_string(why, "cannot attach to ");
			ktr_text_add_string(why, probe->name);
			return error;
		}
		probe->attached = true;
	}
	return 0;
}

static void detach(const struct ktr_provider *provider)
{
	for (size_t i = 0; i < provider->count; i++) {
		struct ktr_probe *probe = &provider->probes[i];

		if (probe->attached)
			tracepoint_probe_unregister(probe->tracepoint,
						    probe->function, NULL);
		probe->attached = false;
	}
}

int ktr_providers_attach(uint64_t mask, struct ktr_text *why)
{
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(providers) && !error; i++)
		if (providers[i]->classes & mask & (KTR_COMPILE))
			error = attach(providers[i], why);
	return error;
}

void ktr_providers_keep(uint64_t mask)
{
	for (size_t i = 0; i < ARRAY_SIZE(providers); i++)
		if (!(providers[i]->classes & mask))
			detach(providers[i]);
}
