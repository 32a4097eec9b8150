/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A batch holds one stream's runs, sorted by ring, so items are gathered and
 * then sorted into groups, each of which becomes one or more batches. A stream
 * gets a new group at each gap, because a batch states only one cause of loss.
 */
#include "client/view/repack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client/view/item_copy.h"
#include "proto/format/encoder.h"
#include "proto/format/event_access.h"
#include "proto/util/map.h"

#define GATHERED_MAX 8192
#define GATHERED_BYTES_MAX ((size_t)16 * 1024 * 1024)

struct gathered {
	struct item_copy *copy;
	size_t group;
	uint32_t ring;
	uint64_t seq;
};

struct repack {
	struct ktr_encoder *encoder;
	struct ktr_ledger_set packed;
	struct ktr_map streams; /* each one's latest group, counted from 1 */
	/* The encoder tells sites apart by address, so one copy stands for all.
	 */
	struct ktr_map sites;
	size_t count, bytes, group_count;
	struct gathered items[GATHERED_MAX];
	const struct item_copy *firsts[GATHERED_MAX]; /* of each group */
};

struct repack *repack_new(void)
{
	struct repack *repack = calloc(1, sizeof(*repack));

	if (repack == NULL)
		return NULL;
	repack->streams.record_bytes = sizeof(size_t);
	repack->sites.record_bytes = sizeof(struct ktr_site_info *);
	repack->encoder = ktr_encoder_new();
	if (repack->encoder != NULL)
		return repack;
	free(repack);
	return NULL;
}

static void repack_empty(struct repack *repack)
{
	while (repack->count > 0)
		free(repack->items[--repack->count].copy);
	repack->bytes = repack->group_count = 0;
	ktr_map_clear(&repack->streams);
	ktr_map_clear(&repack->sites);
}

void repack_free(struct repack *repack)
{
	if (repack == NULL)
		return;
	repack_empty(repack);
	ktr_ledger_set_clear(&repack->packed);
	ktr_encoder_free(repack->encoder);
	free(repack);
}

static int compare_gathered(const void *one, const void *other)
{
	const struct gathered *a = one, *b = other;

	if (a->group != b->group)
		return a->group < b->group ? -1 : 1;
	if (a->ring != b->ring)
		return a->ring < b->ring ? -1 : 1;
	return (a->seq > b->seq) - (a->seq < b->seq);
}

static const struct ktr_site_info *first_site(struct repack *repack,
					      const struct ktr_site_info *site)
{
	const struct ktr_site_info **first =
		ktr_map_get(&repack->sites,
			    (struct ktr_map_key){ { ktr_site_hash(site) } });

	if (first != NULL && *first == NULL)
		*first = site;
	return first != NULL && ktr_site_equal(*first, site) ? *first : site;
}

/* Encodes an item after a filtered range from `seq`. Returns where it ends. */
static uint64_t encode_item(struct repack *repack, const struct gathered *item,
			    uint64_t seq)
{
	struct item_copy *copy = item->copy;
	struct ktr_run run = { .first_seq = seq,
			       .end_seq = item->seq,
			       .ring = item->ring,
			       .alq = copy->item.alq };

	if (copy->item.event != NULL) {
		ktr_encoder_add_run(repack->encoder, &run);
		copy->event.site = first_site(repack, &copy->site);
		ktr_encoder_add_event(repack->encoder, &copy->event);
		return item->seq + 1;
	}
	if (seq < item->seq)
		ktr_encoder_add_run(repack->encoder, &run);
	run.first_seq = item->seq;
	run.end_seq = item->seq + copy->gap.count;
	run.loss = copy->gap.loss;
	run.loss_ns = copy->gap.time_ns;
	ktr_encoder_add_run(repack->encoder, &run);
	return run.end_seq;
}

/* Takes the batch over, even when it fails. */
static int put_batch(struct repack *repack, const char *origin,
		     struct ktr_batch *batch, struct ktr_batch_queue *out)
{
	const int status = ktr_batch_queue_add(out, origin, batch);

	return status != 0
		       ? status
		       : ktr_ledger_set_note(&repack->packed, origin, batch);
}

/* Makes a batch of the items from *at on, and advances that. */
static int encode_batch(struct repack *repack, size_t *at,
			struct ktr_batch_queue *out)
{
	const size_t group = repack->items[*at].group;
	const struct item_copy *first = repack->firsts[group];
	const struct ktr_account *account = ktr_ledger_set_account(
		&repack->packed, first->item.origin, first->stream.id);
	uint32_t ring = UINT32_MAX;
	struct ktr_batch *batch;
	uint64_t seq = 0;
	int status;

	for (; *at < repack->count && repack->items[*at].group == group &&
	       !ktr_encoder_full(repack->encoder);
	     ++*at) {
		const struct gathered *item = &repack->items[*at];

		if (item->ring != ring)
			seq = ktr_account_seq(account, item->ring);
		ring = item->ring;
		if (item->seq < seq)
			return -ERANGE;
		/* A ring starts at its first item, as in any lone segment. */
		seq = encode_item(repack, item, seq > 0 ? seq : item->seq);
	}
	status = ktr_encoder_finish(repack->encoder, &batch, &first->stream,
				    KTR_END_NONE, 0);
	return status != 0 ? status
			   : put_batch(repack, first->item.origin, batch, out);
}

static int repack_flush(struct repack *repack, struct ktr_batch_queue *out)
{
	int status = 0;

	qsort(repack->items, repack->count, sizeof(*repack->items),
	      compare_gathered);
	for (size_t at = 0; status == 0 && at < repack->count;)
		status = encode_batch(repack, &at, out);
	repack_empty(repack);
	return status;
}

int repack_add(struct repack *repack, const struct ktr_view_item *item,
	       struct ktr_batch_queue *out)
{
	const struct ktr_map_key host = ktr_map_key_add(
		(struct ktr_map_key){ 0 }, item->origin, strlen(item->origin));
	size_t *group = ktr_map_get(
		&repack->streams,
		ktr_map_key_add(host, item->stream->id, KTR_ID_BYTES));
	struct item_copy *copy = group != NULL ? item_copy_new(item) : NULL;

	if (copy == NULL)
		return -ENOMEM;
	/* In a kernel's log, start_ns goes with each batch's own anchor. */
	if (*group == 0 || item->gap != NULL ||
	    repack->firsts[*group - 1]->stream.start_ns !=
		    item->stream->start_ns) {
		repack->firsts[repack->group_count++] = copy;
		*group = repack->group_count;
	}
	repack->items[repack->count++] = (struct gathered){
		.copy = copy,
		.group = *group - 1,
		.ring = item->gap != NULL ? item->gap->ring : item->event->ring,
		.seq = item->gap != NULL ? item->gap->first_seq
					 : item->event->seq,
	};
	repack->bytes += copy->bytes;
	return repack->count < GATHERED_MAX &&
			       repack->bytes < GATHERED_BYTES_MAX
		       ? 0
		       : repack_flush(repack, out);
}

struct finishing {
	struct repack *repack;
	bool every_stream;
	struct ktr_batch_queue *out;
};

static int finish_stream(void *context, const char *origin,
			 const struct ktr_account *account)
{
	const struct finishing *finishing = context;
	const struct ktr_account *packed = ktr_ledger_set_account(
		&finishing->repack->packed, origin, account->stream.id);
	struct ktr_batch *batch, draft = { .stream = account->stream,
					   .run_count = account->ring_count,
					   .end = account->end,
					   .detached = account->detached,
					   .first_ns = account->last_ns,
					   .last_ns = account->last_ns };
	struct ktr_run *runs;
	int status;

	if (packed == NULL && !finishing->every_stream)
		return 0;
	runs = calloc(account->ring_count + 1, sizeof(*runs));
	if (runs == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < account->ring_count; i++) {
		const struct ktr_position end =
			ktr_account_position(account, i);
		const uint64_t seq = ktr_account_seq(packed, end.ring);

		runs[i] = (struct ktr_run){
			.first_seq = seq > 0 ? seq : end.seq,
			.end_seq = seq > end.seq ? seq : end.seq,
			.ring = end.ring,
		};
	}
	draft.runs = runs;
	status = ktr_batch_from_draft(&batch, &draft);
	free(runs);
	return status != 0 ? status
			   : put_batch(finishing->repack, origin, batch,
				       finishing->out);
}

int repack_finish(struct repack *repack, const struct ktr_view *view,
		  bool every_stream, struct ktr_batch_queue *out)
{
	struct finishing finishing = { repack, every_stream, out };
	const int status = repack_flush(repack, out);

	return status != 0 ? status
			   : ktr_view_streams(view, finish_stream, &finishing);
}
