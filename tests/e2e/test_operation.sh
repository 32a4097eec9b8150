#!/usr/bin/env bash
# What an operator connects ktrd to: Prometheus, syslog, a service manager and
# the default configuration file. The real tools judge the output where they
# can.
# shellcheck source=tests/e2e/senders.sh
. "$(dirname "$0")/senders.sh"

test_metrics_pass_promtool_and_count_exactly() {
	local odd=${KTR_DIR%/*}/$'a"b\\c\xff'
	start_collector hub --metrics :0
	certify web sender
	configure web '[trigger t]' "grep = 'event 0 7 '" '[store]' 'class = gen'
	start_ktrd web --config web.conf --source "$KTR_DIR" --source "$odd" --mask all \
		--tls web.tls --forward "$(address_of hub)" --metrics 0
	emit -n 100
	emit -n 30 -f 1 -c net
	eventually measures web "ktr_forward_events_total{forward=\"$(address_of hub)\"} 130"
	eventually measures web 'ktr_store_filtered_events_total 30'
	eventually measures web 'ktr_trigger_matches_total{trigger="t"} 1'
	measures web "ktr_source_events_total{source=\"$KTR_DIR\"} 130"
	measures hub 'ktr_received_events_total 130'
	measures hub 'ktr_daemon_peers 1'
	scrape web | promtool check metrics
	scrape hub | promtool check metrics
	! scrape web /other 2>/dev/null || fail 'another path was served'
	stop hub
	eventually measures web "ktr_forward_failing{forward=\"$(address_of hub)\"} 1"
	stop web
}

test_idle_scrapers_are_bounded() {
	local address first fd before
	start_ktrd d --source none --metrics 0
	address=$(metrics_address d)
	before=$(find "/proc/${pids[d]}/fd" | wc -l)
	exec {first}<>"/dev/tcp/${address/://}"
	for _ in {1..80}; do
		exec {fd}<>"/dev/tcp/${address/://}"
	done
	measures d 'ktr_daemon_peers 0'
	(($(find "/proc/${pids[d]}/fd" | wc -l) <= before + 32))
	timeout 60 cat <&"$first" >/dev/null
	printf 'GET /metrics HTTP/1.0\r\n\r\n' >&"$fd"
	matches '^HTTP/1.0 200' "$(cat <&"$fd")"
	stop d
}

test_a_reload_opens_and_closes_the_metrics() {
	configure d 'source = none'
	start_ktrd d --config d.conf
	configure d 'source = none' 'metrics = 0'
	reload d
	reload d
	measures d 'ktr_store_failing 0'
	refused 1 '--metrics: cannot listen on .*choose another port' \
		ktrd --source none --store none --socket none --metrics "$(metrics_address d)"
	configure d 'source = none'
	reload d
	! scrape d 2>/dev/null || fail 'it still serves'
	stop d
}

test_a_service_manager_hears_of_each_state() {
	start manager socat -u UNIX-RECV:notify -
	eventually test -S notify
	NOTIFY_SOCKET=$PWD/notify start d ktrd --source none --store s --socket d.sock
	eventually grep -q READY=1 manager.out
	reports d .kind daemon
	reload d
	stop d
	eventually grep -qx READY=1RELOADING=1READY=1STOPPING=1 manager.out
}

test_a_detached_daemon_logs_to_syslog() {
	has_mount_namespaces || skip 'no mount namespaces, for a /dev/log of its own'
	mkdir dev
	touch dev/null
	start syslogd socat -u UNIX-RECV:dev/log -
	eventually test -S dev/log
	unshare -rm sh -c 'mount --bind /dev/null dev/null && mount --rbind dev /dev &&
		exec ktrd --daemon --pidfile pid --source none --store s' 2>said
	pids[d]=$(<pid)
	kill -TERM "${pids[d]}"
	eventually grep -qE "<30>[^<]* ktrd\[${pids[d]}\]: ready as .*<30>[^<]*: stopped" syslogd.out
	unset 'pids[d]'
}

test_the_default_configuration_and_its_examples_read_alike_however_saved() {
	local form
	certify me server sender
	ktrd --config "$SOURCE_DIR/daemon/ktrd.conf" --store s --check 2>said
	sed -E 's/^#([a-z[])/\1/; /^(source|event|probe|tls|listen|store) /d' "$SOURCE_DIR/daemon/ktrd.conf" |
		sed 's/[a-z]*\.example/127.0.0.1:1/; /^forward/s/:1/:2/; s/^metrics = .*/metrics = 0/' >plain.conf
	{
		printf '\xef\xbb\xbf'
		sed -E 's/^([a-z-]+) = (.*)/  \U\1\E="\2" /; s/^\[([a-z]+)/[\U\1/; s/$/\r/' plain.conf
	} >windows.conf
	for form in plain windows; do
		start_ktrd "$form" --config "$form.conf" --source "$KTR_DIR" --tls me.tls
		status_of "$form" '[.sources[0].mask, .store.max_size_bytes, .triggers[].name,
			(.forwards[] | .address, .sends)] | join(" ")' >"$form.read"
		stop "$form"
	done
	equal 'intr,proc,sched 1073741824 slow-io slow-request death 127.0.0.1:2 all 127.0.0.1:1 windows' "$(<plain.read)"
	cmp plain.read windows.read
}

run_tests "$@"
