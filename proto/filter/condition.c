/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Parses a condition into a list of comparisons, each of which says where to go
 * on when it is false and when it is true. So ||, && and ! cost nothing when an
 * event is tested. Integers are compared exactly, whatever their sign and
 * width.
 */
#include "proto/filter/condition.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Where a comparison leads if the whole condition is false. */
#define REFUSED UINT16_MAX
#define ROWS_AT_ONCE 512

#define TEXT_OF(number) #number
#define LIMIT_TEXT(limit) TEXT_OF(limit)

/* An operator is the set of outcomes that it accepts. */
enum outcome {
	LESS = 1,
	EQUAL = 2,
	GREATER = 4,
	UNORDERED = 8,
	UNEQUAL = LESS | GREATER | UNORDERED,
};

struct integer {
	uint64_t bits;
	bool negative;
};

struct ktr_comparison {
	struct ktr_slice text;
	struct integer integer;
	double real;
	uint16_t next[2]; /* a later comparison, their count, or REFUSED */
	uint8_t field;
	uint8_t accepted; /* enum outcome */
	bool is_number;
	bool is_integer;
};

/*
 * The branches that leave an expression when it is false and when it is true.
 * Bit 2N + B stands for next[B] of the source's comparison N.
 */
struct exits {
	uint64_t when[2];
};

_Static_assert(2 * KTR_CONDITION_PARTS_MAX <= 64, "a bit for each branch");

struct parser {
	struct ktr_condition *condition;
	struct ktr_slice rest; /* after a fault, where it is */
	const char *fault;
	size_t first; /* the source's first comparison */
	unsigned int depth;
};

static unsigned int take_operator(struct ktr_slice *rest)
{
	static const struct {
		char sign[3];
		uint8_t accepted;
	} operators[] = {
		{ "==", EQUAL },	{ "!=", UNEQUAL },
		{ "<=", LESS | EQUAL }, { ">=", GREATER | EQUAL },
		{ "=", EQUAL },		{ "<", LESS },
		{ ">", GREATER },
	};

	for (size_t i = 0; i < sizeof(operators) / sizeof(operators[0]); i++)
		if (ktr_slice_take(rest, operators[i].sign))
			return operators[i].accepted;
	return 0;
}

static void read_number(struct ktr_comparison *part)
{
	struct ktr_slice digits = part->text;
	const bool minus = ktr_slice_take(&digits, "-");
	uint64_t magnitude = 0;
	char *end;

	part->is_integer = ktr_slice_number(digits, 10, &magnitude) == 0 &&
			   (!minus || magnitude <= 1ULL << 63);
	part->integer.bits = minus ? 0 - magnitude : magnitude;
	part->integer.negative = minus && magnitude != 0;
	part->real = strtod(part->text.at, &end);
	part->is_number = end == part->text.at + part->text.bytes;
}

/* Outside parentheses, a value without quotes may hold them. */
static bool take_value(struct parser *parser, struct ktr_comparison *part)
{
	struct ktr_slice *const rest = &parser->rest;
	const char quote = *rest->at;
	const char *end;

	if (quote != '"' && quote != '\'') {
		part->text = ktr_slice_take_word(
			rest, parser->depth > 0 ? "&|=<>)" : "&|=<>");
		read_number(part);
		return part->text.bytes > 0;
	}
	end = strchr(rest->at + 1, quote);
	if (end == NULL)
		return false;
	part->text = (struct ktr_slice){ rest->at + 1,
					 (size_t)(end - rest->at) - 1 };
	ktr_slice_skip(rest, part->text.bytes + 2);
	return true;
}

static bool same_field(const struct ktr_field *a, const struct ktr_field *b)
{
	if (a->source == KTR_FIELD_ARG && b->source == KTR_FIELD_ARG)
		return a->arg == b->arg;
	return strcmp(a->text, b->text) == 0;
}

/* Returns what is wrong, or NULL. */
static const char *take_field(struct parser *parser,
			      struct ktr_comparison *part)
{
	struct ktr_condition *const condition = parser->condition;
	struct ktr_slice rest = parser->rest;
	struct ktr_field field;

	if (!ktr_field_take(&rest, &field))
		return "needs a field's name, or arg0 to arg31";
	while (part->field < condition->field_count &&
	       !same_field(&condition->fields[part->field], &field))
		part->field++;
	if (part->field == KTR_CONDITION_FIELDS_MAX)
		return "makes more than " LIMIT_TEXT(
			KTR_CONDITION_FIELDS_MAX) " different fields";
	if (part->field == condition->field_count)
		condition->fields[condition->field_count++] = field;
	condition->message_parts += field.source == KTR_FIELD_MESSAGE;
	parser->rest = rest;
	return NULL;
}

/* Returns what is wrong, or NULL. */
static const char *take_comparison(struct parser *parser)
{
	struct ktr_condition *const condition = parser->condition;
	struct ktr_comparison *const part = &condition->parts[condition->count];
	struct ktr_slice value;
	const char *fault;

	if (condition->count - parser->first == KTR_CONDITION_PARTS_MAX)
		return "has more than " LIMIT_TEXT(
			KTR_CONDITION_PARTS_MAX) " comparisons";
	*part = (struct ktr_comparison){ 0 };
	fault = take_field(parser, part);
	if (fault != NULL)
		return fault;
	ktr_slice_skip_blanks(&parser->rest);
	part->accepted = (uint8_t)take_operator(&parser->rest);
	if (part->accepted == 0)
		return "needs one of == != < <= > >=";
	ktr_slice_skip_blanks(&parser->rest);
	value = parser->rest;
	if (!take_value(parser, part))
		return "lacks a value or a closing quote";
	if (!part->is_number && part->accepted != EQUAL &&
	    part->accepted != UNEQUAL) {
		parser->rest = value;
		return "can order only numbers";
	}
	condition->count++;
	return NULL;
}

static bool take_sign(struct parser *parser, const char *sign)
{
	if (parser->fault != NULL)
		return false;
	ktr_slice_skip_blanks(&parser->rest);
	return ktr_slice_take(&parser->rest, sign);
}

static void lead(const struct parser *parser, uint64_t branches, size_t to)
{
	struct ktr_comparison *const parts =
		parser->condition->parts + parser->first;

	for (; branches != 0; branches &= branches - 1) {
		const int bit = __builtin_ctzll(branches);

		parts[bit / 2].next[bit % 2] = (uint16_t)to;
	}
}

/* NOLINTBEGIN(misc-no-recursion): KTR_CONDITION_DEPTH_MAX bounds it */
static struct exits take_series(struct parser *parser, bool all);

/* Takes a comparison or parentheses, after any number of !. */
static struct exits take_operand(struct parser *parser)
{
	const size_t number = parser->condition->count - parser->first;
	struct exits exits = { 0 };
	bool negated = false;

	while (take_sign(parser, "!"))
		negated = !negated;
	if (*parser->rest.at != '(') {
		parser->fault = take_comparison(parser);
		if (parser->fault == NULL)
			exits = (struct exits){ { 1ULL << 2 * number,
						  2ULL << 2 * number } };
	} else if (parser->depth == KTR_CONDITION_DEPTH_MAX) {
		parser->fault = "has parentheses more than " LIMIT_TEXT(
			KTR_CONDITION_DEPTH_MAX) " deep";
	} else {
		ktr_slice_skip(&parser->rest, 1);
		parser->depth++;
		exits = take_series(parser, false);
		parser->depth--;
		if (!take_sign(parser, ")") && parser->fault == NULL)
			parser->fault = "needs &&, || or )";
	}
	return (struct exits){ { exits.when[negated], exits.when[!negated] } };
}

/* Takes operands joined by && if `all`, or else such series joined by ||. */
static struct exits take_series(struct parser *parser, bool all)
{
	struct exits exits = { 0 };

	do {
		struct exits next;

		lead(parser, exits.when[all], parser->condition->count);
		next = all ? take_operand(parser) : take_series(parser, true);
		exits.when[all] = next.when[all];
		exits.when[!all] |= next.when[!all];
	} while (take_sign(parser, all ? "&&" : "||"));
	return exits;
}
/* NOLINTEND(misc-no-recursion) */

static int refuse(const struct parser *parser, const char *source,
		  struct ktr_error *error)
{
	char place[64] = "its end";

	if (parser->rest.bytes > 0)
		snprintf(place, sizeof(place), "column %td, '%.20s'",
			 parser->rest.at - source + 1, parser->rest.at);
	return ktr_fail(error, -EINVAL,
			"the condition '%.80s' %s at %s; write it like "
			"'arg2>50000' or 'fd==7 || !(peer==\"a\")'",
			source, parser->fault, place);
}

int ktr_condition_add(struct ktr_condition *condition, const char *source,
		      struct ktr_error *error)
{
	const size_t field_count = condition->field_count;
	const size_t message_parts = condition->message_parts;
	struct parser parser = { .condition = condition,
				 .rest = { source, strlen(source) },
				 .first = condition->count };
	struct ktr_comparison *const parts = reallocarray(
		condition->parts, condition->count + KTR_CONDITION_PARTS_MAX,
		sizeof(*parts));
	struct exits exits;

	if (parts == NULL)
		return ktr_fail_errno(error, "cannot make a condition");
	condition->parts = parts;
	exits = take_series(&parser, false);
	if (parser.fault == NULL && parser.rest.bytes > 0)
		parser.fault = "can go on only with && or ||";
	if (parser.fault != NULL) {
		condition->count = parser.first;
		condition->field_count = field_count;
		condition->message_parts = message_parts;
		return refuse(&parser, source, error);
	}
	lead(&parser, exits.when[false], REFUSED);
	lead(&parser, exits.when[true], condition->count);
	return 0;
}

void ktr_condition_clear(struct ktr_condition *condition)
{
	free(condition->parts);
	*condition = (struct ktr_condition){ 0 };
}

void ktr_condition_find(const struct ktr_condition *condition,
			enum ktr_writer writer,
			const struct ktr_site_info *site,
			struct ktr_condition_places *places)
{
	struct ktr_value_names names;

	ktr_site_name_values(site, writer, &names);
	for (size_t i = 0; i < condition->field_count; i++) {
		struct ktr_field field = condition->fields[i];
		const struct ktr_slice name = { field.text,
						strlen(field.text) };

		if (field.source > KTR_FIELD_ARG &&
		    ktr_value_names_find(&names, name) != KTR_VALUES_MAX)
			field.source = KTR_FIELD_NAMED;
		places->of[i] = ktr_field_find_in(&field, site, &names);
	}
}

static enum outcome compare_reals(double a, double b)
{
	if (isunordered(a, b))
		return UNORDERED;
	if (a < b)
		return LESS;
	return a > b ? GREATER : EQUAL;
}

static enum outcome compare_integers(struct integer a, struct integer b)
{
	if (a.negative != b.negative)
		return a.negative ? LESS : GREATER;
	/* A branch here would be unpredictable. */
	return (enum outcome)(LESS << ((a.bits >= b.bits) + (a.bits > b.bits)));
}

static inline enum outcome compare_number(struct ktr_field_value value,
					  const struct ktr_comparison *part)
{
	const struct integer integer = {
		.bits = value.natural,
		.negative = value.type == KTR_VALUE_SIGNED && value.integer < 0,
	};

	if (value.type == KTR_VALUE_DOUBLE)
		return compare_reals(value.real, part->real);
	if (part->is_integer)
		return compare_integers(integer, part->integer);
	return compare_reals(integer.negative ? (double)value.integer
					      : (double)value.natural,
			     part->real);
}

/* A null or cut string equals nothing. The constant holds no NUL. */
static inline enum outcome compare_text(struct ktr_field_value value,
					struct ktr_slice text, bool ignore_case)
{
	if (value.is_null || value.is_cut || value.text.bytes != text.bytes)
		return UNORDERED;
	if (text.bytes == 0)
		return EQUAL;
	return (ignore_case ? strncasecmp(value.text.at, text.at, text.bytes)
			    : memcmp(value.text.at, text.at, text.bytes)) == 0
		       ? EQUAL
		       : UNORDERED;
}

static inline __attribute__((always_inline)) bool
value_passes(struct ktr_field_value value, const struct ktr_comparison *part,
	     bool ignore_case)
{
	if (value.type == KTR_VALUE_TEXT)
		return (part->accepted == EQUAL || part->accepted == UNEQUAL) &&
		       (compare_text(value, part->text, ignore_case) &
			part->accepted) != 0;
	return part->is_number &&
	       (compare_number(value, part) & part->accepted) != 0;
}

/* Not inlined, so that only built-in fields pay for its stack frame. */
static __attribute__((noinline)) bool
built_in_passes(const struct ktr_comparison *part, bool ignore_case,
		struct ktr_field_place place, const char *origin,
		const struct ktr_stream *stream, const struct ktr_event *event)
{
	char buffer[KTR_MESSAGE_BYTES];

	return value_passes(
		ktr_field_read(place, origin, stream, event, buffer), part,
		ignore_case);
}

bool ktr_condition_holds(const struct ktr_condition *condition,
			 const struct ktr_condition_places *places,
			 const char *origin, const struct ktr_stream *stream,
			 const struct ktr_event *event)
{
	size_t at = 0;

	while (at < condition->count) {
		const struct ktr_comparison *part = &condition->parts[at];
		const struct ktr_field_place place = places->of[part->field];
		bool holds = false;

		if (place.source == KTR_FIELD_ARG)
			holds = value_passes(
				ktr_arg_value(place.kind,
					      &event->args[place.arg]),
				part, condition->ignore_case);
		else if (place.source != KTR_FIELD_ABSENT)
			holds = built_in_passes(part, condition->ignore_case,
						place, origin, stream, event);
		at = part->next[holds];
	}
	return at != REFUSED;
}

/* Moves each row that is at comparison number `at` on to its next. */
static inline __attribute__((always_inline)) void
advance_rows(const struct ktr_condition *condition, uint16_t at, uint8_t kind,
	     const struct ktr_columns *columns, const uint64_t *values,
	     uint32_t rows, uint16_t *next)
{
	const struct ktr_comparison part = condition->parts[at];

	for (uint32_t row = 0; row < rows; row++) {
		const struct ktr_arg arg =
			ktr_kind_is_text(kind)
				? ktr_columns_text(columns, values[row])
				: (struct ktr_arg){ values[row], NULL };
		const uint16_t to =
			part.next[value_passes(ktr_arg_value(kind, &arg), &part,
					       condition->ignore_case)];

		next[row] = next[row] == at ? to : next[row];
	}
}

static void test_some_rows(const struct ktr_condition *condition,
			   const struct ktr_condition_places *places,
			   const struct ktr_columns *columns, uint32_t site,
			   uint32_t first, uint32_t rows, bool *holds)
{
	uint16_t next[ROWS_AT_ONCE] = { 0 };

	for (size_t at = 0; at < condition->count; at++) {
		const struct ktr_comparison *part = &condition->parts[at];
		const struct ktr_field_place place = places->of[part->field];
		const uint64_t *values =
			ktr_columns_arg(columns, site, place.arg) + first;

		/* A constant kind gives each of these a loop of its own. */
#define ADVANCE(kind) \
	advance_rows(condition, (uint16_t)at, kind, columns, values, rows, next)
		if (place.source == KTR_FIELD_ABSENT) {
			for (uint32_t row = 0; row < rows; row++)
				next[row] = next[row] == at ? part->next[false]
							    : next[row];
		} else if (place.kind == KTR_KIND_I32) {
			ADVANCE(KTR_KIND_I32);
		} else if (place.kind == KTR_KIND_U32) {
			ADVANCE(KTR_KIND_U32);
		} else if (place.kind == KTR_KIND_I64) {
			ADVANCE(KTR_KIND_I64);
		} else if (place.kind == KTR_KIND_U64) {
			ADVANCE(KTR_KIND_U64);
		} else {
			ADVANCE(place.kind);
		}
#undef ADVANCE
	}
	for (uint32_t row = 0; row < rows; row++)
		holds[first + row] = next[row] != REFUSED;
}

bool ktr_condition_test_rows(const struct ktr_condition *condition,
			     const struct ktr_condition_places *places,
			     const struct ktr_columns *columns, uint32_t site,
			     bool *holds)
{
	const uint32_t rows = columns->rows[site].events;

	for (size_t i = 0; i < condition->field_count; i++)
		if (places->of[i].source > KTR_FIELD_ARG)
			return false;
	for (uint32_t first = 0; first < rows; first += ROWS_AT_ONCE)
		test_some_rows(condition, places, columns, site, first,
			       rows - first < ROWS_AT_ONCE ? rows - first
							   : ROWS_AT_ONCE,
			       holds);
	return true;
}
