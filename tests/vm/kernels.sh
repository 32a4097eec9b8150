# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Debian's cloud kernels: unpacked into a cache, never installed, and the
# modules built for them.

KERNEL_CACHE=${KTR_KERNEL_CACHE:-${XDG_CACHE_HOME:-${HOME:-$KTR_BUILD}/.cache}/ktr/kernels}
KERNEL_PACKAGES=(linux-headers-cloud-amd64 linux-headers-6.12-cloud-amd64)

# dependency PACKAGE REGEX: the first package that it needs with such a name.
dependency() {
	LC_ALL=C apt-cache depends "$1" 2>/dev/null |
		awk -v name="$2" '$1 ~ /Depends:$/ && $2 ~ name && !seen++ { print $2 }'
}

# Fills the array `releases`, and says which kernels this Debian lacks.
find_releases() {
	local package headers
	read -ra releases <<<"${KTR_KERNELS:-}"
	((${#releases[@]} == 0)) || return 0
	for package in "${KERNEL_PACKAGES[@]}"; do
		headers=$(dependency "$package" '^linux-headers-') || true
		if [[ -z $headers ]]; then
			echo "apt offers no $package here, so that kernel is left out" >&2
		elif [[ " ${releases[*]} " != *" ${headers#linux-headers-} "* ]]; then
			releases+=("${headers#linux-headers-}")
		fi
	done
	((${#releases[@]} > 0)) ||
		fail "apt offers no Debian cloud kernel for amd64; run apt-get update"
}

# keep_driver TREE NAME DIRECTORY: with those it needs, listed in load order.
keep_driver() {
	local tree=$1 name=$2 kept=$3 file needed
	file=$(find "$tree" -name "$name.ko*" -print -quit)
	[[ -n $file && ! -f $kept/$name.ko ]] || return 0
	xz -dcf "$file" >"$kept/$name.ko"
	for needed in $(grep -aoP '(?<=\x00depends=)[\w,-]*' "$kept/$name.ko" | tr , ' '); do
		keep_driver "$tree" "$needed" "$kept"
	done
	echo "$name" >>"$kept/order"
}

# unpack_kernel RELEASE: into the current directory.
unpack_kernel() {
	local release=$1 headers=linux-headers-$1 common package
	common=$(dependency "$headers" '-common$') || true
	[[ -n $common ]] || fail "apt offers no $headers; run apt-get update"
	apt-get -qq download "linux-image-$release" "$headers" "$common" \
		"$(dependency "$headers" '^linux-kbuild-')" 2>apt.log ||
		fail "cannot download Linux $release ($(tail -n 1 apt.log)); run apt-get update"
	for package in *.deb; do
		dpkg-deb -x "$package" tree
	done
	mkdir drivers usr usr/lib
	keep_driver tree virtio_pci drivers
	keep_driver tree virtio_net drivers
	keep_driver tree virtio-rng drivers
	cp "tree/boot/vmlinuz-$release" vmlinuz
	mv tree/usr/src usr
	mv tree/usr/lib/linux-kbuild-* usr/lib
	rm -rf tree apt.log ./*.deb
	ln -s "usr/src/$headers" headers
	# Debian's Makefile names the installed place of the common headers.
	# shellcheck disable=SC2016 # make expands it
	printf 'include $(realpath $(dir $(realpath $(MAKEFILE_LIST)))../%s)/Makefile\n' \
		"$common" >headers/Makefile
}

# fetch_kernel RELEASE: the directory appears only once it is complete.
fetch_kernel() {
	local partial=$KERNEL_CACHE/$1.partial
	[[ ! -d $KERNEL_CACHE/$1 ]] || return 0
	mkdir -p "$KERNEL_CACHE"
	(
		flock 9
		[[ ! -d $KERNEL_CACHE/$1 ]] || exit 0
		echo "unpacking Linux $1 into $KERNEL_CACHE" >&2
		rm -rf "$partial"
		mkdir "$partial"
		cd "$partial" || exit
		unpack_kernel "$1"
		mv "$partial" "$KERNEL_CACHE/$1"
	) 9>"$KERNEL_CACHE/lock"
}

# build_modules RELEASE [MAKE_ARGUMENT...]: ktr.ko and the tests' own.
build_modules() {
	local headers=$KERNEL_CACHE/$1/headers out=$KTR_BUILD/vm/$1
	local -a make=(make -s -j"$(nproc)" CONFIG_DEBUG_INFO_BTF_MODULES= "${@:2}")
	[[ $headers$out$SOURCE_DIR != *[[:space:]]* ]] ||
		fail "Linux cannot build modules under a path with a blank; move the tree or the cache"
	"${make[@]}" -C "$SOURCE_DIR/kernel/linux" KDIR="$headers" OUT="$out/ktr"
	mkdir -p "$out/tests"
	ln -sf "$SOURCE_DIR"/tests/vm/modules/* "$out/tests"
	"${make[@]}" -C "$headers" M="$out/tests" KTR_ROOT="$SOURCE_DIR" \
		KBUILD_EXTRA_SYMBOLS="$out/ktr/Module.symvers" modules
	mkdir -p "$out/example"
	ln -sf "$SOURCE_DIR"/tests/example/module/* "$out/example"
	"${make[@]}" -C "$out/example" KDIR="$headers" KTR_ROOT="$SOURCE_DIR" \
		KTR_OUT="$out/ktr"
}
