# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Reads ktr.ko's rings from QEMU's dumps of a guest that ktr_die has hung. The
# guest has no vmcoreinfo device, and there are no symbols for its kernel.

dumps_taken() {
	[[ $(matching -ac 'Status: \(completed\|failed\)' monitor.out) == "$1" ]]
}

# check_dump FILE: it has the steps before this boot's hang, and no earlier boot's.
check_dump() {
	ktrctl -s "$1" export --format json >dumped 2>notices
	equal '' "$(<notices)"
	equal 'guest step 1: stopping the queue before the hang
guest step 2: freeing 256 descriptors
guest step 3: restarting queue' \
		"$(jq -r 'select(.message // "" | startswith("step ")) | "\(.host) \(.message)"' dumped |
			sed '3s/ [^ ]*$//')"
	equal dev,queue "$(jq -r 'select(.message // "" | startswith("step 2")) | .class' dumped)"
	ktrctl -s "$1" why --json >answer
	equal dump "$(jq -r .cause answer)"
	matches 'step 3' "$(jq -r '.events[].message' answer)"
}

# Takes an ELF dump and a compressed one. They are too large for the scratch directory.
check_dumps_of_the_hang() {
	local file=$KTR_BUILD/vm/$RELEASE/vmcore taken=0 option
	for option in '' -z; do
		rm -f "$file"
		monitor "dump-guest-memory $option \"$file\""
		monitor 'info dump'
		PATIENCE=600 eventually dumps_taken $((++taken))
		check_dump "$file"
		head -c 1000000 "$file" >short
		refused 1 'short is (damaged or )?cut short' ktrctl -s short show
	done
	rm "$file"
}
