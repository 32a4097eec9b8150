/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A heading chooses the section, and adds the forward, source, trigger or grant
 * that it names. Each key then goes to the reader of that section. A wrong key
 * is answered with the nearest right one, or with the section where it belongs.
 */
#include "daemon/config/config_file.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/config/inifile.h"
#include "daemon/config/option.h"
#include "daemon/config/option_value.h"
#include "proto/filter/filter.h"
#include "proto/format/origin_globs.h"
#include "proto/net/role.h"
#include "proto/util/value.h"

/* The file starts in SECTION_MAIN, and any heading moves to its own section. */
enum section {
	SECTION_MAIN,
	SECTION_STORE,
	SECTION_FORWARD,
	SECTION_SOURCE,
	SECTION_TRIGGER,
	SECTION_PEER,
	SECTION_USER,
};

struct file_parser {
	struct config *config;
	enum section section;
	size_t item; /* the forward or source that the section is about */
};

static const char *const filter_keys[] = { "class",	  "cpu",  "host",
					   "pid",	  "tid",  "comm",
					   "site",	  "grep", "where",
					   "ignore-case", NULL };

static void guess_among(struct ktr_guess *guess, const char *const *names)
{
	while (*names != NULL)
		ktr_guess_try(guess, *names++);
}

/*
 * Handles [forward ADDRESS] and [source ADDRESS], which add to a list just as
 * the option does.
 */
static int read_item_section(struct file_parser *parser, enum option_id id,
			     const char *argument, int line,
			     struct ktr_error *error)
{
	const struct config_list *list = option_list(parser->config, id);
	const int status =
		option_set(parser->config, id, argument, line, error);

	if (status != 0)
		return status;
	parser->section =
		id == OPTION_FORWARD ? SECTION_FORWARD : SECTION_SOURCE;
	for (parser->item = 0; parser->item < list->count; parser->item++)
		if (list->items[parser->item].line == line)
			return 0;
	return ktr_fail(error, -EINVAL, "the heading needs an address");
}

static int refuse_section(const char *kind, const char *argument,
			  struct ktr_error *error)
{
	static const char *const kinds[] = { "ktrd",   "store",	  "forward",
					     "source", "trigger", "peer",
					     "user",   NULL };
	struct ktr_guess guess = ktr_guess_at(kind, strlen(kind));

	guess_among(&guess, kinds);
	if (guess.distance == 0)
		guess.best = NULL;
	return ktr_fail(error, -EINVAL,
			"unknown section [%.60s%s%.60s]%s; there are [ktrd], "
			"[store], [forward ADDRESS], [source nats://ADDRESS], "
			"[trigger NAME], [peer NAME] and [user NAME]",
			kind, *argument != '\0' ? " " : "", argument,
			ktr_guess_hint(&guess, "").text);
}

static int read_grant_section(struct file_parser *parser, enum section section,
			      const char *name, int line,
			      struct ktr_error *error)
{
	struct config *config = parser->config;
	struct config_grant *grant;
	const struct passwd *user;

	if (config->grant_count == CONFIG_GRANTS_MAX)
		return ktr_fail(error, -E2BIG,
				"there can be at most %d peers and users; "
				"match several names with a glob",
				CONFIG_GRANTS_MAX);
	grant = realloc(config->grants,
			(config->grant_count + 1) * sizeof(*grant));
	if (grant == NULL)
		return ktr_fail_memory(error);
	config->grants = grant;
	grant += config->grant_count++;
	*grant = (struct config_grant){ .line = line };
	parser->section = section;
	if (section == SECTION_PEER) {
		grant->name = strdup(name);
		return grant->name != NULL ? 0 : ktr_fail_memory(error);
	}
	user = getpwnam(name);
	if (user == NULL)
		return ktr_fail(error, -ENOENT, "there is no user '%.60s'",
				name);
	grant->uid = user->pw_uid;
	return 0;
}

static int read_section_cb(void *context, const char *kind,
			   const char *argument, unsigned int line,
			   struct ktr_error *error)
{
	struct file_parser *parser = context;
	const bool bare = argument[0] == '\0';

	if (bare && strcmp(kind, "ktrd") == 0) {
		parser->section = SECTION_MAIN;
		return 0;
	}
	if (bare && strcmp(kind, "store") == 0) {
		parser->section = SECTION_STORE;
		return 0;
	}
	if (!bare && strcmp(kind, "forward") == 0)
		return read_item_section(parser, OPTION_FORWARD, argument,
					 (int)line, error);
	if (!bare && strcmp(kind, "source") == 0)
		return read_item_section(parser, OPTION_SOURCE, argument,
					 (int)line, error);
	if (!bare && strcmp(kind, "trigger") == 0) {
		parser->section = SECTION_TRIGGER;
		return triggers_add(&parser->config->triggers, argument,
				    (int)line, error);
	}
	if (!bare && strcmp(kind, "peer") == 0)
		return read_grant_section(parser, SECTION_PEER, argument,
					  (int)line, error);
	if (!bare && strcmp(kind, "user") == 0)
		return read_grant_section(parser, SECTION_USER, argument,
					  (int)line, error);
	return refuse_section(kind, argument, error);
}

static int read_option(struct config *config, const char *key,
		       const char *value, int line, struct ktr_error *error)
{
	const int id = option_find(key, strlen(key));

	if (id < 0 && ktr_filter_is_key(key))
		return ktr_fail(error, -EINVAL,
				"a filter belongs under [store], [forward "
				"ADDRESS] or [trigger NAME]");
	if (id < 0) {
		struct ktr_guess guess = ktr_guess_at(key, strlen(key));

		option_guess(&guess);
		return ktr_fail(error, -EINVAL,
				"unknown key%s; the keys are the options of "
				"ktrd --help",
				ktr_guess_hint(&guess, "").text);
	}
	if (option_table[id].flags & OPTION_FLAG_ONLY)
		return ktr_fail(error, -EINVAL,
				"this is only for the command line");
	if (config->lines[id] > 0 && !(option_table[id].flags & OPTION_REPEATS))
		return ktr_fail(error, -EINVAL,
				"already set on line %d; keep only one",
				config->lines[id]);
	return option_set(config, id, value, line, error);
}

/*
 * Explains a key that the section does not take. The section takes `keys`, and
 * the keys of a filter too if `filters` is true.
 */
static int misplaced_key(const char *key, const char *const *keys, bool filters,
			 struct ktr_error *error)
{
	struct ktr_guess guess = ktr_guess_at(key, strlen(key));
	char buffer[160];
	struct ktr_text expected = ktr_text_over(buffer, sizeof(buffer));

	guess_among(&guess, keys);
	if (filters) {
		guess_among(&guess, filter_keys);
		ktr_text_add_string(
			&expected,
			"a filter (class, cpu, host, pid, tid, comm, site, "
			"grep, where, ignore-case)");
	}
	for (; *keys != NULL; keys++) {
		if (expected.length > 0)
			ktr_text_add_string(&expected,
					    keys[1] != NULL ? ", " : " and ");
		ktr_text_add_string(&expected, *keys);
	}
	if (option_find(key, strlen(key)) >= 0)
		return ktr_fail(error, -EINVAL,
				"this section takes %s; move the key above the "
				"first heading, or under [ktrd]",
				ktr_text_string(&expected));
	return ktr_fail(error, -EINVAL, "unknown key%s; this section takes %s",
			ktr_guess_hint(&guess, "").text,
			ktr_text_string(&expected));
}

static int read_filter(struct ktr_filter **filter, const char *key,
		       const char *value, const char *const *other_keys,
		       struct ktr_error *error)
{
	return ktr_filter_is_key(key)
		       ? ktr_filter_add(filter, key, value, error)
		       : misplaced_key(key, other_keys, true, error);
}

static int read_forward(struct config_item *forward, const char *key,
			const char *value, struct ktr_error *error)
{
	static const char *const tls_keys[] = { "send", NULL };
	static const char *const nats_keys[] = { "send",       "replicas",
						 "shards",     "stream-size",
						 "stream-age", "linger",
						 NULL };
	struct ktr_nats_layout *layout = &forward->layout;

	if (strcmp(key, "send") == 0) {
		forward->windows = strcasecmp(value, "windows") == 0;
		return forward->windows || strcasecmp(value, "all") == 0
			       ? 0
			       : ktr_fail(error, -EINVAL,
					  "'%.60s' is neither all nor windows",
					  value);
	}
	if (!forward->nats)
		return read_filter(&forward->filter, key, value, tls_keys,
				   error);
	if (strcmp(key, "replicas") == 0)
		return ktr_count_parse(value, KTR_NATS_REPLICAS_MAX,
				       &layout->replicas, error);
	if (strcmp(key, "shards") == 0)
		return ktr_count_parse(value, KTR_NATS_SHARDS_MAX,
				       &layout->shards, error);
	if (strcmp(key, "stream-size") == 0)
		return option_parse_store_size(&layout->max_bytes, value,
					       error);
	if (strcmp(key, "stream-age") == 0)
		return ktr_duration_parse(value, &layout->max_ns, error);
	if (strcmp(key, "linger") == 0)
		return ktr_duration_parse_upto(
			value, KTR_NATS_LINGER_MAX_MS * KTR_NS_PER_MS,
			&layout->linger_ns, error);
	return read_filter(&forward->filter, key, value, nats_keys, error);
}

static int read_source(struct config_item *source, const char *key,
		       const char *value, struct ktr_error *error)
{
	if (!source->nats)
		return ktr_fail(error, -EINVAL,
				"only a nats:// source takes keys");
	if (strcmp(key, "host") != 0)
		return misplaced_key(key, (const char *const[]){ "host", NULL },
				     false, error);
	return ktr_filter_add(&source->filter, key, value, error);
}

static int read_trigger(struct trigger *trigger, const char *key,
			const char *value, struct ktr_error *error)
{
	const int status = trigger_set(trigger, key, value, error);

	return status != -ENOENT ? status
				 : read_filter(&trigger->filter, key, value,
					       trigger_keys, error);
}

/* Appends to a list of globs, so that its key may be repeated. */
static int append_globs(char **globs, const char *value,
			struct ktr_error *error)
{
	char *longer;

	if (asprintf(&longer, "%s,%s", *globs != NULL ? *globs : "", value) < 0)
		return ktr_fail_memory(error);
	free(*globs);
	*globs = longer;
	return 0;
}

static int read_origins(struct config_grant *grant, const char *value,
			struct ktr_error *error)
{
	if (value[0] == '\0')
		return ktr_fail(error, -EINVAL,
				"the value is empty; list host names or globs");
	return append_globs(&grant->origins, value, error);
}

/* A peer that no section limits sees every host, so mistakes are refused. */
static int read_hosts(struct config_grant *grant, const char *value,
		      struct ktr_error *error)
{
	if (grant->name != NULL && strchr(grant->name, ',') != NULL)
		return ktr_fail(error, -EINVAL,
				"[peer %.60s] is one name, not a list; give "
				"each peer a section, or write ? for a comma "
				"in a name",
				grant->name);
	if (strcasecmp(value, "none") == 0)
		return append_globs(&grant->hosts, "", error);
	return ktr_origin_globs_check(value, error) != 0
		       ? -EINVAL
		       : append_globs(&grant->hosts, value, error);
}

static int read_grant(struct config_grant *grant, const char *key,
		      const char *value, struct ktr_error *error)
{
	const bool peer = grant->name != NULL;
	int status;

	if (peer && (strcmp(key, "origins") == 0 || strcmp(key, "origin") == 0))
		return read_origins(grant, value, error);
	if (strcmp(key, "hosts") == 0 || strcmp(key, "host") == 0)
		return read_hosts(grant, value, error);
	if (strcmp(key, "role") != 0 && strcmp(key, "roles") != 0)
		return misplaced_key(
			key,
			(const char *const[]){ "role", "hosts",
					       peer ? "origins" : NULL, NULL },
			false, error);
	status = ktr_roles_parse(&grant->roles, value, error);
	if (status == 0 && !peer &&
	    grant->roles & ~(KTR_ROLE_READER | KTR_ROLE_ADMIN))
		return ktr_fail(error, -EINVAL,
				"a local user can be a reader or an admin");
	return status;
}

static int read_key_cb(void *context, const char *key, const char *value,
		       unsigned int line, struct ktr_error *error)
{
	const struct file_parser *parser = context;
	struct config *config = parser->config;
	int status;

	if (parser->section == SECTION_MAIN)
		status = read_option(config, key, value, (int)line, error);
	else if (parser->section == SECTION_STORE)
		status = read_filter(&config->store_filter, key, value,
				     (const char *const[]){ NULL }, error);
	else if (parser->section == SECTION_FORWARD)
		status = read_forward(&config->forwards.items[parser->item],
				      key, value, error);
	else if (parser->section == SECTION_SOURCE)
		status = read_source(&config->sources.items[parser->item], key,
				     value, error);
	else if (parser->section == SECTION_TRIGGER)
		status = read_trigger(
			&config->triggers.list[config->triggers.count - 1], key,
			value, error);
	else
		status = read_grant(&config->grants[config->grant_count - 1],
				    key, value, error);
	return status == 0
		       ? 0
		       : ktr_fail(error, status, "%.60s: %s", key, error->text);
}

/* Runs after the last line, because sections may come in any order. */
static int check_triggers(struct config *config, struct ktr_error *error)
{
	for (size_t i = 0; i < config->triggers.count; i++) {
		struct trigger *trigger = &config->triggers.list[i];

		if (trigger_complete(trigger, error) != 0)
			return ktr_fail(error, -EINVAL, "%s:%d: %s",
					config->file, trigger->line,
					error->text);
	}
	for (size_t i = 0;
	     config->triggers.count == 0 && i < config->forwards.count; i++)
		if (config->forwards.items[i].windows)
			return ktr_fail(error, -EINVAL,
					"%s:%d: send = windows would send "
					"nothing; add a [trigger NAME] section",
					config->file,
					config->forwards.items[i].line);
	return 0;
}

int config_read_file(struct config *config, struct ktr_error *error)
{
	struct file_parser parser = { .config = config };
	const struct inifile_handler handler = { read_section_cb, read_key_cb,
						 &parser };
	const int status = inifile_read(config->file, &handler, error);

	return status != 0 ? status : check_triggers(config, error);
}
