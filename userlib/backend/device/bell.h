/* SPDX-License-Identifier: MIT */
/* What the library and libkloom-posix share: a process has one bell, and the layer's comes first. */
#ifndef KLOOM_BELL_H
#define KLOOM_BELL_H

#include <linux/futex.h>

#include "uapi/kloom.h"
#include "userlib/base/arch.h"

/* The layer's. The library finds it, so the layer also serves a program that has that linked in. */
const int *kloom__posix_bell(void);

/* A request to the module from a process whose calls it catches. */
static inline long kloom__ring(const int *bell, int request, long first, long second)
{
	return kloom__syscall(SYS_futex, bell, FUTEX_WAKE_PRIVATE, 0, request, first, second);
}

#endif /* KLOOM_BELL_H */
