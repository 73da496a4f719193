// SPDX-License-Identifier: MIT
/* Counts the plain threads that are using the runtime, so that it does not close under them. */
#include <linux/futex.h>

#include "gate.h"

/* A futex: the number of threads inside, with OPEN if more may enter. */
#define OPEN (1U << 31)
static atomic_uint gate;

bool kloom__gate_enter(void)
{
	unsigned int now = gate;

	do {
		if (!(now & OPEN))
			return false;
	} while (!atomic_compare_exchange_weak(&gate, &now, now + 1));
	return true;
}

void kloom__gate_leave(void)
{
	if (!--gate)
		kloom__syscall(SYS_futex, &gate, FUTEX_WAKE_PRIVATE, 1);
}

void kloom__gate_open(void)
{
	gate |= OPEN;
}

void kloom__gate_close(void)
{
	unsigned int inside;

	gate &= ~OPEN;
	while ((inside = gate))
		kloom__syscall(SYS_futex, &gate, FUTEX_WAIT_PRIVATE, inside, NULL);
}

void kloom__gate_reset(void)
{
	gate = 0;
}
