/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes the listing and switching of sites. The first byte says what the rest
 * is: a program's site index, a kernel's packed list, a Switch, a Sites or a
 * peer's SiteList. Requests go to a real ring directory, and answers are
 * printed.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "client/cmd/sites_print.h"
#include "kernel/user/os.h"
#include "kernel/user/site_index.h"
#include "proto/format/frame.h"
#include "proto/ring/site_search.h"
#include "proto/ring/switch.h"
#include "tests/fuzz/harness.h"

#define MESSAGE_BUDGET_BYTES (1U << 20)

static char directory[64];
static struct ktr_source *source;
static int ring_fd;

static void remove_directory(void)
{
	(void)unlinkat(ktr_source_fd(source), "1-a.ring", 0);
	(void)unlinkat(ktr_source_fd(source), KTR_CONTROL_NAME, 0);
	(void)rmdir(directory);
}

/* The lock makes the ring file a running program's. */
static void make_directory(void)
{
	const struct ktr_image header = {
		.magic = { 'K', 'T', 'R', 'I', 'M', 'A', 'G', 'E' },
		.version = KTR_ABI_VERSION_ARENA,
		.sites_offset = KTR_INDEX_OFFSET,
		.sites_used = KTR_BLOCK_BYTES,
	};

	(void)snprintf(directory, sizeof(directory), "%s/ktr-fuzz.XXXXXX",
		       ktr_os_memory_dir());
	fuzz_require(mkdtemp(directory) != NULL &&
		     ktr_source_open(&source, directory, KTR_SOURCE_CREATE,
				     NULL) == 0 &&
		     atexit(remove_directory) == 0);
	ring_fd = openat(ktr_source_fd(source), "1-a.ring",
			 O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	fuzz_require(flock(ring_fd, LOCK_EX) == 0 &&
		     write(ring_fd, &header, sizeof(header)) == sizeof(header));
}

/* The bytes also serve as the table of children, and as the site table. */
static void write_index(const uint8_t *data, size_t bytes)
{
	fuzz_require(ftruncate(ring_fd, KTR_INDEX_OFFSET) == 0 &&
		     pwrite(ring_fd, data, bytes, KTR_INDEX_OFFSET) >= 0 &&
		     pwrite(ring_fd, data, bytes, KTR_CHILDREN_OFFSET) >= 0);
}

static void require_harmless(const char *path)
{
	static char text[1 << 20];
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t bytes = read(fd, text, sizeof(text));

	fuzz_require(bytes >= 0 && close(fd) == 0);
	for (ssize_t i = 0; i < bytes; i++)
		fuzz_require(text[i] == '\n' || (uint8_t)text[i] >= ' ');
}

static void print_and_free(Ktr__Pb__SiteList *list)
{
	const char *path = fuzz_file((const uint8_t *)"", 0);
	struct output output;

	if (list == NULL)
		return;
	fuzz_require(output_open(&output, path) == COMMAND_OK);
	for (int json = 0; json < 2; json++) {
		struct report report = { .output = &output, .json = json };

		sites_print(&output, list, json ? NULL : "host", json);
		report_object(&report, NULL);
		sites_report_rules(&report, list->rules, list->n_rules);
		report_object_end(&report);
	}
	fuzz_require(output_close(&output) == COMMAND_OK);
	require_harmless(path);
	ktr_message_free(list);
}

static Ktr__Pb__SiteList *list_packed(const uint8_t *data, size_t bytes)
{
	static const struct ktr_rules no_rules;
	struct ktr_site_search *search;
	struct ktr_rule any;

	fuzz_require(ktr_rule_of_selector(&any, NULL, NULL) == 0);
	search = ktr_site_search_new(&any, NULL, KTR_SITES_PAGE_BYTES);
	fuzz_require(search != NULL);
	ktr_site_search_enter(search, &any.classes, &no_rules, 0);
	ktr_site_search_add_packed(search, data, bytes);
	return ktr_site_search_end(search, SIZE_MAX);
}

static Ktr__Pb__SiteList *answer(const ProtobufCMessageDescriptor *kind,
				 const uint8_t *data, size_t bytes)
{
	const struct ktr_sources sources = { &source, 1 };
	void *request = ktr_message_unpack_within(kind, data, bytes,
						  MESSAGE_BUDGET_BYTES);
	Ktr__Pb__SiteList *list = NULL;
	struct ktr_error error;
	bool changed;

	if (request == NULL)
		return NULL;
	if (kind == &ktr__pb__site_list__descriptor) {
		(void)ktr_site_list_append(&list, ktr_message_copy(request),
					   NULL);
		(void)ktr_site_list_append(&list, request, NULL);
		return list;
	}
	if (kind == &ktr__pb__switch__descriptor)
		(void)ktr_sources_switch(sources,
					 ((Ktr__Pb__Switch *)request)->rule,
					 &changed, &list, &error);
	else
		(void)ktr_sources_sites(sources, request, KTR_SITES_PAGE_BYTES,
					&list, &error);
	ktr_message_free(request);
	return list;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	static const ProtobufCMessageDescriptor *const kinds[] = {
		&ktr__pb__switch__descriptor,
		&ktr__pb__sites__descriptor,
		&ktr__pb__site_list__descriptor,
	};
	unsigned int form;

	if (source == NULL)
		make_directory();
	if (bytes-- == 0)
		return 0;
	form = *data++ % 5;
	if (form == 0)
		write_index(data, bytes);
	if (form == 0)
		print_and_free(answer(&ktr__pb__sites__descriptor, data, 0));
	else if (form == 1)
		print_and_free(list_packed(data, bytes));
	else
		print_and_free(answer(kinds[form - 2], data, bytes));
	return 0;
}
