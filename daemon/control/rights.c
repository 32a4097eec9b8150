/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Rights are worked out from the configuration at each call and never cached,
 * so a reload applies to the peers that are already connected.
 */
#include "daemon/control/rights.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/format/origin.h"
#include "proto/format/origin_globs.h"

static bool grant_applies(const struct config_grant *grant,
			  const struct ktr_peer *peer)
{
	if (peer->local)
		return grant->name == NULL && grant->uid == peer->uid;
	return grant->name != NULL &&
	       fnmatch(grant->name, peer->name, FNM_CASEFOLD) == 0;
}

bool rights_is_owner(const struct ktr_peer *peer, uid_t starter)
{
	return peer->local && (peer->uid == 0 || peer->uid == starter);
}

unsigned int rights_roles(const struct config *config,
			  const struct ktr_peer *peer)
{
	unsigned int roles = peer->local ? 0 : peer->roles;

	if (rights_is_owner(peer, geteuid()))
		return KTR_ROLE_ADMIN;
	for (size_t i = 0; i < config->grant_count; i++)
		if (grant_applies(&config->grants[i], peer))
			roles |= config->grants[i].roles;
	return roles;
}

int rights_require(const struct config *config, const struct ktr_peer *peer,
		   unsigned int roles, const char *action,
		   struct ktr_error *why)
{
	const unsigned int held = rights_roles(config, peer);
	char held_text[KTR_ROLES_TEXT_BYTES];
	char needed[KTR_ROLES_TEXT_BYTES];

	if (held & roles)
		return 0;
	/* The error names the least of the roles that would do. */
	ktr_roles_print(roles & -roles, needed);
	if (peer->local)
		return ktr_fail(why, -EACCES,
				"user %lu may not %s; be root or the daemon's "
				"user, or have the role %s in a [user] section "
				"of its configuration",
				(unsigned long)peer->uid, action, needed);
	return ktr_fail(why, -EACCES,
			"%s may not %s: that takes the role %s, and its "
			"certificate has %s; issue one with that role, or give "
			"it under [peer %s] in the daemon's configuration",
			peer->name, action, needed,
			ktr_roles_print(held, held_text), peer->name);
}

/* Walks the peer's sections that have `hosts`, from NULL and up to NULL. */
static const struct config_grant *
next_limit(const struct config *config, const struct ktr_peer *peer,
	   const struct config_grant *previous)
{
	for (size_t i = previous != NULL
				? (size_t)(previous - config->grants) + 1
				: 0;
	     i < config->grant_count; i++)
		if (config->grants[i].hosts != NULL &&
		    grant_applies(&config->grants[i], peer))
			return &config->grants[i];
	return NULL;
}

bool rights_cover_host(const struct config *config, const struct ktr_peer *peer,
		       unsigned int roles, const char *host)
{
	const struct config_grant *grant = next_limit(config, peer, NULL);
	bool listed = grant == NULL;

	for (; !listed && grant != NULL;
	     grant = next_limit(config, peer, grant)) {
		const bool only_to_see =
			(grant->roles & RIGHTS_TO_READ) == KTR_ROLE_READER;

		listed = (!only_to_see || roles & KTR_ROLE_READER) &&
			 ktr_origin_globs_match(grant->hosts, host);
	}
	return listed && rights_roles(config, peer) & roles;
}

int rights_require_host(const struct config *config,
			const struct ktr_peer *peer, unsigned int roles,
			const char *host, const char *action,
			struct ktr_error *why)
{
	const int status = rights_require(config, peer, roles, action, why);
	const char *verb = roles & KTR_ROLE_READER ? "see" : "steer";

	if (status != 0 || rights_cover_host(config, peer, roles, host))
		return status;
	if (peer->local)
		return ktr_fail(why, -EACCES,
				"user %lu may not %s on %.64s; the hosts that "
				"it may %s are listed in its [user] sections "
				"of the daemon's configuration",
				(unsigned long)peer->uid, action, host, verb);
	return ktr_fail(why, -EACCES,
			"%s may not %s on %.64s; the hosts that it may %s are "
			"listed in its [peer] sections of the daemon's "
			"configuration",
			peer->name, action, host, verb);
}

bool rights_see_all(const struct config *config, const struct ktr_peer *peer)
{
	const struct config_grant *grant = next_limit(config, peer, NULL);
	bool all = grant == NULL;

	for (; !all && grant != NULL; grant = next_limit(config, peer, grant))
		all = ktr_origin_globs_include(grant->hosts, "*");
	return all;
}

char *rights_seen_hosts(const struct config *config,
			const struct ktr_peer *peer)
{
	const struct config_grant *grant = NULL;
	size_t bytes = 1;
	char *globs, *end;

	if (rights_see_all(config, peer))
		return strdup("*");
	while ((grant = next_limit(config, peer, grant)) != NULL)
		bytes += strlen(grant->hosts) + 1;
	globs = end = calloc(1, bytes);
	while (globs != NULL &&
	       (grant = next_limit(config, peer, grant)) != NULL)
		end = stpcpy(stpcpy(end, ","), grant->hosts);
	return globs;
}

int rights_check_purpose(const struct config *config,
			 const struct ktr_peer *peer, struct ktr_error *why)
{
	if (peer->purpose == KTR__PB__HELLO__PURPOSE__REQUEST)
		return rights_require(config, peer, RIGHTS_TO_READ, "read",
				      why);
	if (peer->purpose != KTR__PB__HELLO__PURPOSE__SEND)
		return ktr_fail(why, -EACCES,
				"this ktrd does not know that purpose; upgrade "
				"it");
	if (peer->local)
		return ktr_fail(why, -EACCES,
				"events are only taken over TLS, where a "
				"certificate names their host");
	return rights_require(config, peer, RIGHTS_TO_SEND, "send events", why);
}

int rights_check_origin(const struct config *config,
			const struct ktr_peer *peer, const char *origin,
			struct ktr_error *why)
{
	const unsigned int roles = rights_roles(config, peer);

	if (roles & KTR_ROLE_SENDER && strcmp(origin, peer->name) == 0)
		return 0;
	if (!(roles & KTR_ROLE_RELAY) && !ktr_origin_valid(peer->name))
		return ktr_fail(
			why, -EACCES,
			"%s may not send as %s: a wildcard, or any name "
			"that is no host's, does not say whose events they "
			"are; "
			"issue each machine its own certificate, or at the "
			"collector add "
			"[peer %s] with role = relay and origins = %s",
			peer->name, origin, peer->name, origin);
	if (!(roles & KTR_ROLE_RELAY))
		return ktr_fail(why, -EACCES,
				"%s may not send as %s: a sender sends only "
				"under its certificate's name; leave --name "
				"out, or make it a relay",
				peer->name, origin);
	for (size_t i = 0; i < config->grant_count; i++)
		if (config->grants[i].origins != NULL &&
		    grant_applies(&config->grants[i], peer) &&
		    ktr_origin_globs_match(config->grants[i].origins, origin))
			return 0;
	return ktr_fail(why, -EACCES,
			"%s may not relay %s; add that to the origins of "
			"[peer %s] at the collector",
			peer->name, origin, peer->name);
}

bool rights_have_user_sections(const struct config *config)
{
	for (size_t i = 0; i < config->grant_count; i++)
		if (config->grants[i].name == NULL)
			return true;
	return false;
}
