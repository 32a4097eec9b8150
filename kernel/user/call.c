/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file has the functions that a program's tracing macros call, and their
 * fast path. A call tries the quickest variant that suits its site: numbers
 * only, then short strings, then any plain strings, then those with a precision
 * or a length. What none can record goes to ktr_trace_slow. Each variant is a
 * function that jumps to the next, so none pays for saving another's registers.
 */
#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "kernel/core/scope.h"
#include "kernel/user/os.h"
#include "kernel/user/tunables.h"
#include "kernel/user/writer.h"

/* A streaming ring is far larger than the cache. */
#define PREFETCH_BYTES 1024
#define SHORT_BYTES 32

#define likely(condition) __builtin_expect(condition, 1)
#define INLINE static inline __attribute__((always_inline))

enum variant {
	VARIANT_NUMBERS,
	VARIANT_SHORT_STRINGS,
	VARIANT_STRINGS,
	VARIANT_MEASURED,
};

/*
 * As ktr_record_put_text for a string of under SHORT_BYTES, but with no branch
 * on its length. It reads that many bytes, if they are in one page.
 */
static inline __attribute__((no_sanitize("address", "thread"))) bool
put_short(uint64_t **to, const uint64_t *end, const char *text)
{
#if defined(__SSE2__)
	static const uint64_t keep[8] = { ~0ULL, ~0ULL, ~0ULL, ~0ULL };
	char *const bytes = (char *)*to + sizeof(uint16_t);
	const __m128i nul = _mm_setzero_si128();
	const __m128i_u *mask;
	__m128i low, high;
	uint32_t nuls;
	size_t length;

	if (!likely(!ktr_address_is_null((uintptr_t)text) &&
		    (uintptr_t)text % KTR_PAGE_BYTES_MIN <=
			    KTR_PAGE_BYTES_MIN - SHORT_BYTES &&
		    (uintptr_t)bytes + SHORT_BYTES <= (uintptr_t)end))
		return false;
	low = ((const __m128i_u *)text)[0];
	high = ((const __m128i_u *)text)[1];
	nuls = (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(low, nul)) |
	       (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(high, nul)) << 16;
	if (!likely(nuls != 0))
		return false;
	length = (uint32_t)__builtin_ctz(nuls);
	memcpy(*to, &(uint16_t){ (uint16_t)length }, sizeof(uint16_t));
	/* Clear the bytes after the NUL, or readers would see other memory. */
	mask = (const __m128i_u *)((const char *)keep + SHORT_BYTES - length);
	((__m128i_u *)bytes)[0] = _mm_and_si128(low, mask[0]);
	((__m128i_u *)bytes)[1] = _mm_and_si128(high, mask[1]);
	*to += (sizeof(uint16_t) + length + 7) / 8;
	return true;
#else
	*to = ktr_record_put_text(*to, end, text);
	return *to != NULL;
#endif
}

/*
 * Reads the low half of the CPU number. The fast path runs only with the x86
 * cycle counter, so the machine is little-endian.
 */
INLINE uint32_t call_cpu(const struct ktr_writer_state *writer)
{
	return *(const volatile uint16_t *)writer->cpu;
}

/* As call_write, in the two passes of the slow path. */
INLINE uint32_t write_measured(const struct ktr_ring *ring, uint32_t cpu,
			       uint64_t stamp, const struct ktr_site *site,
			       const uint64_t *args)
{
	struct ktr_record record = {
		.plan = { ktr_atomic_load(&site->handle),
			  ktr_atomic_load(&site->limits) },
		.args = args,
		.stamp = stamp,
		.nargs = site->nargs,
		.cpu = cpu,
	};
	const uint32_t words = ktr_record_measure(&record);

	if (!ktr_ring_fits(ring, words))
		return 0;
	ktr_record_write(ring->cursor, &record, words);
	return words;
}

/*
 * Writes a record at the ring's cursor. Returns its words, or 0 if this variant
 * cannot write it there.
 */
INLINE uint32_t call_write(const struct ktr_writer_state *writer,
			   const struct ktr_ring *ring, uint64_t stamp,
			   const struct ktr_site *site, const uint64_t *args,
			   uint32_t nargs, enum variant variant)
{
	const uint64_t texts =
		variant == VARIANT_NUMBERS ? 0 : ktr_atomic_load(&site->handle);
	uint64_t *const to = ring->cursor, *at;
	uint32_t words;

	__builtin_prefetch((const void *)((uintptr_t)to + PREFETCH_BYTES), 1);
	if (variant == VARIANT_MEASURED)
		return write_measured(ring, call_cpu(writer), stamp, site,
				      args);
	if (variant == VARIANT_STRINGS)
		return ktr_record_write_quick(to, ring->limit, texts,
					      call_cpu(writer), stamp, args,
					      nargs);
	if (!likely((uintptr_t)to + (2 + nargs) * sizeof(*to) <=
		    (uintptr_t)ring->limit))
		return 0;
	to[1] = stamp;
	at = to + 2;
#pragma GCC unroll 6
	for (uint32_t i = 0; i < nargs; i++) {
		if (likely((texts & KTR_HANDLE_TEXT(i)) == 0))
			*at++ = args[i];
		else if (!likely(put_short(&at, ring->limit - (nargs - 1 - i),
					   (const char *)(uintptr_t)args[i])))
			return 0;
	}
	words = (uint32_t)(at - to);
	if (words < 2)
		__builtin_unreachable();
	to[0] = KTR_RECORD((uint32_t)ktr_atomic_load(&site->handle),
			   call_cpu(writer) | words << 16, 0);
	return words;
}

/*
 * Records an event on the fast path, or returns false.
 *
 * The compiler barriers pair with the test for KTR_KEY_BUSY in ktr_trace_slow,
 * made by a signal handler on this thread. A handler that runs between the test
 * of the key and the store of KTR_KEY_BUSY finishes before this call goes on.
 * If it changed the key, the old one put back here is out of date, and the next
 * call takes the slow path.
 */
INLINE bool call_try(const struct ktr_site *site, const uint64_t *args,
		     uint32_t nargs, enum variant variant)
{
	struct ktr_writer_state *const writer = ktr_writer;
	const uint64_t key = writer->key;
	uint32_t words = 0;
	uint64_t stamp;

	if (!likely(key == ktr_atomic_load(&ktr_ring_dir.control->generation)))
		return false;
	writer->key = KTR_KEY_BUSY;
	ktr_compiler_barrier();
	stamp = ktr_os_stamp(KTR_CLOCK_CYCLES);
	if (likely(stamp - writer->first_stamp < writer->stamps)) {
		struct ktr_ring *ring = writer->ring;

		words = call_write(writer, ring, stamp, site, args, nargs,
				   variant);
		if (likely(words != 0))
			ktr_ring_commit(ring, words);
	}
	ktr_compiler_barrier();
	writer->key = key;
	return words != 0;
}

/*
 * Tests a flag of the site's handle. The acquire pairs with the release in
 * site_resolve, so the site is in the table.
 */
INLINE bool site_has(const struct ktr_site *site, uint64_t flag)
{
	return (ktr_atomic_load_acquire(&site->handle) & flag) != 0;
}

static __attribute__((noinline)) void call_measured(struct ktr_site *site,
						    const uint64_t *args)
{
	if (!site_has(site, KTR_HANDLE_MEASURED) ||
	    !call_try(site, args, site->nargs, VARIANT_MEASURED))
		ktr_trace_slow(site, args);
}

static __attribute__((noinline)) void call_long(struct ktr_site *site,
						const uint64_t *args)
{
	if (!site_has(site, KTR_HANDLE_QUICK) ||
	    !call_try(site, args, site->nargs, VARIANT_STRINGS))
		call_measured(site, args);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): they are lists */
#define CALL(n, parameters, arguments, ...)                                   \
	static __attribute__((noinline)) void slow##n parameters              \
	{                                                                     \
		ktr_trace_slow(site, (const uint64_t[]){ __VA_ARGS__ });      \
	}                                                                     \
	static __attribute__((noinline)) void long##n parameters              \
	{                                                                     \
		call_long(site, (const uint64_t[]){ __VA_ARGS__ });           \
	}                                                                     \
	static __attribute__((noinline)) void strings##n parameters           \
	{                                                                     \
		if (!likely(site_has(site, KTR_HANDLE_QUICK) &&               \
			    call_try(site, (const uint64_t[]){ __VA_ARGS__ }, \
				     n, VARIANT_SHORT_STRINGS)))              \
			long##n arguments;                                    \
	}                                                                     \
	__attribute__((aligned(64))) void ktr_call##n parameters              \
	{                                                                     \
		if (!likely(site_has(site, KTR_HANDLE_PLAIN)))                \
			strings##n arguments;                                 \
		else if (!likely(call_try(site,                               \
					  (const uint64_t[]){ __VA_ARGS__ },  \
					  n, VARIANT_NUMBERS)))               \
			slow##n arguments;                                    \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

CALL(0, (struct ktr_site * site), (site), 0)
CALL(1, (struct ktr_site * site, uint64_t a), (site, a), a)
CALL(2, (struct ktr_site * site, uint64_t a, uint64_t b), (site, a, b), a, b)
CALL(3, (struct ktr_site * site, uint64_t a, uint64_t b, uint64_t c),
     (site, a, b, c), a, b, c)
CALL(4,
     (struct ktr_site * site, uint64_t a, uint64_t b, uint64_t c, uint64_t d),
     (site, a, b, c, d), a, b, c, d)
CALL(5,
     (struct ktr_site * site, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
      uint64_t e),
     (site, a, b, c, d, e), a, b, c, d, e)
CALL(6,
     (struct ktr_site * site, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
      uint64_t e, uint64_t f),
     (site, a, b, c, d, e, f), a, b, c, d, e, f)

void ktr_call_stop(const struct ktr_scope *scope)
{
	ktr_scope_record_stop(scope);
}
