/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Local rings are live if they belong to the current boot. For other sources,
 * the daemon's table of hosts says who is connected; a store has a link to its
 * daemon's socket for this purpose.
 */
#include "client/control/presence.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/user/os.h"
#include "proto/net/host_facts.h"
#include "proto/query/source_name.h"
#include "proto/util/paths.h"
#include "proto/util/value.h"

static void ask_daemon(struct presence *presence, const char *target,
		       const char *tls)
{
	struct control control;
	struct ktr_error error;

	if (control_open_daemon(&control, target, tls, &error) != 0)
		return;
	presence->answered =
		host_list_ask(&presence->hosts, &control, NULL, &error) == 0;
	if (!presence->answered)
		host_list_free(&presence->hosts);
	control_close(&control);
}

void presence_learn(struct presence *presence, const char *source,
		    const char *tls)
{
	/* The link is in a store, which is the parent of a host's folder. */
	static const char *const ways[] = { "", "/.." };
	const enum ktr_name_kind kind =
		source != NULL ? ktr_name_probe(source) : KTR_NAME_IS_DIRECTORY;
	char link[PATH_MAX], store[PATH_MAX], name[KTR_DAEMON_LINK_BYTES];

	*presence = (struct presence){ .live_rings =
					       kind == KTR_NAME_IS_DEVICE ||
					       kind == KTR_NAME_IS_DIRECTORY ||
					       kind == KTR_NAME_IS_RING_FILE ||
					       kind == KTR_NAME_IS_KERNEL_LOG,
				       .cluster = kind == KTR_NAME_IS_CLUSTER };
	if (source == NULL) {
		ktr_local_socket(link, sizeof(link));
		ask_daemon(presence, link, NULL);
	} else if (kind == KTR_NAME_IS_DAEMON) {
		ask_daemon(presence, source, tls);
	}
	for (size_t i = 0;
	     i < 2 && kind == KTR_NAME_IS_STORE && !presence->answered; i++) {
		presence->of_folder = i > 0;
		(void)snprintf(store, sizeof(store), "%s%s", source, ways[i]);
		ktr_daemon_link_name(name, store);
		if (snprintf(link, sizeof(link), "%s/%s", store, name) <
		    PATH_MAX)
			ask_daemon(presence, link, NULL);
	}
}

void presence_free(struct presence *presence)
{
	host_list_free(&presence->hosts);
}

bool presence_covers(const struct presence *presence, const char *origin,
		     const struct ktr_account *account,
		     const struct ktr_account *newest, int64_t lead_ns)
{
	const Ktr__Pb__Host *host = host_list_find(&presence->hosts, origin);
	uint8_t boot_id[KTR_ID_BYTES];

	if (presence->live_rings) {
		ktr_os_boot_id(boot_id);
		if (memcmp(account->stream.boot_id, boot_id, KTR_ID_BYTES) == 0)
			return true;
	}
	if (memcmp(account->stream.boot_id, newest->stream.boot_id,
		   KTR_ID_BYTES) != 0)
		return false;
	if (presence->cluster)
		return llabs(account->last_ns - lead_ns - ktr_time_now()) <
		       KTR_HOST_SILENCE_NS;
	return host != NULL && host->connected;
}
