// SPDX-License-Identifier: MIT
/* The device. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sys.h"

int kloom__device = -1;
__typeof__(kloom__switch) kloom__switch = kloom__switch_from_task;

/* It opens again, and does not duplicate: to the module, any close means that its owner is done. */
static int open_above_stdio(void)
{
	unsigned int held = 0;
	int fd;

	while ((fd = (int)kloom__syscall(SYS_openat, AT_FDCWD, "/dev/kloom", O_RDWR | O_CLOEXEC)) >=
		       0 &&
	       fd <= STDERR_FILENO)
		held |= 1U << fd;
	for (int low = 0; low <= STDERR_FILENO; low++)
		if (held & 1U << low)
			kloom__syscall(SYS_close, low);

	/* A node without its module, and a container's device filter, have codes of their own. */
	if (fd == -ENODEV || fd == -ENXIO)
		return -ENOENT;
	return fd == -EPERM ? -EACCES : fd;
}

static int check_version(void)
{
	const uint64_t needed = KLOOM_FEATURE_PREEMPT | KLOOM_FEATURE_STACKS;
	struct kloom_ioc_version version = { 0 };

	if (kloom__request(KLOOM_IOC_VERSION, (uintptr_t)&version) || version.abi != KLOOM_ABI ||
	    (version.features & needed) != needed)
		return -EPROTO;
	return 0;
}

int kloom__device_open(const struct kloom_ioc_setup *setup)
{
	int fd = open_above_stdio(), error;

	if (fd < 0)
		return fd;
	kloom__device = fd;
	error = check_version() ?: kloom__request(KLOOM_IOC_SETUP, (uintptr_t)setup);
	if (error)
		kloom__device_close();
	return error;
}

void kloom__device_close(void)
{
	kloom__syscall(SYS_close, kloom__device);
	kloom__device = -1;
}

/* The address, or a negative errno. */
long kloom__device_map_stacks(size_t stack_size, size_t length)
{
	return kloom__syscall(SYS_mmap, NULL, length, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_NORESERVE, kloom__device,
			      KLOOM_STACK_OFFSET(stack_size, KLOOM__GUARD_SIZE));
}
