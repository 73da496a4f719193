// SPDX-License-Identifier: MIT
/* The layer's view of the library, and of each thread. */
#include "caller.h"

const struct kloom__services *_Atomic services;
ptrdiff_t storage_offset;
LAYER_LOCAL pid_t known_tid;

pid_t find_tid(void)
{
	const struct kloom__task *task = own_task();
	const struct guest *guest = this_guest();

	/* The next task in the same storage has another, so only a guest's start keeps it. */
	if (guest || task)
		return kloom__own_tid(guest ? guest->id : task->id);
	return known_tid = (pid_t)kloom__syscall(SYS_gettid);
}

void put_guest(struct guest *guest)
{
	if (!--guest->references)
		backend()->hosting->release(guest->thread);
}
