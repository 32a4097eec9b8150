/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Collects what Perfetto shows of one slice or mark besides its name: its
 * categories, and its annotations, which it calls arguments.
 */
#ifndef KTR_CLIENT_PRINT_PERFETTO_ANNOTATIONS_H
#define KTR_CLIENT_PRINT_PERFETTO_ANNOTATIONS_H

#include "client/print/graph_message.h"
#include "kernel/core/mask.h"
#include "perfetto.pb-c.h"
#include "proto/format/event_access.h"

/* The four are the site, the CPU, and a graph macro's id and datum. */
#define ANNOTATIONS_MAX (4 + GRAPH_ATTRIBUTES_MAX + KTR_VALUES_MAX)

struct annotations {
	Ktr__Perfetto__Annotation items[ANNOTATIONS_MAX];
	Ktr__Perfetto__Annotation *list[ANNOTATIONS_MAX];
	size_t count;
	char *categories[2];
	char classes[KTR_CLASSES_TEXT_BYTES];
	/* The site, and the fields' names and texts with their marks. */
	char text[KTR_NAMES_MAX + (KTR_NAME_MAX + 16) * ANNOTATIONS_MAX +
		  KTR_ESCAPE_GROWTH * (KTR_FILE_MAX + KTR_EVENT_TEXT_MAX)];
};

/*
 * Gives `event` the item's classes and group as categories, and its site, CPU,
 * stack and fields as annotations. `graph` is the item's message. The event
 * then points into `annotations` and `graph`.
 */
void annotations_describe(struct annotations *annotations,
			  Ktr__Perfetto__Event *event,
			  const struct ktr_view_item *item,
			  const struct graph *graph);

/* Gives only the fields, which Perfetto adds to those of the slice's start. */
void annotations_describe_stop(struct annotations *annotations,
			       Ktr__Perfetto__Event *event,
			       const struct ktr_view_item *item,
			       const struct graph *graph);

#endif
