/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The parts of "ktrctl hosts". A daemon gives the rows ready made, and
 * hosts_read.c makes them for any other source. hosts_attention.c says what is
 * wrong with each, and hosts_print.c prints them, the worst first.
 */
#ifndef KTR_CLIENT_CMD_HOSTS_H
#define KTR_CLIENT_CMD_HOSTS_H

#include "client/cli/output.h"
#include "client/control/presence.h"
#include "proto/filter/filter.h"
#include "proto/util/value.h"

/*
 * Fills an empty list from the streams of the invocation's source. Free it even
 * if this fails.
 */
int hosts_read(struct host_list *list, const struct invocation *call,
	       const struct ktr_filter *filter, const struct presence *presence,
	       struct ktr_error *error);

/* What can be wrong with a host, the most urgent first. */
enum concern {
	CONCERN_OFFLINE,
	CONCERN_SILENT,
	CONCERN_TROUBLE,
	CONCERN_UNCLEAN,
	CONCERN_LOSS,
	CONCERN_BACKLOG,
	CONCERN_EXPIRY,
	CONCERN_NO_MASK,
	CONCERNS,
};

/* Says a concern in a line, and returns false if the host does not have it. */
bool hosts_concern(const Ktr__Pb__Host *host, int64_t now_ns,
		   enum concern concern, struct ktr_error *line);
/* A time span in one whole unit, such as "3h". */
struct ktr_value_text hosts_span_text(int64_t ns);
/* The expiry in nanoseconds, or 0 if there is none within their range. */
int64_t hosts_expiry_ns(const Ktr__Pb__Host *host);

struct hosts_format {
	bool json;
	bool live;	/* the source knows who is connected, and their rates */
	size_t columns; /* at least HOSTS_COLUMNS_MIN */
};

#define HOSTS_COLUMNS_MIN 80
#define HOSTS_COLUMNS_MAX 120

/* Fails with -ENOMEM. */
int hosts_print(struct output *output, const struct host_list *list,
		const struct hosts_format *format);

#endif
