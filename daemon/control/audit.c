/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A change is a stream of one event, which goes straight to the hub. So it
 * needs no source, and leaves no stream that a kill of the daemon could break
 * off.
 */
#include "daemon/control/audit.h"

#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "kernel/user/os.h"
#include "proto/format/encoder.h"
#include "proto/util/value.h"

#define FILE_NAME "ktrd"
#define FORMAT "caller=%s change=%s"

void audit_name_caller(char name[AUDIT_CALLER_BYTES],
		       const struct ktr_peer *caller)
{
	struct passwd entry, *user = NULL;
	char strings[4096];

	if (!caller->local && caller->via != NULL)
		(void)snprintf(name, AUDIT_CALLER_BYTES, "%s (through %s)",
			       caller->name, caller->via);
	else if (!caller->local)
		(void)snprintf(name, AUDIT_CALLER_BYTES, "%s", caller->name);
	else if (getpwuid_r(caller->uid, &entry, strings, sizeof(strings),
			    &user) == 0 &&
		 user != NULL)
		(void)snprintf(name, AUDIT_CALLER_BYTES, "%.64s (local)",
			       user->pw_name);
	else
		(void)snprintf(name, AUDIT_CALLER_BYTES, "uid %lu (local)",
			       (unsigned long)caller->uid);
}

static int make_batch(struct ktr_batch **batch, const char *caller,
		      const char *change)
{
	static const struct ktr_site_info site = {
		.classes = KTR_LOG,
		.file = FILE_NAME,
		.file_bytes = sizeof(FILE_NAME) - 1,
		.format = FORMAT,
		.format_bytes = sizeof(FORMAT) - 1,
		.nargs = 2,
		.kinds = { KTR_KIND_STRING, KTR_KIND_STRING },
	};
	const uint32_t pid = (uint32_t)getpid();
	const struct ktr_thread thread = { .tid = pid,
					   .pid = pid,
					   .comm = "ktrd" };
	const struct ktr_anchor anchor = { .stamp = ktr_os_stamp(
						   KTR_CLOCK_MONOTONIC),
					   .time_ns = ktr_time_now(),
					   .scale = 1ULL << 32 };
	struct ktr_stream stream = { .comm = "ktrd",
				     .start_ns = anchor.time_ns,
				     .pid = pid,
				     .entries = 1,
				     .writer = KTR_WRITER_PROCESS,
				     .word_bytes = sizeof(void *),
				     .promises = KTR_PROMISE_ALL,
				     .end_cause = KTR_END_CAUSE_EXIT };
	const struct ktr_event event = {
		.site = &site,
		.thread = &thread,
		.anchor = &anchor,
		.stamp = anchor.stamp,
		.cpu = ktr_os_cpu(),
		.args = { { strlen(caller), caller },
			  { strnlen(change, KTR_STRING_LENGTH), change } },
	};
	struct ktr_encoder *encoder = ktr_encoder_new();
	int status;

	if (encoder == NULL)
		return -ENOMEM;
	ktr_os_random(stream.id, sizeof(stream.id));
	ktr_os_boot_id(stream.boot_id);
	ktr_encoder_add_run(encoder, &(const struct ktr_run){ 0 });
	ktr_encoder_add_event(encoder, &event);
	status = ktr_encoder_finish(encoder, batch, &stream, KTR_END_CLEAN,
				    anchor.time_ns);
	ktr_encoder_free(encoder);
	return status;
}

void audit_record(const struct context *context, const struct ktr_peer *caller,
		  const char *change)
{
	struct hub_producer producer = { 0 };
	struct ktr_batch *batch = NULL;
	char name[AUDIT_CALLER_BYTES];
	int status;

	audit_name_caller(name, caller);
	log_info("%s: %s", name, change);
	status = make_batch(&batch, name, change);
	if (status == 0) {
		hub_join(context->hub, &producer);
		status = hub_admit(context->hub, &producer, context->name,
				   batch, 0);
		hub_leave(context->hub, &producer);
		ktr_batch_unref(batch);
	}
	if (status != 0)
		log_error("cannot record that change in the trace: %s",
			  strerror(-status));
}
