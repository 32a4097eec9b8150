/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Leaves scopes in every way that C has. tests/e2e/test_scopes_and_strings.sh
 * builds this as C and as C++, and compares what it records with scopes.txt.
 */
#include <ktr/ktr.h>

static int by_return(int depth)
{
	KTR_SCOPE(KTR_NET, __func__, "depth=%d", depth);

	if (depth == 0)
		return 0;
	return by_return(depth - 1) + 1;
}

static void by_jumps(void)
{
	for (int i = 0; i < 2; i++) {
		KTR_SCOPE(KTR_NET, "loop", "i=%d", i);

		if (i == 0)
			continue;
		break;
	}
	{
		KTR_SCOPE(KTR_NET, "goto");

		goto out;
	}
out:
	TR("out");
}

#define TWO_ON_A_LINE              \
	KTR_SCOPE(KTR_NET, "one"); \
	KTR_SCOPE(KTR_VFS, "two", "no arguments")

static void several(uint64_t classes)
{
	TWO_ON_A_LINE;
	KTR_SCOPE(classes, "chosen", "a=%d b=%s", 1, "b");
	int evaluated = 0;
	KTR_SCOPE(KTR_LOCK, evaluated++ ? "a" : "b", "%d %d %d", ++evaluated, 2,
		  3);
	KTR_SCOPE(KTR_NET, "four", "a=%d b=%s c=%.1f d=%c", evaluated, "b", 0.5,
		  'd');

	TR("inside");
}

int main(void)
{
	(void)by_return(1);
	by_jumps();
	several(KTR_DEV);
	return 0;
}
