/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This header tells libktr when a program or library is loaded and unloaded, so
 * that "ktrctl sites" can list its calls. Include <ktr/ktr.h>, not this file.
 *
 * Every source file gets the two functions below, and those of one ELF object
 * share a word, so only the first has work to do. The references are weak, so
 * that a program whose calls are all compiled out needs no libktr.
 */
#ifndef KTR_OBJECT_H
#define KTR_OBJECT_H

#include <ktr/gate_user.h>

#ifdef __cplusplus
extern "C" {
#endif

KTR_API void ktr_object_loaded(uint32_t *word) __attribute__((weak));
KTR_API void ktr_object_unloaded(uint32_t *word) __attribute__((weak));

extern uint32_t ktr_object_word_ __attribute__((weak, visibility("hidden")));
uint32_t ktr_object_word_; /* NOLINT(*-definitions-in-headers): it is weak */

#ifdef __cplusplus
}
#endif

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wglobal-constructors"
#endif

static __attribute__((constructor, cold)) void ktr_object_start_(void)
{
	if (ktr_object_loaded)
		ktr_object_loaded(&ktr_object_word_);
}

static __attribute__((destructor, cold)) void ktr_object_end_(void)
{
	if (ktr_object_unloaded)
		ktr_object_unloaded(&ktr_object_word_);
}

#ifdef __clang__
#pragma clang diagnostic pop
#endif

#endif
