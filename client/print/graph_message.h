/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives the exporters that draw timelines a view's items as graph messages. */
#ifndef KTR_CLIENT_PRINT_GRAPH_MESSAGE_H
#define KTR_CLIENT_PRINT_GRAPH_MESSAGE_H

#include "client/print/lines.h"
#include "proto/query/graph_message.h"

static inline void graph_read(struct graph *graph,
			      const struct ktr_view_item *item)
{
	ktr_graph_read(graph, item->stream->writer, item->event);
}

static inline bool graph_number(const char *text, int64_t *number)
{
	return ktr_graph_number(text, number);
}

/* Writes "lost 12 events (overwritten)" into `text`, as GRAPH_NONE. */
static inline void graph_read_gap(struct graph *graph,
				  const struct ktr_gap *gap)
{
	struct ktr_text text = ktr_text_over(graph->text, sizeof(graph->text));

	graph->kind = GRAPH_NONE;
	graph->attribute_count = 0;
	lines_add_loss(&text, gap);
	ktr_text_string(&text);
}

#endif
