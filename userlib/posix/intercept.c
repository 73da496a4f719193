// SPDX-License-Identifier: MIT
/* Asks the module to intercept this process's system calls. No descriptor stays open for that. */
#include <fcntl.h>
#include <linux/sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "entry.h"
#include "intercept.h"
#include "userlib/backend/device/pthread/doorbell.h"

static const struct clone_args clone_args = {
	.flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM,
};

static const char *explain(long error)
{
	switch (error) {
	case -ENOENT:
	case -ENODEV:
		return "/dev/kloom is missing; see 'kloom doctor'";
	case -EACCES:
	case -EPERM:
		return "it may not open /dev/kloom; see 'kloom doctor'";
	case -ENOTTY:
		return "the module is older than the library";
	case -EOPNOTSUPP:
		return "the module's parameter 'dispatch' is off, or the kernel has no tracepoints";
	}
	return strerrordesc_np((int)-error);
}

static long map_device(const struct kloom_ioc_intercept *settings)
{
	long fd = kloom__syscall(SYS_openat, AT_FDCWD, "/dev/kloom", O_RDWR | O_CLOEXEC), result;

	if (fd < 0)
		return fd;
	result = kloom__syscall(SYS_ioctl, fd, KLOOM_IOC_INTERCEPT, settings) ?:
			 kloom__syscall(SYS_mmap, NULL, getpagesize(), PROT_NONE, MAP_PRIVATE, fd,
					KLOOM_INTERCEPT_OFFSET);
	kloom__syscall(SYS_close, fd);
	return result;
}

const char *intercept_calls(struct kloom_ioc_intercept settings)
{
	long page;

	if (kloom__ring_doorbell(&doorbell, KLOOM_DOORBELL_HELLO, 0, 0) == 1)
		return NULL;
	settings.doorbell = (uintptr_t)&doorbell;
	settings.thread_entry = (uintptr_t)thread_entry;
	settings.clone_args = (uintptr_t)&clone_args;
	page = map_device(&settings);
	if (page < 0)
		return explain(page);
	if (kloom__ring_doorbell(&doorbell, KLOOM_DOORBELL_HELLO, 0, 0) == 1)
		return NULL;
	kloom__syscall(SYS_munmap, page, getpagesize());
	return "this kernel does not let a module answer a system call";
}
