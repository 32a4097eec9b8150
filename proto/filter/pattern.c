/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Bounds the cost of the C library's regular expressions, which can run away in
 * three ways. regcomp() writes repetitions out, so they are weighed first.
 * regexec() starts again at every byte, so the expression is wrapped to need a
 * single pass. And the automaton keeps every state that it has met, so it is
 * compiled afresh now and then.
 */
#include "proto/filter/pattern.h"

#include <pthread.h>
#include <regex.h>
#include <stdlib.h>

#include "kernel/core/slice.h"

#define SPECIAL "\\^$.[]|()*+?{}"
#define DIGIT "[0-9]"
#define WRAP_START "^.*("
#define WRAP_END ")"

/* A search meets at most one new state a byte, and 2^choices states in all. */
#define FEW_CHOICES 8
#define RENEW_BYTES_FEW_CHOICES (64 << 20)
#define RENEW_BYTES_MANY_CHOICES (8 << 10)

struct ktr_pattern {
	pthread_mutex_t lock;
	regex_t *compiled; /* NULL if the source is plain text */
	size_t searched_bytes;
	size_t renew_bytes;
	bool ignore_case;
	char source[];
};

struct cost {
	uint64_t weight;
	uint64_t anchors;
	uint64_t forks;	  /* places where it can go two ways */
	uint64_t choices; /* elements that match more than one character */
	bool optional;	  /* it can match nothing */
};

/* One level of parentheses. */
struct group {
	struct cost done;
	struct cost last; /* the element that a repetition would apply to */
	bool branch_optional;
	bool repeatable;
};

struct scan {
	struct ktr_slice rest;
	struct ktr_text *rewritten;
	struct group groups[KTR_PATTERN_DEPTH_MAX + 1];
	size_t depth;
};

static const struct group empty_group = { .last.optional = true,
					  .branch_optional = true };

static void add_element(struct group *group, struct cost cost)
{
	group->done.weight += group->last.weight;
	group->done.anchors += group->last.anchors;
	group->done.forks += group->last.forks;
	group->done.choices += group->last.choices;
	group->branch_optional &= group->last.optional;
	group->last = cost;
	group->repeatable = true;
}

static void end_branch(struct group *group)
{
	add_element(group, empty_group.last);
	group->done.optional |= group->branch_optional;
	group->done.weight++;
	group->branch_optional = true;
	group->repeatable = false;
}

static const char *take_brackets(struct ktr_slice *rest)
{
	ktr_slice_take(rest, "^");
	ktr_slice_take(rest, "]");
	while (!ktr_slice_take(rest, "]")) {
		const char *end = rest->at;

		if (rest->bytes > 1 && end[0] == '[' &&
		    strchr(":.=", end[1]) != NULL) {
			const char closing[] = { end[1], ']', '\0' };

			end = strstr(end + 2, closing);
		}
		if (rest->bytes == 0 || end == NULL)
			return "has a [ without its ]; \\[ is a plain bracket";
		ktr_slice_skip(rest, end == rest->at
					     ? 1
					     : (size_t)(end - rest->at) + 2);
	}
	return NULL;
}

static const char *take_repetition(struct scan *scan, char sign)
{
	struct group *const group = &scan->groups[scan->depth];
	struct ktr_slice *const rest = &scan->rest;
	uint64_t least = sign == '+';
	uint64_t copies = sign == '+' ? 2 : 1;

	if (sign == '{') {
		bool counted = ktr_slice_take_number(rest, 10, &least) == 0;

		copies = least;
		if (ktr_slice_take(rest, ",")) {
			if (ktr_slice_take_number(rest, 10, &copies) == 0)
				counted = true;
			else
				copies = least + 1;
		}
		if (!counted || !ktr_slice_take(rest, "}"))
			return "has a bad {count}; \\{ is a plain brace";
	}
	if (!group->repeatable)
		return "repeats nothing; .* matches any text";
	if (group->last.optional && sign != '?')
		return "repeats something that can be empty; repeat only once";
	if (copies == 0 || copies > KTR_PATTERN_WEIGHT_MAX)
		copies = copies == 0 ? 1 : KTR_PATTERN_WEIGHT_MAX + 1;
	group->last.weight *= copies;
	group->last.anchors *= copies;
	group->last.forks =
		(group->last.forks + (sign != '{' || least != copies)) * copies;
	group->last.choices *= copies;
	group->last.optional |= least == 0;
	group->repeatable = false;
	return NULL;
}

static const char *take_escape(struct ktr_slice *rest, struct cost *cost)
{
	const char c = *rest->at;

	if (rest->bytes == 0)
		return "ends in a backslash; \\\\ is a plain one";
	if (c >= '1' && c <= '9')
		return "has a back-reference, which costs too much; write it "
		       "out";
	ktr_slice_skip(rest, 1);
	cost->optional = strchr("bB<>`'", c) != NULL;
	cost->anchors = cost->optional;
	cost->choices = strchr("dsSwW", c) != NULL;
	return NULL;
}

/* Weighs the token that starts with `c`. Returns what is wrong, or NULL. */
static const char *take_token(struct scan *scan, char c)
{
	struct group *const group = &scan->groups[scan->depth];
	struct cost cost = { .weight = 1, .choices = c == '.' || c == '[' };
	const char *fault = NULL;

	if (strchr("*+?{", c) != NULL)
		return take_repetition(scan, c);
	if (c == '(') {
		if (scan->depth == KTR_PATTERN_DEPTH_MAX)
			return "nests too deeply; use fewer parentheses";
		scan->groups[++scan->depth] = empty_group;
	} else if (c == ')') {
		if (scan->depth == 0)
			return "has a ) without its (; \\) is a plain one";
		end_branch(group);
		add_element(&scan->groups[--scan->depth], group->done);
	} else if (c == '|') {
		end_branch(group);
		group->done.choices++;
		group->done.forks++;
	} else {
		cost.optional = c == '^' || c == '$';
		cost.anchors = cost.optional;
		if (c == '[')
			fault = take_brackets(&scan->rest);
		else if (c == '\\')
			fault = take_escape(&scan->rest, &cost);
		add_element(group, cost);
	}
	return fault;
}

static const char *check_cost(const struct cost *cost)
{
	if (cost->weight > KTR_PATTERN_WEIGHT_MAX)
		return "costs too much; keep to 256 elements, counting each "
		       "repeat";
	if (cost->anchors > KTR_PATTERN_ANCHORS_MAX)
		return "costs too much; keep to 8 anchors, counting each "
		       "repeat";
	if (cost->anchors > 0 && cost->forks > KTR_PATTERN_FORKS_MAX)
		return "costs too much; beside an anchor, keep to 32 "
		       "alternatives and optional parts";
	return NULL;
}

/* Weighs the expression while writing its wrapped form. */
static const char *scan_expression(struct scan *scan)
{
	ktr_text_add_string(scan->rewritten, WRAP_START);
	while (scan->rest.bytes > 0) {
		const char *const token = scan->rest.at;
		const char *fault;

		ktr_slice_skip(&scan->rest, 1);
		fault = take_token(scan, *token);
		if (fault == NULL)
			fault = check_cost(&scan->groups[scan->depth].last);
		if (fault != NULL)
			return fault;
		if (strncmp(token, "\\d", 2) == 0)
			ktr_text_add_string(scan->rewritten, DIGIT);
		else
			ktr_text_add(scan->rewritten, token,
				     (size_t)(scan->rest.at - token));
	}
	if (scan->depth > 0)
		return "has a ( without its ); \\( is a plain one";
	end_branch(&scan->groups[0]);
	ktr_text_add_string(scan->rewritten, WRAP_END);
	return check_cost(&scan->groups[0].done);
}

static void discard(regex_t *compiled)
{
	if (compiled != NULL)
		regfree(compiled);
	free(compiled);
}

/* Keeps the old automaton if a new one cannot be had. */
static int compile(struct ktr_pattern *pattern, char *fault, size_t capacity)
{
	const int flags = REG_EXTENDED | REG_NOSUB |
			  (pattern->ignore_case ? REG_ICASE : 0);
	regex_t *const fresh = calloc(1, sizeof(*fresh));
	const int status = fresh == NULL
				   ? REG_ESPACE
				   : regcomp(fresh, pattern->source, flags);

	pattern->searched_bytes = 0;
	if (status != 0) {
		regerror(status, fresh, fault, capacity);
		free(fresh);
		return status == REG_ESPACE ? -ENOMEM : -EINVAL;
	}
	discard(pattern->compiled);
	pattern->compiled = fresh;
	return 0;
}

static int prepare(struct ktr_pattern *pattern, size_t capacity,
		   const char *source, struct ktr_error *error)
{
	struct ktr_text rewritten = ktr_text_over(pattern->source, capacity);
	struct scan scan = {
		.rest = { source, strlen(source) },
		.rewritten = &rewritten,
		.groups[0] = empty_group,
	};
	const char *const fault = scan_expression(&scan);
	char reason[128];
	int status;

	if (fault != NULL)
		return ktr_fail(error, -EINVAL,
				"the regular expression '%.80s' %s", source,
				fault);
	ktr_text_string(&rewritten);
	pattern->renew_bytes = scan.groups[0].done.choices <= FEW_CHOICES
				       ? RENEW_BYTES_FEW_CHOICES
				       : RENEW_BYTES_MANY_CHOICES;
	status = compile(pattern, reason, sizeof(reason));
	if (status != 0)
		return ktr_fail(
			error, status,
			"the regular expression '%.80s' is not valid: %s",
			source, reason);
	return 0;
}

int ktr_pattern_new(struct ktr_pattern **pattern, const char *source,
		    bool ignore_case, struct ktr_error *error)
{
	const size_t bytes = strlen(source);
	const size_t capacity =
		bytes * sizeof(DIGIT) + sizeof(WRAP_START WRAP_END);
	struct ktr_pattern *const made = calloc(1, sizeof(*made) + capacity);
	int status = 0;

	if (made == NULL)
		return ktr_fail_errno(error, "cannot make a pattern");
	pthread_mutex_init(&made->lock, NULL);
	made->ignore_case = ignore_case;
	if (strpbrk(source, SPECIAL) == NULL)
		memcpy(made->source, source, bytes + 1);
	else
		status = prepare(made, capacity, source, error);
	if (status != 0) {
		ktr_pattern_free(made);
		return status;
	}
	*pattern = made;
	return 0;
}

void ktr_pattern_free(struct ktr_pattern *pattern)
{
	if (pattern == NULL)
		return;
	discard(pattern->compiled);
	pthread_mutex_destroy(&pattern->lock);
	free(pattern);
}

bool ktr_pattern_found(struct ktr_pattern *pattern, const char *text,
		       size_t bytes)
{
	bool found;

	if (pattern->renew_bytes == 0)
		return (pattern->ignore_case
				? strcasestr(text, pattern->source)
				: strstr(text, pattern->source)) != NULL;
	pthread_mutex_lock(&pattern->lock);
	if (pattern->searched_bytes > pattern->renew_bytes)
		compile(pattern, NULL, 0);
	pattern->searched_bytes += bytes;
	found = regexec(pattern->compiled, text, 0, NULL, 0) == 0;
	pthread_mutex_unlock(&pattern->lock);
	return found;
}
