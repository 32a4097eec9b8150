/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file makes /dev/ktr a source. Tunables, rules and markers are ioctls,
 * and the reader sleeps in poll(2), on the device and on a pipe through which
 * another thread can wake it.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "kernel/core/rule.h"
#include "kernel/core/tunable.h"
#include "proto/ring/marker.h"
#include "proto/ring/site_search.h"
#include "proto/ring/source_internal.h"

/* The ring size for streaming, which takes 8 MiB a CPU. */
#define STREAMING_ENTRIES 65536

/* The bits of enum ktr_device_state, of which FreeBSD has none. */
static unsigned int device_state(const struct ktr_source *source)
{
	const int state = ioctl(source->fd, KTR_IOC_STATE);

	return state > 0 ? (unsigned int)state : 0;
}

static int device_open(struct ktr_source *source, unsigned int flags,
		       struct ktr_error *error)
{
	const int mode = O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	struct ktr_tune_request request = { .tunable = KTR_TUNE_VERSION };

	(void)flags;
	source->fd = open(source->path, mode | O_RDWR);
	source->writable = source->fd >= 0;
	if (source->fd < 0)
		source->fd = open(source->path, mode | O_RDONLY);
	if (source->fd < 0 && errno == ENOENT)
		return ktr_fail(error, -ENOENT,
				"%s does not exist; load the kernel module",
				source->path);
	if (source->fd < 0 && errno == EACCES)
		return ktr_fail(error, -EACCES,
				"%s: permission denied; run as root",
				source->path);
	if (source->fd < 0 ||
	    pipe2(source->wake_pipe, O_CLOEXEC | O_NONBLOCK) != 0)
		return ktr_fail_errno(error, "cannot open %s", source->path);
	if (ioctl(source->fd, KTR_IOC_GET, &request) != 0)
		return ktr_fail(error, -ENOTTY,
				"%s is not a ktr device; the kernel's "
				"is " KTR_DEVICE_PATH,
				source->path);
	source->final = (device_state(source) & KTR_STATE_LAST_BOOT) != 0;
	return 0;
}

static void device_close(struct ktr_source *source)
{
	for (size_t i = 0; i < 2; i++)
		if (source->wake_pipe[i] >= 0)
			(void)close(source->wake_pipe[i]);
}

static int device_lacks(const struct ktr_source *source,
			enum ktr_tunable tunable, struct ktr_error *error)
{
	return ktr_fail(error, -EOPNOTSUPP,
			"%s: this kernel has no debug.ktr.%s; build it with %s",
			source->path, ktr_tunable_name(tunable),
			tunable == KTR_TUNE_VERBOSE ? "KTR_VERBOSE"
						    : "KTR_ALQ");
}

static int device_get(struct ktr_source *source, enum ktr_tunable tunable,
		      union ktr_value *value, struct ktr_error *error)
{
	struct ktr_tune_request request = { .tunable = tunable };

	if (ioctl(source->fd, KTR_IOC_GET, &request) == 0) {
		*value = request.value;
		return 0;
	}
	if (errno == EOPNOTSUPP)
		return device_lacks(source, tunable, error);
	return ktr_fail_errno(error, "%s: cannot read debug.ktr.%s",
			      source->path, ktr_tunable_name(tunable));
}

static int device_need_writing(const struct ktr_source *source,
			       struct ktr_error *error)
{
	if (source->final)
		return ktr_fail(error, -EROFS,
				"%s is an earlier boot's, and cannot be "
				"changed; use " KTR_DEVICE_PATH,
				source->path);
	return source->writable
		       ? 0
		       : ktr_fail(error, -EACCES,
				  "%s: no permission to write; run as root",
				  source->path);
}

static int device_set(struct ktr_source *source, enum ktr_tunable tunable,
		      const union ktr_value *value, unsigned int flags,
		      struct ktr_error *error)
{
	struct ktr_tune_request request = { .tunable = tunable,
					    .flags = flags,
					    .value = *value };
	const int status = device_need_writing(source, error);

	if (status != 0 || ioctl(source->fd, KTR_IOC_SET, &request) == 0)
		return status;
	if (errno == EOPNOTSUPP)
		return device_lacks(source, tunable, error);
	return ktr_fail_errno(
		error, "%s: the kernel refused debug.ktr.%s (dmesg says why)",
		source->path, ktr_tunable_name(tunable));
}

static int device_log(struct ktr_source *source, const struct ktr_mask *classes,
		      const char *text, bool *recorded, struct ktr_error *error)
{
	struct ktr_log_request request = { .classes = classes->bits };
	const int status = device_need_writing(source, error);

	if (status != 0)
		return status;
	if (ktr_marker_own_count(classes) > 0)
		return ktr_fail(error, -EOPNOTSUPP,
				"%s takes markers of built-in classes only; "
				"use one, such as gen, or a ring directory",
				source->path);
	(void)snprintf(request.text, sizeof(request.text), "%s", text);
	if (ioctl(source->fd, KTR_IOC_LOG, &request) != 0)
		return ktr_fail_errno(error, "%s: cannot record a marker",
				      source->path);
	*recorded = request.recorded != 0;
	return 0;
}

/* An earlier boot's device, or an older module, knows no request for rules. */
static int device_rules(struct ktr_source *source, struct ktr_rules *rules,
			uint64_t *now_ns, struct ktr_error *error)
{
	struct ktr_list_request request = { .address = (uintptr_t)rules,
					    .capacity = sizeof(*rules) };

	rules->count = 0;
	if (ioctl(source->fd, KTR_IOC_RULES, &request) != 0 && errno != ENOTTY)
		return ktr_fail_errno(error, "%s: cannot read the rules",
				      source->path);
	*now_ns = request.now_ns;
	ktr_rules_expire(rules, *now_ns);
	return 0;
}

static int device_is_old(const struct ktr_source *source,
			 struct ktr_error *error)
{
	return ktr_fail(error, -EOPNOTSUPP,
			"%s: the loaded module has no sites or rules; load "
			"the one that came with this program",
			source->path);
}

static int device_apply(struct ktr_source *source, const struct ktr_rule *rule,
			struct ktr_error *error)
{
	struct ktr_switch_request request = { .rule = *rule };
	const int status = device_need_writing(source, error);

	if (status != 0)
		return status;
	if (ioctl(source->fd, KTR_IOC_SWITCH, &request) != 0)
		return errno == ENOTTY
			       ? device_is_old(source, error)
			       : ktr_fail_errno(error, "%s: cannot add a rule",
						source->path);
	if (request.error == 0)
		return 0;
	/* A pid that the kernel lacks may be one of another namespace. */
	return ktr_fail(error,
			request.error == -ESRCH ? -EOPNOTSUPP : request.error,
			"%s: %.*s", source->path, (int)sizeof(request.why),
			request.why);
}

/* FreeBSD's own macros leave no sites, so only a call's events can show it. */
static void add_freebsd_calls(struct ktr_source *source,
			      struct ktr_site_search *search)
{
	struct ktr_image image;

	if (pread(source->fd, &image, sizeof(image), 0) != sizeof(image) ||
	    image.writer != KTR_WRITER_FREEBSD)
		return;
	if (image.promises != KTR_PROMISE_ALL) {
		ktr_site_search_note(
			search, "a stock FreeBSD kernel's own calls cannot "
				"be listed; see ktrdev(4)");
		return;
	}
	ktr_site_search_add_fired(search, source->fd);
	ktr_site_search_note(search,
			     "the FreeBSD kernel's own calls are listed "
			     "only once they have fired");
}

static int device_sites(struct ktr_source *source,
			struct ktr_site_search *search, struct ktr_error *error)
{
	struct ktr_list_request request = { 0 };
	void *packed = NULL;
	int status = 0;

	/* A module that is loaded meanwhile makes the list longer. */
	do {
		free(packed);
		packed = malloc(request.bytes + 1);
		request.address = (uintptr_t)packed;
		request.capacity = request.bytes;
		if (packed == NULL)
			status = ktr_fail_memory(error);
		else if (ioctl(source->fd, KTR_IOC_SITES, &request) != 0)
			status = errno == ENOTTY
					 ? device_is_old(source, error)
					 : ktr_fail_errno(
						   error,
						   "%s: cannot list the sites",
						   source->path);
	} while (status == 0 && request.bytes > request.capacity);
	if (status == 0) {
		ktr_site_search_add_packed(search, packed, request.bytes);
		add_freebsd_calls(source, search);
	}
	free(packed);
	return status;
}

static bool device_arm(struct ktr_source *source, bool after_events)
{
	(void)after_events;
	return ioctl(source->fd, KTR_IOC_ARM) == 0;
}

static bool device_arm_lazily(struct ktr_source *source)
{
	return ioctl(source->fd, KTR_IOC_ARM_LAZILY) == 0;
}

static void device_wait(struct ktr_source *source, uint32_t timeout_ms)
{
	struct pollfd watched[] = { { .fd = source->fd, .events = POLLIN },
				    { .fd = source->wake_pipe[0],
				      .events = POLLIN } };
	char wakes[64];

	if (poll(watched, 2, (int)timeout_ms) > 0 && watched[1].revents != 0)
		while (read(source->wake_pipe[0], wakes, sizeof(wakes)) > 0)
			continue;
}

static void device_wake(struct ktr_source *source)
{
	/* If the pipe is full, the sleeper has been woken already. */
	while (write(source->wake_pipe[1], "", 1) < 0 && errno == EINTR)
		continue;
}

static struct ktr_source_mode linux_mode(unsigned int state)
{
	struct ktr_source_mode mode = { "", "" };

	if ((state & KTR_STATE_LAST_BOOT) != 0)
		mode.name = "last boot";
	else if ((state & KTR_STATE_PERSISTENT) != 0)
		mode.name = "persistent";
	if ((state & KTR_STATE_FROZEN) != 0)
		mode.warning = "an oops has frozen the rings, so new events "
			       "are lost; set the mask to thaw them";
	else if ((state & KTR_STATE_RESERVED_BADLY) != 0)
		mode.warning = "the boot parameter that reserves memory for "
			       "ktr does not work; dmesg says why";
	return mode;
}

struct ktr_source_mode ktr_source_mode(struct ktr_source *source)
{
	struct ktr_source_mode mode = { "", "" };
	struct ktr_error ignored;
	union ktr_value alq = { 0 };
	struct ktr_image image;

	if (source->ops != &ktr_device_ops ||
	    pread(source->fd, &image, sizeof(image), 0) != sizeof(image))
		return mode;
	if (image.writer != KTR_WRITER_FREEBSD)
		return linux_mode(device_state(source));
	mode.name = image.promises == KTR_PROMISE_ALL ? "hooked" : "stock";
	if (image.promises != KTR_PROMISE_ALL &&
	    device_get(source, KTR_TUNE_ALQ_ENABLE, &alq, &ignored) == 0 &&
	    alq.number != 0)
		mode.warning = "the kernel's ALQ is on and starves this ring; "
			       "set debug.ktr.alq_enable=0, or read its file "
			       "with 'ktrctl dump -i'";
	return mode;
}

const struct ktr_source_ops ktr_device_ops = {
	.kind = KTR_SOURCE_DEVICE,
	.open = device_open,
	.close = device_close,
	.get = device_get,
	.set = device_set,
	.log = device_log,
	.rules = device_rules,
	.apply = device_apply,
	.sites = device_sites,
	.arm = device_arm,
	.arm_lazily = device_arm_lazily,
	.wait = device_wait,
	.wake = device_wake,
	.streaming_entries = STREAMING_ENTRIES,
};
