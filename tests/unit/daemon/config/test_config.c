/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These tests load configurations from flags and from real files, as ktrd does,
 * and check the values, the errors, and the rights that the sections grant.
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/config/config.h"
#include "daemon/control/rights.h"
#include "proto/format/origin_globs.h"
#include "proto/util/paths.h"
#include "proto/util/value.h"
#include "tests/unit/support/suite.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define FLAGS(...) ((char *[]){ __VA_ARGS__, NULL })
#define WITH_FILE(...) FLAGS("--config", "k.conf", __VA_ARGS__)

static struct ktr_error error;

static void write_file(const char *text, size_t bytes)
{
	FILE *file;

	ck_assert_int_eq(chdir(suite_directory()), 0);
	file = fopen("k.conf", "w");
	ck_assert_ptr_nonnull(file);
	ck_assert_uint_eq(fwrite(text, 1, bytes, file), bytes);
	ck_assert_int_eq(fclose(file), 0);
}

static struct config *load(char *const *arguments)
{
	struct config *config;

	ck_assert_msg(config_load(&config, arguments, &error) == 0, "%s",
		      error.text);
	return config;
}

static struct config *load_text(const char *text)
{
	write_file(text, strlen(text));
	return load(FLAGS("--config", "k.conf"));
}

static void assert_refused(char *const *arguments, int status,
			   const char *start)
{
	struct config *config;

	ck_assert_int_eq(config_load(&config, arguments, &error), status);
	ck_assert_ptr_null(config);
	ck_assert_msg(strncmp(error.text, start, strlen(start)) == 0,
		      "'%s' does not start with '%s'", error.text, start);
}

START_TEST(defaults_listen_nowhere_and_leave_masks_alone)
{
	struct config *config = load((char *[]){ NULL });
	char path[PATH_MAX];

	ck_assert(!config_has(config, OPTION_MASK));
	ck_assert(!config_has(config, OPTION_SOURCE));
	ck_assert_uint_eq(config->listeners.count, 0);
	ck_assert_uint_eq(config->rotate_bytes, 64 << 20);
	ck_assert_uint_eq(config->max_bytes, 1 << 30);
	ck_assert_int_eq(ktr_default_store(path, sizeof(path), &error), 0);
	ck_assert_str_eq(config->store, path);
	ck_assert_int_eq(ktr_default_socket(path, sizeof(path), &error), 0);
	ck_assert_str_eq(config->socket, path);
	config_free(config);
}
END_TEST

START_TEST(another_store_has_its_own_socket)
{
	struct config *config = load(FLAGS("--store=/srv/one/"));

	ck_assert_str_eq(config->socket, "/srv/one/.socket");
	config_free(config);
}
END_TEST

/* One configuration, as different editors and habits would save it. */
static const char *const spellings[] = {
	"mask=lock,intr\nmax-size=2M\nname=lab\n[store]\ngrep=a b\n",
	"mask=lock,intr\r\nmax-size=2M\r\nname=lab\r\n[store]\r\ngrep=a b\r\n",
	"mask=lock,intr\rmax-size=2M\rname=lab\r[store]\rgrep=a b",
	"\xef\xbb\xbf[KTRD]\nMask=LOCK,Intr\nMAX_SIZE=2mb\nName=lab\n[Store]\n"
	"GREP=a b",
	"\n  mask\t=  lock, intr \n\t max-size = 2 MiB\n\n name\xc2\xa0= lab\n"
	" [ store ] \n   grep = a b\xc2\xa0\n",
	"mask=\"lock,intr\"\nmax-size='2M' # two\nname: \"lab\";x\n[store]\n"
	"grep='a b'\n",
	"# one\n; two\nmask=lock,intr # three\nmax-size=2M ; four\nname=lab\n"
	"[store] # [five]\ngrep=a b\n",
};

START_TEST(every_spelling_reads_alike)
{
	struct config *config = load_text(spellings[_i]);

	ck_assert_uint_eq(config->mask.bits, 0x208);
	ck_assert_uint_eq(config->max_bytes, 2 << 20);
	ck_assert_str_eq(config->name, "lab");
	ck_assert_uint_eq(ktr_filter_count(config->store_filter), 1);
	ck_assert_str_eq(ktr_filter_value(config->store_filter, 0), "a b");
	config_free(config);
}
END_TEST

START_TEST(quotes_keep_blanks_and_comment_marks)
{
	struct config *config =
		load_text("[store]\ngrep = \" a #b ;c\" # note\ngrep = d#e\n");

	ck_assert_str_eq(ktr_filter_value(config->store_filter, 0), " a #b ;c");
	ck_assert_str_eq(ktr_filter_value(config->store_filter, 1), "d#e");
	config_free(config);
}
END_TEST

START_TEST(long_lines_are_read_whole)
{
	char text[8192];
	struct config *config;

	snprintf(text, sizeof(text),
		 "#%03000d\nstore = /%01000d\n[peer %064d]\n", 1, 2, 3);
	config = load_text(text);
	ck_assert_uint_eq(strlen(config->store), 1001);
	ck_assert_int_eq(config->lines[OPTION_STORE], 2);
	ck_assert_uint_eq(strlen(config->grants[0].name), 64);
	config_free(config);
}
END_TEST

START_TEST(flags_override_the_file)
{
	static const char text[] =
		"source=/a\nsource=/b\nmax-age=1h\nrotate-age=2s\ntls=/t\n"
		"listen=127.0.0.1\nforward=[::1]:1\n"
		"[forward [::1]:2]\nclass=lock\n";
	struct config *config;

	write_file(text, strlen(text));
	config = load(WITH_FILE("--source", "/c", "--max-age=5s", "--listen",
				"none", "--forward", "[::1]:2"));
	ck_assert_uint_eq(config->sources.count, 1);
	ck_assert_str_eq(config->sources.items[0].text, "/c");
	ck_assert_int_eq(config->max_ns, 5 * KTR_NS_PER_SECOND);
	ck_assert_int_eq(config->rotate_ns, 2 * KTR_NS_PER_SECOND);
	ck_assert_uint_eq(config->listeners.count, 0);
	ck_assert_uint_eq(config->forwards.count, 1);
	ck_assert_str_eq(ktr_filter_key(config->forwards.items[0].filter, 0),
			 "class");
	config_free(config);
}
END_TEST

START_TEST(paths_in_the_file_start_at_the_file)
{
	static const char text[] = "store=files\ntls=/abs\nsocket=None\n";
	struct config *config;

	write_file(text, strlen(text));
	config = load(FLAGS("--config", "././k.conf", "--pidfile", "pid"));
	ck_assert_str_eq(config->store, "././files");
	ck_assert_str_eq(config->tls, "/abs");
	ck_assert_str_eq(config->pidfile, "pid");
	ck_assert_ptr_null(config->socket);
	config_free(config);
}
END_TEST

/* Each row is a file, and the start of the error that it must give. */
static const char *const wrong_files[][2] = {
	{ "\n\nmsak = all", "k.conf:3: msak: unknown key" },
	{ "# a\r\nmask = lokc\r\n", "k.conf:2: mask: " },
	{ "mask=all\nMASK=none\n", "k.conf:2: mask: already set on line 1" },
	{ "mask all\nname=a\n", "k.conf:1: expected KEY = VALUE" },
	{ "name=a\ndaemon", "k.conf:2: expected KEY = VALUE" },
	{ "name ; x = y\n", "k.conf:1: expected KEY = VALUE" },
	{ "store =\n", "k.conf:1: store: the value is empty" },
	{ "store = \"a\n", "k.conf:1: a value that starts with \"" },
	{ "daemon = maybe\n", "k.conf:1: daemon: 'maybe' is neither" },
	{ "check = yes\n", "k.conf:1: check: this is only for the command" },
	{ "class = lock\n", "k.conf:1: class: a filter belongs under" },
	{ "\n[stor]\n", "k.conf:2: unknown section [stor]" },
	{ "[forward]\n", "k.conf:1: unknown section [forward]" },
	{ "[store\n", "k.conf:1: a heading must end" },
	{ "[store]\nmask = all\n", "k.conf:2: mask: this section takes" },
	{ "[store]\ngrep = (\n", "k.conf:2: grep: " },
	{ "[peer a]\nrole = boss\n", "k.conf:2: role: " },
	{ "[peer a]\nhosts =\n", "k.conf:2: hosts: the value is empty" },
	{ "[peer a]\nhosts = , ,\n", "k.conf:2: hosts: the value is empty" },
	{ "[peer a]\nhosts = # web1\n", "k.conf:2: hosts: the value is empty" },
	{ "[peer a]\nhots = web1\n", "k.conf:2: hots: unknown key" },
	{ "[peer a]\nhosts = web *\n", "k.conf:2: hosts: a lone *" },
	{ "[peer a]\nhosts = w*, !w1\n", "k.conf:2: hosts: '!w1' matches no" },
	{ "[peer a]\nhosts = w*,-w1\n", "k.conf:2: hosts: '-w1' matches no" },
	{ "[peer a]\nhosts = w[1,2]\n", "k.conf:2: hosts: 'w[1' matches no" },
	{ "[peer a]\nhosts = w1; w2\n", "k.conf:2: hosts: 'w1;' matches no" },
	{ "[peer a]\nhosts = All\n", "k.conf:2: hosts: write *" },
	{ "[peer a, b]\nhosts = w\n", "k.conf:2: hosts: [peer a, b] is one" },
	{ "hosts = web1\n", "k.conf:1: hosts: unknown key" },
	{ "[user root]\nrole = sender\n", "k.conf:2: role: a local user" },
	{ "[user no such]\n", "k.conf:1: there is no user" },
	{ "\n[forward localhost]\n", "k.conf:2: forward: traces never cross" },
};

START_TEST(a_wrong_line_is_named)
{
	struct config *config;

	write_file(wrong_files[_i][0], strlen(wrong_files[_i][0]));
	ck_assert_int_lt(config_load(&config, FLAGS("--config=k.conf"), &error),
			 0);
	ck_assert_msg(strstr(error.text, wrong_files[_i][1]) == error.text,
		      "%s", error.text);
}
END_TEST

START_TEST(a_file_that_is_not_text_is_refused)
{
	static const char huge[1024 * 1024 + 1];

	write_file("\xff\xfem\0a\0", 6);
	assert_refused(FLAGS("--config=k.conf"), -EILSEQ,
		       "k.conf: this is UTF-16");
	write_file(huge, sizeof(huge));
	assert_refused(FLAGS("--config=k.conf"), -EFBIG, "k.conf: a conf");
}
END_TEST

START_TEST(a_wrong_flag_is_a_usage_error)
{
	assert_refused(FLAGS("--stor", "a"), CONFIG_USAGE, "unknown option");
	assert_refused(FLAGS("--"), CONFIG_USAGE, "unknown option");
	assert_refused(FLAGS("all"), CONFIG_USAGE, "unexpected argument");
	assert_refused(FLAGS("--mask"), CONFIG_USAGE, "--mask needs a value");
	assert_refused(FLAGS("--store", "--check"), CONFIG_USAGE,
		       "--store needs a value");
	assert_refused(FLAGS("--rotate-size", "64"), CONFIG_USAGE,
		       "--rotate-size: '64' is too small");
	assert_refused(FLAGS("--name", "../a"), CONFIG_USAGE, "--name: ");
	assert_refused(FLAGS("--max-connections=-1"), CONFIG_USAGE,
		       "--max-connections: ");
}
END_TEST

START_TEST(sections_grant_roles_and_origins)
{
	struct config *config = load_text("[peer Gate*]\nrole = relay\n"
					  "origins = web*, db1\norigins = x\n"
					  "[peer other]\norigins = *\n");
	struct ktr_peer gate = { .name = "gate1" };
	struct ktr_peer other = { .name = "other", .roles = KTR_ROLE_SENDER };

	ck_assert_uint_eq(rights_roles(config, &gate), KTR_ROLE_RELAY);
	ck_assert_int_eq(rights_check_origin(config, &gate, "web7", &error), 0);
	ck_assert_int_eq(rights_check_origin(config, &gate, "x", &error), 0);
	ck_assert_int_eq(rights_check_origin(config, &gate, "db10", &error),
			 -EACCES);
	ck_assert_int_eq(rights_check_origin(config, &gate, "gate1", &error),
			 -EACCES);
	ck_assert_int_eq(rights_check_origin(config, &other, "other", &error),
			 0);
	ck_assert_int_eq(rights_check_origin(config, &other, "web7", &error),
			 -EACCES);
	config_free(config);
}
END_TEST

/* The rights of the admin "ann" over these hosts: steer, read or none. */
static const char *const probed_hosts[] = { "web1", "WEB2", "db1", "none" };
static const char *const host_rights[][2] = {
	{ "", "ssss" },
	{ "[peer bob]\nhosts = web*\n", "ssss" },
	{ "[peer ann]\norigins = web*\n", "ssss" },
	{ "[peer ann]\nhosts = *\n", "ssss" },
	{ "[peer ANN]\nHosts = Web*\n", "ss--" },
	{ "[peer ann]\nhost = web[!1] db?\n", "-ss-" },
	{ "[peer ann]\nhosts = web1\nhosts = db1,\n", "s-s-" },
	{ "[peer ann]\nhosts = db1,\xc2\xa0web1\n", "s-s-" },
	{ "[peer ann]\nhosts = web\n", "----" },
	{ "[peer ann]\nhosts = None\n", "----" },
	{ "[peer ann]\nhosts = web1\norigins = *\n", "s---" },
	{ "[peer *]\nrole = admin\n[peer ann]\nhosts = web1\n", "s---" },
	{ "[peer *]\nhosts = none\n[peer a*]\nhosts = db1\n", "--s-" },
	{ "[peer ann]\nrole = reader\nhosts = web*\n", "rr--" },
	{ "[peer ann]\nrole = reader, admin\nhosts = web*\n", "ss--" },
	{ "[peer *]\nrole = reader\nhosts = *\n[peer ann]\nhosts = db1\n",
	  "rrsr" },
};

START_TEST(sections_limit_the_hosts)
{
	struct config *config = load_text(host_rights[_i][0]);
	const char *expected = host_rights[_i][1];
	struct ktr_peer ann = { .name = "ann", .roles = KTR_ROLE_ADMIN };
	char *seen = rights_seen_hosts(config, &ann);

	for (int i = 0; i < COUNT(probed_hosts); i++) {
		const char *host = probed_hosts[i];

		ck_assert(rights_cover_host(config, &ann, RIGHTS_TO_READ,
					    host) == (expected[i] != '-'));
		ck_assert(ktr_origin_globs_match(seen, host) ==
			  (expected[i] != '-'));
		ck_assert_int_eq(rights_require_host(config, &ann,
						     KTR_ROLE_ADMIN, host,
						     "act", &error),
				 expected[i] == 's' ? 0 : -EACCES);
	}
	ck_assert(rights_see_all(config, &ann) == !strchr(expected, '-'));
	free(seen);
	config_free(config);
}
END_TEST

START_TEST(hosts_give_no_role_and_no_origins)
{
	struct config *config = load_text("[peer *]\nhosts = web*\n");
	struct ktr_peer peer = { .name = "gate", .roles = KTR_ROLE_RELAY };

	ck_assert_int_eq(rights_check_origin(config, &peer, "web1", &error),
			 -EACCES);
	ck_assert(!rights_cover_host(config, &peer, RIGHTS_TO_READ, "web1"));
	peer.roles = KTR_ROLE_READER;
	ck_assert(rights_cover_host(config, &peer, RIGHTS_TO_READ, "web1"));
	ck_assert(!rights_cover_host(config, &peer, KTR_ROLE_ADMIN, "web1"));
	config_free(config);
}
END_TEST

START_TEST(local_rights_follow_the_user)
{
	struct config *config = load_text("[peer *]\nrole = admin\n");
	struct ktr_peer peer = { .local = true, .uid = geteuid() };

	ck_assert_uint_eq(rights_roles(config, &peer), KTR_ROLE_ADMIN);
	peer.purpose = KTR__PB__HELLO__PURPOSE__SEND;
	ck_assert_int_eq(rights_check_purpose(config, &peer, &error), -EACCES);
	peer.uid++;
	ck_assert_uint_eq(rights_roles(config, &peer), 0);
	ck_assert(!rights_have_user_sections(config));
	config_free(config);
}
END_TEST

void suite_fill(TCase *tests)
{
	tcase_add_test(tests, defaults_listen_nowhere_and_leave_masks_alone);
	tcase_add_test(tests, another_store_has_its_own_socket);
	tcase_add_loop_test(tests, every_spelling_reads_alike, 0,
			    COUNT(spellings));
	tcase_add_test(tests, quotes_keep_blanks_and_comment_marks);
	tcase_add_test(tests, long_lines_are_read_whole);
	tcase_add_test(tests, flags_override_the_file);
	tcase_add_test(tests, paths_in_the_file_start_at_the_file);
	tcase_add_loop_test(tests, a_wrong_line_is_named, 0,
			    COUNT(wrong_files));
	tcase_add_test(tests, a_file_that_is_not_text_is_refused);
	tcase_add_test(tests, a_wrong_flag_is_a_usage_error);
	tcase_add_test(tests, sections_grant_roles_and_origins);
	tcase_add_loop_test(tests, sections_limit_the_hosts, 0,
			    COUNT(host_rights));
	tcase_add_test(tests, hosts_give_no_role_and_no_origins);
	tcase_add_test(tests, local_rights_follow_the_user);
}
