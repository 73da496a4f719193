// SPDX-License-Identifier: MIT
/* syscall(), by which programs reach the futex, and what libc once had no function for. */
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "futex.h"
#include "scheduling.h"
#include "settle.h"

/* The same is done for these as for libc's functions of those names. */
static void prepare(long number, long *arguments)
{
	switch (number) {
	case SYS_sched_getaffinity:
	case SYS_sched_getattr:
	case SYS_sched_getparam:
	case SYS_sched_getscheduler:
		arguments[0] = tid_to_ask((pid_t)arguments[0]);
		break;
	case SYS_sched_setaffinity:
	case SYS_sched_setattr:
	case SYS_sched_setparam:
	case SYS_sched_setscheduler:
		arguments[0] = tid_to_change((pid_t)arguments[0], "syscall");
		break;
	case SYS_capset:
	case SYS_landlock_restrict_self:
	case SYS_seccomp:
	case SYS_set_mempolicy:
	case SYS_setgid:
	case SYS_setgroups:
	case SYS_setns:
	case SYS_setregid:
	case SYS_setresgid:
	case SYS_setresuid:
	case SYS_setreuid:
	case SYS_setuid:
	case SYS_unshare:
		tid_to_change(0, "syscall");
		break;
	case SYS_clone:
	case SYS_clone3:
	case SYS_execve:
	case SYS_execveat:
	case SYS_rseq:
	case SYS_rt_sigsuspend:
	case SYS_rt_sigtimedwait:
	case SYS_set_robust_list:
	case SYS_sigaltstack:
		settle("syscall");
		break;
	case SYS_rt_sigprocmask:
		/* Unwinders make it with a bad first argument, to learn whether memory can be read. */
		if ((unsigned int)arguments[0] <= SIG_SETMASK)
			settle("syscall");
		break;
	}
}

INTERCEPT long syscall(long number, ...)
{
	long arguments[6];
	va_list rest;

	va_start(rest, number);
	for (int i = 0; i < 6; i++)
		arguments[i] = va_arg(rest, long);
	va_end(rest);

	switch (number) {
	case SYS_futex:
		return with_errno(call_futex(&(struct futex_call){
			(atomic_uint *)arguments[0], (int)arguments[1], arguments[2],
			(void *)arguments[3], (atomic_uint *)arguments[4], arguments[5] }));
	case SYS_gettid:
		return gettid();
	case SYS_tgkill:
		return tgkill((pid_t)arguments[0], (pid_t)arguments[1], (int)arguments[2]);
	case SYS_prctl:
		return prctl((int)arguments[0], arguments[1], arguments[2], arguments[3],
			     arguments[4]);
	case SYS_close_range:
		return close_range(arguments[0], arguments[1], (int)arguments[2]);
	case SYS_mmap:
		return (long)mmap((void *)arguments[0], arguments[1], (int)arguments[2],
				  (int)arguments[3], (int)arguments[4], arguments[5]);
	}
	prepare(number, arguments);
	/* An allocator may call it while that is being looked up. */
	if (!libc_is_found)
		return with_errno(kloom__syscall6(number, arguments[0], arguments[1], arguments[2],
						  arguments[3], arguments[4], arguments[5]));
	return LIBC(syscall)(number, arguments[0], arguments[1], arguments[2], arguments[3],
			     arguments[4], arguments[5]);
}
