/* SPDX-License-Identifier: BSD-2-Clause */
/* This writes the table of hosts in Prometheus's text format. */
#ifndef KTR_DAEMON_METRICS_HOST_METRICS_H
#define KTR_DAEMON_METRICS_HOST_METRICS_H

#include <event2/buffer.h>

#include "daemon/hosts/hosts.h"

/* Returns false without memory. */
bool host_metrics_write(struct evbuffer *out, struct hosts *hosts);

#endif
