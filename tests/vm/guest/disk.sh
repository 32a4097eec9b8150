# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# A guest with a real disk. It checks that an idle machine with every class on
# settles, so that tracing does not feed itself, and then halts while ALQ holds
# an event, which the host must find in the file.
# shellcheck source=tests/vm/guest/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"

IDLE_SECONDS=3
IDLE_RATE_MAX=1000
# An emulated kernel may raise a soft interrupt at each of its two CPUs' 250 ticks
# a second. PREEMPT_RT wakes a thread for each, which makes 8 events.
[[ $(uname -v) != *PREEMPT_RT* ]] || IDLE_RATE_MAX=$((IDLE_RATE_MAX + 2 * 250 * 8))

# idle_rates NAME: events a second, in two periods after one to settle in.
idle_rates() {
	local period start rates=()
	tune mask all
	start=$((EPOCHSECONDS + 2))
	idle_for $((2 + 2 * IDLE_SECONDS))
	tune mask 0
	ktrctl show /V /a >"/tmp/$1"
	for period in 0 1; do
		rates+=("$(awk -v from=$((start + period * IDLE_SECONDS)) -v span="$IDLE_SECONDS" \
			'{ t = substr($3, 1, 10) - from } t >= 0 && t < span { n++ }
			END { print int(n / span) }' "/tmp/$1")")
	done
	echo "idle, every class on, $1: ${rates[*]} events a second"
	for period in 0 1; do
		((rates[period] > 0 && rates[period] < IDLE_RATE_MAX)) || {
			cut -d ' ' -f 4- "/tmp/$1" | tr -d '0-9' | cut -c -60 | sort | uniq -c | sort -n | tail
			fail "the guest did not settle"
		}
	done
	tune clear 1
}

test_an_idle_guest_settles() {
	cd /disk
	load ktr entries=100000
	idle_rates alone
	start_sender --name guest
	idle_rates forwarding
	finish_sending
	rmmod ktr
}

test_alq_is_left_on() {
	load ktr mask=gen alq_file=/disk/ktr.out alq_depth=100000 alq_enable=1
	load ktr_emit running=1
	eventually reaches alq_cnt 1000
	rmmod ktr_emit
	echo "emitted $(emitted)"
	load ktr_halt
}

mkdir /disk
eventually test -b /dev/nvme0n1
mount -t ext4 /dev/nvme0n1 /disk
run_tests test_an_idle_guest_settles test_alq_is_left_on
