# shellcheck shell=bash
# Completes ktrctl and ktrd in bash. Commands and options are read from the
# program's own --help, so that a new one needs no change here.

# _ktr_values PROGRAM OPTION: prints the values that an option or a command
# takes, or fails if they are not from a known list.
_ktr_values() {
	case $2 in
	--class | --mask | --enable | -m | log)
		echo all none
		"${1/%*ktrd/ktrctl}" classes 2>/dev/null | awk '$2 ~ /^(0x|own$)/ { print $1 }'
		;;
	--format) echo text json perfetto schedgraph ktr ;;
	--by | --of | --key) echo host comm pid tid cpu class site message arg{0..5} ;;
	--host)
		# Only a daemon answers at once, so a store or a cluster is not asked.
		[[ ${KTR_SOURCE:-} == tls://* || -S ${KTR_SOURCE:-} ]] &&
			"$1" hosts --json 2>/dev/null | sed -n 's/^{"host":"\([A-Za-z0-9._-]*\)".*/\1/p'
		;;
	--remote-control) echo yes no ;;
	--color) echo auto always never ;;
	--role) echo server sender relay reader admin ;;
	pki) echo init issue revoke ;;
	sysctl) "$1" sysctl -a 2>/dev/null | sed -n 's/.*debug\.ktr\.\([a-z_]*\):.*/\1/p' ;;
	*) return 1 ;;
	esac
}

_ktr() {
	local program=${COMP_WORDS[0]} current=${COMP_WORDS[COMP_CWORD]}
	local previous=${COMP_WORDS[COMP_CWORD - 1]} commands command='' help word words head=''

	# Readline splits --class=lock into three words.
	[[ $current != = ]] || current=
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	commands=$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
	COMPREPLY=()
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		if [[ $word == -- ]]; then
			[[ $previous != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$current")
			return
		fi
		[[ -n $command || $'\n'$commands$'\n' != *$'\n'"$word"$'\n'* ]] || command=$word
	done
	help=$("$program" ${command:+"$command"} --help 2>/dev/null | grep -E '^ +-')

	if words=$(_ktr_values "$program" "$previous"); then
		[[ $current != *,* ]] || head=${current%,*},
	elif [[ $previous == -* ]] && grep -qE -- " $previous(, --[a-z-]+)? [A-Z]" <<<"$help"; then
		return
	elif [[ $current == -* ]]; then
		words=$(grep -oE -- '^ +(-., )?--[a-z-]+' <<<"$help" | sed 's/.* //')
	elif [[ -z $command ]]; then
		words=$commands
	elif [[ $command == sysctl ]]; then
		words=$(_ktr_values "$program" sysctl)
	else
		return
	fi
	mapfile -t COMPREPLY < <(compgen -P "$head" -W "$words" -- "${current#"$head"}" | sort -u)
}

complete -o default -F _ktr ktrctl ktrd
