/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes a request of each host that --host matches, through a collector. The
 * collector lists the hosts, and then gets one command for each. Answers are
 * handed over in the order of the hosts' names. A host that fails is named on
 * standard error, and gets no further request.
 */
#ifndef KTR_CLIENT_CONTROL_FLEET_H
#define KTR_CLIENT_CONTROL_FLEET_H

#include "client/cli/command.h"
#include "proto/net/message.h"

#define FLEET_HOST_OPTION                                                    \
	{                                                                    \
		"host", 0, "GLOB", "on these hosts, through their collector" \
	}

struct fleet;

struct fleet_request {
	const ProtobufCMessage *message;
	enum ktr_message_type answer_type;
	/* Borrows an untrusted answer. A failure counts as that host's. */
	int (*answered)(void *context, const char *host, const void *answer,
			struct ktr_error *error);
	/* Optional: gets each failure too, with a word for its kind. */
	void (*failed)(void *context, const char *host, const char *outcome,
		       const char *reason);
	void *context;
	/* If not 0, the hosts are told it again this often during the wait. */
	int repeat_ms;
};

static inline bool fleet_wanted(const struct invocation *call)
{
	return invocation_value(call, "host") != NULL;
}

/*
 * For a verb to which --host is also a filter, and whose source may be local.
 * Sets *remote if the hosts are to be reached through a daemon. It prints why,
 * and fails, if they are neither that nor this machine.
 */
enum command_status fleet_check_source(const struct invocation *call,
				       bool *remote);

/*
 * Connects to the collector, and finds the hosts. It prints any failure, and a
 * line for each glob that matches no host.
 */
enum command_status fleet_open(struct fleet **result,
			       const struct invocation *call);
/* Returns COMMAND_FAILED if any host or glob has failed. Accepts NULL. */
enum command_status fleet_close(struct fleet *fleet);
bool fleet_failed(const struct fleet *fleet);

/* Waits until each host has answered or failed, and returns how many did well.
 */
size_t fleet_ask(struct fleet *fleet, const struct fleet_request *request);
/* Within `answered`: asks that host more, and the answer is the next to come.
 */
void fleet_ask_more(struct fleet *fleet, const ProtobufCMessage *message);

/*
 * Sends a request to the hosts that match, and takes no results. It connects
 * again if it must, finds the hosts that have come since, and prints nothing.
 */
void fleet_tell(struct fleet *fleet, const ProtobufCMessage *message);

#endif
