/* SPDX-License-Identifier: BSD-2-Clause */
/* What archive.c, which reads an archive, shares with archive_open.c. */
#ifndef KTR_QUERY_ARCHIVE_INTERNAL_H
#define KTR_QUERY_ARCHIVE_INTERNAL_H

#include "proto/query/archive.h"
#include "proto/query/origin_reader.h"

struct ktr_archive {
	const struct ktr_request *request;
	struct ktr_ledger_set *held;
	struct ktr_origin_reader *readers;
	size_t reader_count;
	size_t readers_indexed;
	bool narrowed;
	bool restoring;
	size_t readers_restored;
	size_t readers_started;
	int64_t since_ns;
	int64_t until_ns;
	int64_t watermark_ns;
	/* The search for the newest events. Its times are archive_time()'s. */
	bool searching;
	int64_t counted_ns; /* the start of the extents counted so far */
	int64_t newest_ns;  /* the same, once they hold enough events */
	uint64_t events_wanted;
	/* One file is open, however many origins there are. */
	struct ktr_segment_reader *file;
	const struct ktr_origin_reader *file_owner;
	uint64_t file_segment;
};

static inline void archive_close_file(struct ktr_archive *archive)
{
	ktr_segment_close(archive->file);
	archive->file = NULL;
}

#endif
