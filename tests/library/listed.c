/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A program whose sites are listed and switched. It takes commands from a file
 * or FIFO, a line each, and prints each line once it has carried it out.
 *
 *	fire TAG	makes its three fixed calls
 *	log TAG		calls ktr_log
 *	load PATH, unload
 *	fork FIFO	starts a child that serves FIFO; prints "child PID" too
 *	chroot PATH, exec PATH, exit
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ktr/ktr.h>

KTR_CLASS_DEFINE(CACHE, "cache");

static FILE *commands;

/* Tests name these calls by their lines. */
static void fire(const char *tag)
{
#line 100 "app/server.c"
	CTR1(KTR_NET, "accept %s", tag);
	CTR1(KTR_NET, "close %s", tag);
#line 200 "app/cache.c"
	CTR1(CACHE, "miss %s", tag);
}

static void never(const char *tag)
{
	KTR_SCOPE(KTR_LOCK, "never");
	CTR1(KTR_LOCK, "never \033[2J%s", tag);
}

static void serve(const char *path)
{
	commands = fopen(path, "re");
	if (commands == NULL)
		exit(EXIT_FAILURE);
}

static void start_child(const char *path)
{
	const pid_t child = fork();

	if (child < 0)
		exit(EXIT_FAILURE);
	if (child > 0)
		return;
	serve(path);
	printf("child %ld\n", (long)getpid());
}

static void run(const char *verb, const char *word)
{
	static void *plugin;

	if (strcmp(verb, "fire") == 0)
		fire(word);
	else if (strcmp(verb, "log") == 0)
		ktr_log(KTR_DEV, "shim.py", 7, "logged %s", word);
	else if (strcmp(verb, "load") == 0)
		plugin = dlopen(word, RTLD_NOW);
	else if (strcmp(verb, "unload") == 0 && plugin != NULL)
		dlclose(plugin);
	else if (strcmp(verb, "fork") == 0)
		start_child(word);
	else if (strcmp(verb, "chroot") == 0 && chroot(word) != 0)
		exit(EXIT_FAILURE);
	else if (strcmp(verb, "exec") == 0)
		execlp(word, word, "600", (char *)NULL);
	else if (strcmp(verb, "exit") == 0)
		exit(EXIT_SUCCESS);
	else if (strcmp(verb, "never") == 0)
		never(word);
}

int main(int argc, char **argv)
{
	char line[1100], verb[16], word[1024];

	/* Holding its FIFO's other end would keep it running after the test. */
	closefrom(STDERR_FILENO + 1);
	if (argc != 2 || setvbuf(stdout, NULL, _IOLBF, 0) != 0)
		return EXIT_FAILURE;
	serve(argv[1]);
	while (fgets(line, sizeof(line), commands) != NULL) {
		word[0] = '\0';
		if (sscanf(line, "%15s %1023s", verb, word) > 0)
			run(verb, word);
		(void)fputs(line, stdout);
	}
	return EXIT_SUCCESS;
}
