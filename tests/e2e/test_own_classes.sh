#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Classes that programs and libraries define, built as a user would build them.
# shellcheck source=tests/e2e/macros.sh
. "$(dirname "$0")/macros.sh"

# library NAME CLASS [CODE]: NAME.o, whose function NAME traces with the ID CACHE.
library() {
	cat >"$1.c" <<-EOF
		#include <ktr/ktr.h>
		KTR_CLASS_DEFINE(CACHE, "$2");
		void $1(void);
		void $1(void) { CTR(CACHE, "$1"); ktr_log(CACHE, 0, 0, "$1 log"); }
		${3:-}
	EOF
	gcc "${flags[@]}" -fPIC -c "$1.c"
}

shared() {
	gcc -shared "$@" -L"$KTR_BUILD/kernel" -lktr -Wl,-rpath,"$KTR_BUILD/kernel"
}

link_shared_app() {
	gcc app.o "$@" -L"$KTR_BUILD/kernel" -lktr -Wl,-rpath,"$KTR_BUILD/kernel" -o app
}

test_a_class_stands_wherever_a_built_in_one_can() {
	local compiler
	for compiler in 'gcc -std=c99 -Wredundant-decls' 'clang -O2 -Wconversion' \
		'g++ -std=c++11 -x c++ -O2 -Wold-style-cast' "${cxx_compilers[1]}"; do
		compile "$compiler" "$samples/classes.c" -fno-exceptions
		recorded | sed 's/:0x[0-9A-F]*//' | diff "$samples/classes.txt" -
	done
	rm -r "$KTR_DIR"
	KTR_MASK=Data-base ./app
	equal 'query both chosen copied KTRGRAPH' "$(events | cut -d ' ' -f 2 | paste -sd ' ')"
}

test_a_class_is_readable_under_the_address_sanitizer() {
	library one first 'int main(void) { one(); }'
	gcc "${flags[@]}" -fsanitize=address one.c "$KTR_BUILD/kernel/libktr.a" -o app
	KTR_MASK=first ./app
	equal 'first: one,first: one log' "$(events | paste -sd ,)"
}

test_classes_are_compiled_out() {
	local compiler
	for compiler in "${c_compilers[0]}" "${cxx_compilers[1]}"; do
		compile "$compiler" "$samples/classes.c" -DKTR=0
		equal '' "$(strings app.o | matching -E 'ktr_|miss|cache|Data-Base')"
		cc app.o -o app
		./app
		compile "$compiler" "$samples/classes.c" -DKTR_COMPILE=KTR_GEN -fno-exceptions
		equal '' "$(strings app.o | matching -E 'miss|query|KTRGRAPH')"
		equal '' "$(recorded)"
	done
	compile gcc "$samples/classes.c" '-DKTR_COMPILE=(KTR_GEN|DB)'
	equal 'query both chosen copied KTRGRAPH' "$(recorded | cut -d ' ' -f 2 | paste -sd ' ')"
}

test_libraries_with_one_id_keep_their_own_classes() {
	library one first 'static __attribute__((constructor(101))) void early(void) { one(); }'
	library two second
	library three First
	shared one.o -o libone.so
	shared two.o -o libtwo.so
	shared three.o -o libthree.so
	cat >app.cc <<-'EOF'
		#include <dlfcn.h>
		#include <ktr/ktr.h>
		KTR_CLASS_DECLARE(CACHE);
		extern "C" void two();
		int main()
		{
			CTR(CACHE, "program");
			two();
			for (int i = 0; i < 40; i++) {
				void *plugin = dlopen("./libthree.so", RTLD_NOW);
				if (i == 39)
					reinterpret_cast<void (*)()>(dlsym(plugin, "three"))();
				dlclose(plugin);
			}
		}
	EOF
	compile 'g++ -fno-exceptions' app.cc
	link_shared_app ./libone.so ./libtwo.so
	KTR_MASK=second ./app
	equal 'second: two,second: two log' "$(events | paste -sd ,)"
	rm -r "$KTR_DIR"
	mkdir "$KTR_DIR"
	ktrctl -s "$KTR_DIR" sysctl mask=first >/dev/null 2>&1
	./app 2>said
	equal '' "$(<said)"
	equal 'first: one,first: one log,first: program,first: three,first: three log' "$(events | paste -sd ,)"
}

test_an_archive_brings_its_class() {
	library one first
	ar rc libone.a one.o
	printf '%s\n' '#include <ktr/ktr.h>' 'KTR_CLASS_DECLARE(CACHE);' \
		'int main(void) { if (KTR_ENABLED(CACHE)) CTR(CACHE, "program"); }' >app.c
	compile 'clang -O2' app.c
	equal 'first: program' "$(recorded libone.a "$KTR_BUILD/kernel/libktr.a")"
}

test_archives_with_one_id_link_only_if_the_names_agree() {
	local archives=(libone.a libtwo.a "$KTR_BUILD/kernel/libktr.a")
	printf '%s\n' 'void one(void), two(void);' 'int main(void) { one(); two(); }' >app.c
	compile gcc app.c
	library one first
	ar rc libone.a one.o
	library two first
	ar rc libtwo.a two.o
	equal 'first: one,first: one log,first: two,first: two log' "$(recorded "${archives[@]}" | paste -sd ,)"
	library two second
	ar rc libtwo.a two.o
	! gcc app.o "${archives[@]}" -o app 2>said || fail 'two names for one ID were linked'
	matches KTR_CLASS_CACHE_has_two_names "$(<said)"
}

# The plugin's own libktr must not supply what the program's archive left out.
test_a_plugin_shares_the_archive_of_its_host() {
	library one first 'void both(void); void both(void) { one(); CTR(CACHE | KTR_NET, "both"); }'
	shared one.o -o libone.so
	cat >app.cc <<-'EOF'
		#include <dlfcn.h>
		#include <ktr/ktr.h>
		KTR_CLASS_DEFINE(HOST, "host");
		int main()
		{
			void *plugin = dlopen("./libone.so", RTLD_NOW);
			reinterpret_cast<void (*)()>(dlsym(plugin, "both"))();
		}
	EOF
	compile 'g++ -fno-exceptions' app.cc
	equal 'first: one,first: one log,net,first: both' "$(recorded -rdynamic | paste -sd ,)"
}

test_beyond_the_limit_it_says_so_and_loses_nothing() {
	local n
	{
		echo '#include <ktr/ktr.h>'
		for n in {1..31}; do echo "KTR_CLASS_DEFINE(C$n, \"c$n\");"; done
		echo 'int main(void) {'
		for n in {1..31}; do echo "CTR(C$n, \"macro\"); ktr_log(C$n, 0, 0, \"log $n\");"; done
		echo '}'
	} >app.c
	compile gcc app.c
	link_app
	KTR_MASK=c29,c31 ./app 2>said
	matches "^libktr: the class 'c30' is beyond the limit of 29 in one process[^"$'\n'"]*$" "$(<said)"
	equal 'c29: macro,c29: log 29,unnamed: log 30,c31: macro,unnamed: log 31' "$(events | paste -sd ,)"
}

test_a_bad_name_is_refused_or_reported() {
	library one 'two words' 'int main(void) { one(); }'
	mv one.o app.o
	equal 'unnamed: one,unnamed: one log' "$(recorded 2>said | paste -sd ,)"
	matches "^libktr: KTR_CLASS_DEFINE: 'two words' [^']* Its calls have the class 'unnamed'$" "$(<said)"
	printf '#include <ktr/ktr.h>\nKTR_CLASS_DEFINE(A, "%032d");\n' 0 >long.c
	! compile gcc long.c 2>said || fail 'a name of 32 characters compiled'
	matches '1 to 31 characters' "$(<said)"
}

run_tests "$@"
