# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Builds ktr.ko in OUT, for the kernel whose headers are in KDIR.
#
#	make -C kernel/linux [KDIR=DIR] [OUT=DIR] [all|install|clean]

KTR_ROOT := $(abspath ../..)
KDIR ?= /lib/modules/$(shell uname -r)/build
OUT ?= $(KTR_ROOT)/build/module

kbuild = $(MAKE) -C $(KDIR) M=$(abspath $(OUT)) KTR_ROOT=$(KTR_ROOT)

all: stage
	+$(kbuild) modules

install: all
	+$(kbuild) modules_install

# Kbuild writes beside its sources, so it is given a tree of links to them.
stage:
	@test -f $(KDIR)/Makefile || { echo "no kernel headers in $(KDIR):" \
		"install them, or name their directory in KDIR" >&2; exit 1; }
	@mkdir -p $(OUT)/kernel/core $(OUT)/kernel/linux
	@ln -sf $(KTR_ROOT)/kernel/core/*.c $(OUT)/kernel/core
	@ln -sf $(KTR_ROOT)/kernel/linux/*.c $(OUT)/kernel/linux
	@ln -sf $(KTR_ROOT)/kernel/linux/Kbuild $(OUT)

clean:
	+$(kbuild) clean

.PHONY: all install stage clean
