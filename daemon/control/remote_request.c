/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Whatever is not listed here is refused, so a new request or tunable stays out
 * of a collector's reach until somebody has judged it. Nothing may be listed
 * that names a path, writes a file or runs code.
 */
#include "daemon/control/remote_request.h"

#include <string.h>

#include "kernel/core/tunable.h"
#include "proto/net/command.h"

static bool may_be_set(int tunable)
{
	return tunable == KTR_TUNE_MASK || tunable == KTR_TUNE_CPUMASK ||
	       tunable == KTR_TUNE_ENTRIES || tunable == KTR_TUNE_CLEAR ||
	       tunable == KTR_TUNE_VERBOSE;
}

static int check_source(const char *path, struct ktr_error *error)
{
	return path[0] == '\0' ? 0
			       : ktr_fail(error, -EACCES,
					  "a command may not name a path");
}

static int check_tune(const Ktr__Pb__Tune *tune, struct ktr_error *error)
{
	if (tune->set &&
	    !may_be_set(ktr_tunable_find(tune->name, strlen(tune->name))))
		return ktr_fail(error, -EACCES,
				"a command may set only mask, cpumask, "
				"entries, clear and verbose; set %.60s on the "
				"host itself",
				tune->name);
	return check_source(tune->source, error);
}

/* Returns 0 once a handler has replied. */
static int dispatch(struct control *control, const struct ktr_peer *caller,
		    uint32_t type, const void *request,
		    const struct control_reply *reply, struct ktr_error *error)
{
	const Ktr__Pb__Switch *change = request;
	int status;

	switch (type) {
	case KTR_FRAME_TUNE:
		status = check_tune(request, error);
		if (status == 0)
			control_tune(control, caller, request, reply);
		return status;
	case KTR_FRAME_SWITCH:
		status = check_source(change->source, error);
		if (status == 0)
			control_switch(control, caller, change, reply);
		return status;
	case KTR_FRAME_SITES:
		control_sites(control, caller, request, reply);
		return 0;
	default:
		return ktr_fail(error, -EACCES,
				"a command may not carry a request of type %u",
				type);
	}
}

void remote_request_run(struct control *control, const struct ktr_peer *caller,
			const Ktr__Pb__Command *command,
			const struct control_reply *reply)
{
	void *request = ktr_command_unpack(command->type, command->request);
	struct ktr_error error;
	const int status =
		request != NULL
			? dispatch(control, caller, command->type, request,
				   reply, &error)
			: ktr_fail(&error, -EINVAL,
				   "its ktrd cannot read the request; check "
				   "that it runs the same release of ktr");

	if (status != 0)
		reply->send(reply->context, status, NULL, &error);
	ktr_message_free(request);
}
