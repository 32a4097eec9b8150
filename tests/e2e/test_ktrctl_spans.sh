#!/usr/bin/env bash
# ktrctl spans, on real programs and on a FreeBSD kernel's text. Durations vary
# with the machine's load, so they are compared with the events' own times.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"
GUIDE=$SOURCE_DIR/docs/guides/slow-requests.md

# spans JQ_FILTER OPTION...: that part of each line of the answer, on one line.
spans() {
	ktrctl spans --json "${@:2}" 2>remarks | jq -r "$1" | paste -sd ' ' -
}

rows() {
	spans '"\(.name):\(.count)/\(.unfinished)/\(.in_gaps)"' "$@" | tr ' ' '\n' | LC_ALL=C sort | paste -sd ' ' -
}

# Two processes use the same names and keys. In each, one thread starts jobs
# that another stops, both recurse with one key, and the last job never ends.
build_workload() {
	compile workload <<-'END'
		#include <pthread.h>
		#include <sys/wait.h>
		#include <time.h>
		#include <unistd.h>
		#include <ktr/ktr.h>

		static int there[2], back[2];

		static void spin(long ns)
		{
			struct timespec from, now;

			clock_gettime(CLOCK_MONOTONIC, &from);
			do
				clock_gettime(CLOCK_MONOTONIC, &now);
			while ((now.tv_sec - from.tv_sec) * 1000000000 + now.tv_nsec - from.tv_nsec < ns);
		}

		static void walk(int depth, int n)
		{
			KTR_START1(KTR_GEN, "tree", "walk", 0, "depth=%d", depth);
			spin(n % 50 == 7 ? 300000 : 100 * n);
			if (depth > 0)
				walk(depth - 1, n);
			KTR_STOP0(KTR_GEN, "tree", "walk", 0);
		}

		static void *work(void *unused)
		{
			for (int n; read(there[0], &n, sizeof(n)) > 0; write(back[1], "", 1)) {
				walk(1, n);
				CTR1(KTR_GEN, "done job=%d", n);
				KTR_STOP1(KTR_NET, "queue", "job", n % 3, "error=%d", n % 40 == 0);
			}
			return unused;
		}

		int main(void)
		{
			const pid_t child = fork();
			pthread_t worker;
			char byte;

			if (pipe(there) != 0 || pipe(back) != 0 || pthread_create(&worker, NULL, work, NULL) != 0)
				return 1;
			for (int n = 0; n < 200; n++) {
				KTR_SCOPE(KTR_GEN, "turn");
				KTR_START2(KTR_NET, "queue", "job", n % 3, "fd=%d", n % 10, "who=%s", "it's\033me");
				CTR1(KTR_GEN, "queued job=%d", n);
				write(there[1], &n, sizeof(n));
				walk(0, n);
				read(back[0], &byte, 1);
			}
			KTR_START1(KTR_NET, "queue", "job", 5, "fd=%d", 99);
			close(there[1]);
			pthread_join(worker, NULL);
			return child != 0 && wait(NULL) != child;
		}
	END
}

# Pairs the exported events by itself, and prints "NAME DURATION" for each span.
durations() {
	ktrctl export --format json | jq -r 'select(.message | startswith("KTRGRAPH")) |
		[(.time[:19] + "Z" | fromdate), .time[20:29], .args[0], (.message | test(" start:")),
		 "\(.stream)/\(.args[0])/\(.args[1])/\(if .args[0] == "job" then 0 else .tid end)"] | @tsv' |
		awk 'NR == 1 { base = $1 }
			{ time = ($1 - base) * 1e9 + $2 }
			$4 == "true" { starts[$5, depth[$5]++] = time; next }
			{ printf "%s %.0f\n", $3, time - starts[$5, --depth[$5]] }'
}

# agrees NAME: its row has the count and the maximum exactly, and percentiles within 1%.
agrees() {
	awk -v name="$1" '$1 == name { print $2 }' expected | sort -n |
		awk -v row="$(spans '.count, .p50_ns, .p99_ns, .max_ns, ([.hist[].count] | add)' --name "$1" --hist)" '
			function near(got, percent) {
				want = all[int((NR * percent + 99) / 100)]
				return got >= 0.99 * want && got <= 1.01 * want
			}
			{ all[NR] = $1 }
			END {
				split(row, got, " ")
				exit !(got[1] == NR && near(got[2], 50) && near(got[3], 99) && got[4] == all[NR] && got[5] == NR)
			}' || fail "the row of $1 differs from the export"
}

filters_choose_whole_spans() {
	local first
	equal 'job:40/0/0' "$(rows --where fd==7)"
	equal 'job:10/0/0' "$(rows --where error==1)"
	equal 'job:0/2/0' "$(rows --grep fd=99)"
	equal 'job:400/2/0' "$(rows --class net)"
	# The range holds just the start of one span.
	first=$(ktrctl export --format json --where fd==3 | jq -rs '.[0] | "--pid \(.pid) --around \(.time),0"')
	# shellcheck disable=SC2086 # It holds two options.
	equal 'job:1/0/0' "$(rows --name job $first)"
	equal '' "$(<remarks)"
}

test_planted_latencies_agree_with_the_export() {
	local name
	build_workload
	start_ktrd d --source "$KTR_DIR" --mask all
	KTR_ENTRIES=20000 ./workload
	eventually has_read d 4802
	ktrctl -s d.sock spans --json >remote
	stop d
	export KTR_SOURCE=d.store
	equal 'job:400/2/0 turn:400/0/0 walk:1200/0/0' "$(rows)"
	equal "$(<remote)" "$(ktrctl spans --json)"
	durations >expected
	for name in job turn walk; do
		agrees "$name"
	done
	equal "$(cut -d ' ' -f 2 expected | sort -rn | sed -n 1,20p | xargs)" "$(spans .duration_ns --slowest 20)"
	equal 'ended 0x5 99 ended 0x5 99' "$(spans '.state, .key, .fields.fd' --unfinished)"
	equal $'it\'s\033me 0 true' \
		"$(spans '.fields.who, .stop.fields.error, .tid != .stop.tid' --slowest 1 --where fd==1)"
	matches "who=it's.x1bme.*--tid [0-9]+,[0-9]+" "$(ktrctl spans --slowest 1 --name job)"
	filters_choose_whole_spans

	equal '400 0' "$(spans '.count, .unfinished' --from ^QUEUED --to ^done --key job --ignore-case)"
	equal '0 400' "$(spans '.count, .unfinished' --from ^queued --to ^done)"
	equal '398 2' "$(spans '.count, .unfinished' --from '^x?done' --to '^donee* job=[0-9]')"
	equal 'queued job=7 done job=7' \
		"$(spans '.message, .stop.message' --from ^queued --to ^done --key job --where job==7 --slowest 1)"
}

# Each miss takes longer than all that came before it, so the last is the slowest.
build_guides_server() {
	{
		cat <<-'END'
			#include <time.h>
			#include <unistd.h>

			static struct timespec began;

			static int cache_has(int item) { return item < 98; }
			static void reply(int fd, int item) { (void)fd, (void)item; }

			static void load_from_disk(int item)
			{
				struct timespec now;

				clock_gettime(CLOCK_MONOTONIC, &now);
				usleep(5000 + item + (now.tv_sec - began.tv_sec) * 1000000 + (now.tv_nsec - began.tv_nsec) / 1000);
			}
		END
		# shellcheck disable=SC2016 # The backquotes are Markdown's.
		sed -n '/^```c$/,/^```$/{ /^```/!p; }' "$GUIDE"
		cat <<-'END'
			int main(void)
			{
				clock_gettime(CLOCK_MONOTONIC, &began);
				for (int item = 0; item < 100; item++)
					get(7, item);
			}
		END
	} | compile server
}

shape() {
	tr -s '0-9.' N <<<"$1"
}

test_the_guide_finds_the_guilty_line_in_three_commands() {
	local -a commands
	local pasted
	build_guides_server
	ktrctl record -o trace.ktr -- ./server 2>record.log
	mapfile -t commands < <(sed -n 's/^\$ //p' "$GUIDE")
	equal 3 "${#commands[@]}"
	matches $'NAME .GROUP.\n +100 .* 0 +0  GET .scope.$' "$(sh -c "${commands[0]}")"
	sh -c "${commands[1]}" >slowest
	matches 'server.c:[0-9]+  fd=7 item=99' "$(<slowest)"
	pasted=$(sed -n 's/^ *thread: *//p' slowest)
	equal "$(shape "${commands[2]}")" "$(shape "$pasted")"
	sh -c "$pasted" >meanwhile
	equal 4 "$(wc -l <meanwhile)"
	matches 'cache miss: loading item=99$' "$(sed -n 2p meanwhile)"

	mv trace.ktr "it's a \$trace*.ktr"
	pasted=$(spans .machine_command -s ./*.ktr --slowest 1)
	equal "$(<meanwhile)" "$(sh -c "$pasted")"
}

# call SECOND THREAD CALL start|stop: a row as FreeBSD's ktrdump -tH prints it.
call() {
	printf '%6d %16d 0x%016x KTRGRAPH group:"syscall", id:"%s", %s:0x%X, attributes: pid:%d, arg0:0x7\n' \
		$((row++)) $(($1 * 1000000000)) $((0xfe000 + $2)) "$3" "$4" $((0xfe000 + $2)) "$2"
}

test_freebsds_system_calls_pair_by_thread() {
	local row=0 start
	{
		echo 'index  timestamp        tid                trace'
		echo '------ ---------------- ------------------ -----'
		call 1 1 read start
		call 2 2 read start
		call 4 2 read stop
		call 5 2 _exit start
		call 6 2 fork stop
		call 7 2 syscall start
		call 8 2 getpid stop
		call 9 3 wait4 start
		call 201 1 read stop
	} >dump
	set -- -s dump --clock-rate 1GHz
	equal 'read:2/0/0 syscall:1/0/0 wait4:0/1/0' "$(rows "$@")"
	matches 'stops without a start: 1' "$(<remarks)"
	equal '200000000000 1 2000000000 2' "$(spans '.duration_ns, .fields.pid' "$@" --slowest 2)"
	equal 2 "$(sh -c "$(spans .thread_command "$@" --slowest 1)" | wc -l | xargs)"
	# The stop comes minutes after the range.
	start=$(spans .time "$@" --slowest 1)
	equal 'read:1/0/0' "$(rows "$@" --until "$start")"
}

test_gaps_and_limits_are_stated() {
	compile many <<-'END'
		#include <stdio.h>
		#include <unistd.h>
		#include <ktr/ktr.h>

		int main(int argc, char **argv)
		{
			char name[16];

			KTR_START0(KTR_GEN, "g", "outer", 1);
			while (argc > 1 && access(argv[1], F_OK) != 0)
				usleep(10000);
			for (int i = 0; argc > 1 && i < 50000; i++)
				TR("filler");
			for (int i = 0; i < 1003; i++) {
				snprintf(name, sizeof(name), "n%d", i);
				KTR_SCOPE(KTR_GEN, name);
			}
			KTR_STOP0(KTR_GEN, "g", "outer", 1);
		}
	END
	KTR_MASK=all KTR_ENTRIES=20000 ./many
	equal '(other names) 4' "$(spans 'select(.other) | .name, .count')"
	equal 'n1002:1/0/0' "$(rows --name n1002)"

	rm -r "$KTR_DIR"
	start_ktrd d --source "$KTR_DIR" --mask all
	KTR_ENTRIES=64 start many ./many go
	eventually has_read d 1
	freeze d
	touch go
	finish many
	kill -CONT "${pids[d]}"
	eventually has_message 'outer., stop' d.sock
	equal 'outer:0/0/1' "$(rows -s d.sock --name outer)"
	matches "events lost: $(lost d.sock)\$" "$(<remarks)"
	equal true "$(spans .in_gap -s d.sock --name outer --slowest 1)"
	matches 'outer .*in a gap' "$(ktrctl -s d.sock spans --name outer --slowest 1)"
	stop d
}

test_mistakes_are_explained() {
	ktrctl record -o t.ktr -- ktrctl log gen hello 2>record.log
	export KTR_SOURCE=t.ktr
	refused 2 'both --from and --to' ktrctl spans --from a
	refused 2 'both --from and --to' ktrctl spans --key tid
	refused 2 'leave out --name' ktrctl spans --from hello --to b --name c
	refused 2 '--to: ' ktrctl spans --from a --to '('
	refused 2 '--slowest: .*10000' ktrctl spans --slowest 10001
	refused 0 'no span was found' ktrctl spans
	refused 0 'matches --from' ktrctl spans --from x --to y
}

run_tests "$@"
