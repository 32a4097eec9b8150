/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Calls ktr_log in the way that its argument names, for tests/e2e/test_log.sh.
 * It prints the messages that it expects to have recorded.
 */
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include <ktr/ktr.h>

#include "tests/library/sandbox.h"

/* Many of these formats are wrong on purpose. */
#pragma GCC diagnostic ignored "-Wformat"
#pragma GCC diagnostic ignored "-Wformat-extra-args"
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
#pragma GCC diagnostic ignored "-Wformat-security"

#define NOWHERE 0x100000
#define FORMATS 6000

/* Records a message, and prints what printf makes of it. */
__attribute__((format(printf, 1, 2))) static void both(const char *format, ...)
{
	va_list arguments;

	errno = ENOENT;
	va_start(arguments, format);
	ktr_vlog(KTR_NET, "both.c", 1, format, arguments);
	va_end(arguments);
	if (errno != ENOENT)
		abort();
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
}

/* Six more arguments make a call record its text. */
#define BOTH_WAYS(format, ...)                                                \
	do {                                                                  \
		both(format, __VA_ARGS__);                                    \
		both(format " %d %d %d %d %d %d", __VA_ARGS__, 1, 2, 3, 4, 5, \
		     6);                                                      \
	} while (0)

static void like_printf(void)
{
	const char unterminated[3] = { 'a', 'b', 'c' };
	const char *volatile null = NULL;
	char accents[201] = "";

	both("100%% plain");
	BOTH_WAYS("%d %hhu %lx %lld %zu %c", -1, 257, -1L, -(1LL << 40),
		  sizeof(int), 'x');
	BOTH_WAYS("%.2f %Lg %d %e %s", 0.5, 1.5L, 7, -1e-7, "text");
	BOTH_WAYS("%*d|%-*.*s|%.3s", -5, 42, 6, 2, unterminated, unterminated);
	BOTH_WAYS("%ls %.3ls %lc %p", L"é wide", L"éé", (wint_t)0xe9,
		  (void *)0xabc);
	BOTH_WAYS("%s: %m, %.2m %d", null, 3);
	both("%d %d %d %d %d %d %m", 1, 2, 3, 4, 5, 6);
	both("%3$s %1$Lg %2$*4$d %3$.2s", 2.5L, 1, "three", 4);
	both("%8$s %7$.*1$f %6$d %5$Lg %4$ld %3$s %2$c", 1, 'c', "s", 4L, 5.0L,
	     6, 7.0, "8");
	both("%g %g %g %g %g %g %g %g %g %g %s", 1., 2., 3., 4., 5., 6., 7., 8.,
	     9., 10., "end");
	for (size_t i = 0; i < 200; i += 2)
		memcpy(accents + i, "é", sizeof("é"));
	both("%s%s%s%s%s %d%d", accents, accents, accents, accents, accents, 1,
	     2);
}

static void unlike_printf(void)
{
	char text[301] = "";
	int count = -1;

	ktr_log(KTR_NET, NULL, -1, "newline %d\n", 1);
	ktr_log(KTR_NET, "f.c", 2, "newline %d%d%d%d%d%d%d\n", 1, 2, 3, 4, 5, 6,
		7);
	ktr_log(KTR_NET, "f.c", 3, NULL);
	ktr_log(KTR_NET, "f.c", 4, "%d %v %s", 1, NOWHERE, "own conversion");
	ktr_log(KTR_NET, "f.c", 5, "%d%d%d%d%d%d%d %v %s", 1, 2, 3, 4, 5, 6, 7,
		NOWHERE, "x");
	ktr_log(KTR_NET, "f.c", 6, "5%, %d", 6);
	ktr_log(KTR_NET, "f.c", 7, "%1$d %1$s", NOWHERE);
	ktr_log(KTR_NET, "f.c", 8, "%1$d %1$s %7$d", NOWHERE, 2, 3, 4, 5, 6, 7);
	ktr_log(KTR_NET, "f.c", 9, "a%n%d%d%d%d%d%d", &count, 1, 2, 3, 4, 5, 6);
	ktr_log(KTR_NET, "f.c", 10, "a%n count %d", &count, count);
	ktr_log(KTR_LOCK, "f.c", 11, "masked %s", (char *)NOWHERE);
	memset(text, 'x', 300);
	ktr_log(KTR_NET, "f.c", 12, "%s%s%s%s%s%s%s", text, text, text, text,
		text, text, text);
	if (count != -1)
		abort();
}

static void reused_buffers(void)
{
	char file[16], format[16];

	for (int round = 0; round < 4; round++) {
		snprintf(file, sizeof(file), "%c.c", 'a' + round / 2);
		snprintf(format, sizeof(format), "n=%%%c",
			 round % 2 ? 's' : 'd');
		if (round % 2)
			ktr_log(KTR_NET, file, 7, format, "text");
		else
			ktr_log(KTR_NET, file, 7, format, NOWHERE);
	}
}

/* Uses more formats than the table could hold, and then sites that are new. */
static void endless_formats(int padding)
{
	char format[1024];

	for (int i = 0; i < FORMATS; i++) {
		snprintf(format, sizeof(format), "%0*d i=%%d", padding, i);
		ktr_log(KTR_NET, "many.c", i + 1, format, i);
		printf("%0*d i=%d\n", padding, i, i);
	}
	/* A site that missed the index would be entered anew by each call. */
	memset(format, 'x', sizeof(format));
	for (int i = 0; i < FORMATS; i++) {
		format[900 + i % 50] = '\0';
		CTR0(KTR_VFS, format);
		format[900 + i % 50] = 'x';
	}
	CTR1(KTR_DEV, "macro i=%d", 1);
}

/* The heap is still untouched, so even an allocation would be a system call. */
static void in_a_sandbox(void)
{
	char format[32];

	if (ktr_prepare() != 0 || !sandbox_enter())
		abort();
	unlike_printf();
	errno = ENOENT;
	ktr_log(KTR_NET, "f.c", 1, "%m %ls %d%d%d%d %Lg %.1000f", L"wide", 1, 2,
		3, 4, 0.5L, 1e308);
	for (int i = 0; i < FORMATS; i++) {
		snprintf(format, sizeof(format), "format %d", i);
		ktr_log(KTR_NET, "f.c", 1, format);
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "sandbox") == 0)
		in_a_sandbox();
	if (argc < 2 || setlocale(LC_ALL, "C.UTF-8") == NULL)
		return 1;
	if (strcmp(argv[1], "like") == 0)
		like_printf();
	else if (strcmp(argv[1], "unlike") == 0)
		unlike_printf();
	else if (strcmp(argv[1], "reused") == 0)
		reused_buffers();
	else
		endless_formats(strcmp(argv[1], "long") == 0 ? 900 : 1);
	return 0;
}
