#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
# Builds the programs that run.sh needs, against the installed libktr.
#
#	sh tests/freebsd/build.sh DIRECTORY
set -eu
built=$(realpath "$1")
cd "$(dirname "$0")/../.."
: "${CC:=cc}" "${CXX:=c++}" "${PREFIX:=/usr/local}"

program() {
	name=$1
	shift
	"$CC" -Wall -Wextra -I . -I "$PREFIX/include" -o "$built/$name" "$@"
}

traced() {
	program "$@" -L "$PREFIX/lib" -lktr -pthread
}

program requests -I kernel/include tests/freebsd/requests.c
traced capsicum tests/freebsd/capsicum.c
traced daemonize tests/freebsd/daemonize.c
traced dying_child tests/tools/dying_child.c
traced listed tests/library/listed.c
traced lifecycle tests/library/lifecycle.c
traced classes tests/macros/classes.c
traced plugin.so -shared -fPIC tests/library/plugin.c
traced scopes tests/macros/scopes.c
(CC=$CXX traced strings -std=c++17 tests/macros/strings.cc)
for name in confine hardship logging switched; do
	traced "$name" "tests/library/$name.c" tests/library/sandbox_freebsd.c
done
