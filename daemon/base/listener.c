/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file binds the sockets itself, to give errors with a remedy and to learn
 * which port was chosen, and leaves the accepting to libevent's evconnlistener.
 */
#include "daemon/base/listener.h"

#include <errno.h>
#include <event2/http.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <event2/listener.h>

#include "daemon/base/log.h"
#include "proto/net/lookup.h"
#include "proto/net/timing.h"

#define ACCEPT_REST_MS 500
/* The kernel queues no more peers than can be greeted before they give up. */
#define BACKLOG 256
#define BIND_RETRY_MS 2000
#define SOCKET_KIND (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

struct listener {
	struct listener_owner owner;
	char name[KTR_ADDRESS_BYTES];
	bool local;
	struct evconnlistener *accepters[LISTENER_SOCKETS_MAX];
	struct ktr_address bound[LISTENER_SOCKETS_MAX];
	size_t count;
	uint64_t accepted;
	struct event *retry;
	struct log_limit warnings;
	struct evhttp *http; /* it accepts the peers, unless it is NULL */
	/* These serve a listener that waits for its address. */
	struct ktr_address address;
	struct ktr_lookup *lookup;
	struct ktr_error fault;
};

static void listener_accept_cb(struct evconnlistener *accepter,
			       evutil_socket_t fd, struct sockaddr *name,
			       int bytes, void *context)
{
	struct listener *listener = context;

	(void)name;
	(void)bytes;
	if (++listener->accepted % LISTENER_ACCEPTS_A_TURN == 0 &&
	    ktr_timer_start(listener->retry, 0))
		evconnlistener_disable(accepter);
	listener->owner.accepted(listener->owner.context, fd, listener->local);
}

/*
 * accept() failed, probably for lack of descriptors. The socket stays readable,
 * so stop accepting for a while to avoid a busy loop.
 */
static void listener_error_cb(struct evconnlistener *accepter, void *context)
{
	struct listener *listener = context;

	log_limited(&listener->warnings, "cannot accept on %s: %s",
		    listener->name, strerror(errno));
	evconnlistener_disable(accepter);
	ktr_timer_start(listener->retry, ACCEPT_REST_MS);
}

static void listener_looked_up_cb(void *context, struct addrinfo *found,
				  const char *why);

static void listener_retry_cb(evutil_socket_t fd, short what, void *context)
{
	struct listener *listener = context;

	(void)fd;
	(void)what;
	for (size_t i = 0; i < listener->count; i++)
		evconnlistener_enable(listener->accepters[i]);
	if (listener->count > 0)
		return;
	listener->lookup =
		ktr_lookup_start(listener->owner.base, &listener->address,
				 listener_looked_up_cb, listener);
	if (listener->lookup == NULL)
		ktr_timer_start(listener->retry, BIND_RETRY_MS);
}

static struct listener *listener_new(const struct listener_owner *owner,
				     const char *name)
{
	struct listener *listener = calloc(1, sizeof(*listener));

	if (listener == NULL)
		return NULL;
	listener->owner = *owner;
	(void)snprintf(listener->name, sizeof(listener->name), "%s", name);
	listener->retry = evtimer_new(owner->base, listener_retry_cb, listener);
	if (listener->retry == NULL) {
		free(listener);
		return NULL;
	}
	return listener;
}

static int close_after_failure(int fd)
{
	const int code = -errno;

	close(fd);
	return code;
}

/* Listens on a bound socket, and takes the descriptor even on failure. */
static int listener_listen(struct listener *listener, int fd)
{
	struct evconnlistener *accepter = evconnlistener_new(
		listener->owner.base, listener_accept_cb, listener,
		LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, BACKLOG, fd);

	if (accepter == NULL)
		return close_after_failure(fd);
	evconnlistener_set_error_cb(accepter, listener_error_cb);
	listener->accepters[listener->count++] = accepter;
	return 0;
}

static int address_resolve(const struct ktr_address *address,
			   struct addrinfo **list, struct ktr_error *error)
{
	const struct addrinfo hints = { .ai_flags = AI_PASSIVE,
					.ai_socktype = SOCK_STREAM };
	const bool any =
		address->host[0] == '\0' || strcmp(address->host, "*") == 0;
	const int code =
		getaddrinfo(any ? NULL : address->host, "0", &hints, list);

	if (code != 0)
		return ktr_fail(error, -EADDRNOTAVAIL,
				"cannot listen on %s: %s", address->text,
				gai_strerror(code));
	return 0;
}

/*
 * Returns a bound descriptor or a negative errno. An IPv6 address that is
 * `alone` takes IPv4 too; otherwise IPv4 is left to its own socket.
 */
static int address_bind(struct addrinfo *entry, uint16_t port, bool alone,
			struct ktr_address *bound)
{
	const int yes = 1;
	const int only_six = !alone;
	struct sockaddr_storage name = { 0 };
	socklen_t bytes = sizeof(name);
	const int fd = socket(entry->ai_family, SOCKET_KIND, 0);

	if (fd < 0)
		return -errno;
	(void)setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
	if (entry->ai_family == AF_INET6) {
		(void)setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only_six,
				 sizeof(only_six));
		((struct sockaddr_in6 *)entry->ai_addr)->sin6_port =
			htons(port);
	} else {
		((struct sockaddr_in *)entry->ai_addr)->sin_port = htons(port);
	}
	if (bind(fd, entry->ai_addr, entry->ai_addrlen) != 0 ||
	    getsockname(fd, (struct sockaddr *)&name, &bytes) != 0)
		return close_after_failure(fd);
	ktr_address_from_socket(bound, (struct sockaddr *)&name, bytes);
	return fd;
}

static int address_failure(const struct ktr_address *address, int code,
			   struct ktr_error *error)
{
	const char *remedy = "";

	if (code == -EADDRINUSE)
		remedy = "; stop what listens there, or choose another port";
	else if (code == -EADDRNOTAVAIL)
		remedy = "; give an address of this machine, or 0.0.0.0";
	else if (code == -EACCES)
		remedy = "; choose a port above 1023";
	return ktr_fail(error, code, "cannot listen on %s: %s%s", address->text,
			strerror(-code), remedy);
}

/*
 * Binds each address of a name. If the port is 0, the first socket chooses it
 * for the rest. With a NULL `listener` it only tries the addresses, on any
 * port.
 */
static int listener_bind_all(struct listener *listener,
			     const struct ktr_address *address,
			     struct addrinfo *list, struct ktr_error *error)
{
	uint16_t port = listener != NULL ? address->port : 0;
	size_t count = 0;
	int status = 0;

	for (struct addrinfo *entry = list;
	     entry != NULL && count < LISTENER_SOCKETS_MAX;
	     entry = entry->ai_next) {
		struct ktr_address bound = { 0 };
		const int fd = address_bind(entry, port, list->ai_next == NULL,
					    &bound);

		/* A name may have an address of a family that is turned off. */
		if (fd == -EAFNOSUPPORT || fd == -EADDRNOTAVAIL)
			continue;
		if (fd < 0) {
			status = fd;
		} else if (listener == NULL) {
			close(fd);
		} else {
			listener->bound[count] = bound;
			port = bound.port;
			status = listener_listen(listener, fd);
		}
		if (status != 0)
			break;
		count++;
	}
	if (status == 0 && count == 0)
		status = -EADDRNOTAVAIL;
	return status == 0 ? 0 : address_failure(address, status, error);
}

static int listener_resolve_and_bind(struct listener *listener,
				     const struct ktr_address *address,
				     struct ktr_error *error)
{
	struct addrinfo *list;
	int status = address_resolve(address, &list, error);

	if (status != 0)
		return status;
	status = listener_bind_all(listener, address, list, error);
	freeaddrinfo(list);
	return status;
}

static void listener_unbind(struct listener *listener)
{
	for (; listener->count > 0; listener->count--)
		if (listener->accepters[listener->count - 1] != NULL)
			evconnlistener_free(
				listener->accepters[listener->count - 1]);
}

static void listener_looked_up_cb(void *context, struct addrinfo *found,
				  const char *why)
{
	struct listener *listener = context;
	const struct ktr_error before = listener->fault;

	if (found == NULL)
		ktr_fail(&listener->fault, 0, "cannot listen on %s: %s",
			 listener->name, why);
	else if (listener_bind_all(listener, &listener->address, found,
				   &listener->fault) != 0)
		listener_unbind(listener);
	ktr_lookup_free(listener->lookup);
	listener->lookup = NULL;
	if (listener->count == 0)
		ktr_timer_start(listener->retry, BIND_RETRY_MS);
	else if (listener->http != NULL &&
		 !listener_give_to_http(listener, listener->http))
		log_error("cannot serve %s: out of memory", listener->name);
	if (listener->count > 0 ||
	    strcmp(before.text, listener->fault.text) != 0)
		listener_announce(listener);
}

int listener_check_network(const struct ktr_address *address,
			   struct ktr_error *error)
{
	return listener_resolve_and_bind(NULL, address, error);
}

int listener_open_network(struct listener **result,
			  const struct listener_owner *owner,
			  const struct ktr_address *address,
			  struct ktr_error *error)
{
	struct listener *listener = listener_new(owner, address->text);
	int status;

	if (listener == NULL)
		return ktr_fail_memory(error);
	listener->address = *address;
	status = listener_resolve_and_bind(listener, address, error);
	if (status == -EADDRNOTAVAIL && owner->waits) {
		listener->fault = *error;
		status = ktr_timer_start(listener->retry, BIND_RETRY_MS)
				 ? 0
				 : ktr_fail_memory(error);
	}
	if (status != 0)
		listener_close(listener);
	else
		*result = listener;
	return status;
}

/*
 * accept() failed, probably for lack of descriptors. evhttp owns the callback
 * argument, so the retry timer cannot be reached. Sleep 1 ms to avoid a busy
 * loop.
 */
static void listener_http_error_cb(struct evconnlistener *accepter,
				   void *context)
{
	(void)accepter;
	(void)context;
	(void)usleep(1000);
}

bool listener_give_to_http(struct listener *listener, struct evhttp *http)
{
	listener->http = http;
	for (size_t i = 0; i < listener->count; i++) {
		if (evhttp_bind_listener(http, listener->accepters[i]) == NULL)
			return false;
		evconnlistener_set_error_cb(listener->accepters[i],
					    listener_http_error_cb);
		listener->accepters[i] = NULL;
	}
	return true;
}

int listener_check_local(const char *path, struct ktr_error *error)
{
	const size_t room = sizeof(((struct sockaddr_un *)NULL)->sun_path);
	struct stat file;

	if (strlen(path) >= room)
		return ktr_fail(error, -ENAMETOOLONG,
				"a socket's path may have at most %zu bytes, "
				"and %s is longer",
				room - 1, path);
	if (lstat(path, &file) == 0 && !S_ISSOCK(file.st_mode))
		return ktr_fail(error, -EEXIST,
				"%s exists and is not a socket; choose another "
				"path",
				path);
	return 0;
}

/* True if the socket file was left by a daemon that has died. */
static bool local_is_stale(const struct sockaddr_un *name)
{
	const int fd = socket(AF_UNIX, SOCKET_KIND, 0);
	bool stale;

	if (fd < 0)
		return false;
	stale = connect(fd, (const struct sockaddr *)name, sizeof(*name)) !=
			0 &&
		errno == ECONNREFUSED;
	close(fd);
	return stale;
}

static int local_bind(const char *path)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	const int fd = socket(AF_UNIX, SOCKET_KIND, 0);

	if (fd < 0)
		return -errno;
	(void)snprintf(name.sun_path, sizeof(name.sun_path), "%s", path);
	if (local_is_stale(&name))
		(void)unlink(path);
	if (bind(fd, (struct sockaddr *)&name, sizeof(name)) != 0)
		return close_after_failure(fd);
	return fd;
}

int listener_open_local(struct listener **result,
			const struct listener_owner *owner, const char *path,
			struct ktr_error *error)
{
	struct listener *listener;
	int status = listener_check_local(path, error);

	if (status != 0)
		return status;
	listener = listener_new(owner, path);
	if (listener == NULL)
		return ktr_fail_memory(error);
	status = local_bind(path);
	listener->local = status >= 0;
	if (listener->local)
		status = listener_listen(listener, status);
	if (status == 0) {
		*result = listener;
		return 0;
	}
	listener_close(listener);
	if (status == -EADDRINUSE)
		return ktr_fail(error, status,
				"another daemon serves %s; stop it, or choose "
				"another socket",
				path);
	return ktr_fail(error, status, "cannot make the socket %s: %s", path,
			strerror(-status));
}

void listener_close(struct listener *listener)
{
	if (listener == NULL)
		return;
	if (listener->local)
		(void)unlink(listener->name);
	listener_unbind(listener);
	ktr_lookup_free(listener->lookup);
	event_free(listener->retry);
	free(listener);
}

const char *listener_fault(const struct listener *listener)
{
	return listener->count == 0 ? listener->fault.text : NULL;
}

void listener_announce(const struct listener *listener)
{
	if (listener->count == 0)
		log_warning("%s (still trying)", listener->fault.text);
	for (size_t i = 0; i < listener->count; i++)
		if (listener->http != NULL)
			log_info("metrics at http://%s/metrics",
				 listener->bound[i].text);
		else
			log_info("listening on %s", listener->bound[i].text);
}

const char *listener_name(const struct listener *listener)
{
	return listener->name;
}

const char *listener_bound(const struct listener *listener, size_t index)
{
	if (index >= listener->count)
		return NULL;
	return listener->local ? listener->name : listener->bound[index].text;
}
