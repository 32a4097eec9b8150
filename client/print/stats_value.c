/* SPDX-License-Identifier: BSD-2-Clause */
/* A value has the form in JSON that it has among an event's arguments. */
#include "client/print/stats_value.h"

#include <math.h>
#include <stdio.h>

#include "client/print/json.h"
#include "kernel/core/escape.h"
#include "kernel/core/format.h"
#include "proto/query/sum.h"

#define BILLION 1000000000
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static void add_wide(struct ktr_text *out, struct ktr_wide number)
{
	uint32_t groups[5]; /* of nine digits, the lowest first */
	size_t count = 0;

	if (number.high >> 63 != 0) {
		ktr_text_add_char(out, '-');
		number = ktr_wide_add(
			(struct ktr_wide){ ~number.low, ~number.high },
			(struct ktr_wide){ 1, 0 });
	}
	while (number.high != 0) {
		const uint64_t upper =
			number.high % BILLION << 32 | number.low >> 32;
		const uint64_t lower =
			upper % BILLION << 32 | (number.low & UINT32_MAX);

		number.high /= BILLION;
		number.low = upper / BILLION << 32 | lower / BILLION;
		groups[count++] = (uint32_t)(lower % BILLION);
	}
	ktr_text_add_unsigned(out, number.low);
	while (count > 0)
		ktr_text_add_padded(out, groups[--count], 9);
}

/* Appends what stands between the quotes of the value's JSON, or its text. */
static void add_string(struct ktr_text *out, const Ktr__Pb__StatsValue *value,
		       bool json)
{
	const size_t bytes = value->text.len < KTR_MESSAGE_BYTES
				     ? value->text.len
				     : KTR_MESSAGE_BYTES;
	const char *text = bytes > 0 ? (const char *)value->text.data : "";

	if (json) {
		if (value->kind_case == KTR__PB__STATS_VALUE__KIND_BINARY)
			json_add_hex(out, (const uint8_t *)text, bytes);
		else
			json_add_string(out, text, bytes);
		out->length--; /* the mark goes inside the closing quote */
	} else if (bytes == 0) {
		ktr_text_add_string(out, "\"\"");
	} else if (value->kind_case == KTR__PB__STATS_VALUE__KIND_TEXT) {
		ktr_escape(out, text, bytes);
	} else {
		for (size_t i = 0; i < bytes; i++) {
			ktr_text_add_hex(out, value->text.data[i] >> 4);
			ktr_text_add_hex(out, value->text.data[i] & 0xf);
		}
	}
	ktr_text_add_string(out, value->cut ? KTR_CUT_MARK : "");
	ktr_text_add_string(out, json ? "\"" : "");
}

void stats_value_add(struct ktr_text *out, const Ktr__Pb__StatsValue *value,
		     bool json)
{
	if (value == NULL) {
		ktr_text_add_string(out, json ? "null" : "-");
		return;
	}
	switch (value->kind_case) {
	case KTR__PB__STATS_VALUE__KIND_NEGATIVE:
		ktr_text_add_signed(out, value->negative);
		break;
	case KTR__PB__STATS_VALUE__KIND_NATURAL:
		add_wide(out, (struct ktr_wide){ value->natural,
						 (uint64_t)value->high });
		break;
	case KTR__PB__STATS_VALUE__KIND_ADDRESS:
		ktr_text_add_string(out, json ? "\"0x" : "0x");
		ktr_text_add_hex(out, value->address);
		ktr_text_add_string(out, json ? "\"" : "");
		break;
	case KTR__PB__STATS_VALUE__KIND_REAL:
		if (json || isfinite(value->real))
			json_add_double(out, value->real);
		else if (isnan(value->real))
			ktr_text_add_string(out, "nan");
		else
			ktr_text_add_string(out,
					    value->real < 0 ? "-inf" : "inf");
		break;
	case KTR__PB__STATS_VALUE__KIND_TEXT:
	case KTR__PB__STATS_VALUE__KIND_BINARY:
		add_string(out, value, json);
		break;
	default:
		ktr_text_add_string(out, json ? "null" : "(null)");
		break;
	}
}

static int compare_texts(const Ktr__Pb__StatsValue *a,
			 const Ktr__Pb__StatsValue *b)
{
	const size_t bytes =
		a->text.len < b->text.len ? a->text.len : b->text.len;
	const int order =
		bytes > 0 ? memcmp(a->text.data, b->text.data, bytes) : 0;

	if (order != 0)
		return order;
	return a->text.len != b->text.len ? ORDER(a->text.len, b->text.len)
					  : ORDER(a->cut, b->cut);
}

int stats_value_compare(const Ktr__Pb__StatsValue *a,
			const Ktr__Pb__StatsValue *b)
{
	if (a->kind_case != b->kind_case)
		return ORDER(a->kind_case, b->kind_case);
	switch (a->kind_case) {
	case KTR__PB__STATS_VALUE__KIND_NEGATIVE:
		return ORDER(a->negative, b->negative);
	case KTR__PB__STATS_VALUE__KIND_REAL:
		if (isunordered(a->real, b->real))
			return !!isnan(a->real) - !!isnan(b->real);
		return ORDER(a->real, b->real);
	case KTR__PB__STATS_VALUE__KIND_TEXT:
	case KTR__PB__STATS_VALUE__KIND_BINARY:
		return compare_texts(a, b);
	default:
		return ORDER(a->natural, b->natural);
	}
}
