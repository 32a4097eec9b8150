/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Each row of the table names a parser and a field of struct config. option_set
 * does what many options share, such as "none" and paths, before it calls the
 * parser. The parsers of lists and addresses are here; option_value.c has the
 * rest.
 */
#include "daemon/config/option.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/config/option_value.h"
#include "proto/kmsg/kmsg.h"
#include "proto/tracefs/tracefs.h"

#define METRICS_PORT 7872

/*
 * Adds an item, or finds it if it was named before. Either way its line is left
 * as CONFIG_DEFAULT, which option_set replaces with the real one.
 */
static int list_add(struct config_list *list, const char *text,
		    const struct ktr_address *address, struct ktr_error *error)
{
	struct config_item *item = config_find(list, text);

	if (item != NULL) {
		item->line = CONFIG_DEFAULT;
		return 0;
	}
	if (list->count == CONFIG_LIST_MAX)
		return ktr_fail(error, -E2BIG, "there can be at most %d",
				CONFIG_LIST_MAX);
	item = realloc(list->items, (list->count + 1) * sizeof(*item));
	if (item == NULL)
		return ktr_fail_memory(error);
	list->items = item;
	item += list->count;
	*item = (struct config_item){ .text = strdup(text),
				      .nats = ktr_nats_is_address(text) };
	if (item->text == NULL)
		return ktr_fail_memory(error);
	if (address != NULL)
		item->address = *address;
	list->count++;
	return 0;
}

static int list_add_cluster(struct config_list *list, const char *value,
			    struct ktr_error *error)
{
	struct ktr_nats_address address;
	const int status = ktr_nats_address_parse(&address, value, error);

	return status != 0 ? status : list_add(list, address.text, NULL, error);
}

static int parse_item(void *field, const char *value, struct ktr_error *error)
{
	return list_add(field, value, NULL, error);
}

static int parse_source(void *field, const char *value, struct ktr_error *error)
{
	return ktr_nats_is_address(value)
		       ? list_add_cluster(field, value, error)
		       : list_add(field, value, NULL, error);
}

static int list_add_address(struct config_list *list, const char *value,
			    enum ktr_address_use use, struct ktr_error *error)
{
	struct ktr_address address;
	const int status = ktr_address_parse(&address, value, use, error);

	return status != 0 ? status
			   : list_add(list, address.text, &address, error);
}

static int parse_listen(void *field, const char *value, struct ktr_error *error)
{
	return list_add_address(field, value, KTR_ADDRESS_LISTEN, error);
}

static int parse_forward(void *field, const char *value,
			 struct ktr_error *error)
{
	return ktr_nats_is_address(value)
		       ? list_add_cluster(field, value, error)
		       : list_add_address(field, value, KTR_ADDRESS_CONNECT,
					  error);
}

/* A port alone means loopback, because the metrics have no access control. */
static int parse_metrics(void *field, const char *value,
			 struct ktr_error *error)
{
	const char *digits = value + (*value == ':');
	char text[32];
	struct ktr_address address;
	int status;

	if (digits[strspn(digits, "0123456789")] == '\0') {
		snprintf(text, sizeof(text), "127.0.0.1:%.20s", digits);
		value = text;
	}
	status = ktr_address_parse_with(&address, value, KTR_ADDRESS_LISTEN,
					METRICS_PORT, error);
	return status != 0 ? status
			   : option_parse_text(field, address.text, error);
}

#define FIELD(name) offsetof(struct config, name)

/* clang-format off */
const struct option_spec option_table[OPTION_COUNT] = {
	[OPTION_CONFIG] = { "config", "FILE", option_parse_text, FIELD(file),
		OPTION_FLAG_ONLY | OPTION_IS_PATH, NULL,
		"read these options as KEY = VALUE; flags override it" },
	[OPTION_CHECK] = { "check", NULL, option_parse_switch, FIELD(check),
		OPTION_FLAG_ONLY, NULL,
		"check options, paths and certificates, and exit" },
	[OPTION_DAEMON] = { "daemon", NULL, option_parse_switch, FIELD(daemon),
		0, NULL,
		"detach once ready, and log to syslog" },
	[OPTION_PIDFILE] = { "pidfile", "FILE", option_parse_text, FIELD(pidfile),
		OPTION_IS_PATH | OPTION_TAKES_NONE, NULL,
		"write the process id here" },
	[OPTION_USER] = { "user", "NAME", option_parse_text, FIELD(user),
		0, NULL,
		"become this user once sources and ports are open" },
	[OPTION_SOURCE] = { "source", "PATH", parse_source, FIELD(sources),
		OPTION_REPEATS | OPTION_IS_PATH | OPTION_TAKES_NONE, NULL,
		"/dev/ktr, tracefs, kmsg, a ring directory (default these), nats://HOST or none" },
	[OPTION_EVENT] = { "event", "GLOB", parse_item, FIELD(events),
		OPTION_REPEATS | OPTION_TAKES_NONE, NULL,
		"record Linux's tracepoints: sched:sched_switch or 'block:*'" },
	[OPTION_PROBE] = { "probe", "SPEC", parse_item, FIELD(probes),
		OPTION_REPEATS | OPTION_TAKES_NONE, NULL,
		"record a kprobe: 'p:NAME FUNCTION size=$arg3:u64'" },
	[OPTION_DUMP] = { "dump", "FILE", option_parse_text, FIELD(dump),
		OPTION_IS_PATH | OPTION_TAKES_NONE, NULL,
		"add what FreeBSD's crash dump holds to that boot's streams" },
	[OPTION_MASK] = { "mask", "MASK", option_parse_mask, FIELD(mask),
		0, NULL,
		"record these classes: lock,intr or all or 0x1208" },
	[OPTION_CPUMASK] = { "cpumask", "MASK", option_parse_cpumask, FIELD(cpumask),
		0, NULL,
		"record on these CPUs: 0x3 or cpus:0-3,8 or all" },
	[OPTION_LATENCY] = { "latency", "DURATION", option_parse_latency,
		FIELD(latency_ns), 0, "10ms",
		"how long an event may wait to be sent" },
	[OPTION_NAME] = { "name", "HOST", option_parse_name, FIELD(name),
		0, NULL,
		"this host's name (default the certificate's)" },
	[OPTION_STORE] = { "store", "DIR", option_parse_text, FIELD(store),
		OPTION_IS_PATH | OPTION_TAKES_NONE, NULL,
		"where the files go, or none" },
	[OPTION_ROTATE_SIZE] = { "rotate-size", "SIZE", option_parse_file_size,
		FIELD(rotate_bytes), 0, "64M",
		"start a new file at this size" },
	[OPTION_ROTATE_AGE] = { "rotate-age", "DURATION", option_parse_age,
		FIELD(rotate_ns), 0, "1h",
		"or at this age; 0 for never" },
	[OPTION_MAX_SIZE] = { "max-size", "SIZE", option_parse_store_size,
		FIELD(max_bytes), 0, "1G",
		"the most that the whole store holds" },
	[OPTION_MAX_AGE] = { "max-age", "DURATION", option_parse_age,
		FIELD(max_ns), 0, "0",
		"delete older files; 0 for never" },
	[OPTION_SOCKET] = { "socket", "PATH", option_parse_text, FIELD(socket),
		OPTION_IS_PATH | OPTION_TAKES_NONE, NULL,
		"the local socket for ktrctl, or none" },
	[OPTION_TLS] = { "tls", "DIR", option_parse_text, FIELD(tls),
		OPTION_IS_PATH | OPTION_TAKES_NONE, NULL,
		"holds ca.pem, cert.pem, key.pem and maybe crl.pem" },
	[OPTION_LISTEN] = { "listen", "ADDRESS", parse_listen, FIELD(listeners),
		OPTION_REPEATS | OPTION_TAKES_NONE, NULL,
		"serve senders and readers on HOST[:PORT]" },
	[OPTION_FORWARD] = { "forward", "ADDRESS", parse_forward,
		FIELD(forwards), OPTION_REPEATS | OPTION_TAKES_NONE, NULL,
		"send to the collector at HOST[:PORT], or nats://HOST" },
	[OPTION_REMOTE_CONTROL] = { "remote-control", "yes|no", option_parse_switch,
		FIELD(remote_control), 0, "no",
		"let the collectors' admins steer this host" },
	[OPTION_MAX_CONNECTIONS] = { "max-connections", "N", option_parse_connections,
		FIELD(max_connections), 0, "16384",
		"the most network peers at once" },
	[OPTION_METRICS] = { "metrics", "ADDRESS", parse_metrics,
		FIELD(metrics), OPTION_TAKES_NONE, NULL,
		"serve Prometheus on PORT (of loopback) or HOST:PORT" },
	[OPTION_WINDOWS_SIZE] = { "windows-size", "SIZE",
		option_parse_store_size, FIELD(windows_bytes), 0, "256M",
		"the most that triggers' windows take" },
	[OPTION_WINDOWS_AGE] = { "windows-age", "DURATION", option_parse_age,
		FIELD(windows_ns), 0, "0",
		"delete older windows; 0 for never" },
	[OPTION_WINDOWS_MEMORY] = { "windows-memory", "SIZE",
		option_parse_store_size, FIELD(windows_memory_bytes), 0, "64M",
		"for the events before a match" },
	[OPTION_HELP] = { "help", NULL, option_parse_switch, FIELD(help),
		OPTION_FLAG_ONLY, NULL,
		"print this help" },
	[OPTION_VERSION] = { "version", NULL, option_parse_switch, FIELD(version),
		OPTION_FLAG_ONLY, NULL,
		"print the version" },
};
/* clang-format on */

int option_find(const char *name, size_t length)
{
	for (int id = 0; id < OPTION_COUNT; id++)
		if (strlen(option_table[id].name) == length &&
		    memcmp(option_table[id].name, name, length) == 0)
			return id;
	return -ENOENT;
}

void option_guess(struct ktr_guess *guess)
{
	for (int id = 0; id < OPTION_COUNT; id++)
		ktr_guess_try(guess, option_table[id].name);
}

static void *option_field(struct config *config, enum option_id id)
{
	return (char *)config + option_table[id].offset;
}

struct config_list *option_list(struct config *config, enum option_id id)
{
	return option_field(config, id);
}

/*
 * Expands ~, makes a relative path in the file start at the file's directory,
 * and drops trailing slashes so that paths can be compared.
 */
static int resolve_path(struct config *config, const char *value, int line,
			char path[PATH_MAX], struct ktr_error *error)
{
	const char *file = line > 0 && value[0] != '/' ? config->file : "";
	const char *slash = strrchr(file, '/');
	const char *home = getenv("HOME");
	int length;

	/* No shell expands a ~ in the file, and most leave --store=~/x. */
	if (value[0] != '~')
		length = snprintf(path, PATH_MAX, "%.*s%s",
				  slash != NULL ? (int)(slash + 1 - file) : 0,
				  file, value);
	else if ((value[1] == '/' || value[1] == '\0') && home != NULL &&
		 home[0] == '/')
		length = snprintf(path, PATH_MAX, "%s%s", home, value + 1);
	else
		return ktr_fail(
			error, -EINVAL,
			"cannot expand the ~ in '%.60s'; write the whole path",
			value);
	if (length < 0 || length >= PATH_MAX)
		return ktr_fail(error, -ENAMETOOLONG,
				"a path may have at most %d bytes",
				PATH_MAX - 1);
	while (length > 1 && path[length - 1] == '/')
		path[--length] = '\0';
	config->relative |= path[0] != '/';
	return 0;
}

int option_set(struct config *config, enum option_id id, const char *value,
	       int line, struct ktr_error *error)
{
	const struct option_spec *option = &option_table[id];
	void *field = option_field(config, id);
	char path[PATH_MAX];
	int status = 0;

	if (value[0] == '\0')
		return ktr_fail(error, -EINVAL,
				"the value is empty; expected %s",
				option->argument != NULL ? option->argument
							 : "yes or no");
	config->lines[id] = line;
	if (option->flags & OPTION_TAKES_NONE &&
	    strcasecmp(value, "none") == 0) {
		if (!(option->flags & OPTION_REPEATS)) {
			free(*(char **)field);
			*(char **)field = NULL;
		}
		return 0;
	}
	if (id == OPTION_SOURCE && strcasecmp(value, KTR_TRACEFS_NAME) == 0) {
		value = KTR_TRACEFS_NAME;
	} else if (id == OPTION_SOURCE &&
		   strcasecmp(value, KTR_KMSG_NAME) == 0) {
		value = KTR_KMSG_NAME;
	} else if (option->flags & OPTION_IS_PATH &&
		   !(id == OPTION_SOURCE && ktr_nats_is_address(value))) {
		status = resolve_path(config, value, line, path, error);
		value = path;
	}
	if (status == 0)
		status = option->parse(field, value, error);
	if (option->flags & OPTION_REPEATS) {
		const struct config_list *list = field;

		for (size_t i = 0; i < list->count; i++)
			if (list->items[i].line == CONFIG_DEFAULT)
				list->items[i].line = line;
	}
	return status;
}

void option_print_help(FILE *out)
{
	fputs("Usage: ktrd [OPTION]...\n"
	      "Drains trace rings into rotating files, and streams them to "
	      "collectors.\n\n",
	      out);
	for (int id = 0; id < OPTION_COUNT; id++) {
		const struct option_spec *option = &option_table[id];
		char usage[32];

		snprintf(usage, sizeof(usage), "--%s %s%s", option->name,
			 option->argument != NULL ? option->argument : "",
			 option->flags & OPTION_REPEATS ? "..." : "");
		fprintf(out, "  %-25s%s", usage, option->help);
		if (option->fallback != NULL)
			fprintf(out, " (default %s)", option->fallback);
		fputc('\n', out);
	}
	fputs("\nThe default port is 7871. SIGHUP reloads; SIGTERM seals the "
	      "files and exits.\n"
	      "\nExamples:\n"
	      "  Keep the last 256 MiB of this machine's events:\n"
	      "    ktrd --mask all --store /var/tmp/trace --max-size 256M\n"
	      "  Collect from other machines (ktrctl pki makes certificates):\n"
	      "    ktrd --source none --listen 0.0.0.0 --tls collector.tls "
	      "--store /srv/ktr\n"
	      "  Send scheduler and interrupt events to that collector:\n"
	      "    ktrd --mask sched,intr --tls web1.tls --forward "
	      "collector.example\n"
	      "  Keep the seconds around each slow I/O (ktrd.conf(5) has the "
	      "rest):\n"
	      "    printf '[trigger slow]\\nclass = bio\\nwhere = "
	      "arg2>50000\\n' >k.conf\n"
	      "    ktrd --mask bio,sched --config k.conf; ktrctl export "
	      "--windows\n"
	      "  Check a configuration before reloading it:\n"
	      "    ktrd --config /etc/ktrd.conf --check\n",
	      out);
}
