/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes calls of every kind on request, for the tests of rules. Each line
 * of its input is a command, which it answers with the names of the calls
 * whose arguments were evaluated. The calls claim to be in server.c, at
 * fixed lines.
 *
 *	calls		makes them all
 *	fork		has a child make them
 *	plugin		calls into the plugin that the argument names
 *	sandbox		enters the strictest sandbox
 *	scope		opens a scope, which the next line closes
 *	exec		runs this program again
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ktr/ktr.h>

#include "tests/library/sandbox.h"

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

KTR_CLASS_DEFINE(CACHE, "cache");
KTR_CLASS_DEFINE(DB, "db");

static char answer[256];
static volatile uint64_t chosen_class = KTR_VFS;
static const char *volatile chosen_format = "%s";

static const char *evaluated(const char *name)
{
	const size_t length = strlen(answer);

	(void)snprintf(answer + length, sizeof(answer) - length, "%s%s",
		       length > 0 ? " " : "", name);
	return name;
}

static void say(void)
{
	const size_t length = strlen(answer);

	/* The sandbox forbids the system calls of stdio. */
	answer[length] = '\n';
	if (write(STDOUT_FILENO, answer, length + 1) < 0)
		_exit(1);
	answer[0] = '\0';
}

/* It reads no further than the line, so that an exec loses no input. */
static bool read_command(char *line, size_t capacity)
{
	size_t length = 0;

	while (length + 1 < capacity &&
	       read(STDIN_FILENO, &line[length], 1) == 1 &&
	       line[length] != '\n')
		length++;
	line[length] = '\0';
	return length > 0;
}

static void make_calls(void);
static void hold_scope(void);

static void call_in_child(void)
{
	const pid_t child = fork();

	if (child == 0) {
		make_calls();
		say();
		_exit(0);
	}
	if (waitpid(child, NULL, 0) != child)
		err(1, "fork");
}

static void call_plugin(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);

	if (plugin == NULL)
		errx(1, "%s", dlerror());
	((void (*)(int))dlsym(plugin, "plugin_work"))(1);
	(void)dlclose(plugin);
}

int main(int argc, char **argv)
{
	char line[16];

	while (read_command(line, sizeof(line))) {
		if (strcmp(line, "fork") == 0) {
			call_in_child();
			continue;
		}
		if (strcmp(line, "calls") == 0)
			make_calls();
		else if (strcmp(line, "plugin") == 0)
			call_plugin(argv[argc - 1]);
		else if (strcmp(line, "scope") == 0)
			hold_scope();
		else if (strcmp(line, "exec") == 0)
			return execvp(argv[0], argv);
		else if (strcmp(line, "sandbox") != 0 ||
			 (!SANITIZED && !sandbox_enter()))
			errx(1, "cannot do '%s'", line);
		say();
	}
	_exit(0);
}

static void make_calls(void)
{
#line 10 "src/server.c"
	CTR(KTR_NET, "%s", evaluated("first"));
	CTR(KTR_NET, "%s", evaluated("second"));
	CTR(CACHE, "%s", evaluated("cache"));
	CTR(DB, "%s", evaluated("db"));
	CTR(chosen_class, "%s", evaluated("class"));
	CTR(KTR_VM, chosen_format, evaluated("format"));
	ktr_log(DB, __FILE__, __LINE__, "log");
	KTR_BACKTRACE(KTR_SIG);
	if (KTR_ENABLED(KTR_LOCK))
		CTR(KTR_LOCK, "%s", evaluated("guarded"));
}

static void hold_scope(void)
{
	char line[16];
#line 30
	KTR_SCOPE(KTR_PROC, evaluated("scope"));

	say();
	(void)read_command(line, sizeof(line));
}
