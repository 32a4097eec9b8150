/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This file is mostly about order. The start opens what needs root before it
 * changes user. A reload does all that can fail before it commits anything. A
 * shutdown stops the parts in the direction in which batches flow, so that each
 * has received everything before it stops:
 *
 *   signal              close the listeners, hold the senders, stop the inputs
 *   inputs finished     flush the store, and keep the triggers' windows
 *   windows kept        let the forwards flush, and end the sessions
 *   both have stopped   leave the event loop
 */
#include "daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <event2/thread.h>

#include "daemon/base/listener.h"
#include "daemon/base/log.h"
#include "daemon/base/process.h"
#include "daemon/base/watchdog.h"
#include "daemon/control/remote.h"
#include "daemon/control/rights.h"
#include "daemon/daemon_internal.h"
#include "daemon/hub/side_store.h"
#include "daemon/store_directory.h"
#include "proto/net/timing.h"
#include "proto/util/value.h"

static const Ktr__Pb__Status *daemon_metrics_cb(void *context)
{
	return daemon_status_cb(context, NULL);
}

/*
 * Gives the server, the forwards and the control handlers what they use. Call
 * it whenever the setup or the windows change, before the loop runs again.
 */
static void daemon_update_env(struct daemon *daemon)
{
	const char *certified = setup_certified_name(&daemon->setup);

	daemon->alias = (struct origin_alias){ 0 };
	if (certified != NULL) {
		memcpy(daemon->alias.stored, daemon->setup.stand_in,
		       sizeof(daemon->alias.stored));
		memcpy(daemon->alias.sent, certified, strlen(certified) + 1);
		store_keep_name(daemon->setup.config->store, certified);
	}
	daemon->control.config = daemon->setup.config;
	daemon->server_env = (struct server_env){
		.context = &daemon->context,
		.identity = &daemon->identity,
		.config = daemon->setup.config,
		.tls = daemon->setup.tls,
		.control = &daemon->control,
		.subscribers = daemon->subscribers,
		.window_subscribers = windows_subscribers(daemon->windows),
		.gather_status = daemon_status_cb,
		.argument = daemon,
	};
}

static struct listener_owner daemon_as_owner(const struct daemon *daemon)
{
	return (struct listener_owner){ daemon->context.base, server_accept,
					daemon->server, !daemon->started };
}

/*
 * Gives the endpoint that is open if its address stays, and otherwise a new
 * one, or NULL if `config` has none.
 */
static int daemon_open_metrics(struct daemon *daemon,
			       const struct config *config,
			       struct metrics **metrics,
			       struct ktr_error *error)
{
	const struct metrics_owner owner = { &daemon->context,
					     daemon_metrics_cb, daemon,
					     !daemon->started };
	int status = 0;

	*metrics = NULL;
	if (config->metrics == NULL)
		return 0;
	if (daemon->metrics != NULL &&
	    strcmp(config->metrics, daemon->setup.config->metrics) == 0)
		*metrics = daemon->metrics;
	else
		status = metrics_open(metrics, &owner, config->metrics, error);
	return status == 0 ? 0
			   : config_blame(config, OPTION_METRICS,
					  config->lines[OPTION_METRICS], status,
					  error);
}

/*
 * Opens the socket to other users only if some have rights. A peer's
 * credentials decide what it may do; the mode only keeps the rest from
 * connecting.
 */
static void daemon_set_socket_mode(const struct daemon *daemon)
{
	if (daemon->local_listener != NULL)
		(void)chmod(listener_name(daemon->local_listener),
			    rights_have_user_sections(daemon->setup.config)
				    ? 0666
				    : 0600);
}

/*
 * A socket that was configured must open. Without the default socket the daemon
 * still runs, and daemon_announce says why it is missing.
 */
static int daemon_open_socket(struct daemon *daemon, struct ktr_error *error)
{
	const struct config *config = daemon->setup.config;
	const struct listener_owner owner = daemon_as_owner(daemon);
	const bool configured = config_has(config, OPTION_SOCKET);
	int status = 0;

	if (config->socket == NULL)
		return 0;
	if (!configured)
		status = process_make_parents(config->socket, error);
	if (status == 0)
		status = listener_open_local(&daemon->local_listener, &owner,
					     config->socket, error);
	daemon_set_socket_mode(daemon);
	if (status == 0 && config->user != NULL)
		status = process_chown(config->user, config->socket, error);
	if (status == 0)
		return 0;
	config_blame(config, OPTION_SOCKET, config->lines[OPTION_SOCKET],
		     status, error);
	if (!configured)
		daemon->socket_error = *error;
	return configured ? status : 0;
}

static bool daemon_lacks_spool(const struct daemon *daemon,
			       const struct setup *setup)
{
	const struct hub *hub = daemon->context.hub;

	return setup_needs_spool(setup) && hub_spool(hub) == hub_store(hub);
}

static int daemon_open_store(struct daemon *daemon, struct ktr_error *error)
{
	const struct setup *setup = &daemon->setup;
	const struct config *config = setup->config;
	int status;

	if (config->store == NULL)
		return 0;
	status = hub_open_store(
		daemon->context.hub, config->store, &setup->limits,
		setup_needs_spool(setup) && store_has_spool(config->store),
		error);
	if (status == 0 && daemon_lacks_spool(daemon, setup))
		status = store_open_spool(daemon->context.hub, error);
	if (status != 0)
		return config_blame(config, OPTION_STORE,
				    config->lines[OPTION_STORE], status, error);
	memcpy(daemon->identity.store_id,
	       ktr_store_id(hub_store(daemon->context.hub)), KTR_ID_BYTES);
	status = hub_prepare_filter(daemon->context.hub, config->store_filter,
				    error);
	if (status == 0)
		hub_configure(daemon->context.hub, &setup->limits);
	return status;
}

/*
 * Devices, ports and the socket may need root. The store and ring directories
 * are opened as the user who will write in them.
 */
static int daemon_open_all(struct daemon *daemon, struct ktr_error *error)
{
	const struct config *config = daemon->setup.config;
	const struct listener_owner owner = daemon_as_owner(daemon);
	struct ktr_tls *tls = daemon->setup.tls;
	struct listener_list listeners = { 0 };
	int status = listener_list_open(&listeners, &daemon->listeners, &owner,
					config, error);

	daemon->listeners = listeners;
	if (status == 0)
		status = daemon_open_metrics(daemon, config, &daemon->metrics,
					     error);
	if (status == 0)
		status = inputs_prepare(daemon->inputs, config, tls, true,
					error);
	if (status == 0)
		status = config->user != NULL
				 ? store_make_for_user(config, error)
				 : daemon_open_store(daemon, error);
	if (status == 0)
		status = daemon_open_socket(daemon, error);
	if (status == 0 && config->user != NULL)
		status = process_become(config->user, error);
	if (status == 0 && config->user != NULL)
		status = daemon_open_store(daemon, error);
	if (status == 0)
		status = inputs_prepare(daemon->inputs, config, tls, false,
					error);
	if (status == 0)
		store_link_socket(config);
	return status;
}

/*
 * Opens the windows and the spool if `setup` needs them, starts its inputs, and
 * updates the forwards, which comes last because it cannot be undone. After a
 * failure the inputs are to be abandoned, and the rest is as it was.
 */
static int daemon_connect_parts(struct daemon *daemon,
				const struct setup *setup,
				struct ktr_error *error)
{
	const struct config *config = setup->config;
	struct hub *hub = daemon->context.hub;
	const bool opens_windows =
		daemon->windows == NULL && windows_wanted(config);
	const bool opens_spool = daemon_lacks_spool(daemon, setup);
	const bool makes_windows = opens_windows && config->store != NULL &&
				   !store_has_windows(config->store);
	const bool makes_spool = opens_spool && !store_has_spool(config->store);
	int status = 0;

	if (opens_windows)
		status = windows_open(&daemon->windows, &daemon->context,
				      daemon->inputs, config, error);
	if (status == 0 && opens_spool)
		status = store_open_spool(hub, error);
	if (status == 0)
		status = inputs_apply(daemon->inputs, error);
	if (status == 0)
		status = forwards_update(daemon->forwards,
					 windows_context(daemon->windows),
					 &config->forwards, setup->tls, error);
	if (status == 0)
		return 0;
	if (opens_spool)
		hub_abandon_spool(hub);
	if (makes_spool)
		store_remove_spool(config->store);
	if (opens_windows) {
		windows_free(daemon->windows);
		daemon->windows = NULL;
	}
	if (makes_windows)
		store_remove_windows(config->store);
	return status;
}

/*
 * Puts `next` into use. Every step that can fail comes before the first that
 * cannot be undone. On success *next holds the old setup, for the caller to
 * clear.
 */
static int daemon_swap(struct daemon *daemon, struct setup *next,
		       struct ktr_error *error)
{
	const struct listener_owner owner = daemon_as_owner(daemon);
	const struct setup old = daemon->setup;
	const struct config *config = next->config;
	struct listener_list listeners = { 0 };
	struct metrics *metrics = NULL;
	int status =
		inputs_prepare(daemon->inputs, config, next->tls, false, error);

	if (status == 0)
		status = daemon_open_metrics(daemon, config, &metrics, error);
	if (status == 0)
		status = listener_list_open(&listeners, &daemon->listeners,
					    &owner, config, error);
	if (status == 0)
		status = hub_prepare_filter(daemon->context.hub,
					    config->store_filter, error);
	if (status == 0 && daemon->windows != NULL)
		status = windows_prepare(daemon->windows, config, error);
	if (status == 0)
		status = daemon_connect_parts(daemon, next, error);
	if (status != 0) {
		if (metrics != daemon->metrics)
			metrics_close(metrics);
		listener_list_close(&listeners, &daemon->listeners);
		inputs_abandon(daemon->inputs);
		return status;
	}
	daemon->setup = *next;
	*next = old;
	daemon_update_env(daemon);
	listener_list_announce(&listeners, &daemon->listeners);
	listener_list_close(&daemon->listeners, &listeners);
	daemon->listeners = listeners;
	hub_configure(daemon->context.hub, &daemon->setup.limits);
	side_store_configure(daemon->context.side, config->store_filter);
	inputs_commit(daemon->inputs);
	windows_commit(daemon->windows, config);
	if (metrics != daemon->metrics) {
		metrics_close(daemon->metrics);
		metrics_announce(metrics);
		daemon->metrics = metrics;
	}
	daemon_set_socket_mode(daemon);
	server_recheck(daemon->server);
	hosts_review(daemon->context.hosts);
	return 0;
}

static void daemon_reload(struct daemon *daemon)
{
	struct setup next = { 0 };
	struct config *config;
	struct ktr_error error;
	int status = config_load(&config, daemon->arguments, &error);

	if (status == 0)
		status = setup_make(&next, config, &daemon->setup, &error);
	if (status == 0)
		status = daemon_swap(daemon, &next, &error);
	setup_clear(&next);
	setup_warn_of_tls(&daemon->setup);
	tls_watch_restart(daemon->tls_watch);
	if (status == 0)
		log_info("reloaded");
	else
		log_error("reload failed, so nothing changes: %s", error.text);
}

static void daemon_renew_cb(void *context)
{
	struct daemon *daemon = context;
	struct setup next;
	struct ktr_error error;

	if (daemon->stopping || !setup_renew(&next, &daemon->setup))
		return;
	if (daemon_swap(daemon, &next, &error) != 0)
		log_error("cannot take the new certificates: %s", error.text);
	else if (ktr_tls_check(daemon->setup.tls, NULL) == 0)
		log_info("took the new certificates in %s", next.config->tls);
	ktr_tls_unref(next.tls);
}

static void daemon_part_stopped_cb(void *context)
{
	struct daemon *daemon = context;

	if (--daemon->parts_running == 0)
		event_base_loopexit(daemon->context.base, NULL);
}

static void daemon_windows_stopped_cb(void *context)
{
	struct daemon *daemon = context;
	daemon->parts_running = 2;
	forwards_stop(daemon->forwards, daemon_part_stopped_cb, daemon);
	server_stop(daemon->server, daemon_part_stopped_cb, daemon);
}

static void daemon_inputs_stopped_cb(void *context)
{
	struct daemon *daemon = context;

	hub_flush(daemon->context.hub);
	if (daemon->windows != NULL)
		windows_stop(daemon->windows, daemon_windows_stopped_cb,
			     daemon);
	else
		daemon_windows_stopped_cb(daemon);
}

static void daemon_close_listeners(struct daemon *daemon)
{
	listener_list_close(&daemon->listeners, NULL);
	listener_close(daemon->local_listener);
	daemon->local_listener = NULL;
	metrics_close(daemon->metrics);
	daemon->metrics = NULL;
}

static void daemon_signal_cb(evutil_socket_t number, short what, void *context)
{
	struct daemon *daemon = context;

	(void)what;
	if (number == SIGUSR1)
		inputs_note_shutdown(daemon->inputs);
	if (daemon->stopping)
		return;
	if (number == SIGHUP) {
		process_notify("RELOADING=1");
		daemon_reload(daemon);
		process_notify("READY=1");
		return;
	}
	daemon->stopping = true;
	process_notify("STOPPING=1");
	daemon_close_listeners(daemon);
	server_hold(daemon->server);
	inputs_stop(daemon->inputs, daemon_inputs_stopped_cb, daemon);
}

/* Rings are swept on timers, for which the default clock is too coarse. */
static struct event_base *loop_new(void)
{
	struct event_config *config = event_config_new();
	struct event_base *base;

	if (config == NULL)
		return NULL;
	(void)event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
	base = event_base_new_with_config(config);
	event_config_free(config);
	return base;
}

static int daemon_make_parts(struct daemon *daemon, struct ktr_error *error)
{
	static const int signals[] = { SIGHUP, SIGTERM, SIGINT, SIGUSR1 };
	struct context *context = &daemon->context;

	if (evthread_use_pthreads() != 0 ||
	    (context->base = loop_new()) == NULL)
		return ktr_fail_errno(error, "cannot make the event loop");
	for (size_t i = 0; i < sizeof(signals) / sizeof(signals[0]); i++) {
		daemon->signals[i] = evsignal_new(context->base, signals[i],
						  daemon_signal_cb, daemon);
		if (daemon->signals[i] == NULL ||
		    event_add(daemon->signals[i], NULL) != 0)
			return ktr_fail_memory(error);
		if (signals[i] != SIGHUP)
			watchdog_watch(signals[i]);
	}
	context->workers = workers_new(context->base);
	context->hub = hub_new(context->base);
	context->side = side_store_new(context->hub, context->workers);
	daemon->inputs = inputs_new(context);
	daemon->control = (struct control){ .inputs = daemon->inputs,
					    .context = context,
					    .name = context->name,
					    .starter = geteuid() };
	context->remote = remote_new(context, &daemon->control);
	daemon->server = server_new(&daemon->server_env);
	daemon->tls_watch = tls_watch_new(context->base, &daemon->setup,
					  daemon_renew_cb, daemon);
	if (context->workers == NULL || context->hub == NULL ||
	    context->side == NULL || daemon->inputs == NULL ||
	    context->remote == NULL || daemon->server == NULL ||
	    daemon->tls_watch == NULL)
		return ktr_fail_memory(error);
	return 0;
}

static int daemon_start_parts(struct daemon *daemon, struct ktr_error *error)
{
	int status;

	side_store_configure(daemon->context.side,
			     daemon->setup.config->store_filter);
	side_store_recover(daemon->context.side);
	daemon->context.hosts =
		hosts_new(&daemon->context, daemon_gather_host_cb, daemon);
	daemon->subscribers = subscribers_new(&daemon->context);
	daemon->forwards = forwards_new(&daemon->context);
	if (daemon->context.hosts == NULL || daemon->subscribers == NULL ||
	    daemon->forwards == NULL)
		return ktr_fail_memory(error);
	status = daemon_connect_parts(daemon, &daemon->setup, error);
	if (status != 0)
		return status;
	daemon_update_env(daemon);
	inputs_commit(daemon->inputs);
	hosts_review(daemon->context.hosts);
	return 0;
}

int daemon_start(struct daemon **result, struct setup *setup,
		 char *const *arguments, struct ktr_error *error)
{
	struct daemon *daemon = calloc(1, sizeof(*daemon));
	int status;

	if (daemon == NULL) {
		setup_clear(setup);
		return ktr_fail_memory(error);
	}
	daemon->setup = *setup;
	*setup = (struct setup){ 0 };
	daemon->arguments = arguments;
	daemon->started_ns = ktr_os_time_ns(CLOCK_MONOTONIC);
	ktr_identity_init(&daemon->identity, daemon->setup.name);
	daemon->context.name = daemon->identity.name;
	daemon->context.alias = &daemon->alias;
	memcpy(daemon->context.instance, daemon->identity.instance_id,
	       KTR_ID_BYTES);
	status = daemon_make_parts(daemon, error);
	if (status == 0)
		status = daemon_open_all(daemon, error);
	if (status == 0)
		status = daemon_start_parts(daemon, error);
	daemon->started = status == 0;
	if (status != 0)
		daemon_free(daemon);
	else
		*result = daemon;
	return status;
}

void daemon_announce(const struct daemon *daemon)
{
	const struct config *config = daemon->setup.config;

	for (const char *const *path = daemon->context.source_paths;
	     *path != NULL; path++)
		log_info("reading %s", *path);
	if (config->store != NULL)
		log_info("storing up to %s in %s",
			 ktr_size_text(config->max_bytes).text, config->store);
	if (daemon->local_listener != NULL)
		log_info("serving %s", listener_name(daemon->local_listener));
	else if (config->socket != NULL)
		log_warning("no local socket: %s", daemon->socket_error.text);
	listener_list_announce(&daemon->listeners, NULL);
	metrics_announce(daemon->metrics);
	tls_watch_restart(daemon->tls_watch);
	log_info("ready as %s", daemon->context.name);
}

int daemon_run(struct daemon *daemon, struct ktr_error *error)
{
	if (event_base_dispatch(daemon->context.base) < 0)
		return ktr_fail_errno(error, "the event loop failed");
	hub_flush(daemon->context.hub);
	return 0;
}

/* True if the store has no filter, and no forward needs the spool store. */
static bool daemon_spool_is_spent(struct daemon *daemon)
{
	Ktr__Pb__Status status = KTR__PB__STATUS__INIT;
	bool spent = true;

	if (!daemon->stopping || daemon->setup.config->store_filter != NULL ||
	    !setup_needs_spool(&daemon->setup))
		return false;
	forwards_status(daemon->forwards, &status);
	for (size_t i = 0; i < status.n_forwards; i++)
		spent &= status.forwards[i]->state ==
				 KTR__PB__FORWARD_STATUS__STATE__LIVE &&
			 status.forwards[i]->backlog_bytes == 0 &&
			 status.forwards[i]->n_refused_origins == 0;
	return spent;
}

void daemon_free(struct daemon *daemon)
{
	struct context *context = &daemon->context;
	const bool spool_is_spent = daemon_spool_is_spent(daemon);

	daemon_close_listeners(daemon);
	tls_watch_free(daemon->tls_watch);
	server_free(daemon->server);
	forwards_free(daemon->forwards);
	remote_free(context->remote);
	workers_free(context->workers);
	windows_free(daemon->windows);
	subscribers_free(daemon->subscribers);
	control_clear(&daemon->control);
	inputs_free(daemon->inputs);
	hosts_free(context->hosts);
	side_store_free(context->side);
	hub_free(context->hub);
	if (spool_is_spent)
		store_remove_spool(daemon->setup.config->store);
	/*
	 * The signal handlers go last, so that a second SIGTERM cannot kill the
	 * process while it seals its files.
	 */
	for (size_t i = 0; i < sizeof(daemon->signals) / sizeof(struct event *);
	     i++)
		ktr_loop_event_free(daemon->signals[i]);
	if (context->base != NULL)
		event_base_free(context->base);
	setup_clear(&daemon->setup);
	free(daemon);
}
