# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Helpers for scenarios with several senders, each with its own ring directory.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "${BASH_SOURCE[0]}")/ktrd.sh"

rings_of() {
	echo "${KTR_DIR%/*}/$1"
}

# start_sender NAME COLLECTOR [OPTION...]
start_sender() {
	[[ -d $1.tls ]] || certify "$1" sender
	start_ktrd "$1" --source "$(rings_of "$1")" --tls "$1.tls" --forward "$(address_of "$2")" "${@:3}"
}

# start_relay NAME COLLECTOR [OPTION...]: one without a source of its own.
start_relay() {
	[[ -d $1.tls ]] || certify "$1" server relay
	start_collector "$1" --forward "$(address_of "$2")" "${@:3}"
}

# on NAME COMMAND...: runs it on that sender's machine.
on() {
	KTR_DIR=$(rings_of "$1") "${@:2}"
}

# hosts_say SOURCE JQ_FILTER [OPTION...]: the filter's results for all rows, on one line.
hosts_say() {
	must_not_crash ktrctl -s "$1" hosts --json "${@:3}" 2>/dev/null | jq -r "$2" | paste -sd ' '
}

# host_is SOURCE HOST JQ_FILTER VALUE
host_is() {
	prints "$4" hosts_say "$1" "$3" --host "$2"
}

# are_connected SOURCE HOST...: exactly these, in order of name, and each has reported.
are_connected() {
	prints "${*:2}" connected_hosts "$1"
}

connected_hosts() {
	hosts_say "$1" 'select(.connected and .version).host' | tr ' ' '\n' | LC_ALL=C sort | paste -sd ' '
}

metrics_address() {
	sed -n 's|.*metrics at http://\(127.0.0.1:[0-9]*\)/metrics|\1|p' "$1.log" | tail -n 1
}

scrape() {
	curl -sS --noproxy '*' --max-time 60 --fail "http://$(metrics_address "$1")${2:-/metrics}"
}

# measures NAME LINE
measures() {
	scrape "$1" | grep -xF -- "$2" >/dev/null
}
