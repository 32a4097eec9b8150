# SPDX-License-Identifier: BSD-2-Clause

KMOD=	ktr_tracer
SRCS=	ktr_tracer.c
CFLAGS+=	-DKTR

.include <bsd.kmod.mk>
