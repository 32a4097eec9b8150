#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Commands through a collector: --host on sysctl, enable, disable, sites and tail.
# shellcheck source=tests/e2e/senders.sh
. "$(dirname "$0")/senders.sh"

GEN=1 NET=2
SITE=told.c:$(grep -n '"%s n=%d"' "$SOURCE_DIR/tests/tools/told.c" | head -n 1 | cut -d : -f 1)

start_willing() {
	start_sender "$@" --remote-control yes
}

# start_hub [LINE...]: the collector, with alice as an admin, which takes any host from a relay.
start_hub() {
	[[ -d alice.tls ]] || certify alice admin
	configure hub '[peer relay*]' 'origins = *' "$@"
	start_collector hub --config hub.conf
}

# connected HOST...: the hub has exactly these of the hosts that are no relays.
connected() {
	local names
	names=$(must_not_crash ktrctl -s hub.sock hosts --json |
		jq -r 'select(.connected) | .host' | matching -v '^relay' | sort | xargs) &&
		[[ $names == "$*" ]]
}

# as NAME ARGUMENT...: ktrctl at the hub, with that certificate.
as() {
	ktrctl -s "tls://$(address_of hub)" --tls "$1.tls" "${@:2}"
}

# fails NAME ARGUMENT...: the same, which must exit with 1. It writes "out" and "said".
fails() {
	local status=0
	as "$@" >out 2>said || status=$?
	equal 1 "$status"
}

# outcomes: what "said" has of each host.
outcomes() {
	sed -n 's/^ktrctl: \([^ :]*\): \([a-z]*\): .*/\1 \2/p' said | paste -sd ,
}

# masks_are NUMBER HOST...: as each host's own rings have it.
masks_are() {
	local host
	for host in "${@:2}"; do
		mask_is "$1" "$(rings_of "$host")" || return
	done
}

run_told() {
	KTR_DIR=$(rings_of "$1") exec told <>"$1.input"
}

# start_program HOST
start_program() {
	mkfifo "$1.input"
	start "$1-told" run_told "$1"
	tell "$1" started
}

# tell HOST WORD: its program passes $SITE once.
tell() {
	echo "say $2 1" >"$1.input"
	eventually grep -q "say $2 1" "$1-told.out"
}

# has_no_rules HOST...
has_no_rules() {
	local -a sockets=("${@/%/.sock}")
	must_not_crash ktrctl "${sockets[@]/#/--source=}" status --json |
		jq -se "length == $# and all((.sources[0].rules // []) == [])" >/dev/null
}

test_sysctl_reaches_the_matching_hosts_and_each_records_the_caller() {
	start_hub
	start_relay relay hub
	start_willing web1 hub
	start_willing web2 relay
	start_willing db1 relay
	eventually connected db1 web1 web2
	equal "web1: debug.ktr.mask: 0 -> $NET
web2: debug.ktr.mask: 0 -> $NET
web1: debug.ktr.verbose: 0
web2: debug.ktr.verbose: 0" "$(as alice sysctl --host 'WEB*' mask=net verbose)"
	masks_are $NET web1 web2
	masks_are 0 db1
	eventually has_message 'alice.*hub.*mask' web1.sock
	eventually has_message 'alice.*relay.*mask' hub.sock --host web2
	# This machine's daemon is the default, and a glob passes over the relay.
	equal "db1: 0,web1: $NET,web2: $NET" \
		"$(KTR_SOCKET=hub.sock ktrctl sysctl -n --host '*' mask | paste -sd ,)"
	equal 'db1: 0,web2: 2' "$(as alice sysctl -n --host 'web2, db?' --host db1 mask | paste -sd ,)"
	fails alice sysctl --host relay mask
	matches '^ktrctl: relay: (unwilling|failed): ' "$(<said)"
}

test_each_wrong_role_host_and_setting_is_named() {
	certify bob reader
	certify carol admin
	start_hub '[peer carol]' 'hosts = web1' '[peer carol]' 'role = reader' 'hosts = web2'
	configure web3 '# Nothing is set.'
	start_willing db1 hub
	start_willing web1 hub
	start_willing web2 hub
	start_sender web3 hub --config web3.conf
	eventually connected db1 web1 web2 web3

	fails bob sysctl --host 'web1' mask=net
	matches '^ktrctl: web1: denied: bob may not .* role admin' "$(<said)"
	fails bob sites --host 'web1'
	equal 'web1 denied' "$(outcomes)"
	fails web2 sysctl --host web1 mask=net
	matches 'web2 may not read' "$(<said)"
	fails carol sysctl --host db1 mask=net
	matches "^ktrctl: no host matches 'db1'" "$(<said)"
	fails alice sysctl --host web1 alq_enable=1
	matches 'web1: denied: a command may set only' "$(<said)"
	fails alice sysctl --host web1 mask=net alq_file=/tmp/never
	matches 'alq_file cannot be set over the network' "$(<said)"
	masks_are 0 db1 web1 web2 web3

	fails carol sysctl --host '*' mask=gen
	equal 'web2 denied' "$(outcomes)"
	masks_are $GEN web1
	masks_are 0 db1 web2 web3

	eventually has_message carol hub.sock
	stop web1
	eventually connected db1 web2 web3
	fails alice sysctl --host 'web*,mail*' mask=net mask
	equal 'web1 offline,web3 unwilling' "$(outcomes)"
	matches "no host matches 'mail\*'.*set remote-control = yes" "$(<said)"
	equal "web2: debug.ktr.mask: 0 -> $NET,web2: debug.ktr.mask: $NET" "$(paste -sd , out)"
	masks_are 0 web3
	fails alice sites --json --host 'web1,web3'
	equal 'web1 offline,web3 unwilling' "$(jq -r '"\(.host) \(.result)"' out | paste -sd ,)"

	configure web3 'remote-control = yes'
	reload web3
	as alice sysctl --host web3 mask=net >out
	configure web3 'remote-control = no'
	reload web3
	fails alice sysctl --host web3 mask=gen
	equal 'web3 unwilling' "$(outcomes)"
	masks_are $NET web3
}

test_a_sender_under_another_name_is_not_called_offline() {
	start_hub
	start_willing web1 hub --name shop
	eventually connected web1
	fails alice sysctl --host web1 mask=net
	matches '^ktrctl: web1: unreachable: .*--name' "$(<said)"
	masks_are 0 web1
}

test_sources_that_carry_no_commands_are_refused() {
	local verb
	for verb in 'sysctl mask=gen' 'enable --class gen' 'disable --class gen' sites 'tail --enable gen'; do
		# shellcheck disable=SC2086 # The verb has several words.
		refused 1 'NATS carries only events' ktrctl -s nats://127.0.0.1:1 $verb --host 'web*'
	done
	mkdir -m 700 "$KTR_DIR"
	refused 1 'reaches no host' ktrctl -s "$KTR_DIR" sysctl --host 'web*' mask=gen
	refused 1 'name a collector with -s' ktrctl sysctl --host 'web*' mask=gen
	refused 1 'name a collector with -s' ktrctl tail --enable gen --host 'no-such-*'
	refused 2 'write them like' ktrctl sysctl --host 'a,,b' mask
	refused 2 'write them like' ktrctl sysctl --host '' mask
	mask_is 0
}

test_sites_are_listed_and_switched_by_host() {
	start_hub
	start_relay relay hub
	start_willing web1 hub
	start_willing web2 relay
	eventually connected web1 web2
	start_program web1
	start_program web2
	as alice enable --site "$SITE" --host 'web*' >out
	equal 'web1 web2' "$(cut -d : -f 1 out | uniq | xargs)"
	as alice disable --site "$SITE" --host web1 >out
	equal 'web1 false,web2 true' "$(as alice sites --site "$SITE" --host 'web*' --json |
		jq -r '"\(.host) \(.enabled)"' | paste -sd ,)"
	equal 2 "$(as alice sites --site "$SITE" --host 'web*' | matching -c '^web[12].*told\.c.* n=%d')"
	tell web1 off
	tell web2 on
	eventually has_message '^on n=1' hub.sock --host web2
	eventually has_message 'alice.*enable.*told\.c' hub.sock --host web2
	! has_no_rules web2 || fail 'the status shows no rule'
	as alice sysctl --host web2 mask=0 >out 2>said
	matches '^ktrctl: web2: 1 rule .* with this --host' "$(<said)"
	as alice enable --class nowhere --host web2 >out 2>said
	matches 'nowhere' "$(<said)"
	as alice enable --reset --host 'web*' >out
	has_no_rules web1 web2
}

test_a_tail_enables_until_it_ends_or_is_killed() {
	local -a tail
	start_hub
	start_relay relay hub
	start_willing web1 relay
	start_sender web2 hub
	start_willing db1 hub
	eventually connected db1 web1 web2
	start_program web1
	tail=(ktrctl -s "tls://$(address_of hub)" --tls alice.tls tail -n 0 --enable gen --host)
	start tail "${tail[@]}" 'web*'
	eventually logged tail '^ktrctl: web2: unwilling'
	logged tail '^ktrctl: web1: .*gen'
	masks_are $GEN web1
	masks_are 0 web2 db1
	tell web1 seen
	eventually grep -q 'seen n=1' tail.out
	kill -TERM "${pids[tail]}"
	finish tail 1
	eventually masks_are 0 web1

	start tail "${tail[@]}" web1
	eventually masks_are $GEN web1
	crash tail
	eventually masks_are 0 web1
	refused 1 'web2: unwilling' "${tail[@]}" web2
}

test_the_collector_is_a_host_for_its_own_admins_only() {
	start_hub
	certify own server sender
	start_ktrd own --source "$(rings_of own)" --tls own.tls --forward "$(address_of hub)"
	eventually connected own
	fails alice sysctl --host own mask=net
	equal 'own unwilling' "$(outcomes)"
	equal "own: 0 -> $NET" "$(ktrctl -s own.sock sysctl -n --host 'o*' mask=net)"
}

long_test_two_routes_and_a_loop_carry_a_command_once() {
	start_hub
	configure relays '[peer relay*]' 'origins = *'
	start_relay relay1 hub --config relays.conf
	start_relay relay2 hub --config relays.conf --forward "$(address_of relay1)"
	stop relay1
	start_collector relay1 --config relays.conf --forward "$(address_of hub)" \
		--forward "$(address_of relay2)"
	start_willing web1 relay1 --forward "$(address_of relay2)"
	eventually daemon_is_ready web1
	eventually reports web1 '[.forwards[].state] | unique[]' live
	eventually connected web1
	equal "web1: 0 -> $NET" "$(as alice sysctl -n --host web1 mask=net)"
	eventually has_message alice web1.sock
	equal 1 "$(messages web1.sock | matching -c alice)"
	crash relay1
	eventually prints "web1: $NET" must_not_crash as alice sysctl -n --host web1 mask
	stop web1
	eventually connected
	fails alice sysctl --host web1 mask
	equal 'web1 offline' "$(outcomes)"
}

# pose NAME OPENSSL_COMMAND...: a TLS peer that sends what is written to NAME.input.
pose() {
	exec openssl "${@:2}" -cert "$1.tls/cert.pem" -key "$1.tls/key.pem" <>"$1.input"
}

test_a_sender_answers_for_no_other_host_and_commands_nobody() {
	start_hub
	start_willing db1 hub
	certify evil sender
	mkfifo evil.input
	start evil pose evil s_client -quiet -connect "$(address_of hub)"
	frames sender >evil.input
	eventually connected db1 evil
	freeze db1
	start asker ktrctl -s hub.sock sysctl -n --host '*' mask
	# The commands go out in the order of the names, and so get the ids 1 and 2.
	eventually grep -qa mask evil.out
	frames result=1:forged result=2:$'\e[2J' result=2:twice to=db1 set=mask=net >evil.input
	eventually logged hub 'refused evil .*does not suit'
	kill -CONT "${pids[db1]}"
	eventually exited asker
	# A machine that is very slow may have given up on db1 meanwhile.
	matches '^(db1: 0,)?evil: \\x1b\[2J$' "$(paste -sd , asker.out)"
	masks_are 0 db1
}

# The collector here is a script, so only the sender's own checks are left.
test_a_sender_refuses_all_that_is_not_on_its_list() {
	local PORT
	certify hub server
	eventually reserve_port
	mkfifo hub.input
	start hub pose hub s_server -quiet -accept "127.0.0.1:$PORT"
	certify web1 sender
	start_ktrd web1 --source "$(rings_of web1)" --tls web1.tls --forward "127.0.0.1:$PORT" \
		--remote-control yes
	frames welcome to=web1 "tune=$PWD/written" set=alq_enable=1 set=debug.ktr.alq_file=x \
		log query status to=db1 set=mask=gen to=web1 set=mask=net >hub.input
	eventually logged web1 'sysctl mask=net'
	equal 3 "$(matching -c 'refused a command from hub: a command may set only' web1.log)"
	equal 3 "$(matching -c 'refused a command from hub: a command may not carry' web1.log)"
	masks_are $NET web1
	[[ ! -e written ]]
	eventually has_message 'mallory\?.*hub' web1.sock
}

long_test_a_forward_that_leaves_a_host_out_takes_no_command_for_it() {
	local PORT
	certify hub server
	certify relay server relay
	eventually reserve_port
	mkfifo hub.input
	start hub pose hub s_server -quiet -accept "127.0.0.1:$PORT"
	configure relay "[forward 127.0.0.1:$PORT]" 'host = web*'
	start_collector relay --config relay.conf
	start_willing web1 relay
	start_willing db1 relay
	eventually reports relay '.peers | length' 2
	frames welcome to=db1 set=mask=net to=web1 set=mask=net >hub.input
	eventually masks_are $NET web1
	logged relay 'refused a command from hub: .*leaves this host out'
	masks_are 0 db1
}

run_proxy() {
	exec proxy "$1" <>proxy.commands
}

start_link() {
	local address
	need_harness
	address=$(address_of hub)
	mkfifo proxy.commands
	start proxy run_proxy "${address#*:}"
	eventually logged proxy listening
}

# The link would need minutes for the backlog.
long_test_a_command_overtakes_a_backlog() {
	start_hub
	start_link
	echo 'slow up 30000' >proxy.commands
	start_willing web1 proxy --mask gen
	eventually connected web1
	compile writer <<-'END'
		#include <stdlib.h>
		#include <ktr/ktr.h>
		int main(void)
		{
			for (int i = 0; i < 300000; i++)
				CTR4(KTR_GEN, "%ld %ld %ld %ld", random(), random(), random(), random());
		}
	END
	KTR_ENTRIES=400000 on web1 ./writer
	eventually reports web1 '.backlog_bytes > 2000000' true
	equal "web1: $GEN -> 0" "$(as alice sysctl -n --host web1 mask=0)"
	reports web1 '.backlog_bytes > 1000000' true
}

long_test_a_silent_host_is_named_and_holds_up_no_other() {
	start_hub
	start_willing web1 hub
	start_willing web2 hub
	eventually connected web1 web2
	freeze web1
	fails alice sysctl -n --host 'web*' mask=net
	equal 'web1 silent' "$(outcomes)"
	equal "web2: 0 -> $NET" "$(<out)"
	# The wait for web1 is longer than the rule that a tail renews.
	start tail ktrctl -s hub.sock tail --enable gen --host 'web*'
	eventually logged tail 'web1: silent'
	masks_are $((GEN | NET)) web2
	start asker ktrctl -s hub.sock sysctl --host web1 mask
	crash web1
	finish asker 1
	logged asker 'web1: (silent|offline)'
}

long_test_a_tail_ends_with_its_collector_or_its_link() {
	start_hub
	start_link
	start_willing web1 hub
	start_willing web2 proxy
	eventually connected web1 web2
	start tail ktrctl -s "tls://$(address_of hub)" --tls alice.tls tail --enable gen --host 'web*'
	eventually masks_are $GEN web1 web2
	echo 'stall down 0' >proxy.commands
	eventually masks_are 0 web2
	eventually masks_are $GEN web1
	echo 'resume down 0' >proxy.commands
	start_willing web3 hub
	eventually masks_are $GEN web1 web2 web3
	crash hub
	eventually masks_are 0 web1 web2 web3
	start_hub
	eventually masks_are $GEN web1 web2 web3
	stop tail
	eventually masks_are 0 web1 web2 web3
}

long_test_a_long_list_of_sites_comes_in_pages() {
	start_hub
	start_relay relay hub
	start_willing web1 relay
	start_willing web2 hub
	eventually connected web1 web2
	{
		printf '#include <unistd.h>\n#include <ktr/ktr.h>\nint main(void) {\n'
		seq -f "CTR0(KTR_GEN, \"%0200g\");" 3000
		printf 'write(1, "up", 2); pause(); }\n'
	} | compile many
	on web1 start one ./many
	on web2 start two ./many
	eventually grep -q up one.out
	eventually grep -q up two.out
	as alice sites --json --host 'web*' | jq -r '"\(.host) \(.line)"' >out
	equal "$(seq -f 'web1 %g' 4 3003; seq -f 'web2 %g' 4 3003)" "$(<out)"
}

# changed_hosts COUNT: the hosts whose trace at the hub has so many enables by alice.
changed_hosts() {
	exported hub.sock --format json --grep 'alice.*enable' | jq -r .host | sort | uniq -c |
		awk -v count="$1" '$1 == count { print $2 }' | xargs
}

# said_by WORD: the hosts whose program's event with that word is at the hub.
said_by() {
	exported hub.sock --format json --grep "^$1 n=" | jq -r .host | sort | xargs
}

tell_all() {
	local host
	for host in "${programs[@]}"; do
		tell "$host" "$1"
	done
}

# Half of the senders are behind a relay. FLEET_SECONDS=30 gives the full duration.
# Each daemon searches this machine's processes once. With --mask it has done so before
# it connects, and not while the others await the command.
long_test_200_senders_take_a_timed_rule_and_end_it_without_the_collector() {
	local -a webs=(web{100..219}) dbs=(db{100..179}) programs=(db100 db101 web100 web101 web218 web219)
	local host began ended round=0 seconds=${FLEET_SECONDS:-15} PATIENCE=180
	start_hub
	start_relay relay hub
	for host in "${dbs[@]}" "${webs[@]}"; do
		if ((${host: -1} % 2)); then
			start_willing "$host" relay --latency 100ms --mask none
		else
			start_willing "$host" hub --latency 100ms --mask none
		fi
	done
	eventually connected "${dbs[@]}" "${webs[@]}"
	for host in "${programs[@]}"; do
		start_program "$host"
	done

	for round in 1 2; do
		began=${EPOCHREALTIME/./}
		as alice enable --site "$SITE" --host 'web*' --for "${seconds}s" >out 2>said ||
			fail "$(matching -v 'matches yet' said)"
		ended=${EPOCHREALTIME/./}
		echo "the rule reached ${#webs[@]} of 200 hosts in $(((ended - began) / 1000)) ms"
		tell_all "during$round"
		equal "${webs[*]}" "$(cut -d : -f 1 out | uniq | xargs)"
		eventually prints "${webs[*]}" changed_hosts $round
		eventually prints 'web100 web101 web218 web219' said_by "during$round"
		if ((round == 2)); then
			eventually reports web100 "all(.sources[0].rules[]?; .left_ns < $seconds * 5e8)" true
			crash hub
		fi
		eventually has_no_rules "${webs[@]}"
		tell_all "after$round"
	done

	# An event that each program records later shows that the hub has all before it.
	start_hub
	eventually connected "${dbs[@]}" "${webs[@]}"
	has_no_rules "${dbs[@]}"
	equal "${webs[*]}" "$(changed_hosts 2)"
	equal 0 "$(messages hub.sock --host 'db*' | matching -c .)"
	as alice sysctl --host '*' mask=gen >out
	tell_all last
	eventually prints "${programs[*]}" said_by last
	equal '' "$(said_by 'after[12]')"
	equal 'web100 web100 web101 web101 web218 web218 web219 web219' "$(said_by 'during[12]')"
}

run_tests "$@"
