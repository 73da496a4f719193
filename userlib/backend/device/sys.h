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
extern const struct kloom__upcalls *kloom__upcalls __attribute__((visibility("hidden")));

int kloom__device_open(struct kloom_ioc_version *version);
void kloom__device_close(void);

/* A runtime either has clones, or may have its descriptor moved. */
void kloom__device_clone(unsigned int executors);
void kloom__device_move(int fd);

long kloom__device_map_stacks(size_t stack_size, size_t guard_size, size_t length);

/* Gives error back, unless it is due to the program having closed the device: that is fatal. */
long kloom__request_failed(long error);

/* A host may move the descriptor, and a request that was on its way then goes to another file. */
#define kloom__on_device(call)                                                             \
	({                                                                                 \
		long result_;                                                              \
		int before_;                                                               \
                                                                                           \
		do {                                                                       \
			before_ = __atomic_load_n(&kloom__device, __ATOMIC_ACQUIRE);       \
			result_ = (call);                                                  \
		} while (__builtin_expect(result_ < 0, 0) && before_ != kloom__device &&   \
			 (result_ == -ENOTTY || result_ == -EINVAL || result_ == -EBADF)); \
		result_;                                                                   \
	})

static inline int kloom__own_descriptor(void)
{
	const struct kloom__task *task = kloom__current();

	return task ? kloom__clones[task->carrier->executor] : kloom__device;
}

static inline int kloom__request(unsigned int request, uintptr_t argument)
{
	long result = kloom__on_device(
		kloom__syscall(SYS_ioctl, kloom__own_descriptor(), request, argument));

	return (int)(result < 0 ? kloom__request_failed(result) : result);
}

/* Wakes the manager. */
static inline void kloom__notify_manager(void)
{
	kloom__request(KLOOM_IOC_NOTIFY, 0);
}

#endif /* KLOOM_SYS_H */
