#!/usr/bin/env bash
# ktrctl sites: the calls of running programs, which the programs publish.
# shellcheck source=tests/e2e/sites.sh
. "$(dirname "$0")/sites.sh"

OWN='cache.c:200 cache.c:205 cache.c:206 server.c:100 server.c:101'

test_every_call_is_listed_once_before_it_fires() {
	matches 'no running program' "$(ktrctl sites 2>&1)"
	# The list must not depend on the program's file.
	cp "$(command -v listed)" app
	strip app
	start_listed one ./app
	rm app
	KTR_MASK=cache start_listed two
	equal "$OWN" "$(places)"
	equal '{"file":"app/server.c","line":100,"class":"net","format":"accept %s","enabled":false,"partly":false,"by":"mask"}' \
		"$(ktrctl sites --json --site server.c:100 --pid "${pids[one]}")"
	equal 'cache.c:200' "$(places --class CACHE)"
	equal 'server.c:100 server.c:101' "$(places --site 'app/s*.c' --class all,-cache)"
	ktrctl sites >table
	matches 'app/cache.c:200 +cache +partly +KTR_MASK +miss %s' "$(<table)"
	matches 'app/cache.c:206 +lock +off +[A-Za-z_]+ +never \\x1b\[2J%s' "$(<table)"
	ktrctl sysctl mask=net >/dev/null
	equal 'app/server.c:100 app/server.c:101' "$(enabled_places)"
	local one=${pids[one]}
	crash one
	equal '' "$(places --pid "$one")"
	equal "$OWN" "$(places)"
	crash two
	equal '' "$(places)"
}

test_each_process_has_its_own_plugins_and_life() {
	local plugin=$KTR_BUILD/tests/library/libplugin_shared.so
	start_listed parent
	fork_listed parent child
	fork_listed parent other
	tell child load "$plugin"
	matches '^plugin.c:[0-9]+$' "$(places --site plugin.c --pid "${pids[child]}")"
	equal "$OWN" "$(places --pid "${pids[parent]}")"
	matches '^enabled 2 sites in 3 processes' "$(ktrctl enable --class net --site server.c)"
	tell child unload
	equal "$OWN" "$(places)"
	# As when a server puts itself in the background.
	local parent=${pids[parent]}
	crash parent
	equal '' "$(places --pid "$parent")"
	equal "$OWN" "$(places --pid "${pids[child]}")"
	echo 'exec sleep' >&"${fifos[other]}"
	eventually places_are '' --pid "${pids[other]}"
	kill -KILL "${pids[child]}"
	eventually places_are ''
}

test_a_call_of_ktr_log_is_listed_once_it_has_fired() {
	start_listed app
	matches 'matches yet' "$(ktrctl enable --site shim.py:7 2>&1)"
	tell app log a
	equal logged "$(fired a)"
	equal "$OWN shim.py:7" "$(places)"
	equal shim.py:7 "$(enabled_places)"
}

test_a_call_whose_class_is_chosen_at_run_time_may_be_partly_on() {
	printf '#include <ktr/ktr.h>\nvoid f(uint64_t any) { CTR(any, "varied"); }\n' >any.c
	cc -shared -fPIC -I"$SOURCE_DIR/kernel/include" any.c -L"$KTR_BUILD/kernel" -lktr -o any.so
	start_listed app
	tell app load ./any.so
	matches 'any.c:2 +all +off' "$(ktrctl sites)"
	matches '^enabled 0 sites.*matches yet' "$(ktrctl enable --class dbx 2>&1)"
	matches 'any.c:2 +all +partly +rule 1' "$(ktrctl sites)"
	ktrctl sysctl mask=cache >/dev/null 2>&1
	matches 'any.c:2 +all +partly +mask' "$(ktrctl sites --site any.c --class net)"
	ktrctl enable --site any.c >/dev/null
	matches 'any.c:2 +all +on +rule 1' "$(ktrctl sites)"
}

test_a_program_in_a_container_is_listed() {
	if is_sanitized || ! has_mount_namespaces; then
		skip 'it needs namespaces, and a sanitizer needs /proc'
	fi
	mkdir jail
	start_listed app unshare -rp --fork --kill-child listed
	tell app chroot jail
	equal "$OWN" "$(places --pid 1)"
}

test_templates_are_listed_once_and_a_long_list_comes_whole() {
	{
		echo '#include <ktr/ktr.h>'
		echo 'template <class T> void each(T x) { CTR1(KTR_GEN, "each %d", (int)x); }'
		echo 'void all() { each(1); each(2L); each(3.0); }'
		# Few calls compile quickly, and long formats make several pages of them.
		printf '#define LONG "%02000d"\nvoid many() {\n' 0
		printf 'CTR0(KTR_NET, "%d " LONG);\n' {1..300}
		echo '}'
	} >many.cc
	g++ -shared -fPIC -I"$SOURCE_DIR/kernel/include" many.cc -L"$KTR_BUILD/kernel" -lktr -o many.so
	start_ktrd d --source "$KTR_DIR"
	start_listed app
	tell app load ./many.so
	equal many.cc:2 "$(places --class gen)"
	ktrctl sites --json >direct
	equal 306 "$(wc -l <direct)"
	ktrctl -s d.sock sites --json | cmp - direct
	matches 'enabled 300 sites in 1 process.*and 290 more' "$(ktrctl -s d.sock enable --site many.cc --class net)"
}

test_a_damaged_list_harms_nobody_else() {
	start_listed bad
	local file
	file=$(echo "$KTR_DIR"/*.ring)
	start_listed good
	# The site index is the file's 79th unit.
	head -c 4096 /dev/zero | tr '\0' '\377' | dd of="$file" bs=64K seek=78 conv=notrunc status=none
	equal "$OWN" "$(places --pid "${pids[good]}")"
	ktrctl sites >/dev/null 2>&1
	tell bad load "$KTR_BUILD/tests/library/libplugin_shared.so"
	tell bad fire a
}

long_test_children_that_are_gone_make_room_and_limits_are_noted() {
	compile family <<-'EOF'
		#include <stdio.h>
		#include <stdlib.h>
		#include <sys/wait.h>
		#include <unistd.h>
		#include <ktr/ktr.h>

		/* Starts 1,100 children in turn, and then so many that stay. */
		int main(int argc, char **argv)
		{
			int ends[2];
			char byte;

			TR("start");
			if (argc != 2 || pipe(ends) != 0)
				return 1;
			for (int i = -1100; i < atoi(argv[1]); i++) {
				if (fork() == 0) {
					close(ends[1]);
					_exit(i < 0 ? 0 : (int)read(ends[0], &byte, 1));
				}
				if (i < 0)
					wait(NULL);
			}
			dprintf(STDERR_FILENO, "ready\n");
			return pause();
		}
	EOF
	start family ./family 2
	eventually logged family ready
	eventually has_processes 3
	equal '' "$(ktrctl sites 2>&1 >/dev/null)"
	crash family
	start family ./family 1030
	eventually logged family ready
	eventually has_processes 1025
	eventually has_note 'more than 1,024 children'
	crash family
	eventually places_are ''
}

has_processes() {
	[[ $(ktrctl disable --site family.c 2>/dev/null) == *" in $1 processes"* ]]
}

has_note() {
	[[ $(ktrctl sites 2>&1 >/dev/null) == *"$1"* ]]
}

long_test_a_plugin_that_is_loaded_again_takes_no_room_and_limits_are_noted() {
	local n
	printf '#include <ktr/ktr.h>\nvoid f(void) { TR("version 000"); }\n' >plugin.c
	cc -shared -fPIC -I"$SOURCE_DIR/kernel/include" plugin.c -L"$KTR_BUILD/kernel" -lktr -o plugin.so
	start_listed app
	for n in {1..200}; do
		printf 'load ./plugin.so\nunload\n'
	done >&"${fifos[app]}"
	for n in {101..226}; do
		LC_ALL=C sed "s/version 000/version $n/" plugin.so >"$n.so"
		echo "load ./$n.so"
	done >&"${fifos[app]}"
	tell app hello
	equal 126 "$(ktrctl sites --site plugin.c 2>&1 | grep -c version)"
	equal '' "$(ktrctl sites 2>&1 >/dev/null)"
	LC_ALL=C sed 's/version 000/version 999/' plugin.so >last.so
	tell app load ./last.so
	has_note 'more than 128 libraries'
}

run_tests "$@"
