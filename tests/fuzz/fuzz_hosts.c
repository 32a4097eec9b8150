/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes the message Hosts, both as the reports of two relays and as a daemon's
 * answer. What the table then holds is written as metrics, and is printed as
 * ktrctl would print it.
 */
#include <stdio.h>

#include "client/cmd/hosts.h"
#include "daemon/metrics/host_metrics.h"
#include "proto/net/wire.h"
#include "tests/fuzz/harness.h"

static void gather(void *context, Ktr__Pb__Host *self)
{
	static Ktr__Pb__HostFacts facts = KTR__PB__HOST_FACTS__INIT;

	(void)context;
	self->facts = &facts;
}

static bool allows(void *context, const char *name)
{
	(void)context;
	return name[0] != 'x';
}

/* No line may steer a terminal, and no line of a table may be too wide. */
static void print_as(const struct host_list *list, bool json)
{
	const struct hosts_format format = { .json = json,
					     .live = list->now_ns % 4 != 1,
					     .columns = HOSTS_COLUMNS_MIN };
	const char *path = fuzz_file((const uint8_t *)"", 0);
	struct output output;
	size_t width = 0;
	FILE *printed;

	fuzz_require(output_open(&output, path) == COMMAND_OK);
	fuzz_require(hosts_print(&output, list, &format) == 0);
	fuzz_require(output_close(&output) == COMMAND_OK);
	printed = fopen(path, "r");
	fuzz_require(printed != NULL);
	for (int byte; (byte = getc(printed)) != EOF;) {
		width = byte == '\n' ? 0 : width + 1;
		fuzz_require(byte >= ' ' || byte == '\n');
		fuzz_require(json || width <= format.columns);
	}
	(void)fclose(printed);
}

/* Frees the page. Returns false if a reader would refuse it. */
static bool print_page(Ktr__Pb__Hosts *page)
{
	struct host_list list = { 0 };
	struct ktr_error error;
	const bool sound = host_list_add_page(&list, page, &error) == 0;

	if (sound) {
		print_as(&list, false);
		print_as(&list, true);
	}
	host_list_free(&list);
	ktr_message_free(page);
	return sound;
}

/* Whatever was reported, the table's rows must be ones that a reader takes. */
static void print_rows(const struct hosts *hosts)
{
	for (const struct host_entry *host = hosts_first_after(hosts, "");
	     host != NULL; host = hosts_next(host)) {
		Ktr__Pb__Hosts page = KTR__PB__HOSTS__INIT;
		struct host_row row;
		Ktr__Pb__Host *message = &row.message;
		uint8_t packed[2048];

		hosts_fill_row(hosts, host, &row);
		fuzz_require(allows(NULL, message->name));
		fuzz_require(message->hops <= HOSTS_HOPS_MAX);
		page.hosts = &message;
		page.n_hosts = 1;
		fuzz_require(ktr__pb__hosts__get_packed_size(&page) <=
			     sizeof(packed));
		fuzz_require(print_page(ktr__pb__hosts__unpack(
			NULL, ktr__pb__hosts__pack(&page, packed), packed)));
	}
}

/* Each line is a comment, or a sample whose quotes are all closed. */
static void write_metrics(struct hosts *hosts)
{
	struct evbuffer *out = evbuffer_new();
	char *line;

	fuzz_require(out != NULL && host_metrics_write(out, hosts));
	while ((line = evbuffer_readln(out, NULL, EVBUFFER_EOL_LF)) != NULL) {
		bool quoted = false;

		fuzz_require(line[0] == '#' ||
			     strncmp(line, "ktr_host_", 9) == 0);
		for (const char *c = line; *c != '\0'; c += 1 + (*c == '\\'))
			quoted ^= *c == '"';
		fuzz_require(!quoted);
		free(line);
	}
	evbuffer_free(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	struct context context = { .base = event_base_new(), .name = "hub" };
	struct host_link links[2] = { { .name = "a" }, { .name = "b" } };
	struct ktr_connection *next;
	struct ktr_frame frame;
	struct hosts *hosts;

	context.hub = hub_new(context.base);
	hosts = hosts_new(&context, gather, NULL);
	fuzz_require(hosts != NULL);
	for (size_t at = 0, turn = 0;
	     at < bytes && ktr_wire_parse(&frame, data + at, bytes - at) == 0;
	     at += frame.bytes, turn++) {
		Ktr__Pb__Hosts *said =
			ktr_message_unpack(&ktr__pb__hosts__descriptor, &frame);

		if (said == NULL)
			continue;
		hosts_take_report(hosts, &links[turn % 2], said, allows, NULL);
		ktr_message_free(said);
		(void)print_page(ktr_message_unpack(&ktr__pb__hosts__descriptor,
						    &frame));
	}
	print_rows(hosts);
	write_metrics(hosts);
	hosts_close_link(hosts, &links[0]);
	hosts_close_link(hosts, &links[1]);
	for (const struct host_entry *host = hosts_first_after(hosts, "");
	     host != NULL; host = hosts_next(host))
		fuzz_require(hosts_route(hosts, hosts_name(host), &next) !=
				     HOST_CONNECTED ||
			     strcmp(hosts_name(host), context.name) == 0);
	hosts_free(hosts);
	hub_free(context.hub);
	event_base_free(context.base);
	return 0;
}
