#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Events with named fields, more than six values and long text, on their way
# through a collector to each reader. tests/tools/named_events.c has the events.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

# collect [OPTION...]: starts the collector hub, and sends it the events.
collect() {
	start_collector hub "$@"
	certify lab sender
	{ frames sender origin=lab && named_events && frames end; } | speak lab
	eventually has_message '^wide: ' hub.sock
}

# chosen SOURCE [OPTION...]: the sequence numbers of its events.
chosen() {
	exported "$@" --format json | jq 'select(.message).seq' | xargs
}

test_filters_and_triggers_take_the_names_of_fields_and_events() {
	configure hub '[trigger t]' 'where = prev_pid == 4' 'before = 1s' 'after = 1s'
	collect --config hub.conf
	equal 1 "$(chosen hub.sock --where prev_pid==1)"
	equal '8 9' "$(chosen hub.sock --where 'prev_pid>7 && prev_comm==sh && prev_state==1')"
	refused 1 "has the field 'prev'.* prev_comm, prev_pid, " ktrctl -s hub.sock export --where 'prev>=0'
	equal 10 "$(chosen hub.sock --where 'last==0xffffffffffffffff && delta<0 && arg30==130')"
	equal '3 10' "$(chosen hub.sock --where 'arg1==3') $(chosen hub.sock --where 'arg1==107')"
	equal 10 "$(chosen hub.sock --grep 'x\\nx$')"
	equal 10 "$(chosen hub.sock --site test:wide)"
	equal "$(seq 0 9 | xargs)" "$(chosen hub.sock --site 'sched:*')"
	equal "$(seq 0 9 | xargs)" "$(chosen hub.sock --class sched)"
	eventually prints '3 4 5' chosen hub.sock --windows
	stop hub
	equal 1 "$(chosen hub.store --where prev_pid==1)"
	ktrctl verify hub.store >/dev/null
}

test_every_printer_shows_them() {
	local switch='sched_switch: prev_comm=sh prev_pid=1 prev_state=S' verb
	local wide='wide: last=18446744073709551615 line=x{3998}\\nx$'
	collect
	stop hub
	for verb in export show dump; do
		ktrctl -s hub.store "$verb" >printed
		grep -q " $switch\$" printed
		grep -qE " $wide" printed
	done
	equal '[["sh",1,1,"S"],{"prev_comm":"sh","prev_pid":1,"prev_state":1}]' \
		"$(exported hub.store --format json --where prev_pid==1 | jq -c '[.args, .fields]')"
	exported hub.store --format json --site test:wide >wide.json
	equal '[32,4000,{"cpu":100,"delta":-5,"address":"0x67","ratio":0.5,"mac":"0aff","arg1":107}]' \
		"$(jq -c '[(.args, .fields.line | length), (.fields | del(.line, .last))]' wide.json)"
	grep -q '"last":18446744073709551615}}$' wide.json
	matches ' 10 .* sched +sched:sched_switch +sched_switch: ' "$(ktrctl -s hub.store top)"
	matches 'tracefs kernel' "$(ktrctl -s hub.store list)"
}

test_perfetto_gets_fields_as_typed_arguments() {
	local schema=$SOURCE_DIR/proto/format/perfetto.proto
	collect
	equal 'string_value: "test:wide" name: "site"
int_value: 0 name: "cpu"
uint_value: 100 name: "field_cpu"
int_value: -5 name: "delta"
pointer_value: 103 name: "address"
double_value: 0.5 name: "ratio"
string_value: "0aff" name: "mac"
string_value: "X\\nx" name: "line"
uint_value: 107 name: "arg1"
uint_value: 18446744073709551615 name: "last"' \
		"$(exported hub.sock --format perfetto --site test:wide |
			protoc -I "${schema%/*}" --decode=ktr.perfetto.Trace "$schema" |
			sed -nE '/^      [a-z]+_value/ { N; s/x{3998}/X/; s/\n */ /; s/^ *//; p; }')"
}

run_tests "$@"
