/* SPDX-License-Identifier: MIT */
/* The device's descriptor, and how to make a request that stays on its thread. */
#ifndef KLOOM_SYS_H
#define KLOOM_SYS_H

#include "carrier.h"
#include "clones.h"
#include "uapi/kloom.h"
#include "userlib/backend/backend.h"
#include "userlib/base/thread.h"

extern int kloom__device __attribute__((visibility("hidden")));
extern const struct kloom__callbacks *kloom__callbacks __attribute__((visibility("hidden")));

int kloom__device_open(struct kloom_ioc_version *version);
void kloom__device_close(void);

long kloom__device_map_stacks(size_t stack_size, size_t guard_size, size_t length);

/*
 * Call this after a request on fd has failed. True if the request should be made again, because the
 * program has closed a clone. With fd -1 it is never true. If the program has closed the device
 * itself, this ends the process.
 */
bool kloom__request_needs_retry(long error, int fd);

/*
 * Only a hint: in a signal handler that interrupted the stub, the current record may have been
 * freed.
 */
static inline struct kloom__carrier *kloom__likely_carrier(void)
{
	const struct kloom__task *task = kloom__current();

	return task ? __atomic_load_n(&task->carrier, __ATOMIC_RELAXED) : NULL;
}

static inline int kloom__own_descriptor(void)
{
	const struct kloom__carrier *carrier = kloom__likely_carrier();

	return carrier ? kloom__clones[carrier->executor] : kloom__device;
}

static inline int kloom__request(unsigned int request, uintptr_t argument)
{
	long result;
	int fd;

	do
		result = kloom__syscall(SYS_ioctl, fd = kloom__own_descriptor(), request, argument);
	while (result < 0 && kloom__request_needs_retry(result, fd));
	return (int)result;
}

/* Wakes the manager. */
static inline void kloom__notify_manager(void)
{
	kloom__request(KLOOM_IOC_NOTIFY, 0);
}

#endif /* KLOOM_SYS_H */
