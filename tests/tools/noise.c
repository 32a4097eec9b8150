/* SPDX-License-Identifier: BSD-2-Clause */
/* noise COUNT: records events that hardly compress, about 170 bytes each. */
#include <stdint.h>
#include <stdlib.h>

#include <ktr/ktr.h>

int main(int argc, char **argv)
{
	uint64_t state = 1;
	char text[200] = "";

	if (argc != 2)
		return 2;
	for (uint64_t left = strtoull(argv[1], NULL, 10); left > 0; left--) {
		for (size_t i = 0; i < sizeof(text) - 1; i++) {
			state = state * 6364136223846793005U + 1;
			text[i] = (char)('!' + (state >> 33) % 94);
		}
		CTR1(KTR_GEN, "noise %s", text);
	}
	return 0;
}
