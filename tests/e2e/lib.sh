# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# The end-to-end harness. A script sources this, defines test_* functions and
# calls run_tests "$@". Each scenario runs under errexit in an empty directory,
# with its own ring directory and with the build's programs on PATH.
#
#	KTR_BUILD=build bash tests/e2e/test_NAME.sh [test_function...]

set -u -o pipefail
SOURCE_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
KTR_BUILD=$(cd "${KTR_BUILD:-$SOURCE_DIR/build}" && pwd)
PATH=$KTR_BUILD/daemon:$KTR_BUILD/client:$KTR_BUILD/tests/tools:$PATH:/usr/sbin
unset KTR_MASK KTR_CPUMASK KTR_VERBOSE KTR_ENTRIES KTR_SOURCE KTR_TLS NOTIFY_SOCKET
export NO_COLOR=1
declare -A pids=()

fail() {
	printf 'FAIL: %.2000s\n' "$*" >&2
	exit 1
}

# skip REASON: ends a scenario that cannot run here, without passing it.
skip() {
	echo "$1" >skipped
	exit 77
}

# equal EXPECTED ACTUAL
equal() {
	[[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: expected '$1', got '$2'"
}

# matches REGEX TEXT
matches() {
	[[ $2 =~ $1 ]] || fail "line ${BASH_LINENO[0]}: '$2' does not match '$1'"
}

# refused STATUS REGEX COMMAND...: it exits so, with one line on stderr.
refused() {
	local expected=$1 pattern=$2 status=0 said
	shift 2
	said=$(timeout 60 "$@" 2>&1 >/dev/null) || status=$?
	[[ $status == "$expected" && $said =~ $pattern && $said != *$'\n'* ]] ||
		fail "$*: expected status $expected and one line with '$pattern'," \
			"got $status and '$said'"
}

# eventually COMMAND...: waits until it succeeds.
eventually() {
	local deadline=$((SECONDS + ${PATIENCE:-60}))
	until "$@"; do
		((SECONDS < deadline)) || fail "never came true: $*"
		sleep 0.05
	done
}

# start NAME COMMAND...: in the background, writing NAME.out and NAME.log.
start() {
	local name=$1
	shift
	: >"$name.log"
	"$@" >"$name.out" 2>"$name.log" &
	pids[$name]=$!
}

running() {
	kill -0 "${pids[$1]}" 2>/dev/null
}

exited() {
	! running "$1"
}

# logged NAME REGEX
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

daemon_is_ready() {
	logged "$1" '\bready\b' && return
	running "$1" || fail "$1 exited before it was ready"
	return 1
}

# start_ktrd NAME OPTION...: with the store NAME.store and the socket NAME.sock.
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

# start_collector NAME [OPTION...]: on a free port, and the same one next time.
start_collector() {
	local name=$1 address=127.0.0.1:0
	shift
	[[ -d $name.tls ]] || certify "$name" server
	[[ ! -f $name.log ]] || address=$(address_of "$name")
	start_ktrd "$name" --source none --tls "$name.tls" --listen "$address" "$@"
}

end_scenario() {
	local status=$? log
	((${#pids[@]} == 0)) || kill -KILL "${pids[@]}" 2>/dev/null || true
	wait 2>/dev/null
	if compgen -G 'sanitizer.*' >/dev/null; then
		cat sanitizer.* >&2
		status=1
	fi
	if [[ -f skipped ]]; then
		cat skipped >&2
	elif ((status != 0)); then
		status=1
		for log in *.log; do
			[[ ! -s $log ]] || tail -v -n 20 "$log" >&2
		done
	fi
	rm -rf "$WORK" "${KTR_DIR%/rings}"
	exit "$status"
}

run_scenario() {
	local memory=/dev/shm
	[[ -w $memory ]] || memory=/tmp
	WORK=$(mktemp -d /tmp/ktr-e2e.XXXXXX)
	KTR_DIR=$(mktemp -d "$memory/ktr-e2e.XXXXXX")/rings
	# Never the machine's own daemon.
	export KTR_SOCKET=$WORK/local.sock
	export KTR_DIR ASAN_OPTIONS=log_path=$WORK/sanitizer
	export UBSAN_OPTIONS=$ASAN_OPTIONS TSAN_OPTIONS=$ASAN_OPTIONS
	cd "$WORK" || exit 1
	trap end_scenario EXIT
	trap 'printf "FAIL: line %s: %s\n" "$LINENO" "$BASH_COMMAND" >&2' ERR
	set -eE
	"$1"
}

run_tests() {
	local -a scenarios=("$@")
	local scenario status passed=0 failed=0 skipped=0
	(($#)) || mapfile -t scenarios < <(compgen -A function test_)
	for scenario in "${scenarios[@]}"; do
		# Not in a condition, where bash would turn errexit off.
		(run_scenario "$scenario")
		status=$?
		if ((status == 0)); then
			echo "ok $scenario"
			passed=$((passed + 1))
		elif ((status == 77)); then
			echo "skipped $scenario"
			skipped=$((skipped + 1))
		else
			echo "FAILED $scenario"
			failed=$((failed + 1))
		fi
	done
	echo "scenarios: $passed passed, $failed failed, $skipped skipped"
	((passed > 0 && failed == 0))
}
