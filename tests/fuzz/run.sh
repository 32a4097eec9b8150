#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Runs the fuzzers of the build in $1: a quick seeded pass, or SECONDS of each.
#
#	run.sh BUILD [SECONDS [TARGET...]]
#
# Inputs that once found a fault are kept in tests/fuzz/faults/TARGET.
set -eu -o pipefail
here=$(cd "$(dirname "$0")" && pwd)
programs=$(cd "$1/tests/fuzz" && pwd)
seconds=${2:-}
targets=("${@:3}")
((${#targets[@]})) || targets=(frame hosts batch compact segment alq ring format mask config dump log remains command fleet sites)

fuzz() {
	local -a limit=(-seed=1 -runs=4000) faults=()
	[[ -z $seconds ]] || limit=("-max_total_time=$seconds")
	[[ ! -d $here/faults/$1 ]] || faults=("$here/faults/$1")
	if "$programs/fuzz_$1" "${limit[@]}" -timeout=60 -malloc_limit_mb=256 \
		"-artifact_prefix=$PWD/$1-" "$1" "${faults[@]}" >"$1.log" 2>&1; then
		echo "ok $1: $(tail -n 1 "$1.log")"
	else
		tail -n 60 "$1.log" >&2
		echo "FAILED $1; see $PWD/$1.log"
		return 1
	fi
}

# Only long runs keep their corpus, so that the quick pass is repeatable.
corpus=$programs/${seconds:+long-}corpus
[[ -n $seconds ]] || rm -rf "$corpus"
mkdir -p "$corpus"
cd "$corpus"
"$programs/seeds"
export -f fuzz
export here programs seconds
# shellcheck disable=SC2016 # The inner shell expands it.
printf '%s\n' "${targets[@]}" | xargs -P "${JOBS:-2}" -n 1 bash -c 'fuzz "$1"' -
