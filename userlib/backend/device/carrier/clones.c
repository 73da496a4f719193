// SPDX-License-Identifier: MIT
/*
 * The first executor uses the device itself, and the others use clones of it. A program cannot know
 * how many clones there are. So they keep clear of the low numbers that it may choose for its own
 * files, and it is allowed to close them.
 *
 * After such a close another file may take the number, and might even accept kloom's requests. So
 * when a clone is closed, the module overwrites kloom__clones with a number that is never open. The
 * next request fails, and kloom__clones_recheck() fills the table in again.
 */
#include <fcntl.h>
#include <stddef.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "clones.h"
#include "uapi/kloom.h"
#include "userlib/base/arch.h"

/* Clones take at most this fraction of the descriptors that the program may have. */
#define DESCRIPTORS_PER_CLONE 16

/* Clones get numbers just below this. Higher numbers would enlarge the process's table of files. */
#define USUAL_LIMIT 1024

int kloom__clones[KLOOM__MAX_EXECUTORS];

/* The device, and then the clones that were made. The program may have closed some of them. */
static int opened[KLOOM__MAX_EXECUTORS];
static unsigned int nr_clones, nr_executors;

static int open_clone(int device, int lowest)
{
	int clone = (int)kloom__syscall(SYS_ioctl, device, KLOOM_IOC_CLONE, kloom__clones), moved;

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
	opened[0] = device;
	nr_executors = executors;
	while (nr_clones < wanted) {
		int clone =
			open_clone(device, (int)(end - MIN(wanted, end / DESCRIPTORS_PER_CLONE)));

		if (clone < 0)
			break;
		opened[++nr_clones] = clone;
	}
	for (unsigned int i = 0; i < executors; i++)
		kloom__clones[i] = opened[i % (nr_clones + 1)];
}

/*
 * All anonymous files share an inode, so the file has to be asked. Success alone proves nothing,
 * since another file may accept any request.
 */
static bool is_clone(int fd)
{
	struct kloom_ioc_class first = { 0 };

	return !kloom__syscall(SYS_ioctl, fd, KLOOM_IOC_CLASS, &first) &&
	       first.weight == KLOOM_WEIGHT_DEFAULT;
}

void kloom__clones_close(void)
{
	for (; nr_clones; nr_clones--)
		if (is_clone(opened[nr_clones]))
			kloom__syscall(SYS_close, opened[nr_clones]);
	kloom__clones_share(-1);
}

void kloom__clones_share(int device)
{
	for (unsigned int i = 0; i < KLOOM__MAX_EXECUTORS; i++)
		__atomic_store_n(&kloom__clones[i], device, __ATOMIC_RELAXED);
}

bool kloom__clones_recheck(int fd)
{
	if ((!nr_clones && fd != KLOOM_NO_DESCRIPTOR) || fd == opened[0] || is_clone(fd))
		return false;
	for (unsigned int i = 0; i < nr_executors; i++) {
		int *entry = &kloom__clones[i], own = opened[i % (nr_clones + 1)];

		/* Check again after the store, which may have undone what a close has just written. */
		__atomic_store_n(entry, is_clone(own) ? own : opened[0], __ATOMIC_SEQ_CST);
		if (!is_clone(own))
			__atomic_store_n(entry, opened[0], __ATOMIC_SEQ_CST);
	}
	return true;
}
