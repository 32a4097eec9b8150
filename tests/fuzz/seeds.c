/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes good inputs for the fuzzers to start from. Those that are text are
 * here, and the others in seeds_events.c and seeds_messages.c.
 */
#include "tests/fuzz/seeds.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/fuzz/harness.h"

const char *const seed_formats[] = {
	"%d %u %p %s",	    "%5.2f %-*d %.*s", "%#llx %c %%%s %zu",
	"%2$s %1$d %ls %m", "%b %6D %y",       "none",
};

void seed(const char *target, const void *data, size_t bytes)
{
	static unsigned int count;
	char path[64];
	FILE *file;

	(void)mkdir(target, 0777);
	(void)snprintf(path, sizeof(path), "%s/seed-%u", target, count++);
	file = fopen(path, "w");
	fuzz_require(file != NULL && fwrite(data, 1, bytes, file) == bytes &&
		     fclose(file) == 0);
}

static void seed_texts(void)
{
	static const char *const values[] = {
		"lock,intr",
		"(KTR_LOCK|KTR_INTR)",
		"all,-sched",
		"all,-cache,-own:io,db-2",
		"0x1208",
		"3,0,f",
		"cpus:0-3,8",
		"64MiB",
		"1h30m",
		"2026-12-25T14:03:07.25+01:00",
		"14:03,5s",
		"[::1]:7871",
		"arg0>5 && arg1==\"a\"",
		"prev_pid==1 && arg31<2",
		"!(fields.comm=='a b' || (cpu>1.5)) && !!message!=x",
		"web*, a b",
		"sched:*",
		"^a(b|c)+[0-9]{2}",
		"/a/b.c:12"
	};
	static const char config[] =
		"\xef\xbb\xbfsource = none\r\nMask = \"lock, intr\" ; "
		"why\nmax-size=4G\ntls = t\nlisten = *:1\n"
		"[store]\nclass = all\n[forward a.example:7900]\nwhere = "
		"arg2>5\n[peer g*]\nrole = relay\norigins = w*, d\nhosts = "
		"w[!1], d?\n[user "
		"root]\nrole = reader\n[trigger t]\ngrep = x\nbefore = "
		"1s\nfreeze = yes\n"
		"[forward nats://a,b:1/x]\nshards = 2\nsend = windows\n[source "
		"nats://a]\nhost = w*\n";
	static const char kernel_log[] =
		"3,0,10,-,caller=T4;Oops: a\\x0ab\n SUBSYSTEM=pci\n DEVICE=+p\n"
		"6,5,20,c;Out of memory: Killed process 7 (a)\n"
		"---<<BOOT>>---\n<3>[1.000000][ T1] panic: a\n";
	static const char remains[] =
		"Panic#1 Part1\n<0>[    1.000002] a\n<0>[    1.000002] a\n"
		"              sh-8       [001] d..1.     1.500000: console: "
		"b\n c\n";
	static const char *const dumps[] = {
		"$ ktrdump -ct\r\nindex  cpu timestamp        trace\r\n------ "
		"--- ---------------- ----- \r\n"
		"     1   0       4000000200 KTRGRAPH group:\"thread\", "
		"id:\"t\", state:\"s\", attributes: prio:4\r\n     0   1       "
		"4000000100 one\r\n",
		">      7 /usr/src/sys/a.c:12                      "
		"0xfffff80000001000 seven\n> --- lost 3 events (overwritten) "
		"of kernel ---\n>      3 /usr/src/sys/a.c:12                   "
		"   0xfffff80000001000 three\n> wrapped\n"
	};
	char line[128];

	for (size_t i = 0; i < sizeof(values) / sizeof(values[0]); i++)
		seed("mask", values[i], strlen(values[i]));
	for (size_t i = 0; i < sizeof(seed_formats) / sizeof(seed_formats[0]);
	     i++)
		seed("format", line,
		     (size_t)snprintf(line, sizeof(line), "1%47s%s", "",
				      seed_formats[i]));
	seed("config", config, strlen(config));
	seed("remains", remains, strlen(remains));
	seed("log", kernel_log, strlen(kernel_log));
	for (size_t i = 0; i < sizeof(dumps) / sizeof(dumps[0]); i++)
		seed("dump", dumps[i], strlen(dumps[i]));
}

int main(void)
{
	seed_texts();
	seed_messages();
	seed_events();
	return 0;
}
