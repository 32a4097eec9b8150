#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Measures ktr beside LTTng and an earlier release,
# and prints a Markdown table. docs/internals/benchmarks.md
# gives the rows and their method.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/../e2e/lib.sh"
BENCH_DIR=$SOURCE_DIR/tests/bench
# shellcheck source=tests/bench/lib.sh
. "$BENCH_DIR/lib.sh"
# shellcheck source=tests/bench/trial.sh
. "$BENCH_DIR/trial.sh"
# shellcheck source=tests/bench/table.sh
. "$BENCH_DIR/table.sh"
# shellcheck source=tests/bench/rows.sh
. "$BENCH_DIR/rows.sh"
# shellcheck source=tests/bench/switches.sh
. "$BENCH_DIR/switches.sh"
# shellcheck source=tests/bench/rate.sh
. "$BENCH_DIR/rate.sh"
# shellcheck source=tests/bench/cluster.sh
. "$BENCH_DIR/cluster.sh"
# shellcheck source=tests/bench/quiet.sh
. "$BENCH_DIR/quiet.sh"
# shellcheck source=tests/bench/questions.sh
. "$BENCH_DIR/questions.sh"
# shellcheck source=tests/perfetto/processor.sh
. "$SOURCE_DIR/tests/perfetto/processor.sh"
ROWS=(masked switches event threads string quiet syncs busy path rate print seek questions latency memory recorded nats bulk fleet)
ROUNDS=${ROUNDS:-3}
LIFE_SECONDS=3600
PATH=$PATH:/usr/sbin:/sbin
export LC_ALL=C

misuse() {
	echo "bench: $*" >&2
	exit 2
}

check_usage() {
	local row
	for row; do
		[[ " ${ROWS[*]} " == *" $row "* ]] ||
			misuse "'$row' is not a row; use any of ${ROWS[*]}, or scale, soak or kernel alone"
	done
	[[ $ROUNDS =~ ^[1-9][0-9]?$ ]] || misuse "ROUNDS is '$ROUNDS'; use 1 to 99"
	[[ $TRACERS =~ ^(lttng|ktr(\ lttng)?(\ baseline)?)$ ]] ||
		misuse "TRACERS is '$TRACERS'; use 'ktr lttng baseline', or only some of those"
	[[ $TRACERS != *lttng* ]] || command -v workload_lttng >/dev/null ||
		misuse "the build has no LTTng 2.13; use ./run bench, or set TRACERS=ktr"
}

# Starts again in new namespaces. LTTng then meets nothing of the machine's own,
# loopback is the only network, and no process outlives this one.
isolate() {
	local -a unshare=(unshare --mount --net --pid --mount-proc --kill-child)
	((EUID == 0)) || unshare+=(--map-root-user)
	"${unshare[@]}" true ||
		misuse "cannot make namespaces for LTTng; run as root, or set TRACERS=ktr"
	ISOLATED=yes exec timeout --foreground -s KILL "$LIFE_SECONDS" \
		"${unshare[@]}" bash "$0" "$@"
}

furnish_namespaces() {
	trap 'exit 130' INT TERM HUP
	mount -t tmpfs tmpfs /run && mount -t tmpfs tmpfs /dev/shm && ip link set lo up
}

describe_machine() {
	echo "$(sed -n 's/^model name.*: //p;T;q' /proc/cpuinfo), $(nproc) cores," \
		"Linux $(uname -r | cut -d . -f 1,2)"
	[[ $TRACERS != *lttng* ]] || echo "LTTng $(pkg-config --modversion lttng-ust)," \
		"$(babeltrace2 --version | sed 's/ ".*//;q')"
	printf 'Rounds: %d, as median (least to greatest)\n\n' "$ROUNDS"
}

[[ ${1:-} != scale ]] || exec bash "$BENCH_DIR/scale.sh" "${@:2}"
[[ ${1:-} != soak ]] || exec bash "$BENCH_DIR/soak.sh" "${@:2}"
[[ ${1:-} != kernel ]] || exec "$SOURCE_DIR/tests/vm/run.sh" cost "${@:2}"
(($#)) || set -- "${ROWS[@]}"
check_usage "$@"
if [[ $TRACERS == *baseline* && ! ${ISOLATED:-} ]]; then
	baseline_build || misuse "cannot build commit $BASELINE; use a clone with its history, or set TRACERS='ktr lttng'"
fi
# The namespaces have no network. The row says so if the processor is missing.
[[ " $* " != *' questions '* || ${ISOLATED:-} ]] || need_trace_processor || true
if [[ ${ISOLATED:-} && $$ == 1 ]]; then
	furnish_namespaces || exit
elif [[ $TRACERS == *lttng* ]]; then
	isolate "$@"
fi
describe_machine
table_head
failures=0
for row; do
	# Not in a condition, where bash would turn errexit off.
	(run_scenario "row_$row")
	status=$?
	((status == 0)) || echo "| $row | | | | | | | **failed** |"
	failures=$((failures + status))
done
echo "bench: took $SECONDS s" >&2
((failures == 0))
