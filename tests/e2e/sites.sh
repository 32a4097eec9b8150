# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Helpers that drive tests/library/listed.c, a program with known sites.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

PATH=$KTR_BUILD/tests/library:$PATH
declare -A fifos=()

# open_fifo NAME: makes NAME.in, for `tell`.
open_fifo() {
	local fd
	mkfifo "$1.in"
	exec {fd}<>"$1.in"
	fifos[$1]=$fd
}

# tell NAME WORD...: gives a command, and waits until it has been carried out.
tell() {
	local name=$1 line="${*:2} #$SRANDOM"
	echo "$line" >&"${fifos[$name]}"
	eventually grep -qxF -- "$line" "$name.out"
}

# start_listed NAME [COMMAND...]
start_listed() {
	local name=$1
	shift
	(($#)) || set -- listed
	open_fifo "$name"
	start "$name" "$@" "$name.in"
	tell "$name" hello
}

# fork_listed PARENT NAME: a child that is then known as NAME, but not waited for.
fork_listed() {
	local before
	before=$(matching -c '^child' "$1.out")
	open_fifo "$2"
	ln -s "$1.out" "$2.out"
	tell "$1" fork "$2.in"
	tell "$2" hello
	pids[$2]=$(awk '$1 == "child" && n++ == '"$before"' { print $2 }' "$1.out")
}

# fire_anew TAG: a new process makes each call once.
fire_anew() {
	echo "fire $1" >once.in
	listed once.in >/dev/null
}

# fired TAG [SOURCE]: the first words of the events with that tag, sorted.
fired() {
	ktrctl -s "${2:-$KTR_DIR}" export --format json 2>/dev/null |
		jq -r --arg tag "$1" '.message // empty | split(" ") | select(.[1] == $tag)[0]' |
		sort | xargs
}

# places OPTION...: the listed sites, as FILE:LINE without directories.
places() {
	ktrctl sites --json "$@" 2>/dev/null | jq -r '"\(.file | sub(".*/"; "")):\(.line)"' | xargs
}

# places_are EXPECTED OPTION...
places_are() {
	[[ $(places "${@:2}") == "$1" ]]
}

# enabled_places [OPTION...]
# shellcheck disable=SC2120 # Only some scripts give options.
enabled_places() {
	ktrctl sites --json "$@" 2>/dev/null | jq -r 'select(.enabled) | "\(.file):\(.line)"' | xargs
}

# rules_are EXPECTED [SOURCE]: each rule's action and what it selects.
rules_are() {
	[[ $(ktrctl -s "${2:-$KTR_DIR}" status --json |
		jq -r '[.. | .rules? // empty | .[] | del(.left_ns) | join(" ")] | join("; ")') == "$1" ]]
}
