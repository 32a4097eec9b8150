/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file searches a dump's physical memory for maps, through libkdumpfile.
 * Earlier boots may have left theirs. The one whose witness the dumped kernel's
 * page tables lead to is the right one. Where those cannot be found, it is the
 * one that started last.
 */
#include "proto/dump/kernel_dump.h"

#include <libkdumpfile/kdumpfile.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ktr/device.h>

#include "kernel/core/record.h"
#include "proto/dump/flattened.h"

/* Whether a map is of the kernel that was dumped. A later value is better. */
enum standing {
	STANDING_NO_MAP,
	STANDING_STALE,
	STANDING_UNKNOWN,
	STANDING_CURRENT,
};

struct search {
	kdump_ctx_t *context;
	struct ktr_memory memory;
	struct ktr_map_reader best;
	enum standing standing;
	bool broken_map;
	struct ktr_error damage; /* of the first unreadable page, or "" */
};

static bool read_physical(void *context, uint64_t address, void *to,
			  size_t bytes)
{
	struct search *search = context;
	const kdump_status status = kdump_read(
		search->context, KDUMP_MACHPHYSADDR, address, to, &bytes);

	if (status != KDUMP_OK && status != KDUMP_ERR_NODATA &&
	    search->damage.text[0] == '\0')
		(void)ktr_fail(&search->damage, 0, "%s",
			       kdump_get_err(search->context));
	return status == KDUMP_OK;
}

static addrxlat_status translate(kdump_ctx_t *context,
				 addrxlat_fulladdr_t *address)
{
	addrxlat_ctx_t *translator;
	addrxlat_sys_t *system;
	addrxlat_status status;

	if (kdump_set_string_attr(context, KDUMP_ATTR_OSTYPE, "linux") !=
		    KDUMP_OK ||
	    kdump_get_addrxlat(context, &translator, &system) != KDUMP_OK)
		return ADDRXLAT_ERR_NOMETH;
	status = addrxlat_fulladdr_conv(address, ADDRXLAT_MACHPHYSADDR,
					translator, system);
	addrxlat_sys_decref(system);
	addrxlat_ctx_decref(translator);
	return status;
}

static enum standing search_judge(struct search *search,
				  const struct ktr_dump_facts *facts)
{
	addrxlat_fulladdr_t witness = { facts->witness, ADDRXLAT_KVADDR };
	const addrxlat_status status = translate(search->context, &witness);
	uint8_t id[KTR_ID_BYTES];

	if (status != ADDRXLAT_OK)
		return status == ADDRXLAT_ERR_NOTPRESENT ? STANDING_STALE
							 : STANDING_UNKNOWN;
	if (!read_physical(search, witness.addr, id, sizeof(id)))
		return STANDING_UNKNOWN;
	return memcmp(id, facts->id, sizeof(id)) == 0 ? STANDING_CURRENT
						      : STANDING_STALE;
}

/* Keeps the map at this address if there is one, and it is the best so far. */
static int search_try(struct search *search, uint64_t address)
{
	struct ktr_map_reader found;
	const int status =
		ktr_map_reader_open(&found, &search->memory, address);
	enum standing standing;

	search->broken_map |= status == -EBADMSG;
	if (status != 0)
		return status == -ENOMEM ? status : 0;
	standing = search_judge(search, &found.facts);
	if (standing > search->standing ||
	    (standing == search->standing &&
	     found.header.start_ns > search->best.header.start_ns)) {
		ktr_map_reader_close(&search->best);
		search->best = found;
		search->standing = standing;
	} else {
		ktr_map_reader_close(&found);
	}
	return 0;
}

/* A dump's pages may be larger than its kernel's, as QEMU's are for arm64. */
static int search_page(struct search *search, uint64_t address, uint64_t bytes)
{
	int status = 0;

	for (uint64_t at = 0; status == 0 && at < bytes;
	     at += KTR_DUMP_MAP_BYTES)
		status = search_try(search, address + at);
	return status;
}

static int search_run(struct search *search)
{
	kdump_attr_t pages;
	kdump_num_t page_bytes;
	kdump_addr_t page = 0, step;
	int status = 0;

	/* QEMU's ELF dump of arm64 gives no page size. */
	if (kdump_get_number_attr(search->context, KDUMP_ATTR_PAGE_SIZE,
				  &page_bytes) != KDUMP_OK) {
		page_bytes = KTR_PAGE_BYTES_MIN;
		if (kdump_set_number_attr(search->context, KDUMP_ATTR_PAGE_SIZE,
					  page_bytes) != KDUMP_OK)
			return -EBADMSG;
	}
	/* kdump_get_typed_attr's parameters differ between versions. */
	if (page_bytes == 0 ||
	    kdump_get_attr(search->context, KDUMP_ATTR_FILE_PAGEMAP, &pages) !=
		    KDUMP_OK)
		return -EBADMSG;
	step = (KTR_DUMP_MAP_BYTES + page_bytes - 1) / page_bytes;
	while (status == 0 && search->standing != STANDING_CURRENT &&
	       kdump_bmp_find_set(pages.val.bitmap, &page) == KDUMP_OK) {
		if (page % step == 0)
			status = search_page(search, page * page_bytes,
					     page_bytes);
		page += step - page % step;
	}
	return status;
}

static int search_explain(const struct search *search,
			  const struct ktr_dump *dump, bool truncated,
			  struct ktr_error *error)
{
	if (truncated)
		return ktr_dump_refuse_truncated(dump, error);
	if (search->damage.text[0] != '\0')
		return ktr_dump_refuse_damaged(dump, search->damage.text,
					       error);
	if (search->broken_map)
		return ktr_fail(error, -EBADMSG,
				"%s has only traces of the rings: they were "
				"overwritten, or lay in memmap= memory, which "
				"kdump leaves out; after the next boot, "
				"read " KTR_LAST_PATH,
				dump->name);
	return ktr_fail(error, -ENOMSG,
			"%s has no rings: ktr.ko was not loaded when it was "
			"taken",
			dump->name);
}

/* A kernel that starts its crash kernel adds this line to its VMCOREINFO. */
static bool has_crashed(kdump_ctx_t *context)
{
	char *line = NULL;
	const bool crashed =
		kdump_vmcoreinfo_line(context, "CRASHTIME", &line) == KDUMP_OK;

	free(line);
	return crashed;
}

static int search_take(struct search *search, struct ktr_dump *dump,
		       struct ktr_error *error)
{
	const int status = ktr_dump_add_kernel(dump, &search->best, 0, error);
	struct ktr_image *header = dump->copies[0].image;

	if (status != 0)
		return status;
	if (search->standing == STANDING_STALE)
		(void)ktr_fail(&dump->warning, 0,
			       "%s: ktr.ko was not loaded when it was taken; "
			       "these are the rings of an earlier boot",
			       dump->name);
	else if (header->end_cause == KTR_END_CAUSE_UNKNOWN)
		header->end_cause = has_crashed(search->context)
					    ? KTR_END_CAUSE_PANIC
					    : KTR_END_CAUSE_DUMP;
	return 0;
}

static int take_from_file(struct ktr_dump *dump, int fd, bool truncated,
			  struct ktr_error *error)
{
	struct search search = { .context = kdump_new(),
				 .memory = { read_physical, &search } };
	int status;

	if (search.context == NULL)
		return ktr_fail_memory(error);
	/* Reading a mapping beyond the end of a cut file would raise SIGBUS. */
	status = kdump_set_number_attr(search.context,
				       KDUMP_ATTR_FILE_MMAP_POLICY,
				       KDUMP_MMAP_NEVER) == KDUMP_OK &&
				 kdump_open_fd(search.context, fd) == KDUMP_OK
			 ? search_run(&search)
			 : -EBADMSG;
	if (status == -ENOMEM)
		status = ktr_fail_memory(error);
	else if (status != 0)
		status = ktr_dump_refuse_damaged(
			dump, kdump_get_err(search.context), error);
	else if (search.standing == STANDING_NO_MAP)
		status = search_explain(&search, dump, truncated, error);
	else
		status = search_take(&search, dump, error);
	ktr_map_reader_close(&search.best);
	kdump_free(search.context);
	return status;
}

int ktr_kernel_dump_take(struct ktr_dump *dump, struct ktr_dump_file file,
			 struct ktr_error *error)
{
	int status, fd;

	if (file.format == KTR_DUMP_MINIDUMP)
		return ktr_fail(error, -ENOTSUP,
				"%s is a dump of FreeBSD, which only libkvm "
				"reads; run ktrctl on FreeBSD",
				dump->name);
	if (file.format != KTR_DUMP_FLATTENED)
		return take_from_file(dump, file.fd, file.truncated, error);
	fd = ktr_flattened_rearrange(file.fd, &file.truncated, dump->name,
				     error);
	if (fd < 0)
		return fd;
	status = take_from_file(dump, fd, file.truncated, error);
	(void)close(fd);
	return status;
}
