/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Opens and closes an archive. It gets one origin reader for each origin. If
 * the origin has a folder in the side store, a reader for that stands just
 * before.
 */
#include "proto/query/archive_internal.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/filter/filter.h"

/* Adds a reader of the side store, and sets *overlap, if there is a folder. */
static int archive_add_side(struct ktr_archive *archive, const char *folder,
			    const char *origin,
			    struct ktr_side_overlap **overlap,
			    struct ktr_error *error)
{
	struct ktr_origin_reader *reader;
	char side[PATH_MAX];

	if (archive->request->in_order ||
	    ktr_layout_side_folder(side, folder, origin) ||
	    access(side, F_OK) != 0)
		return 0;
	reader = &archive->readers[archive->reader_count++];
	reader->is_side = true;
	reader->overlap = *overlap = ktr_side_overlap_new(reader->origin.text);
	return *overlap ? ktr_origin_reader_open(reader, side, origin, false,
						 error)
			: -ENOMEM;
}

/* Lists the origin in `held` even if the filter leaves it out, unless it is
 * hidden. */
static int archive_add(struct ktr_archive *archive, const char *path,
		       const char *origin, bool single_file,
		       struct ktr_error *error)
{
	struct ktr_side_overlap *overlap = NULL;
	int status;

	if (ktr_request_hides(archive->request, origin))
		return 0;
	if (!ktr_ledger_set_get(archive->held, origin))
		return -ENOMEM;
	if (!ktr_filter_origin(archive->request->filter, origin))
		return 0;
	status = single_file ? 0
			     : archive_add_side(archive, path, origin, &overlap,
						error);
	if (status)
		return status;
	archive->readers[archive->reader_count].overlap = overlap;
	return ktr_origin_reader_open(
		&archive->readers[archive->reader_count++], path, origin,
		single_file, error);
}

/*
 * Adds every origin, and the file that accounts for those that were removed.
 * Its count is a sum, of which hidden hosts may be part.
 */
static int archive_add_store(struct ktr_archive *archive, const char *path,
			     struct ktr_error *error)
{
	struct ktr_origin_name *origins;
	char removed[PATH_MAX];
	size_t count;
	int status = ktr_layout_all_origins(path, &origins, &count, error);

	if (status)
		return status;
	archive->readers = calloc(2 * count + 1, sizeof(*archive->readers));
	status = archive->readers ? 0 : -ENOMEM;
	for (size_t i = 0; !status && i < count; i++) {
		char folder[PATH_MAX];

		status = ktr_layout_join(folder, path, origins[i].text);
		if (!status)
			status = archive_add(archive, folder, origins[i].text,
					     false, error);
	}
	free(origins);
	if (!status && !archive->request->hosts &&
	    !ktr_layout_join(removed, path, KTR_LAYOUT_FORGOTTEN) &&
	    access(removed, F_OK) == 0)
		status = archive_add(archive, removed,
				     KTR_LAYOUT_FORGOTTEN_ORIGIN, true, error);
	return status;
}

/* Adds each origin of a file, which has several if it is such a cut. */
static int archive_add_file(struct ktr_archive *archive, const char *path,
			    const char *origin, struct ktr_error *error)
{
	struct ktr_member *members;
	size_t count;
	int status = ktr_members_read(&members, &count, path, origin);

	if (status)
		return status;
	archive->readers = calloc(count, sizeof(*archive->readers));
	status = archive->readers ? 0 : -ENOMEM;
	for (size_t i = 0; !status && i < count; i++) {
		archive->readers[archive->reader_count].member = members[i];
		status = archive_add(archive, path, members[i].origin, true,
				     error);
	}
	free(members);
	return status;
}

static int archive_list(struct ktr_archive *archive, const char *path,
			struct ktr_error *error)
{
	struct ktr_origin_name origin;
	const enum ktr_layout_kind kind = ktr_layout_probe(path, &origin);

	if (kind == KTR_LAYOUT_SEGMENT)
		return archive_add_file(archive, path, origin.text, error);
	if (kind != KTR_LAYOUT_FOLDER)
		return archive_add_store(archive, path, error);
	archive->readers = calloc(2, sizeof(*archive->readers));
	if (!archive->readers)
		return -ENOMEM;
	return archive_add(archive, path, origin.text, false, error);
}

int ktr_archive_open(struct ktr_archive **result, const char *path,
		     const struct ktr_request *request,
		     struct ktr_ledger_set *held, struct ktr_error *error)
{
	struct ktr_archive *archive = calloc(1, sizeof(*archive));
	int status;

	if (!archive)
		return -ENOMEM;
	archive->request = request;
	archive->held = held;
	archive->since_ns = ktr_filter_since(request->filter);
	archive->until_ns = ktr_filter_until(request->filter);
	archive->watermark_ns = archive->newest_ns = INT64_MIN;
	archive->counted_ns = INT64_MAX;
	status = archive_list(archive, path, error);
	if (status)
		ktr_archive_close(archive);
	else
		*result = archive;
	return status;
}

void ktr_archive_close(struct ktr_archive *archive)
{
	if (!archive)
		return;
	archive_close_file(archive);
	for (size_t i = 0; i < archive->reader_count; i++)
		ktr_origin_reader_close(&archive->readers[i]);
	free(archive->readers);
	free(archive);
}
