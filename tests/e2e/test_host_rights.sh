#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Rights by host, over TLS. Everything that is hidden has the word "secret" in
# it: a host's name, its events and fields, and the collector's own source. Each
# person asks through a tap, which shows all that the daemon sent.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

# What is asked of each verb, with ";" between the requests. Every one of these
# tells a secret to a person who may see all hosts.
declare -A REVEALING=(
	[why]='why;why --host s*'
	[show]='show;show --host s*'
	[tail]='tail -n all'
	[dump]='dump'
	[export]='export --windows;export --format ktr -o cut.ktr;export --where absent==1'
	[spans]='spans --json'
	[stats]='stats --by host,message'
	[top]='top --once'
	[sysctl]='sysctl;sysctl --host * mask'
	[status]='status'
	[list]='list'
	[classes]='classes'
	[sites]='sites;sites --host *'
	[hosts]='hosts'
)
# These change the collector's own host or, with --host, another.
declare -A STEERING=(
	[log]='log gen text'
	[enable]='enable --class lock'
	[disable]='disable --class gen'
	[sysctl]='sysctl mask=none'
	[tail]='tail --enable lock'
)
# These never speak to a daemon.
OFFLINE='pki record verify'

# start_host NAME OPTION...: a daemon with the ring directory NAME.rings.
start_host() {
	start_ktrd "$1" --source "$PWD/$1.rings" --mask all --tls "$1.tls" "${@:2}"
}

# build WORD: a program whose span, field and text have that word. It dies
# after its calls or, given an argument, waits before them.
build() {
	compile "$1" <<-END
		#include <signal.h>
		#include <ktr/ktr.h>
		#include <unistd.h>
		int main(int argc, char **argv)
		{
			if (argc > 1)
				pause();
			KTR_START0(KTR_GEN, "requests", "$1", "$1");
			CTR1(KTR_GEN, "served $1_field=%d", 7);
			KTR_STOP0(KTR_GEN, "requests", "$1", "$1");
			return raise(SIGKILL);
		}
	END
}

# run_in DIRECTORY PROGRAM
run_in() {
	KTR_DIR=$PWD/$1 start program "$2"
	finish program 137 2>/dev/null
}

# keep_running NAME PROGRAM: in the ring directory NAME.rings.
keep_running() {
	KTR_DIR=$PWD/$1.rings start "idle-$1" "./$2" wait
}

has_sites() {
	must_not_crash ktrctl -s "$1.sock" sites 2>/dev/null | grep served >/dev/null
}

# start_tap PERSON ROLE: PERSON.sock leads to the hub, and PERSON.out has its answers.
start_tap() {
	certify "$1" "$2"
	start "$1" tap "$1.sock" "$(address_of hub)" "$1.tls"
	eventually logged "$1" ready
}

# start_hub LINE...: a collector with a source of its own, and these lines.
start_hub() {
	certify hub server
	configure hub "$@"
	start_ktrd hub --config hub.conf --source "$PWD/secret.rings" --mask all \
		--tls hub.tls --listen 127.0.0.1:0
}

start_senders() {
	local host
	for host in "$@"; do
		certify "$host" sender
		start_host "$host" --forward "$(address_of hub)" --remote-control yes
	done
}

# mark HOST TEXT
mark() {
	ktrctl -s "$1.sock" log gen "$2"
}

has_hosts() {
	prints "$1" hosts_in "${@:2}"
}

# hosts_in SOURCE [OPTION...]: the hosts of its events.
hosts_in() {
	exported "$1" --format json "${@:2}" | jq -r 'select(.message) | .host' | sort -u | xargs
}

has_ends() {
	prints "$1" ends_in hub.sock "${@:2}"
}

ends_in() {
	must_not_crash ktrctl -s "$1" list --json "${@:2}" | matching -c '"end":"unclean"'
}

start_fleet() {
	start_hub '[trigger served]' 'grep = served' 'after = 0' \
		'[peer viewer]' 'hosts = WEB*' '[peer steward]' 'hosts = web?, db1'
	start_senders web1 secret1
	build public
	build secret
	run_in web1.rings ./public
	run_in secret1.rings ./secret
	run_in secret.rings ./secret
	start_tap viewer reader
	start_tap steward admin
	start_tap boss admin
	eventually has_ends 3
	eventually has_hosts 'hub secret1 web1' hub.sock --windows
}

# ask PERSON REQUEST: leaves what ktrctl printed in "said", with its status, and
# what the daemon sent in "sent".
ask() {
	local -a words
	local before status=0
	read -ra words <<<"$2"
	before=$(wc -c <"$1.out")
	if [[ $2 == 'tail -n all' ]]; then
		start follower ktrctl -s "$1.sock" "${words[@]}"
		eventually grep -q public follower.out
		stop follower
		cat follower.out follower.log >said
	else
		timeout 60 ktrctl -s "$1.sock" "${words[@]}" >said 2>&1 || status=$?
	fi
	((status <= 2)) || fail "$2 ended with $status"
	echo "status $status" >>said
	tail -c "+$((before + 1))" "$1.out" >sent
}

# each_request FUNCTION REQUESTS
each_request() {
	local -a requests
	local request
	IFS=';' read -ra requests <<<"$2"
	for request in "${requests[@]}"; do "$1" "$request"; done
}

keeps_the_secret() {
	local person
	ask boss "$1"
	grep -qa secret sent || fail "'$1' has no secret to keep: $(<said)"
	for person in viewer steward; do
		ask "$person" "$1"
		[[ -s sent ]] || fail "'$1' got no answer: $(<said)"
		! grep -a secret sent said || fail "'$1' told $person a secret"
	done
}

is_refused() {
	local hidden
	ask viewer "$1"
	matches 'viewer may not .*takes the role admin.*status 1$' "$(<said)"
	ask steward "$1"
	matches 'steward may not .* on hub; .*status 1$' "$(<said)"
	[[ $1 != log* ]] || return 0
	ask viewer "$1 --host web1"
	matches 'web1: denied: .*status 1$' "$(<said)"
	ask steward "$1 --host s*1"
	hidden=$(<said)
	matches 'no host matches.*status 1$' "$hidden"
	ask steward "$1 --host s*9"
	equal "${hidden/s\*1/s*9}" "$(<said)"
}

test_no_verb_tells_of_a_hidden_host_or_changes_it() {
	local verb verbs name
	verbs=$(ktrctl --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
	matches show "$verbs"
	start_fleet
	keep_running secret1 secret
	keep_running secret secret
	eventually has_sites hub
	eventually has_sites secret1
	for verb in $verbs; do
		[[ ${REVEALING[$verb]:-}${STEERING[$verb]:-} || " $OFFLINE " == *" $verb "* ]] ||
			fail "the verb $verb needs requests at the top of this script"
		each_request keeps_the_secret "${REVEALING[$verb]:-}"
		each_request is_refused "${STEERING[$verb]:-}"
	done
	ktrctl -s steward.sock sysctl --host '*' mask=lock >/dev/null
	mask_is 8 web1.sock
	for name in hub secret1; do
		equal '' "$(messages "$name.sock" --grep caller= --host "$name")"
		matches '^gen .* yes +yes' "$(ktrctl -s "$name.sock" classes | grep '^gen')"
	done
	eventually has_message caller=steward hub.sock --host web1
	refused 1 'hub has no source that you may see' ktrctl -s viewer.sock sysctl mask
	matches ' 3 events' "$(ktrctl -s viewer.sock classes | grep '^gen')"
	equal web1 "$(hosts_in viewer.sock)"
	equal web1 "$(hosts_in steward.sock --windows)"
	equal 'web1 1 1' "$(status_of viewer '"\(.peers[].name) \(.peer_count) \(.peers | length)"')"
	equal 'kind limited name peer_count peers release source' \
		"$(status_of viewer '[to_entries[] | select(.value != []) | .key] | sort | join(" ")')"
	! grep -a secret viewer.out steward.out || fail 'a secret was sent'
	stop hub
}

# answers PERSON: what the person learns from the stored events.
answers() {
	local request
	for request in why 'why --host secret1' show 'show --host secret1' 'show --grep absent' \
		'dump -t' 'export --format json' 'export --windows' 'export --where secret_field==7' \
		'export --boot -1' spans stats 'stats --grep absent' 'stats --by secret_field' \
		'top --once' list classes; do
		ask "$1" "$request"
		echo "== $request"
		sed "s/$1.sock/SOURCE/g" said
	done
}

# restart_hub_for PERSON: only alice is limited.
restart_hub_for() {
	configure hub '[peer alice]' 'hosts = web*'
	start_ktrd hub --config hub.conf --source none --tls hub.tls --listen 127.0.0.1:0
	start_tap "$1" reader
}

long_test_a_hidden_host_looks_like_one_that_never_was() {
	local name
	start_fleet
	for name in web1 secret1; do stop "$name"; done
	stop hub
	restart_hub_for alice
	answers alice >limited
	stop hub
	rm -r hub.store/{,.windows/}{hub,secret1,.inventory}
	restart_hub_for bob
	answers bob >whole
	grep -q public_field=7 whole
	diff whole limited
	stop hub
}

test_a_reload_narrows_an_open_tail_and_a_wrong_one_changes_nothing() {
	start_hub '[peer viewer]' 'hosts = web1, secret*'
	start_senders web1 secret1
	start_tap viewer reader
	start tail ktrctl -s viewer.sock tail -n all
	mark web1 first
	mark secret1 early
	eventually grep -q first tail.out
	eventually grep -q early tail.out
	configure hub '[peer viewer]' 'hosts = web1'
	reload hub
	eventually logged tail 'hosts that you may see have changed'
	eventually logged tail reconnected
	configure hub '[peer viewer]' 'hosts ='
	reload hub
	logged hub 'reload failed.*hosts: the value is empty'
	mark secret1 'late secret'
	mark hub 'late secret'
	eventually has_message 'late secret' hub.sock --host secret1
	eventually has_message 'late secret' hub.sock --host hub
	mark web1 second
	eventually grep -q second tail.out
	stop tail
	equal 'early first second' "$(awk '{ print $NF }' tail.out | sort | xargs)"
	! grep -a 'late secret' viewer.out || fail 'a secret was sent'
	equal web1 "$(hosts_in viewer.sock)"
	stop hub
}

is_waiting_or_exited() {
	logged "$1" 'waiting for a turn' || exited "$1"
}

# A third question waits only while two are running.
has_two_questions() {
	start probe ktrctl -s viewer.sock stats
	eventually is_waiting_or_exited probe
	logged probe 'waiting for a turn'
}

long_test_a_reload_ends_questions_only_if_it_narrows() {
	local name
	start_hub '[peer viewer]' 'hosts = hub'
	start_tap viewer reader
	KTR_DIR=secret.rings KTR_ENTRIES=40000 noise 20000
	eventually has_read hub 20000
	for name in first second; do
		start "$name" ktrctl -s viewer.sock stats --grep '[!-O].{200}[ ]never'
	done
	eventually has_two_questions
	configure hub '[peer viewer]' 'hosts = web1, HUB'
	reload hub
	ktrctl -s viewer.sock status >/dev/null
	! grep -a 'have changed' viewer.out || fail 'wider rights ended a question'
	configure hub '[peer viewer]' 'hosts = web1'
	reload hub
	for name in first second probe; do
		finish "$name" 1
		logged "$name" 'hosts that you may see have changed'
		[[ ! -s $name.out ]]
	done
	stop hub
}

# lists_host PERSON HOST
lists_host() {
	ask "$1" list
	grep -q "$2" said
}

long_test_what_is_sent_ahead_is_hidden_too() {
	local host
	start_hub '[peer viewer]' 'hosts = web1'
	start_tap viewer reader
	start_tap boss reader
	start tail ktrctl -s viewer.sock tail -n all
	eventually logged tail 'no events'
	for host in secret1 web1; do
		certify "$host" sender
		say "$host" sender "ahead=$host" unended end
	done
	eventually grep -qa web1 viewer.out
	eventually lists_host boss secret1
	eventually lists_host viewer web1
	stop tail
	! grep -a secret viewer.out || fail 'a secret was sent'
	stop hub
}

# A local user is limited too, even the daemon's own.
long_test_a_relay_without_a_store_hides_hosts_from_a_local_user() {
	configure top '[peer hub]' 'origins = *'
	start_collector top --config top.conf
	certify hub server relay
	configure hub "[user $(id -un)]" 'hosts = hub, web1' '[trigger t]' 'grep = secret'
	start hub ktrd --config hub.conf --store none --socket hub.sock --source "$PWD/hub.rings" \
		--mask all --tls hub.tls --listen 127.0.0.1:0 --forward "$(address_of top)"
	eventually daemon_is_ready hub
	start_senders web1 secret1
	mark secret1 secret
	mark web1 public
	mark hub public
	eventually has_hosts 'hub secret1 web1' top.sock
	equal 'hub web1' "$(hosts_in hub.sock)"
	refused 0 'it has hub, web1, so' ktrctl -s hub.sock show --host secret1
	equal "$PWD/hub.rings web1 0 0" \
		"$(status_of hub '"\(.sources[].path) \(.peers[].name) \(.forwards | length) \(.triggers | length)"')"
	stop hub
	stop top
}

long_test_a_relays_count_and_other_hosts_warnings_are_left_out() {
	local name
	start_hub '[peer gate]' 'origins = *' '[peer viewer]' 'hosts = gate'
	start_tap viewer reader
	for name in gate secret1; do
		ktrctl pki issue ca "$name" --role relay --role sender --days 2 --out "$name.tls" 2>pki.log
		start_host "$name" --forward "$(address_of hub)"
	done
	eventually reports hub '[.warnings[], .peers[]] | length' 4
	equal 'gate false' "$(status_of viewer '.peers[] | "\(.name) \(has("events"))"')"
	matches '^the certificate of gate[^|]*$' "$(status_of viewer '[.warnings[].warning] | join("|")')"
	stop hub
}

# ktrctl asks only the hosts that are listed to it, but another client need not.
long_test_a_command_for_a_hidden_host_is_refused_as_for_an_absent_one() {
	local host
	start_hub '[peer steward]' 'hosts = web*'
	start_senders secret1
	certify steward admin
	eventually logged hub 'sender secret1 connected'
	for host in secret1 secret9; do
		say steward reader "to=$host" set=mask=net end
		grep -ao 'steward may not .*configuration' answer | sed "s/$host/HOST/" >"$host.said"
	done
	cmp secret1.said secret9.said
	matches 'may not run commands on HOST' "$(<secret1.said)"
	equal '' "$(messages secret1.sock)"
	stop hub
}

long_test_a_request_for_hosts_takes_256_globs() {
	local globs
	globs=$(printf 'h?b,%.0s' {1..255})HUB
	start_hub ''
	equal hub "$(ktrctl -s hub.sock hosts --json --host "$globs" | jq -r .host)"
	matches '^hub' "$(ktrctl -s hub.sock sysctl --host "$globs" mask)"
	refused 2 'may list 256 hosts' ktrctl -s hub.sock hosts --host "$globs" --host h
	stop hub
}

long_test_one_may_see_more_hosts_than_one_may_steer() {
	start_hub '[peer *]' 'role = reader' 'hosts = *' '[peer owner]' 'hosts = hub'
	certify guest admin
	certify owner admin
	export KTR_SOURCE
	KTR_SOURCE=tls://$(address_of hub)
	refused 1 'guest may not set tunables on hub; .*may steer' ktrctl --tls guest.tls sysctl mask=gen
	ktrctl --tls owner.tls sysctl mask=gen >/dev/null
	equal 1 "$(ktrctl --tls guest.tls sysctl -n mask)"
	equal hub.store "$(ktrctl --tls guest.tls status --json | jq -r '.store.path | sub(".*/"; "")')"
	stop hub
}

run_tests "$@"
