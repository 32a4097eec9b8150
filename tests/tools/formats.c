/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Records one event for each feature of the formats, and prints on standard
 * output what a reader should show: by printf itself, where the two agree.
 */
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

#include <ktr/ktr.h>

/* The odd formats are the point. */
#pragma GCC diagnostic ignored "-Wformat"
#pragma GCC diagnostic ignored "-Wformat-extra-args"

#define AS_PRINTF(error, ...)        \
	do {                         \
		errno = (error);     \
		TR(__VA_ARGS__);     \
		printf(__VA_ARGS__); \
		putchar('\n');       \
	} while (0)
#define SHOWN(expected, ...)     \
	do {                     \
		TR(__VA_ARGS__); \
		puts(expected);  \
	} while (0)

static void numbers_and_errors(void)
{
	AS_PRINTF(0, "%5d|%-5d|%05d|%+.3d|%#x|%#o", 1, 2, 3, 4, 255, 8);
	AS_PRINTF(0, "%*d|%-*.*s|", -4, 1, 6, 2, "abc");
	AS_PRINTF(0, "%2$s %1$hhd", 257, "first");
	AS_PRINTF(0, "%f %.2e %g %a %8.3f %F", 1.5, 12345.678, 1e-7, 0.5, -2.0F,
		  INFINITY);
	AS_PRINTF(0, "%*.*f %Lg 100%%", 9, 2, 3.14159, 2.5L);
	for (int error = EPERM; error <= ENOENT; error++)
		AS_PRINTF(error, "%m");
	AS_PRINTF(EIO, "%s: %m (%d), %.5m|%20m|", "read", 3);
	AS_PRINTF(9999, "%d %d %d %d %d %m", 1, 2, 3, 4, 5);
	SHOWN("1 2 3 4 5 six %m", "%d %d %d %d %d %s %m", 1, 2, 3, 4, 5, "six");
	SHOWN("0x0 0b101", "%p %#b", NULL, 5);
}

static void strings(void)
{
	const wchar_t *volatile nothing = NULL;
	char narrow[300], cut[300];
	wchar_t wide[300];

	AS_PRINTF(0, "h\xc3\xa9 %s", "\xe2\x82\xac \xf0\x9f\x99\x82");
	AS_PRINTF(EIO, "%ls|%8ls|%.2ls|%lc %m", L"\x20ac\x1f642", L"h\xe9",
		  L"h\xe9", (wint_t)0xe9);
	SHOWN("(null)", "%ls", nothing);
	SHOWN("a\\nb\\tc\\n", "a\nb%s", "\tc\n");
	SHOWN("\\x1b[2J \\x00 \\xff \\xc2\\x9b", "\033[2J %c %s", 0,
	      "\xff \xc2\x9b");
	memset(narrow, 'x', sizeof(narrow));
	wmemset(wide, L'x', sizeof(narrow));
	(void)snprintf(cut, sizeof(cut), "%.255s...", narrow);
	narrow[256] = wide[256] = 0;
	SHOWN(cut, "%s", narrow);
	SHOWN(cut, "%ls", wide);
	AS_PRINTF(0, "%s %ls", narrow + 1, wide + 1);
}

/* Strings without an end, just before a page that cannot be read. */
static int precisions(void)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *const first = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	wchar_t *wide;

	if (first == MAP_FAILED || mprotect(first + page, page, PROT_NONE) != 0)
		return 1;
	memset(first, 'z', page);
	SHOWN("zzzz zz |", "%.4s %.*s %.0s|", first + page - 4, 2,
	      first + page - 2, first + page);
	wide = wmemset((wchar_t *)(void *)(first + page) - 2, L'w', 2);
	SHOWN("ww w", "%.2ls %.*ls", wide, 1, wide + 1);
	return 0;
}

int main(void)
{
	int untouched = 7;

	if (setlocale(LC_CTYPE, "C.UTF-8") == NULL)
		return 1;
	numbers_and_errors();
	strings();
	SHOWN("ab", "a%nb", &untouched);
	SHOWN("7 %y %5.2s %", "%d %y %5.2s %", untouched);
	SHOWN("%s %m", "%s %m");
	return precisions();
}
