/* SPDX-License-Identifier: MIT */
/* Every request to the module. Those in the second group may come back on another thread. */
#ifndef KLOOM_SYS_H
#define KLOOM_SYS_H

#include <sys/syscall.h>

#include "userlib/base/record.h"

extern int kloom__device __attribute__((visibility("hidden")));

int kloom__device_open(const struct kloom_ioc_setup *setup);
void kloom__device_close(void);
long kloom__device_map_stacks(size_t stack_size, size_t length);

/* Gives error back, unless it is due to the program having closed the device: that is fatal. */
long kloom__request_failed(long error);

static inline int kloom__request(unsigned int request, uintptr_t argument)
{
	long result = kloom__syscall(SYS_ioctl, kloom__device, request, argument);

	return (int)(result < 0 ? kloom__request_failed(result) : result);
}

/* The stub. With the request second, it is already in the register where the ioctl wants it. */
long kloom__switch_from_task(uintptr_t argument, unsigned long request);
long kloom__switch_from_home(uintptr_t argument, unsigned long request);

/* What tasks call. A run prepares it first. */
long kloom__switch(uintptr_t argument, unsigned long request);
void kloom__switch_prepare(void);
void kloom__task_entry(void);

static inline uint32_t kloom__wait_flags(const struct kloom__task *task)
{
	return task->heeds & (KLOOM_WAIT_CANCEL | KLOOM_WAIT_KILL);
}

static inline int kloom__sys_wait(const struct kloom__task *task, uint32_t flags,
				  struct pollfd *fds, uint32_t nr_fds, int64_t deadline)
{
	struct kloom_ioc_wait wait = {
		.deadline = deadline,
		.fds = (uintptr_t)fds,
		.nr_fds = nr_fds,
		.flags = flags | kloom__wait_flags(task),
	};

	return (int)kloom__switch((uintptr_t)&wait, KLOOM_IOC_WAIT);
}

static inline struct kloom_ioc_transfer kloom__transfer(const struct kloom__task *task, int fd,
							const void *buffer, size_t size,
							int64_t deadline)
{
	return (struct kloom_ioc_transfer){
		.deadline = deadline,
		.buffer = (uintptr_t)buffer,
		.size = size < INT32_MAX ? size : INT32_MAX,
		.fd = fd,
		.flags = kloom__wait_flags(task),
	};
}

#endif /* KLOOM_SYS_H */
