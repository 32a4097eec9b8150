/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Parses the message of a graph macro, such as KTR_STATE0. It has this form:
 *
 *	KTRGRAPH group:"GROUP", id:"ID", TYPE:DATUM, attributes: NAME:VALUE, ...
 */
#ifndef KTR_QUERY_GRAPH_MESSAGE_H
#define KTR_QUERY_GRAPH_MESSAGE_H

#include "kernel/core/escape.h"
#include "kernel/core/format.h"

#define GRAPH_ATTRIBUTES_MAX 8

enum graph_kind {
	GRAPH_NONE, /* any other message */
	GRAPH_STATE,
	GRAPH_COUNTER,
	GRAPH_POINT,
	GRAPH_START,
	GRAPH_STOP,
	GRAPH_OTHER, /* a type of the caller's own */
};

/*
 * A parsed message. Its strings point into `text`, are valid UTF-8 without
 * control characters, and have no surrounding quotes.
 */
struct graph {
	enum graph_kind kind;
	const char *group;
	const char *id;
	const char *type;
	const char *datum;
	int64_t count; /* a counter's datum */
	size_t attribute_count;
	struct graph_attribute {
		const char *name;
		const char *value;
	} attributes[GRAPH_ATTRIBUTES_MAX];
	/* With GRAPH_NONE, the whole message. */
	char text[KTR_ESCAPE_GROWTH * KTR_MESSAGE_BYTES];
};

/*
 * Formats an event's message and parses it. Any other message than a graph
 * macro's gives GRAPH_NONE.
 */
void ktr_graph_read(struct graph *graph, enum ktr_writer writer,
		    const struct ktr_event *event);
/*
 * Parses a decimal integer. Returns false for any other text, and for one that
 * starts with a needless zero.
 */
bool ktr_graph_number(const char *text, int64_t *number);

#endif
