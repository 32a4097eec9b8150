/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The default paths of ktrd's store and socket. ktrd and ktrctl both take them
 * from here, so that they find each other with no options.
 */
#ifndef KTR_UTIL_PATHS_H
#define KTR_UTIL_PATHS_H

#include <stdbool.h>
#include <stddef.h>

#include "proto/util/error.h"

/* Root's socket and store. Other users look here for the machine's daemon. */
#define KTR_SYSTEM_SOCKET "/var/run/ktrd.sock"
extern const char ktr_system_store[];

/* If set, this names the default socket, and no other is tried. */
#define KTR_SOCKET_VARIABLE "KTR_SOCKET"

/* A daemon given a store but no socket listens here, inside the store. */
#define KTR_STORE_SOCKET ".socket"

/*
 * Names the link in a store to the socket of the daemon that last served it.
 * The name has the directory's inode, so that a copy leads to no daemon.
 */
#define KTR_DAEMON_LINK_BYTES 32
void ktr_daemon_link_name(char name[KTR_DAEMON_LINK_BYTES], const char *store);

/*
 * The calling user's defaults: root's are above, and anyone else's are in
 * $XDG_STATE_HOME or ~/.local/state. Nothing is created.
 */
int ktr_default_store(char *path, size_t capacity, struct ktr_error *error);
int ktr_default_socket(char *path, size_t capacity, struct ktr_error *error);

/* Where a reader looks: the default socket if it exists, and else root's. */
void ktr_local_socket(char *path, size_t capacity);

/* TMPDIR, or else /var/tmp, since /tmp is often too small. */
const char *ktr_temporary_directory(void);
/* Makes a nameless file there. Returns its descriptor, or a negative errno. */
int ktr_temporary_file(void);

/* The ring directory in which the machine's services record. */
#define KTR_SERVICES_DIR "/run/ktr"

/* True if KTR_SERVICES_DIR is a local source of this user's. */
bool ktr_services_dir_usable(void);

#endif
