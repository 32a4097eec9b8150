# SPDX-License-Identifier: BSD-2-Clause

KMOD=	ktr_tracer
SRCS=	ktr_tracer.c
CFLAGS+=	-DKTR -I${.CURDIR:H:H:H}/kernel/include

.include <bsd.kmod.mk>
