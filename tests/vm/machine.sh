# SPDX-License-Identifier: BSD-2-Clause
# shellcheck shell=bash
# Builds a guest's initramfs, boots it in QEMU and judges the result. A guest
# has four serial ports, so that its outputs never mix: the kernel's console,
# the output of its script, a spare for making interrupts, and its verdict.

# The guest's name for the collector, and the only address that it can reach.
GUEST_COLLECTOR=10.0.2.100
PATH=$PATH:/usr/sbin:/sbin
KERNEL_WARNINGS='WARNING:|\bBUG[: ]|Oops|Call Trace:|Kernel panic|INFO: |UBSAN|cut here'

# Debian's programs in a guest, as PACKAGE:PATH. They go into its /bin.
GUEST_TOOLS=(busybox:/bin/busybox bash:/bin/bash procps:/sbin/sysctl trace-cmd:/usr/bin/trace-cmd)
# Where those come from. It is empty for a guest of this machine's architecture.
SYSROOT=
STRIP='strip'

# shellcheck source=tests/vm/arm64.sh
. "$SOURCE_DIR/tests/vm/arm64.sh"

libraries_of() {
	if [[ -n $SYSROOT ]]; then
		sysroot_libraries "$1"
	else
		ldd "$1" 2>/dev/null | grep -o '/[^ ]*'
	fi
}

# add_program ROOT FILE PLACE: with the libraries that it needs.
add_program() {
	local library
	[[ -x $2 ]] || fail "$2 is missing; build with -DKTR_BUILD_TESTS=ON first"
	mkdir -p "$1${3%/*}"
	"$STRIP" -o "$1$3" "$2"
	for library in $(libraries_of "$2"); do
		[[ -f $1$library ]] || install -D "$SYSROOT$library" "$1$library"
	done
}

# make_initramfs RELEASE PROGRAM...: those of the build, by their paths in it.
make_initramfs() {
	local out=$KTR_BUILD/vm/$1 root=$KTR_BUILD/vm/$1/root build=$KTR_BUILD program
	local SYSROOT=$SYSROOT STRIP=$STRIP
	if [[ $1 == *-arm64 ]]; then
		build=$out/programs STRIP=$(readlink "$KERNEL_CACHE/$1/cc")
		STRIP=${STRIP%-gcc-*}-strip
		fetch_sysroot "$1"
		cross_build "$1" "$build" "${@:2}"
	fi
	rm -rf "$root"
	mkdir -p "$root"/{build,dev,modules,proc,run,sys,tmp,var/tmp,src/tests/{e2e,vm}}
	for program in "${GUEST_TOOLS[@]}"; do
		add_program "$root" "$SYSROOT${program#*:}" "/bin/${program##*/}"
	done
	for program in "${@:2}"; do
		add_program "$root" "$build/$program" "/build/$program"
	done
	cp "$out"/{ktr,tests,example}/*.ko "$root/modules"
	"$STRIP" --strip-debug "$root"/modules/*.ko
	cp -r "$(drivers_of "$1")" "$root/drivers"
	cp "$SOURCE_DIR/tests/e2e/lib.sh" "$root/src/tests/e2e"
	cp -r "$SOURCE_DIR/tests/vm/guest" "$root/src/tests/vm"
	install "$SOURCE_DIR/tests/vm/guest/init" "$root/init"
	(cd "$root" && find . | archive) >"$out/root.cpio"
	rm -rf "$root"
}

archive() {
	cpio --quiet -o -H newc -R 0:0
}

# Starts a collector, and makes the certificate that the guest will use.
start_guest_collector() {
	certify guest sender reader
	ktrctl pki issue ca collector --role server --san 127.0.0.1 \
		--san "$GUEST_COLLECTOR" --out collector.tls >/dev/null 2>&1
	start_collector collector
}

# choose_machine RELEASE: sets the array `machine` to the emulator and its serial
# ports. The arm64 board has too few of its own, so it gets them on PCI.
choose_machine() {
	local port=0 backend
	machine=(qemu-system-x86_64)
	[[ $1 != *-arm64 ]] || machine=(qemu-system-aarch64 -machine virt -cpu cortex-a72)
	for backend in file,path=console.log stdio null file,path=verdict; do
		machine+=(-chardev "$backend,id=port$((++port))")
		if [[ $1 == *-arm64 ]]; then
			machine+=(-device "pci-serial,chardev=port$port")
		else
			machine+=(-serial "chardev:port$port")
		fi
	done
}

# boot RELEASE SCRIPT [ARGUMENT...]: runs a script of guest/, with its output on
# ours. The current directory gets console.log and verdict. A file named disk
# in it is the guest's /dev/nvme0n1. With REBOOTS set, a reset boots the guest
# again, with its memory as it was. Otherwise it ends QEMU.
boot() {
	local release=$1 network=user,id=net,restrict=on address
	local -a machine options
	choose_machine "$release"
	# With a thread for each CPU, QEMU can go on running the breakpoint that
	# Linux plants for a moment while it patches a static branch, and Linux oopses.
	read -ra options <<<"${QEMU_OPTIONS:--accel tcg,thread=single -smp 2}"
	[[ ! -f disk ]] || options+=(-device 'nvme,serial=ktr,drive=disk'
		-drive 'id=disk,file=disk,format=raw,if=none,cache=unsafe')
	[[ -n ${REBOOTS:-} ]] || options+=(-no-reboot)
	[[ -p monitor.in ]] || mkfifo monitor.in
	: >monitor.out
	printf '%s\n' "${@:2}" >arguments
	cat "$KTR_BUILD/vm/$release/root.cpio" >initramfs
	find . -path ./arguments -o -path ./variant.ko -o -path './guest.tls*' | archive >>initramfs
	if [[ -f collector.log ]]; then
		address=$(address_of collector)
		network+=",guestfwd=tcp:$GUEST_COLLECTOR:7871-cmd:busybox nc ${address/:/ }"
	fi
	timeout --foreground "${KTR_VM_SECONDS:-1200}" "${machine[@]}" \
		"${options[@]}" -m 512 -nodefaults -display none -monitor pipe:monitor -pidfile qemu.pid \
		-kernel "$KERNEL_CACHE/$release/vmlinuz" -initrd initramfs \
		-append "console=ttyS0 loglevel=5 oops=panic panic=-1 no_timer_check cryptomgr.notests ${KERNEL_OPTIONS-slub_debug=FZP,kmalloc-*}" \
		-netdev "$network" -device virtio-net-pci,netdev=net,romfile= \
		-device virtio-rng-pci </dev/null ||
		fail "QEMU failed, or the guest ran out of time"
	rm initramfs
}

# reserving RELEASE MIB: the boot options that reserve memory for ktr.ko. In so
# small a guest, KASLR would often put the kernel where reserve_mem= had it.
reserving() {
	if [[ $1 == 6.1.* ]]; then
		echo "memmap=$2M\$0x10000000:ktr"
	else
		echo "reserve_mem=$2M:4096:ktr nokaslr"
	fi
}

# monitor COMMAND: gives it to the running guest's QEMU, which answers in monitor.out.
monitor() {
	echo "$1" 1<>monitor.in
}

said_passed() {
	[[ $(tr -d '\r' <verdict) == passed ]] ||
		fail "the guest did not say that it passed"
}

# Judges the guest that last ran in the current directory.
judge() {
	local warning
	if warning=$(grep -aE -m 1 "$KERNEL_WARNINGS" console.log); then
		grep -aE -m 1 -A 50 "$KERNEL_WARNINGS" console.log >&2
		fail "the kernel warned: ${warning%$'\r'}"
	fi
	said_passed
}
