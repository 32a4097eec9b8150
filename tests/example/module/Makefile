# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Build ktr.ko first. KTR_ROOT is ktr's source, and KTR_OUT is where ktr.ko is.

KDIR ?= /lib/modules/$(shell uname -r)/build
KTR_ROOT ?= $(abspath ../../..)
KTR_OUT ?= $(KTR_ROOT)/build/module

modules clean:
	$(MAKE) -C $(KDIR) M=$(CURDIR) KTR_ROOT=$(KTR_ROOT) \
		KBUILD_EXTRA_SYMBOLS=$(KTR_OUT)/Module.symvers $@

.PHONY: modules clean
