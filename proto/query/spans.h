/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The question "spans", whose answer is a Ktr__Pb__SpansAnswer. Its terms are:
 *
 *	slowest		list so many spans
 *	unfinished	list those without a stop, oldest first
 *	hist		give each name's histogram
 *	name		a glob
 *	from, to	patterns, whose messages are paired in place of spans
 *	key		the field that pairs them, in place of the thread
 *	windows		the source holds only the triggers' windows
 *
 * Any other term is a pair of a filter, which chooses whole spans. One counts
 * if it starts in the time range, and one of its ends passes the other keys.
 * The scan's own filter chooses events, so it must pass both ends.
 */
#ifndef KTR_QUERY_SPANS_H
#define KTR_QUERY_SPANS_H

#include "proto/query/question.h"
#include "spans.pb-c.h"

extern const struct ktr_question_ops ktr_spans_question;

#endif
