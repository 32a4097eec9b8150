/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * All threads are alike. Each takes the next batch from one queue, and refills
 * that from the source when it runs low, while the others go on. A batch's
 * number gives its turn in the question's `collect`. The threads last for one
 * ktr_scan_run, so the caller needs no lock between runs.
 */
#include "proto/query/scan.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "kernel/user/now.h"
#include "proto/filter/filter.h"
#include "proto/format/rewrite.h"

/* The source is read while the queue holds less than this for each thread. */
#define READ_AHEAD_BYTES ((size_t)64 * 1024)
#define PROGRESS_EVERY_NS (100 * KTR_NS_PER_MS)

struct worker {
	struct ktr_scan *scan;
	pthread_t thread;
	pthread_cond_t has_turn;
	uint64_t number; /* of its batch */
	void *state;	 /* the question's */
	struct ktr_decoder *decoder;
	/* A copy, or NULL: one thread at a time can seek a pattern. */
	struct ktr_filter *own_filter;
	struct ktr_error error;
	uint16_t passed[KTR_BATCH_EVENTS_MAX];
};

struct ktr_scan {
	struct ktr_scan_options options;
	void *question;
	struct worker *workers[KTR_SCAN_THREADS_MAX];
	unsigned int worker_count;
	unsigned int threads; /* of this run */
	int64_t deadline_ms;

	pthread_mutex_t lock; /* guards the members below */
	pthread_cond_t has_read;
	struct ktr_batch_queue queue;
	bool reading; /* a thread is in the source */
	bool exhausted;
	uint64_t taken;	      /* the number of the next batch */
	uint64_t turn;	      /* the number of the next to be collected */
	bool broken;	      /* one was not collected, so no later one is */
	unsigned int running; /* threads */
	pthread_cond_t has_ended;
	struct ktr_held_size size;
	uint64_t read;	    /* all events so far: passed, filtered or lost */
	int64_t reached_ns; /* the latest time that was read */
	struct ktr_scan_status status;
	int failure;
	struct ktr_error error;
};

unsigned int ktr_scan_threads(void)
{
	const long cpus = sysconf(_SC_NPROCESSORS_ONLN);

	if (cpus < 1)
		return 1;
	return cpus < KTR_SCAN_THREADS_MAX ? (unsigned int)cpus
					   : KTR_SCAN_THREADS_MAX;
}

static bool scan_is_stopped(const struct ktr_scan *scan)
{
	return atomic_load_explicit(scan->options.stop, memory_order_relaxed);
}

static bool keep_all(void *context, const struct ktr_stream *stream,
		     const struct ktr_event *event)
{
	(void)context;
	(void)stream;
	(void)event;
	return true;
}

/* A pattern may take half a minute for a batch, so this watches for a stop. */
static int worker_select_slowly(struct worker *worker,
				const struct ktr_filter *filter,
				struct ktr_scanned *scanned)
{
	struct ktr_filter_pass pass;
	struct ktr_event event;

	ktr_filter_pass_start(&pass, filter, scanned->origin,
			      &scanned->batch->stream);
	for (uint32_t i = 0; i < scanned->batch->tally.events; i++) {
		ktr_decoder_event(worker->decoder, i, &event);
		worker->passed[scanned->count] = (uint16_t)i;
		scanned->count += ktr_filter_passes(&pass, &event);
		if (scan_is_stopped(worker->scan))
			return -EINTR;
	}
	return 0;
}

/* Decodes a batch, and lists the events that pass. A damaged one is replaced.
 */
static int worker_select(struct worker *worker, struct ktr_queued_batch *queued,
			 struct ktr_scanned *scanned)
{
	const struct ktr_filter *filter =
		worker->own_filter ? worker->own_filter
				   : worker->scan->options.filter;
	struct ktr_batch *batch = queued->batch;
	const uint32_t events = (uint32_t)batch->tally.events;
	const enum ktr_verdict verdict =
		ktr_filter_batch(filter, queued->text, batch);
	int status = 0;

	if (events == 0 || verdict == KTR_VERDICT_NONE)
		return 0;
	if (verdict == KTR_VERDICT_SOME)
		status = ktr_filter_check(filter, &batch->stream,
					  &worker->error);
	if (status)
		return status;
	status = ktr_decoder_load(worker->decoder, batch);
	if (status == -ENOTSUP)
		return ktr_fail(&worker->error, status,
				"the source holds events in a newer encoding; "
				"read it with a newer release of ktr");
	if (status == -EBADMSG) {
		struct ktr_batch *gaps;

		status = ktr_batch_select(&gaps, batch, keep_all, NULL);
		if (status)
			return status;
		ktr_batch_unref(batch);
		scanned->batch = queued->batch = gaps;
		return 0;
	}
	if (status)
		return status;
	if (verdict == KTR_VERDICT_ALL) {
		scanned->passed = NULL;
		scanned->count = events;
		return 0;
	}
	if (ktr_filter_patterns(filter))
		return worker_select_slowly(worker, filter, scanned);
	scanned->count =
		ktr_filter_select(filter, queued->text, &batch->stream,
				  worker->decoder, events, worker->passed);
	return 0;
}

/* The functions from here to worker_main are called with the lock held. */
static void scan_note_result(struct ktr_scan *scan, const struct worker *worker,
			     int status)
{
	if (status == -EINTR && scan_is_stopped(scan)) {
		scan->status.partial = true;
	} else if (status < 0 && !scan->failure) {
		scan->failure = status;
		scan->error = worker->error;
	}
}

static void scan_count(struct ktr_scan *scan, const struct ktr_scanned *scanned)
{
	const int64_t since_ns = ktr_filter_since(scan->options.filter);
	const int64_t until_ns = ktr_filter_until(scan->options.filter);
	const struct ktr_batch *batch = scanned->batch;
	struct ktr_scan_status *status = &scan->status;

	status->tally.events += scanned->count;
	scan->read +=
		batch->tally.events + batch->tally.filtered + batch->tally.lost;
	scan->reached_ns = MAX(scan->reached_ns, batch->last_ns);
	for (uint32_t i = 0; i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];

		if (!run->loss || run->first_seq == run->end_seq ||
		    run->loss_ns < since_ns || run->loss_ns > until_ns)
			continue;
		status->tally.gaps++;
		if (ktr_loss_is_exact(run->loss))
			status->tally.lost += run->end_seq - run->first_seq;
		else
			status->tally.unknown_gaps++;
	}
}

/* Takes the batch's turn. `status` is the result of the steps before. */
static int worker_collect(struct worker *worker,
			  const struct ktr_scanned *scanned, int status)
{
	struct ktr_scan *scan = worker->scan;

	while (scan->turn != worker->number)
		pthread_cond_wait(&worker->has_turn, &scan->lock);
	if (!status && !scan->broken) {
		pthread_mutex_unlock(&scan->lock);
		status = scan->options.question->collect(
			scan->question, worker->state, scanned, &worker->error);
		pthread_mutex_lock(&scan->lock);
	}
	scan->broken |= status != 0;
	scan->turn++;
	for (unsigned int i = 0; i < scan->worker_count; i++)
		if (scan->workers[i]->number == scan->turn)
			pthread_cond_signal(&scan->workers[i]->has_turn);
	return status;
}

static void worker_take_batch(struct worker *worker)
{
	struct ktr_scan *scan = worker->scan;
	const struct ktr_question_ops *question = scan->options.question;
	struct ktr_queued_batch *queued = ktr_batch_queue_pop(&scan->queue);
	struct ktr_scanned scanned = {
		.origin = queued->text,
		.batch = queued->batch,
		.decoder = worker->decoder,
		.passed = worker->passed,
		.stop = scan->options.stop,
	};
	int status;

	worker->number = scan->taken++;
	pthread_mutex_unlock(&scan->lock);
	status = worker_select(worker, queued, &scanned);
	if (!status)
		status = question->scan(scan->question, worker->state, &scanned,
					&worker->error);
	pthread_mutex_lock(&scan->lock);
	if (!status)
		scan_count(scan, &scanned);
	if (question->collect)
		status = worker_collect(worker, &scanned, status);
	scan_note_result(scan, worker, status);
	ktr_queued_batch_free(queued);
}

static void worker_read(struct worker *worker)
{
	struct ktr_scan *scan = worker->scan;
	struct ktr_batch_queue read = { 0 };
	int status;

	scan->reading = true;
	pthread_mutex_unlock(&scan->lock);
	status = scan->options.read(scan->options.context, &read,
				    &worker->error);
	pthread_mutex_lock(&scan->lock);
	ktr_batch_queue_move(&scan->queue, &read, SIZE_MAX);
	scan->reading = false;
	scan->exhausted = status <= 0;
	scan_note_result(scan, worker, status);
	pthread_cond_broadcast(&scan->has_read);
}

static bool scan_is_over(const struct ktr_scan *scan)
{
	return scan->failure || scan_is_stopped(scan) ||
	       (scan->exhausted && !scan->queue.first);
}

static void *worker_main(void *context)
{
	struct worker *worker = context;
	struct ktr_scan *scan = worker->scan;

	pthread_mutex_lock(&scan->lock);
	while (!scan_is_over(scan)) {
		worker->error.text[0] = '\0';
		if (!scan->reading && !scan->exhausted &&
		    scan->queue.bytes < scan->threads * READ_AHEAD_BYTES)
			worker_read(worker);
		else if (scan->queue.first)
			worker_take_batch(worker);
		else
			pthread_cond_wait(&scan->has_read, &scan->lock);
		if (ktr_os_now_ms() >= scan->deadline_ms)
			break;
	}
	if (--scan->running == 0)
		pthread_cond_signal(&scan->has_ended);
	pthread_mutex_unlock(&scan->lock);
	return NULL;
}

/* A filter skips unknown numbers of events, so then this goes by time. */
static uint32_t scan_permille(const struct ktr_scan *scan)
{
	const struct ktr_filter *filter = scan->options.filter;
	const struct ktr_held_size *size = &scan->size;
	const int64_t first_ns = MAX(size->first_ns, ktr_filter_since(filter));
	const int64_t last_ns = MIN(size->last_ns, ktr_filter_until(filter));
	double share = 0;

	if (!filter && size->events)
		share = (double)scan->read / (double)size->events;
	else if (first_ns < last_ns && first_ns < scan->reached_ns)
		share = (double)(scan->reached_ns - first_ns) /
			(double)(last_ns - first_ns);
	return share < 1 ? (uint32_t)(1000 * share) : 1000;
}

/* Reports progress until the threads have ended. It has the lock. */
static void scan_wait(struct ktr_scan *scan)
{
	while (scan->running > 0) {
		const int64_t due_ns =
			ktr_os_time_ns(CLOCK_MONOTONIC) + PROGRESS_EVERY_NS;
		const struct timespec due = { due_ns / KTR_NS_PER_SECOND,
					      due_ns % KTR_NS_PER_SECOND };

		pthread_cond_timedwait(&scan->has_ended, &scan->lock, &due);
		scan->status.permille = scan_permille(scan);
		if (scan->running > 0 && scan->options.progress)
			scan->options.progress(scan->options.context,
					       &scan->status);
	}
}

static int scan_add_worker(struct ktr_scan *scan)
{
	struct worker *worker = calloc(1, sizeof(*worker));

	if (!worker)
		return -ENOMEM;
	scan->workers[scan->worker_count++] = worker;
	worker->scan = scan;
	pthread_cond_init(&worker->has_turn, NULL);
	worker->decoder = ktr_decoder_new();
	worker->state = scan->options.question->worker_new(scan->question);
	if (!worker->decoder || !worker->state)
		return -ENOMEM;
	if (scan->worker_count == 1 ||
	    !ktr_filter_patterns(scan->options.filter))
		return 0;
	return ktr_filter_copy(&worker->own_filter, scan->options.filter,
			       &worker->error);
}

static int scan_end_workers(struct ktr_scan *scan)
{
	int status = 0;

	for (unsigned int i = 0; i < scan->worker_count; i++) {
		struct worker *worker = scan->workers[i];
		const int ended =
			worker->state ? scan->options.question->worker_end(
						scan->question, worker->state)
				      : 0;

		status = status ? status : ended;
		ktr_decoder_free(worker->decoder);
		ktr_filter_free(worker->own_filter);
		pthread_cond_destroy(&worker->has_turn);
		free(worker);
	}
	scan->worker_count = 0;
	return status;
}

int ktr_scan_run(struct ktr_scan *scan, unsigned int threads, int milliseconds,
		 struct ktr_error *error)
{
	unsigned int started = 0;
	int code = 0;

	scan->threads = MIN(threads, KTR_SCAN_THREADS_MAX);
	while (scan->worker_count < scan->threads)
		if (scan_add_worker(scan))
			return ktr_fail_memory(error);
	scan->deadline_ms = ktr_os_now_ms() + milliseconds;
	pthread_mutex_lock(&scan->lock);
	/* If a thread cannot be started, the others do its share. */
	while (started < scan->threads &&
	       (code = pthread_create(&scan->workers[started]->thread, NULL,
				      worker_main, scan->workers[started])) ==
		       0)
		scan->running = ++started;
	scan_wait(scan);
	pthread_mutex_unlock(&scan->lock);
	for (unsigned int i = 0; i < started; i++)
		pthread_join(scan->workers[i]->thread, NULL);
	if (started == 0)
		return ktr_fail(error, -code, "cannot start a thread: %s",
				strerror(code));
	if (scan->failure) {
		*error = scan->error;
		return ktr_request_failure(scan->failure, error);
	}
	if (!scan_is_over(scan))
		return 1;
	scan->status.partial |= !scan->exhausted || scan->queue.first;
	return 0;
}

const struct ktr_scan_status *ktr_scan_status(const struct ktr_scan *scan)
{
	return &scan->status;
}

void ktr_scan_expect(struct ktr_scan *scan, struct ktr_held_size size)
{
	pthread_mutex_lock(&scan->lock);
	scan->size = size;
	pthread_mutex_unlock(&scan->lock);
}

int ktr_scan_answer(struct ktr_scan *scan, struct ktr_answer *answer,
		    struct ktr_error *error)
{
	int status = scan_end_workers(scan);

	error->text[0] = '\0';
	if (!status)
		status = scan->options.question->answer(
			scan->question, scan->status.partial, answer, error);
	return ktr_request_failure(status, error);
}

int ktr_scan_new(struct ktr_scan **result,
		 const struct ktr_scan_options *options,
		 struct ktr_error *error)
{
	struct ktr_scan *scan = calloc(1, sizeof(*scan));
	pthread_condattr_t monotonic;
	int status;

	if (!scan)
		return ktr_fail_memory(error);
	error->text[0] = '\0';
	status = ktr_terms_check(options->terms, options->term_count, error);
	if (!status)
		status = options->question->open(
			&scan->question, options->terms, options->term_count,
			options->filter, error);
	if (status) {
		free(scan);
		return ktr_request_failure(status, error);
	}
	scan->options = *options;
	pthread_mutex_init(&scan->lock, NULL);
	pthread_cond_init(&scan->has_read, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&scan->has_ended, &monotonic);
	pthread_condattr_destroy(&monotonic);
	*result = scan;
	return 0;
}

void ktr_scan_free(struct ktr_scan *scan)
{
	if (!scan)
		return;
	(void)scan_end_workers(scan);
	scan->options.question->close(scan->question);
	ktr_batch_queue_clear(&scan->queue);
	pthread_cond_destroy(&scan->has_read);
	pthread_cond_destroy(&scan->has_ended);
	pthread_mutex_destroy(&scan->lock);
	free(scan);
}
