/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/config.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/inifile.h"
#include "daemon/option.h"
#include "proto/flow/place.h"
#include "proto/net/role.h"

enum section {
	SECTION_MAIN,
	SECTION_STORE,
	SECTION_FORWARD,
	SECTION_PEER,
	SECTION_USER,
};

struct reading {
	struct config *config;
	enum section section;
	size_t forward; /* the index of the one that the section is about */
};

struct config_item *config_find(const struct config_list *list,
				const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i].text, text) == 0)
			return &list->items[i];
	return NULL;
}

int config_blame(const struct config *config, enum option_id id, int line,
		 int code, struct ktr_error *error)
{
	const char *name = option_table[id].name;

	if (line > 0)
		return ktr_fail(error, code, "%s:%d: %s: %s", config->file,
				line, name, error->text);
	if (line == CONFIG_FLAG)
		return ktr_fail(error, code, "--%s: %s", name, error->text);
	return ktr_fail(error, code, "%s (this is the default; see --%s)",
			error->text, name);
}

static int read_forward_section(struct reading *reading, const char *argument,
				int line, struct ktr_error *error)
{
	const struct config_list *forwards = &reading->config->forwards;
	const int status = option_set(reading->config, OPTION_FORWARD, argument,
				      line, error);

	if (status != 0)
		return status;
	reading->section = SECTION_FORWARD;
	for (size_t i = 0; i < forwards->count; i++)
		if (forwards->items[i].line == line) {
			reading->forward = i;
			return 0;
		}
	return ktr_fail(error, -EINVAL, "the heading needs an address");
}

static int read_grant_section(struct reading *reading, enum section section,
			      const char *name, int line,
			      struct ktr_error *error)
{
	struct config *config = reading->config;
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
		return ktr_fail(error, -ENOMEM, "out of memory");
	config->grants = grant;
	grant += config->grant_count++;
	*grant = (struct config_grant){ .line = line };
	reading->section = section;
	if (section == SECTION_PEER) {
		grant->name = strdup(name);
		return grant->name != NULL
			       ? 0
			       : ktr_fail(error, -ENOMEM, "out of memory");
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
	struct reading *reading = context;
	const bool bare = argument[0] == '\0';

	if (bare && strcmp(kind, "ktrd") == 0) {
		reading->section = SECTION_MAIN;
		return 0;
	}
	if (bare && strcmp(kind, "store") == 0) {
		reading->section = SECTION_STORE;
		return 0;
	}
	if (!bare && strcmp(kind, "forward") == 0)
		return read_forward_section(reading, argument, (int)line,
					    error);
	if (!bare && strcmp(kind, "peer") == 0)
		return read_grant_section(reading, SECTION_PEER, argument,
					  (int)line, error);
	if (!bare && strcmp(kind, "user") == 0)
		return read_grant_section(reading, SECTION_USER, argument,
					  (int)line, error);
	return ktr_fail(
		error, -EINVAL,
		"unknown section [%.60s%s%.60s]; there are [ktrd], "
		"[store], [forward ADDRESS], [peer NAME] and [user NAME]",
		kind, bare ? "" : " ", argument);
}

static int read_option(struct config *config, const char *key,
		       const char *value, int line, struct ktr_error *error)
{
	const int id = option_find(key, strlen(key));

	if (id < 0 && ktr_filter_is_key(key))
		return ktr_fail(error, -EINVAL,
				"a filter belongs under [store] or "
				"[forward ADDRESS]");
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

static int misplaced_key(const char *key, const char *expected,
			 struct ktr_error *error)
{
	if (option_find(key, strlen(key)) >= 0)
		return ktr_fail(error, -EINVAL,
				"this section takes %s; move the key above the "
				"first heading, or under [ktrd]",
				expected);
	return ktr_fail(error, -EINVAL, "unknown key; this section takes %s",
			expected);
}

static int read_filter(struct ktr_filter **filter, const char *key,
		       const char *value, struct ktr_error *error)
{
	if (!ktr_filter_is_key(key))
		return misplaced_key(key,
				     "a filter (class, cpu, host, pid, site, "
				     "grep, where)",
				     error);
	return ktr_filter_add(filter, key, value, error);
}

static int read_origins(struct config_grant *grant, const char *value,
			struct ktr_error *error)
{
	char *origins;

	if (value[0] == '\0')
		return ktr_fail(error, -EINVAL,
				"the value is empty; list host names or globs");
	if (asprintf(&origins, "%s,%s",
		     grant->origins != NULL ? grant->origins : "", value) < 0)
		return ktr_fail(error, -ENOMEM, "out of memory");
	free(grant->origins);
	grant->origins = origins;
	return 0;
}

static int read_grant(struct config_grant *grant, const char *key,
		      const char *value, struct ktr_error *error)
{
	const bool peer = grant->name != NULL;
	int status;

	if (peer && (strcmp(key, "origins") == 0 || strcmp(key, "origin") == 0))
		return read_origins(grant, value, error);
	if (strcmp(key, "role") != 0 && strcmp(key, "roles") != 0)
		return misplaced_key(key, peer ? "role and origins" : "role",
				     error);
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
	const struct reading *reading = context;
	struct config *config = reading->config;
	int status;

	if (reading->section == SECTION_MAIN)
		status = read_option(config, key, value, (int)line, error);
	else if (reading->section == SECTION_STORE)
		status = read_filter(&config->store_filter, key, value, error);
	else if (reading->section == SECTION_FORWARD)
		status = read_filter(
			&config->forwards.items[reading->forward].filter, key,
			value, error);
	else
		status = read_grant(&config->grants[config->grant_count - 1],
				    key, value, error);
	return status == 0
		       ? 0
		       : ktr_fail(error, status, "%.60s: %s", key, error->text);
}

static int config_read_file(struct config *config, struct ktr_error *error)
{
	struct reading reading = { .config = config };
	const struct inifile_handler handler = { read_section_cb, read_key_cb,
						 &reading };

	return inifile_read(config->file, &handler, error);
}

/* Takes one flag and its value. Returns the option, or a negative errno. */
static int flag_next(char *const **arguments, const char **value,
		     struct ktr_error *error)
{
	const char *flag = *(*arguments)++;
	const size_t length = strcspn(flag, "=");
	const char *next = **arguments;
	int id = -ENOENT;

	if (strcmp(flag, "-h") == 0)
		id = OPTION_HELP;
	else if (strncmp(flag, "--", 2) == 0)
		id = option_find(flag + 2, length - 2);
	*value = "yes";
	if (id < 0) {
		const size_t dashes = strspn(flag, "-");
		struct ktr_guess guess =
			ktr_guess_at(flag + dashes, length - dashes);

		option_guess(&guess);
		return ktr_fail(error, -EINVAL, "%s '%.80s'%s; see ktrd --help",
				dashes > 0 ? "unknown option"
					   : "unexpected argument",
				flag, ktr_guess_hint(&guess, "--").text);
	}
	if (flag[length] == '=') {
		*value = flag + length + 1;
	} else if (option_table[id].argument != NULL) {
		if (next == NULL || strncmp(next, "--", 2) == 0)
			return ktr_fail(error, -EINVAL,
					"%s needs a value: %s %s", flag, flag,
					option_table[id].argument);
		*value = *(*arguments)++;
	}
	return id;
}

/* Some flags are needed before the file is read, and the rest after it. */
static int config_read_flags(struct config *config, char *const *arguments,
			     bool before_file, struct ktr_error *error)
{
	while (*arguments != NULL) {
		const char *value;
		const int id = flag_next(&arguments, &value, error);

		if (id < 0)
			return CONFIG_USAGE;
		if (((option_table[id].flags & OPTION_FLAG_ONLY) != 0) ==
			    before_file &&
		    option_set(config, id, value, CONFIG_FLAG, error) != 0)
			return config_blame(config, id, CONFIG_FLAG,
					    CONFIG_USAGE, error);
	}
	return 0;
}

static void item_clear(struct config_item *item)
{
	free(item->text);
	ktr_filter_free(item->filter);
}

/* A forward that both the file and a flag name keeps the file's filter. */
static void list_keep_flags(struct config_list *list)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].line == CONFIG_FLAG)
			list->items[kept++] = list->items[i];
		else
			item_clear(&list->items[i]);
	list->count = kept;
}

static int config_default_places(struct config *config, struct ktr_error *error)
{
	char path[PATH_MAX + sizeof(KTR_STORE_SOCKET)];
	int status = 0;

	if (!config_has(config, OPTION_STORE)) {
		status = ktr_default_store(path, PATH_MAX, error);
		if (status == 0)
			status = option_set(config, OPTION_STORE, path,
					    CONFIG_DEFAULT, error);
	}
	if (status != 0 || config_has(config, OPTION_SOCKET))
		return status;
	/* Another store means another instance, with a socket of its own. */
	if (config->store != NULL &&
	    (ktr_default_store(path, PATH_MAX, NULL) != 0 ||
	     strcmp(path, config->store) != 0))
		(void)snprintf(path, sizeof(path), "%s/%s", config->store,
			       KTR_STORE_SOCKET);
	else
		status = ktr_default_socket(path, PATH_MAX, error);
	return status != 0 ? status
			   : option_set(config, OPTION_SOCKET, path,
					CONFIG_DEFAULT, error);
}

static int config_need_tls(const struct config *config, enum option_id id,
			   const struct config_list *list,
			   struct ktr_error *error)
{
	int line;

	if (list->count == 0 || config->tls != NULL)
		return 0;
	line = list->items[0].line;
	ktr_fail(error, -EINVAL,
		 "traces never cross a network without TLS; add %s, with "
		 "certificates from ktrctl pki",
		 line > 0 ? "tls = DIR" : "--tls DIR");
	return config_blame(config, id, line, line > 0 ? -EINVAL : CONFIG_USAGE,
			    error);
}

static int config_complete(struct config *config, struct ktr_error *error)
{
	int status = 0;

	for (int id = 0; id < OPTION_COUNT && status == 0; id++) {
		const struct option_spec *option = &option_table[id];

		if (option->flags & OPTION_REPEATS &&
		    config->lines[id] == CONFIG_FLAG)
			list_keep_flags(option_list(config, id));
		if (option->fallback != NULL && !config_has(config, id))
			status = option_set(config, id, option->fallback,
					    CONFIG_DEFAULT, error);
	}
	if (status == 0)
		status = config_need_tls(config, OPTION_LISTEN,
					 &config->listeners, error);
	if (status == 0)
		status = config_need_tls(config, OPTION_FORWARD,
					 &config->forwards, error);
	return status != 0 ? status : config_default_places(config, error);
}

int config_load(struct config **result, char *const *arguments,
		struct ktr_error *error)
{
	struct config *config = calloc(1, sizeof(*config));
	int status;

	*result = NULL;
	if (config == NULL)
		return ktr_fail(error, -ENOMEM, "out of memory");
	status = config_read_flags(config, arguments, true, error);
	if (status == 0 && !config->help && !config->version) {
		if (config->file != NULL)
			status = config_read_file(config, error);
		if (status == 0)
			status = config_read_flags(config, arguments, false,
						   error);
		if (status == 0)
			status = config_complete(config, error);
	}
	if (status != 0)
		config_free(config);
	else
		*result = config;
	return status;
}

static void list_free(struct config_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		item_clear(&list->items[i]);
	free(list->items);
}

void config_free(struct config *config)
{
	if (config == NULL)
		return;
	for (size_t i = 0; i < config->grant_count; i++) {
		free(config->grants[i].name);
		free(config->grants[i].origins);
	}
	free(config->grants);
	list_free(&config->forwards);
	list_free(&config->listeners);
	list_free(&config->sources);
	ktr_filter_free(config->store_filter);
	free(config->tls);
	free(config->socket);
	free(config->store);
	free(config->name);
	free(config->user);
	free(config->pidfile);
	free(config->file);
	free(config);
}
