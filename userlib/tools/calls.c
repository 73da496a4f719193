// SPDX-License-Identifier: MIT
#include <seccomp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "calls.h"
#include "output.h"

const char *cause_name(unsigned int cause)
{
	static const char *names[NR_CAUSES] = {
		[KLOOM_CAUSE_OTHER_CALL] = "other_call",
		[KLOOM_CAUSE_REGISTERS] = "matrix_registers",
		[KLOOM_CAUSE_LOCK] = "robust_or_pi_lock",
		[KLOOM_CAUSE_TRACER] = "tracer",
		[KLOOM_CAUSE_CREATOR] = "creator",
		[CAUSE_NO_CALL] = "page_fault_or_module",
	};

	if (!names[cause])
		names[cause] = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)cause);
	if (!names[cause])
		names[cause] = must(strdup(format("syscall_%u", cause).text));
	return names[cause];
}

bool read_call_of_thread(pid_t pid, pid_t tid, struct call *call)
{
	FILE *file = fopen(format("/proc/%d/task/%d/syscall", pid, tid).text, "re");
	int number, fields;

	if (!file)
		return false;
	fields = fscanf(file, "%d %llx %llx", &number, &call->arguments[0], &call->arguments[1]);
	fclose(file);
	if (fields != 3)
		return false;
	call->cause = number < 0 ? CAUSE_NO_CALL : MIN(number, KLOOM_CAUSE_OTHER_CALL);
	return true;
}

bool call_takes_descriptor(const struct call *call)
{
	static const bool takes_one[NR_CAUSES] = {
		[SYS_read] = true,
		[SYS_write] = true,
		[SYS_readv] = true,
		[SYS_writev] = true,
		[SYS_pread64] = true,
		[SYS_pwrite64] = true,
		[SYS_preadv] = true,
		[SYS_pwritev] = true,
		[SYS_preadv2] = true,
		[SYS_pwritev2] = true,
		[SYS_recvfrom] = true,
		[SYS_sendto] = true,
		[SYS_recvmsg] = true,
		[SYS_sendmsg] = true,
		[SYS_recvmmsg] = true,
		[SYS_sendmmsg] = true,
		[SYS_accept] = true,
		[SYS_accept4] = true,
		[SYS_connect] = true,
		[SYS_flock] = true,
		[SYS_fcntl] = true,
		[SYS_ioctl] = true,
		[SYS_fsync] = true,
		[SYS_fdatasync] = true,
		[SYS_fallocate] = true,
		[SYS_ftruncate] = true,
		[SYS_getdents64] = true,
		[SYS_mq_timedsend] = true,
		[SYS_mq_timedreceive] = true,
		[SYS_io_uring_enter] = true,
		[SYS_epoll_pwait] = true,
		[SYS_epoll_pwait2] = true,
#ifdef SYS_epoll_wait
		[SYS_epoll_wait] = true,
#endif
	};

	return takes_one[call->cause];
}

bool call_takes_pollfds(const struct call *call)
{
#ifdef SYS_poll
	if (call->cause == SYS_poll)
		return true;
#endif
	return call->cause == SYS_ppoll;
}

bool call_takes_futex(const struct call *call)
{
	return call->cause == SYS_futex;
}
