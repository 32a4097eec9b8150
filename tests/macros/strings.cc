/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Traces what only C++ has: strings, parameter packs and exceptions.
 * tests/e2e/test_scopes_and_strings.sh compares what it records with
 * strings.txt.
 */
#include <cstdlib>
#include <cstring>
#include <string>
#if __cplusplus >= 201703L
#include <string_view>
#endif

#include <sys/mman.h>

#include <ktr/ktr.h>

namespace
{
#if __cplusplus >= 201703L
using view = std::string_view;
#else
struct view {
	const char *first;
	size_t count;

	const char *data() const
	{
		return first;
	}
	size_t length() const
	{
		return count;
	}
};
#endif

/* A copy of this string would be recorded. */
struct watched : std::string {
	explicit watched(const char *text) : std::string(text)
	{
	}
	watched(const watched &other) : std::string(other)
	{
		TR("copied");
	}
};

struct limits {
	static const int undefined = 7;
	uint64_t narrow : 5;
};

template <typename... Args>
void forward(const char *format, const Args &...args)
{
	CTR(KTR_NET, format, args...);
}

template <typename... Args> void mixed(Args &&...args)
{
	KTR_SCOPE(KTR_NET, "pack", "a=%d b=%s", args...);
	TR("first %d then %d %s", 0, static_cast<Args &&>(args)...);
}

void strings()
{
	const watched name("a string that is too long to lie in its object");
	const std::string zero("a\0b", 3);
	const limits bits = { 3 };
	int number = 0;

	/* The second round takes the fast path. */
	for (int round = 0; round < 2; round++) {
		TR("%d %s", round, name);
		TR("%s|%.3s|%.*s|%5s", std::string(20, 't') + "emporary", name,
		   4, name, (view{ "abc", 2 }));
		TR("%s|%s|%s|%.2s", view{}, std::string(), zero, zero);
	}
	TR("%s %d", name.empty() ? zero : std::string("else"), number = 2);
	TR("%d %d %d", number, bits.narrow, limits::undefined);
	KTR_STATE0(KTR_SCHED, "g", std::string("row"), (view{ "busy!", 4 }));
}

/* The view ends at a page that cannot be read. */
void unterminated()
{
	const size_t page = 65536;
	char *const memory = static_cast<char *>(
		mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANON, -1, 0));

	if (mprotect(memory + page, page, PROT_NONE) != 0)
		abort();
	memset(memory, 'x', page);
	for (const size_t length : { 3U, 255U, 256U })
		TR("%s", (view{ memory + page - length, length }));
}

void thrower()
{
	KTR_SCOPE(KTR_NET, "thrower", "why=%s", std::string("test"));
	throw 1;
}
} // namespace

int main()
{
	strings();
	unterminated();
	forward("none");
	forward("%d %s %s %.1f %c %s", 1, "two", watched("three"), 4.0, '5',
		view{ "6", 1 });
	forward("%d %p %s", std::string("wrong"), std::string("format"), 3);
	mixed(1, std::string("b"));
	try {
		thrower();
	} catch (int) {
		TR("caught");
	}
}
