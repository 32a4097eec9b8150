/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Records what the lines on its standard input tell it to, and then echoes each
 * line, so that a test decides when spans start and stop.
 *
 *	start NAME KEY	starts a span, whose attribute `tenant` is the key too
 *	stop NAME KEY
 *	say WORD NUMBER	records "WORD n=NUMBER"
 *	flood WORD N	records that N times
 *	pause ms N	lets N milliseconds pass
 *	exit now 0
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ktr/ktr.h>

static void obey(const char *verb, const char *word, int number)
{
	if (strcmp(verb, "start") == 0)
		KTR_START1(KTR_GEN, "test", word, number, "tenant:%d", number);
	else if (strcmp(verb, "stop") == 0)
		KTR_STOP0(KTR_GEN, "test", word, number);
	else if (strcmp(verb, "pause") == 0)
		(void)usleep((useconds_t)number * 1000);
	else
		for (int i = strcmp(verb, "flood") == 0 ? number : 1; i > 0;
		     i--)
			CTR2(KTR_GEN, "%s n=%d", word, number);
}

int main(void)
{
	char verb[16], word[64], number[16];

	while (scanf("%15s %63s %15s", verb, word, number) == 3 &&
	       strcmp(verb, "exit") != 0) {
		obey(verb, word, (int)strtol(number, NULL, 10));
		(void)printf("%s %s %s\n", verb, word, number);
		(void)fflush(stdout);
	}
	return 0;
}
