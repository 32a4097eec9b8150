# SPDX-License-Identifier: BSD-2-Clause
# Replaces the key of each scope, which is an address, by the number of its
# start. A key that two open scopes share, or that none has, is left as it is.
match($0, /(start|stop):0x[0-9A-F]+/) {
	split(substr($0, RSTART, RLENGTH), edge, ":")
	key = edge[2]
	if (edge[1] == "start" && !(key in open)) {
		open[key] = ++starts
		sub(key, starts)
	} else if (edge[1] == "stop" && (key in open)) {
		sub(key, open[key])
		delete open[key]
	}
}
{ print }
