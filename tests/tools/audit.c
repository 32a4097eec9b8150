/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads ktrctl's text or JSON on standard input and checks emit's events in it:
 * each has the right text, and each thread's indexes only rise, so none is
 * repeated or out of order. Prints "events N lost M". Runs of emit that are
 * audited together need different thread numbers (emit -f).
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/tools/checkable.h"

#define THREADS_MAX 65536

static bool event_is_right(char *text)
{
	static uint64_t next[THREADS_MAX];
	const uint64_t thread = strtoull(text, &text, 10);
	const uint64_t index = strtoull(text, &text, 10);
	const uint32_t number = checkable_number((uint32_t)thread, index);
	const char *word = checkable_word(number);

	if (thread >= THREADS_MAX || index < next[thread] ||
	    strtoull(text, &text, 10) != number)
		return false;
	next[thread] = index + 1;
	if (*text == ' ' && strncmp(text + 1, word, strlen(word)) == 0)
		text += 1 + strlen(word);
	return *text == '\n' || *text == '"';
}

/* The count in a gap's line, as JSON or as "lost N". */
static uint64_t gap_size(const char *line)
{
	const char *word = strstr(line, "lost");

	if (word == NULL)
		return 0;
	word += strlen("lost");
	return strtoull(word + strspn(word, "\": "), NULL, 10);
}

int main(void)
{
	uint64_t events = 0, lost = 0;
	char line[4096];

	while (fgets(line, sizeof(line), stdin) != NULL) {
		char *text =
			strstr(line, line[0] == '{' ? "\"event " : ": event ");

		if (text == NULL) {
			lost += gap_size(line);
		} else if (event_is_right(strchr(text, 't') + 1)) {
			events++;
		} else {
			(void)fprintf(
				stderr,
				"audit: wrong, repeated or out of order: %s",
				line);
			return 1;
		}
	}
	(void)printf("events %" PRIu64 " lost %" PRIu64 "\n", events, lost);
	return 0;
}
