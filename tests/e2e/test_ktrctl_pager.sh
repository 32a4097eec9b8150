#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# ktrctl's --more-- prompt, on a pseudo-terminal.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

# pages SIZE STEP... -- COMMAND...: the lines between prompts, and the ending.
# A prompt counts only if it was erased.
pages() {
	terminal "$@" >screen
	sed 's/--more--\r        \r/PROMPT\n/g' screen | awk '
		/^PROMPT/ { printf "%d ", lines; lines = 0; next }
		/^(exit|signal) / { print lines + 0, $0; next }
		{ lines++ }'
}

test_space_shows_a_page_and_enter_an_entry() {
	KTR_MASK=all emit -t 1 -n 30
	equal '9 9 1 1 9 2 exit 0, restored' \
		"$(pages 10x200 ' ' $'\r' $'\n' ' ' ' ' -- ktrctl show)"
	equal "$(ktrctl show)" \
		"$(sed 's/--more--\r        \r//; s/\r$//; $d' screen)"
}

test_any_other_key_quits() {
	local key
	KTR_MASK=all emit -t 1 -n 30
	for key in q x $'\003' $'\004' $'\032' $'\033[A'; do
		equal '9 0 exit 0, restored' "$(pages 10x200 "$key" -- ktrctl show)"
	done
}

test_a_signal_restores_the_terminal() {
	local number
	KTR_MASK=all emit -t 1 -n 30
	for number in 1 2 15; do
		equal "9 0 signal $number, restored" \
			"$(pages 10x200 "signal=$number" -- ktrctl show)"
	done
}

test_a_page_follows_the_terminal_size() {
	KTR_MASK=all emit -t 1 -n 30
	equal '9 4 1 0 exit 0, restored' \
		"$(pages 10x200 size=5x200 ' ' size=1x200 ' ' q -- ktrctl show)"
	equal '23 0 exit 0, restored' "$(pages 0x0 q -- ktrctl show)"
}

test_a_wrapped_entry_counts_all_its_rows() {
	local i
	ktrctl sysctl mask=gen >/dev/null
	for i in {1..6}; do
		ktrctl log gen "$(printf '%0100d' "$i")"
	done
	equal '4 0 exit 0, restored' "$(pages 10x80 q -- ktrctl show)"
}

test_keys_come_from_the_terminal_when_input_is_redirected() {
	KTR_MASK=all emit -t 1 -n 30
	equal '9 1 0 exit 0, restored' \
		"$(pages 10x200 $'\r' q -- sh -c 'exec ktrctl show </dev/null')"
}

test_no_prompt_where_none_is_due() {
	equal '1 exit 0, restored' "$(pages 10x200 -- ktrctl show 2>/dev/null)"
	KTR_MASK=all emit -t 1 -n 8
	equal '9 exit 0, restored' "$(pages 10x200 -- ktrctl show)"
	equal '9 exit 0, restored' "$(pages 4x200 -- ktrctl show /a)"
	equal '9 exit 0, restored' "$(pages 4x200 -- sh -c 'ktrctl show | cat')"
}

run_tests "$@"
