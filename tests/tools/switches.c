/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * switches BOOT: writes the frame of a batch that could have come from tracefs
 * in the boot with this number. Each line of the input is an event, and each
 * CPU's lines come before the next one's. A thread is named after its tid.
 *
 *	CPU MICROSECONDS switch TID STATE NEXT_TID
 *	CPU MICROSECONDS wake TID WOKEN_TID
 *	CPU MICROSECONDS work TID
 *	CPU MICROSECONDS gap
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <ktr/class.h>

#include "proto/format/encoder.h"

#define START_NS 1700000000000000000
#define PRIORITY 120
#define TEXT(field, literal) \
	.field = (literal), .field##_bytes = sizeof(literal) - 1

static const struct ktr_site_info sched_switch = {
	.classes = KTR_SCHED,
	TEXT(file, "sched:sched_switch"),
	TEXT(format, "sched_switch: %s %d %d ==> %s %d %d, %lld"),
	TEXT(names, "prev_comm,prev_pid,prev_prio,next_comm,next_pid,next_prio,"
		    "prev_state"),
	.nargs = 7,
	.kinds = { KTR_KIND_STRING, KTR_KIND_I32, KTR_KIND_I32, KTR_KIND_STRING,
		   KTR_KIND_I32, KTR_KIND_I32, KTR_KIND_I64 },
};

static const struct ktr_site_info sched_waking = {
	.classes = KTR_SCHED,
	TEXT(file, "sched:sched_waking"),
	TEXT(format, "sched_waking: %s %d %d"),
	TEXT(names, "comm,pid,prio"),
	.nargs = 3,
	.kinds = { KTR_KIND_STRING, KTR_KIND_I32, KTR_KIND_I32 },
};

static const struct ktr_site_info work = { TEXT(file, "test:work"),
					   TEXT(format, "work") };

static uint32_t take_number(char **text)
{
	return (uint32_t)strtoul(*text, text, 0);
}

static void set_thread(struct ktr_arg args[3], char comm[KTR_COMM_BYTES],
		       uint32_t tid)
{
	args[0].value = (uint64_t)snprintf(comm, KTR_COMM_BYTES, "t%u", tid);
	args[0].text = comm;
	args[1].value = tid;
	args[2].value = PRIORITY;
}

static void add_line(struct ktr_encoder *encoder, char *line)
{
	static const struct ktr_anchor anchor = { 0, START_NS, 1ULL << 32 };
	static uint64_t next_seq[KTR_RINGS_MAX];
	struct ktr_thread thread = { 0 };
	struct ktr_event event = { .thread = &thread, .anchor = &anchor };
	struct ktr_run run = { .ring = take_number(&line) % KTR_RINGS_MAX };
	char other[KTR_COMM_BYTES];
	const char *verb;

	event.cpu = event.ring = run.ring;
	event.stamp = 1000ULL * take_number(&line);
	event.seq = run.first_seq = run.end_seq = next_seq[run.ring]++;
	verb = line + 1;
	line += 1 + strcspn(verb, " ");
	if (strncmp(verb, "gap", 3) == 0) {
		run.end_seq++;
		run.loss = KTR_LOSS_OVERWRITTEN;
		run.loss_ns = START_NS + (int64_t)event.stamp;
		ktr_encoder_add_run(encoder, &run);
		return;
	}
	thread.tid = thread.pid = take_number(&line);
	set_thread(event.args, thread.comm, thread.pid);
	event.site = &work;
	if (strncmp(verb, "switch", 6) == 0) {
		event.site = &sched_switch;
		event.args[6].value = take_number(&line);
		set_thread(event.args + 3, other, take_number(&line));
	} else if (strncmp(verb, "wake", 4) == 0) {
		event.site = &sched_waking;
		set_thread(event.args, other, take_number(&line));
	}
	ktr_encoder_add_run(encoder, &run);
	ktr_encoder_add_event(encoder, &event);
}

int main(int argc, char **argv)
{
	struct ktr_stream stream = { .writer = KTR_WRITER_TRACEFS,
				     .entries = 1024,
				     .word_bytes = 8,
				     .promises = KTR_PROMISE_ALL };
	struct ktr_encoder *encoder = ktr_encoder_new();
	struct ktr_batch *batch;
	char line[128];

	if (argc != 2 || encoder == NULL)
		errx(2, "usage: switches BOOT");
	stream.id[0] = stream.boot_id[0] = (uint8_t)take_number(&argv[1]);
	while (fgets(line, sizeof(line), stdin) != NULL)
		add_line(encoder, line);
	if (ktr_encoder_finish(encoder, &batch, &stream, KTR_END_CLEAN, 0) != 0)
		errx(1, "cannot make the batch");
	if (fwrite(batch->frame, batch->frame_bytes, 1, stdout) != 1)
		err(1, "output");
	ktr_batch_unref(batch);
	ktr_encoder_free(encoder);
	return fflush(stdout) != 0;
}
