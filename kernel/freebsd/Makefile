# SPDX-License-Identifier: BSD-2-Clause
# For FreeBSD's make(1). ktrdev(4) describes the module.

KTR_ROOT=	${.CURDIR:H:H}
.PATH: ${KTR_ROOT}/kernel/core

KMOD=	ktrdev
EXPORT_SYMS=	ktr_backtrace
SRCS=	backtrace.c control.c device.c harvest.c image.c module.c msgbuf.c \
	locator.c peek.c quiet.c rings.c \
	stamp.c trace.c wake.c worker.c
SRCS+=	arg_shape.c class_name.c clock.c cpumask.c digits.c escape.c \
	spelling.c mask.c \
	record.c ring.c site.c slice.c format_spec.c stock_entry.c \
	dump_map.c stock_verbose.c text.c tunable.c

CFLAGS+=	-I${KTR_ROOT} -I${KTR_ROOT}/kernel/include -I${.CURDIR} \
		-fmacro-prefix-map=${KTR_ROOT}/=

.include <bsd.kmod.mk>
