# SPDX-License-Identifier: BSD-2-Clause
# Makes cost.sh's Markdown table. Each input line has a name and the
# instructions of one round.
{ cost[$1, ++seen[$1]] = $2 / steps }

# Fills `sorted` with each round's cost less the baseline's, and divided by the
# other's if there is one. Returns the median.
function median(name, baseline, other,    round, at, value) {
	if (seen[name] != rounds || seen[baseline] != rounds) {
		print "the kernel's log lacks rounds of " name " or " baseline
		exit 1
	}
	for (round = 1; round <= rounds; round++) {
		value = cost[name, round] - cost[baseline, round]
		if (other != "")
			value /= cost[other, round] - cost[baseline, round]
		for (at = round; at > 1 && sorted[at - 1] > value; at--)
			sorted[at] = sorted[at - 1]
		sorted[at] = value
	}
	return sorted[int((rounds + 1) / 2)]
}

function compare(label, ours, theirs, baseline,    ratio) {
	printf "| %s | %.0f | %.0f |", label, median(ours, baseline, ""),
		median(theirs, baseline, "")
	ratio = median(theirs, baseline, ours)
	printf " %.2f (%.2f to %.2f) | 2 | %s |\n", ratio, sorted[1], sorted[rounds],
		(ratio >= 2 ? "met" : "**missed**")
}

# A row without ftrace. It meets its target at no more than `most` instructions.
function alone(label, name, most, target,    count) {
	count = median(name, "loop", "")
	printf "| %s | %.0f | | | %s | %s |\n", label, count, target,
		(target == "" ? "" : count < most + 0.5 ? "met" : "**missed**")
}

END {
	hundred = median("hundred", "loop", "")
	if (hundred < 99 || hundred > 101) {
		print "the guest's clock counts " hundred " for 100 instructions"
		exit 1
	}
	print "| Instructions | ktr | ftrace | ktr is better by | Target | Result |"
	print "|---|---|---|---|---|---|"
	alone("a masked call", "masked", 1, "one no-op")
	alone("the same in an own class", "masked_own", 1, "one no-op")
	alone("the same beside an enabled site", "beside", 6, "5 more")
	alone("the same, enabled for another pid", "other_pid", 0, "")
	compare("a call with three integers", "ktr_numbers", "ftrace_numbers", "loop")
	compare("the same with a string", "ktr_string", "ftrace_string", "loop")
	enabled = median("ktr_numbers", "loop", "")
	alone("three integers, in an own class", "own", enabled, "the same")
	alone("three integers, enabled as a site", "site", enabled, "the same")
	compare("a switch", "ktr_yield", "switch_yield", "none_yield")
	compare("a wake-up and a switch", "ktr_wake", "both_wake", "none_wake")
	compare("the same, if ftrace omits the wake-up", "ktr_wake", "switch_wake",
		"none_wake")
}
