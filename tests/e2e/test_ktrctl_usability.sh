#!/usr/bin/env bash
# What makes ktrctl pleasant at a terminal: examples, suggestions, colour,
# progress, advice and completion. None of it may reach a pipe or a script.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

commands() {
	ktrctl --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

test_every_command_has_examples() {
	local command
	for command in $(commands); do
		matches $'\nExamples:\n.*ktrctl .*'"$command" "$(ktrctl "$command" --help)"
	done
	equal 20 "$(commands | wc -l)"
}

test_a_mistyped_name_gets_a_suggestion() {
	refused 2 "did you mean 'show'" ktrctl shwo
	refused 2 "did you mean 'stats'" ktrctl help STAT
	refused 2 "did you mean '--since'" ktrctl show --snice=-5m
	refused 2 "did you mean 'sched'" ktrctl show --class KTR_SHED
	refused 2 "did you mean 'perfetto'" ktrctl export --format perfeto
	refused 1 "did you mean 'entries'" ktrctl sysctl debug.ktr.entires=5
	refused 2 "did you mean '--max-size'" ktrd --maxsize 1G
	refused 2 "^ktrctl: unknown command 'xyzzy'; see" ktrctl xyzzy
	refused 1 'write tls://hub:7871' ktrctl -s hub:7871 tail
	configure d '' 'Rotate_Sise = 1M'
	refused 1 "d.conf:2: rotate-sise: unknown key .did you mean 'rotate-size'" ktrd --config d.conf
	configure d '[triger a]'
	refused 1 "d.conf:1: unknown section .* .did you mean 'trigger'" ktrd --config d.conf
	configure d '[trigger a]' 'befor = 1s'
	refused 1 "d.conf:2: befor: unknown key .did you mean 'before'" ktrd --config d.conf
}

# coloured [VARIABLE=VALUE...] COMMAND...: on a terminal.
coloured() {
	local screen
	screen=$(terminal 50x200 -- env -u NO_COLOR TERM=xterm "$@")
	[[ $screen == *'exit 0, restored' ]] || fail "$* failed: $screen"
	[[ $screen == *$'\e['* ]]
}

test_colour_is_only_for_terminals_that_want_it() {
	KTR_MASK=all KTR_ENTRIES=2 emit -n 2000
	unset NO_COLOR
	coloured ktrctl show
	coloured NO_COLOR= ktrctl export
	! coloured NO_COLOR=1 ktrctl show || fail 'NO_COLOR was ignored'
	! coloured TERM=dumb ktrctl show || fail 'a dumb terminal got colour'
	! coloured ktrctl show --color never || fail '--color was ignored'
	! coloured ktrctl dump || fail "ktrdump's table was changed"
	! coloured ktrctl export --format json || fail 'JSON was coloured'
	equal 0 "$(TERM=xterm ktrctl export | matching -c $'\e')"
	matches $'^\e\\[1;31m.*--- lost [0-9]+ events' "$(ktrctl export --color always | head -n 1)"
	equal "$(ktrctl show)" "$(ktrctl show --color always | sed $'s/\e\\[[0-9;]*m//g')"
}

test_colour_takes_no_room_in_a_page() {
	KTR_MASK=all emit -n 6
	local widest
	widest=$(ktrctl show | wc -L)
	equal "$(terminal "5x$widest" q -- ktrctl show)" \
		"$(terminal "5x$widest" q -- ktrctl show --color always | sed $'s/\e\\[[0-9;]*m//g')"
}

test_long_jobs_show_progress_on_a_terminal_and_erase_it() {
	ktrctl record -o t.ktr -- emit -n 1200000 2>said
	matches $'\rktrctl: exporting: [0-9]+%, [0-9]+ events.*\r +\rexit 0' \
		"$(terminal 24x80 -- sh -c 'ktrctl -s t.ktr export -o /dev/null 2>&1')"
	matches $'\rktrctl: verifying: [0-9]+ events.*\r +\rt.ktr: sound' \
		"$(terminal 24x80 -- sh -c 'ktrctl verify t.ktr 2>&1')"
	equal '' "$(ktrctl -s t.ktr export -o /dev/null 2>&1)"
}

test_a_closed_pipe_is_no_error() {
	local words
	ktrctl record -o t.ktr -- emit -n 20000 2>said
	mkfifo pipe
	exec 3<>pipe
	exec 4>pipe 3<&-
	for words in show dump tail top list status classes verify --help \
		export 'export --format '{json,perfetto}; do
		# shellcheck disable=SC2086 # Some are several words.
		timeout 60 ktrctl -s t.ktr $words >&4 2>said || fail "$words exited with $?"
		equal '' "$(<said)"
	done
}

advice() {
	ktrctl -s "$1" status --json | jq -r '.advice // .sources[0].advice // empty'
}

test_the_status_says_why_nothing_is_recorded() {
	configure d '[store]' 'class = net'
	start_ktrd d --source "$KTR_DIR" --config d.conf
	matches "no class is enabled.*sysctl mask=all" "$(advice "$KTR_DIR")"
	matches "no class is enabled" "$(advice d.sock)"
	ktrctl sysctl mask=gen cpumask=none >/dev/null
	matches 'no CPU is enabled' "$(advice d.sock)"
	ktrctl sysctl cpumask=all >/dev/null
	matches 'nothing has recorded.*KTR_DIR' "$(advice "$KTR_DIR")"
	emit -n 5
	eventually reports d .filtered 5
	matches 'every event has been filtered' "$(advice d.sock)"
	refused 0 'the class mask is gen; run .* mask=gen,lock' ktrctl -s d.sock export --class lock
	start_collector hub
	matches 'no sender is connected' "$(advice hub.sock)"
}

# bash_offers WORD...: for the last word.
bash_offers() {
	# shellcheck source=client/completion/ktrctl.bash
	. "$SOURCE_DIR/client/completion/ktrctl.bash"
	COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
	_ktr || true
	echo "${COMPREPLY[*]}"
}

test_bash_completes() {
	equal 'show sites spans stats status sysctl' "$(bash_offers ktrctl -s store s)"
	equal '--enable' "$(bash_offers ktrctl tail --en)"
	equal '--rotate-age --rotate-size' "$(bash_offers ktrd --ro)"
	equal 'lock,sched' "$(bash_offers ktrctl show --class lock,sc)"
	equal 'intr' "$(bash_offers ktrd --mask int)"
	equal 'perfetto' "$(bash_offers ktrctl export --format '=' p)"
	equal 'entries' "$(bash_offers ktrctl sysctl mask=0 en)"
	equal '' "$(bash_offers ktrctl -s '')"
}

# zsh_completes TEXT: the command line that a Tab after it makes.
zsh_completes() {
	mkdir -p functions
	cp "$SOURCE_DIR/client/completion/ktrctl.zsh" functions/_ktrctl
	cat >setup <<-'END'
		fpath=($PWD/functions $fpath)
		autoload -U compinit && compinit -u -D
		report() { print -r -- $BUFFER >line; exit }
		zle -N report && bindkey -e && bindkey '^X' report
		print rea''dy
	END
	# shellcheck disable=SC2016 # zsh expands it.
	TERM=vt100 timeout 60 zsh -fc 'zmodload zsh/zpty; zpty z zsh -f -i
		zpty -w z ". ./setup"; zpty -r z text "*ready*"
		zpty -wn z "$1"$'"'\\t\\C-x'"'; zpty -r z >/dev/null' - "$1" || true
	xargs <line
}

test_zsh_completes() {
	equal 'ktrctl -s x export' "$(zsh_completes 'ktrctl -s x exp')"
	equal 'ktrctl tail --enable=' "$(zsh_completes 'ktrctl tail --en')"
	equal 'ktrctl export --format perfetto' "$(zsh_completes 'ktrctl export --format p')"
	matches '^ktrd --mask lock,sched,?$' "$(zsh_completes 'ktrd --mask lock,sc')"
	equal 'ktrctl sysctl entries=' "$(zsh_completes 'ktrctl sysctl en')"
}

run_tests "$@"
