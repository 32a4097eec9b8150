/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file parses a mask as a list of terms that add or subtract classes from
 * left to right. It also accepts the spellings of FreeBSD's kernel
 * configuration and of sysctl(8), so that people can paste them.
 */
#include "kernel/core/mask.h"

#include "kernel/core/spelling.h"

#define FREEBSD_ALL 0xffffffffULL
#define DIGITS_OF(number) #number
#define TEXT_OF(macro) DIGITS_OF(macro)

_Static_assert(KTR_CLASS_LIST_MAX >= KTR_MASK_NAMES_MAX * KTR_CLASS_NAME_BYTES,
	       "a marker can have all the classes of a mask");
_Static_assert(KTR_MASK_TEXT_BYTES >=
		       KTR_BITS_TEXT_BYTES +
			       KTR_MASK_NAMES_MAX * (KTR_CLASS_NAME_BYTES +
						     sizeof(KTR_OWN_PREFIX)),
	       "any mask can be printed");

uint32_t ktr_mask_count(const struct ktr_mask *mask)
{
	/* It is read once, because the mask may lie in a file that others
	 * write. */
	const uint32_t count = ktr_atomic_load(&mask->count);

	return count < KTR_MASK_NAMES_MAX ? count : KTR_MASK_NAMES_MAX;
}

struct ktr_class_name ktr_mask_name(const struct ktr_mask *mask, uint32_t index)
{
	return ktr_class_name_of(ktr_class_slice(mask->names[index]));
}

static bool has_other_names(const struct ktr_mask *mask)
{
	return (mask->bits & KTR_MASK_OWN) != 0;
}

/* Returns the index of a name in its stored form, or -1. */
static int find_name(const struct ktr_mask *mask, struct ktr_slice name)
{
	const uint32_t count = ktr_mask_count(mask);
	uint32_t i;

	for (i = 0; i < count && name.bytes < KTR_CLASS_NAME_BYTES; i++)
		if (mask->names[i][name.bytes] == '\0' &&
		    memcmp(mask->names[i], name.at, name.bytes) == 0)
			return (int)i;
	return -1;
}

static bool is_on(const struct ktr_mask *mask, struct ktr_slice name)
{
	return has_other_names(mask) != (find_name(mask, name) >= 0);
}

bool ktr_mask_has_name(const struct ktr_mask *mask, const char *name)
{
	struct ktr_class_name stored;

	if (ktr_mask_count(mask) == 0)
		return has_other_names(mask);
	stored = ktr_class_name_of(ktr_class_slice(name));
	return is_on(mask, ktr_class_slice(stored.text));
}

bool ktr_mask_takes(const struct ktr_mask *mask, uint64_t classes,
		    struct ktr_slice own)
{
	struct ktr_slice name;

	if (own.bytes > 0)
		classes &= ~KTR_MASK_OWN;
	while (ktr_class_list_next(&own, &name))
		if (is_on(mask, name))
			return true;
	return (mask->bits & classes) != 0;
}

uint64_t ktr_mask_gate(const struct ktr_mask *mask)
{
	return mask->bits | (ktr_mask_count(mask) > 0 ? KTR_MASK_OWN : 0);
}

bool ktr_mask_is_all(const struct ktr_mask *mask)
{
	return mask->bits == KTR_ALL && ktr_mask_count(mask) == 0;
}

/* True if some class is on in `a`, and on in `b` or, if not `in_b`, off there.
 */
static bool share_a_class(const struct ktr_mask *a, const struct ktr_mask *b,
			  bool in_b)
{
	const uint32_t first = ktr_mask_count(a);
	const uint32_t both = first + ktr_mask_count(b);
	uint32_t i;

	for (i = 0; i < both; i++) {
		const struct ktr_slice name = ktr_class_slice(
			i < first ? a->names[i] : b->names[i - first]);

		if (is_on(a, name) && is_on(b, name) == in_b)
			return true;
	}
	return (a->bits & (in_b ? b->bits : ~b->bits)) != 0;
}

bool ktr_mask_covers(const struct ktr_mask *mask, const struct ktr_mask *part)
{
	return !share_a_class(part, mask, false);
}

bool ktr_mask_equal(const struct ktr_mask *a, const struct ktr_mask *b)
{
	return ktr_mask_covers(a, b) && ktr_mask_covers(b, a);
}

bool ktr_mask_overlaps(const struct ktr_mask *a, const struct ktr_mask *b)
{
	return share_a_class(a, b, true);
}

/* Switches one own class of a sound mask. False if there is no room. */
static bool set_name(struct ktr_mask *mask, const struct ktr_class_name *name,
		     bool on)
{
	const int found = find_name(mask, ktr_class_slice(name->text));
	uint32_t i;

	if ((has_other_names(mask) != (found >= 0)) == on)
		return true;
	if (found < 0) {
		if (mask->count == KTR_MASK_NAMES_MAX)
			return false;
		memcpy(mask->names[mask->count++], name->text,
		       sizeof(name->text));
		return true;
	}
	for (i = (uint32_t)found + 1; i < mask->count; i++)
		memcpy(mask->names[i - 1], mask->names[i], sizeof(name->text));
	memset(mask->names[--mask->count], 0, sizeof(name->text));
	return true;
}

/* Switches the classes of `other` on or off. */
static bool set_mask(struct ktr_mask *mask, const struct ktr_mask *other,
		     bool on)
{
	const uint32_t first = ktr_mask_count(mask);
	const uint32_t both = first + ktr_mask_count(other);
	struct ktr_mask result = { .bits = on ? mask->bits | other->bits
					      : mask->bits & ~other->bits };
	uint32_t i;

	for (i = 0; i < both; i++) {
		const struct ktr_class_name name =
			i < first ? ktr_mask_name(mask, i)
				  : ktr_mask_name(other, i - first);
		const struct ktr_slice slice = ktr_class_slice(name.text);

		if (!set_name(&result, &name,
			      is_on(other, slice) ? on : is_on(mask, slice)))
			return false;
	}
	*mask = result;
	return true;
}

bool ktr_mask_add(struct ktr_mask *mask, const struct ktr_mask *more)
{
	return set_mask(mask, more, true);
}

bool ktr_mask_remove(struct ktr_mask *mask, const struct ktr_mask *less)
{
	return set_mask(mask, less, false);
}

int ktr_mask_check(const struct ktr_mask *mask, struct ktr_text *why)
{
	bool sound = mask->count <= KTR_MASK_NAMES_MAX;
	uint32_t i;

	for (i = 0; sound && i < mask->count; i++) {
		const struct ktr_class_name name = ktr_mask_name(mask, i);

		sound = find_name(mask, ktr_class_slice(name.text)) == (int)i;
	}
	if (sound)
		return 0;
	ktr_text_add_string(why, "the mask's names are malformed; give each "
				 "once, in lower case");
	return -EINVAL;
}

static struct ktr_guess guess_built_in(struct ktr_slice name)
{
	struct ktr_guess guess = ktr_guess_at(name.at, name.bytes);
	unsigned int i;

	ktr_guess_try(&guess, "all");
	ktr_guess_try(&guess, "none");
	for (i = 0; i < KTR_BUILT_IN_CLASSES; i++)
		ktr_guess_try(&guess, ktr_class_name(i));
	return guess;
}

/*
 * True if a name is probably a mistake for a built-in one. A compound such as
 * "net_rx" only starts like one, but "all-sched" lacks a comma.
 */
static bool is_near_miss(struct ktr_slice name)
{
	const char *meant = guess_built_in(name).best;
	struct ktr_slice rest = name;
	uint64_t bits;

	ktr_slice_take_word(&rest, "_-");
	if (meant == NULL || rest.bytes == 0)
		return meant != NULL;
	ktr_slice_skip(&rest, 1);
	return name.bytes <= strlen(meant) + 1 || ktr_class_find(rest, &bits);
}

static int refuse_name(struct ktr_slice word, struct ktr_text *why)
{
	struct ktr_slice name = word;
	struct ktr_guess guess;
	unsigned int i;

	ktr_slice_take(&name, "ktr_");
	guess = guess_built_in(name);
	ktr_slice_refuse(word, -EINVAL, "is not a class", why);
	ktr_text_add_string(why, ktr_guess_hint(&guess, "").text);
	if (ktr_class_name_is_own(word)) {
		ktr_text_add_string(why, "; use " KTR_OWN_PREFIX);
		ktr_text_add(why, word.at, word.bytes);
		ktr_text_add_string(why, " if a program defines it, or else");
	} else {
		ktr_text_add_string(
			why, "; use the name that a program gave "
			     "its class (up to 31 letters, digits, _ or -),");
	}
	ktr_text_add_string(why, " all, none, a number or");
	for (i = 0; i < KTR_BUILT_IN_CLASSES; i++) {
		ktr_text_add_char(why, i > 0 ? ',' : ' ');
		ktr_text_add_string(why, ktr_class_name(i));
	}
	return -EINVAL;
}

static int parse_name(struct ktr_slice word,
		      const struct ktr_known_classes *known,
		      struct ktr_mask *mask, bool on, struct ktr_text *why)
{
	struct ktr_slice typed = word;
	const bool marked = ktr_slice_take(&typed, KTR_OWN_PREFIX);
	const struct ktr_class_name name = ktr_class_name_of(typed);

	if (!ktr_class_name_is_own(typed) ||
	    (!marked && is_near_miss(typed) &&
	     (known == NULL || !known->has(known->context, name.text))))
		return refuse_name(word, why);
	if (set_name(mask, &name, on))
		return 0;
	return ktr_slice_refuse(
		word, -EINVAL,
		"is one name too many; a mask may name " TEXT_OF(
			KTR_MASK_NAMES_MAX) " own classes, and 'all' has every "
					    "one",
		why);
}

static int parse_term(struct ktr_slice word,
		      const struct ktr_known_classes *known,
		      struct ktr_mask *mask, bool on, struct ktr_text *why)
{
	struct ktr_slice name = word;
	uint64_t bits = 0;
	const int status = ktr_slice_number(word, 10, &bits);

	if (status == -ERANGE)
		return ktr_slice_refuse(
			word, -EINVAL,
			"does not fit a mask's 64 bits; 'all' is every class",
			why);
	ktr_slice_take(&name, "ktr_");
	if (ktr_slice_is(word, "ktr_own"))
		bits = KTR_OWN;
	else if (status != 0 && !ktr_class_find(name, &bits))
		return parse_name(word, known, mask, on, why);
	mask->bits = on ? mask->bits | bits : mask->bits & ~bits;
	if ((bits & KTR_MASK_OWN) != 0) {
		mask->count = 0;
		memset(mask->names, 0, sizeof(mask->names));
	}
	return 0;
}

static struct ktr_slice without_parentheses(struct ktr_slice slice)
{
	while (slice.bytes >= 2 && slice.at[0] == '(' &&
	       slice.at[slice.bytes - 1] == ')')
		slice = ktr_slice_trimmed(slice.at + 1, slice.bytes - 2);
	return slice;
}

int ktr_mask_parse_known(const char *text, size_t bytes,
			 const struct ktr_known_classes *known,
			 struct ktr_mask *mask, struct ktr_text *why)
{
	const struct ktr_slice whole = ktr_slice_trimmed(text, bytes);
	struct ktr_slice rest = without_parentheses(whole);
	struct ktr_mask sum = { .bits = 0 };
	bool joined;

	/* Users of sysctl(8) write -1 to set every bit. */
	if (ktr_slice_is(rest, "-1"))
		rest = (struct ktr_slice){ "all", strlen("all") };
	if (rest.bytes > 0 && rest.at[0] == '-')
		return ktr_slice_refuse(
			whole, -EINVAL,
			"has nothing to subtract from; write it "
			"like all,-sched",
			why);
	do {
		const bool minus = ktr_slice_take(&rest, "-");
		struct ktr_slice word;

		ktr_slice_skip_blanks(&rest);
		word = ktr_slice_take_word(&rest, ",|");
		if (word.bytes == 0)
			return ktr_slice_refuse(whole, -EINVAL,
						"lacks a class; write it like "
						"lock,intr or all or none",
						why);
		if (parse_term(word, known, &sum, !minus, why) != 0)
			return -EINVAL;
		ktr_slice_skip_blanks(&rest);
		joined = ktr_slice_take(&rest, ",") ||
			 ktr_slice_take(&rest, "|");
		ktr_slice_skip_blanks(&rest);
	} while (joined || rest.bytes > 0);
	*mask = sum;
	return 0;
}

int ktr_mask_parse(const char *text, size_t bytes, struct ktr_mask *mask,
		   struct ktr_text *why)
{
	return ktr_mask_parse_known(text, bytes, NULL, mask, why);
}

/* Appends each class as a term, with `next` before all but the first. */
static void print_terms(uint64_t bits, const char *next, struct ktr_text *out)
{
	unsigned int i;

	for (i = 0; i < KTR_BUILT_IN_CLASSES && bits != 0; i++) {
		if ((bits >> i & 1) == 0)
			continue;
		bits &= ~(1ULL << i);
		ktr_text_add_string(out, ktr_class_name(i));
		if (bits != 0)
			ktr_text_add_string(out, next);
	}
	if (bits != 0) {
		ktr_text_add_string(out, "0x");
		ktr_text_add_hex(out, bits);
	}
}

void ktr_bits_print(uint64_t bits, struct ktr_text *out)
{
	if (bits == 0 || bits == KTR_ALL)
		ktr_text_add_string(out, bits == 0 ? "none" : "all");
	else
		print_terms(bits, ",", out);
}

void ktr_mask_print(const struct ktr_mask *mask, struct ktr_text *out)
{
	const uint32_t count = ktr_mask_count(mask);
	const uint64_t bits = mask->bits;
	uint32_t i;

	if (count > 0 && (bits & KTR_OWN) == KTR_OWN && bits != KTR_ALL &&
	    bits != KTR_OWN) {
		ktr_text_add_string(out, "all,-");
		print_terms(~bits, ",-", out);
	} else if (count == 0 || bits != 0) {
		ktr_bits_print(bits, out);
	}
	for (i = 0; i < count; i++) {
		const struct ktr_class_name name = ktr_mask_name(mask, i);

		if (i > 0 || bits != 0)
			ktr_text_add_string(out,
					    has_other_names(mask) ? ",-" : ",");
		if (is_near_miss(ktr_class_slice(name.text)))
			ktr_text_add_string(out, KTR_OWN_PREFIX);
		ktr_text_add_string(out, name.text);
	}
}

void ktr_classes_print(uint64_t classes, struct ktr_slice own,
		       struct ktr_text *out)
{
	if (own.bytes == 0) {
		ktr_bits_print(classes, out);
		return;
	}
	classes &= ~KTR_MASK_OWN;
	print_terms(classes, ",", out);
	if (classes != 0)
		ktr_text_add_char(out, ',');
	ktr_text_add(out, own.at, own.bytes);
}

bool ktr_mask_warn(uint64_t gate, uint64_t compile, struct ktr_text *why)
{
	const uint64_t lacking = gate & ~compile;

	if (lacking == 0 || gate == FREEBSD_ALL || (gate & KTR_OWN) == KTR_OWN)
		return false;
	ktr_text_add_string(why, "not compiled in: ");
	print_terms(lacking & ~KTR_MASK_OWN, ",", why);
	if ((lacking & KTR_MASK_OWN) != 0)
		ktr_text_add_string(why, lacking != KTR_MASK_OWN ? ",KTR_OWN"
								 : "KTR_OWN");
	ktr_text_add_string(
		why, compile == 0
			     ? "; rebuild with KTR on and that in KTR_COMPILE"
			     : "; rebuild with that in KTR_COMPILE");
	return true;
}
