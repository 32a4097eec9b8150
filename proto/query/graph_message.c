/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The message is formatted as "show" prints it, and then split in place by
 * writing NULs over its separators. Parsing the text, not the arguments, also
 * works for events imported from ktrdump's output, which have only text.
 */
#include "proto/query/graph_message.h"

#include <errno.h>
#include <stdlib.h>

#include "kernel/core/show.h"

#define GROUP "KTRGRAPH group:\""
#define ID "\", id:\""
#define TYPE "\", "
#define ATTRIBUTES ", attributes:"

bool ktr_graph_number(const char *text, int64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoll(text, &end, 10);
	return end > text && *end == '\0' && errno == 0 &&
	       (*text != '0' || text[1] == '\0');
}

static const char *unquoted(char *text)
{
	const size_t length = strlen(text);

	if (length < 2 || text[0] != '"' || text[length - 1] != '"')
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/*
 * Ends a value at the comma after it. Returns the text after that comma, or
 * NULL if there is none.
 */
static char *cut_value(char *value)
{
	char *comma = strstr(value, *value == '"' ? "\", " : ", ");

	if (comma == NULL)
		return NULL;
	comma += *comma == '"';
	*comma = '\0';
	return comma + 2;
}

static void read_attributes(struct graph *graph, char *rest)
{
	char *value;

	while (rest != NULL && (value = strchr(rest, ':')) != NULL) {
		struct graph_attribute *attribute =
			&graph->attributes[graph->attribute_count++];

		*value++ = '\0';
		value += strspn(value, " ");
		attribute->name = unquoted(rest + strspn(rest, " "));
		rest = graph->attribute_count < GRAPH_ATTRIBUTES_MAX
			       ? cut_value(value)
			       : NULL;
		attribute->value = unquoted(value);
	}
}

static enum graph_kind kind_of(struct graph *graph)
{
	static const char *const names[] = {
		[GRAPH_STATE] = "state", [GRAPH_COUNTER] = "counter",
		[GRAPH_POINT] = "point", [GRAPH_START] = "start",
		[GRAPH_STOP] = "stop",
	};
	enum graph_kind kind = GRAPH_STATE;

	while (kind < GRAPH_OTHER && strcmp(graph->type, names[kind]) != 0)
		kind++;
	return kind == GRAPH_COUNTER &&
			       !ktr_graph_number(graph->datum, &graph->count)
		       ? GRAPH_OTHER
		       : kind;
}

/* An id may hold quotes and commas, so its end is where a type follows. */
static char *find_type(char *id)
{
	for (char *end = id; (end = strstr(end, TYPE)) != NULL; end++) {
		const char *type = end + strlen(TYPE);

		if (type[strcspn(type, ":\",")] == ':')
			return end;
	}
	return NULL;
}

static void parse_fields(struct graph *graph)
{
	char *group = graph->text + strlen(GROUP);
	char *id = strstr(group, ID);
	char *type = id != NULL ? find_type(id + strlen(ID)) : NULL;
	char *datum = type != NULL ? strchr(type, ':') : NULL;
	char *attributes = datum != NULL ? strstr(datum, ATTRIBUTES) : NULL;

	if (attributes == NULL)
		return;
	*id = *type = *datum = *attributes = '\0';
	graph->group = group;
	graph->id = id + strlen(ID);
	graph->type = type + strlen(TYPE);
	graph->datum = unquoted(datum + 1);
	graph->kind = kind_of(graph);
	read_attributes(graph, attributes + strlen(ATTRIBUTES));
}

void ktr_graph_read(struct graph *graph, enum ktr_writer writer,
		    const struct ktr_event *event)
{
	struct ktr_text text = ktr_text_over(graph->text, sizeof(graph->text));

	graph->kind = GRAPH_NONE;
	graph->attribute_count = 0;
	ktr_show_message(&text, writer, event);
	/*
	 * Make room for the NUL. If the message is truncated, do not end it
	 * inside a UTF-8 character.
	 */
	while (text.length == text.capacity ||
	       (text.truncated && text.length > 0 &&
		(text.data[text.length - 1] & 0x80) != 0)) {
		text.truncated = true;
		text.length--;
	}
	if (strncmp(ktr_text_string(&text), GROUP, strlen(GROUP)) == 0)
		parse_fields(graph);
}
