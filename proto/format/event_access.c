/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names the values of a site, and compares and hashes sites by what they hold.
 * Names from a format are never stored, so every file has them.
 */
#include "proto/format/event_access.h"

#include <string.h>

#include <xxhash.h>

#include "kernel/core/class_name.h"
#include "kernel/core/format_spec.h"

#define GRAPH_START "KTRGRAPH "
#define GRAPH_ATTRIBUTES "attributes"

/* Takes the next name of a note, which is empty if the value has none. */
static struct ktr_slice next_name(struct ktr_slice *names)
{
	struct ktr_slice name = *names;
	const char *comma =
		name.bytes > 0 ? memchr(name.at, ',', name.bytes) : NULL;

	if (comma == NULL) {
		names->bytes = 0;
		return name;
	}
	name.bytes = (size_t)(comma - name.at);
	*names = (struct ktr_slice){ comma + 1, names->bytes - name.bytes - 1 };
	return name;
}

static bool same(struct ktr_slice a, struct ktr_slice b)
{
	return a.bytes == b.bytes &&
	       (a.bytes == 0 || memcmp(a.at, b.at, a.bytes) == 0);
}

unsigned int ktr_value_names_find(const struct ktr_value_names *names,
				  struct ktr_slice name)
{
	for (unsigned int arg = 0; arg < names->count; arg++)
		if (same(names->of[arg], name))
			return arg;
	return KTR_VALUES_MAX;
}

/* Takes the text's last byte, if it is one of these. */
static bool take_last(struct ktr_slice *text, const char *bytes)
{
	if (text->bytes == 0 || text->at[text->bytes - 1] == '\0' ||
	    strchr(bytes, text->at[text->bytes - 1]) == NULL)
		return false;
	text->bytes--;
	return true;
}

/* The name that the text before a conversion ends with, which may be empty. */
static struct ktr_slice name_before(struct ktr_slice text)
{
	const struct ktr_slice none = { text.at, 0 };
	struct ktr_slice name;

	if (take_last(&text, "xX") && !take_last(&text, "0"))
		return none;
	take_last(&text, "\"'`<[(");
	while (take_last(&text, " \t"))
		continue;
	if (!take_last(&text, "=:"))
		return none;
	while (take_last(&text, " \t"))
		continue;
	name = (struct ktr_slice){ text.at + text.bytes, 0 };
	while (name.at > text.at && ktr_is_name_byte(name.at[-1]))
		name = (struct ktr_slice){ name.at - 1, name.bytes + 1 };
	/* The end of a word that is not ASCII is no name. */
	if (name.at > text.at && (unsigned char)name.at[-1] > 0x7f)
		return none;
	return ktr_is_name(name) ? name : none;
}

/*
 * A name that is used twice stays with its first value. In a graph macro's
 * message, the caller's attributes come before the macro's own id and datum.
 */
static void name_by_format(const struct ktr_site_info *site,
			   enum ktr_dialect dialect,
			   struct ktr_value_names *names)
{
	const struct ktr_slice attributes = { GRAPH_ATTRIBUTES,
					      strlen(GRAPH_ATTRIBUTES) };
	struct ktr_spec_cursor cursor = {
		.at = site->format,
		.end = site->format + site->format_bytes,
		.dialect = dialect,
	};
	const bool graph =
		site->format_bytes > strlen(GRAPH_START) &&
		memcmp(site->format, GRAPH_START, strlen(GRAPH_START)) == 0;
	const unsigned int macro_values = graph ? 2 : 0;

	while (cursor.at < cursor.end) {
		const char *const start = cursor.at;
		struct ktr_slice name;
		struct ktr_spec spec;
		unsigned int earlier;

		cursor.at = memchr(start, '%', (size_t)(cursor.end - start));
		if (cursor.at == NULL)
			return;
		name = name_before((struct ktr_slice){
			start, (size_t)(cursor.at - start) });
		ktr_spec_parse(&cursor, &spec);
		if (name.bytes == 0 || spec.arg >= site->nargs ||
		    spec.type == KTR_SPEC_COUNT ||
		    names->of[spec.arg].bytes > 0 ||
		    (graph && same(name, attributes)))
			continue;
		earlier = ktr_value_names_find(names, name);
		if (earlier < macro_values)
			names->of[earlier].bytes = 0;
		else if (earlier != KTR_VALUES_MAX)
			continue;
		names->of[spec.arg] = name;
	}
}

void ktr_site_name_values(const struct ktr_site_info *site,
			  enum ktr_writer writer, struct ktr_value_names *names)
{
	struct ktr_slice note = { site->names_bytes > 0 ? site->names : "",
				  site->names_bytes };

	names->count = site->nargs;
	for (unsigned int arg = 0; arg < site->nargs; arg++)
		names->of[arg] = next_name(&note);
	if (site->nargs == 0)
		return;
	if (site->names_bytes == 0)
		name_by_format(site, ktr_writer_kind(writer)->dialect, names);
	/* A stack is shown apart from the values. */
	if (site->kinds[site->nargs - 1] == KTR_KIND_STACK)
		names->of[site->nargs - 1].bytes = 0;
}

/* Printers copy names without escaping them, so each byte is checked here. */
bool ktr_site_take_note(struct ktr_site_info *site, uint64_t type,
			const char *text, size_t bytes)
{
	if (type == KTR_NOTE_CLASSES) {
		site->own_classes = (struct ktr_slice){ text, bytes };
		return ktr_class_list_is_valid(site->own_classes);
	}
	if (type != KTR_NOTE_NAMES)
		return true;
	if (bytes > KTR_NAMES_MAX)
		return false;
	for (size_t i = 0; i < bytes; i++)
		if (text[i] != ',' && !ktr_is_name_byte(text[i]))
			return false;
	site->names = text;
	site->names_bytes = (uint32_t)bytes;
	return true;
}

size_t ktr_site_text_bytes(const struct ktr_site_info *site)
{
	return (size_t)site->file_bytes + site->format_bytes +
	       site->names_bytes + site->own_classes.bytes;
}

/* Copies a text to *to, advances that, and returns where the copy is. */
static const char *copy_text(char **to, const char *text, size_t bytes)
{
	const char *start = *to;

	if (bytes > 0)
		*to = mempcpy(*to, text, bytes);
	return start;
}

char *ktr_site_copy(struct ktr_site_info *copy,
		    const struct ktr_site_info *site, char *texts)
{
	*copy = *site;
	copy->file = copy_text(&texts, site->file, site->file_bytes);
	copy->format = copy_text(&texts, site->format, site->format_bytes);
	copy->names = copy_text(&texts, site->names, site->names_bytes);
	copy->own_classes.at = copy_text(&texts, site->own_classes.at,
					 site->own_classes.bytes);
	return texts;
}

bool ktr_site_is_tracepoint(const struct ktr_site_info *site)
{
	return site->line == 0 &&
	       memchr(site->file, ':', site->file_bytes) != NULL;
}

bool ktr_site_equal(const struct ktr_site_info *a,
		    const struct ktr_site_info *b)
{
	return a->classes == b->classes && a->line == b->line &&
	       a->nargs == b->nargs && a->file_bytes == b->file_bytes &&
	       a->format_bytes == b->format_bytes &&
	       same(ktr_site_note(a, KTR_NOTE_NAMES),
		    ktr_site_note(b, KTR_NOTE_NAMES)) &&
	       same(a->own_classes, b->own_classes) &&
	       memcmp(a->kinds, b->kinds, a->nargs) == 0 &&
	       memcmp(a->file, b->file, a->file_bytes) == 0 &&
	       memcmp(a->format, b->format, a->format_bytes) == 0;
}

uint64_t ktr_site_hash(const struct ktr_site_info *site)
{
	uint64_t place = XXH3_64bits_withSeed(
		site->file, site->file_bytes,
		site->line ^ site->classes * 0x9e3779b97f4a7c15);

	if (site->own_classes.bytes > 0)
		place = XXH3_64bits_withSeed(site->own_classes.at,
					     site->own_classes.bytes, place);
	return XXH3_64bits_withSeed(site->format, site->format_bytes, place);
}
