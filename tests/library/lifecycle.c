/* SPDX-License-Identifier: BSD-2-Clause */
/* What programs do around their tracing calls. The argument picks a scene. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ktr/ktr.h>

#define NOBODY 65534

static const char *self;
static volatile sig_atomic_t handled;

static void require(bool condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(1);
	}
}

static void say(const char *who)
{
	TR("%s", who);
}

static void await(pid_t child)
{
	int status;

	require(waitpid(child, &status, 0) == child && status == 0, "child");
}

static void scene_fork(void)
{
	pid_t child;

	say("parent");
	child = fork();
	if (child == 0) {
		/* The grandchild needs sites that the child has not used yet.
		 */
		const pid_t grandchild = fork();

		if (grandchild == 0) {
			require(geteuid() != 0 || setuid(NOBODY) == 0,
				"setuid");
			say("grandchild");
			_exit(0);
		}
		await(grandchild);
		TR("child");
		execl(self, self, "say", NULL);
		_exit(1);
	}
	await(child);
	say("parent again");
}

static void scene_say(void)
{
	say("new program");
}

static void on_timer(int signal)
{
	(void)signal;
	TR("handler %d", (int)handled);
	handled++;
}

/* Prints how many events it recorded. */
static void scene_signals(void)
{
	const struct itimerval often = { { 0, 50 }, { 0, 50 } };
	struct sigaction action = { .sa_handler = on_timer,
				    .sa_flags = SA_RESTART };
	int count = 0;

	require(sigaction(SIGALRM, &action, NULL) == 0 &&
			setitimer(ITIMER_REAL, &often, NULL) == 0,
		"timer");
	for (; handled < 500; count++) {
		errno = EDOM;
		TR("loop %d", count);
		require(errno == EDOM, "errno changed");
	}
	require(sigaddset(&action.sa_mask, SIGALRM) == 0 &&
			pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL) == 0,
		"mask");
	(void)printf("%d\n", count + (int)handled);
}

static sigjmp_buf escape;

static void on_fault(int signal)
{
	(void)signal;
	say("fault");
	siglongjmp(escape, 1);
}

/* Leaves calls half done, by a fault within them and a jump out. */
static void scene_longjmp(void)
{
	const char *bad =
		mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static int round;

	require(sigaction(SIGSEGV,
			  &(struct sigaction){ .sa_handler = on_fault },
			  NULL) == 0,
		"sigaction");
	for (round = 0; round < 10; round++) {
		if (sigsetjmp(escape, 1) == 0)
			say(bad);
		say("survived");
	}
}

static void *thread_say(void *text)
{
	say(text);
	return NULL;
}

static void run_thread(const char *text)
{
	pthread_t thread;

	require(pthread_create(&thread, NULL, thread_say, (void *)text) == 0 &&
			pthread_join(thread, NULL) == 0,
		"thread");
}

static void scene_threads(void)
{
	for (int i = 0; i < 200; i++)
		run_thread("short life");
}

static void scene_daemon(void)
{
	say("before");
	for (int fd = 3; fd < 256; fd++)
		(void)close(fd);
	require(chdir("/") == 0, "chdir");
	run_thread("after");
}

/* For each line, traces it in two classes, and says how many were evaluated. */
static void scene_echo(void)
{
	char line[80];

	while (fgets(line, sizeof(line), stdin) != NULL) {
		int evaluated = 0;

		line[strcspn(line, "\n")] = '\0';
		CTR2(KTR_NET, "net %s%.0d", line, 0 * evaluated++);
		CTR2(KTR_LOCK, "lock %s%.0d", line, 0 * evaluated++);
		(void)printf("%s %d\n", line, evaluated);
		(void)fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "fork", scene_fork },	      { "say", scene_say },
		{ "signals", scene_signals }, { "longjmp", scene_longjmp },
		{ "threads", scene_threads }, { "daemon", scene_daemon },
		{ "echo", scene_echo },
	};

	self = argv[0];
	for (size_t i = 0; i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (strcmp(argv[argc - 1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
