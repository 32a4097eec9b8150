/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes good inputs for the fuzzers to start from, under ./TARGET/. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "kernel/core/alq.h"
#include "kernel/core/site_list.h"
#include "kernel/user/site_index.h"
#include "proto/format/compact.h"
#include "proto/format/encoder.h"
#include "proto/net/command.h"
#include "proto/net/wire.h"
#include "proto/query/request.h"
#include "proto/ring/scan.h"
#include "proto/store/segment_writer.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/questions.h"

#define SITES_OFFSET 1024
#define BLOCKS 4

static uint64_t image_words[(1 + BLOCKS) * KTR_BLOCK_WORDS];
static struct ktr_scan scan;

static const char *const formats[] = {
	"%d %u %p %s",	    "%5.2f %-*d %.*s", "%#llx %c %%%s %zu",
	"%2$s %1$d %ls %m", "%b %6D %y",       "none",
};

static void seed(const char *target, const void *data, size_t bytes)
{
	static unsigned int count;
	char path[64];
	FILE *file;

	(void)mkdir(target, 0777);
	(void)snprintf(path, sizeof(path), "%s/seed-%u", target, count++);
	file = fopen(path, "w");
	fuzz_require(file != NULL && fwrite(data, 1, bytes, file) == bytes &&
		     fclose(file) == 0);
}

/* A stack with a frame of each form. */
static void record_stack(struct ktr_ring *ring, struct ktr_site_table *sites,
			 uint64_t stamp)
{
	const struct ktr_site_key key = { 1, "seed.c",	     "backtrace", 2,
					  1, KTR_TYPE_STACK, { NULL, 0 } };
	struct ktr_stack_frame frames[] = {
		{ 0x1010, ktr_site_intern_region(sites, KTR_ENTRY_FUNCTION,
						 0x1000, "parse", "module") },
		{ 0x2020, ktr_site_intern_region(sites, KTR_ENTRY_OBJECT,
						 0x2000, "seed.so", "5eed") |
				  KTR_FRAME_RETURN },
		{ 0x3030, 0 },
	};
	const struct ktr_stack stack = { frames, 3, true };
	struct ktr_record record = { .args = &(uint64_t){ (uintptr_t)&stack },
				     .stamp = stamp,
				     .nargs = 1 };
	uint32_t words;

	fuzz_require(ktr_site_intern(sites, &key, &record.plan));
	words = ktr_record_measure(&record);
	ktr_record_write(ktr_ring_reserve(ring, words), &record, words);
	ktr_ring_commit(ring, words);
}

/* A ring file, but with its parts close together. */
static void image_make(uint32_t events)
{
	static const uint32_t text[64] = { 't' };
	struct ktr_image *image = memset(image_words, 0, sizeof(image_words));
	uint32_t slots[64] = { 0 };
	struct ktr_site_table sites = { (uint8_t *)image + SITES_OFFSET,
					&image->sites_used,
					KTR_BLOCK_BYTES - SITES_OFFSET,
					slots,
					64,
					KTR_DIALECT_LIBC,
					NULL };
	struct ktr_ring ring;

	*image = (struct ktr_image){ .magic = KTR_IMAGE_MAGIC,
				     .version = KTR_ABI_VERSION,
				     .writer = KTR_WRITER_PROCESS,
				     .word_bytes = 8,
				     .promises = KTR_PROMISE_ALL,
				     .id = { (uint8_t)events },
				     .entries = 100,
				     .rings_offset = sizeof(*image),
				     .sites_offset = SITES_OFFSET,
				     .sites_bytes = sites.capacity,
				     .ring_count = 1,
				     .drops = { { .count = events % 2 } } };
	ktr_ring_init(&ring, (struct ktr_ring_state *)(image + 1),
		      &(struct ktr_ring_storage){ image_words + KTR_BLOCK_WORDS,
						  KTR_BLOCK_BYTES, BLOCKS },
		      0);
	ktr_ring_set_anchor(&ring,
			    &(struct ktr_anchor){ 0, 1000000, 1ULL << 32 });
	for (uint32_t i = 0; i < events; i++) {
		const struct ktr_site_key key = { 1ULL << i % 3,
						  "seed.c",
						  formats[i % 3],
						  1,
						  4 + i % 3 % 2,
						  0,
						  { "cache,db-2", i % 3 * 5 } };
		uint64_t args[KTR_ARGS_MAX] = { i, 3, 5, 7, 9 };
		struct ktr_record record = { .args = args,
					     .stamp = 10 + 7 * i,
					     .nargs = key.nargs,
					     .cpu = i / 50 };
		uint32_t words;

		fuzz_require(ktr_site_intern(&sites, &key, &record.plan));
		for (uint32_t arg = 0; arg < key.nargs; arg++)
			if ((record.plan.handle & KTR_HANDLE_TEXT(arg)) != 0)
				args[arg] = (uintptr_t)text;
		words = ktr_record_measure(&record);
		ktr_record_write(ktr_ring_reserve(&ring, words), &record,
				 words);
		ktr_ring_commit(&ring, words);
		if (i % 40 == 1)
			record_stack(&ring, &sites, record.stamp);
	}
}

/* Two records, of which the second refers to what the first defines. */
static void seed_compact(const struct ktr_batch *batch)
{
	static uint8_t records[2 * KTR_COMPACT_RECORD_MAX];
	struct ktr_compact *compact = ktr_compact_new();
	size_t bytes = ktr_compact_write(compact, batch, records);

	bytes += ktr_compact_write(compact, batch, records + bytes);
	seed("compact", records, bytes);
	ktr_compact_free(compact);
}

/* The batch twice, so that the second record refers to the first. */
static void seed_wire(const struct ktr_batch *batch)
{
	static uint8_t record[KTR_COMPACT_RECORD_MAX];
	static uint8_t frames[2 * (KTR_WIRE_HEADER_MAX + sizeof(record))];
	struct ktr_compact *context = ktr_compact_new();
	uint8_t *end = frames;

	for (int i = 0; i < 2 && context != NULL; i++) {
		const size_t bytes = ktr_compact_write(context, batch, record);

		end += ktr_wire_header(end, KTR_WIRE_RECORD, bytes);
		end = mempcpy(end, record, bytes);
	}
	seed("frame", frames, (size_t)(end - frames));
	ktr_compact_free(context);
}

/* The batch in two Parts, and a Progress between them. */
static void seed_parts(const struct ktr_batch *batch)
{
	const size_t half = batch->frame_bytes / 2;
	Ktr__Pb__Part front = KTR__PB__PART__INIT, back = KTR__PB__PART__INIT;
	Ktr__Pb__Progress progress = KTR__PB__PROGRESS__INIT;
	const ProtobufCMessage *const messages[] = { &front.base,
						     &progress.base,
						     &back.base };
	uint8_t *frames = malloc(batch->frame_bytes + 128), *end = frames;

	front.data = (ProtobufCBinaryData){ half, (uint8_t *)batch->frame };
	back.data = (ProtobufCBinaryData){ batch->frame_bytes - half,
					   front.data.data + half };
	progress.bytes = progress.unconfirmed = half;
	progress.sent_ns = 1;
	for (size_t i = 0; i < 3 && frames != NULL; i++) {
		end += ktr_wire_header(
			end, ktr_message_type(messages[i]),
			protobuf_c_message_get_packed_size(messages[i]));
		end += protobuf_c_message_pack(messages[i], end);
	}
	if (frames != NULL)
		seed("frame", frames, (size_t)(end - frames));
	free(frames);
}

/* A message in a frame, after a batch unless that is NULL. */
static void seed_message(const struct ktr_batch *batch,
			 const ProtobufCMessage *message)
{
	const size_t before = batch != NULL ? batch->frame_bytes : 0;
	const size_t bytes = protobuf_c_message_get_packed_size(message);
	uint8_t *frames = malloc(before + KTR_WIRE_HEADER_MAX + bytes), *end;

	if (frames == NULL)
		abort();
	end = batch != NULL ? mempcpy(frames, batch->frame, before) : frames;
	end += ktr_wire_header(end, ktr_message_type(message), bytes);
	end += protobuf_c_message_pack(message, end);
	seed("frame", frames, (size_t)(end - frames));
	free(frames);
}

/* The words are a name, then keys and values, and then a NULL. */
static void seed_question(struct ktr_batch *batch, const char *const *words)
{
	Ktr__Pb__Query query = KTR__PB__QUERY__INIT;
	Ktr__Pb__Question question = KTR__PB__QUESTION__INIT;
	Ktr__Pb__Answer piece = KTR__PB__ANSWER__INIT;
	struct ktr_term_list terms = { .count = 0 };
	struct ktr_batch_queue batches = { 0 };
	struct ktr_answer answer = { 0 };

	question.name = (char *)*words++;
	for (; *words != NULL; words += 2)
		ktr_term_list_add(&terms, words[0], words[1]);
	question.terms = terms.list;
	question.n_terms = terms.count;
	query.question = &question;
	seed_message(batch, &query.base);
	(void)ktr_batch_queue_add(&batches, "host", ktr_batch_ref(batch));
	fuzz_ask(&query, &batches, &answer);
	fuzz_require(answer.bytes > 0);
	piece.data = (ProtobufCBinaryData){ answer.bytes, answer.data };
	piece.last = true;
	seed_message(NULL, &piece.base);
	free(answer.data);
}

static int seed_batch(void *segment, struct ktr_batch *batch)
{
	seed_compact(batch);
	seed_wire(batch);
	seed_parts(batch);
	if (batch->tally.events <= 40) {
		seed_question(batch,
			      (const char *const[]){ "stats", "by", "site,arg1",
						     "of", "arg0", "every",
						     "1s", "hist", "", NULL });
		seed_question(batch,
			      (const char *const[]){ "spans", "from", "%", "to",
						     "none", "slowest", "3",
						     "hist", "", NULL });
	}
	seed("frame", batch->frame, batch->frame_bytes);
	seed("batch", batch->frame + KTR_FRAME_HEADER_BYTES,
	     batch->frame_bytes - KTR_FRAME_HEADER_BYTES);
	/* A frame of several records. Readers drop the second as a repeat. */
	return ktr_segment_write(segment,
				 (struct ktr_batch *[]){ batch, batch },
				 &(size_t){ 2 }, NULL);
}

/* Events that no ring holds: with many values, names and long text. */
static void seed_tracepoint(uint32_t events, struct ktr_segment_writer *segment)
{
	static const char format[] = "b: %32$d %7$s %1$x",
			  names[] = "a,,c_1,d,e,f,g";
	static const char text[300] = "text";
	static const struct ktr_thread thread = { .tid = 1 };
	static const struct ktr_anchor anchor = { .scale = 1ULL << 32 };
	const struct ktr_stream stream = { .id = { (uint8_t)events, 1 },
					   .writer = KTR_WRITER_TRACEFS };
	const struct ktr_site_info site = {
		.file = "a:b",
		.file_bytes = 3,
		.format = format,
		.format_bytes = sizeof(format) - 1,
		.names = names,
		.names_bytes = sizeof(names) - 1,
		.own_classes = { "cache,db-2", 10 },
		.nargs = KTR_VALUES_MAX,
		.kinds = { [2] = KTR_KIND_BYTES, [6] = KTR_KIND_STRING },
	};
	struct ktr_event event = {
		.site = &site,
		.thread = &thread,
		.anchor = &anchor,
		.args = { [2] = { 4, text }, [6] = { sizeof(text), text } },
	};
	struct ktr_encoder *encoder = ktr_encoder_new();
	struct ktr_batch *batch;

	ktr_encoder_add_run(encoder, &(struct ktr_run){ 0 });
	for (; event.seq < events; event.seq++) {
		event.args[KTR_VALUES_MAX - 1].value = event.stamp =
			7 * event.seq;
		ktr_encoder_add_event(encoder, &event);
	}
	fuzz_require(ktr_encoder_finish(encoder, &batch, &stream, KTR_END_NONE,
					0) == 0 &&
		     seed_batch(segment, batch) == 0);
	ktr_batch_unref(batch);
	ktr_encoder_free(encoder);
}

static bool seed_page(struct ktr_alq *alq, const void *page, size_t bytes)
{
	(void)alq;
	seed("alq", page, bytes);
	return true;
}

static const struct ktr_site_info *page_site(struct ktr_alq *alq, uint32_t id)
{
	(void)alq;
	return ktr_image_site(&scan.image, id);
}

static void seed_image(uint32_t events, struct ktr_segment_writer *segment)
{
	static struct ktr_alq alq = { .append = seed_page, .site = page_site };
	static struct ktr_scan_tools tools;
	const struct ktr_drain_sink sink = { .batch = seed_batch,
					     .context = segment };

	image_make(events);
	seed("ring", image_words,
	     events < 50 ? 2 * KTR_BLOCK_BYTES : sizeof(image_words));
	scan = (struct ktr_scan){ 0 };
	tools = (struct ktr_scan_tools){ .encoder = ktr_encoder_new(),
					 .sink = &sink };
	fuzz_require(ktr_image_open(&scan.image,
				    open(fuzz_file((const uint8_t *)image_words,
						   sizeof(image_words)),
					 O_RDONLY),
				    "seed", NULL) == 0);
	ktr_scan_start(&scan, NULL);
	fuzz_require(ktr_image_refresh(&scan.image) == 0 &&
		     ktr_scan_read(&scan, &tools, BLOCKS) == 0 &&
		     ktr_scan_end(&scan, &tools) == 0);
	ktr_alq_select(&alq, &scan.image.header, "seed");
	(void)ktr_alq_write_block(&alq, 0, image_words + KTR_BLOCK_WORDS,
				  scan.image.states[0].head, 0);
	(void)ktr_alq_write_refusals(&alq, &scan.image.header.drops[0], 0);
	ktr_scan_stop(&scan);
	ktr_encoder_free(tools.encoder);
	tools.sink = NULL;
}

static void seed_texts(void)
{
	static const char *const values[] = {
		"lock,intr",
		"(KTR_LOCK|KTR_INTR)",
		"all,-sched",
		"all,-cache,-own:io,db-2",
		"0x1208",
		"3,0,f",
		"cpus:0-3,8",
		"64MiB",
		"1h30m",
		"2026-12-25T14:03:07.25+01:00",
		"14:03,5s",
		"[::1]:7871",
		"arg0>5 && arg1==\"a\"",
		"prev_pid==1 && arg31<2",
		"!(fields.comm=='a b' || (cpu>1.5)) && !!message!=x",
		"web*, a b",
		"sched:*",
		"^a(b|c)+[0-9]{2}",
		"/a/b.c:12"
	};
	static const char config[] =
		"\xef\xbb\xbfsource = none\r\nMask = \"lock, intr\" ; "
		"why\nmax-size=4G\ntls = t\nlisten = *:1\n"
		"[store]\nclass = all\n[forward a.example:7900]\nwhere = "
		"arg2>5\n[peer g*]\nrole = relay\norigins = w*, d\nhosts = "
		"w[!1], d?\n[user "
		"root]\nrole = reader\n[trigger t]\ngrep = x\nbefore = "
		"1s\nfreeze = yes\n"
		"[forward nats://a,b:1/x]\nshards = 2\nsend = windows\n[source "
		"nats://a]\nhost = w*\n";
	static const char kernel_log[] =
		"3,0,10,-,caller=T4;Oops: a\\x0ab\n SUBSYSTEM=pci\n DEVICE=+p\n"
		"6,5,20,c;Out of memory: Killed process 7 (a)\n"
		"---<<BOOT>>---\n<3>[1.000000][ T1] panic: a\n";
	static const char remains[] =
		"Panic#1 Part1\n<0>[    1.000002] a\n<0>[    1.000002] a\n"
		"              sh-8       [001] d..1.     1.500000: console: "
		"b\n c\n";
	static const char *const dumps[] = {
		"$ ktrdump -ct\r\nindex  cpu timestamp        trace\r\n------ "
		"--- ---------------- ----- \r\n"
		"     1   0       4000000200 KTRGRAPH group:\"thread\", "
		"id:\"t\", state:\"s\", attributes: prio:4\r\n     0   1       "
		"4000000100 one\r\n",
		">      7 /usr/src/sys/a.c:12                      "
		"0xfffff80000001000 seven\n> --- lost 3 events (overwritten) "
		"of kernel ---\n>      3 /usr/src/sys/a.c:12                   "
		"   0xfffff80000001000 three\n> wrapped\n"
	};
	char line[128];

	for (size_t i = 0; i < sizeof(values) / sizeof(values[0]); i++)
		seed("mask", values[i], strlen(values[i]));
	for (size_t i = 0; i < sizeof(formats) / sizeof(formats[0]); i++)
		seed("format", line,
		     (size_t)snprintf(line, sizeof(line), "1%47s%s", "",
				      formats[i]));
	seed("config", config, strlen(config));
	seed("remains", remains, strlen(remains));
	seed("log", kernel_log, strlen(kernel_log));
	for (size_t i = 0; i < sizeof(dumps) / sizeof(dumps[0]); i++)
		seed("dump", dumps[i], strlen(dumps[i]));
	for (int type = KTR_FRAME_HELLO; type < KTR_FRAME_MESSAGES_END;
	     type++) {
		uint8_t frame[] = "twenty bytes of head\x08\x01\x12\x01x";

		ktr_frame_seal(frame, (uint16_t)type, 0,
			       sizeof(frame) - 1 - KTR_FRAME_HEADER_BYTES);
		seed("frame", frame, sizeof(frame) - 1);
	}
}

/* The forms that fuzz_sites.c takes, each after its number. */
static void seed_sites(void)
{
	static struct ktr_site site = { .classes = KTR_NET,
					.file = "net/tcp.c",
					.format = "fd=%d",
					.line = 12 };
	static uint8_t data[1 + sizeof(struct ktr_site_index) + 256];
	uint8_t *const list = data + 1 + sizeof(struct ktr_site_index);
	struct ktr_site_packer packer = { .to = list, .capacity = 256 };
	struct ktr_site_index index = { .child_count = 2,
					.has_own_mask = 1,
					.first = { .objects = { 1 },
						   .pid = 7 } };
	Ktr__Pb__Selector selector = KTR__PB__SELECTOR__INIT;
	Ktr__Pb__Rule rule = KTR__PB__RULE__INIT, *rules = &rule;
	Ktr__Pb__Switch request = KTR__PB__SWITCH__INIT;
	Ktr__Pb__Site listed = KTR__PB__SITE__INIT, *sites = &listed;
	Ktr__Pb__Sites question = KTR__PB__SITES__INIT;
	Ktr__Pb__SiteList answer = KTR__PB__SITE_LIST__INIT;
	const ProtobufCMessage *const messages[] = { &request.base,
						     &question.base,
						     &answer.base };

	ktr_site_pack(&packer, &site);
	index.objects[0].offset = KTR_INDEX_OFFSET + sizeof(index);
	index.objects[0].bytes = (uint32_t)packer.bytes;
	memcpy(data + 1, &index, sizeof(index));
	seed("sites", data, sizeof(data));
	list[-1] = 1;
	seed("sites", list - 1, 1 + packer.bytes);
	selector.file = listed.file = (char *)"*.c";
	selector.classes = listed.classes = (char *)"net,cache";
	selector.line = selector.pid = listed.rule = 1;
	rule.selector = question.selector = &selector;
	rule.action = KTR__PB__RULE__ACTION__ENABLE;
	rule.duration_ns = rule.tag = 1000000000;
	request.rule = &rule;
	question.after = &listed;
	answer.sites = &sites;
	answer.rules = &rules;
	answer.n_sites = answer.n_rules = 1;
	for (size_t i = 0; i < 3; i++) {
		data[0] = (uint8_t)(2 + i);
		seed("sites", data,
		     1 + protobuf_c_message_pack(messages[i], data + 1));
	}
}

/* Two reports, or pages, whose one host has every field. */
static void seed_hosts(void)
{
	Ktr__Pb__HostFacts facts = KTR__PB__HOST_FACTS__INIT;
	Ktr__Pb__HostEnd end = KTR__PB__HOST_END__INIT;
	Ktr__Pb__Host host = KTR__PB__HOST__INIT, *list = &host;
	Ktr__Pb__Hosts message = KTR__PB__HOSTS__INIT;
	uint8_t frames[1024], *at = frames;

	facts.release = "0.1.0-rc1+local";
	facts.mask = facts.rules_text = facts.trouble = "net,\"lock\\ \033[2J";
	facts.rules = end.cause = end.pid = host.hops = 3;
	facts.behind = host.connected = true;
	facts.backlog_bytes = host.lost = host.events_per_second = 999999;
	host.expiry_s = host.silent_ms = host.unknown_gaps = 9000;
	host.seen_ns = host.lost_ns = end.noticed_ns = 1000000000;
	host.name = end.comm = "web1.example.org";
	host.via = "relay";
	host.facts = message.own = &facts;
	host.end = &end;
	message.hosts = &list;
	message.n_hosts = 1;
	message.now_ns = 4000000000;
	for (int i = 0; i < 2; i++) {
		at += ktr_wire_header(
			at, KTR_FRAME_HOSTS,
			ktr__pb__hosts__get_packed_size(&message));
		at += ktr__pb__hosts__pack(&message, at);
		seed("hosts", frames, (size_t)(at - frames));
		host.connected = false;
		message.restart = end.lost = true;
	}
}

/* Appends a message in a short frame, and returns the new end. */
static uint8_t *add_frame(uint8_t *end, const ProtobufCMessage *message)
{
	end += ktr_wire_header(end, ktr_message_type(message),
			       protobuf_c_message_get_packed_size(message));
	return end + protobuf_c_message_pack(message, end);
}

/*
 * For the daemon, a request for its own host and for a sender, who answers. For
 * ktrctl, a list of two hosts, of which the first answers and the second fails.
 */
static void seed_command(const ProtobufCMessage *request,
			 const ProtobufCMessage *answer)
{
	Ktr__Pb__Command command = KTR__PB__COMMAND__INIT;
	Ktr__Pb__CommandResult done = KTR__PB__COMMAND_RESULT__INIT,
			       refused = KTR__PB__COMMAND_RESULT__INIT;
	Ktr__Pb__Host first = KTR__PB__HOST__INIT, second = KTR__PB__HOST__INIT;
	Ktr__Pb__Hosts hosts = KTR__PB__HOSTS__INIT;
	uint8_t frames[2048], *end;

	command.id = done.id = 1;
	command.caller = "alice";
	command.type = ktr_message_type(request);
	done.outcome = KTR_OUTCOME(DONE);
	refused.id = 2;
	refused.outcome = KTR_OUTCOME(UNWILLING);
	refused.reason = ktr_message_text("no\033[2J");
	fuzz_require(ktr_command_pack(request, &command.request) == 0 &&
		     ktr_command_pack(answer, &done.answer) == 0);
	command.host = first.name = "own";
	end = add_frame(frames, &command.base);
	command.host = second.name = "web";
	end = add_frame(end, &command.base);
	end = add_frame(add_frame(end, &refused.base), &done.base);
	seed("command", frames, (size_t)(end - frames));
	hosts.hosts = (Ktr__Pb__Host *[]){ &first, &second };
	hosts.n_hosts = 2;
	end = add_frame(add_frame(frames, &hosts.base), &refused.base);
	end = add_frame(add_frame(end, &done.base), &done.base);
	seed("fleet", frames, (size_t)(end - frames));
	free(command.request.data);
	free(done.answer.data);
}

static void seed_tunes(void)
{
	static char *const settings[][2] = { { "mask", "gen,cache" },
					     { "cpumask", "all" },
					     { "alq_file", "/dev/null" },
					     { "alq_enable", "1" } };
	Ktr__Pb__Tune tune = KTR__PB__TUNE__INIT;
	Ktr__Pb__Tunable tunable = KTR__PB__TUNABLE__INIT, *list = &tunable;
	Ktr__Pb__Tuned tuned = KTR__PB__TUNED__INIT;

	tune.set = true;
	tunable.source = tunable.old_value = "\033[2J";
	tuned.tunables = &list;
	tuned.n_tunables = 1;
	for (size_t i = 0; i < sizeof(settings) / sizeof(*settings); i++) {
		tune.name = tunable.name = settings[i][0];
		tune.value = tunable.value = settings[i][1];
		seed_command(&tune.base, &tuned.base);
	}
}

static void seed_switches(void)
{
	Ktr__Pb__Selector selector = KTR__PB__SELECTOR__INIT;
	Ktr__Pb__Rule rule = KTR__PB__RULE__INIT, *rules = &rule;
	Ktr__Pb__Site site = KTR__PB__SITE__INIT, *sites = &site;
	Ktr__Pb__Switch change = KTR__PB__SWITCH__INIT;
	Ktr__Pb__Sites request = KTR__PB__SITES__INIT;
	Ktr__Pb__SiteList list = KTR__PB__SITE_LIST__INIT;

	selector.file = site.file = site.format = "a\033*.c";
	selector.classes = site.classes = "gen,cache";
	selector.line = site.line = site.rule = 1;
	rule.action = KTR__PB__RULE__ACTION__ENABLE;
	rule.selector = request.selector = &selector;
	rule.duration_ns = 1000000000;
	change.rule = &rule;
	list.sites = &sites;
	list.rules = &rules;
	list.notes = &site.format;
	list.count = list.n_sites = list.n_rules = list.n_notes = 1;
	seed_command(&change.base, &list.base);
	request.after = &site;
	list.more = true;
	seed_command(&request.base, &list.base);
}

int main(void)
{
	static const uint32_t sizes[] = { 1, 3, 40, 400 };

	seed_texts();
	seed_tunes();
	seed_switches();
	seed_hosts();
	seed_sites();
	(void)mkdir("segment", 0777);
	for (size_t i = 0; i < 4; i++) {
		struct ktr_segment_writer *segment;
		char path[32];

		(void)snprintf(path, sizeof(path), "segment/seed-%zu", i);
		(void)remove(path);
		fuzz_require(ktr_segment_create(&segment, path, "seed", NULL,
						NULL) == 0);
		seed_tracepoint(1 + 30 * (uint32_t)i, segment);
		for (size_t j = 0; j <= i; j++) {
			seed_image(sizes[j], segment);
			fuzz_require(ktr_segment_mark(segment, segment->bytes,
						      NULL) == 0);
			ktr_segment_note_lead(segment,
					      j == 1 ? KTR_TIME_MAX_NS : 0);
			segment->summary_due = 0;
		}
		fuzz_require(i == 1 || ktr_segment_finish(segment, NULL) == 0);
		ktr_segment_writer_free(segment);
	}
	return 0;
}
