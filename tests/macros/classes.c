/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Uses classes of its own wherever a class can stand. It is both C and C++, and
 * classes.txt has what it records.
 */
#include <ktr/ktr.h>

KTR_CLASS_DECLARE(CACHE);
KTR_CLASS_DEFINE(CACHE, "cache");
KTR_CLASS_DEFINE(DB, "Data-Base");
KTR_CLASS_DEFINE(ALSO_CACHE, "CACHE");

static __attribute__((constructor(101))) void early(void)
{
	CTR(CACHE | KTR_NET, "constructor");
}

int main(int argc, char **argv)
{
	struct {
		unsigned int field : 3;
	} bits = { KTR_NET };
	const __typeof__(CACHE + 0ULL) copy = DB;
	const char *format = argv[0][0] != '\0' ? "format %d" : "";

	CTR(CACHE, "miss %d", argc);
	CTR1((DB), "query %s", "select");
	CTR(ALSO_CACHE, "same name");
	CTR(CACHE | DB, "both");
	CTR(argc > 1 ? CACHE : DB, "chosen");
	CTR(copy, "copied");
	CTR(bits.field, "bit field");
	CTR(CACHE, format, 7);
	CTR(1ULL << 40, "a number");
	KTR_START0(DB, "group", "id", 1);
	{
		KTR_SCOPE(CACHE, "scope");
	}
	if (KTR_ENABLED(CACHE))
		TR("guarded");
	if (argc > 1)
		KTR_BACKTRACE(DB);
	return 0;
}
