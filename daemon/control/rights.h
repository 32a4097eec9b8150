/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions decide what a peer may do. A network peer has the roles in
 * its certificate, and a local peer those of its user; [peer] and [user]
 * sections of the configuration add to both. Once any of a peer's sections has
 * `hosts`, it may read and steer only the hosts that those sections list.
 */
#ifndef KTR_DAEMON_CONTROL_RIGHTS_H
#define KTR_DAEMON_CONTROL_RIGHTS_H

#include "daemon/config/config.h"
#include "proto/net/connection.h"

#define RIGHTS_TO_READ (KTR_ROLE_READER | KTR_ROLE_ADMIN)
#define RIGHTS_TO_SEND (KTR_ROLE_SENDER | KTR_ROLE_RELAY)

/*
 * True for root and for the user who started the daemon, who alone may choose a
 * file for it to write. The user that the daemon has become is only an admin.
 */
bool rights_is_owner(const struct ktr_peer *peer, uid_t starter);

/* Returns the peer's roles, as KTR_ROLE_ bits. */
unsigned int rights_roles(const struct config *config,
			  const struct ktr_peer *peer);

/*
 * Succeeds if the peer has one of `roles`. `action` completes "may not" in the
 * error. This and the next two fail with -EACCES and a line for the peer.
 */
int rights_require(const struct config *config, const struct ktr_peer *peer,
		   unsigned int roles, const char *action,
		   struct ktr_error *why);
/* Checks that the peer may send or read, whichever its hello announced. */
int rights_check_purpose(const struct config *config,
			 const struct ktr_peer *peer, struct ktr_error *why);
/* Checks that a sender or a relay may deliver the batches of `origin`. */
int rights_check_origin(const struct config *config,
			const struct ktr_peer *peer, const char *origin,
			struct ktr_error *why);

/*
 * True if the peer may see the host, for `roles` RIGHTS_TO_READ, or steer it,
 * for KTR_ROLE_ADMIN.
 */
bool rights_cover_host(const struct config *config, const struct ktr_peer *peer,
		       unsigned int roles, const char *host);
/*
 * The same test, which fails as rights_require does. Call it before looking the
 * host up, so that the refusal does not tell whether the host exists.
 */
int rights_require_host(const struct config *config,
			const struct ktr_peer *peer, unsigned int roles,
			const char *host, const char *action,
			struct ktr_error *why);
/*
 * False if some host may be hidden from the peer. It must then be sent no sum
 * over hosts, and no free text that may name one.
 */
bool rights_see_all(const struct config *config, const struct ktr_peer *peer);
/*
 * Returns the globs of the hosts that a reader may see, for free(3), or NULL
 * without memory.
 */
char *rights_seen_hosts(const struct config *config,
			const struct ktr_peer *peer);

/* True if a [user] section lets anyone else use the local socket. */
bool rights_have_user_sections(const struct config *config);

#endif
