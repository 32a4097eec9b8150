/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Where batches are in a NATS cluster. nats://HOST[:PORT][,HOST...][/NAME]
 * names its servers and a family of streams, by default KTR. Shard 0 is the
 * stream NAME, and shard N is NAME_N. An origin's subject is name.N.ORIGIN,
 * with '~' for each dot of the origin.
 */
#ifndef KTR_NATS_ADDRESS_H
#define KTR_NATS_ADDRESS_H

#include <stdbool.h>

#include "proto/format/origin.h"
#include "proto/net/address.h"

#define KTR_NATS_PORT_DEFAULT 4222
#define KTR_NATS_ADDRESS_BYTES 640
#define KTR_NATS_SERVERS_MAX 9
#define KTR_NATS_FAMILY_MAX 32
#define KTR_NATS_REPLICAS_MAX 5
#define KTR_NATS_SHARDS_MAX 64
#define KTR_NATS_LINGER_MAX_MS 500

struct ktr_nats_address {
	char text[KTR_NATS_ADDRESS_BYTES]; /* in one spelling */
	char family[KTR_NATS_FAMILY_MAX + 1];
	struct ktr_address servers[KTR_NATS_SERVERS_MAX];
	size_t server_count;
};

/* How to make missing streams, and to fill them. 0 stands for each default. */
struct ktr_nats_layout {
	uint32_t shards;
	uint32_t replicas;
	uint64_t max_bytes; /* of each stream */
	int64_t max_ns;
	int64_t linger_ns; /* between an origin's small messages */
};

struct ktr_nats_name {
	char text[128];
};

bool ktr_nats_is_address(const char *text);
/* Looks nothing up. It also fails if this build cannot reach a cluster. */
int ktr_nats_address_parse(struct ktr_nats_address *address, const char *text,
			   struct ktr_error *error);

uint32_t ktr_nats_shard(const char *origin, uint32_t shards);
struct ktr_nats_name ktr_nats_stream(const struct ktr_nats_address *address,
				     uint32_t shard);
/* An origin of "*" stands for all. */
struct ktr_nats_name ktr_nats_subject(const struct ktr_nats_address *address,
				      uint32_t shard, const char *origin);
/* A name as one token of a subject. */
struct ktr_nats_name ktr_nats_token(const char *name);
/* False if the subject's last token is no origin. */
bool ktr_nats_origin(char origin[KTR_ORIGIN_MAX + 1], const char *subject);

#endif
