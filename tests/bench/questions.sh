# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# The row for "ktrctl stats" and "ktrctl spans", beside babeltrace2 with awk and
# Perfetto's trace processor. Each answer is checked against the count of events.
# shellcheck disable=SC2154 # record() sets count

STATS=(stats --by site --of arg2 --json)
QUESTION_PACE=6000000

# store_requests MILLIONS: leaves MILLIONS.store, and its count in MILLIONS.count.
store_requests() {
	PACE=$QUESTION_PACE trial ktr record_requests "$1"
	mv collector.store "$WORK/$1.store"
}

record_requests() {
	record spans 2 $(($1 * 500000))
	arrived "$count"
	echo "$count" >"$WORK/$1.count"
}

# timed COMMAND...: its output goes to "answer". Sets seconds, cpu and mib.
timed() {
	local TIMEFORMAT='%R %U %S' user system
	{ time command time -f %M -o peak "$@" >answer 2>notes; } 2>took
	read -r seconds user system <took
	cpu=$(calculate "$user + $system")
	mib=$(calculate "$(<peak) / 1024")
}

# time_question NAME EVENTS_PER_COUNT ARGUMENT...
time_question() {
	local seconds cpu mib size events small_cpu small_mib
	for size in 10 100; do
		small_cpu=${cpu:-} small_mib=${mib:-}
		events=$(<"$WORK/$size.count")
		timed ktrctl -s "$WORK/$size.store" "${@:3}"
		equal "$((events / $2))" "$(jq -s 'map(.count) | add' answer)"
	done
	sample "$1" "$(calculate "$events / $seconds / 1e6")"
	sample "$1_core" "$(calculate "$events / $cpu / 1e6")"
	sample "$1_busy" "$(calculate "100 * $cpu / $seconds / $(nproc)")"
	sample "$1_mib" "$mib"
	sample "$1_longer" "$(calculate "$cpu / $small_cpu")"
	sample "$1_larger" "$(calculate "$mib / $small_mib")"
}

# Keeps what the same answer needs: a count of each length at each site.
time_babeltrace() {
	local seconds cpu mib
	# shellcheck disable=SC2016 # awk expands it.
	timed sh -c 'babeltrace2 traces | awk "$0"' '{ seen[$4, $(NF - 1)]++; sum[$4] += $(NF - 1) }
		END { for (key in seen) events += seen[key]; for (site in sum) sites += (sum[site] > 0)
			print events, sites }'
	equal "$(<count) 8" "$(<answer)"
	sample stats "$(calculate "$(<count) / $seconds / 1e6")"
	sample stats_core "$(calculate "$(<count) / $cpu / 1e6")"
	sample stats_mib "$mib"
}

# query_seconds TRACE SLICES: the time to load it and to sum up its lengths by site.
query_seconds() {
	local started=$EPOCHREALTIME
	perfetto_sql "$1" "select count(*), sum(extract_arg(arg_set_id, 'debug.length'))
		from slice group by extract_arg(arg_set_id, 'debug.site')" >answer
	calculate "$EPOCHREALTIME - $started"
	equal "$2" "$(awk -F '|' '$2 > 0 { slices += $1 } END { print slices + 0 }' answer)"
}

# A span's two events are one slice. The time to start the processor is left out.
time_perfetto() {
	local events rate
	events=$(<"$WORK/1.count")
	rate=$(calculate "$events / 1e6 / ($(query_seconds all.pftrace $((events * 7 / 8))) - \
		$(query_seconds none.pftrace 0))")
	sample perfetto "$rate"
	sample perfetto_ratio "$(calculate "$(tail -n 1 "$WORK/stats.ktr") / $rate")"
}

questions_round() {
	if [[ $TRACERS == *ktr* ]]; then
		enter ktr
		time_question stats 1 "${STATS[@]}"
		time_question spans 8 spans --json
		[[ ! -f all.pftrace ]] || time_perfetto
	fi
	if [[ $TRACERS == *lttng* ]]; then
		enter lttng
		time_babeltrace
	fi
}

# question_lines NAME LABEL RATE
question_lines() {
	line "$2, million events a second of CPU" "$1_core" more "$3 or more" ktr ">= $3"
	line '… share of all cores that it uses, %' "$1_busy" more '80 or more' ktr '>= 80'
	line '… memory, MiB' "$1_mib" less 'under 64' ktr '< 64'
	line '… CPU time, over that for 10 million' "$1_longer" less '10, within 20%' ktr '<= 12'
	line '… memory, over that for 10 million' "$1_larger" less '1, within 20%' ktr '<= 1.2'
}

row_questions() {
	if [[ $TRACERS == *ktr* ]]; then
		store_requests 100
		store_requests 10
		if find_trace_processor && command -v node >/dev/null; then
			store_requests 1
			ktrctl -s "$WORK/1.store" export --format perfetto -o all.pftrace
			ktrctl -s "$WORK/1.store" export --format perfetto -o none.pftrace --class lock 2>notes
		else
			echo "bench: Perfetto's trace processor needs node and micromamba" >&2
		fi
	fi
	[[ $TRACERS != *lttng* ]] || trial lttng store_events 2000000
	rounds questions_round
	question_lines stats 'stats --by site --of arg2 on 100 million events' 40
	line '… million events a second, beside babeltrace2 and awk' stats more '50 times' ratio '>= 50'
	line "… those of Perfetto's trace processor in WebAssembly" perfetto more
	line '… times as fast as that' perfetto_ratio more
	question_lines spans 'spans on the same events' 20
}
