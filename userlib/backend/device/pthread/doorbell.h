/* SPDX-License-Identifier: MIT */
/*
 * The doorbell, which the library and libkloom-posix share. It is an address: a futex call on it is
 * a request to the module. A process has only one doorbell, so the library uses that of
 * libkloom-posix if it is loaded.
 */
#ifndef KLOOM_DOORBELL_H
#define KLOOM_DOORBELL_H

#include <linux/futex.h>

#include "uapi/kloom.h"
#include "userlib/base/arch.h"

/*
 * libkloom-posix defines this. The library looks for the symbol, and libkloom-posix needs none of
 * the library's, so the two also work together where the library is linked statically.
 */
const int *kloom__posix_doorbell(void);

/*
 * Makes a request to the module. It is heard only in a process whose calls the module intercepts.
 */
static inline long kloom__ring_doorbell(const int *doorbell, int request, long first, long second)
{
	return kloom__syscall(SYS_futex, doorbell, FUTEX_WAKE_PRIVATE, 0, request, first, second);
}

#endif /* KLOOM_DOORBELL_H */
