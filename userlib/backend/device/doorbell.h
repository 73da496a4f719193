/* SPDX-License-Identifier: MIT */
/* What the library and libkloom-posix share: a process has one doorbell, and the layer's comes first. */
#ifndef KLOOM_DOORBELL_H
#define KLOOM_DOORBELL_H

#include <linux/futex.h>

#include "uapi/kloom.h"
#include "userlib/base/arch.h"

/* The layer's. The library finds it, so the layer also serves a program that has that linked in. */
const int *kloom__posix_doorbell(void);

/* A request to the module from a process whose calls it catches. */
static inline long kloom__ring_doorbell(const int *doorbell, int request, long first, long second)
{
	return kloom__syscall(SYS_futex, doorbell, FUTEX_WAKE_PRIVATE, 0, request, first, second);
}

#endif /* KLOOM_DOORBELL_H */
