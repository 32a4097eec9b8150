#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# A collector refuses commands for a host that it knows only through NATS.
# shellcheck source=tests/e2e/nats.sh
. "$(dirname "$0")/nats.sh"

test_a_host_behind_nats_is_named_as_unreachable() {
	# shellcheck disable=SC2119 # It takes no argument here.
	start_nats
	start_sender web --remote-control yes
	emit_at web -n 5
	start_ktrd archive --tls reader.tls --source "$NATS"
	eventually holds 5 archive.sock
	refused 1 '^ktrctl: web: unreachable: .*through NATS, which carries no commands' \
		ktrctl -s archive.sock sysctl --host 'w*' mask=0
	emit_at web -n 5 -f 1
	eventually holds 10 archive.sock
}

run_tests "$@"
