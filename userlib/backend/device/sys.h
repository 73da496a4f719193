/* SPDX-License-Identifier: MIT */
/* The device's descriptor, and how to make a request that stays on its thread. */
#ifndef KLOOM_SYS_H
#define KLOOM_SYS_H

#include "uapi/kloom.h"
#include "userlib/backend/backend.h"
#include "userlib/base/thread.h"

extern int kloom__device __attribute__((visibility("hidden")));
extern const struct kloom__upcalls *kloom__upcalls __attribute__((visibility("hidden")));

int kloom__device_open(struct kloom_ioc_version *version);
void kloom__device_close(void);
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
			before_ = kloom__device;                                           \
			result_ = (call);                                                  \
		} while (__builtin_expect(result_ < 0, 0) && before_ != kloom__device &&   \
			 (result_ == -ENOTTY || result_ == -EINVAL || result_ == -EBADF)); \
		result_;                                                                   \
	})

static inline int kloom__request(unsigned int request, uintptr_t argument)
{
	long result = kloom__on_device(kloom__syscall(SYS_ioctl, kloom__device, request, argument));

	return (int)(result < 0 ? kloom__request_failed(result) : result);
}

/* Wakes the manager. */
static inline void kloom__notify_manager(void)
{
	kloom__request(KLOOM_IOC_NOTIFY, 0);
}

#endif /* KLOOM_SYS_H */
