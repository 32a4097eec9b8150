# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Helpers for scenarios that run ktrd, on top of the harness in lib.sh. They
# observe a daemon only as a user can: through ktrctl, its log, and its port.
# Many are conditions, to be passed to `eventually`.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# exported SOURCE [OPTION...]: its events, without ktrctl's notices.
exported() {
	must_not_crash ktrctl -s "$1" export "${@:2}" 2>/dev/null
}

# events SOURCE [FILTER...]: how many of emit's events it has.
events() {
	exported "$@" | matching -c ' event [0-9]'
}

# prints TEXT COMMAND...: it succeeds, and that is its output.
prints() {
	local output
	output=$("${@:2}") && [[ $output == "$1" ]]
}

# holds COUNT SOURCE [FILTER...]: it has exactly so many of emit's events.
holds() {
	prints "$1" events "${@:2}"
}

# lost SOURCE: the sum of its gaps.
lost() {
	exported "$1" --format json |
		awk -F '"lost":' 'NF > 1 { sum += $2 } END { print sum + 0 }'
}

# files DIRECTORY GLOB: how many files below it have such a name.
files() {
	find "$1" -type f -name "$2" | wc -l
}

# has_files COUNT DIRECTORY GLOB
has_files() {
	prints "$1" files "$2" "$3"
}

reload_count_above() {
	(($(matching -c 'reload\(ed$\| failed\)' "$1.log") > $2))
}

# reload NAME: sends SIGHUP, and waits for the outcome.
reload() {
	local before
	before=$(matching -c 'reload\(ed$\| failed\)' "$1.log")
	kill -HUP "${pids[$1]}"
	eventually reload_count_above "$1" "$before"
}

# configure NAME LINE...: writes NAME.conf.
configure() {
	printf '%s\n' "${@:2}" >"$1.conf"
}

# speak NAME [OPTION...]: sends standard input to the daemon hub, with the
# certificate in NAME.tls unless that is "-", until the daemon closes.
speak() {
	local -a identity=(-cert "$1.tls/cert.pem" -key "$1.tls/key.pem")
	local status=0
	[[ $1 != - ]] || identity=()
	timeout "${PATIENCE:-60}" openssl s_client -quiet -connect "$(address_of hub)" \
		"${identity[@]}" "${@:2}" >answer 2>speak.log || status=$?
	((status != 124)) || fail 'the daemon kept the connection open'
}

# say NAME WORD...: speaks the frames that these words stand for.
say() {
	frames "${@:2}" >question
	speak "$1" <question
}

# status_of NAME JQ_FILTER: prints that part of the daemon's status.
status_of() {
	must_not_crash ktrctl -s "$1.sock" status --json | jq -r "$2"
}

# reports NAME JQ_FILTER VALUE
reports() {
	prints "$3" status_of "$1" "$2"
}

# has_read NAME COUNT: it has taken so many events from its source since it
# started. A stop reads for only half a second, so a scenario waits for this first.
has_read() {
	reports "$1" '.sources[0].events' "$2"
}

# messages SOURCE [OPTION...]: the text of its events, oldest first.
messages() {
	exported "$1" --format json "${@:2}" | jq -r '.message // empty'
}

# has_message REGEX SOURCE [OPTION...]
has_message() {
	messages "${@:2}" | grep -E -- "$1" >/dev/null
}

# mask_is NUMBER [SOURCE]
mask_is() {
	prints "$1" must_not_crash ktrctl -s "${2:-$KTR_DIR}" sysctl -n mask
}

# compile NAME: builds the program on standard input against this build's libktr.
compile() {
	local sanitizers
	sanitizers=$(sed -n 's/^KTR_SANITIZE:[A-Z]*=//p' "$KTR_BUILD/CMakeCache.txt")
	cat >"$1.c"
	cc ${sanitizers:+"-fsanitize=$sanitizers"} -I"$KTR_BUILD/include" \
		-I"$SOURCE_DIR/kernel/include" -o "$1" "$1.c" "$KTR_BUILD/kernel/libktr.a" -pthread
}

# in_boot NUMBER COMMAND...: runs it as if the machine had booted anew.
in_boot() {
	printf '%08x-0000-4000-8000-000000000000\n' "$((0xb0070000 + $1))" >"boot-$1"
	# shellcheck disable=SC2016 # The inner shell expands it.
	unshare -rm sh -c 'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"' \
		"boot-$1" "${@:2}"
}

# run_ktrd_in_boot BOOT OPTION...: for `start`. The file "kmsg" is its kernel's log,
# and the directory "root" has what earlier boots left. Root needs no user
# namespace, and so can give up root.
run_ktrd_in_boot() {
	local flags=-rm
	((EUID != 0)) || flags=-m
	printf '%08x-0000-4000-8000-000000000000\n' "$((0xb0070000 + $1))" >boot_id
	# shellcheck disable=SC2016 # The inner shell expands it.
	KTR_LAST_BOOT=$PWD/root KTR_KMSG=kmsg exec unshare $flags sh -c \
		'mount --bind boot_id /proc/sys/kernel/random/boot_id && exec ktrd "$@"' - "${@:2}"
}

# The programs of the fault harness are built only on Linux.
need_harness() {
	command -v two_lives >/dev/null || skip 'it needs the fault harness'
}

run_lives() {
	exec two_lives "$@" <>lives.input
}

# start_lives EARLIER LATER: one stream with two futures. The later one is live
# in $KTR_DIR, and the earlier one has ended in the directory "earlier".
start_lives() {
	need_harness
	mkfifo lives.input
	KTR_MASK=all KTR_ENTRIES=5000 start lives run_lives "$@"
	eventually grep -q recorded lives.out
	mkdir -m 700 earlier
	mv earlier.ring "earlier/$(basename "$KTR_DIR"/*.ring)"
}
