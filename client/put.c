/* SPDX-License-Identifier: BSD-2-Clause */
#include "client/put.h"

#define TRIPLE(n)                                         \
	(('0' + (n) / 100) | ('0' + (n) / 10 % 10) << 8 | \
	 ('0' + (n) % 10) << 16)
#define TRIPLES_5(n)                                                  \
	TRIPLE(n), TRIPLE((n) + 1), TRIPLE((n) + 2), TRIPLE((n) + 3), \
		TRIPLE((n) + 4)
#define TRIPLES_25(n)                                          \
	TRIPLES_5(n), TRIPLES_5((n) + 5), TRIPLES_5((n) + 10), \
		TRIPLES_5((n) + 15), TRIPLES_5((n) + 20)
#define TRIPLES_125(n)                                             \
	TRIPLES_25(n), TRIPLES_25((n) + 25), TRIPLES_25((n) + 50), \
		TRIPLES_25((n) + 75), TRIPLES_25((n) + 100)

const uint32_t put_triples[1000] = {
	TRIPLES_125(0),	  TRIPLES_125(125), TRIPLES_125(250), TRIPLES_125(375),
	TRIPLES_125(500), TRIPLES_125(625), TRIPLES_125(750), TRIPLES_125(875),
};

#define PAIRS(high)                                                         \
	high "0" high "1" high "2" high "3" high "4" high "5" high "6" high \
	     "7" high "8" high "9" high "a" high "b" high "c" high "d" high \
	     "e" high "f"

/* clang-format off */
const char put_hex_pairs[2 * 256 + 1] =
	PAIRS("0") PAIRS("1") PAIRS("2") PAIRS("3")
	PAIRS("4") PAIRS("5") PAIRS("6") PAIRS("7")
	PAIRS("8") PAIRS("9") PAIRS("a") PAIRS("b")
	PAIRS("c") PAIRS("d") PAIRS("e") PAIRS("f");
/* clang-format on */
