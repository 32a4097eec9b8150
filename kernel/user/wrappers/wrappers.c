/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libktr wraps the few functions of libc that change what it must know, and
 * that have no hook: a process's end without its exit handlers, the handling of
 * fatal signals, the start of a thread, and the limit on addresses. Each
 * wrapper makes a note and calls libc's function. In a fully static program the
 * wrapper has taken that function's place, so a static_ function does its work.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <paths.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ktr/call.h>
#include <ktr/log.h>

#include "kernel/user/fatal.h"
#include "kernel/user/process.h"
#include "kernel/user/signal_stack.h"
#include "kernel/user/signals.h"
#include "kernel/user/wrappers/wrappers.h"

extern char **environ; /* NOLINT(*-redundant-declaration): not on FreeBSD */

/*
 * Every use of libktr.a brings in this file, and these bring in the rest of the
 * interface. A plugin would otherwise take what its host lacks from a second
 * libktr, which does not know the classes that the first has registered.
 */
static __attribute__((used)) __typeof__(ktr_call0) *const needed_calls =
	ktr_call0;
static __attribute__((used)) __typeof__(ktr_vlog) *const needed_log = ktr_vlog;

/* Where libc comes before libktr.so in the search order, none follows it. */
void *ktr_wrapper_find(const char *name)
{
	void *next = dlsym(RTLD_NEXT, name);

	if (next != NULL)
		return next;
	next = dlsym(RTLD_DEFAULT, name);
	/* The program must not find this failure when it calls dlerror. */
	(void)dlerror();
	return next;
}

static int static_daemon(int keep_directory, int keep_descriptors)
{
	const pid_t child = fork();
	int null;

	if (child > 0)
		ktr_static_exit(0);
	if (child < 0 || setsid() < 0)
		return -1;
	if (!keep_directory)
		(void)!chdir("/");
	if (keep_descriptors)
		return 0;
	/* NOLINTNEXTLINE(*cloexec*): it may be a standard descriptor itself */
	null = open(_PATH_DEVNULL, O_RDWR);
	if (null < 0)
		return -1;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		(void)dup2(null, fd);
	return null > STDERR_FILENO ? close(null) : 0;
}

static int static_execve(const char *path, char *const words[],
			 char *const environment[])
{
	return (int)syscall(SYS_execve, path, words, environment);
}

static int static_execv(const char *path, char *const words[])
{
	return static_execve(path, words, environ);
}

static int static_execvp(const char *name, char *const words[])
{
	return execvpe(name, words, environ);
}

static int static_sigsuspend(const sigset_t *set)
{
	return pselect(0, NULL, NULL, NULL, NULL, set);
}

static int static_pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	return ktr_static_sigprocmask(how, set, old) == 0 ? 0 : errno;
}

/* NOLINTBEGIN(*-parameter-name): each libc has its own names */
KTR_WRAPPED(_exit, ktr_static_exit)
KTR_WRAPPED(daemon, static_daemon)
KTR_WRAPPED(execv, static_execv)
KTR_WRAPPED(execve, static_execve)
KTR_WRAPPED(execvp, static_execvp)
KTR_WRAPPED(fexecve, ktr_static_fexecve)
KTR_WRAPPED(pthread_create, ktr_static_pthread_create)
KTR_WRAPPED(pthread_sigmask, static_pthread_sigmask)
KTR_WRAPPED(sigaction, ktr_static_sigaction)
KTR_WRAPPED(signal, ktr_static_signal)
KTR_WRAPPED(sigprocmask, ktr_static_sigprocmask)
KTR_WRAPPED(sigsuspend, static_sigsuspend)

KTR_WRAPPER void _exit(int status)
{
	ktr_process_end(KTR_END_CAUSE_EXIT);
	libc__exit()(status);
	__builtin_unreachable();
}

KTR_WRAPPER void _Exit(int status)
{
	_exit(status);
}

int ktr_wrapper_goes_on(int result)
{
	ktr_process_end(KTR_END_CAUSE_UNKNOWN);
	return result;
}

KTR_WRAPPER int daemon(int keep_directory, int keep_descriptors)
{
	ktr_process_end(KTR_END_CAUSE_EXIT);
	return ktr_wrapper_goes_on(
		libc_daemon()(keep_directory, keep_descriptors));
}

KTR_WRAPPER int execv(const char *path, char *const words[])
{
	ktr_process_end(KTR_END_CAUSE_EXEC);
	return ktr_wrapper_goes_on(libc_execv()(path, words));
}

KTR_WRAPPER int execve(const char *path, char *const words[],
		       char *const environment[])
{
	ktr_process_end(KTR_END_CAUSE_EXEC);
	return ktr_wrapper_goes_on(libc_execve()(path, words, environment));
}

KTR_WRAPPER int execvp(const char *name, char *const words[])
{
	ktr_process_end(KTR_END_CAUSE_EXEC);
	return ktr_wrapper_goes_on(libc_execvp()(name, words));
}

KTR_WRAPPER int fexecve(int fd, char *const words[], char *const environment[])
{
	ktr_process_end(KTR_END_CAUSE_EXEC);
	return ktr_wrapper_goes_on(libc_fexecve()(fd, words, environment));
}

enum list_form {
	LIST_PATH,
	LIST_SEARCH,
	LIST_ENVIRONMENT
};

/* Runs a program whose words are a list of arguments, ended by NULL. */
static int exec_list(enum list_form form, const char *path, const char *first,
		     va_list rest)
{
	size_t count = 1;
	va_list counted;
	char **words;

	va_copy(counted, rest);
	for (const char *word = first; word != NULL; count++)
		/* NOLINTNEXTLINE(*valist*): misled by a second compilation */
		word = va_arg(counted, const char *);
	va_end(counted);
	words = __builtin_alloca(count * sizeof(*words));
	words[0] = (char *)first;
	for (size_t i = 1; i < count; i++)
		words[i] = va_arg(rest, char *);
	if (form == LIST_ENVIRONMENT)
		/* NOLINTNEXTLINE(*valist*): misled by a second compilation */
		return execve(path, words, va_arg(rest, char *const *));
	return form == LIST_SEARCH ? execvp(path, words) : execv(path, words);
}

#define EXEC_LIST(name, form)                                          \
	KTR_WRAPPER int name(const char *path, const char *first, ...) \
	{                                                              \
		va_list rest;                                          \
		int result;                                            \
                                                                       \
		va_start(rest, first);                                 \
		result = exec_list(form, path, first, rest);           \
		va_end(rest);                                          \
		return result;                                         \
	}

EXEC_LIST(execl, LIST_PATH)
EXEC_LIST(execlp, LIST_SEARCH)
EXEC_LIST(execle, LIST_ENVIRONMENT)

ktr_sigaction_fn *ktr_libc_sigaction(void)
{
	return libc_sigaction();
}

ktr_sigmask_fn *ktr_libc_sigprocmask(void)
{
	return libc_sigprocmask();
}

KTR_WRAPPER int sigaction(int number, const struct sigaction *action,
			  struct sigaction *old)
{
	struct sigaction spared;

	if (action != NULL && number != SIGBUS) {
		spared = *action;
		ktr_signals_spare_bus(&spared.sa_mask);
		action = &spared;
	}
	return ktr_signal_is_taken(number)
		       ? ktr_signal_chain(number, action, old)
		       : libc_sigaction()(number, action, old);
}

ktr_handler_fn *ktr_wrapper_set_handler(int number, ktr_handler_fn *handler,
					int flags)
{
	const struct sigaction action = { .sa_handler = handler,
					  .sa_flags = flags };
	struct sigaction old;

	return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

KTR_WRAPPER ktr_handler_fn *signal(int number, ktr_handler_fn *handler)
{
	return ktr_signal_is_taken(number)
		       ? ktr_wrapper_set_handler(number, handler, SA_RESTART)
		       : libc_signal()(number, handler);
}

static int mask_change(__typeof__(sigprocmask) *change, int how,
		       const sigset_t *set, sigset_t *old)
{
	sigset_t spared;

	if (set == NULL || how == SIG_UNBLOCK)
		return change(how, set, old);
	spared = *set;
	ktr_signals_spare_faults(&spared);
	return change(how, &spared, old);
}

KTR_WRAPPER int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
	return mask_change(libc_sigprocmask(), how, set, old);
}

KTR_WRAPPER int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	return mask_change(libc_pthread_sigmask(), how, set, old);
}

/* The handler that ends the wait runs under this mask. */
KTR_WRAPPER int sigsuspend(const sigset_t *set)
{
	sigset_t spared = *set;

	ktr_signals_spare_faults(&spared);
	return libc_sigsuspend()(&spared);
}

KTR_WRAPPER int pthread_create(pthread_t *thread,
			       const pthread_attr_t *attributes,
			       void *(*function)(void *), void *argument)
{
	void *stack = ktr_signal_stack_new((struct ktr_thread_start){
		.posix = function, .argument = argument });
	int result;

	if (stack == NULL)
		return libc_pthread_create()(thread, attributes, function,
					     argument);
	result = libc_pthread_create()(thread, attributes, ktr_signal_stack_run,
				       stack);
	if (result != 0)
		ktr_signal_stack_free(stack);
	return result;
}
/* NOLINTEND(*-parameter-name) */
