/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gathers what this host says of itself, in its own row and to its collectors.
 * Any change is sent, so nothing here may vary while the host is well.
 */
#include "daemon/daemon_internal.h"

#include <stdio.h>
#include <sys/param.h>

#include "proto/ring/selection_text.h"

/* Up to this much only waits for the next acknowledgement. */
#define BACKLOG_USUAL_BYTES (UINT64_C(64) * 1024)
/* A forward without a store is behind from here on. */
#define BACKLOG_LARGE_BYTES (UINT64_C(16) * 1024 * 1024)

/* Keeps only the first trouble. */
static void note_trouble(struct own_facts *own, const char *kind,
			 const char *name, ProtobufCBinaryData text)
{
	if (own->trouble[0] == '\0' && text.len > 0)
		(void)snprintf(own->trouble, sizeof(own->trouble), "%s%s: %.*s",
			       kind, name, (int)text.len, (char *)text.data);
}

static void gather_sources(struct daemon *daemon, struct own_facts *own)
{
	struct ktr_text mask = ktr_text_over(own->mask, sizeof(own->mask));
	struct ktr_text rules = ktr_text_over(own->rules, sizeof(own->rules));
	struct ktr_source *list[CONFIG_LIST_MAX];
	struct ktr_sources sources = { list, 0 };
	const struct input *input;

	for (size_t i = 0; (input = inputs_at(daemon->inputs, i)) != NULL;
	     i++) {
		own->message.relays |= input->ops->remote;
		note_trouble(own, "", input->name,
			     ktr_message_text(input->error.text));
		if (input->source != NULL)
			list[sources.count++] = input->source;
	}
	if (sources.count > 0)
		own->message.rules =
			ktr_sources_describe(sources, &mask, &rules);
	own->message.mask = (char *)ktr_text_string(&mask);
	own->message.rules_text = (char *)ktr_text_string(&rules);
}

/* Keeps the four highest bits, so that a slow change is seldom reported. */
static uint64_t rounded(uint64_t bytes)
{
	unsigned int shift = 0;

	while (bytes >> shift > 15)
		shift++;
	return bytes >> shift << shift;
}

static void gather_forwards(struct daemon *daemon, struct own_facts *own)
{
	Ktr__Pb__Status status = KTR__PB__STATUS__INIT;
	uint64_t backlog = 0;

	forwards_status(daemon->forwards, &status);
	for (size_t i = 0; i < status.n_forwards; i++) {
		const Ktr__Pb__ForwardStatus *forward = status.forwards[i];
		const uint64_t bytes = forward->backlog_bytes;
		const bool failing =
			forward->state <
				KTR__PB__FORWARD_STATUS__STATE__CATCHING_UP ||
			forward->n_refused_origins > 0;

		if (failing)
			note_trouble(own, "forward to ", forward->address,
				     forward->last_error);
		else if (bytes <= BACKLOG_USUAL_BYTES)
			continue;
		backlog += bytes;
		own->message.behind |=
			forward->state ==
				KTR__PB__FORWARD_STATUS__STATE__CATCHING_UP ||
			bytes >= BACKLOG_LARGE_BYTES;
	}
	own->message.backlog_bytes = rounded(backlog);
}

void daemon_gather_host_cb(void *context, Ktr__Pb__Host *self)
{
	struct daemon *daemon = context;
	const struct ktr_tls *tls = daemon->setup.tls;
	struct own_facts *own = &daemon->facts;
	int64_t expiry_s = KTR_TLS_NEVER;

	*own = (struct own_facts){ .message = KTR__PB__HOST_FACTS__INIT };
	own->message.release = KTR_RELEASE;
	own->message.takes_commands = daemon->setup.config->remote_control;
	own->message.trouble = own->trouble;
	own->message.relays = daemon->listeners.count > 0;
	own->message.only_relays = daemon->context.source_paths[0] == NULL;
	note_trouble(own, "", "store",
		     ktr_message_text(hub_store_error(daemon->context.hub)));
	gather_sources(daemon, own);
	gather_forwards(daemon, own);
	for (enum ktr_tls_file file = 0; tls != NULL && file < KTR_TLS_FILES;
	     file++)
		expiry_s = MIN(expiry_s, ktr_tls_expiry_s(tls, file));
	self->facts = &own->message;
	self->expiry_s = expiry_s != KTR_TLS_NEVER ? (uint64_t)expiry_s : 0;
}
