#compdef ktrctl ktrd
# Completes ktrctl and ktrd in zsh. Commands, options and their descriptions are
# read from the program's own --help, so that a new one needs no change here.

local program=$words[1] command line name value about action state
local -a commands options names

for line in ${(f)"$($program --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  //p')"}; do
	commands+=("${line%% *}:${${line#* }## #}")
done
for name in ${words[2,CURRENT-1]}; do
	[[ -z $command && -n ${(M)commands:#${(b)name}:*} ]] && command=$name
done

for line in ${(f)"$($program $command --help 2>/dev/null)"}; do
	[[ $line =~ '^ +((-.), )?(--[a-z-]+)( ([A-Z][^ ]*|yes[|]no))? +(.*)$' ]] || continue
	name=$match[3] value=${match[5]//:/\\:} about=${match[6]//(#m)[][]/\\$MATCH}
	case $name in
	--class | --mask | --enable) action='->classes' ;;
	--format) action='(text json perfetto schedgraph ktr)' ;;
	--remote-control) action='(yes no)' ;;
	--color) action='(auto always never)' ;;
	--role) action='(server sender relay reader admin)' ;;
	*) [[ $value == (FILE|DIR|PATH|SOURCE|CORE|KERNEL)(...|) ]] && action=_files || action=' ' ;;
	esac
	options+=("*${name}${value:+=}[$about]${value:+:${value}:$action}")
	[[ -z $match[2] ]] || options+=("*${match[2]}${value:++}[$about]${value:+:${value}:$action}")
done

_arguments -S $options '*: :->operand' && return

if [[ $state == classes || ($state == operand && $words[CURRENT-1] == log) ]]; then
	names=(all none ${(f)"$(${program/%*ktrd/ktrctl} classes 2>/dev/null | awk '$2 ~ /^(0x|own$)/ { print $1 }')"})
	_values -s , class ${(u)names}
elif [[ $state != operand ]]; then
	return 1
elif [[ -z $command ]]; then
	_describe command commands
elif [[ $command == sysctl ]]; then
	compadd -qS = ${(f)"$($program sysctl -a 2>/dev/null | sed -n 's/.*debug\.ktr\.\([a-z_]*\):.*/\1/p')"}
elif [[ $words[CURRENT-1] == pki ]]; then
	compadd init issue revoke
elif [[ $words[CURRENT-1] == -- ]]; then
	_command_names -e
else
	_files
fi
