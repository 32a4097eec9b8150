#!/usr/bin/env bash
# The files that ktrctl exports for Perfetto and schedgraph. Those viewers drop
# what they cannot parse without a word, so the files are decoded and checked
# here. PERFETTO_SCHEMA may name Perfetto's own perfetto_trace.proto.
# test_perfetto.sh gives such files to Perfetto itself.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

record_graphs() {
	compile graphs <<-'END'
		#include <ktr/ktr.h>

		int main(void)
		{
			TR("plain \xff\x1b %d", 1);
			KTR_STOP0(KTR_GEN, "io", "read", 9);
			KTR_STATE1(KTR_SCHED, "thread", "say \"hi\", you", "running", "prio:%d", 4);
			KTR_START1(KTR_GEN, "io", "read", 1, "bytes:%d", 512);
			KTR_START0(KTR_GEN, "io", "read", 2);
			KTR_COUNTER0(KTR_GEN, "load", "queue", -7);
			KTR_STOP0(KTR_GEN, "io", "read", 1);
			KTR_START0(KTR_GEN, "io", "read", 3);
			KTR_STOP0(KTR_GEN, "io", "read", 2);
			KTR_COUNTER0(KTR_SCHED, "thread", "say \"hi\", you", 2);
			KTR_STATE2(KTR_SCHED, "thread", "say \"hi\", you", "sleep", "stathz:%d", 127,
				   KTR_ATTR_LINKED, "a, b");
			KTR_POINT0(KTR_GEN, "thread", "other", "wokeup");
			return 0;
		}
	END
	KTR_MASK=all ./graphs
}

decode() {
	local schema=$SOURCE_DIR/proto/format/perfetto.proto package=ktr.perfetto
	[[ -z ${PERFETTO_SCHEMA:-} ]] || schema=$PERFETTO_SCHEMA package=perfetto.protos
	protoc -I "${schema%/*}" --decode="$package.Trace" "$schema"
}

# A line for each event, after checking what Perfetto relies on.
draw() {
	ktrctl export --format perfetto | decode | awk '
		function fail(why) { print "BAD: " why; exit 1 }
		function value() { sub(/^[^:]*: "?/, ""); sub(/"$/, ""); return $0 }
		/^ *[0-9]+[: ]/ { fail("a field that the schema lacks") }
		/^packet/ { name = parent = track = type = uuid = "" }
		/^  timestamp:/ { time = $2 "" }
		/^    uuid:/ { uuid = $2 }
		/^    parent_uuid:/ { parent = $2; if (!(parent in path)) fail("no parent") }
		/^    track_uuid:/ { track = $2 }
		/^    type:/ { type = substr($2, 6) }
		/^    (name|counter_value):/ { name = value() }
		/^    (process|thread) {/ { name = $1 }
		/^}/ && uuid != "" { path[uuid] = (parent ? path[parent] "/" : "") name }
		/^}/ && track != "" {
			if (!(track in path)) fail("no track")
			if (type == "SLICE_END" && time < last[track]) fail("time runs back")
			last[track] = time
			open[track] += (type == "SLICE_BEGIN") - (type == "SLICE_END")
			if (open[track] < 0 || open[track] > 1) fail("slices do not pair")
			print path[track] "|" type "|" name
		}
		END { for (track in open) if (open[track]) print path[track] "|OPEN" }'
}

test_perfetto_gets_marks_slices_and_counters() {
	record_graphs
	draw >drawn
	equal 'thread|INSTANT|plain \\xff\\x1b 1
thread|INSTANT|read (no start)
process/thread/say \"hi\", you|SLICE_BEGIN|running
process/load/queue|COUNTER|-7
thread|SLICE_BEGIN|read
thread|SLICE_END|
process/read|SLICE_BEGIN|read
process/read|SLICE_END|
process/thread/say \"hi\", you|COUNTER|2
process/thread/say \"hi\", you|SLICE_END|
process/thread/say \"hi\", you|SLICE_BEGIN|sleep
process/thread/other|INSTANT|wokeup
thread|SLICE_BEGIN|read (unfinished)
process/thread/say \"hi\", you|SLICE_END|
thread|OPEN' "$(<drawn)"
	matches 'int_value: 512[[:space:]]+name: "bytes"' "$(ktrctl export --format perfetto | decode)"
	matches 'name a file with -o.*exit 2' \
		"$(terminal 24x200 -- sh -c 'ktrctl export --format perfetto 2>&1')"
}

test_perfetto_has_a_track_for_each_thread_and_a_mark_for_each_gap() {
	KTR_MASK=all KTR_ENTRIES=10 emit -t 3 -n 3000
	draw >drawn
	equal "$(events "$KTR_DIR")" "$(grep -c '^thread|INSTANT|event' drawn)"
	equal "$(ktrctl export | grep -o 'lost [0-9]* events (overwritten)')" \
		"$(sed -n 's/^process.gaps|INSTANT|//p' drawn)"
	equal "$(ktrctl export --format json | jq '.tid // empty' | sort -u)" \
		"$(ktrctl export --format perfetto | decode | sed -n 's/^ *tid: //p' | sort -u)"
}

test_hosts_with_the_same_process_ids_stay_apart() {
	KTR_MASK=all emit -n 1
	for host in a b; do
		cp -r "$KTR_DIR" "$host"
		start_ktrd d --source "$host" --name "$host"
		eventually holds 1 d.sock --host "$host"
		stop d
	done
	ktrctl -s d.store export --format perfetto | decode >decoded
	equal 2 "$(sed -n 's/^ *pid: //p' decoded | sort -u | wc -l)"
	equal 2 "$(sed -n 's/^ *tid: //p' decoded | sort -u | wc -l)"
}

test_schedgraph_gets_only_what_it_can_draw() {
	KTR_MASK=all KTR_ENTRIES=10 emit -n 3000
	refused 0 'none of the events is a KTRGRAPH one' ktrctl export --format schedgraph
	record_graphs
	ktrctl export --format schedgraph >lines
	awk '{ print $3 }' lines | sort -rc
	# shellcheck disable=SC2016 # The backquotes stand for single ones.
	equal 'group:"thread", id:"other", point:"wokeup", attributes: none
group:"thread", id:"say `hi`, you", state:"sleep", attributes: linkedto:"a, b"
group:"thread", id:"say `hi`, you (counter)", counter:2, attributes: none
group:"io", id:"read", point:"stop 0x2", attributes: none
group:"io", id:"read", point:"start 0x3", attributes: none
group:"io", id:"read", point:"stop 0x1", attributes: none
group:"load", id:"queue", counter:-7, attributes: none
group:"io", id:"read", point:"start 0x2", attributes: none
group:"io", id:"read", point:"start 0x1", attributes: bytes:512
group:"thread", id:"say `hi`, you", state:"running", attributes: prio:4
group:"io", id:"read", point:"stop 0x9", attributes: none
group:"ktr", id:"gaps", point:"lost N events (overwritten)", attributes: none
group:"load", id:"(scale)", counter:1, attributes: none' \
		"$(sed -E "s/^[0-9]+ [0-9]+ [0-9]{19} KTRGRAPH //; s/'/\`/g; s/lost [0-9]+/lost N/" lines)"
}

test_schedgraph_never_sees_a_stamp_rise() {
	local row='%6d   %d %16d KTRGRAPH group:"thread", id:"t", state:"s", attributes: none\n'
	# shellcheck disable=SC2059 # It is the format of a row.
	printf "$row" 4 0 90000 3 1 50000 2 0 70000 1 1 40000 0 0 30000 >dump
	equal '90000 50000 50000 40000 30000' \
		"$(ktrctl -s dump --clock-rate 1 export --format schedgraph | awk '{ print $3 }' | xargs)"
}

run_tests "$@"
