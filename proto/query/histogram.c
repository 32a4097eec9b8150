/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A question may hold tens of thousands of histograms, most with small counts
 * in a few powers of two. So the counts are kept a byte at a time, in pages
 * that exist only where a byte is needed.
 */
#include "proto/query/histogram.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

#define OCTAVE_BUCKETS 64
#define ZERO_BUCKET (KTR_HISTOGRAM_BUCKETS / 2)
#define OCTAVES (KTR_HISTOGRAM_BUCKETS / OCTAVE_BUCKETS)

/*
 * One byte of each count in an octave: the buckets of one power of two. An
 * octave that has a page for one byte has pages for all the lower ones.
 */
struct ktr_histogram_page {
	uint16_t key; /* which byte * OCTAVES + the octave; the keys rise */
	uint8_t digits[OCTAVE_BUCKETS];
};

/* The index of the first page whose key is not less than this one. */
static size_t page_search(const struct ktr_histogram *histogram, uint32_t key)
{
	const struct ktr_histogram_page *pages = histogram->pages;
	size_t at = 0;

	if (histogram->page_count == 0)
		return 0;
	/* The keys are unpredictable, so this search has no branch on them. */
	for (size_t left = histogram->page_count; left > 1; left -= left / 2)
		at += pages[at + left / 2].key <= key ? left / 2 : 0;
	return at + (pages[at].key < key);
}

static bool page_is_at(const struct ktr_histogram *histogram, size_t at,
		       uint32_t key)
{
	return at < histogram->page_count && histogram->pages[at].key == key;
}

/* Finds a page, or inserts an empty one. */
static struct ktr_histogram_page *page_get(struct ktr_histogram *histogram,
					   uint32_t key)
{
	struct ktr_histogram_page *pages = histogram->pages;
	const size_t count = histogram->page_count;
	size_t at = key - histogram->skew;

	/* Most numbers lie in a series of octaves with none missing. */
	if (page_is_at(histogram, at, key))
		return &pages[at];
	at = page_search(histogram, key);
	if (key < OCTAVES)
		histogram->skew = key - (uint32_t)at;
	if (page_is_at(histogram, at, key))
		return &pages[at];
	pages = realloc(pages, (count + 1) * sizeof(*pages));
	if (pages == NULL)
		return NULL;
	memmove(&pages[at + 1], &pages[at], (count - at) * sizeof(*pages));
	pages[at] = (struct ktr_histogram_page){ .key = (uint16_t)key };
	histogram->pages = pages;
	histogram->page_count++;
	return &pages[at];
}

int ktr_histogram_add_bucket(struct ktr_histogram *histogram, uint32_t bucket,
			     uint64_t count)
{
	uint32_t key = bucket / OCTAVE_BUCKETS;

	histogram->count += count;
	for (uint64_t carry = count; carry != 0; carry >>= 8, key += OCTAVES) {
		struct ktr_histogram_page *page = page_get(histogram, key);

		if (page == NULL)
			return -ENOMEM;
		carry += page->digits[bucket % OCTAVE_BUCKETS];
		page->digits[bucket % OCTAVE_BUCKETS] = (uint8_t)carry;
	}
	return 0;
}

int ktr_histogram_add_buckets(struct ktr_histogram *histogram,
			      const uint32_t *buckets, size_t count)
{
	/* A copy stays in registers, which a store of a byte cannot change. */
	struct ktr_histogram copy = *histogram;

	for (size_t i = 0; i < count; i++) {
		const uint32_t key = buckets[i] / OCTAVE_BUCKETS;
		const uint32_t digit = buckets[i] % OCTAVE_BUCKETS;
		const size_t at = key - copy.skew;

		if (page_is_at(&copy, at, key) &&
		    copy.pages[at].digits[digit] < UINT8_MAX) {
			copy.pages[at].digits[digit]++;
			copy.count++;
			continue;
		}
		histogram->count = copy.count;
		if (ktr_histogram_add_bucket(histogram, buckets[i], 1) != 0)
			return -ENOMEM;
		copy = *histogram;
	}
	histogram->count = copy.count;
	return 0;
}

/* The number of octaves in use. Their pages of lowest bytes come first. */
static size_t octave_count(const struct ktr_histogram *histogram)
{
	return page_search(histogram, OCTAVES);
}

/* Gives the counts of the Nth octave in use, and returns its first bucket. */
static uint32_t octave_counts(const struct ktr_histogram *histogram, size_t nth,
			      uint64_t counts[OCTAVE_BUCKETS])
{
	const uint32_t octave = histogram->pages[nth].key;
	size_t at = nth;

	memset(counts, 0, OCTAVE_BUCKETS * sizeof(*counts));
	for (uint32_t key = octave; page_is_at(histogram, at, key);) {
		for (size_t i = 0; i < OCTAVE_BUCKETS; i++)
			counts[i] |= (uint64_t)histogram->pages[at].digits[i]
				     << 8 * (key / OCTAVES);
		key += OCTAVES;
		at = page_search(histogram, key);
	}
	return octave * OCTAVE_BUCKETS;
}

int ktr_histogram_merge(struct ktr_histogram *into,
			const struct ktr_histogram *from)
{
	for (size_t at = 0; at < octave_count(from); at++) {
		uint64_t counts[OCTAVE_BUCKETS];
		const uint32_t first = octave_counts(from, at, counts);

		for (uint32_t i = 0; i < OCTAVE_BUCKETS; i++)
			if (ktr_histogram_add_bucket(into, first + i,
						     counts[i]) != 0)
				return -ENOMEM;
	}
	return 0;
}

void ktr_histogram_free(struct ktr_histogram *histogram)
{
	free(histogram->pages);
	*histogram = (struct ktr_histogram){ 0 };
}

size_t ktr_histogram_bytes(const struct ktr_histogram *histogram)
{
	return histogram->page_count * sizeof(*histogram->pages);
}

/* A bucket's bin in a message. Subnormal numbers count as zero. */
static int32_t bucket_bin(uint32_t bucket)
{
	return bucket >= ZERO_BUCKET
		       ? (int32_t)((bucket - ZERO_BUCKET) / OCTAVE_BUCKETS)
		       : -(int32_t)((ZERO_BUCKET - 1 - bucket) /
				    OCTAVE_BUCKETS);
}

static double bucket_middle(uint32_t bucket)
{
	const bool negative = bucket < ZERO_BUCKET;
	const int32_t bin = abs(bucket_bin(bucket));
	const uint64_t magnitude =
		negative ? ZERO_BUCKET - 1 - bucket : bucket - ZERO_BUCKET;
	const uint64_t bits =
		magnitude << 46 | (uint64_t)(bin < KTR_HISTOGRAM_BIN_MAX) << 45;
	double middle;

	if (bin == 0)
		return 0;
	memcpy(&middle, &bits, sizeof(middle));
	return negative ? -middle : middle;
}

double ktr_histogram_percentile(const struct ktr_histogram *histogram,
				unsigned int percent)
{
	const uint64_t rank = histogram->count / 100 * percent +
			      (histogram->count % 100 * percent + 99) / 100;
	uint64_t seen = 0;

	for (size_t at = 0; at < octave_count(histogram); at++) {
		uint64_t counts[OCTAVE_BUCKETS];
		const uint32_t first = octave_counts(histogram, at, counts);

		for (uint32_t i = 0; i < OCTAVE_BUCKETS; i++) {
			seen += counts[i];
			if (seen >= rank && seen > 0)
				return bucket_middle(first + i);
		}
	}
	return 0;
}

int ktr_histogram_message(const struct ktr_histogram *histogram,
			  Ktr__Pb__Histogram *message)
{
	const size_t most = octave_count(histogram) + 1;
	size_t used = 0;

	ktr__pb__histogram__init(message);
	message->bins = calloc(most, sizeof(*message->bins));
	message->counts = calloc(most, sizeof(*message->counts));
	if (message->bins == NULL || message->counts == NULL)
		return -ENOMEM;
	for (size_t at = 0; at < octave_count(histogram); at++) {
		uint64_t counts[OCTAVE_BUCKETS];
		const int32_t bin =
			bucket_bin(octave_counts(histogram, at, counts));

		/* Only the two zeros share a bin. */
		if (used == 0 || message->bins[used - 1] != bin)
			message->bins[used++] = bin;
		for (size_t i = 0; i < OCTAVE_BUCKETS; i++)
			message->counts[used - 1] += counts[i];
	}
	message->n_bins = message->n_counts = used;
	return 0;
}

void ktr_histogram_message_free(Ktr__Pb__Histogram *message)
{
	free(message->bins);
	free(message->counts);
	ktr__pb__histogram__init(message);
}
