/* SPDX-License-Identifier: MIT */
/*
 * Where the library and libkloom-posix meet. The library finds the layer, and not the other way
 * round, so the layer also serves a program that has the library linked in.
 */
#ifndef KLOOM_BELL_H
#define KLOOM_BELL_H

#include <linux/futex.h>
#include <stdbool.h>

#include "uapi/kloom.h"
#include "userlib/base/arch.h"

/* Goes up with any change here. */
#define KLOOM__SERVICES_VERSION 3

struct kloom__services {
	unsigned int version;
	bool (*has_own_storage)(void);
};

/* The layer's, and called as each runtime starts. It gives the bell, if calls are being caught. */
const int *kloom__posix_attach(const struct kloom__services *services);

/* A request to the module from a process whose calls it catches. */
static inline long kloom__ring(const int *bell, int request, long first, long second)
{
	return kloom__syscall(SYS_futex, bell, FUTEX_WAKE_PRIVATE, 0, request, first, second);
}

#endif /* KLOOM_BELL_H */
