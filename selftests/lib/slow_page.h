/* SPDX-License-Identifier: GPL-2.0-only */
/* A page fault that lasts for as long as a test likes. */
#ifndef SELFTESTS_SLOW_PAGE_H
#define SELFTESTS_SLOW_PAGE_H

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "helpers.h"

#define PAGE 4096

/* Gives a page on which every access waits, until someone answers on *@faults. */
static inline void *map_slow_page(int *faults)
{
	void *page = CHECK_SYS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	struct uffdio_register watch = {
		.range = { (uintptr_t)page, PAGE },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};

	*faults = (int)CHECK_SYS(syscall(SYS_userfaultfd, O_NONBLOCK));
	CHECK_SYS(ioctl(*faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	CHECK_SYS(ioctl(*faults, UFFDIO_REGISTER, &watch));
	return page;
}

#endif
