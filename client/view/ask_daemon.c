/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The daemon sends an Answer several times a second, however long the question
 * takes, so silence means that it is gone. Ctrl-C sends an Interrupt, and the
 * answer so far then comes like any other.
 */
#include "client/view/ask_daemon.h"

#include "client/cli/progress.h"
#include "client/view/stop.h"
#include "proto/filter/filter.h"
#include "proto/net/client.h"
#include "proto/query/request.h"

/* How often Ctrl-C is looked for. */
#define POLL_MS 50

_Static_assert(KTR_QUESTION_TERMS_MAX <= KTR_TERM_LIST_MAX, "terms");

struct asking {
	const char *target;
	struct ktr_client *client;
	struct ktr_answer *answer;
	struct ask_result *result;
	bool told_of_waiting;
	bool done;
};

static int send_question(struct ktr_client *client,
			 const struct ktr_view_options *options,
			 const struct ask_plan *plan, struct ktr_error *error)
{
	Ktr__Pb__Query query = KTR__PB__QUERY__INIT;
	Ktr__Pb__Question question = KTR__PB__QUESTION__INIT;
	struct ktr_term_list filter, terms = { .count = 0 };

	ktr_term_list_of_filter(&filter, options->filter);
	for (size_t i = 0; i < plan->term_count; i++)
		ktr_term_list_add(&terms, plan->terms[i].key,
				  plan->terms[i].value);
	question.name = (char *)plan->question->name;
	question.terms = terms.list;
	question.n_terms = terms.count;
	query.filter = filter.list;
	query.n_filter = filter.count;
	query.windows = options->windows;
	query.question = &question;
	return ktr_client_send(client, &query.base, error);
}

static int take_answer(struct asking *asking, const struct ktr_frame *frame,
		       struct ktr_error *error)
{
	Ktr__Pb__Answer *message = frame->type == KTR_FRAME_ANSWER
					   ? ktr_message_read(frame)
					   : NULL;
	struct ask_result *result = asking->result;
	int status;

	if (message == NULL || message->tally == NULL) {
		ktr_message_free(message);
		return ktr_fail(error, -EPROTO,
				"%s does not answer questions as this ktrctl "
				"expects; check that it runs the same release "
				"of ktr",
				asking->target);
	}
	if (message->waiting && !asking->told_of_waiting)
		command_warn("%s is busy with other questions; waiting for a "
			     "turn",
			     asking->target);
	asking->told_of_waiting |= message->waiting;
	asking->done = message->last;
	result->partial = message->partial;
	result->has_hosts = message->hosts > 1;
	result->tally = (struct ktr_tally){
		.events = message->tally->events,
		.lost = message->tally->lost,
		.gaps = message->tally->gaps,
		.unknown_gaps = message->tally->unknown_gaps,
	};
	if (!message->waiting && !message->last)
		progress_show(result->tally.events, message->permille / 1000.0);
	status = ktr_answer_add_bytes(asking->answer, message->data.data,
				      message->data.len, error);
	ktr_message_free(message);
	return status;
}

static int await_answer(struct asking *asking, struct ktr_error *error)
{
	const Ktr__Pb__Interrupt interrupt = KTR__PB__INTERRUPT__INIT;
	bool sent = false;
	int status = 0, silent_ms = 0;

	stop_catch_interrupt(NULL);
	while (status == 0 && !asking->done) {
		struct ktr_frame frame;

		if (*stop_interrupted() && !sent) {
			sent = true;
			status = ktr_client_send(asking->client,
						 &interrupt.base, error);
			continue;
		}
		status = ktr_client_receive(asking->client, &frame, POLL_MS,
					    error);
		silent_ms = status == -EAGAIN ? silent_ms + POLL_MS : 0;
		if (status == 0)
			status = take_answer(asking, &frame, error);
		else if (silent_ms >= KTR_SILENCE_MS)
			ktr_fail(error, status, "%s: no answer within %d s",
				 asking->target, KTR_SILENCE_MS / 1000);
		else if (status == -EAGAIN)
			status = 0;
	}
	stop_release_interrupt();
	return status;
}

int ask_daemon(const char *target, const struct ktr_view_options *options,
	       const struct ask_plan *plan, struct ktr_answer *answer,
	       struct ask_result *result, struct ktr_error *error)
{
	struct asking asking = { .target = target,
				 .answer = answer,
				 .result = result };
	int status = ktr_client_open(&asking.client, target, options->tls, -1,
				     error);

	if (status == 0)
		status = send_question(asking.client, options, plan, error);
	if (status == 0)
		status = await_answer(&asking, error);
	ktr_client_close(asking.client);
	return status;
}
