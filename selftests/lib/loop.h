/* SPDX-License-Identifier: GPL-2.0-only */
/* A block device over a file. */
#ifndef SELFTESTS_LOOP_H
#define SELFTESTS_LOOP_H

#include <linux/loop.h>
#include <sys/ioctl.h>

#include "lib/system.h"

#define LOOP_PATH_SIZE 32

/* Sets @path, and gives a descriptor with @flags. The device goes once nothing has it open. */
static inline int attach_loop_device(char path[LOOP_PATH_SIZE], int file, unsigned int block_size,
				     int flags)
{
	struct loop_config config = { .fd = file,
				      .block_size = block_size,
				      .info.lo_flags = LO_FLAGS_AUTOCLEAR };
	int number, device;

	CHECK_SYS(system("modprobe -q loop 2>/dev/null"));
	number = CHECK_SYS(ioctl(CHECK_SYS(open("/dev/loop-control", O_RDWR)), LOOP_CTL_GET_FREE));
	snprintf(path, LOOP_PATH_SIZE, "/dev/loop%d", number);
	device = CHECK_SYS(open(path, O_RDWR | flags));
	CHECK_SYS(ioctl(device, LOOP_CONFIGURE, &config));
	return device;
}

#endif
