#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Tests that a program's own classes go by their names, in masks, filters and
# output. tests/library/classes.c describes the programs.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

PATH=$KTR_BUILD/tests/library:$PATH
# The two programs wrote it, and every release must read it.
SAMPLE=$SOURCE_DIR/tests/e2e/samples/classes-2.ktr
ONE='cache:first io:second net,cache,io:both db:early dev,http:late http:early dev,db:late'
TWO='io:first cache:second net,cache,io:both db:early dev,http:late http:early dev,db:late'

# calls SOURCE [OPTION...]: CLASS:MESSAGE of each event but those of the scope.
calls() {
	ktrctl -s "$1" export --format json "${@:2}" 2>>calls.log |
		jq -r 'select(.message | test("KTRGRAPH") | not) | "\(.class):\(.message)"' | xargs
}

calls_are() {
	[[ $(calls "${@:2}") == "$1" ]]
}

# holds COUNT SOURCE
holds() {
	[[ $(ktrctl -s "$2" export 2>/dev/null | wc -l) -eq $1 ]]
}

# check_filters SOURCE: it has all the events of classes_one, then of classes_two.
check_filters() {
	equal "$ONE $TWO" "$(calls "$1")"
	equal 'cache:first net,cache,io:both cache:second net,cache,io:both' "$(calls "$1" --class CACHE)"
	equal 'io:second net,cache,io:both io:first net,cache,io:both' "$(calls "$1" --class io)"
	equal 'db:early dev,db:late db:early dev,db:late' "$(calls "$1" --class all,-net,-dev,-http,-cache,-own:io)"
	equal 'cache=4 db=2 dev,db=2 dev,http=2 http=2 io=4 net,cache,io=2' \
		"$(ktrctl -s "$1" stats --by class --json | jq -r '"\(.class)=\(.count)"' | LC_ALL=C sort | xargs)"
}

test_names_reach_a_collector_and_every_verb() {
	start_collector hub
	certify web sender
	start_ktrd web --source "$KTR_DIR" --tls web.tls --forward "$(address_of hub)" \
		--mask 'http, db, cache, own:io'
	logged web "note: .*'cache,db,http,io' is not built in"
	equal http,db,cache,own:io "$(ktrctl -s web.sock status --json | jq -r '.sources[0].mask')"
	classes_one
	classes_two
	eventually holds 18 hub.sock
	check_filters hub.sock
	stop web
	stop hub
	ktrctl -s hub.store export --class '(io|cache,-io)' -o cut.ktr
	equal 'cache:first cache:second' "$(calls cut.ktr --where 'class=="cache"')"
	equal 'cache: io:' "$(ktrctl -s hub.store export --grep '^first' | awk '{ print $(NF - 1) }' | xargs)"
	equal 'cache io' "$(ktrctl -s hub.store top | awk '$NF == "first" { print $(NF - 2) }' | sort | xargs)"
	equal 'cache=6 db=4 http=4 io=6' "$(ktrctl -s hub.store classes | awk '$2 == "own" { print $1 "=" $5 }' | xargs)"
	equal classes_two "$(ktrctl -s hub.store spans --class io --slowest 5 --json | jq -r .comm)"
	ktrctl -s hub.store export --class db --format perfetto -o db.pftrace
	grep -qa 'dev,db' db.pftrace
}

test_the_sample_stays_readable() {
	check_filters "$SAMPLE"
}

test_a_name_is_enabled_before_its_program_starts() {
	refused 0 "note: 'cache' is not built in, and no running program" ktrctl sysctl mask=lock,Cache
	equal lock,cache "$(ktrctl sysctl -n mask)"
	classes_one
	equal 'cache:first net,cache,io:both' "$(calls "$KTR_DIR")"
	refused 0 "note: 'cahce' is not built in" ktrctl export --class cache,cahce
	refused 0 "mask is lock,cache; run 'ktrctl sysctl mask=lock,cache,queue'" ktrctl log queue unheard
	ktrctl log cache,queue heard
	equal 'cache,queue:heard' "$(calls "$KTR_DIR" --class queue)"
	equal 'debug.ktr.mask: lock,cache -> 8' "$(ktrctl sysctl mask=lock)"
}

test_a_near_miss_needs_a_program_that_has_it() {
	refused 1 "did you mean 'bio'.*own:io" ktrctl sysctl mask=io
	refused 2 "did you mean 'bio'" ktrctl export --class io
	start two classes_two pause
	eventually grep -q paused two.out
	equal 'debug.ktr.mask: 0 -> own:io' "$(ktrctl sysctl mask=io 2>&1)"
	refused 1 "did you mean 'lock'" ktrctl sysctl mask=io,lokc
	matches $'http +own +yes +no +1 site\nio +own +yes +yes' "$(ktrctl classes)"
	crash two
	KTR_MASK=io,http classes_two 2>said
	equal '' "$(<said)"
	equal 'io:first net,cache,io:both dev,http:late http:early' "$(calls "$KTR_DIR")"
}

test_a_daemon_filters_triggers_and_marks_by_name() {
	cat >k.conf <<-END
		mask = all, -http
		[store]
		class = db, queue
		[trigger full]
		class = queue
		freeze = yes
	END
	start_ktrd k --source "$KTR_DIR" --config k.conf
	equal all,-http "$(ktrctl -s k.sock sysctl -n mask)"
	classes_one
	eventually calls_are 'db:early dev,db:late' k.store
	ktrctl -s k.sock log queue full
	eventually logged k "'ktrctl sysctl mask=all,-http' thaws"
	stop k
	equal 'db:early dev,db:late queue:full' "$(calls k.store)"
}

test_an_alq_file_has_the_names() {
	ktrctl sysctl mask=all "alq_file=$PWD/file.alq" alq_enable=1 >/dev/null
	classes_two
	ktrctl sysctl alq_enable=0 >/dev/null
	eventually calls_are "$TWO" file.alq
}

test_record_and_why_know_the_names() {
	ulimit -c 0
	start record ktrctl record --mask db -o db.ktr -- classes_one abort
	finish record 134 2>/dev/null
	equal 'db:early dev,db:late' "$(calls db.ktr --class db)"
	matches ' dev,db: late' "$(ktrctl -s db.ktr why)"
}

run_tests "$@"
