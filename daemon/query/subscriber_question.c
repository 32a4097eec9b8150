/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A query with a question sends no batches, but scans them here. It passes
 * through these stages:
 *
 *   WAITING -> CALLED     Few enough others are under way, in all and of this
 *                         reader. Until then it holds only its request.
 *   CALLED -> SCANNING    Its timer starts the query.
 *   SCANNING -> SENDING   A job, which scans for a short time, makes the
 * answer.
 *
 * It keeps its place until it is freed, since it holds memory until then.
 */
#include "daemon/query/subscriber_internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/net/timing.h"
#include "proto/query/question_list.h"
#include "proto/query/scan.h"

#define PROGRESS_EVERY_MS 250
/* After this long, a question takes its share of the CPUs anew. */
#define JOB_MS 500
#define PIECE_BYTES ((size_t)64 * 1024)

enum stage {
	STAGE_WAITING,
	STAGE_CALLED,
	STAGE_SCANNING,
	STAGE_SENDING,
};

struct question {
	struct query *query;
	struct subscribers *subscribers; /* NULL once those are gone */
	TAILQ_ENTRY(question) link;
	struct ktr_peer reader;
	enum stage stage;
	struct event *timer;
	size_t sent_bytes;
	atomic_bool stop;
	_Atomic uint64_t events; /* so far */
	_Atomic uint32_t permille;
	/* A job has the remaining fields while it runs. */
	const struct ktr_question_ops *ops;
	struct ktr_term terms[KTR_QUESTION_TERMS_MAX]; /* own their strings */
	size_t term_count;
	unsigned int threads;
	struct ktr_scan *scan;
	struct ktr_scan_status scanned;
	struct ktr_batch_queue notices; /* for the log */
	struct ktr_answer packed;
	int result; /* 1 while there is more to scan */
	struct ktr_error error;
};

/* Counts those that have a place: this reader's, or all if it is NULL. */
static unsigned int questions_under_way(const struct subscribers *subscribers,
					const struct ktr_peer *reader)
{
	const struct question *question;
	unsigned int count = 0;

	TAILQ_FOREACH(question, &subscribers->questions, link) {
		if (question->stage == STAGE_WAITING)
			break;
		count += !reader || is_same_reader(reader, &question->reader);
	}
	return count;
}

/* Gives the free places to those that have waited longest. */
static void questions_call(struct subscribers *subscribers)
{
	unsigned int count = questions_under_way(subscribers, NULL);
	struct question *question, *next;

	TAILQ_FOREACH_SAFE(question, &subscribers->questions, link, next) {
		if (count == SUBSCRIBER_QUESTIONS_MAX)
			break;
		if (question->stage != STAGE_WAITING ||
		    questions_under_way(subscribers, &question->reader) ==
			    SUBSCRIBER_OWN_QUESTIONS_MAX)
			continue;
		question->stage = STAGE_CALLED;
		TAILQ_REMOVE(&subscribers->questions, question, link);
		TAILQ_INSERT_HEAD(&subscribers->questions, question, link);
		event_active(question->timer, EV_TIMEOUT, 0);
		count++;
	}
}

static int question_read(void *context, struct ktr_batch_queue *out,
			 struct ktr_error *error)
{
	struct question *question = context;
	struct answer *answer = &question->query->answer;
	struct ktr_queued_batch *queued;

	answer_step(answer);
	if (answer->status) {
		*error = answer->error;
		return answer->status;
	}
	if (answer->phase == ANSWER_PREPARED) {
		ktr_scan_expect(question->scan, ktr_held_size(&answer->held));
		answer->phase = ANSWER_HISTORY;
	}
	while ((queued = ktr_batch_queue_pop(&answer->out)))
		ktr_batch_queue_push(queued->batch ? out : &question->notices,
				     queued);
	return answer->phase != ANSWER_CAUGHT_UP;
}

static void question_note_progress(void *context,
				   const struct ktr_scan_status *status)
{
	struct question *question = context;

	question->events = status->tally.events;
	question->permille = status->permille;
}

static int question_scan(struct question *question)
{
	const struct ktr_scan_options options = {
		.question = question->ops,
		.terms = question->terms,
		.term_count = question->term_count,
		.filter = question->query->answer.filter,
		.read = question_read,
		.progress = question_note_progress,
		.context = question,
		.stop = &question->stop,
	};
	struct ktr_error *error = &question->error;
	int status = question->scan
			     ? 0
			     : ktr_scan_new(&question->scan, &options, error);

	if (status)
		return status;
	status = ktr_scan_run(question->scan, question->threads, JOB_MS, error);
	question->scanned = *ktr_scan_status(question->scan);
	if (status > 0)
		return status;
	if (!status)
		status = ktr_scan_answer(question->scan, &question->packed,
					 error);
	ktr_scan_free(question->scan);
	question->scan = NULL;
	return status;
}

void question_work(struct question *question)
{
	question->result = question_scan(question);
}

/*
 * Questions share all CPUs but one, which is left to the senders. A pattern's
 * memory is reserved only once, so it gets one thread.
 */
static unsigned int question_threads(const struct question *question)
{
	const unsigned int share =
		(ktr_scan_threads() - 1) /
		MAX(questions_under_way(question->subscribers, NULL), 1);

	if (share == 0 || question->query->patterns > 0)
		return 1;
	return MIN(share, SUBSCRIBER_QUESTION_THREADS_MAX);
}

/* Returns true after the last piece. */
static bool question_send(struct question *question)
{
	struct ktr_connection *connection =
		question->query->subscriber->connection;
	Ktr__Pb__Answer message = KTR__PB__ANSWER__INIT;
	Ktr__Pb__Tally tally;

	ktr_message_set_tally(&tally, &question->scanned.tally);
	message.tally = &tally;
	message.permille = question->scanned.permille;
	message.partial = question->scanned.partial;
	message.hosts = question->query->answer.held.count;
	while (!message.last && !ktr_connection_full(connection)) {
		const size_t left =
			question->packed.bytes - question->sent_bytes;

		message.data.len = MIN(left, PIECE_BYTES);
		if (left)
			message.data.data =
				question->packed.data + question->sent_bytes;
		message.last = message.data.len == left;
		question->sent_bytes += message.data.len;
		if (ktr_connection_send(connection, &message.base))
			return true;
	}
	/* A reader that has stopped reading must give up its place. */
	ktr_connection_expect(connection, !message.last);
	return message.last;
}

void question_advance(struct question *question)
{
	struct query *query = question->query;

	if (question->stage < STAGE_SCANNING)
		return;
	for (const struct ktr_queued_batch *notice = question->notices.first;
	     notice; notice = notice->next)
		log_limited(&question->subscribers->log, "%s", notice->text);
	ktr_batch_queue_clear(&question->notices);
	if (question->result < 0) {
		subscriber_fail(query->subscriber, question->result,
				question->error.text);
	} else if (question->result > 0) {
		question->threads = question_threads(question);
		query_submit(query);
	} else {
		question->stage = STAGE_SENDING;
		if (question_send(question))
			subscriber_end_query(query->subscriber);
	}
}

static void question_on_timer(evutil_socket_t fd, short what, void *context)
{
	struct question *question = context;
	struct subscriber *subscriber = question->query->subscriber;

	(void)fd;
	(void)what;
	if (question->stage == STAGE_SENDING)
		return;
	ktr_timer_start(question->timer, PROGRESS_EVERY_MS);
	if (question->stage == STAGE_CALLED) {
		question->stage = STAGE_SCANNING;
		subscriber_check(subscriber, query_start(question->query));
	} else if (!ktr_connection_full(subscriber->connection)) {
		Ktr__Pb__Answer message = KTR__PB__ANSWER__INIT;
		Ktr__Pb__Tally tally = KTR__PB__TALLY__INIT;

		tally.events = question->events;
		message.tally = &tally;
		message.permille = question->permille;
		message.waiting = question->stage == STAGE_WAITING;
		(void)ktr_connection_send(subscriber->connection,
					  &message.base);
	}
}

static int question_copy_terms(struct question *question,
			       const Ktr__Pb__Question *message,
			       struct ktr_error *error)
{
	if (message->n_terms > KTR_QUESTION_TERMS_MAX)
		return ktr_terms_check(NULL, message->n_terms, error);
	for (size_t i = 0; i < message->n_terms; i++) {
		struct ktr_term *term = &question->terms[i];

		/* One byte too many is enough for the scan to refuse it. */
		term->key = strndup(message->terms[i]->key,
				    KTR_QUESTION_VALUE_MAX + 1);
		term->value = strndup(message->terms[i]->value,
				      KTR_QUESTION_VALUE_MAX + 1);
		question->term_count++;
		if (!term->key || !term->value)
			return -ENOMEM;
	}
	return 0;
}

int question_new(struct query *query, const Ktr__Pb__Question *message,
		 struct ktr_error *error)
{
	struct subscribers *subscribers = query->subscriber->subscribers;
	const struct ktr_question_ops *ops = ktr_question_find(message->name);
	struct question *question;
	int status;

	if (!ops)
		return ktr_fail(error, -EINVAL,
				"this ktrd cannot answer such a question; "
				"upgrade it");
	question = query->question = calloc(1, sizeof(*question));
	if (!question)
		return -ENOMEM;
	question->query = query;
	question->ops = ops;
	question->result = 1;
	question->reader = *ktr_connection_peer(query->subscriber->connection);
	question->timer = evtimer_new(subscribers->context->base,
				      question_on_timer, question);
	status = question->timer ? question_copy_terms(question, message, error)
				 : -ENOMEM;
	if (status)
		return status;
	question->subscribers = subscribers;
	TAILQ_INSERT_TAIL(&subscribers->questions, question, link);
	ktr_timer_start(question->timer, PROGRESS_EVERY_MS);
	questions_call(subscribers);
	return 0;
}

void question_interrupt(struct question *question)
{
	question->stop = true;
	if (question->stage == STAGE_WAITING)
		subscriber_fail(question->query->subscriber, -EINVAL,
				"interrupted before the question's turn came, "
				"so there is no answer");
}

void question_abandon(struct question *question)
{
	question->stop = true;
	ktr_loop_event_free(question->timer);
	question->timer = NULL;
}

void question_free(struct question *question)
{
	if (question->subscribers) {
		TAILQ_REMOVE(&question->subscribers->questions, question, link);
		questions_call(question->subscribers);
	}
	ktr_scan_free(question->scan);
	for (size_t i = 0; i < question->term_count; i++) {
		free((char *)question->terms[i].key);
		free((char *)question->terms[i].value);
	}
	ktr_batch_queue_clear(&question->notices);
	free(question->packed.data);
	free(question);
}

void questions_disown(struct subscribers *subscribers)
{
	struct question *question;

	TAILQ_FOREACH(question, &subscribers->questions, link)
		question->subscribers = NULL;
}
