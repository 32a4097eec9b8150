/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests the pairing of spans against a simulation that knows the truth. Each
 * edge carries the number of its span, which the pairer treats as a mere mark.
 */
#include <stdio.h>

#include "proto/query/span_pairs.h"
#include "tests/unit/support/sample_batches.h"
#include "tests/unit/support/suite.h"

#define RINGS 4
#define STEPS 3000
#define DEPTH 4
#define KEYS 6
#define WALL_NS 1700000000000000000LL
#define HOUR_NS 3600000000000LL
#define QUEUE_BYTES ((size_t)1 << 24)
#define FORMAT(group, edge)                              \
	"KTRGRAPH group:\"" group "\", id:\"%s\", " edge \
	":0x%jX, attributes: n:%d"
#define SITE(text)                                                           \
	{                                                                    \
		.file = "a.c", .file_bytes = 3, .line = 1, .format = (text), \
		.format_bytes = sizeof(text) - 1, .nargs = 3, .kinds = {     \
			KTR_KIND_STRING,                                     \
			KTR_KIND_U64,                                        \
			KTR_KIND_U64                                         \
		}                                                            \
	}

/* By whether it is a system call, and whether it is a stop. */
static const struct ktr_site_info sites[2][2] = {
	{ SITE(FORMAT("g", "start")), SITE(FORMAT("g", "stop")) },
	{ SITE(FORMAT("syscall", "start")), SITE(FORMAT("syscall", "stop")) },
};

struct edge {
	const char *name;
	uint64_t key, stamp;
	uint32_t span, thread;
	bool is_stop, is_lost;
};

/* What really happened to a span, and what the pairer said. */
struct truth {
	uint64_t start, stop;
	bool start_lost;
	uint32_t reports;
	enum ktr_span_outcome outcome;
	bool touched;
};

static struct {
	struct edge edges[RINGS][STEPS];
	uint32_t counts[RINGS], sent[RINGS];
	struct truth spans[STEPS];
	uint32_t span_count, wrong, touched, orphans;
	uint64_t stamp, clock_steps_at, late;
	bool kernel;
} world;

static struct ktr_span_pairs *pairs;

static void on_span(void *context, struct ktr_span *span)
{
	struct truth *truth = &world.spans[span->start.mark];

	(void)context;
	if (span->outcome == KTR_SPAN_NO_START) {
		world.orphans++;
		return;
	}
	truth->reports++;
	truth->outcome = span->outcome;
	truth->touched = span->touched;
	world.touched += span->touched;
	if (span->stop != NULL && !span->touched)
		world.wrong += span->stop->mark != span->start.mark ||
			       (uint64_t)span->duration_ns !=
				       truth->stop - truth->start;
}

static void begin(uint32_t open_max, size_t queue_bytes)
{
	memset(&world, 0, sizeof(world));
	world.clock_steps_at = UINT64_MAX;
	pairs = ktr_span_pairs_new(&(struct ktr_span_options){
		open_max, queue_bytes, on_span, NULL });
	ck_assert_ptr_nonnull(pairs);
}

static void finish(void)
{
	ktr_span_pairs_settle(pairs, INT64_MAX);
	ktr_span_pairs_each_open(pairs, on_span, NULL);
	world.late = ktr_span_pairs_late(pairs);
	ktr_span_pairs_free(pairs);
}

/* With `span` 0, starts a span and returns its number. Else stops that one. */
static uint32_t act(uint32_t ring, uint32_t thread, const char *name,
		    uint64_t key, uint32_t span)
{
	const bool is_stop = span != 0;

	world.stamp += 1000;
	if (is_stop) {
		world.spans[span].stop = world.stamp;
	} else {
		span = ++world.span_count;
		world.spans[span].start = world.stamp;
	}
	world.edges[ring][world.counts[ring]++] =
		(struct edge){ name,   key,	world.stamp, span,
			       thread, is_stop, false };
	return span;
}

static void encode(struct ktr_encoder *encoder, uint32_t ring, uint32_t seq)
{
	const struct edge *edge = &world.edges[ring][seq];
	const struct ktr_thread thread = { .tid = 100 + edge->thread };
	const struct ktr_anchor anchor = {
		.time_ns = WALL_NS -
			   (edge->stamp >= world.clock_steps_at ? HOUR_NS : 0),
		.scale = 1ULL << 32
	};

	/* As a drain does, this dates a gap by the event after it. */
	ktr_encoder_add_run(
		encoder,
		&(struct ktr_run){
			.first_seq = seq,
			.end_seq = seq + edge->is_lost,
			.ring = ring,
			.loss = edge->is_lost ? KTR_LOSS_OVERWRITTEN
					      : KTR_LOSS_NONE,
			.loss_ns = edge->is_lost
					   ? anchor.time_ns +
						     (int64_t)edge->stamp + 1
					   : 0 });
	if (edge->is_lost)
		return;
	ktr_encoder_add_event(
		encoder, &(struct ktr_event){
				 .site = &sites[world.kernel][edge->is_stop],
				 .thread = &thread,
				 .anchor = &anchor,
				 .seq = seq,
				 .stamp = edge->stamp,
				 .args = { { strlen(edge->name), edge->name },
					   { edge->key, NULL },
					   { edge->span, NULL } } });
}

static struct ktr_span_list *list_of(const struct ktr_batch *batch)
{
	struct ktr_decoder *decoder = ktr_decoder_new();
	struct ktr_span_finder finder;
	struct ktr_span_list *list;
	uint32_t added = 0;

	ck_assert_int_eq(ktr_decoder_load(decoder, batch), 0);
	list = ktr_span_list_new(batch, decoder, KTR_SPAN_FILTERED_IGNORED);
	ktr_span_finder_reset(&finder);
	for (uint32_t i = 0; i < batch->tally.events; i++) {
		struct ktr_span_edge edge;
		struct ktr_event event;

		ktr_decoder_event(decoder, i, &event);
		added += ktr_span_edge_find(&finder, batch->stream.writer,
					    &event, &edge) &&
			 ktr_span_list_add(list, &event, &edge,
					   event.args[2].value,
					   (struct ktr_slice){ 0 }) == 0;
	}
	ck_assert_uint_eq(added, batch->tally.events);
	ktr_decoder_free(decoder);
	return list;
}

/* Sends a ring's next edges as a batch, and never ends it inside a gap. */
static void send_as(const char *origin, uint8_t id, uint32_t ring,
		    uint32_t most, int64_t arrival_ns)
{
	struct ktr_encoder *encoder = ktr_encoder_new();
	struct ktr_stream stream = script_stream(id);
	uint32_t *sent = &world.sent[ring];
	struct ktr_batch *batch;

	stream.writer = world.kernel ? KTR_WRITER_LINUX : KTR_WRITER_PROCESS;
	for (uint32_t count = 0;
	     *sent < world.counts[ring] &&
	     (count < most || world.edges[ring][*sent - 1].is_lost);
	     count++)
		encode(encoder, ring, (*sent)++);
	if (!ktr_encoder_empty(encoder)) {
		ck_assert_int_eq(ktr_encoder_finish(encoder, &batch, &stream,
						    KTR_END_NONE, WALL_NS),
				 0);
		ck_assert_int_eq(ktr_span_pairs_add_list(pairs, origin,
							 list_of(batch),
							 arrival_ns),
				 0);
		ktr_batch_unref(batch);
	}
	ktr_encoder_free(encoder);
}

static void send_ring(uint32_t ring)
{
	send_as("host", 1, ring, STEPS, 0);
}

static void send_shuffled(uint64_t *seed)
{
	for (int i = 0; i < 3 * RINGS; i++)
		send_as("host", 1, suite_random(seed) % RINGS,
			1 + (uint32_t)(suite_random(seed) % 400), 0);
	for (uint32_t ring = RINGS; ring-- > 0;)
		send_ring(ring);
}

/* All threads recurse with key 0, and hand jobs with a few keys around. */
static void simulate_program(uint64_t *seed)
{
	uint32_t stacks[RINGS][DEPTH], depths[RINGS] = { 0 },
				       jobs[KEYS] = { 0 };

	for (int step = 1; step < STEPS; step++) {
		const uint32_t thread = suite_random(seed) % RINGS;
		const uint32_t key = suite_random(seed) % KEYS;
		uint32_t *depth = &depths[thread];

		if (suite_random(seed) % 2 == 0) {
			const uint32_t job =
				act(thread, thread, "job", key, jobs[key]);

			jobs[key] = jobs[key] == 0 ? job : 0;
		} else if (*depth == DEPTH || (*depth > 0 && key % 2 == 0)) {
			act(thread, thread, "walk", 0,
			    stacks[thread][--*depth]);
		} else {
			stacks[thread][(*depth)++] =
				act(thread, thread, "walk", 0, 0);
		}
	}
}

/* Tasks make system calls, and each edge is on any CPU. */
static void simulate_kernel(uint64_t *seed)
{
	uint32_t calls[KEYS] = { 0 };

	world.kernel = true;
	for (int step = 1; step < STEPS; step++) {
		const uint32_t task = suite_random(seed) % KEYS;
		const uint32_t call = act(suite_random(seed) % RINGS, task,
					  "read", task, calls[task]);

		calls[task] = calls[task] == 0 ? call : 0;
	}
}

static void lose(uint32_t ring, uint32_t first, uint32_t count)
{
	for (uint32_t i = first; i < first + count; i++) {
		struct edge *edge = &world.edges[ring][i];

		edge->is_lost = true;
		world.spans[edge->span].start_lost |= !edge->is_stop;
	}
}

/* Every start is reported once, and what is not flagged is true. */
static void check_truth(void)
{
	for (uint32_t i = 1; i <= world.span_count; i++) {
		const struct truth *truth = &world.spans[i];

		world.wrong += truth->reports != !truth->start_lost;
		if (!truth->start_lost && !truth->touched)
			world.wrong += truth->outcome !=
				       (truth->stop != 0 ? KTR_SPAN_FINISHED
							 : KTR_SPAN_OPEN);
	}
	ck_assert_uint_eq(world.wrong, 0);
}

START_TEST(whole_rings_in_any_order_pair_exactly_across_a_clock_step)
{
	uint64_t seed = (uint64_t)_i;

	begin(STEPS, QUEUE_BYTES);
	(_i % 2 == 0 ? simulate_program : simulate_kernel)(&seed);
	world.clock_steps_at = suite_random(&seed) % world.stamp;
	send_shuffled(&seed);
	finish();
	check_truth();
	ck_assert_uint_gt(world.span_count, STEPS / 3);
	ck_assert_uint_eq(world.touched + world.orphans + world.late, 0);
}
END_TEST

START_TEST(a_mismatch_beyond_the_queue_is_counted)
{
	begin(STEPS, 0);
	act(1, 1, "job", 1, act(0, 0, "job", 1, 0));
	act(0, 0, "job", 1, act(1, 1, "job", 1, 0));
	send_ring(0);
	send_ring(1);
	finish();
	/* The first start took the second stop, before ring 1 was seen. */
	ck_assert_uint_eq(world.wrong, 1);
	ck_assert_uint_eq(world.late, 1);
}
END_TEST

START_TEST(late_edges_count_only_where_order_matters)
{
	begin(STEPS, 0);
	world.kernel = _i == 1;
	act(1, 1, "read", 1, act(1, 1, "read", 1, 0));
	act(0, 0, "read", 0, act(0, 0, "read", 0, 0));
	send_ring(0);
	send_ring(1);
	finish();
	check_truth();
	ck_assert_uint_eq(world.late, world.kernel ? 2 : 0);
}
END_TEST

START_TEST(with_gaps_a_span_is_right_or_flagged)
{
	uint64_t seed = (uint64_t)_i;

	begin(STEPS, QUEUE_BYTES);
	(_i % 2 == 0 ? simulate_program : simulate_kernel)(&seed);
	for (int gap = 0; gap < 4; gap++)
		lose(suite_random(&seed) % RINGS,
		     50 + (uint32_t)(suite_random(&seed) % 500),
		     1 + (uint32_t)(suite_random(&seed) % 12));
	send_shuffled(&seed);
	finish();
	check_truth();
	ck_assert_uint_gt(world.touched, 0);
	ck_assert_uint_lt(world.touched, world.span_count / 4);
}
END_TEST

START_TEST(another_threads_gap_leaves_a_threads_own_spans_alone)
{
	uint32_t span;

	begin(STEPS, QUEUE_BYTES);
	act(0, 0, "a", 1, act(0, 0, "a", 1, 0));
	span = act(0, 0, "a", 1, 0);
	for (int i = 0; i < 3; i++)
		act(1, 1, "a", 2, act(1, 1, "a", 2, 0));
	act(0, 0, "a", 1, span);
	/* The first stop and the second start go, and their halves then meet.
	 */
	lose(1, 1, 2);
	send_ring(0);
	send_ring(1);
	finish();
	check_truth();
	ck_assert(world.spans[span + 1].touched);
	ck_assert_uint_eq(world.touched, 1);
}
END_TEST

START_TEST(spans_never_pair_across_streams_or_hosts)
{
	uint32_t span;

	begin(STEPS, QUEUE_BYTES);
	span = act(0, 0, "a", 1, 0);
	act(1, 0, "a", 1, span);
	act(2, 0, "a", 1, span);
	send_as("host", 1, 0, 1, 0);
	send_as("host", 2, 1, 1, 0);
	send_as("other", 1, 2, 1, 0);
	finish();
	ck_assert_int_eq(world.spans[span].outcome, KTR_SPAN_OPEN);
	ck_assert_uint_eq(world.orphans, 2);
}
END_TEST

START_TEST(the_oldest_spans_are_dropped_beyond_the_limit)
{
	begin(100, QUEUE_BYTES);
	for (uint64_t key = 0; key < 103; key++)
		act(0, 0, "a", key, 0);
	act(0, 0, "a", 3, 4);
	send_ring(0);
	finish();
	ck_assert_int_eq(world.spans[3].outcome, KTR_SPAN_DROPPED);
	ck_assert_int_eq(world.spans[4].outcome, KTR_SPAN_FINISHED);
	ck_assert_int_eq(world.spans[5].outcome, KTR_SPAN_OPEN);
}
END_TEST

START_TEST(a_start_that_comes_after_the_queue_has_moved_on_is_no_hang)
{
	begin(STEPS, 0);
	act(1, 1, "a", 1, act(0, 0, "a", 1, 0));
	send_ring(1);
	send_ring(0);
	finish();
	ck_assert_uint_eq(world.orphans, 1);
	ck_assert(world.spans[1].touched);
}
END_TEST

START_TEST(settling_pairs_only_what_had_arrived)
{
	begin(STEPS, QUEUE_BYTES);
	act(0, 0, "a", 1, act(0, 0, "a", 1, 0));
	act(0, 0, "a", 1, act(0, 0, "a", 1, 0));
	send_as("host", 1, 0, 2, 10);
	send_as("host", 1, 0, 2, 20);
	ktr_span_pairs_settle(pairs, 15);
	ck_assert_uint_eq(world.spans[1].reports, 1);
	ck_assert_uint_eq(world.spans[2].reports, 0);
	finish();
	check_truth();
}
END_TEST

/* Describes a tracepoint's event, whose last value is `call`, as an edge. */
static const char *tracepoint_edge(const char *file, const char *call)
{
	static char text[80];
	const struct ktr_site_info site = {
		.file = file,
		.file_bytes = (uint32_t)strlen(file),
		.format = "",
		.nargs = 2,
		.kinds = { KTR_KIND_I64, KTR_KIND_STRING }
	};
	const struct ktr_event event = {
		.site = &site,
		.thread = &(const struct ktr_thread){ .tid = 7 },
		.args = { { 999, NULL }, { strlen(call), call } }
	};
	struct ktr_span_finder finder;
	struct ktr_span_edge edge;

	ktr_span_finder_reset(&finder);
	if (!ktr_span_edge_find(&finder, KTR_WRITER_TRACEFS, &event, &edge))
		return "none";
	snprintf(text, sizeof(text), "%s %.*s %.*s %d",
		 edge.is_stop ? "stop" : "start", (int)edge.group.bytes,
		 edge.group.at, (int)edge.name.bytes, edge.name.at,
		 (int)edge.key);
	return text;
}

START_TEST(tracepoints_of_system_calls_are_edges)
{
	ck_assert_str_eq(tracepoint_edge("syscalls:sys_enter_read", ""),
			 "start syscall read 7");
	ck_assert_str_eq(tracepoint_edge("syscalls:sys_exit_read", ""),
			 "stop syscall read 7");
	ck_assert_str_eq(tracepoint_edge("raw_syscalls:sys_enter", "read"),
			 "start raw_syscall read 7");
	ck_assert_str_eq(tracepoint_edge("raw_syscalls:sys_exit", ""),
			 "stop raw_syscall #999 7");
	ck_assert_str_eq(tracepoint_edge("raw_syscalls:sys_enter", "exit"),
			 "none");
	ck_assert_str_eq(tracepoint_edge("syscalls:sys_enter_exit_group", ""),
			 "none");
	ck_assert_str_eq(tracepoint_edge("sched:sched_switch", ""), "none");
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_loop_test(
		tests,
		whole_rings_in_any_order_pair_exactly_across_a_clock_step, 1,
		7);
	tcase_add_loop_test(tests, with_gaps_a_span_is_right_or_flagged, 1, 31);
	tcase_add_test(tests,
		       another_threads_gap_leaves_a_threads_own_spans_alone);
	tcase_add_test(tests, spans_never_pair_across_streams_or_hosts);
	tcase_add_test(tests, the_oldest_spans_are_dropped_beyond_the_limit);
	tcase_add_test(
		tests,
		a_start_that_comes_after_the_queue_has_moved_on_is_no_hang);
	tcase_add_test(tests, a_mismatch_beyond_the_queue_is_counted);
	tcase_add_loop_test(tests, late_edges_count_only_where_order_matters, 0,
			    2);
	tcase_add_test(tests, settling_pairs_only_what_had_arrived);
	tcase_add_test(tests, tracepoints_of_system_calls_are_edges);
}
