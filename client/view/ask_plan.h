/* SPDX-License-Identifier: BSD-2-Clause */
/* What a command gives to ask(), and what it gets back. */
#ifndef KTR_CLIENT_VIEW_ASK_PLAN_H
#define KTR_CLIENT_VIEW_ASK_PLAN_H

#include "client/cli/output.h"
#include "proto/query/question.h"

struct ask_result {
	/*
	 * A message of the question's `answer_type`. It may come from a daemon,
	 * so its counts, indexes and text are untrusted.
	 */
	const void *answer;
	/* The events that passed the filter, and the gaps in its time range. */
	struct ktr_tally tally;
	bool has_hosts; /* the source holds several */
	/*
	 * The user interrupted the scan. ask() says so on standard error, and
	 * `print` marks its output too.
	 */
	bool partial;
};

struct ask_plan {
	const struct ktr_question_ops *question;
	const struct ktr_term *terms; /* a bad one is reported as wrong usage */
	size_t term_count;
	/*
	 * Optional: replaces the terms, and has the source read with *wider,
	 * which ask() frees, in place of the command line's filter. Either
	 * filter may be NULL. -EINVAL is reported as wrong usage.
	 */
	int (*adjust)(void *context, const struct ktr_filter *given,
		      struct ktr_filter **wider, const struct ktr_term **terms,
		      size_t *term_count, struct ktr_error *error);
	/* Called once, unless the question fails. ask() closes the output. */
	enum command_status (*print)(void *context,
				     const struct ask_result *result,
				     struct output *output);
	void *context;
};

#endif
