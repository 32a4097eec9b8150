/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of the program that writes good inputs for the fuzzers. */
#ifndef KTR_TESTS_FUZZ_SEEDS_H
#define KTR_TESTS_FUZZ_SEEDS_H

#include <stddef.h>

/* Formats that between them have every kind of argument. */
extern const char *const seed_formats[];

/* Writes one input, under ./TARGET/. */
void seed(const char *target, const void *data, size_t bytes);

void seed_events(void);
void seed_messages(void);

#endif
