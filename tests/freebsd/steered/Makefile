# SPDX-License-Identifier: BSD-2-Clause

KMOD=	ktr_steered
SRCS=	ktr_steered.c loading.c
CFLAGS+=	-DKTR -I${.CURDIR:H:H:H}/kernel/include

.include <bsd.kmod.mk>
