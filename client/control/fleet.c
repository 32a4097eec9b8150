/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A host has at most one command under way, whose id is its place in the list
 * plus one. Results come in any order, and wait here for their host's turn.
 * Daemons hold no answers, so it is the window of commands that bounds memory.
 */
#include "client/control/fleet.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "client/control/control.h"
#include "client/control/host_list.h"
#include "kernel/user/now.h"
#include "proto/format/origin.h"
#include "proto/net/client.h"
#include "proto/net/command.h"

/* Commands under way. A page of sites is far larger than any other answer. */
#define WINDOW 512
#define WINDOW_FOR_SITES 8
/* With this much waiting for its turn, no further host is asked. */
#define HELD_PAUSE_BYTES ((size_t)16 * 1024 * 1024)
/* An answer beyond this is dropped. Only a hostile relay sends so much. */
#define HELD_MAX_BYTES ((size_t)64 * 1024 * 1024)
#define GLOBS_MAX 256
#define NATS_REFUSAL                                                          \
	"NATS carries only events, since it would not tell a host who sends " \
	"a command; name a collector that the hosts forward to with "         \
	"-s tls://ADDRESS"

/*
 * READY -> ASKED -> ANSWERED -> READY, or FAILED for good. fleet_ask_more goes
 * from READY to ASKED out of turn.
 */
enum member_state {
	MEMBER_READY,
	MEMBER_ASKED,
	MEMBER_ANSWERED,
	MEMBER_FAILED,
};

struct member {
	const char *name;
	enum member_state state;
	Ktr__Pb__CommandResult__Outcome outcome;
	ProtobufCBinaryData held; /* the answer, or else the reason */
};

struct fleet {
	const char *source;
	const char *tls;
	struct ktr_local_sources local;
	char *globs[GLOBS_MAX + 1];
	struct control control;
	struct host_list list;
	struct member *members;
	size_t count;
	size_t turn; /* the member whose result is handed over next */
	size_t under_way;
	size_t held_bytes;
	bool failed;
	bool broken;	      /* the connection is of no more use */
	struct ktr_error why; /* it broke */
};

static const char *outcome_word(Ktr__Pb__CommandResult__Outcome outcome)
{
	switch (outcome) {
	case KTR_OUTCOME(DENIED):
		return "denied";
	case KTR_OUTCOME(OFFLINE):
		return "offline";
	case KTR_OUTCOME(UNWILLING):
		return "unwilling";
	case KTR_OUTCOME(SILENT):
		return "silent";
	case KTR_OUTCOME(UNREACHABLE):
		return "unreachable";
	default:
		return "failed";
	}
}

/* Each --host is a list with commas, as in a filter. */
static enum command_status parse_globs(char *globs[GLOBS_MAX],
				       const struct invocation *call)
{
	size_t count = 0;

	for (size_t i = 0; i < call->option_count; i++) {
		const char *value = call->options[i].value;
		struct ktr_slice rest = ktr_slice_trimmed(value, strlen(value));
		bool more = strcmp(call->options[i].option->name, "host") == 0;

		while (more) {
			const struct ktr_slice glob =
				ktr_slice_take_word(&rest, ",");

			if (glob.bytes == 0 || count == GLOBS_MAX)
				return command_misuse(
					call,
					"--host takes 1 to %d globs; write "
					"them like lab or 'web*,db1'",
					GLOBS_MAX);
			globs[count] = strndup(glob.at, glob.bytes);
			if (globs[count++] == NULL)
				return command_fail("out of memory");
			ktr_slice_skip_blanks(&rest);
			more = ktr_slice_take(&rest, ",") || rest.bytes > 0;
			ktr_slice_skip_blanks(&rest);
		}
	}
	return COMMAND_OK;
}

/* Without a source, the collector is this machine's daemon. */
static int choose_collector(struct fleet *fleet, struct ktr_error *error)
{
	enum ktr_name_kind kind;

	if (fleet->source == NULL) {
		fleet->source = fleet->local.socket;
		return ktr_local_sources_find(&fleet->local, R_OK, error);
	}
	kind = ktr_name_probe(fleet->source);
	if (kind == KTR_NAME_IS_CLUSTER)
		return ktr_fail(error, -ENOTSUP, NATS_REFUSAL);
	if (kind != KTR_NAME_IS_DAEMON && kind != KTR_NAME_IS_OTHER)
		return ktr_fail(error, -ENOTSUP,
				"%s is a %s, which reaches no host; with "
				"--host, name a collector with -s",
				fleet->source, ktr_name_kind_text(kind));
	return 0;
}

/* A relay that records nothing counts only where it is named in full. */
static bool glob_takes(const char *glob, const Ktr__Pb__Host *row)
{
	return row->facts != NULL && row->facts->only_relays
		       ? strcasecmp(glob, row->name) == 0
		       : fnmatch(glob, row->name, FNM_CASEFOLD) == 0;
}

static void forget_members(struct fleet *fleet)
{
	while (fleet->count > 0)
		free(fleet->members[--fleet->count].held.data);
	free(fleet->members);
	fleet->members = NULL;
	host_list_free(&fleet->list);
	fleet->list = (struct host_list){ 0 };
}

/* Sets matched[N] if glob N has a host. */
static int find_members(struct fleet *fleet, bool matched[GLOBS_MAX],
			struct ktr_error *error)
{
	int status;

	forget_members(fleet);
	status = host_list_ask(&fleet->list, &fleet->control,
			       (const char *const *)fleet->globs, error);
	if (status != 0)
		return status;
	fleet->members = calloc(fleet->list.count + 1, sizeof(struct member));
	if (fleet->members == NULL)
		return ktr_fail_memory(error);
	for (size_t i = 0; i < fleet->list.count; i++) {
		const Ktr__Pb__Host *row = fleet->list.rows[i];
		bool taken = false;

		for (size_t j = 0; fleet->globs[j] != NULL; j++)
			if (glob_takes(fleet->globs[j], row))
				taken = matched[j] = true;
		if (taken)
			fleet->members[fleet->count++].name = row->name;
	}
	return 0;
}

static int connect_and_find(struct fleet *fleet, bool matched[GLOBS_MAX],
			    struct ktr_error *error)
{
	int status;

	control_close(&fleet->control);
	status = control_open_daemon(&fleet->control, fleet->source, fleet->tls,
				     error);
	if (status == 0)
		status = find_members(fleet, matched, error);
	fleet->broken = status != 0;
	return status;
}

enum command_status fleet_check_source(const struct invocation *call,
				       bool *remote)
{
	const enum ktr_name_kind kind = call->source != NULL
						? ktr_name_probe(call->source)
						: KTR_NAME_IS_DIRECTORY;
	char *globs[GLOBS_MAX + 1] = { NULL }, own[KTR_ORIGIN_MAX + 1];
	enum command_status status = parse_globs(globs, call);
	bool matched = globs[0] == NULL;

	*remote = !matched && kind == KTR_NAME_IS_DAEMON;
	ktr_origin_local(own);
	for (size_t i = 0; globs[i] != NULL; i++) {
		matched |= fnmatch(globs[i], own, FNM_CASEFOLD) == 0;
		free(globs[i]);
	}
	if (status == COMMAND_OK && kind == KTR_NAME_IS_CLUSTER)
		return command_fail(NATS_REFUSAL);
	if (status == COMMAND_OK && !*remote && !matched)
		return command_fail(
			"--host does not match this machine, %s; to "
			"reach others, name a collector with -s",
			own);
	return status;
}

enum command_status fleet_open(struct fleet **result,
			       const struct invocation *call)
{
	struct fleet *fleet = calloc(1, sizeof(*fleet));
	bool matched[GLOBS_MAX] = { false };
	enum command_status status;
	struct ktr_error error;

	*result = NULL;
	if (fleet == NULL)
		return command_fail("out of memory");
	fleet->source = call->source;
	fleet->tls = call->tls;
	status = parse_globs(fleet->globs, call);
	if (status == COMMAND_OK &&
	    (choose_collector(fleet, &error) != 0 ||
	     connect_and_find(fleet, matched, &error) != 0))
		status = command_fail(
			"%s%s",
			call->source == NULL
				? "--host goes through this machine's ktrd, "
				  "unless you name a collector with -s: "
				: "",
			error.text);
	if (status != COMMAND_OK) {
		fleet_close(fleet);
		return status;
	}
	for (size_t i = 0; fleet->globs[i] != NULL; i++) {
		if (!matched[i])
			command_warn("no host matches '%s'; 'ktrctl hosts' "
				     "lists those that you may see",
				     fleet->globs[i]);
		fleet->failed |= !matched[i];
	}
	*result = fleet;
	return COMMAND_OK;
}

bool fleet_failed(const struct fleet *fleet)
{
	return fleet->failed;
}

enum command_status fleet_close(struct fleet *fleet)
{
	const bool failed = fleet != NULL && fleet->failed;

	if (fleet != NULL) {
		forget_members(fleet);
		control_close(&fleet->control);
		for (size_t i = 0; fleet->globs[i] != NULL; i++)
			free(fleet->globs[i]);
	}
	free(fleet);
	return failed ? COMMAND_FAILED : COMMAND_OK;
}

static void send_command(struct fleet *fleet, const struct member *member,
			 const ProtobufCMessage *message, uint64_t id)
{
	Ktr__Pb__Command command = KTR__PB__COMMAND__INIT;

	if (fleet->broken)
		return;
	command.id = id;
	command.host = (char *)member->name;
	command.type = ktr_message_type(message);
	if (ktr_command_pack(message, &command.request) != 0)
		fleet->broken = ktr_fail_memory(&fleet->why) != 0;
	else
		fleet->broken =
			ktr_client_send(fleet->control.client, &command.base,
					&fleet->why) != 0;
	free(command.request.data);
}

static void ask_member(struct fleet *fleet, size_t index,
		       const ProtobufCMessage *message)
{
	fleet->members[index].state = MEMBER_ASKED;
	fleet->under_way++;
	send_command(fleet, &fleet->members[index], message, index + 1);
}

void fleet_ask_more(struct fleet *fleet, const ProtobufCMessage *message)
{
	ask_member(fleet, fleet->turn, message);
}

/* Tells the first `count` members, apart from those that have failed. */
static void tell_members(struct fleet *fleet, size_t count,
			 const ProtobufCMessage *message)
{
	for (size_t i = 0; i < count; i++)
		if (fleet->members[i].state != MEMBER_FAILED)
			send_command(fleet, &fleet->members[i], message, 0);
}

void fleet_tell(struct fleet *fleet, const ProtobufCMessage *message)
{
	bool matched[GLOBS_MAX];

	if (fleet->broken && connect_and_find(fleet, matched, &fleet->why) != 0)
		return;
	tell_members(fleet, fleet->count, message);
	/* The answer to this also shows that the commands have arrived. */
	if (!fleet->broken)
		fleet->broken = find_members(fleet, matched, &fleet->why) != 0;
}

/* Keeps a result until its host's turn. False if no command awaits it. */
static bool hold_result(struct fleet *fleet,
			const Ktr__Pb__CommandResult *result)
{
	ProtobufCBinaryData kept = result->outcome == KTR_OUTCOME(DONE)
					   ? result->answer
					   : result->reason;
	struct member *member;

	if (result->id == 0 || result->id > fleet->count ||
	    fleet->members[result->id - 1].state != MEMBER_ASKED)
		return false;
	member = &fleet->members[result->id - 1];
	member->state = MEMBER_ANSWERED;
	member->outcome = result->outcome;
	fleet->under_way--;
	if (fleet->held_bytes + kept.len <= HELD_MAX_BYTES)
		member->held.data = malloc(kept.len + 1);
	if (member->held.data != NULL && kept.len > 0)
		memcpy(member->held.data, kept.data, kept.len);
	member->held.len = member->held.data != NULL ? kept.len : 0;
	fleet->held_bytes += member->held.len;
	return true;
}

/* Returns false if nothing has happened within the time. */
static bool receive_result(struct fleet *fleet, int timeout_ms)
{
	Ktr__Pb__CommandResult *result = NULL;
	struct ktr_frame frame;
	const int status = ktr_client_receive(fleet->control.client, &frame,
					      timeout_ms, &fleet->why);

	if (status == -EAGAIN)
		return false;
	if (status == 0 && frame.type == KTR_FRAME_COMMAND_RESULT)
		result = ktr_message_read(&frame);
	fleet->broken = result == NULL || !hold_result(fleet, result);
	if (status == 0 && fleet->broken)
		ktr_fail(&fleet->why, 0, "%s: its answer makes no sense",
			 fleet->source);
	ktr_message_free(result);
	return true;
}

/* Reports the member whose turn it is. */
static void fail_member(struct fleet *fleet,
			const struct fleet_request *request,
			Ktr__Pb__CommandResult__Outcome outcome,
			const char *reason)
{
	struct member *member = &fleet->members[fleet->turn];

	member->state = MEMBER_FAILED;
	fleet->failed = true;
	if (request->failed != NULL)
		request->failed(request->context, member->name,
				outcome_word(outcome), reason);
	command_warn("%s: %s: %s", member->name, outcome_word(outcome), reason);
}

static void hand_over(struct fleet *fleet, const struct fleet_request *request)
{
	struct member *member = &fleet->members[fleet->turn];
	const ProtobufCBinaryData held = member->held;
	struct ktr_error why = { "its answer makes no sense" };
	void *answer = NULL;

	member->state = MEMBER_READY;
	member->held = (ProtobufCBinaryData){ 0 };
	fleet->held_bytes -= held.len;
	if (held.data == NULL)
		ktr_fail(&why, 0,
			 "there was no room for its answer; try again");
	else if (member->outcome != KTR_OUTCOME(DONE))
		ktr_message_failure(KTR__PB__ERROR__CODE__FAILED, held, &why);
	else
		answer = ktr_command_unpack(request->answer_type, held);
	free(held.data);
	if (answer == NULL || request->answered(request->context, member->name,
						answer, &why) != 0)
		fail_member(fleet, request, member->outcome, why.text);
	ktr_message_free(answer);
}

/* Ends the turn of a member that the broken connection leaves unanswered. */
static void abandon(struct fleet *fleet, const struct fleet_request *request)
{
	const bool asked = fleet->members[fleet->turn].state == MEMBER_ASKED;
	struct ktr_error why;

	ktr_fail(&why, 0, "%s; %s", fleet->why.text,
		 asked ? "the host may have carried the command out"
		       : "the host was not asked");
	fail_member(fleet, request,
		    asked ? KTR_OUTCOME(SILENT) : KTR_OUTCOME(UNREACHABLE),
		    why.text);
}

/* Returns the first member that has not been asked yet. */
static size_t fill_window(struct fleet *fleet, size_t next,
			  const ProtobufCMessage *message)
{
	const size_t window = ktr_message_type(message) == KTR_FRAME_SITES
				      ? WINDOW_FOR_SITES
				      : WINDOW;

	for (;
	     next < fleet->count && !fleet->broken &&
	     fleet->under_way < window && fleet->held_bytes < HELD_PAUSE_BYTES;
	     next++)
		if (fleet->members[next].state == MEMBER_READY)
			ask_member(fleet, next, message);
	return next;
}

size_t fleet_ask(struct fleet *fleet, const struct fleet_request *request)
{
	const int step_ms =
		request->repeat_ms != 0 ? request->repeat_ms : KTR_SILENCE_MS;
	int64_t heard_ms = ktr_os_now_ms(), told_ms = heard_ms;
	size_t next = 0, done = 0;

	for (fleet->turn = 0; fleet->turn < fleet->count;) {
		const struct member *member = &fleet->members[fleet->turn];

		next = fill_window(fleet, next, request->message);
		if (member->state == MEMBER_ANSWERED)
			hand_over(fleet, request);
		else if (member->state != MEMBER_FAILED && fleet->broken)
			abandon(fleet, request);
		else if (member->state == MEMBER_ASKED &&
			 receive_result(fleet, step_ms))
			heard_ms = ktr_os_now_ms();
		else if (member->state == MEMBER_ASKED)
			fleet->broken =
				ktr_os_now_ms() - heard_ms >= KTR_SILENCE_MS;
		if (request->repeat_ms != 0 &&
		    ktr_os_now_ms() - told_ms >= request->repeat_ms) {
			tell_members(fleet, next, request->message);
			told_ms = ktr_os_now_ms();
		}
		done += member->state == MEMBER_READY;
		fleet->turn += member->state == MEMBER_READY ||
			       member->state == MEMBER_FAILED;
	}
	return done;
}
