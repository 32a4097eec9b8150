/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * When batches are sorted, each life's id is a hash of the one before. So the
 * ledger alone lists a stream's lives, also after a restart.
 */
#include "proto/format/fork.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <xxhash.h>

#include "proto/format/forgotten.h"
#include "proto/format/rewrite.h"

/* A ktrd that reads an event a second time may date it a little later. */
#define REDATING_MAX_NS INT64_C(100000000)

/* How well a batch suits a life, from worst to best. */
enum fit {
	FIT_CONFLICT,
	FIT_HOLE,
	FIT_OVERLAP,
	FIT_NEXT,
	FIT_REPEAT
};

/* The lives of one stream, the first one first. */
struct lives {
	struct ktr_recent *recent;
	const char *origin;
	const struct ktr_account *accounts[KTR_FORK_DEPTH_MAX + 1];
	size_t count;
	uint8_t next_id[KTR_ID_BYTES];
};

void ktr_fork_id(uint8_t fork[KTR_ID_BYTES], const uint8_t id[KTR_ID_BYTES],
		 uint64_t seed)
{
	XXH128_canonical_t hash;

	XXH128_canonicalFromHash(&hash,
				 XXH3_128bits_withSeed(id, KTR_ID_BYTES, seed));
	memcpy(fork, hash.digest, KTR_ID_BYTES);
}

int ktr_fork_rename(struct ktr_batch **result, const struct ktr_batch *batch,
		    const uint8_t id[KTR_ID_BYTES])
{
	struct ktr_batch draft = ktr_batch_draft(batch);

	memcpy(draft.stream.id, id, KTR_ID_BYTES);
	return ktr_batch_from_draft(result, &draft);
}

static bool starts_ring(const struct ktr_batch *batch, uint32_t index)
{
	return index == 0 ||
	       batch->runs[index - 1].ring != batch->runs[index].ring;
}

int ktr_fork_shared_part(struct ktr_batch **shared,
			 const struct ktr_batch *batch,
			 const struct ktr_account *own,
			 const struct ktr_account *parent)
{
	struct ktr_run *runs = calloc(batch->run_count + 1, sizeof(*runs));
	uint32_t count = 0;
	int status = runs != NULL ? 0 : -ENOMEM;

	*shared = NULL;
	for (uint32_t i = 0; status == 0 && i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];
		const uint64_t end =
			MIN(run->first_seq, ktr_account_seq(parent, run->ring));

		if (starts_ring(batch, i) && end > 0 &&
		    ktr_account_seq(own, run->ring) == 0)
			runs[count++] = (struct ktr_run){ .end_seq = end,
							  .ring = run->ring,
							  .alq = run->alq };
	}
	if (count > 0)
		status =
			ktr_batch_from_runs(shared, &batch->stream, runs, count,
					    KTR_END_NONE, batch->first_ns);
	free(runs);
	return status;
}

bool ktr_fork_ends_early(const struct ktr_account *account,
			 const struct ktr_batch *batch)
{
	/* A damaged ring file ends at whatever could be read of it. */
	if (account == NULL || account->end != KTR_END_NONE ||
	    batch->end == KTR_END_NONE || batch->tally.unknown_gaps > 0)
		return false;
	for (uint32_t i = 0; i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];

		if ((i + 1 == batch->run_count || starts_ring(batch, i + 1)) &&
		    run->ring < KTR_RINGS_MAX &&
		    run->end_seq < ktr_account_seq(account, run->ring))
			return true;
	}
	return false;
}

/* Goes by the sequence numbers alone. */
static enum fit fit_numbers(const struct ktr_account *account,
			    const struct ktr_batch *batch)
{
	enum fit fit = FIT_HOLE;

	for (uint32_t i = 0; i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i];
		const uint64_t seq = ktr_account_seq(account, run->ring);

		if (run->first_seq < seq)
			return FIT_OVERLAP;
		if (starts_ring(batch, i) && seq > 0 && run->first_seq == seq)
			fit = FIT_NEXT;
	}
	return fit;
}

/* The latest time that the batch is sure to have under a used number. */
static int64_t repeated_ns(const struct ktr_account *account,
			   const struct ktr_batch *batch)
{
	for (uint32_t i = 0; i < batch->run_count; i++)
		if (batch->runs[i].end_seq >
		    ktr_account_seq(account, batch->runs[i].ring))
			return batch->first_ns;
	return batch->tally.gaps == 0 && batch->end == KTR_END_NONE &&
			       !batch->detached
		       ? batch->last_ns
		       : batch->first_ns;
}

/* Compares a batch with every life but `except`, which may be NULL. */
static int compare_lives(struct ktr_comparison *seen, const struct lives *lives,
			 const struct ktr_account *except,
			 const struct ktr_batch *batch)
{
	int status = 0;

	for (size_t i = 0; status == 0 && i < lives->count; i++)
		if (lives->accounts[i] != except &&
		    ktr_account_overlap(lives->accounts[i], batch) > 0)
			status = ktr_recent_compare(
				lives->recent, lives->origin,
				lives->accounts[i]->stream.id, batch, seen);
	return status;
}

static bool is_trimmed(void *account, const struct ktr_stream *stream,
		       const struct ktr_event *event)
{
	(void)stream;
	return event->seq < ktr_account_seq(account, event->ring);
}

/* Says whether the account would drop any event that no life has. */
static int drops_new_events(bool *drops, const struct ktr_account *account,
			    struct ktr_batch *batch,
			    const struct ktr_comparison *seen)
{
	struct ktr_batch *fresh = NULL, *dropped = NULL;
	int status = ktr_comparison_select(&fresh, batch, seen);

	if (status == 0)
		status = ktr_batch_select(&dropped, fresh, is_trimmed,
					  (void *)account);
	*drops = status == 0 && dropped->tally.events > 0;
	ktr_batch_unref(fresh);
	ktr_batch_unref(dropped);
	return status;
}

/* `seen` is the batch's comparison with all lives. */
static int fit_life(enum fit *fit, const struct lives *lives,
		    const struct ktr_account *account, struct ktr_batch *batch,
		    const struct ktr_comparison *seen)
{
	struct ktr_comparison own = { 0 };
	bool conflicts = false;
	int status = 0;

	*fit = fit_numbers(account, batch);
	if (seen->differs)
		status = drops_new_events(&conflicts, account, batch, seen);
	else if (seen->same ==
		 NULL) /* With no event to go by, a later time tells. */
		conflicts = ktr_account_overlap(account, batch) > 0 &&
			    repeated_ns(account, batch) - account->last_ns >
				    REDATING_MAX_NS;
	/* A batch that starts with repeats follows no hole. */
	if (conflicts || ktr_fork_ends_early(account, batch) ||
	    (*fit == FIT_HOLE && seen->same != NULL))
		*fit = FIT_CONFLICT;
	if (status == 0 && *fit == FIT_OVERLAP && lives->count > 1)
		status = ktr_recent_compare(lives->recent, lives->origin,
					    account->stream.id, batch, &own);
	if (own.same != NULL)
		*fit = FIT_REPEAT;
	ktr_comparison_clear(&own);
	return status;
}

/*
 * Chooses the newest of the lives that fit best, or else `count`. Two clones
 * that have reached the same numbers may so change places, which loses nothing.
 */
static int choose_life(size_t *chosen, const struct lives *lives,
		       struct ktr_batch *batch)
{
	struct ktr_comparison seen = { 0 };
	enum fit best = FIT_CONFLICT, fit;
	int status = compare_lives(&seen, lives, NULL, batch);

	*chosen = lives->count;
	for (size_t i = lives->count; status == 0 && i-- > 0;) {
		status =
			fit_life(&fit, lives, lives->accounts[i], batch, &seen);
		/* Of two lives with its repeats, the longer has the last ones.
		 */
		if (fit > best ||
		    (fit == FIT_REPEAT &&
		     ktr_account_total(lives->accounts[i]) >
			     ktr_account_total(lives->accounts[*chosen]))) {
			best = fit;
			*chosen = i;
		}
	}
	ktr_comparison_clear(&seen);
	return status;
}

/* Gives the gaps just before the batch, which earlier lives have trimmed. */
static int trimmed_gaps(struct ktr_batch **gaps, const struct lives *lives,
			size_t life, const struct ktr_batch *batch)
{
	struct ktr_run *runs =
		calloc((size_t)2 * batch->run_count + 1, sizeof(*runs));
	uint32_t count = 0;
	int status = runs != NULL ? 0 : -ENOMEM;

	for (uint32_t i = 0; status == 0 && i < batch->run_count; i++) {
		const struct ktr_run *run = &batch->runs[i], *gap = NULL;

		if (!starts_ring(batch, i) ||
		    ktr_account_seq(lives->accounts[life], run->ring) > 0)
			continue;
		for (size_t j = 0; gap == NULL && j < life; j++)
			gap = ktr_recent_gap(lives->recent, lives->origin,
					     lives->accounts[j]->stream.id,
					     run);
		if (gap == NULL)
			continue;
		runs[count++] = (struct ktr_run){ .end_seq = gap->first_seq,
						  .ring = gap->ring,
						  .alq = gap->alq };
		runs[count++] = *gap;
	}
	if (count > 0)
		status = ktr_batch_from_runs(gaps, &batch->stream, runs,
					     MIN(count, KTR_BATCH_RUNS_MAX),
					     KTR_END_NONE, batch->first_ns);
	free(runs);
	return status;
}

static const struct ktr_account *longest_life(const struct lives *lives)
{
	const struct ktr_account *longest = lives->accounts[0];

	for (size_t i = 1; i < lives->count; i++)
		if (ktr_account_total(lives->accounts[i]) >
		    ktr_account_total(longest))
			longest = lives->accounts[i];
	return longest;
}

/* Moves a batch to a life, without the events that the others have. */
static int move_to_life(struct ktr_sorted *sorted, const struct lives *lives,
			size_t life, struct ktr_batch *batch)
{
	const struct ktr_account *own = lives->accounts[life];
	struct ktr_comparison seen = { 0 };
	struct ktr_batch *fresh = NULL;
	int status = compare_lives(&seen, lives, own, batch);

	if (status == 0)
		status = ktr_comparison_select(&fresh, batch, &seen);
	if (status == 0)
		status = ktr_fork_rename(&sorted->batches[2], fresh,
					 own != NULL ? own->stream.id
						     : lives->next_id);
	if (status == 0)
		status = trimmed_gaps(&sorted->batches[0], lives, life,
				      sorted->batches[2]);
	if (status == 0)
		status = ktr_fork_shared_part(&sorted->batches[1],
					      sorted->batches[2], own,
					      longest_life(lives));
	ktr_batch_unref(fresh);
	ktr_comparison_clear(&seen);
	return status;
}

int ktr_fork_sort(struct ktr_sorted *sorted, struct ktr_recent *recent,
		  const struct ktr_ledger *ledger, const char *origin,
		  struct ktr_batch *batch)
{
	struct lives lives = { .recent = recent, .origin = origin };
	size_t life;
	int status;

	*sorted = (struct ktr_sorted){ 0 };
	memcpy(lives.next_id, batch->stream.id, KTR_ID_BYTES);
	while (ledger != NULL && lives.count < KTR_FORK_DEPTH_MAX &&
	       (lives.accounts[lives.count] =
			ktr_ledger_find(ledger, lives.next_id)) != NULL) {
		lives.count++;
		ktr_fork_id(lives.next_id, lives.next_id, 0);
	}
	status = choose_life(&life, &lives, batch);
	if (status != 0)
		return status;
	if (life == KTR_FORK_DEPTH_MAX)
		return ktr_named_gap(&sorted->batches[2], "too many clones",
				     XXH3_64bits(lives.next_id, KTR_ID_BYTES),
				     batch->first_ns);
	sorted->forked = life > 0 && life == lives.count;
	if (life == 0 && lives.count <= 1)
		sorted->batches[2] = ktr_batch_ref(batch);
	else
		status = move_to_life(sorted, &lives, life, batch);
	return status != 0
		       ? status
		       : ktr_recent_add(recent, origin, lives.accounts[life],
					sorted->batches[2]);
}

void ktr_sorted_clear(struct ktr_sorted *sorted)
{
	for (size_t i = 0; i < KTR_SORTED_BATCHES; i++)
		ktr_batch_unref(sorted->batches[i]);
	*sorted = (struct ktr_sorted){ 0 };
}
