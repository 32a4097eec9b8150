/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks a question's terms, and holds its answer. */
#include "proto/query/question.h"

#include <stdlib.h>
#include <string.h>

int ktr_terms_check(const struct ktr_term *terms, size_t count,
		    struct ktr_error *error)
{
	if (count > KTR_QUESTION_TERMS_MAX)
		return ktr_fail(error, -EINVAL,
				"a question takes at most %d options",
				KTR_QUESTION_TERMS_MAX);
	for (size_t i = 0; i < count; i++)
		if (strlen(terms[i].value) > KTR_QUESTION_VALUE_MAX)
			return ktr_fail(error, -EINVAL,
					"--%.32s: give at most %d bytes",
					terms[i].key, KTR_QUESTION_VALUE_MAX);
	return 0;
}

bool ktr_term_is_pattern(const char *key)
{
	return strcmp(key, "grep") == 0 || strcmp(key, "from") == 0 ||
	       strcmp(key, "to") == 0;
}

static int answer_reserve(struct ktr_answer *answer, size_t bytes,
			  struct ktr_error *error)
{
	const size_t capacity = 2 * (answer->bytes + bytes) + 1;
	uint8_t *data;

	if (bytes > KTR_ANSWER_BYTES_MAX - answer->bytes)
		return ktr_fail(error, -E2BIG,
				"the answer is larger than %zu MiB; ask for "
				"fewer rows, or narrow the filter",
				KTR_ANSWER_BYTES_MAX >> 20);
	if (answer->bytes + bytes < answer->capacity)
		return 0;
	data = realloc(answer->data, capacity);
	if (!data)
		return ktr_fail_memory(error);
	answer->data = data;
	answer->capacity = capacity;
	return 0;
}

int ktr_answer_add(struct ktr_answer *answer, const ProtobufCMessage *message,
		   struct ktr_error *error)
{
	const int status = answer_reserve(
		answer, protobuf_c_message_get_packed_size(message), error);

	if (!status)
		answer->bytes += protobuf_c_message_pack(
			message, answer->data + answer->bytes);
	return status;
}

int ktr_answer_add_bytes(struct ktr_answer *answer, const uint8_t *data,
			 size_t bytes, struct ktr_error *error)
{
	const int status = answer_reserve(answer, bytes, error);

	if (status || bytes == 0)
		return status;
	memcpy(answer->data + answer->bytes, data, bytes);
	answer->bytes += bytes;
	return 0;
}
