#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# The build options, through CMake and the module's Makefile. The default build
# exercises none of them, so these scenarios build variants of their own.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"
unset LD_LIBRARY_PATH
core=$SOURCE_DIR/kernel/core

# install_library OPTION...: libktr alone, under ./prefix, and writes app.c.
install_library() {
	cmake -S "$SOURCE_DIR" -B out -DKTR_BUILD_PROGRAMS=OFF -DKTR_WERROR=ON \
		-DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_LIBDIR=lib "$@" >cmake.log
	cmake --build out -j 2 >>cmake.log
	cmake --install out --prefix "$PWD/prefix" >>cmake.log
	cat >app.c <<-'END'
		#include <ktr/ktr.h>
		int main(void)
		{
			for (int i = 0; i < 50; i++)
				CTR1(KTR_LOCK, "locked %d", i);
			CTR0(KTR_INTR, "interrupted");
			CTR0(KTR_NET, "networked");
			return 0;
		}
	END
}

module_config() {
	make -s -C "$SOURCE_DIR/kernel/linux" config OUT="$PWD/module" "$@"
}

# Builds ./defaults, which lists the tunables of the module's configuration.
build_defaults() {
	cat >defaults.c <<-'END'
		#include <stdio.h>
		#include "kernel/core/tunable.h"
		int main(void)
		{
			for (int i = 0; i < KTR_TUNABLES; i++) {
				const char *name = ktr_tunable_name(i);
				char line[2048];
				struct ktr_text text = ktr_text_over(line, sizeof(line));
				union ktr_value value;

				ktr_tunable_default(i, &value);
				ktr_tunable_print(i, &value, &text);
				if (ktr_tunable_find(name, strlen(name)) == i)
					printf("%s=%s\n", name, ktr_text_string(&text));
			}
		}
	END
	local -a flags=(-Werror -Imodule/include -I"$SOURCE_DIR" -I"$SOURCE_DIR"/kernel/{include,user})
	[[ -f slice.o ]] ||
		cc "${flags[@]}" -c defaults.c "$core"/{slice,spelling,class_name,mask,cpumask,text,digits,escape}.c
	cc "${flags[@]}" "$core/tunable.c" ./*.o -o defaults
}

test_options_reach_programs_through_the_installed_library() {
	local -a flags
	install_library '-DKTR_COMPILE=(KTR_LOCK|KTR_INTR)' -DKTR_MASK=lock \
		-DKTR_ENTRIES=7 -DKTR_VERBOSE=ON -DALQ=OFF -DKTR_ALQ=OFF
	read -ra flags < <(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs ktr)
	cc -O0 app.c "${flags[@]}"
	equal interrupted "$(strings a.out | grep -E 'interrupted|networked')"
	equal 50 "$(./a.out 2>&1 | grep -cE '^cpu[0-9]+ locked')"
	equal 7 "$(ktrctl -s "$KTR_DIR" show | grep -c locked)"

	export KTR_VERBOSE=0
	refused 0 'KTR_MASK: not compiled in: net,vfs; .*KTR_COMPILE' \
		env KTR_MASK=lock,net,vfs ./a.out
	equal '' "$(for mask in all all,-lock 0xffffffff intr; do KTR_MASK=$mask ./a.out; done 2>&1)"

	cat >CMakeLists.txt <<-'END'
		cmake_minimum_required(VERSION 3.18)
		project(app C)
		find_package(ktr REQUIRED)
		add_executable(app app.c)
		target_link_libraries(app ktr::ktr)
	END
	cmake -S . -B app -DCMAKE_PREFIX_PATH="$PWD/prefix" >>cmake.log
	cmake --build app >>cmake.log
	equal interrupted "$(strings app/app | grep -E 'interrupted|networked')"

	install_library -DKTR=OFF
	cc -O0 -Iprefix/include app.c
	equal '' "$(strings a.out | matching -E 'locked|interrupted|ktr_')"
}

# relink TARGET: that program, with the tunables of the module's configuration.
relink() {
	local sanitizers
	local -a libraries
	sanitizers=$(sed -n 's/^KTR_SANITIZE:[A-Z]*=//p' "$KTR_BUILD/CMakeCache.txt")
	mapfile -t libraries < <(find "$KTR_BUILD"/{.,proto,kernel} -maxdepth 1 -name '*.a' \
		\( -name "libktr_$1*" -o ! -name 'libktr_daemon*' ! -name 'libktr_client*' \))
	# shellcheck disable=SC2046 # pkg-config prints several words
	"$(sed -n 's/^CMAKE_C_COMPILER:[A-Z]*=//p' "$KTR_BUILD/CMakeCache.txt")" \
		${sanitizers:+"-fsanitize=$sanitizers"} -o "bin/$2" \
		-Imodule/include -I"$SOURCE_DIR" -I"$SOURCE_DIR"/kernel/{include,user} \
		"$core/tunable.c" "$KTR_BUILD/$1/CMakeFiles/$2.dir/main.c.o" \
		-Wl,--start-group "${libraries[@]}" -Wl,--end-group -pthread -lm \
		$(pkg-config --libs libevent_{core,extra,openssl,pthreads} openssl \
			libprotobuf-c libzstd libxxhash) \
		$([[ $OSTYPE != linux* ]] || pkg-config --libs libtracefs libkdumpfile libaddrxlat) \
		$([[ $OSTYPE == linux* ]] || echo -lkvm) -lelf
}

test_the_programs_name_a_class_that_is_not_compiled_in() {
	module_config KTR_COMPILE=all,-net KTR_ALQ=off
	mkdir bin
	relink daemon ktrd
	relink client ktrctl
	PATH=$PWD/bin:$PATH
	refused 0 'rings: not compiled in: net;' ktrctl sysctl mask=net,lock
	equal 10 "$(ktrctl sysctl -n mask)"
	equal '' "$(ktrctl sysctl mask=all mask=lock 2>&1 >/dev/null)"
	start_ktrd lab --source "$KTR_DIR" --mask gen,net
	logged lab 'not compiled in: net;'
	refused 0 'not compiled in: net;' ktrctl -s lab.sock sysctl mask=net

	refused 1 "unknown oid 'alq_enable'" ktrctl sysctl alq_enable=1
	for source in "$KTR_DIR" lab.sock; do
		equal 'verbose entries mask clear cpumask compile version' \
			"$(ktrctl -s "$source" sysctl -a | sed 's/debug.ktr.//;s/:.*//' | xargs)"
	done
	stop lab
}

test_the_defaults_are_those_of_the_source_tree() {
	KTR_MASK=all KTR_VERBOSE=2 module_config
	diff "$SOURCE_DIR/kernel/include/ktr/config.h" module/include/ktr/config.h
	module_config KTR=off KTR_VERBOSE=on ALQ=0 KTR_ALQ=0
	build_defaults
	equal 'compile=0 verbose=1' "$(./defaults | grep -E 'compile|verbose|alq' | xargs)"
}

# agree MASK CPUMASK ENTRIES: at build time they mean what they do at run time.
agree() {
	module_config KTR_COMPILE="$1" KTR_MASK="$1" KTR_CPUMASK="$2" KTR_ENTRIES="$3"
	build_defaults
	ktrctl sysctl mask="$1" cpumask="$2" entries="$3" >/dev/null
	equal "$(ktrctl sysctl -n mask mask cpumask entries entries)" \
		"$(./defaults | sed -nE 's/^(compile|mask|cpumask|entries|alq_depth)=//p')"
}

test_values_are_spelled_as_at_run_time() {
	agree 0x1208 0x3 1
	agree 04616 3,0,10,0 1000
	agree ' Lock , INTR bio ' cpus:0-3,8,63-65,1023 64K
	agree '"( KTR_LOCK | 0X200 )"' ALL 0x400
	agree 'all, -sched' none 8M
	agree 18446744073709551615 0xffffffffffffffff,0x1 010
	agree none 'cpus: 2' 8388608
}

test_a_wrong_option_is_refused_by_name() {
	local option
	for option in KTR=maybe KTR_COMPILE=lokc KTR_MASK=-sched 'KTR_MASK=,' \
		KTR_MASK=18446744073709551616 KTR_CPUMASK=0-3 KTR_CPUMASK=cpus:1024 \
		KTR_ENTRIES=0 KTR_ENTRIES=9M KTR_VERBOSE=loud; do
		refused 1 "^${option%%=*}: '${option#*=}' " \
			"$SOURCE_DIR/kernel/configure.sh" config.h "$option"
	done
	[[ ! -e config.h ]]
	if module_config ALQ=off 2>said ||
		cmake -S "$SOURCE_DIR" -B out -DALQ=OFF >/dev/null 2>>said; then
		fail 'KTR_ALQ was accepted without ALQ'
	fi
	equal 2 "$(grep -c 'KTR_ALQ: it needs ALQ; set ALQ=ON, or KTR_ALQ=OFF' said)"
}

run_tests "$@"
