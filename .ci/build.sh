# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# The build directories, and CTest in them.

JOBS=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

# configure DIRECTORY [CMAKE_OPTION...]: an existing one keeps its generator.
configure() {
	local directory=$1
	shift
	if [[ ! -f $directory/CMakeCache.txt ]]; then
		set -- -G Ninja "$@"
		if command -v ccache >/dev/null; then
			set -- -DCMAKE_C_COMPILER_LAUNCHER=ccache "$@"
		fi
	fi
	cmake -S . -B "$directory" -DKTR_BUILD_TESTS=ON \
		-DCMAKE_EXPORT_COMPILE_COMMANDS=ON "$@" >/dev/null
}

# build DIRECTORY TARGET...: in a log, only diagnostics are worth the lines.
build() {
	local directory=$1
	local -a command=(cmake --build "$directory" -j "$JOBS" --target "${@:2}")
	configure "$directory"
	echo "Building in $directory/"
	if [[ -t 1 ]]; then
		"${command[@]}"
	else
		"${command[@]}" | sed -E '/^(\[[0-9 /%]+\] |ninja: no work)/d'
	fi
}

# run_ctest DIRECTORY REGEX [WRAPPER...]: tests spend half their time waiting.
run_ctest() {
	(cd "$1" && "${@:3}" ctest -R "$2" -j "$((2 * JOBS))" --output-on-failure --no-tests=error)
}

# Older sanitizers cannot place their shadow in a fully random layout.
unrandomized() {
	if setarch -R true 2>/dev/null; then
		set -- setarch -R "$@"
	fi
	"$@"
}

# sanitize DIRECTORY SANITIZERS
sanitize() {
	configure "$1" -DKTR_SANITIZE="$2" -DCMAKE_BUILD_TYPE=Debug \
		-DCMAKE_C_FLAGS_DEBUG='-O1 -g1'
	build "$1" all
	run_ctest "$1" . unrandomized
}
