/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes the seeds that are messages of the protocol, or lists of sites. */
#include <string.h>

#include "kernel/core/site_list.h"
#include "kernel/user/site_index.h"
#include "proto/net/command.h"
#include "proto/net/wire.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/seeds.h"

static void seed_frames(void)
{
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

void seed_messages(void)
{
	seed_frames();
	seed_tunes();
	seed_switches();
	seed_hosts();
	seed_sites();
}
