/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These functions find the name that a mistyped word was probably meant to be,
 * for the "did you mean" of an error message. The caller starts with
 * ktr_guess_at, offers each valid name to ktr_guess_try, and prints
 * ktr_guess_hint.
 */
#ifndef KTR_CORE_SPELLING_H
#define KTR_CORE_SPELLING_H

#include "kernel/core/text.h"

/* A kernel guesses only classes, which are shorter than tracepoints' names. */
#define KTR_GUESS_WORD_MAX (KTR_IN_KERNEL ? 32 : 80)

struct ktr_guess {
	const char *typed;
	size_t bytes;
	const char *best; /* NULL unless one was close enough */
	size_t distance;
};

static inline struct ktr_guess ktr_guess_at(const char *typed, size_t bytes)
{
	return (struct ktr_guess){ .typed = typed, .bytes = bytes };
}

/* Offers a candidate. `name` is in lower case, and must outlive the guess. */
void ktr_guess_try(struct ktr_guess *guess, const char *name);

struct ktr_hint {
	char text[KTR_GUESS_WORD_MAX + 40];
};

/* " (did you mean 'NAME'?)" with `prefix` before the name, or "". */
struct ktr_hint ktr_guess_hint(const struct ktr_guess *guess,
			       const char *prefix);

#endif
