# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Builds ktr.ko in OUT, for the kernel whose headers are in KDIR.
#
#	make -C kernel/linux [KDIR=DIR] [OUT=DIR] [OPTION=VALUE]... [all|install|clean]

KTR_ROOT := $(abspath ../..)
KDIR ?= /lib/modules/$(shell uname -r)/build
OUT ?= $(KTR_ROOT)/build/module

# In the environment, these four are meant for running programs.
RUN_TIME := KTR_MASK KTR_CPUMASK KTR_ENTRIES KTR_VERBOSE
OPTIONS := KTR KTR_COMPILE ALQ KTR_ALQ $(foreach name,$(RUN_TIME), \
	$(if $(filter environment,$(origin $(name))),,$(name)))

kbuild = $(MAKE) -C $(KDIR) M=$(abspath $(OUT)) KTR_ROOT=$(KTR_ROOT)

all: stage
	+$(kbuild) modules

install: all
	+$(kbuild) modules_install

# Kbuild writes beside its sources, so it is given a tree of links to them.
stage: config
	@test -f $(KDIR)/Makefile || { echo "no kernel headers in $(KDIR):" \
		"install them, or name their directory in KDIR" >&2; exit 1; }
	@mkdir -p $(OUT)/kernel/core $(OUT)/kernel/linux
	@ln -sf $(KTR_ROOT)/kernel/core/*.c $(OUT)/kernel/core
	@ln -sf $(KTR_ROOT)/kernel/linux/*.c $(OUT)/kernel/linux
	@ln -sf $(KTR_ROOT)/kernel/linux/Kbuild $(OUT)

config:
	@sh $(KTR_ROOT)/kernel/configure.sh $(OUT)/include/ktr/config.h \
		$(foreach name,$(OPTIONS),"$(name)=$$$(name)")

clean:
	+$(kbuild) clean

.PHONY: all install config stage clean
