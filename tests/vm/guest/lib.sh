# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# What the guest's scripts share, on top of the end-to-end harness.
# shellcheck source=tests/e2e/lib.sh
. "${BASH_SOURCE[0]%/*}/../../e2e/lib.sh"
export KTR_SOURCE=/dev/ktr

# load MODULE [PARAMETER...]
load() {
	insmod "/modules/$1.ko" "${@:2}"
}

# tune NAME VALUE
tune() {
	echo "$2" >"/proc/sys/debug/ktr/$1"
}

tunable() {
	echo "$(<"/proc/sys/debug/ktr/$1")"
}

# pin CPU_MASK: this shell, and what it starts.
pin() {
	local self=$BASHPID
	taskset -p "$1" "$self" >/dev/null
}

# Starts a ktrd that forwards to the host.
start_sender() {
	start_ktrd sender --source /dev/ktr --tls /guest.tls \
		--forward 10.0.2.100 "$@"
}

collector_has() {
	ktrctl -s tls://10.0.2.100 --tls /guest.tls export --class gen \
		2>/dev/null | grep -- "$1" >/dev/null
}

# Waits until all that was recorded is at the collector, and ends the recording.
finish_sending() {
	local cpu
	tune mask gen
	tune cpumask all
	for cpu in 0 1; do
		taskset $((1 << cpu)) ktrctl log gen "the end on cpu $cpu"
	done
	for cpu in 0 1; do
		eventually collector_has "the end on cpu $cpu"
	done
	stop sender
}
