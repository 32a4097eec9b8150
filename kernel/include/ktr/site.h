/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A site is the static object that each tracing call defines. Include
 * <ktr/ktr.h>, not this file. The layout and the numbers here are compiled into
 * callers, so a change to them needs a new soname and new names for the
 * functions in <ktr/call.h>. docs/internals/call-sites.md has the design.
 */
#ifndef KTR_SITE_H
#define KTR_SITE_H

#include <ktr/mask.h>
#include <ktr/types.h>

/* What the compiler knows of an argument. It bounds what a format may ask. */
enum ktr_type {
	KTR_TYPE_UNKNOWN = 0, /* no macro gives it; the format is believed */
	KTR_TYPE_INTEGER = 1, /* its value fits an int64_t */
	KTR_TYPE_UINT64 = 2,
	KTR_TYPE_REAL = 3,
	KTR_TYPE_POINTER = 4, /* to anything but characters */
	KTR_TYPE_CHARS = 5,
	KTR_TYPE_WIDE_CHARS = 6,
	KTR_TYPE_STACK = 7,  /* the recorder supplies it */
	KTR_TYPE_STRING = 8, /* the address of a struct ktr_string */
	/* The key of a scope, which is the address of its struct ktr_scope. */
	KTR_TYPE_SCOPE_START = 9,
	KTR_TYPE_SCOPE_STOP = 10
};

#define KTR_TYPE_BITS 4

/* Starts every site, so that a search of a program's data finds them all. */
#define KTR_SITE_MARKER 0xf3c1a9d2746b8e02ULL

/* The same for a program's own class. One that is compiled out has none. */
#define KTR_CLASS_MARKER 0xf3c1a9d2746b8e03ULL

/* What KTR_CLASS_DEFINE defines. The class's ID is another name for `bit`. */
struct ktr_class {
	/* KTR_MASK_OWN until it is given one, and 0 if it is compiled out. */
	uint64_t bit;
	uint64_t marker;
	char name[KTR_CLASS_NAME_BYTES];
};

struct ktr_site {
	uint64_t marker; /* 0 if the call is compiled out */
	uint64_t state;	 /* the gate's note of whether this site records */
	/* The recorder fills these two at first use. */
	uint64_t handle;
	uint64_t limits;
	uint64_t classes; /* 0 if they are chosen at run time */
	const char *file;
	const char *format; /* NULL if it is chosen at run time */
	/* A struct ktr_class, or NULL. With one, `classes` is KTR_MASK_OWN. */
	const volatile void *own_class;
	uint32_t line;
	uint32_t types; /* enum ktr_type for each argument, the first lowest */
	uint32_t nargs;
	uint32_t padding;
};

/* The characters of a C++ string, which need not end in a NUL. */
struct ktr_string {
	const void *data;
	size_t length;
};

/* What the end of a KTR_SCOPE needs, on the stack of the block that has it. */
struct ktr_scope {
	struct ktr_site *stop; /* NULL if the CPU mask has kept out the start */
	const char *name;
	uint64_t classes;
};

#endif
