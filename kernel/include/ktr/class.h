/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Every event has one or more classes, and masks choose by class what is
 * compiled in and what is recorded. Bits 0 to 31 have FreeBSD's names and
 * values, so that its code and settings carry over.
 */
#ifndef KTR_CLASS_H
#define KTR_CLASS_H

#ifdef _KERNEL
/* FreeBSD's kernel has them already, but its KTR_ALL stops at bit 31. */
#include <sys/ktr_class.h>
#undef KTR_ALL
#else
#define KTR_GEN 0x00000001ULL
#define KTR_NET 0x00000002ULL
#define KTR_DEV 0x00000004ULL
#define KTR_LOCK 0x00000008ULL
#define KTR_SMP 0x00000010ULL
#define KTR_SUBSYS 0x00000020ULL
#define KTR_PMAP 0x00000040ULL
#define KTR_MALLOC 0x00000080ULL
#define KTR_TRAP 0x00000100ULL
#define KTR_INTR 0x00000200ULL
#define KTR_SIG 0x00000400ULL
#define KTR_SPARE2 0x00000800ULL
#define KTR_PROC 0x00001000ULL
#define KTR_SYSC 0x00002000ULL
#define KTR_INIT 0x00004000ULL
#define KTR_SPARE3 0x00008000ULL
#define KTR_SPARE4 0x00010000ULL
#define KTR_EVH 0x00020000ULL
#define KTR_VFS 0x00040000ULL
#define KTR_VOP 0x00080000ULL
#define KTR_VM 0x00100000ULL
#define KTR_INET 0x00200000ULL
#define KTR_RUNQ 0x00400000ULL
#define KTR_SPARE5 0x00800000ULL
#define KTR_UMA 0x01000000ULL
#define KTR_CALLOUT 0x02000000ULL
#define KTR_GEOM 0x04000000ULL
#define KTR_BUSDMA 0x08000000ULL
#define KTR_INET6 0x10000000ULL
#define KTR_SCHED 0x20000000ULL
#define KTR_BUF 0x40000000ULL
#define KTR_PTRACE 0x80000000ULL
#endif

#define KTR_BIO 0x100000000ULL
/* The kernel's log has this class, and is read whatever the mask. */
#define KTR_LOG 0x200000000ULL

/* The bits of the classes that KTR_CLASS_DEFINE makes, for KTR_COMPILE. */
#define KTR_OWN 0xfffffffc00000000ULL

#define KTR_ALL 0xffffffffffffffffULL

#endif
