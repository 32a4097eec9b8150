#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# ktrctl sysctl, log and status, on ring directories and through daemons. These
# commands change or describe a running system, so a mistake must be refused
# before anything is set.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

status_has() {
	[[ $(ktrctl -s "$1" status --json) =~ $2 ]]
}

test_sysctl_reads_defaults_and_creates_nothing() {
	equal 'debug.ktr.entries: 1024' "$(ktrctl sysctl entries)"
	equal $'0\n1024' "$(ktrctl sysctl -n debug.ktr.mask entries)"
	matches '^debug.ktr.alq_enable: 0.*debug.ktr.version: [0-9]+$' "$(ktrctl sysctl -a)"
	equal "$(ktrctl sysctl)" "$(ktrctl sysctl debug.ktr)"
	[[ ! -e $KTR_DIR ]]
}

test_sysctl_sets_and_prints_the_change() {
	equal $'debug.ktr.mask: 0 -> 4616\ndebug.ktr.entries: 1024 -> 77' \
		"$(ktrctl sysctl mask=lock,intr,proc debug.ktr.entries=77)"
	equal '4616 -> 0' "$(ktrctl sysctl -n mask=none)"
	matches ' -> 3(,0)+$' "$(ktrctl -s fresh sysctl cpumask=0x3)"
	equal 77 "$(ktrctl sysctl -n entries)"
}

test_sysctl_checks_everything_before_setting_anything() {
	ktrctl sysctl mask=lock >/dev/null
	refused 1 "unknown oid 'msak'" ktrctl sysctl mask=all msak=1
	refused 1 'version.* read only' ktrctl sysctl mask=all version=9
	refused 1 'entries.*8388608' ktrctl sysctl mask=all entries=0
	refused 1 'mask.*lokc' ktrctl sysctl mask=all mask=lokc
	equal 8 "$(ktrctl sysctl -n mask)"
}

test_no_ring_directory_is_made_in_the_wrong_place() {
	start_ktrd lab --source "$KTR_DIR"
	stop lab
	refused 1 'lab.store is a store' ktrctl -s lab.store sysctl mask=all
	refused 1 'start ktrd' ktrctl -s lab.sock log gen hello
	refused 1 absent ktrctl -s absent sysctl mask
	[[ ! -e lab.sock && ! -e absent ]]
}

test_log_records_or_gives_the_remedy() {
	ktrctl sysctl mask=lock >/dev/null
	refused 0 "not recorded.*'ktrctl sysctl mask=gen,lock'" ktrctl log gen unseen
	equal '' "$(ktrctl log lock -- -two '100%s' words 2>&1)"
	matches '^[^'$'\n'']* lock: -two 100%s words$' "$(ktrctl export)"
	ktrctl sysctl cpumask=0 >/dev/null
	refused 0 'not recorded: the CPU mask' ktrctl log lock unseen
	refused 2 'class and a text' ktrctl log lock
	refused 2 lokc ktrctl log lokc text
	refused 2 'over 255 bytes' ktrctl log lock "$(printf '%0256d' 0)"
}

test_a_daemon_takes_tunables_and_markers() {
	certify lab server
	certify root admin
	start_ktrd lab --source "$KTR_DIR" --tls lab.tls --listen 127.0.0.1:0
	equal 'debug.ktr.mask: 0 -> 8' "$(ktrctl -s lab.sock sysctl mask=lock)"
	equal "$(ktrctl -s "$KTR_DIR" sysctl -a)" "$(ktrctl -s lab.sock sysctl -a)"
	KTR_SOURCE=tls://$(address_of lab)
	export KTR_SOURCE KTR_TLS=root.tls
	refused 0 'not recorded' ktrctl log gen unseen
	refused 1 'alq_file cannot be set' ktrctl sysctl mask=all alq_file=/tmp/x
	equal '8 -> 1' "$(ktrctl sysctl -n mask=gen)"
	ktrctl log gen from afar
	eventually status_has lab.sock '"stored":3,'
	matches 'gen: from afar$' "$(ktrctl export --class gen)"
	equal 'mask=lock mask=gen' "$(ktrctl export --class log | grep -o 'mask=[a-z]*' | xargs)"
}

test_sources_that_differ_are_named() {
	ktrctl -s one sysctl mask=gen >/dev/null
	ktrctl -s two sysctl mask=net >/dev/null
	start_ktrd lab --source one --source two
	matches 'one: debug.ktr.mask: 1.*two: debug.ktr.mask: 2$' \
		"$(ktrctl -s lab.sock sysctl mask)"
	equal 'debug.ktr.verbose: 0' "$(ktrctl -s lab.sock sysctl verbose)"
}

test_status_of_rings() {
	ktrctl sysctl mask=gen,lock >/dev/null
	emit -t 2 -n 5 -c gen
	matches $'kind: ring directory\nrecorded: 10\nstored: 10\nfiltered: 0\nlost: 0\n' \
		"$(ktrctl status)"
	status_has "$KTR_DIR" '"streams":1,.*"entries":1024'
	status_has "$KTR_DIR" '"mask":"gen,lock","cpumask":"all"'
	refused 1 absent ktrctl -s absent status
}

test_status_does_not_count_the_turnover_of_a_ring_as_lost() {
	local counts='[.recorded, .stored + .overwritten + .cleared, .lost, .overwritten > 0]'
	ktrctl sysctl mask=gen >/dev/null
	emit -n 200000 -c gen
	equal '[200000,200000,0,true]' "$(ktrctl status --json | jq -c "$counts")"
	ktrctl sysctl clear=1 >/dev/null
	equal '[200000,200000,0,0]' "$(ktrctl status --json |
		jq -c '[.recorded, .overwritten + .cleared, .lost, .stored]')"
}

test_status_of_daemons() {
	start_collector hub
	certify lab sender
	start_ktrd lab --source "$KTR_DIR" --mask all --tls lab.tls \
		--forward "$(address_of hub)"
	emit -t 2 -n 50
	eventually status_has lab.sock '"state":"live","backlog_bytes":0,"acknowledged":100,'
	eventually status_has lab.sock '"recorded":100,"stored":100,.*"mask":"all"'
	status_has hub.sock '"peers":\[.*"name":"lab",[^}]*"clock_offset_ns":-?[0-9]+,"events":100'
	matches $'\nforwards:\n  - address: 127[0-9.:]+\n    state: live\n' \
		"$(ktrctl -s lab.sock status)"
	stop hub
	emit -t 1 -n 1
	eventually status_has lab.sock '"backlog_bytes":[1-9].*"error":"'
	start busy emit -t 1 -n 1000000 -r 1000
	eventually status_has lab.sock '"events_per_second":[1-9]'
	crash busy
	stop lab
}

run_tests "$@"
