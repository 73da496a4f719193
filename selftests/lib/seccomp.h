/* SPDX-License-Identifier: GPL-2.0-only */
/* Stepping in between a thread and the kernel. */
#ifndef SELFTESTS_SECCOMP_H
#define SELFTESTS_SECCOMP_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "helpers.h"

#define CALL_NUMBER offsetof(struct seccomp_data, nr)
#define CALL_REQUEST offsetof(struct seccomp_data, args[1])

/*
 * From now on, @action is taken for a system call of this thread's whose word at @offset has this
 * value. For SECCOMP_RET_USER_NOTIF, gives the descriptor on which to answer.
 */
static inline int intercept(uint32_t offset, uint32_t value, uint32_t action)
{
	struct sock_filter code[] = {
		/* Another call may have the request left over in that register. */
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, offset == CALL_REQUEST ? 3 : 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(code), code };
	long flags = action == SECCOMP_RET_USER_NOTIF ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0;

	return (int)CHECK_SYS(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter));
}

#endif
