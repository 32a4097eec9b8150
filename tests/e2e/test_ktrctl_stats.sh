#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# ktrctl stats, against jq's own figures from the JSON export and against known
# extremes. tests/tools/planted_values.c has the events.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

# plant ARGUMENT...: leaves the events in rings that hold them all.
plant() {
	KTR_MASK=all KTR_ENTRIES=131072 planted_values "$@"
}

# agrees KEYS VALUE OPTION...: stats with these options has the rows that jq makes
# of events.json. KEYS gives an event's or a row's keys, and VALUE an event's number.
agrees() {
	ktrctl -s hub.store stats --json "${@:3}" >rows.json 2>notes
	equal true "$(jq -n --slurpfile events events.json --slurpfile rows rows.json "
		def keys_: $1;"'
		def near($want): (. - $want | fabs) <= ($want | fabs) / 100;
		def rank($percent): .[(length * $percent / 100 | ceil) - 1];
		($events | map({keys: keys_, value: ('"$2"')} | select(all(.keys[], .value; . != null))) |
			group_by(.keys) | map({keys: .[0].keys, values: (map(.value) | sort)})) as $groups |
		($rows | sort_by(keys_)) as $rows |
		($groups | length) > 0 and ($groups | map(.keys)) == ($rows | map(keys_)) and
		all(range($rows | length); $groups[.].values as $v | $rows[.] |
			[.count, .sum, .min, .max] == ($v | [length, add, min, max]) and
			(.p50 | near($v | rank(50))) and (.p90 | near($v | rank(90))) and
			(.p99 | near($v | rank(99))))')"
}

test_figures_agree_with_a_script_over_the_export() {
	plant mixed 2400
	start_ktrd hub --source "$KTR_DIR"
	eventually reports hub .stored 2400
	ktrctl -s hub.sock stats --by op,tid --of size --hist --json >remote.json 2>notes
	stop hub
	exported hub.store --format json | jq -c '{class, tid, comm, message, time, args,
		site: "\(.file):\(.line)"} + .fields' >events.json
	agrees '[]' .size --of size
	matches 'left out 1200 events that have no number for size' "$(<notes)"
	agrees '[.site]' '.args[1] | numbers // null' --by site --of arg1
	agrees '[.op, .tid]' .size --by 'op, tid' --of size --hist
	cmp rows.json remote.json
	equal true "$(jq -s 'all(.count == ([.hist[].count] | add) and
		.hist[0].from <= .min and .max < .hist[-1].to)' rows.json)"
	agrees '[.class, .comm, .op]' .ratio --by class,comm --by op --of ratio
	agrees '[.message]' .tid --by message --of tid
	agrees '[.fd]' 'if .op == "put" then .size else null end' --by fd --of size --where 'op==put'
	agrees '[.time[:24], .op]' .size --every 100us --by op --of size
	equal true "$(jq -s 'map(.time) | . == sort and all(endswith("00000Z"))' rows.json)"
}

test_extreme_numbers_are_exact() {
	plant edges
	equal 'bottom 3 -27670116110564327421 -9223372036854775808 -9223372036854775806
cancel 3 0.5 -1e+100 1e+100
huge 3 1.7976931348623157e+308 -1.7976931348623157e+308 1.7976931348623157e+308
inf 3 "inf" -1 "inf"
nan 3 3.75 1.5 2.25 1
nans 3 null null null 3
top 3 55340232221128654842 18446744073709551613 18446744073709551615
both 2 18446744073709551614 -1 18446744073709551615' \
		"$(ktrctl stats --by k --of v --json 2>notes |
			sed -E 's/,"p[0-9]+":[^,]*//g; s/,"[a-z]+":/ /g; s/^\{"k":"([a-z]+)"/\1/; s/\}$//')"
	matches 'left out 4 events' "$(<notes)"
	equal 'COUNT   SUM  MIN    P50   P90   P99   MAX  NAN
    3  3.75  1.5  1.508  2.25  2.25  2.25    1
  [1, 2)                              1 ########################################
  [2, 4)                              1 ########################################
3 events, 0 lost' "$(ktrctl stats --of v --where 'k=="nan"' --hist)"
}

test_keys_stay_text_and_equal_numbers_are_one_key() {
	plant edges
	equal 'COUNT  NAME
    1  (null)
    1  ""
    1  a\x1b[2J\n"\xff
3 events, 0 lost' "$(ktrctl stats --class net --by name)"
	equal '[null,"","a\u001b[2J\n\"\ufffd"]' \
		"$(ktrctl stats --class net --by name --json | jq -asc 'map(.name)')"
	equal '{"fields.count":5,"count":3}' "$(ktrctl stats --class net --by count --json)"
	equal '{"count":0}' "$(ktrctl stats --class lock --json 2>/dev/null)"
	matches $'\n +24  #{30}  gen\n +3  #{4} +net\n' "$(ktrctl stats --by class --hist)"
}

test_groups_beyond_the_limit_share_a_row() {
	plant ids 65540
	ktrctl stats --by id --json >rows.json 2>notes
	equal 65537 "$(grep -c count rows.json)"
	equal '{"id":0,"count":2} {"id":65535,"count":1} {"id":null,"other":true,"count":4}' \
		"$(sed -n '1p;65536,$p' rows.json | paste -sd ' ')"
	matches 'only the first 65536 groups' "$(<notes)"
}

test_lost_events_are_stated() {
	local lost
	KTR_MASK=all KTR_ENTRIES=16 planted_values ids 19999
	start_ktrd hub --source "$KTR_DIR"
	eventually reports hub '.stored + .lost' 20000
	stop hub
	lost=$(lost hub.store)
	((lost > 0))
	matches $'\n'"$((20000 - lost)) events, $lost lost$" "$(ktrctl -s hub.store stats 2>/dev/null)"
	equal "{\"count\":$((20000 - lost))} {\"lost\":$lost,\"unknown_gaps\":0}" \
		"$(ktrctl -s hub.store stats --json 2>/dev/null | paste -sd ' ')"
}

test_mistakes_are_refused() {
	plant edges
	refused 1 "has the field 'size'.* count, k, name, v" ktrctl stats --of size
	refused 1 "has the field 'kk'" ktrctl stats --by site,kk
	refused 2 "by: '' is not a field" ktrctl stats --by k,
	refused 2 'give k only once' ktrctl stats --by k,v,k
	refused 2 'at most 8 fields' ktrctl stats --by k,v,pid,tid,cpu,host,site,comm,class
	refused 2 'comm is not a number' ktrctl stats --of comm
	refused 2 'only one field' ktrctl stats --of k,v
	refused 2 'every: give a duration above 0' ktrctl stats --every 0
	refused 2 "every: 'soon'" ktrctl stats --every soon
}

run_tests "$@"
