#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Fields that formats name, and the filters by condition and by thread, in
# ktrctl and in ktrd's configuration. tests/tools/named_calls.c has the events.
# shellcheck source=tests/e2e/disk.sh
. "$(dirname "$0")/disk.sh"

SAMPLE=$SOURCE_DIR/tests/e2e/samples/names-1.ktr
NAMES='addr, fd, id, len, peer, pid, ratio, s, start, arg0 to arg2, host, '

# shown SOURCE FIELD [OPTION...]: that field of each event, or - if it has none.
shown() {
	exported "$1" "${@:3}" --format json | jq -r "select(.message).fields.$2 // \"-\"" | xargs
}

test_a_file_of_the_first_release_has_named_fields() {
	equal '{"fd":5,"peer":"a","len":100}
{"fd":6,"peer":"b","len":200}
{"fd":7,"peer":"A","len":400}
{"fd":8,"peer":"my db","len":800}
{"addr":255,"s":"ab"}
null
{"id":"request","start":1,"fd":9}
{"pid":4,"ratio":0.5}' "$(exported "$SAMPLE" --format json | jq -c .fields)"
	equal '5 7' "$(shown "$SAMPLE" fd --where 'fd==7 || !(peer!="a" || len>100) && len>0')"
	equal '5 7' "$(shown "$SAMPLE" fd --where peer==a --ignore-case)"
	equal 8 "$(shown "$SAMPLE" fd --grep 'MY D[B]' --comm 'NAMED_*' --ignore-case)"
	equal 4 "$(shown "$SAMPLE" pid --tid "$(exported "$SAMPLE" --format json | jq -s '.[-1].tid')")"
}

test_a_field_that_no_site_has_is_an_error() {
	local verb
	for verb in export show dump top stats spans; do
		refused 1 "has the field 'peers' \\(did you mean 'peer'\\?\\); the fields are $NAMES" \
			ktrctl -s "$SAMPLE" "$verb" --where 'fd==5 || !(peers==a)'
	done
	refused 1 "the fields are $NAMES" ktrctl -s "$SAMPLE" export --where no==1 --pid 1 --until @5
	refused 1 "has the field 'no'" ktrctl -s "$SAMPLE" stats --by peer,no
	refused 1 "has the field 'arg3'" ktrctl -s "$SAMPLE" stats --of arg3
	refused 1 "has the field 'no'" ktrctl -s "$SAMPLE" spans --from a --to b --key no
	refused 2 "needs &&, \\|\\| or \\) at column 8, 'len>1\\)'" ktrctl -s "$SAMPLE" export --where '(fd==5 len>1)'
}

test_another_filter_does_not_make_a_field_unknown() {
	local other
	# The index rules out the batch that has the field, or every batch.
	ktrctl record -o both.ktr -- sh -c 'named_calls && emit -t 1 -n 3 -c lock'
	for other in --site=emit.c --class=lock --pid=1 --host=none --until=@5 --comm=none; do
		ktrctl -s both.ktr export --where ratio==0.5 "$other" >printed 2>said
		equal '' "$(cat printed && matching 'has the field' said)"
	done
}

test_a_daemon_takes_the_same_filters() {
	configure web '[store]' 'Ignore-Case = Yes' 'comm = NAMED_C*, other name' \
		'where = "!(peer == B)"'
	start_host web --config web.conf
	start follower ktrctl -s web.sock tail --where 'fd==8 || ratio>0'
	eventually logged follower "has the field 'fd' yet"
	on web emit -t 1 -n 3
	on web named_calls
	eventually prints '5 7 8 - - 9 -' shown web.sock fd
	eventually prints 2 matching -cE 'fd=8|reaped' follower.out
	stop follower
	equal 2 "$(grep -c = follower.out)"
	equal '5 7' "$(shown web.sock fd --where 'host==web && peer==a' --ignore-case)"
	refused 1 "has the field 'no'.*; the fields are $NAMES" ktrctl -s web.sock export --where no==1
	stop web
}

run_tests "$@"
