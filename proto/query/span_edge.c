/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A site's format or tracepoint says what its events are, and an event's
 * arguments then give the name and the key. Only events that hold their message
 * as text, such as those imported from ktrdump, are formatted and parsed.
 */
#include "proto/query/span_edge.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "proto/format/event_access.h"
#include "proto/query/graph_message.h"

#define GRAPH "KTRGRAPH group:\""
#define SLICE(literal) ((struct ktr_slice){ literal, sizeof(literal) - 1 })

enum form {
	FORM_NONE,
	FORM_GRAPH,	 /* the first two arguments are the id and the key */
	FORM_GRAPH_TEXT, /* only the message tells */
	FORM_NAMED_CALL, /* the site has the name */
	FORM_RAW_CALL,
};

static bool take(struct ktr_slice *text, const char *prefix)
{
	const size_t bytes = strlen(prefix);

	if (text->bytes < bytes || memcmp(text->at, prefix, bytes) != 0)
		return false;
	ktr_slice_skip(text, bytes);
	return true;
}

static inline bool equal(struct ktr_slice a, struct ktr_slice b)
{
	return a.bytes == b.bytes && memcmp(a.at, b.at, a.bytes) == 0;
}

static inline uint64_t hash(struct ktr_slice text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text.at, text.bytes, seed);
}

static inline struct ktr_slice cut(struct ktr_slice text)
{
	if (text.bytes > KTR_SPAN_NAME_MAX)
		text.bytes = KTR_SPAN_NAME_MAX;
	return text;
}

static inline struct ktr_slice text_of(const struct ktr_arg *arg)
{
	return (struct ktr_slice){ arg->text, arg->value & KTR_STRING_LENGTH };
}

static inline bool never_returns(struct ktr_slice call)
{
	return equal(call, SLICE("exit")) || equal(call, SLICE("exit_group")) ||
	       equal(call, SLICE("_exit")) || equal(call, SLICE("thr_exit"));
}

static bool is_call_group(enum ktr_writer writer, struct ktr_slice group)
{
	return ktr_writer_kind(writer)->is_kernel &&
	       equal(group, SLICE("syscall"));
}

static enum form read_tracepoint(struct ktr_span_site *rule)
{
	const struct ktr_site_info *site = rule->site;
	struct ktr_slice event = { site->file, site->file_bytes };
	const bool raw = take(&event, "raw_");

	if (!take(&event, "syscalls:sys_"))
		return FORM_NONE;
	rule->is_stop = take(&event, "exit");
	if (!rule->is_stop && !take(&event, "enter"))
		return FORM_NONE;
	rule->is_call = true;
	rule->group = raw ? SLICE("raw_syscall") : SLICE("syscall");
	rule->hash = hash(rule->group, 0);
	if (raw) {
		rule->name_arg = (uint8_t)(site->nargs - 1);
		return site->nargs > 0 ? FORM_RAW_CALL : FORM_NONE;
	}
	/* Returning from a handler erases the number, so no stop is recorded.
	 */
	if (!take(&event, "_") || equal(event, SLICE("rt_sigreturn")) ||
	    never_returns(event))
		return FORM_NONE;
	rule->name = event;
	rule->hash = hash(event, rule->hash);
	return FORM_NAMED_CALL;
}

static enum form read_format(struct ktr_span_site *rule, enum ktr_writer writer)
{
	const struct ktr_site_info *site = rule->site;
	struct ktr_slice format = { site->format, site->format_bytes };

	if (!take(&format, GRAPH))
		return take(&format, "%s") && site->nargs > 0 &&
				       site->kinds[0] == KTR_KIND_STRING
			       ? FORM_GRAPH_TEXT
			       : FORM_NONE;
	rule->group = (struct ktr_slice){ format.at, 0 };
	while (format.bytes > 0 && *format.at != '"' && *format.at != '%') {
		ktr_slice_skip(&format, 1);
		rule->group.bytes++;
	}
	if (!take(&format, "\", id:\"%s\", "))
		return FORM_GRAPH_TEXT;
	rule->is_stop = take(&format, "stop:");
	if (!rule->is_stop && !take(&format, "start:"))
		return FORM_NONE;
	if (!take(&format, "0x%") || site->nargs < 2 ||
	    site->kinds[0] != KTR_KIND_STRING ||
	    ktr_kind_is_text(site->kinds[1]))
		return FORM_GRAPH_TEXT;
	rule->is_call = is_call_group(writer, rule->group);
	rule->hash = hash(rule->group, 0);
	return FORM_GRAPH;
}

static inline const struct ktr_span_site *
find_rule(struct ktr_span_finder *finder, enum ktr_writer writer,
	  const struct ktr_site_info *site)
{
	/* A batch's sites are an array, so neighbours never collide. */
	struct ktr_span_site *rule =
		&finder->sites[(uintptr_t)site / sizeof(*site) %
			       KTR_SPAN_FINDER_SITES];

	if (rule->site != site) {
		*rule = (struct ktr_span_site){ .site = site };
		rule->form = (uint8_t)(ktr_site_is_tracepoint(site)
					       ? read_tracepoint(rule)
					       : read_format(rule, writer));
	}
	return rule;
}

void ktr_span_finder_reset(struct ktr_span_finder *finder)
{
	for (size_t i = 0; i < KTR_SPAN_FINDER_SITES; i++)
		finder->sites[i].site = NULL;
}

bool ktr_span_site_has_edges(struct ktr_span_finder *finder,
			     enum ktr_writer writer,
			     const struct ktr_site_info *site)
{
	return find_rule(finder, writer, site)->form != FORM_NONE;
}

/*
 * A call's stop may have another name than its start, as after an exec, so
 * calls pair by their group and thread alone.
 */
static inline bool identify(struct ktr_span_edge *edge, uint64_t group_hash)
{
	edge->name_hash = hash(edge->name, group_hash);
	edge->identity = ktr_span_identity(
		edge->is_call ? group_hash : edge->name_hash, edge->key);
	edge->name = cut(edge->name);
	return !edge->is_call || !never_returns(edge->name);
}

/* Not inlined, so that only such events pay for its stack frame. */
static __attribute__((noinline)) bool
parse_message(struct ktr_span_finder *finder, enum ktr_writer writer,
	      const struct ktr_event *event, struct ktr_span_edge *edge)
{
	struct graph graph;
	struct ktr_slice key;
	bool found;

	ktr_graph_read(&graph, writer, event);
	if (graph.kind != GRAPH_START && graph.kind != GRAPH_STOP)
		return false;
	key = (struct ktr_slice){ graph.datum, strlen(graph.datum) };
	if (ktr_slice_number(key, 10, &edge->key) != 0)
		edge->key = hash(key, 0);
	edge->group = (struct ktr_slice){ graph.group, strlen(graph.group) };
	edge->name = (struct ktr_slice){ graph.id, strlen(graph.id) };
	edge->is_stop = graph.kind == GRAPH_STOP;
	edge->is_call = is_call_group(writer, edge->group);
	found = identify(edge, hash(edge->group, 0));
	edge->group = cut(edge->group);
	edge->group.at = memcpy(finder->text, graph.group, edge->group.bytes);
	edge->name.at = memcpy(finder->text + KTR_SPAN_NAME_MAX, graph.id,
			       edge->name.bytes);
	return found;
}

static bool may_be_graph(const struct ktr_event *event)
{
	struct ktr_slice text;

	if (*event->site->format != '%')
		return true;
	text = text_of(&event->args[0]);
	return take(&text, GRAPH);
}

/* A raw call's first value is its number, and its last may be its name. */
static struct ktr_slice raw_name(struct ktr_span_finder *finder,
				 const struct ktr_span_site *rule,
				 const struct ktr_event *event)
{
	const uint8_t *kinds = event->site->kinds;
	struct ktr_text name =
		ktr_text_over(finder->text, sizeof(finder->text));
	const struct ktr_arg *last = &event->args[rule->name_arg];

	if (kinds[rule->name_arg] == KTR_KIND_STRING && text_of(last).bytes > 0)
		return text_of(last);
	ktr_text_add_char(&name, '#');
	ktr_text_add_signed(
		&name, (int64_t)ktr_arg_number(kinds[0], event->args[0].value));
	return (struct ktr_slice){ name.data, name.length };
}

bool ktr_span_edge_find(struct ktr_span_finder *finder, enum ktr_writer writer,
			const struct ktr_event *event,
			struct ktr_span_edge *edge)
{
	const struct ktr_span_site *rule =
		find_rule(finder, writer, event->site);

	if (rule->form == FORM_NONE)
		return false;
	edge->has_key_argument = rule->form == FORM_GRAPH;
	if (rule->form == FORM_GRAPH_TEXT)
		return may_be_graph(event) &&
		       parse_message(finder, writer, event, edge);
	edge->group = cut(rule->group);
	edge->is_stop = rule->is_stop;
	edge->is_call = rule->is_call;
	if (rule->form == FORM_GRAPH) {
		edge->name = text_of(&event->args[0]);
		edge->key = ktr_arg_number(event->site->kinds[1],
					   event->args[1].value);
		return identify(edge, rule->hash);
	}
	edge->key = event->thread->tid;
	if (rule->form == FORM_RAW_CALL) {
		edge->name = raw_name(finder, rule, event);
		return identify(edge, rule->hash);
	}
	/* Only some calls may be recorded, so these pair by name too. */
	edge->name = cut(rule->name);
	edge->name_hash = rule->hash;
	edge->identity = ktr_span_identity(rule->hash, edge->key);
	return true;
}
