#!/usr/bin/env bash
# The Debian packages, and builds from a git URL. Each is used outside the
# checkout, where a file that was left out cannot be found by accident.
# shellcheck source=tests/e2e/ktrd.sh
. "$(dirname "$0")/ktrd.sh"

write_app() {
	cat >app.c <<-'END'
		#include <ktr/ktr.h>
		int main(void) { TR("cache miss for %s", "key"); return 0; }
	END
}

# cmake_app LINES [CMAKE_OPTION...]: builds out/app.
cmake_app() {
	printf '%s\n' 'cmake_minimum_required(VERSION 3.18)' 'project(app C)' "$1" \
		'add_executable(app app.c)' 'target_link_libraries(app ktr::ktr)' >CMakeLists.txt
	cmake -S . -B out -G Ninja "${@:2}" >cmake.log
	cmake --build out >>cmake.log
}

# main_path PREFIX PROGRAM...: from each, through TLS, to a remote reader.
main_path() {
	local program PATH=$1/bin:$1/sbin:$PATH
	equal "$1/sbin/ktrd" "$(command -v ktrd)"
	start_collector hub
	certify web sender reader
	start_ktrd web --source "$KTR_DIR" --mask all --tls web.tls --forward "$(address_of hub)"
	start tail ktrctl -s "tls://$(address_of hub)" --tls web.tls tail -n all
	for program in "${@:2}"; do
		"$program"
	done
	eventually awk "/cache miss for key/ { n++ } END { exit n != $# - 1 }" tail.out
}

git_url() {
	git -C "$SOURCE_DIR" rev-parse HEAD >/dev/null 2>&1 || skip 'the sources are not a git checkout'
	URL=file://$SOURCE_DIR
}

test_the_package_installs_and_runs() {
	local -a flags
	((EUID == 0)) || skip 'installing a package needs root'
	cpack --config "$KTR_BUILD/CPackConfig.cmake" -B "$PWD/made" >cpack.log
	mkdir -p root/var/lib/dpkg root/etc
	# It goes into a root of its own, so the libraries are those of this system.
	dpkg --root="$PWD/root" --log="$PWD/dpkg.log" --force-depends --force-script-chrootless \
		-i made/*.deb >install.log 2>&1
	matches 'libssl3.*libzstd1' "$(dpkg-deb -f made/ktr_*.deb Depends)"
	equal 0 "$(dpkg-deb -f made/ktr_*.deb Depends | matching -c libnats)"
	matches 'ktr \(= [0-9.]+\).*libnats' "$(dpkg-deb -f made/ktr-nats_*.deb Depends)"
	grep -q '^ktrd:' root/etc/passwd
	equal 3777 "$(stat -c %a root/run/ktr)"
	cmp root/etc/ktrd.conf "$SOURCE_DIR/daemon/ktrd.conf"
	grep -qx 'ExecStart=/usr/sbin/ktrd --config /etc/ktrd.conf --user ktrd' \
		root/usr/lib/systemd/system/ktrd.service
	[[ -f root/usr/src/ktr-0.2.0/dkms.conf ]]

	write_app
	read -ra flags < <(PKG_CONFIG_SYSROOT_DIR=$PWD/root \
		PKG_CONFIG_LIBDIR=$(dirname "$(find root -name ktr.pc)") pkg-config --cflags --libs ktr)
	cc app.c "${flags[@]}"
	cmake_app 'find_package(ktr REQUIRED)' -DCMAKE_PREFIX_PATH="$PWD/root/usr"
	LD_LIBRARY_PATH=$PWD/$(dirname "$(find root -name libktr.so.2)") main_path "$PWD/root/usr" ./a.out out/app

	root/usr/sbin/ktrd --check --source none --store store --tls web.tls --forward nats://127.0.0.1:1 >check.log 2>&1
	dpkg --root="$PWD/root" --log="$PWD/dpkg.log" --force-script-chrootless -P ktr-nats >>install.log 2>&1
	refused 2 'install the package ktr-nats' root/usr/sbin/ktrd --source none --tls web.tls --forward nats://127.0.0.1:1

	dpkg --root="$PWD/root" --log="$PWD/dpkg.log" --force-script-chrootless -P ktr ktr-dkms >>install.log 2>&1
	equal '' "$(find root -type f \( -path 'root/usr/*' -o -path root/etc/ktrd.conf \))"
}

test_the_unit_is_sound_and_hardened_and_a_configuration_is_kept() {
	local unit=$PWD/prefix/lib/systemd/system/ktrd.service
	mkdir -p prefix/etc
	echo '# mine' >prefix/etc/ktrd.conf
	cmake --install "$KTR_BUILD" --prefix "$PWD/prefix" >install.log
	equal '# mine' "$(<prefix/etc/ktrd.conf)"
	equal '' "$(systemd-analyze verify --man=no "$unit" 2>&1 | matching ktrd)"
	systemd-analyze verify --man=no "$unit"
	# The package depends on no program but the shell.
	equal '' "$(sed -n 's/^Exec[A-Za-z]*=-\{0,1\}\([^ ]*\).*/\1/p' "$unit" | matching -vxE '.*/ktrd|/bin/sh')"
	systemd-analyze security --offline=true --threshold=40 "$unit" >security.log
}

test_the_library_has_a_soname_and_exports_only_what_the_headers_use() {
	local symbol library=$KTR_BUILD/kernel/libktr.so count=0
	equal $'NEEDED libc.so.6\nSONAME libktr.so.2' \
		"$(objdump -p "$library" | awk '/NEEDED|SONAME/ && !/ld-linux/ { print $1, $2 }')"
	for symbol in $(nm -D --defined-only "$library" | awk '$3 ~ /^ktr_/ { print $3 }'); do
		grep -rqw "$symbol" "$SOURCE_DIR/kernel/include" || fail "$symbol is exported"
		count=$((count + 1))
	done
	equal 20 "$count"
	# ktr(3) lists the functions of libc that each library wraps.
	local wrapped='_Exit __sysv_signal _exit daemon execl execle execlp execv execve execvp fexecve mlockall prctl prlimit prlimit64 pthread_create pthread_sigmask setrlimit setrlimit64 sigaction signal sigprocmask sigsuspend'
	equal "$(xargs -n 1 <<<"$wrapped _Fork execvpe pthread_setname_np thrd_create" | LC_ALL=C sort | xargs)" \
		"$(nm -D --defined-only "$library" | awk '$3 !~ /^ktr_/ { print $3 }' | LC_ALL=C sort | xargs)"
	equal "$wrapped" "$(nm -g --defined-only "${library%.so}.a" | awk 'NF == 3 && $3 !~ /^ktr_/ { print $3 }' | LC_ALL=C sort | xargs)"
}

test_a_clone_builds_without_nats_and_runs() {
	local -a flags
	git_url
	git clone -q "$URL" clone
	cmake -S clone -B clone/build -G Ninja -DCMAKE_BUILD_TYPE=None -DKTR_NATS=OFF >clone.log
	cmake --build clone/build >>clone.log
	cmake --install clone/build --prefix "$PWD/prefix" >>clone.log
	rm -rf clone
	write_app
	read -ra flags < <(PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name ktr.pc)") pkg-config --cflags --libs ktr)
	cc app.c "${flags[@]}"
	read -ra flags < <(PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name ktr.pc)") pkg-config --static --cflags --libs ktr)
	cc -static-pie app.c "${flags[@]}" -o static-pie
	cc app.c "${flags[@]}" -o static-ktr
	cmake_app 'find_package(ktr REQUIRED)' -DCMAKE_PREFIX_PATH="$PWD/prefix"
	main_path "$PWD/prefix" ./a.out out/app ./static-pie ./static-ktr
	refused 2 'build ktr with libnats' prefix/sbin/ktrd --tls web.tls --forward nats://127.0.0.1:1
	refused 1 'build ktr with libnats' prefix/bin/ktrctl -s nats://127.0.0.1:1 show
}

# configure_with HEADER MACRO VALUE: configures libktr with that change to a system header.
configure_with() {
	mkdir -p "$(dirname "old/$1")"
	printf '%s\n' "#include_next <$1>" "#undef $2" "#define $2 $3" >"old/$1"
	cmake -S "$SOURCE_DIR" -B out -G Ninja -DKTR_BUILD_PROGRAMS=OFF -DCMAKE_C_FLAGS="-isystem $PWD/old" >cmake.log 2>&1
}

test_configuring_refuses_a_system_below_the_stated_floor() {
	local floor='Linux 6.1 and glibc 2.36'
	[[ $(uname) == Linux ]] || skip 'the floor is that of Linux'
	grep -q "$floor" "$SOURCE_DIR/docs/guides/install.md"
	configure_with features.h __GLIBC_MINOR__ 35 && fail 'glibc 2.35 was accepted'
	grep -q "$floor" cmake.log
	configure_with features.h __GLIBC_MINOR__ 36
	rm -r out
	configure_with linux/version.h LINUX_VERSION_CODE 0x600ff && fail 'Linux 6.0 was accepted'
	grep -q "$floor" cmake.log
}

test_fetchcontent_needs_none_of_the_daemons_libraries() {
	git_url
	write_app
	cmake_app "include(FetchContent)
		FetchContent_Declare(ktr GIT_REPOSITORY \"$URL\" GIT_TAG $(git -C "$SOURCE_DIR" rev-parse HEAD))
		FetchContent_MakeAvailable(ktr)" -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON 2>fetch.log
	equal 0 "$(matching -ci 'protoc\|openssl\|zstd' out/CMakeCache.txt)"
	KTR_MASK=all out/app
	matches 'cache miss for key' "$(ktrctl show)"
}

run_tests "$@"
