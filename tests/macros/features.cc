/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Traces from templates, lambdas and member functions. Each call defines a
 * static site, for which C++ has rules of its own in those places.
 */
#include <ktr/ktr.h>

namespace outer
{
enum level : unsigned char {
	HIGH = 200
};

template <uint64_t Classes, typename T> void report(T value)
{
	CTR1(Classes, "template %d", value);
}

struct widget {
	widget() noexcept
	{
		TR("made by %s", __func__);
	}
	~widget()
	{
		KTR_STOP0(KTR_SCHED, "g", "row", nullptr);
	}
	unsigned int flag : 1;
};

inline void anywhere(const int &number)
{
	TR("inline %d %d %.1f", number, HIGH, 0.5F);
}
} // namespace outer

int main()
{
	outer::widget widget;
	const auto lambda = [&](int number) {
		TR("lambda %d %d", number, widget.flag);
	};

	widget.flag = 1;
	outer::report<KTR_NET>(1);
	outer::report<KTR_VFS>(static_cast<short>(-2));
	outer::anywhere(3);
	lambda(4);
}

/* Classes may be in an object that cannot be copied, as in a std::atomic. */
struct guarded_classes {
	guarded_classes(const guarded_classes &) = delete;
	operator uint64_t() const;
};

inline void trace_with(const guarded_classes &classes)
{
	if (KTR_ENABLED(classes))
		CTR(classes, "guarded");
}
