// SPDX-License-Identifier: MIT
/* Moving the device's descriptor costs a thread, so it is opened where it can stay. */
#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "numbers.h"
#include "userlib/base/arch.h"

void hold_descriptors(struct held_descriptors *held)
{
	long fd = kloom__syscall(SYS_eventfd2, 0, O_CLOEXEC), original = fd;
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	for (held->count = 0; fd >= 0;
	     fd = kloom__syscall(SYS_fcntl, original, F_DUPFD_CLOEXEC, 0)) {
		if ((rlim_t)fd >= MIN(limit.rlim_cur / 2, DESCRIPTORS_HELD)) {
			kloom__syscall(SYS_close, fd);
			return;
		}
		held->numbers[held->count++] = (int16_t)fd;
	}
}

void release_descriptors(const struct held_descriptors *held)
{
	for (int i = 0; i < held->count; i++)
		kloom__syscall(SYS_close, held->numbers[i]);
}
