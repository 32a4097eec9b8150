/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Packs and unpacks columns of numbers. These are the inner loops of draining
 * a busy ring and of answering a question, so whole groups have AVX2 versions,
 * which must give exactly what the portable ones do.
 */
#include "proto/format/column.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum group_bits {
	GROUP_WIDTH = 0x7f,
	GROUP_STEPS = 0x80,
};

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Wider fields would straddle more than one 64-bit access. */
#define WIDTH_PACKED_MAX 56
/* Wide values are left on byte boundaries, where zstd can see them repeat. */
#define WIDTH_UNALIGNED_MAX 20

/* Signed extremes of the values less the first, and of the steps. */
struct spread {
	int64_t low, high;
	int64_t low_step, high_step;
	uint64_t differing;
};

/* steps[0] repeats another, so that it changes no extreme. */
static ALWAYS_INLINE struct spread group_spread(const uint64_t *restrict values,
						uint64_t *restrict steps,
						uint32_t count)
{
	int64_t low = 0, high = 0, low_step = INT64_MAX, high_step = INT64_MIN;
	uint64_t differing = 0;

	steps[0] = count > 1 ? values[1] - values[0] : 0;
	for (uint32_t i = 1; i < count; i++)
		steps[i] = values[i] - values[i - 1];
	for (uint32_t i = 0; i < count; i++) {
		const int64_t offset = (int64_t)(values[i] - values[0]);
		const int64_t step = (int64_t)steps[i];

		low = offset < low ? offset : low;
		high = offset > high ? offset : high;
		low_step = step < low_step ? step : low_step;
		high_step = step > high_step ? step : high_step;
		differing |= (uint64_t)offset;
	}
	return (struct spread){ low, high, low_step, high_step, differing };
}

static unsigned int width_of(int64_t low, int64_t high, unsigned int shift)
{
	const uint64_t range = ((uint64_t)high - (uint64_t)low) >> shift;
	const unsigned int width =
		range == 0 ? 0 : 64 - (unsigned int)__builtin_clzll(range);

	return width <= WIDTH_UNALIGNED_MAX ? width : (width + 7) & ~7U;
}

/*
 * Packs `count` of the fields. Narrow ones are first joined in pairs, so that
 * fewer go through the serial part; for that, zeros follow them to a whole
 * group.
 */
static ALWAYS_INLINE uint8_t *bits_pack(uint8_t *to, uint64_t *fields,
					uint32_t count, unsigned int width)
{
	uint8_t *const end = to + (count * width + 7) / 8;
	unsigned int held = 0;
	uint64_t bits = 0;

	if (width > WIDTH_PACKED_MAX) {
		for (uint32_t i = 0; i < count; i++)
			ktr_put64(to + 8 * (size_t)i, fields[i]);
		return end;
	}
	if (count >= KTR_GROUP_VALUES - 1) {
		uint64_t *joined = fields + KTR_GROUP_VALUES;

#pragma GCC unroll 3
		for (size_t pairs = KTR_GROUP_VALUES / 2; pairs >= 8;
		     pairs /= 2) {
			if (2 * width > WIDTH_PACKED_MAX)
				break;
			for (size_t i = 0; i < pairs; i++)
				joined[i] = fields[2 * i] | fields[2 * i + 1]
								    << width;
			fields = joined;
			joined += pairs;
			count = (uint32_t)pairs;
			width *= 2;
		}
	}
	for (uint32_t i = 0; i < count; i++) {
		bits |= fields[i] << held;
		held += width;
		ktr_put64(to, bits);
		to += held / 8;
		bits >>= held & ~7U;
		held %= 8;
	}
	return end;
}

/* How a group is packed: as offsets or as steps, and in how many bits. */
struct plan {
	unsigned int width, shift;
	bool steps;
};

static ALWAYS_INLINE struct plan group_plan(struct spread spread)
{
	const unsigned int shift =
		spread.differing == 0
			? 0
			: (unsigned int)__builtin_ctzll(spread.differing);
	const unsigned int width = width_of(spread.low, spread.high, shift);
	const unsigned int step_width =
		width_of(spread.low_step, spread.high_step, shift);

	return (struct plan){ step_width < width ? step_width : width, shift,
			      step_width < width };
}

/* `lead` is the group's first value, less the last one before it. */
static ALWAYS_INLINE uint8_t *header_pack(uint8_t *to, struct plan plan,
					  struct spread spread, uint64_t lead)
{
	*to++ = (uint8_t)(plan.width | (plan.steps ? GROUP_STEPS : 0));
	if (plan.width > 0)
		*to++ = (uint8_t)plan.shift;
	if (!plan.steps)
		return ktr_put_varint(to,
				      ktr_zigzag(lead + (uint64_t)spread.low));
	to = ktr_put_varint(to, ktr_zigzag(lead));
	return ktr_put_varint(to, ktr_zigzag((uint64_t)spread.low_step));
}

static ALWAYS_INLINE uint8_t *group_pack(uint8_t *to, const uint64_t *values,
					 uint32_t count, uint64_t last)
{
	uint64_t differences[KTR_GROUP_VALUES], fields[2 * KTR_GROUP_VALUES];
	const struct spread spread = group_spread(values, differences, count);
	const struct plan plan = group_plan(spread);
	const uint64_t start = values[0] + (uint64_t)spread.low;

	to = header_pack(to, plan, spread, values[0] - last);
	if (plan.width == 0)
		return to;
	if (plan.steps) {
		for (uint32_t i = 1; i < count; i++)
			fields[i - 1] =
				(differences[i] - (uint64_t)spread.low_step) >>
				plan.shift;
		fields[count - 1] = 0;
		return bits_pack(to, fields, count - 1, plan.width);
	}
	for (uint32_t i = 0; i < count; i++)
		fields[i] = (values[i] - start) >> plan.shift;
	/* With 63 values, the next field becomes the last byte's padding. */
	fields[count] = 0;
	return bits_pack(to, fields, count, plan.width);
}

#if defined(__x86_64__)
/* Not AVX-512, which slows some processors down for the traced program too. */
#define AVX2 __attribute__((target("avx2,bmi2")))

/*
 * Most groups are narrow: their values lie within NARROW_BIAS of the first, and
 * their fields take at most 16 bits. Those are packed in lanes of 32 and 16
 * bits.
 */
#define NARROW_BIAS (1 << 30)
#define NARROW_WIDTH_MAX 16

static ALWAYS_INLINE AVX2 __m256i lanes_load(const void *from)
{
	return _mm256_loadu_si256(from);
}

/* Makes the biased offsets, and returns all their bits, before narrowing. */
static ALWAYS_INLINE AVX2 uint64_t narrow_offsets(uint32_t *offsets,
						  const uint64_t *values)
{
	const __m256i base =
		_mm256_set1_epi64x((int64_t)(values[0] - NARROW_BIAS));
	__m256i bits = _mm256_setzero_si256();

#pragma GCC unroll 8
	for (size_t i = 0; i < KTR_GROUP_VALUES; i += 8) {
		const __m256i a =
			_mm256_sub_epi64(lanes_load(values + i), base);
		const __m256i b =
			_mm256_sub_epi64(lanes_load(values + i + 4), base);
		const __m256i lows = (__m256i)_mm256_shuffle_ps(
			(__m256)a, (__m256)b, _MM_SHUFFLE(2, 0, 2, 0));

		bits |= a | b;
		_mm256_storeu_si256((void *)(offsets + i),
				    _mm256_permute4x64_epi64(
					    lows, _MM_SHUFFLE(3, 1, 2, 0)));
	}
	return (uint64_t)(bits[0] | bits[1] | bits[2] | bits[3]);
}

/* The least lane of each of four vectors. */
static ALWAYS_INLINE AVX2 __v4si lanes_least(__m256i a, __m256i b, __m256i c,
					     __m256i d)
{
	const __m256i ab = _mm256_min_epi32(_mm256_unpacklo_epi32(a, b),
					    _mm256_unpackhi_epi32(a, b));
	const __m256i cd = _mm256_min_epi32(_mm256_unpacklo_epi32(c, d),
					    _mm256_unpackhi_epi32(c, d));
	const __m256i all = _mm256_min_epi32(_mm256_unpacklo_epi64(ab, cd),
					     _mm256_unpackhi_epi64(ab, cd));

	return (__v4si)_mm_min_epi32(_mm256_castsi256_si128(all),
				     _mm256_extracti128_si256(all, 1));
}

/* As in group_spread, the one step that has no pair of values repeats another.
 */
static ALWAYS_INLINE AVX2 struct spread
narrow_spread(const uint32_t *offsets, uint32_t *steps, uint64_t bits)
{
	__m256i low = _mm256_set1_epi32(INT32_MAX), high = ~low;
	__m256i low_step = low, high_step = high;
	__v4si least;

#pragma GCC unroll 8
	for (size_t i = 0; i < KTR_GROUP_VALUES; i += 8) {
		const __m256i these = lanes_load(offsets + i);
		const __m256i step =
			i + 8 < KTR_GROUP_VALUES
				? _mm256_sub_epi32(lanes_load(offsets + i + 1),
						   these)
				: _mm256_permutevar8x32_epi32(
					  _mm256_sub_epi32(
						  these,
						  lanes_load(offsets + i - 1)),
					  _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7,
							    7));

		_mm256_storeu_si256((void *)(steps + i), step);
		low = _mm256_min_epi32(low, these);
		high = _mm256_max_epi32(high, these);
		low_step = _mm256_min_epi32(low_step, step);
		high_step = _mm256_max_epi32(high_step, step);
	}
	least = lanes_least(low, ~high, low_step, ~high_step);
	return (struct spread){ least[0] - NARROW_BIAS, ~least[1] - NARROW_BIAS,
				least[2], ~least[3], bits };
}

/* Joins fields in pairs three times over. Eight of them then fill whole bytes.
 */
static ALWAYS_INLINE AVX2 void narrow_pack(uint8_t *to, const uint32_t *numbers,
					   int64_t low, struct plan plan)
{
	const int64_t width = plan.width;
	const __m256i base = _mm256_set1_epi32((int32_t)low);
	const __m256i shift = _mm256_set1_epi32((int32_t)plan.shift);
	const __m256i once = _mm256_set1_epi32((int32_t)width);
	const __m256i twice = _mm256_set1_epi64x(2 * width);
	const __m256i up = _mm256_setr_epi64x(4 * width, 64, 4 * width, 64);
	const __m256i down =
		_mm256_setr_epi64x(0, 64 - 4 * width, 0, 64 - 4 * width);
	const __m256i zero = _mm256_setzero_si256();

#pragma GCC unroll 4
	for (size_t i = 0; i < KTR_GROUP_VALUES; i += 16, to += 2 * width) {
		__m256i bits = _mm256_packus_epi32(
			_mm256_srlv_epi32(
				_mm256_sub_epi32(lanes_load(numbers + i), base),
				shift),
			_mm256_srlv_epi32(
				_mm256_sub_epi32(lanes_load(numbers + i + 8),
						 base),
				shift));

		bits = _mm256_permute4x64_epi64(bits, _MM_SHUFFLE(3, 1, 2, 0));
		bits = _mm256_blend_epi16(bits, zero, 0xaa) |
		       _mm256_sllv_epi32(_mm256_srli_epi32(bits, 16), once);
		bits = _mm256_blend_epi32(bits, zero, 0xaa) |
		       _mm256_sllv_epi64(_mm256_srli_epi64(bits, 32), twice);
		bits = _mm256_srlv_epi64(bits, down) |
		       _mm256_sllv_epi64(_mm256_unpackhi_epi64(bits, bits), up);
		_mm_storeu_si128((void *)to, _mm256_castsi256_si128(bits));
		_mm_storeu_si128((void *)(to + width),
				 _mm256_extracti128_si256(bits, 1));
	}
}

/* A whole group's length is a constant, which lets its loops become vectors. */
static __attribute__((noinline)) AVX2 uint8_t *
group_pack_wide(uint8_t *to, const uint64_t *values, uint64_t last)
{
	return group_pack(to, values, KTR_GROUP_VALUES, last);
}

static AVX2 uint8_t *group_pack_whole(uint8_t *to, const uint64_t *values,
				      uint64_t last)
{
	_Alignas(32) uint32_t offsets[KTR_GROUP_VALUES],
		steps[KTR_GROUP_VALUES];
	const uint64_t bits = narrow_offsets(offsets, values);
	struct spread spread;
	struct plan plan;

	if (bits >= 2ULL * NARROW_BIAS)
		return group_pack_wide(to, values, last);
	spread = narrow_spread(offsets, steps, bits);
	plan = group_plan(spread);
	if (plan.width > NARROW_WIDTH_MAX)
		return group_pack_wide(to, values, last);
	to = header_pack(to, plan, spread, values[0] - last);
	if (plan.width == 0)
		return to;
	narrow_pack(to, plan.steps ? steps : offsets,
		    plan.steps ? spread.low_step : spread.low + NARROW_BIAS,
		    plan);
	return to + ((KTR_GROUP_VALUES - plan.steps) * plan.width + 7) / 8;
}
#endif

static __attribute__((noinline)) uint8_t *group_pack_any(uint8_t *to,
							 const uint64_t *values,
							 uint32_t count,
							 uint64_t last)
{
	return group_pack(to, values, count, last);
}

uint8_t *ktr_group_pack(uint8_t *to, const uint64_t *values, uint32_t count,
			uint64_t *last)
{
	const uint64_t before = *last;

	*last = values[count - 1];
#if defined(__x86_64__)
	if (count == KTR_GROUP_VALUES && __builtin_cpu_supports("bmi2") &&
	    __builtin_cpu_supports("avx2"))
		return group_pack_whole(to, values, before);
#endif
	return group_pack_any(to, values, count, before);
}

uint8_t *ktr_column_pack(uint8_t *to, const uint64_t *values, uint32_t count)
{
	uint64_t last = 0;

	for (uint32_t i = 0; i < count; i += KTR_GROUP_VALUES)
		to = ktr_group_pack(to, values + i, ktr_group_size(count - i),
				    &last);
	return to;
}

static uint64_t field_at(const uint8_t *bits, uint32_t index,
			 unsigned int width, uint64_t mask)
{
	return ktr_get64(bits + index * width / 8) >> (index * width % 8) &
	       mask;
}

#if defined(__x86_64__)
/* Two such fields lie within one 64-bit access, wherever the first starts. */
#define WIDTH_PAIRED_MAX 28

/* Sets a whole group's values to `base` and their shifted fields. */
static AVX2 void fields_unpack_whole(uint64_t *values, const uint8_t *bits,
				     size_t width, uint64_t shift,
				     uint64_t base)
{
	const uint64_t mask = (UINT64_C(1) << width) - 1;
	const __v4du shifts = { shift, shift, shift, shift };
	size_t at[4];
	__v4du down[2];

	/* Eight fields fill whole bytes, so each eight lie alike. */
	for (size_t pair = 0; pair < 4; pair++)
		at[pair] = 2 * pair * width / 8;
	for (size_t half = 0; half < 2; half++) {
		const uint64_t a = 4 * half * width % 8;
		const uint64_t b = (4 * half + 2) * width % 8;

		down[half] = (__v4du){ a, a + width, b, b + width };
	}
	for (size_t i = 0; i < KTR_GROUP_VALUES; i += 8, bits += width)
		for (size_t half = 0; half < 2; half++) {
			const __v4du pairs = (__v4du)_mm256_blend_epi32(
				_mm256_set1_epi64x((int64_t)ktr_get64(
					bits + at[2 * half])),
				_mm256_set1_epi64x((int64_t)ktr_get64(
					bits + at[2 * half + 1])),
				0xf0);

			_mm256_storeu_si256(
				(void *)(values + i + 4 * half),
				(__m256i)(((pairs >> down[half] & mask)
					   << shifts) +
					  base));
		}
}

static void steps_add_whole(uint64_t *values, uint64_t value)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < KTR_GROUP_VALUES; i++) {
		const uint64_t step = values[i];

		values[i] = value;
		value += step;
	}
}
#endif

void ktr_group_unpack(struct ktr_input *input, uint64_t *values, uint32_t count,
		      uint64_t last)
{
	const uint8_t mode = ktr_input_byte(input);
	const unsigned int width = mode & GROUP_WIDTH;
	const bool steps = (mode & GROUP_STEPS) != 0;
	const uint64_t shift = width > 0 ? ktr_input_varint(input, 63) : 0;
	const uint64_t start =
		last + ktr_unzigzag(ktr_input_varint(input, UINT64_MAX));
	const uint64_t step =
		steps ? ktr_unzigzag(ktr_input_varint(input, UINT64_MAX)) : 0;
	const uint8_t *bits =
		ktr_input_bytes(input, ((count - steps) * width + 7) / 8);
	const uint64_t mask = width >= 64 ? UINT64_MAX : (1ULL << width) - 1;

	if (input->failed || (width > WIDTH_PACKED_MAX && width != 64)) {
		ktr_input_fail(input);
#if defined(__x86_64__)
	} else if (count == KTR_GROUP_VALUES && width <= WIDTH_PAIRED_MAX &&
		   __builtin_cpu_supports("bmi2") &&
		   __builtin_cpu_supports("avx2")) {
		/* There are 63 steps. The 64th field is read, but not used. */
		fields_unpack_whole(values, bits, width, shift,
				    steps ? step : start);
		if (steps)
			steps_add_whole(values, start);
#endif
	} else if (steps) {
		uint64_t value = values[0] = start;

		for (uint32_t i = 1; i < count; i++)
			values[i] = value +=
				step +
				(field_at(bits, i - 1, width, mask) << shift);
	} else {
		for (uint32_t i = 0; i < count; i++)
			values[i] = start +
				    (field_at(bits, i, width, mask) << shift);
	}
}

void ktr_column_unpack(struct ktr_input *input, uint64_t *values,
		       uint32_t count)
{
	for (uint32_t i = 0; i < count && !input->failed; i += KTR_GROUP_VALUES)
		ktr_group_unpack(input, values + i, ktr_group_size(count - i),
				 i > 0 ? values[i - 1] : 0);
}
