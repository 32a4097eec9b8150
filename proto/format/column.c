/* SPDX-License-Identifier: BSD-2-Clause */
#include "proto/format/column.h"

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

static ALWAYS_INLINE uint8_t *group_pack(uint8_t *to, const uint64_t *values,
					 uint32_t count, uint64_t *last)
{
	uint64_t differences[KTR_GROUP_VALUES], fields[2 * KTR_GROUP_VALUES];
	const struct spread spread = group_spread(values, differences, count);
	const unsigned int shift =
		spread.differing == 0
			? 0
			: (unsigned int)__builtin_ctzll(spread.differing);
	unsigned int width = width_of(spread.low, spread.high, shift);
	const unsigned int step_width =
		width_of(spread.low_step, spread.high_step, shift);
	const bool steps = step_width < width;
	const uint64_t start = values[0] + (steps ? 0 : (uint64_t)spread.low);

	width = steps ? step_width : width;
	*to++ = (uint8_t)(width | (steps ? GROUP_STEPS : 0));
	if (width > 0)
		*to++ = (uint8_t)shift;
	to = ktr_put_varint(to, ktr_zigzag(start - *last));
	*last = values[count - 1];
	if (steps)
		to = ktr_put_varint(to, ktr_zigzag((uint64_t)spread.low_step));
	if (width == 0)
		return to;
	if (steps) {
		for (uint32_t i = 1; i < count; i++)
			fields[i - 1] =
				(differences[i] - (uint64_t)spread.low_step) >>
				shift;
		fields[count - 1] = 0;
		return bits_pack(to, fields, count - 1, width);
	}
	for (uint32_t i = 0; i < count; i++)
		fields[i] = (values[i] - start) >> shift;
	return bits_pack(to, fields, count, width);
}

/* A whole group's length is a constant, which lets its loops become vectors. */
#define GROUP_PACKER(name, attribute)                                       \
	static attribute uint8_t *name(uint8_t *to, const uint64_t *values, \
				       uint64_t *last)                      \
	{                                                                   \
		return group_pack(to, values, KTR_GROUP_VALUES, last);      \
	}

#if defined(__x86_64__)
GROUP_PACKER(group_pack_avx512,
	     __attribute__((target("avx512vl,avx512dq,bmi2"))))
GROUP_PACKER(group_pack_avx2, __attribute__((target("avx2,bmi2"))))
#endif

uint8_t *ktr_group_pack(uint8_t *to, const uint64_t *values, uint32_t count,
			uint64_t *last)
{
#if defined(__x86_64__)
	if (count == KTR_GROUP_VALUES && __builtin_cpu_supports("bmi2")) {
		if (__builtin_cpu_supports("avx512vl") &&
		    __builtin_cpu_supports("avx512dq"))
			return group_pack_avx512(to, values, last);
		if (__builtin_cpu_supports("avx2"))
			return group_pack_avx2(to, values, last);
	}
#endif
	return group_pack(to, values, count, last);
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

static void group_unpack(struct ktr_input *input, uint64_t *values,
			 uint32_t count, uint64_t last)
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
		group_unpack(input, values + i, ktr_group_size(count - i),
			     i > 0 ? values[i - 1] : 0);
}
