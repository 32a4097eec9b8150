# SPDX-License-Identifier: BSD-2-Clause
# Turns sites.tsv into C, in the current directory: sites_ktr.c, and
# sites_lttng.c with its provider's header, sites_lttng.h.

function both(text) {
	print text >ktr
	print text >lttng
}

function field(kind, name) {
	if (kind == "s")
		return "lttng_ust_field_string(" name ", " name ")"
	return "lttng_ust_field_integer(" (kind == "p" ? "uintptr_t" : type[kind]) \
		", " name ", (uintptr_t)" name ")"
}

BEGIN {
	FS = "\t"
	ktr = "sites_ktr.c"
	lttng = "sites_lttng.c"
	header = "sites_lttng.h"
	type["U"] = "unsigned long"
	type["I"] = "long"
	type["u"] = "unsigned"
	type["i"] = "int"
	type["p"] = "void *"
	type["s"] = "const char *"
	print "#undef LTTNG_UST_TRACEPOINT_PROVIDER\n" \
		"#define LTTNG_UST_TRACEPOINT_PROVIDER bench\n" \
		"#undef LTTNG_UST_TRACEPOINT_INCLUDE\n" \
		"#define LTTNG_UST_TRACEPOINT_INCLUDE \"" header "\"\n" \
		"#if !defined(SITES_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)\n" \
		"#define SITES_H\n#include <lttng/tracepoint.h>" >header
	print "#define LTTNG_UST_TRACEPOINT_CREATE_PROBES\n" \
		"#define LTTNG_UST_TRACEPOINT_DEFINE\n#include \"" header "\"" >lttng
	print "#include <ktr/ktr.h>" >ktr
	both("#include \"tests/bench/recorded/playback.h\"")
	both("void site_call(uint32_t site, const union argument *a)\n{\nswitch (site) {")
}

{
	values = parameters = fields = ""
	for (i = 0; i < length($4); i++) {
		kind = substr($4, i + 1, 1)
		values = values ", (" type[kind] ")a[" i "]." (kind == "s" ? "text" : "number")
		parameters = parameters (i ? ", " : "") type[kind] ", arg" i
		fields = fields " " field(kind, "arg" i)
	}
	format = $5
	gsub(/["\\]/, "\\\\&", format)
	kinds = kinds "\"" $4 "\", "
	both("case " NR - 1 ":")
	print "#line " $2 " \"" $1 "\"" >ktr
	print "CTR" length($4) "(" $3 "ULL, \"" format "\"" values ");" >ktr
	print "lttng_ust_tracepoint(bench, on_site" NR - 1 values ");" >lttng
	both("break;")
	print "LTTNG_UST_TRACEPOINT_EVENT(bench, on_site" NR - 1 ", LTTNG_UST_TP_ARGS(" \
		parameters "), LTTNG_UST_TP_FIELDS(" fields "))" >header
}

END {
	both("}\n}\nconst char *const site_kinds[] = { " kinds "};")
	both("const uint32_t site_count = " NR ";")
	print "#endif\n#include <lttng/tracepoint-event.h>" >header
}
