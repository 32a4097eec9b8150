/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These handlers carry out the requests that read or change what this host
 * records: tunables, rules and markers. A handler takes a
 * caller, a request and a reply callback, and knows nothing of connections, so
 * a request is judged the same way by whatever route it came. Only the event
 * loop calls them.
 */
#ifndef KTR_DAEMON_CONTROL_CONTROL_H
#define KTR_DAEMON_CONTROL_CONTROL_H

#include "daemon/input/inputs.h"
#include "proto/net/connection.h"

/* The daemon owns this, and replaces `config` at a reload. */
struct control {
	const struct config *config;
	const struct inputs *inputs;
	const char *name; /* the daemon's, for errors */
	uid_t starter;	  /* the user who started the daemon */
	const struct context *context;
	struct event
		*rule_timer; /* made by the first rule; see control_clear */
};

/* Where the outcome of one request goes. */
struct control_reply {
	/*
	 * Is called once, before the handler returns, and borrows its
	 * arguments. It gets a `status` of 0 and an answer, or a negative errno
	 * and an error: -EACCES if the caller lacks a right, and -EINVAL for a
	 * bad request.
	 */
	void (*send)(void *context, int status, const ProtobufCMessage *answer,
		     const struct ktr_error *error);
	void *context;
};

/* Lists, reads or sets tunables, and answers with a Tuned. */
void control_tune(const struct control *control, const struct ktr_peer *caller,
		  const Ktr__Pb__Tune *tune, const struct control_reply *reply);

/* Records a marker, and answers with a Logged. */
void control_log(const struct control *control, const struct ktr_peer *caller,
		 const Ktr__Pb__Log *log, const struct control_reply *reply);

/* Lists one page of sites, and answers with a SiteList. */
void control_sites(const struct control *control, const struct ktr_peer *caller,
		   const Ktr__Pb__Sites *sites,
		   const struct control_reply *reply);

/* Gives the sources a rule, and answers with a SiteList. */
void control_switch(struct control *control, const struct ktr_peer *caller,
		    const Ktr__Pb__Switch *request,
		    const struct control_reply *reply);

/* Frees what the handlers have made. Call it before the event base goes. */
void control_clear(struct control *control);

#endif
