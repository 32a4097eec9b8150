/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * frames WORD...: writes what a peer might send to a ktrd, rightly or not.
 *
 *	sender, reader	a Hello with that purpose
 *	origin=NAME	an Origin
 *	ahead=NAME	an Origin of batches that are sent ahead
 *	part=TEXT	a Part with these bytes
 *	streams=N	N ended streams, each with one lost event
 *	parted		one of those, in a Part
 *	unended		a stream with two lost events and no end
 *	hosts=N		one of those for each of N origins
 *	facts=TEXT	a report of its own, in which each text is this
 *	relayed=NAME	a report that this host is connected
 *	fleet=N		one of those for each of N hosts
 *	payload=N	a batch that claims to unpack to N bytes
 *	frame=N		only the header of a frame with a body of N bytes
 *	tune=PATH	a request to set alq_file
 *	set=NAME=VALUE	a request to set that tunable
 *	log, query, status	that request
 *	to=HOST		later requests go in Commands for that host
 *	result=ID:TEXT	a CommandResult which says that the mask is TEXT
 *	welcome		a Welcome
 *	end		no frame at all, so that the daemon closes
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ktr.pb-c.h"
#include "proto/format/bytes.h"
#include "proto/net/command.h"

static char *commanded_host;

static void put_bytes(const void *data, size_t bytes)
{
	if (fwrite(data, 1, bytes, stdout) != bytes)
		err(1, "output");
}

static void put_as(uint16_t type, const ProtobufCMessage *message)
{
	uint8_t *frame;
	size_t bytes;

	if (ktr_frame_pack(&frame, &bytes, type, 0, message) != 0)
		errx(1, "cannot pack a frame");
	put_bytes(frame, bytes);
	free(frame);
}

static void put(const ProtobufCMessage *message)
{
	Ktr__Pb__Command command = KTR__PB__COMMAND__INIT;

	if (commanded_host == NULL) {
		put_as(ktr_message_type(message), message);
		return;
	}
	command.id = 1;
	command.host = commanded_host;
	command.caller = "mallory\n";
	command.type = ktr_message_type(message);
	if (ktr_command_pack(message, &command.request) != 0)
		errx(1, "cannot pack a request");
	put_as(KTR_FRAME_COMMAND, &command.base);
	free(command.request.data);
}

static void put_result(char *value)
{
	Ktr__Pb__CommandResult result = KTR__PB__COMMAND_RESULT__INIT;
	Ktr__Pb__Tunable mask = KTR__PB__TUNABLE__INIT, *list = &mask;
	Ktr__Pb__Tuned tuned = KTR__PB__TUNED__INIT;

	result.id = strtoull(value, &mask.value, 10);
	result.outcome = KTR_OUTCOME(DONE);
	mask.name = "mask";
	mask.value += *mask.value == ':';
	tuned.tunables = &list;
	tuned.n_tunables = 1;
	if (ktr_command_pack(&tuned.base, &result.answer) != 0)
		errx(1, "cannot pack an answer");
	put(&result.base);
	free(result.answer.data);
}

static void put_welcome(void)
{
	Ktr__Pb__Welcome welcome = KTR__PB__WELCOME__INIT;

	welcome.version = KTR_PROTOCOL_VERSION;
	put(&welcome.base);
}

static void put_hello(Ktr__Pb__Hello__Purpose purpose)
{
	static uint8_t instance[KTR_ID_BYTES] = "frames";
	Ktr__Pb__Hello hello = KTR__PB__HELLO__INIT;

	hello.version = KTR_PROTOCOL_VERSION;
	hello.purpose = purpose;
	hello.instance_id = (ProtobufCBinaryData){ KTR_ID_BYTES, instance };
	put(&hello.base);
}

static void put_origin(char *name, bool ahead)
{
	Ktr__Pb__Origin origin = KTR__PB__ORIGIN__INIT;

	origin.name = name;
	origin.ahead = ahead;
	put(&origin.base);
}

static void put_part(const char *text)
{
	Ktr__Pb__Part part = KTR__PB__PART__INIT;

	part.data = ktr_message_text(text);
	put(&part.base);
}

static void put_in_part(const Ktr__Pb__Batch *batch)
{
	Ktr__Pb__Part part = KTR__PB__PART__INIT;

	if (ktr_frame_pack(&part.data.data, &part.data.len, KTR_FRAME_BATCH, 0,
			   &batch->base) != 0)
		errx(1, "cannot pack a frame");
	put(&part.base);
	free(part.data.data);
}

enum stream_form {
	STREAM_PLAIN,
	STREAM_PARTED,
	STREAM_UNENDED,
};

/* A new stream, whose events are lost unless there is a payload. */
static void put_stream(uint32_t payload_bytes, enum stream_form form)
{
	static uint64_t id[KTR_ID_BYTES / sizeof(uint64_t)];
	Ktr__Pb__Stream stream = KTR__PB__STREAM__INIT;
	Ktr__Pb__Run run = KTR__PB__RUN__INIT, *runs = &run;
	Ktr__Pb__Batch batch = KTR__PB__BATCH__INIT;

	id[0]++;
	stream.id = (ProtobufCBinaryData){ KTR_ID_BYTES, (uint8_t *)id };
	stream.writer = KTR_WRITER_PROCESS;
	run.length = form == STREAM_UNENDED ? 2 : 1;
	run.events = payload_bytes > 0;
	run.loss = payload_bytes > 0 ? KTR_LOSS_NONE : KTR_LOSS_OVERWRITTEN;
	batch.stream = &stream;
	batch.runs = &runs;
	batch.n_runs = 1;
	batch.end = form == STREAM_UNENDED ? KTR_END_NONE : KTR_END_CLEAN;
	batch.codec = KTR_CODEC_ZSTD;
	batch.payload_bytes = payload_bytes;
	batch.payload = ktr_message_text(payload_bytes > 0 ? "rubbish" : "");
	if (form == STREAM_PARTED)
		put_in_part(&batch);
	else
		put_as(KTR_FRAME_BATCH, &batch.base);
}

static void put_hosts(uint32_t count)
{
	char name[32];

	for (uint32_t i = 0; i < count; i++) {
		(void)snprintf(name, sizeof(name), "host%u", i);
		put_origin(name, false);
		put_stream(0, STREAM_PLAIN);
	}
}

static void put_facts(char *text)
{
	Ktr__Pb__HostFacts facts = KTR__PB__HOST_FACTS__INIT;
	Ktr__Pb__Hosts report = KTR__PB__HOSTS__INIT;

	facts.release = facts.mask = facts.rules_text = facts.trouble = text;
	facts.rules = UINT32_MAX;
	facts.backlog_bytes = UINT64_MAX;
	report.own = &facts;
	put(&report.base);
}

static void put_relayed(char *name)
{
	Ktr__Pb__HostFacts facts = KTR__PB__HOST_FACTS__INIT;
	Ktr__Pb__Host host = KTR__PB__HOST__INIT, *hosts = &host;
	Ktr__Pb__Hosts report = KTR__PB__HOSTS__INIT;

	facts.release = "1.0";
	facts.mask = "gen";
	host.name = name;
	host.connected = true;
	host.hops = 1;
	host.facts = &facts;
	report.hosts = &hosts;
	report.n_hosts = 1;
	put(&report.base);
}

static void put_fleet(uint32_t count)
{
	char name[32];

	for (uint32_t i = 0; i < count; i++) {
		(void)snprintf(name, sizeof(name), "host%u", i);
		put_relayed(name);
	}
}

static void put_header(uint32_t body_bytes)
{
	uint8_t header[KTR_FRAME_HEADER_BYTES];

	ktr_frame_seal(header, KTR_FRAME_BATCH, 0, 0);
	ktr_put64(header + 4, KTR_FRAME_BATCH | (uint64_t)body_bytes << 32);
	put_bytes(header, sizeof(header));
}

static void put_request(const char *word, char *value)
{
	Ktr__Pb__Tune tune = KTR__PB__TUNE__INIT;
	Ktr__Pb__Log log = KTR__PB__LOG__INIT;
	Ktr__Pb__Query query = KTR__PB__QUERY__INIT;
	Ktr__Pb__StatusRequest status = KTR__PB__STATUS_REQUEST__INIT;

	tune.name = strcmp(word, "set") == 0 ? strsep(&value, "=") : "alq_file";
	tune.value = value;
	tune.set = true;
	if (strcmp(word, "tune") == 0 || strcmp(word, "set") == 0)
		put(&tune.base);
	else if (strcmp(word, "log") == 0)
		put(&log.base);
	else if (strcmp(word, "query") == 0)
		put(&query.base);
	else if (strcmp(word, "status") == 0)
		put(&status.base);
	else
		errx(2, "unknown word %s", word);
}

static void put_word(const char *word, char *value)
{
	const uint32_t number = (uint32_t)strtoul(value, NULL, 10);

	if (strcmp(word, "sender") == 0)
		put_hello(KTR__PB__HELLO__PURPOSE__SEND);
	else if (strcmp(word, "reader") == 0)
		put_hello(KTR__PB__HELLO__PURPOSE__REQUEST);
	else if (strcmp(word, "origin") == 0 || strcmp(word, "ahead") == 0)
		put_origin(value, strcmp(word, "ahead") == 0);
	else if (strcmp(word, "welcome") == 0)
		put_welcome();
	else if (strcmp(word, "to") == 0)
		commanded_host = value;
	else if (strcmp(word, "result") == 0)
		put_result(value);
	else if (strcmp(word, "part") == 0)
		put_part(value);
	else if (strcmp(word, "streams") == 0)
		for (uint32_t i = 0; i < number; i++)
			put_stream(0, STREAM_PLAIN);
	else if (strcmp(word, "parted") == 0)
		put_stream(0, STREAM_PARTED);
	else if (strcmp(word, "unended") == 0)
		put_stream(0, STREAM_UNENDED);
	else if (strcmp(word, "hosts") == 0)
		put_hosts(number);
	else if (strcmp(word, "facts") == 0)
		put_facts(value);
	else if (strcmp(word, "relayed") == 0)
		put_relayed(value);
	else if (strcmp(word, "fleet") == 0)
		put_fleet(number);
	else if (strcmp(word, "payload") == 0)
		put_stream(number, STREAM_PLAIN);
	else if (strcmp(word, "frame") == 0)
		put_header(number);
	else if (strcmp(word, "end") == 0)
		put_bytes((const uint8_t[KTR_FRAME_HEADER_BYTES]){ 0 },
			  KTR_FRAME_HEADER_BYTES);
	else
		put_request(word, value);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		char *value = argv[i] + strcspn(argv[i], "=");

		if (*value != '\0')
			*value++ = '\0';
		put_word(argv[i], value);
	}
	return fflush(stdout) != 0;
}
