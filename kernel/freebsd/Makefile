# SPDX-License-Identifier: BSD-2-Clause
# For FreeBSD's make(1). ktrdev(4) describes the module.

KTR_ROOT=	${.CURDIR:H:H}
.PATH: ${KTR_ROOT}/kernel/core

KMOD=	ktrdev
EXPORT_SYMS=	ktr_backtrace ktr_gate_mask ktr_module_add ktr_module_remove \
		ktr_site_ask
SRCS=	backtrace.c control.c device.c harvest.c image.c locator.c module.c \
	msgbuf.c peek.c quiet.c rings.c stamp.c steering.c sysctl.c trace.c \
	wake.c worker.c
SRCS+=	arg_shape.c class_name.c clock.c cpumask.c digits.c dump_map.c \
	escape.c format_spec.c mask.c own_classes.c path_glob.c policy.c \
	record.c ring.c rule.c site.c site_list.c slice.c spelling.c \
	stock_entry.c stock_verbose.c text.c tunable.c

CFLAGS+=	-I${KTR_ROOT} -I${KTR_ROOT}/kernel/include -I${.CURDIR} \
		-fmacro-prefix-map=${KTR_ROOT}/=

.include <bsd.kmod.mk>
