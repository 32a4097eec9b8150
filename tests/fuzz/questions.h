/* SPDX-License-Identifier: BSD-2-Clause */
/* Does with a question and with an answer what ktrd and ktrctl do. */
#ifndef KTR_TESTS_FUZZ_QUESTIONS_H
#define KTR_TESTS_FUZZ_QUESTIONS_H

#include "proto/format/batch_queue.h"
#include "proto/net/message.h"
#include "proto/query/question.h"

/*
 * Answers a query's question over some batches, which it consumes. Appends
 * nothing if the question is refused.
 */
void fuzz_ask(const Ktr__Pb__Query *query, struct ktr_batch_queue *batches,
	      struct ktr_answer *answer);

/*
 * Prints an answer as that of each question and in each form, and requires that
 * it cannot steer a terminal.
 */
void fuzz_print_answer(const struct ktr_answer *answer, bool partial);

#endif
