// SPDX-License-Identifier: MIT
/* The first executor uses the device itself, and the others clones of it. */
#include <stddef.h>
#include <sys/resource.h>

#include "clones.h"
#include "uapi/kloom.h"
#include "userlib/base/arch.h"

/* Clones take at most one in so many of the descriptors that the program may have. */
#define DESCRIPTORS_PER_CLONE 16

int kloom__clones[KLOOM__MAX_EXECUTORS];
static unsigned int nr_clones;

void kloom__clones_open(int device, unsigned int executors)
{
	struct rlimit limit = { 0 };

	kloom__syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	kloom__clones[0] = device;
	while (nr_clones + 1 < executors && nr_clones < limit.rlim_cur / DESCRIPTORS_PER_CLONE) {
		kloom__clones[nr_clones + 1] =
			(int)kloom__syscall(SYS_ioctl, device, KLOOM_IOC_CLONE, 0);
		if (kloom__clones[nr_clones + 1] < 0)
			break;
		nr_clones++;
	}
	for (unsigned int i = nr_clones + 1; i < executors; i++)
		kloom__clones[i] = kloom__clones[i % (nr_clones + 1)];
}

void kloom__clones_close(void)
{
	while (nr_clones)
		kloom__syscall(SYS_close, kloom__clones[nr_clones--]);
	kloom__clones_share(-1);
}

void kloom__clones_share(int device)
{
	for (unsigned int i = 0; i < KLOOM__MAX_EXECUTORS; i++)
		__atomic_store_n(&kloom__clones[i], device, __ATOMIC_RELAXED);
}

/* Its inode is that of every anonymous file, so it has to be asked. */
bool kloom__clone_is_lost(int clone)
{
	struct kloom_ioc_version version;

	return kloom__syscall(SYS_ioctl, clone, KLOOM_IOC_VERSION, &version);
}
