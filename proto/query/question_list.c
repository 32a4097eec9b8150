/* SPDX-License-Identifier: BSD-2-Clause */
/* A new question needs a line here, and a command in ktrctl. */
#include "proto/query/question_list.h"

#include <string.h>

#include "proto/query/spans.h"
#include "proto/query/stats.h"

static const struct ktr_question_ops *const questions[] = {
	&ktr_spans_question,
	&ktr_stats_question,
	NULL,
};

const struct ktr_question_ops *ktr_question_find(const char *name)
{
	for (size_t i = 0; questions[i]; i++)
		if (strcmp(questions[i]->name, name) == 0)
			return questions[i];
	return NULL;
}
