# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# The end-to-end harness. A script sources this, defines test_* functions and
# calls run_tests "$@". Each scenario runs under errexit in an empty directory,
# with its own ring directory and with the build's programs on PATH.
#
#	KTR_BUILD=build bash tests/e2e/test_NAME.sh [test_function...]
#
# Slow scenarios are named long_test_*. With KTR_LONG_TESTS=1, run_tests runs
# those in place of the others.
#
# Bash discards the status of $(COMMAND) in an argument, and of <(COMMAND), so
# `equal "$(A)" "$(B)"` would pass if both crashed. A failure in any subshell is
# therefore written to the file $FAILURES, which fails the scenario when it ends.
# That does not hold within a condition (if, !, ||, or `eventually`), so a helper
# that is used as one must return its commands' status itself.

set -u -o pipefail
SOURCE_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
KTR_BUILD=$(cd "${KTR_BUILD:-$SOURCE_DIR/build}" && pwd)
PATH=$KTR_BUILD/daemon:$KTR_BUILD/client:$KTR_BUILD/tests/tools:$KTR_BUILD/tests/faults:$PATH:/usr/sbin
unset KTR_MASK KTR_CPUMASK KTR_VERBOSE KTR_ENTRIES KTR_SOURCE KTR_TLS NOTIFY_SOCKET
export NO_COLOR=1
# No program of a test may trace this machine's kernel, or read its log. A guest
# unsets these.
export KTR_TRACEFS=none KTR_KMSG=none
# Nor may one read what this machine's earlier boots left, as in pstore.
export KTR_LAST_BOOT=none
declare -A pids=()
port_locks=()
FAILURES=/dev/null

# record_failure TEXT: fails the scenario, even from a subshell whose status and
# standard error are discarded.
record_failure() {
	printf 'FAIL: %.2000s\n' "$*" >>"$FAILURES"
}

# fail TEXT: ends the scenario, or the subshell that it is called in.
fail() {
	printf 'FAIL: %.2000s\n' "$*" >&2
	((BASHPID == ${SCENARIO_PID:-0})) || record_failure "$@"
	exit 1
}

# on_error STATUS LINE: the ERR trap, which subshells inherit. 141 is death by
# SIGPIPE, the normal end of a command in a substitution whose reader has left.
on_error() {
	local text="${BASH_SOURCE[1]##*/} line $2: status $1 from $BASH_COMMAND"
	if ((BASHPID == SCENARIO_PID)); then
		echo "FAIL: $text" >&2
	elif (($1 != 141)) && [[ -z ${RETRYING:-} ]]; then
		record_failure "$text"
	fi
}

# Bash calls this for a missing program. Under ! or ||, its absence would
# otherwise look like the failure that a scenario expects.
command_not_found_handle() {
	echo "$1: command not found" >&2
	record_failure "$1 is missing; ./run test installs what the tests need"
	return 127
}

# must_not_crash COMMAND...: for conditions, where the command may fail and be
# tried again, but must not die by a signal.
must_not_crash() {
	local status=0
	"$@" || status=$?
	((status <= 128 || status == 141)) || record_failure "$* died with status $status"
	return "$status"
}

# matching GREP_ARGUMENT...: grep, for which finding nothing is no failure. Unlike
# "|| true", it still fails if the file is missing or an earlier command in the
# pipeline failed.
matching() {
	grep "$@" || (($? == 1))
}

# skip REASON: ends a scenario that cannot run here, without passing it.
skip() {
	echo "$1" >"$WORK/skipped"
	exit 77
}

is_sanitized() {
	grep -q '^KTR_SANITIZE:[A-Z]*=.' "$KTR_BUILD/CMakeCache.txt"
}

# Linux lets most users mount in a namespace of their own. FreeBSD has no unshare.
has_mount_namespaces() {
	command -v unshare >/dev/null && unshare -rm true 2>/dev/null
}

# equal EXPECTED ACTUAL
equal() {
	[[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: expected '$1', got '$2'"
}

# matches REGEX TEXT: the groups are left in BASH_REMATCH.
matches() {
	[[ $2 =~ $1 ]] || fail "line ${BASH_LINENO[0]}: '$2' does not match '$1'"
}

# refused STATUS REGEX COMMAND...: it exits with STATUS, and its standard error is
# one line that matches REGEX.
refused() {
	local expected=$1 pattern=$2 status=0 said
	shift 2
	said=$(timeout 60 "$@" 2>&1 >/dev/null) || status=$?
	[[ $status == "$expected" && $said =~ $pattern && $said != *$'\n'* ]] ||
		fail "$*: expected status $expected and one line with '$pattern'," \
			"got $status and '$said'"
}

# eventually COMMAND...: waits until it succeeds. Until then, its substitutions
# may fail too.
eventually() {
	local deadline=$((SECONDS + ${PATIENCE:-60})) RETRYING=1
	until "$@"; do
		((SECONDS < deadline)) || fail "never came true: $*"
		sleep 0.05
	done
}

# start NAME COMMAND...: runs it in the background, writing NAME.out and NAME.log.
# Its status is for `finish` to judge.
start() {
	local name=$1
	shift
	: >"$name.out"
	: >"$name.log"
	FAILURES=/dev/null "$@" >"$name.out" 2>"$name.log" &
	pids[$name]=$!
}

running() {
	kill -0 "${pids[$1]}" 2>/dev/null
}

exited() {
	! running "$1"
}

# logged NAME REGEX: its standard error has such a line.
logged() {
	grep -qE -- "$2" "$1.log"
}

# finish NAME [STATUS]: waits for it to exit, with 0 unless told otherwise.
finish() {
	local status=0
	eventually exited "$1"
	wait "${pids[$1]}" 2>/dev/null || status=$?
	unset "pids[$1]"
	[[ $status == "${2:-0}" ]] || fail "$1 exited with $status, not ${2:-0}"
}

# stop NAME: asks it to end, and expects a clean exit.
stop() {
	kill -TERM "${pids[$1]}"
	finish "$1"
}

crash() {
	kill -KILL "${pids[$1]}"
	finish "$1" 137 2>/dev/null
}

is_frozen() {
	if [[ -f /proc/${pids[$1]}/stat ]]; then
		[[ $(<"/proc/${pids[$1]}/stat") == *') T '* ]]
	else
		[[ $(ps -o stat= -p "${pids[$1]}") == T* ]]
	fi
}

# freeze NAME: sends SIGSTOP, and waits until it has taken effect.
freeze() {
	kill -STOP "${pids[$1]}"
	eventually is_frozen "$1"
}

daemon_is_ready() {
	logged "$1" '\bready\b' && return
	running "$1" || fail "$1 exited before it was ready"
	return 1
}

# start_ktrd NAME OPTION...: starts one with the store NAME.store and the socket
# NAME.sock, and waits until it is ready.
start_ktrd() {
	local name=$1
	shift
	start "$name" ktrd --store "$name.store" --socket "$name.sock" "$@"
	eventually daemon_is_ready "$name"
}

# address_of NAME: where a ktrd listens.
address_of() {
	sed -n 's/.*listening on \(127[0-9.:]*\).*/\1/p' "$1.log" | tail -n 1
}

# certify NAME ROLE...: makes NAME.tls, and the CA if there is none yet.
certify() {
	local name=$1
	shift
	[[ -d ca ]] || ktrctl pki init ca >/dev/null 2>&1
	ktrctl pki issue ca "$name" "${@/#/--role=}" --san 127.0.0.1 \
		--out "$name.tls" >/dev/null 2>&1
}

# reserve_port: sets PORT to one that no other scenario gets while this one runs.
# It is below those that Linux and FreeBSD hand out for port 0, so nothing takes
# it by chance while its daemon is down.
reserve_port() {
	PORT=$((2000 + SRANDOM % 5000))
	mkdir "/tmp/ktr-e2e.port.$PORT" 2>/dev/null || return
	port_locks+=("/tmp/ktr-e2e.port.$PORT")
}

is_ready_or_exited() {
	logged "$1" '\bready\b' || exited "$1"
}

# start_collector NAME [OPTION...]: listens on a free port, and after a restart on
# the same one, so that its senders find it again.
start_collector() {
	local name=$1 address=127.0.0.1:0 PORT
	local -a options=(--source none --tls "$name.tls")
	shift
	[[ -d $name.tls ]] || certify "$name" server
	[[ ! -f $name.log ]] || address=$(address_of "$name")
	# Only a scenario gives its reservations back.
	if [[ -f $name.log || -z ${SCENARIO:-} ]]; then
		start_ktrd "$name" "${options[@]}" --listen "$address" "$@"
		return
	fi
	# A service of this machine may have the port.
	while [[ ! -f $name.log ]] || logged "$name" "127.0.0.1:$PORT: .*in use"; do
		eventually reserve_port
		start "$name" ktrd --store "$name.store" --socket "$name.sock" "${options[@]}" \
			--listen "127.0.0.1:$PORT" "$@"
		eventually is_ready_or_exited "$name"
	done
	daemon_is_ready "$name"
}

# The EXIT trap: kills what is still running, decides the result and cleans up.
end_scenario() {
	local status=$? log
	trap - ERR
	set +e
	((${#pids[@]} == 0)) || kill -KILL "${pids[@]}" 2>/dev/null
	wait 2>/dev/null
	cd "$WORK" || status=1
	if compgen -G 'sanitizer.*' >/dev/null; then
		cat sanitizer.* >&2
		status=1
	fi
	if [[ -s $FAILURES ]]; then
		uniq "$FAILURES" >&2
		status=1
	fi
	if [[ $status == 77 && -f skipped ]]; then
		echo "skipped $SCENARIO: $(<skipped)"
	elif ((status != 0)); then
		status=1
		for log in *.log; do
			[[ ! -s $log ]] || tail -v -n 20 "$log" >&2
		done
	fi
	rm -rf "$WORK" "${KTR_DIR%/rings}" "${port_locks[@]}"
	exit "$status"
}

run_scenario() {
	local memory=/dev/shm
	[[ -w $memory ]] || memory=/tmp
	SCENARIO=$1 SCENARIO_PID=$BASHPID
	WORK=$(mktemp -d /tmp/ktr-e2e.XXXXXX)
	KTR_DIR=$(mktemp -d "$memory/ktr-e2e.XXXXXX")/rings
	# ktrctl must never reach a ktrd that this machine runs for real.
	export KTR_SOCKET=$WORK/local.sock
	export KTR_DIR ASAN_OPTIONS=log_path=$WORK/sanitizer
	export UBSAN_OPTIONS=$ASAN_OPTIONS TSAN_OPTIONS=$ASAN_OPTIONS
	cd "$WORK" || exit 1
	trap end_scenario EXIT
	trap 'on_error "$?" "$LINENO"' ERR
	set -eE
	"$1"
}

# run_tests [SCENARIO...]: fails if one fails, or if none passes.
run_tests() {
	local -a scenarios=("$@")
	local scenario status passed=0 failed=0 skipped=0
	(($#)) || mapfile -t scenarios < <(compgen -A function "${KTR_LONG_TESTS:+long_}test_")
	FAILURES=$(mktemp /tmp/ktr-e2e.XXXXXX) || return
	for scenario in "${scenarios[@]}"; do
		: >"$FAILURES"
		# Not in a condition, where bash would turn errexit off.
		(run_scenario "$scenario")
		status=$?
		if ((status == 0)); then
			echo "ok $scenario"
			passed=$((passed + 1))
		elif ((status == 77)); then
			skipped=$((skipped + 1))
		else
			echo "FAILED $scenario"
			failed=$((failed + 1))
		fi
	done
	rm "$FAILURES"
	FAILURES=/dev/null
	echo "scenarios: $passed passed, $failed failed, $skipped skipped"
	# A script sets MAY_SKIP_ALL if some machines can run none of its scenarios.
	[[ -z ${MAY_SKIP_ALL:-} ]] || ((passed + failed > 0 || skipped == 0)) || return 77
	((passed > 0 && failed == 0))
}
