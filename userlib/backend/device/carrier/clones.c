// SPDX-License-Identifier: MIT
/*
 * The first executor uses the device itself, and the others clones of it. A program cannot know how
 * many there are, so they keep clear of the numbers that it may choose, and it may close them.
 */
#include <fcntl.h>
#include <stddef.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "clones.h"
#include "uapi/kloom.h"
#include "userlib/base/arch.h"

/* Clones take at most one in so many of the descriptors that the program may have. */
#define DESCRIPTORS_PER_CLONE 16

/* They end here if they can. Higher numbers would make the table of descriptors large. */
#define USUAL_LIMIT 1024

int kloom__clones[KLOOM__MAX_EXECUTORS];
static unsigned int nr_clones;

static int open_clone(int device, int lowest)
{
	int clone = (int)kloom__syscall(SYS_ioctl, device, KLOOM_IOC_CLONE, 0), moved;

	if (clone < 0)
		return clone;
	moved = (int)kloom__syscall(SYS_fcntl, clone, F_DUPFD_CLOEXEC, lowest);
	kloom__syscall(SYS_close, clone);
	return moved;
}

void kloom__clones_open(int device, unsigned int executors)
{
	struct rlimit limit = { 0 };
	unsigned int wanted, end;

	kloom__syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	wanted = MIN(executors - 1, limit.rlim_cur / DESCRIPTORS_PER_CLONE);
	end = MIN(limit.rlim_cur, USUAL_LIMIT);
	kloom__clones[0] = device;
	while (nr_clones < wanted) {
		int clone =
			open_clone(device, (int)(end - MIN(wanted, end / DESCRIPTORS_PER_CLONE)));

		if (clone < 0)
			break;
		kloom__clones[++nr_clones] = clone;
	}
	for (unsigned int i = nr_clones + 1; i < executors; i++)
		kloom__clones[i] = kloom__clones[i % (nr_clones + 1)];
}

/* Its inode is that of every anonymous file, so it has to be asked. */
static bool is_clone(int fd)
{
	struct kloom_ioc_class first = { 0 };

	return fd != kloom__clones[0] && !kloom__syscall(SYS_ioctl, fd, KLOOM_IOC_CLASS, &first);
}

void kloom__clones_close(void)
{
	for (; nr_clones; nr_clones--)
		if (is_clone(kloom__clones[nr_clones]))
			kloom__syscall(SYS_close, kloom__clones[nr_clones]);
	kloom__clones_share(-1);
}

void kloom__clones_share(int device)
{
	for (unsigned int i = 0; i < KLOOM__MAX_EXECUTORS; i++)
		__atomic_store_n(&kloom__clones[i], device, __ATOMIC_RELAXED);
}

bool kloom__clone_replace_if_lost(int fd)
{
	if (!nr_clones || fd == kloom__clones[0] || is_clone(fd))
		return false;
	for (unsigned int i = 1; i < KLOOM__MAX_EXECUTORS; i++)
		if (kloom__clones[i] == fd)
			__atomic_store_n(&kloom__clones[i], kloom__clones[0], __ATOMIC_RELAXED);
	return true;
}
