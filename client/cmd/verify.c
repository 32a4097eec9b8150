/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * verify_any(), at the end, finds out what a path is. Above it stand the checks
 * of rings, and then those of segments and stores. Each goes
 * on after a fault, so that one run names all the damage. An origin's segments
 * also pass through a ledger, which finds events that are missing between them.
 */
#include "client/cmd/verify_internal.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/user/control.h"
#include "proto/dump/dump.h"
#include "proto/format/rewrite.h"
#include "proto/query/source_name.h"
#include "proto/ring/drain.h"
#include "proto/store/file.h"
#include "proto/store/layout.h"
#include "proto/store/members.h"

/* Reports and counts a fault whose line already names its file. */
static void report_line(struct verifier *verifier, const char *line)
{
	verifier->result->faults++;
	verifier->result->report_fault(verifier->result->context, line);
}

void verifier_report_fault(struct verifier *verifier, const char *format, ...)
{
	struct ktr_error what, line;
	va_list args;

	va_start(args, format);
	(void)vsnprintf(what.text, sizeof(what.text), format, args);
	va_end(args);
	(void)ktr_fail(&line, 0, "%s: %s", verifier->path, what.text);
	report_line(verifier, line.text);
}

void verifier_count_batch(struct verifier *verifier,
			  const struct ktr_batch *batch)
{
	struct verify_result *result = verifier->result;

	ktr_tally_add(&result->tally, &batch->tally);
	if (result->progress != NULL)
		result->progress(result->context);
}

void verifier_report_bad_range(struct verifier *verifier, uint64_t offset,
			       uint64_t end, bool torn)
{
	verifier_report_fault(
		verifier, "%" PRIu64 " bytes at offset %" PRIu64 " are %s",
		end - offset, offset, torn ? "a torn end" : "damaged");
}

static int ring_batch(void *context, struct ktr_batch *batch)
{
	struct verifier *verifier = context;

	for (uint32_t i = 0; i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];

		if (run->first_seq == run->end_seq)
			continue;
		if (run->loss == KTR_LOSS_DAMAGED)
			verifier_report_fault(
				verifier,
				"events %" PRIu64 " to %" PRIu64
				" of ring %" PRIu32 " are damaged",
				run->first_seq, run->end_seq - 1, run->ring);
		else if (run->loss == KTR_LOSS_UNREADABLE)
			verifier_report_fault(
				verifier, "its rings are damaged or cut short");
	}
	verifier_count_batch(verifier, batch);
	return 0;
}

static void ring_warn(void *context, const char *line)
{
	report_line(context, line);
}

static int verify_ring(struct verifier *verifier)
{
	const struct ktr_drain_sink sink = { .batch = ring_batch,
					     .warn = ring_warn,
					     .context = verifier };
	struct ktr_drain *drain = NULL;
	struct ktr_source *source = NULL;
	struct ktr_error error;
	int status = ktr_source_open(&source, verifier->path, 0, &error);

	if (status == -ENOENT)
		return 0;
	verifier->result->files++;
	if (status == 0) {
		status = ktr_drain_new(&drain, source, NULL, 0, &sink, &error);
		if (status == 0)
			status = ktr_drain_once(drain, &error);
		ktr_drain_free(drain);
		ktr_source_close(source);
	}
	if (status != 0 && status != -ENOMEM)
		report_line(verifier, error.text);
	return status == -ENOMEM ? status : 0;
}

static int verify_dump(struct verifier *verifier, struct ktr_error *error)
{
	const struct ktr_drain_sink sink = { .batch = ring_batch,
					     .warn = ring_warn,
					     .context = verifier };
	struct ktr_dump *dump;
	int status = ktr_dump_open(&dump, verifier->path, error);

	if (status != 0)
		return status;
	verifier->result->files++;
	status = ktr_dump_read(dump, NULL, KTR_DUMP_FROM_PANIC, &sink);
	ktr_dump_close(dump);
	return status;
}

/*
 * Checks a ring directory one file at a time, since a batch does not say which
 * file it came from.
 */
static int verify_rings(struct verifier *verifier, const char *path,
			struct ktr_error *error)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;
	char file[PATH_MAX];
	int status = 0;

	if (directory == NULL)
		return ktr_fail_errno(error, "cannot read %s", path);
	verifier->path = file;
	while (status == 0 && (entry = readdir(directory)) != NULL) {
		const char *suffix = strrchr(entry->d_name, '.');

		if (suffix != NULL &&
		    strcmp(suffix, KTR_RING_FILE_SUFFIX) == 0 &&
		    ktr_layout_join(file, path, entry->d_name) == 0)
			status = verify_ring(verifier);
	}
	verifier->path = path;
	(void)closedir(directory);
	return status;
}

struct folder_check {
	struct verifier *verifier;
	struct ktr_ledger *ledger;
	enum ktr_loss holes; /* KTR_LOSS_NONE allows holes */
	uint64_t expired_through;
	struct ktr_member member; /* of a cut, or zeros */
	bool file_counted;
};

/*
 * Reports events that are missing before this batch. A store writes a gap for
 * whatever it did not receive, so a hole means that something was removed
 * afterwards.
 */
static int check_order(struct folder_check *check, struct ktr_batch *batch,
		       uint64_t offset)
{
	struct ktr_admission admission;
	const int status = ktr_ledger_admit(check->ledger, batch, check->holes,
					    &admission);

	if (status != 0)
		return status == -ENOMEM ? status : 0;
	if (admission.gap != NULL)
		verifier_report_fault(check->verifier,
				      "%" PRIu64 " events of %s[%" PRIu32
				      "] are missing before offset %" PRIu64,
				      admission.gap->tally.lost,
				      batch->stream.comm, batch->stream.pid,
				      offset);
	if (admission.batch != NULL)
		verifier_count_batch(check->verifier, admission.batch);
	ktr_batch_unref(admission.gap);
	ktr_batch_unref(admission.batch);
	return 0;
}

static bool hides_events(const struct ktr_batch *batch)
{
	struct ktr_contents found = ktr_batch_find_contents(batch);

	ktr_contents_add(&found, &batch->contents);
	return memcmp(&found, &batch->contents, sizeof(found)) != 0;
}

static int check_item(struct folder_check *check, const struct ktr_item *item)
{
	struct verifier *verifier = check->verifier;
	const uint64_t offset = check->member.offset + item->at.offset;
	int status;

	if (item->batch == NULL) {
		verifier_report_bad_range(
			verifier, offset,
			check->member.offset + item->next.offset, false);
		return 0;
	}
	status = ktr_decoder_load(verifier->decoder, item->batch);
	if (status == 0 && hides_events(item->batch))
		verifier_report_fault(
			verifier,
			"the batch at offset %" PRIu64
			" misstates its contents, so filters may miss its "
			"events",
			offset);
	if (status == 0)
		return check_order(check, item->batch, offset);
	if (status == -ENOMEM)
		return status;
	verifier_report_fault(
		verifier, "the %" PRIu64 " events at offset %" PRIu64 " %s",
		item->batch->tally.events, offset,
		status == -ENOTSUP ? "are from a newer ktr; upgrade"
				   : "cannot be decoded");
	return ktr_ledger_note(check->ledger, item->batch);
}

static int check_items(struct folder_check *check,
		       struct ktr_segment_reader *reader,
		       struct ktr_error *error)
{
	struct ktr_item item;
	int status;

	while ((status = ktr_segment_next(reader, &item, error)) > 0) {
		status = check_item(check, &item);
		ktr_batch_unref(item.batch);
		if (status != 0)
			break;
	}
	return status;
}

/*
 * Checks a segment to its end. A torn end is a fault only if nothing follows it
 * after a short wait.
 */
static int check_reader(struct folder_check *check,
			struct ktr_segment_reader *reader,
			struct ktr_error *error)
{
	int status = check_items(check, reader, error);
	const uint64_t offset = ktr_segment_offset(reader);

	if (status == 0 && check->member.bytes != 0 &&
	    !ktr_segment_sealed(reader)) {
		verifier_report_fault(
			check->verifier,
			"the part of host %s is cut short or damaged",
			check->member.origin);
		return 0;
	}
	if (status != 0 || ktr_segment_torn_bytes(reader) == 0)
		return status;
	(void)usleep(TORN_END_WAIT_US);
	status = check_items(check, reader, error);
	if (status == 0 && ktr_segment_offset(reader) == offset &&
	    ktr_segment_torn_bytes(reader) > 0)
		verifier_report_bad_range(
			check->verifier, offset,
			offset + ktr_segment_torn_bytes(reader), true);
	return status;
}

/*
 * Fails only with -ENOENT or -ENOMEM. Any other error is reported as a fault of
 * the file.
 */
static int check_file(struct folder_check *check, const char *path)
{
	struct verifier *verifier = check->verifier;
	struct ktr_segment_reader *reader;
	struct ktr_error error;
	int status = ktr_member_open(&reader, path, &check->member, &error);

	if (status == -ENOENT)
		return status;
	verifier->path = path;
	verifier->result->files += !check->file_counted;
	if (status == 0) {
		if (ktr_segment_header(reader)->expired_through != 0)
			check->expired_through =
				ktr_segment_header(reader)->expired_through;
		status = check_reader(check, reader, &error);
		ktr_segment_close(reader);
	}
	verifier->path = NULL;
	if (status == 0 || status == -ENOMEM)
		return status;
	report_line(verifier, error.text);
	return 0;
}

static int check_named(struct folder_check *check, const char *directory,
		       const char *name)
{
	char path[PATH_MAX];

	if (ktr_layout_join(path, directory, name) != 0)
		return 0;
	return check_file(check, path) == -ENOMEM ? -ENOMEM : 0;
}

static int check_folder(struct folder_check *check, const char *folder)
{
	struct ktr_error error;
	uint64_t *numbers;
	size_t count;
	int status;

	if (ktr_layout_segments(folder, &numbers, &count, &error) != 0) {
		report_line(check->verifier, error.text);
		return 0;
	}
	status = check_named(check, folder, KTR_LAYOUT_EXPIRED);
	for (size_t i = 0; status == 0 && i < count; i++) {
		char path[PATH_MAX];

		if (numbers[i] > check->expired_through &&
		    ktr_layout_segment_path(path, folder, numbers[i]) == 0)
			status = check_file(check, path);
		/*
		 * Retention has deleted the segment meanwhile. Read what has
		 * expired again, so that its events do not count as missing.
		 */
		if (status == -ENOENT)
			status = check_named(check, folder, KTR_LAYOUT_EXPIRED);
	}
	free(numbers);
	return status;
}

/* Checks each host of a lone file, with a ledger of its own. */
static int check_members(struct folder_check *check, const char *path)
{
	struct ktr_member *members;
	size_t count;
	int status = ktr_members_read(&members, &count, path, "");

	for (size_t i = 0; status == 0 && i < count; i++) {
		check->member = members[i];
		check->file_counted = i > 0;
		status = check_file(check, path);
		ktr_ledger_free(check->ledger);
		check->ledger = ktr_ledger_new();
		if (check->ledger == NULL)
			status = -ENOMEM;
	}
	free(members);
	return status;
}

/*
 * Checks an origin's folder, or a single segment. A single segment may start
 * anywhere in its streams, so holes are not faults there.
 */
static int verify_origin(struct verifier *verifier, const char *path,
			 bool single_file)
{
	struct folder_check check = {
		.verifier = verifier,
		.ledger = ktr_ledger_new(),
		.holes = single_file ? KTR_LOSS_NONE : KTR_LOSS_MISSING,
	};
	int status = -ENOMEM;

	if (check.ledger != NULL)
		status = single_file ? check_members(&check, path)
				     : check_folder(&check, path);
	ktr_ledger_free(check.ledger);
	return status == -ENOENT ? 0 : status;
}

static void verify_small_file(struct verifier *verifier, const char *directory,
			      const char *name, enum ktr_file_frame type)
{
	struct ktr_error error;
	char path[PATH_MAX];
	int status;

	if (ktr_layout_join(path, directory, name) != 0)
		return;
	status = ktr_file_check_small(path, type, &error);
	verifier->result->files += status != -ENOENT;
	if (status != 0 && status != -ENOENT)
		report_line(verifier, error.text);
}

static void verify_states(struct verifier *verifier, const char *store)
{
	const struct dirent *entry;
	char path[PATH_MAX];
	DIR *directory;

	if (ktr_layout_join(path, store, KTR_LAYOUT_STATE) != 0 ||
	    (directory = opendir(path)) == NULL)
		return;
	while ((entry = readdir(directory)) != NULL)
		if (entry->d_name[0] != '.' &&
		    strstr(entry->d_name, KTR_IO_TEMP_SUFFIX) == NULL &&
		    strstr(entry->d_name, KTR_LAYOUT_UNSYNCED_SUFFIX) == NULL)
			verify_small_file(verifier, path, entry->d_name,
					  KTR_FILE_STATE);
	(void)closedir(directory);
}

static int verify_store(struct verifier *verifier, const char *store)
{
	struct ktr_origin_name *origins;
	struct ktr_error error;
	char path[PATH_MAX];
	size_t count;
	int status = 0;

	verify_small_file(verifier, store, KTR_LAYOUT_IDENTITY,
			  KTR_FILE_IDENTITY);
	verify_states(verifier, store);
	if (ktr_layout_join(path, store, KTR_LAYOUT_FORGOTTEN) == 0)
		status = verify_origin(verifier, path, true);
	if (ktr_layout_origins(store, &origins, &count, &error) != 0)
		report_line(verifier, error.text);
	for (size_t i = 0; status == 0 && i < count; i++)
		if (ktr_layout_join(path, store, origins[i].text) == 0)
			status = verify_origin(verifier, path, false);
	free(origins);
	return status;
}

/*
 * Checks a segment, a folder, or a store with the spool and the windows inside
 * it. Fails only with -ENOMEM.
 */
static int verify_stored(struct verifier *verifier, const char *path,
			 enum ktr_layout_kind kind)
{
	static const char *const inner[] = { KTR_LAYOUT_SPOOL,
					     KTR_LAYOUT_WINDOWS };
	char inner_path[PATH_MAX];
	int status;

	if (kind != KTR_LAYOUT_STORE)
		return verify_origin(verifier, path,
				     kind == KTR_LAYOUT_SEGMENT);
	status = verify_store(verifier, path);
	for (size_t i = 0; i < sizeof(inner) / sizeof(inner[0]); i++)
		if (status == 0 &&
		    ktr_layout_join(inner_path, path, inner[i]) == 0 &&
		    access(inner_path, F_OK) == 0)
			status = verify_store(verifier, inner_path);
	return status;
}

static int verify_any(struct verifier *verifier, const char *path,
		      struct ktr_error *error)
{
	struct stat file;

	if (stat(path, &file) != 0 || access(path, R_OK) != 0)
		return ktr_fail_errno(error, "cannot read %s", path);
	if (!S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode))
		return ktr_fail(error, -EINVAL,
				"%s is not a file; name a store, a ring "
				"directory, or a .ktr, ALQ or ring file",
				path);
	switch (ktr_name_probe(path)) {
	case KTR_NAME_IS_DIRECTORY:
		/* The probe gives this for any directory that is no store. */
		if (ktr_source_probe(path) == KTR_SOURCE_NONE)
			break;
		return verify_rings(verifier, path, error);
	case KTR_NAME_IS_RING_FILE:
		return verify_ring(verifier);
	case KTR_NAME_IS_DUMP:
		return verify_dump(verifier, error);
	case KTR_NAME_IS_ALQ_FILE:
		return verify_alq(verifier, error);
	case KTR_NAME_IS_STORE:
	case KTR_NAME_IS_SEGMENT:
		return verify_stored(verifier, path,
				     ktr_layout_probe(path, NULL));
	default:
		break;
	}
	return ktr_fail(error, -EILSEQ,
			"%s holds no trace; name a store, a ring directory, or "
			"a .ktr, ALQ or ring file",
			path);
}

int verify_path(const char *path, struct verify_result *result,
		struct ktr_error *error)
{
	struct verifier verifier = { result, ktr_decoder_new(), path };
	const int status = verifier.decoder != NULL
				   ? verify_any(&verifier, path, error)
				   : -ENOMEM;

	ktr_decoder_free(verifier.decoder);
	if (status == -ENOMEM)
		return ktr_fail(error, status, "cannot check %s: out of memory",
				path);
	return status;
}
