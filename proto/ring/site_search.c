/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thousand processes of one program must cost about what one does. So a list
 * is read and judged once for each way in which the masks and rules can treat a
 * process, and the outcome is remembered by a hash. The daemon searches anew
 * for each page, in its event loop, so a site outside the page is never copied.
 */
#include "proto/ring/site_search.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel/core/class_name.h"
#include "kernel/core/mask.h"
#include "kernel/core/path_glob.h"
#include "kernel/core/record.h"
#include "kernel/core/site_list.h"
#include "proto/format/frame.h"

#define NOTES_MAX 16
/* What a look-up counts as, so that tiny items cannot prolong a search. */
#define STEP_BYTES 64
/* A site takes at most this much of a message, besides its texts. */
#define SITE_FIXED_BYTES 32
#define TABLE_BYTES_MAX (16U << 20)
#define PLACES_MAX ((size_t)2 * KTR_SEARCH_SITES_MAX)

/* One site, as its list or table describes it. */
struct listed {
	char file[KTR_FILE_MAX + 1];
	uint32_t line;
	uint64_t classes; /* with no own class, 0 if chosen at run time */
	char own[KTR_CLASS_LIST_MAX + 1];
	struct ktr_slice format;
};

struct outcome {
	bool known, matched;
};

struct found {
	RB_ENTRY(found) node;
	Ktr__Pb__Site *site;
};

struct ktr_site_search {
	struct ktr_rule wanted;
	Ktr__Pb__SiteList *list;
	RB_HEAD(found_tree, found) page; /* has list->count sites */
	size_t page_bytes, most_bytes;
	const Ktr__Pb__Site *after; /* the page starts after it, or is NULL */
	const Ktr__Pb__Site *last;  /* of the page, once that is full */
	struct ktr_map places; /* the files and lines that packed lists have */
	struct ktr_map outcomes; /* of the objects that have been read */
	size_t bytes_left;
	bool out_of_memory;

	/* The source that is being read. */
	uint32_t source;
	struct ktr_mask mask;
	struct ktr_rules rules;
	uint32_t rule_places[KTR_RULES_MAX];
	struct ktr_class_list rule_names; /* the own classes that they name */
	uint64_t now_ns;

	/* The process that is being read, or in which a kernel is to run. */
	struct ktr_searched_process process;
	struct ktr_map_key treatment;
	bool counted;
};

static int place_compare(const char *file, uint32_t line,
			 const Ktr__Pb__Site *other)
{
	const int order = strcmp(file, other->file);

	return order != 0 ? order : (line > other->line) - (line < other->line);
}

static int site_compare(const Ktr__Pb__Site *one, const Ktr__Pb__Site *other)
{
	int order = place_compare(one->file, one->line, other);

	if (order == 0)
		order = strcmp(one->classes, other->classes);
	return order != 0 ? order : strcmp(one->format, other->format);
}

static int found_compare(const struct found *one, const struct found *other)
{
	return site_compare(one->site, other->site);
}

KTR_RB_GENERATE(found_tree, found, node, found_compare)

struct ktr_site_search *ktr_site_search_new(const struct ktr_rule *wanted,
					    const Ktr__Pb__Site *after,
					    size_t most_bytes)
{
	struct ktr_site_search *search = calloc(1, sizeof(*search));
	Ktr__Pb__SiteList *list = malloc(sizeof(*list));

	if (search == NULL || list == NULL) {
		free(search);
		free(list);
		return NULL;
	}
	ktr__pb__site_list__init(list);
	search->wanted = *wanted;
	search->list = list;
	search->after = after;
	search->most_bytes = most_bytes;
	search->places.record_bytes = 1;
	search->outcomes.record_bytes = sizeof(struct outcome);
	search->bytes_left = KTR_SEARCH_BYTES_MAX;
	return search;
}

void ktr_site_search_note(struct ktr_site_search *search, const char *text)
{
	Ktr__Pb__SiteList *list = search->list;

	for (size_t i = 0; i < list->n_notes; i++)
		if (strcmp(list->notes[i], text) == 0)
			return;
	if (list->notes == NULL)
		list->notes = calloc(NOTES_MAX, sizeof(char *));
	if (list->notes != NULL && list->n_notes < NOTES_MAX &&
	    (list->notes[list->n_notes] = strdup(text)) != NULL)
		list->n_notes++;
}

void ktr_site_search_enter(struct ktr_site_search *search,
			   const struct ktr_mask *mask,
			   const struct ktr_rules *rules, uint64_t now_ns)
{
	Ktr__Pb__SiteList *list = search->list;

	search->source++;
	search->mask = *mask;
	search->rules = *rules;
	search->now_ns = now_ns;
	search->process =
		(struct ktr_searched_process){ .pid = search->wanted.pid };
	search->counted = true;
	search->rule_names.bytes = 0;
	for (uint32_t i = 0; i < search->rules.count; i++) {
		const struct ktr_mask *classes = &rules->rules[i].classes;

		for (uint32_t n = 0; n < ktr_mask_count(classes); n++)
			ktr_class_list_add(&search->rule_names,
					   classes->names[n]);
		search->rule_places[i] =
			ktr_rule_report(&search->rules.rules[i], search->now_ns,
					&list->rules, &list->n_rules);
		search->out_of_memory |= search->rule_places[i] == 0;
	}
}

bool ktr_site_search_process(struct ktr_site_search *search,
			     const struct ktr_searched_process *process)
{
	struct ktr_map_key key = { { search->source } };

	for (uint32_t i = 0; i < search->rules.count; i++)
		if (search->rules.rules[i].pid == process->pid &&
		    process->born_ns <= search->rules.rules[i].made_ns)
			key = ktr_map_key_add(key, &i, sizeof(i));
	if (process->own_mask != NULL)
		key = ktr_map_key_add(key, process->own_mask,
				      sizeof(*process->own_mask));
	search->treatment = key;
	search->process = *process;
	search->counted = false;
	return search->wanted.pid == 0 || search->wanted.pid == process->pid;
}

/* False once the search has done as much as it may. */
static bool spend(struct ktr_site_search *search, size_t bytes)
{
	if (bytes <= search->bytes_left) {
		search->bytes_left -= bytes;
		return true;
	}
	ktr_site_search_note(search,
			     "the programs' lists of sites are too long "
			     "to read at once, and some are left out; "
			     "give --pid");
	return false;
}

static void count_process(struct ktr_site_search *search, bool matched)
{
	search->list->processes += matched && !search->counted;
	search->counted |= matched;
}

static struct ktr_slice slice_of(const char *string)
{
	return (struct ktr_slice){ string, strlen(string) };
}

static bool is_any_class(const struct listed *site)
{
	return site->classes == 0 && site->own[0] == '\0';
}

/* True if a call at this file and line may be wanted, and on the page. */
static bool wants_place(const struct ktr_site_search *search,
			const struct listed *site)
{
	const struct ktr_rule *wanted = &search->wanted;

	return (wanted->line == 0 || wanted->line == site->line) &&
	       (search->after == NULL ||
		place_compare(site->file, site->line, search->after) >= 0) &&
	       (search->last == NULL ||
		place_compare(site->file, site->line, search->last) <= 0) &&
	       (wanted->file[0] == '\0' ||
		ktr_path_matches(wanted->file, strlen(wanted->file), site->file,
				 strlen(site->file)));
}

/* A call of any class is no sign that a class exists, unless its file is named.
 */
static bool wants_class(const struct ktr_rule *wanted,
			const struct listed *site)
{
	return is_any_class(site)
		       ? wanted->file[0] != '\0' ||
				 ktr_mask_is_all(&wanted->classes)
		       : ktr_mask_takes(&wanted->classes, site->classes,
					slice_of(site->own));
}

static const struct ktr_mask *mask_of(const struct ktr_site_search *search)
{
	return search->process.own_mask != NULL ? search->process.own_mask
						: &search->mask;
}

/* True if a call whose class is chosen at run time may record or not. */
static bool depends_on_class(const struct ktr_site_search *search,
			     struct ktr_site_verdict verdict)
{
	const struct ktr_mask *mask = mask_of(search);

	return !ktr_mask_is_all(verdict.rule != NULL ? &verdict.rule->classes
						     : mask) &&
	       (verdict.on || ktr_mask_gate(mask) != 0);
}

/* Of a call with several own classes, the first that records decides. */
static struct ktr_site_verdict judge(const struct ktr_site_search *search,
				     const struct listed *site)
{
	const struct ktr_searched_process *process = &search->process;
	const struct ktr_mask *mask = mask_of(search);
	struct ktr_rule_subject subject = {
		.classes = is_any_class(site) ? KTR_ALL
			   : site->own[0] != '\0'
				   ? site->classes & ~KTR_MASK_OWN
				   : site->classes,
		.file = site->file,
		.line = site->line,
		.pid = process->pid,
		.born_ns = process->born_ns,
	};
	struct ktr_slice rest = slice_of(site->own), name;
	struct ktr_site_verdict verdict = { 0 };
	char own_name[KTR_CLASS_NAME_BYTES];

	if (is_any_class(site))
		rest = (struct ktr_slice){ search->rule_names.text,
					   search->rule_names.bytes };
	if (subject.classes != 0)
		verdict = ktr_rules_decide(&search->rules, mask, &subject,
					   search->now_ns);
	subject.classes = KTR_MASK_OWN;
	subject.own_name = own_name;
	while (!verdict.on && ktr_class_list_next(&rest, &name)) {
		(void)snprintf(own_name, sizeof(own_name), "%.*s",
			       (int)name.bytes, name.at);
		verdict = ktr_rules_decide(&search->rules, mask, &subject,
					   search->now_ns);
	}
	return verdict;
}

static struct ktr_map_key place_key(const struct listed *site)
{
	return ktr_map_key_add((struct ktr_map_key){ { site->line } },
			       site->file, strlen(site->file));
}

static size_t site_bytes(const Ktr__Pb__Site *site)
{
	return SITE_FIXED_BYTES + strlen(site->file) + strlen(site->classes) +
	       strlen(site->format);
}

/* Returns the page's entry for the site, or NULL if it cannot have one. */
static Ktr__Pb__Site *page_get(struct ktr_site_search *search,
			       const struct listed *site, bool *is_new)
{
	char buffer[KTR_MASK_TEXT_BYTES], format[KTR_FORMAT_MAX + 1];
	struct ktr_text classes = ktr_text_over(buffer, sizeof(buffer));
	Ktr__Pb__Site message = KTR__PB__SITE__INIT;
	struct found key = { .site = &message }, *found;

	if (is_any_class(site))
		ktr_text_add_string(&classes, "all");
	else
		ktr_classes_print(site->classes, slice_of(site->own), &classes);
	(void)snprintf(format, sizeof(format), "%.*s", (int)site->format.bytes,
		       site->format.at);
	message.file = (char *)site->file;
	message.line = site->line;
	message.classes = (char *)ktr_text_string(&classes);
	message.format = format;
	if ((search->after != NULL &&
	     site_compare(&message, search->after) <= 0) ||
	    (search->last != NULL && site_compare(&message, search->last) > 0))
		return NULL;
	found = RB_FIND(found_tree, &search->page, &key);
	*is_new = found == NULL;
	if (found != NULL)
		return found->site;
	if (search->list->count == KTR_SEARCH_SITES_MAX) {
		ktr_site_search_note(
			search, "more than 200,000 sites match, and the "
				"rest are left out; give --site or --class");
		return NULL;
	}
	found = calloc(1, sizeof(*found));
	if (found == NULL ||
	    (found->site = ktr_message_copy(&message.base)) == NULL) {
		search->out_of_memory = true;
		free(found);
		return NULL;
	}
	search->list->count++;
	search->page_bytes += site_bytes(found->site);
	RB_INSERT(found_tree, &search->page, found);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the tree has it now. */
	return found->site;
}

/* Takes the page's last site off it, for the caller to free. */
static Ktr__Pb__Site *page_pop(struct ktr_site_search *search)
{
	struct found *found = RB_MAX(found_tree, &search->page);
	Ktr__Pb__Site *site = found->site;

	RB_REMOVE(found_tree, &search->page, found);
	free(found);
	search->page_bytes -= site_bytes(site);
	return site;
}

/* Leaves the last sites to later pages, but keeps at least one. */
static void page_trim(struct ktr_site_search *search)
{
	while (search->page_bytes > search->most_bytes &&
	       search->list->count > 1) {
		ktr_message_free(page_pop(search));
		search->list->count--;
		search->list->more = true;
		search->last = RB_MAX(found_tree, &search->page)->site;
	}
}

/*
 * Takes a site at a wanted place. It is shown as on, with the reason, if any
 * process records it.
 */
static bool add_site(struct ktr_site_search *search, const struct listed *site)
{
	struct ktr_site_verdict verdict;
	Ktr__Pb__Site *shown;
	bool is_new;

	if (!wants_class(&search->wanted, site))
		return false;
	shown = page_get(search, site, &is_new);
	if (shown == NULL)
		return true;
	verdict = judge(search, site);
	if (is_any_class(site) && depends_on_class(search, verdict)) {
		verdict.on = true;
		shown->partly = true;
	}
	shown->partly |= !is_new && verdict.on != shown->enabled;
	if (is_new || (verdict.on && !shown->enabled)) {
		shown->enabled = verdict.on;
		shown->rule = verdict.rule != NULL
				      ? search->rule_places[verdict.rule -
							    search->rules.rules]
				      : 0;
		shown->own_mask = search->process.own_mask != NULL;
	}
	page_trim(search);
	return true;
}

static void set_text(char *to, size_t capacity, struct ktr_slice text)
{
	const size_t bytes = text.bytes < capacity ? text.bytes : capacity - 1;

	if (bytes > 0)
		memcpy(to, text.at, bytes);
	to[bytes] = '\0';
}

static void set_classes(struct listed *site, struct ktr_slice text)
{
	struct ktr_class_list list = { 0 };
	char name[KTR_CLASS_NAME_BYTES];

	memcpy(&site->classes, text.at, sizeof(site->classes));
	ktr_slice_skip(&text, sizeof(site->classes));
	set_text(name, sizeof(name), text);
	if (name[0] != '\0') {
		ktr_class_list_add(&list, name);
		site->classes |= KTR_MASK_OWN;
	}
	set_text(site->own, sizeof(site->own),
		 (struct ktr_slice){ list.text, list.bytes });
}

static bool add_listed(struct ktr_site_search *search,
		       const struct listed *site, bool loaded)
{
	if (!wants_place(search, site))
		return false;
	if (search->places.count < PLACES_MAX)
		(void)ktr_map_get(&search->places, place_key(site));
	return loaded && add_site(search, site);
}

/* Returns true if a site matched. Unless they are `loaded`, none does. */
static bool read_packed(struct ktr_site_search *search, struct ktr_slice rest,
			bool loaded)
{
	struct listed site = { .line = 0 };
	struct ktr_list_item item;
	bool matched = false;

	while (rest.bytes >= sizeof(item)) {
		struct ktr_slice text = { .at = rest.at + sizeof(item) };

		if (!spend(search, STEP_BYTES))
			return matched;
		memcpy(&item, rest.at, sizeof(item));
		text.bytes = item.text_bytes;
		if (text.bytes > rest.bytes - sizeof(item))
			break;
		if (item.kind == KTR_ITEM_FILE) {
			set_text(site.file, sizeof(site.file), text);
		} else if (item.kind == KTR_ITEM_CLASSES &&
			   text.bytes >= sizeof(site.classes)) {
			set_classes(&site, text);
		} else if (item.kind == KTR_ITEM_SITE) {
			site.line = item.line;
			site.format = text;
			matched |= add_listed(search, &site, loaded);
		} else {
			break;
		}
		ktr_slice_skip(&rest, sizeof(item) + text.bytes);
	}
	if (rest.bytes > 0)
		ktr_site_search_note(search, "a list of sites is damaged, and "
					     "only its start is shown");
	return matched;
}

void ktr_site_search_add_packed(struct ktr_site_search *search,
				const void *packed, size_t bytes)
{
	count_process(
		search,
		read_packed(search, (struct ktr_slice){ packed, bytes }, true));
}

/* Returns the bytes that could be read, in memory that the caller frees. */
static struct ktr_slice fetch(struct ktr_site_search *search, int fd,
			      uint64_t offset, size_t bytes)
{
	struct ktr_slice data = { 0 };
	ssize_t got = 1;

	if (!spend(search, bytes))
		return data;
	data.at = malloc(bytes + 1);
	search->out_of_memory |= data.at == NULL;
	while (data.at != NULL && offset <= INT64_MAX / 2 &&
	       data.bytes < bytes && got > 0) {
		got = pread(fd, (char *)data.at + data.bytes,
			    bytes - data.bytes, (off_t)(offset + data.bytes));
		data.bytes += got > 0 ? (size_t)got : 0;
	}
	return data;
}

void ktr_site_search_add_object(struct ktr_site_search *search,
				struct ktr_map_key identity, bool loaded,
				int fd, uint64_t offset, size_t bytes)
{
	struct outcome *outcome;

	if (!spend(search, STEP_BYTES))
		return;
	if (loaded)
		identity = ktr_map_key_add(identity, &search->treatment,
					   sizeof(search->treatment));
	outcome = ktr_map_get(&search->outcomes, identity);
	if (outcome != NULL && !outcome->known) {
		const struct ktr_slice packed =
			fetch(search, fd, offset, bytes);

		*outcome = (struct outcome){ true, read_packed(search, packed,
							       loaded) };
		free((void *)packed.at);
	}
	count_process(search, outcome != NULL && outcome->matched);
}

/* An entry that is still being written ends the table. */
void ktr_site_search_add_fired(struct ktr_site_search *search, int fd)
{
	size_t at = KTR_SITE_FIRST * sizeof(uint64_t);
	struct ktr_site_info info;
	struct ktr_image header;
	struct ktr_slice table;
	struct listed site;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    header.sites_used <= at || header.sites_used > TABLE_BYTES_MAX)
		return;
	table = fetch(search, fd, header.sites_offset, header.sites_used);
	while (at < table.bytes && spend(search, STEP_BYTES) &&
	       ktr_site_parse(&info, table.at + at, table.bytes - at) &&
	       (info.classes != 0 || info.format_bytes != 0)) {
		at += (ktr_site_entry_bytes(&info) + 7) & ~(size_t)7;
		set_text(site.file, sizeof(site.file),
			 (struct ktr_slice){ info.file, info.file_bytes });
		site.line = info.line;
		if (info.type != KTR_ENTRY_SITE ||
		    !wants_place(search, &site) ||
		    ktr_map_find(&search->places, place_key(&site)) != NULL)
			continue;
		site.classes = info.classes;
		set_text(site.own, sizeof(site.own), info.own_classes);
		site.format =
			(struct ktr_slice){ info.format, info.format_bytes };
		count_process(search, add_site(search, &site));
	}
	free((void *)table.at);
}

Ktr__Pb__SiteList *ktr_site_search_end(struct ktr_site_search *search,
				       size_t most_sites)
{
	Ktr__Pb__SiteList *list = search->list;
	const size_t kept = list->count < most_sites ? list->count : most_sites;

	list->sites = calloc(kept + 1, sizeof(Ktr__Pb__Site *));
	list->n_sites = list->sites != NULL ? kept : 0;
	list->more |= kept < list->count;
	for (size_t i = list->count; i-- > 0;)
		if (i < list->n_sites)
			list->sites[i] = page_pop(search);
		else
			ktr_message_free(page_pop(search));
	if (list->sites == NULL || search->out_of_memory) {
		ktr_message_free(list);
		list = NULL;
	}
	ktr_map_clear(&search->places);
	ktr_map_clear(&search->outcomes);
	free(search);
	return list;
}
