/* SPDX-License-Identifier: BSD-2-Clause */
/* The questions that ktrd answers. */
#ifndef KTR_QUERY_QUESTION_LIST_H
#define KTR_QUERY_QUESTION_LIST_H

#include "proto/query/question.h"

/* The question with this name, or NULL. */
const struct ktr_question_ops *ktr_question_find(const char *name);

#endif
