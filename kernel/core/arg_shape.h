/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A shape is what a format says about its arguments. It tells which of a call's
 * 64-bit words are strings to be copied, and how much of each may be read. The
 * arguments' types have the last word, since a format may be wrong.
 */
#ifndef KTR_CORE_ARG_SHAPE_H
#define KTR_CORE_ARG_SHAPE_H

#include "kernel/core/writer_kind.h"

/* A limit is a byte count from 0 to KTR_STRING_MAX, or one of these. */
enum ktr_limit {
	KTR_LIMIT_NONE = 256,
	KTR_LIMIT_OVER = 257, /* more bytes than are kept */
	/* Plus an argument's index: that argument, an int, is the limit. */
	KTR_LIMIT_ARG = 264,
};

struct ktr_shape {
	uint8_t kinds[KTR_ARGS_MAX]; /* enum ktr_kind; U64 where unused */
	/* A string's precision, or the number of bytes that %D dumps. A
	 * symbol has the letter of its conversion here. */
	uint16_t limits[KTR_ARGS_MAX];
	uint8_t claimed;     /* a bit for each argument that the format names */
	uint8_t wide;	     /* a bit for each wide string */
	uint8_t counted;     /* a bit for each struct ktr_string */
	uint8_t error_names; /* a bit for each %pe */
	bool error;	     /* the format has %m */
};

/* Fills *shape from a format, which may be any bytes. Safe in any context. */
void ktr_shape_scan(struct ktr_shape *shape, enum ktr_dialect dialect,
		    const char *format, size_t format_bytes);

/*
 * Gives each argument that the format leaves out, or asks something impossible
 * of, the kind of its type. `types` is as in struct ktr_site.
 */
void ktr_shape_restrict(struct ktr_shape *shape, uint32_t types);

#endif
