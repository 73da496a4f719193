// SPDX-License-Identifier: MIT
#include <seccomp.h>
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
		names[cause] = format_new("syscall_%u", cause);
	return names[cause];
}

static bool is_stopped(pid_t pid, pid_t tid)
{
	struct text path = format("/proc/%d/task/%d/status", pid, tid);

	return file_has(path.text, "State:\tT") || file_has(path.text, "State:\tt");
}

bool read_call_of_thread(pid_t pid, pid_t tid, struct call *call)
{
	FILE *file = fopen(format("/proc/%d/task/%d/syscall", pid, tid).text, "re");
	__u64 *arguments = call->arguments;
	int number, fields;

	if (!file)
		return false;
	/* Outside a call, the number is -1 and only two fields follow it. */
	fields = fscanf(file, "%d %llx %llx %llx %llx", &number, &arguments[0], &arguments[1],
			&arguments[2], &arguments[3]);
	fclose(file);
	if (fields < 3 || (number < 0 && is_stopped(pid, tid)))
		return false;
	call->cause = number < 0 ? CAUSE_NO_CALL : MIN(number, KLOOM_CAUSE_OTHER_CALL);
	return true;
}

enum subject call_subject(const struct call *call)
{
	static const unsigned char subjects[NR_CAUSES] = {
		[SYS_futex] = SUBJECT_FUTEX,
		[SYS_ppoll] = SUBJECT_POLLFDS,
		[SYS_read] = SUBJECT_DESCRIPTOR,
		[SYS_write] = SUBJECT_DESCRIPTOR,
		[SYS_readv] = SUBJECT_DESCRIPTOR,
		[SYS_writev] = SUBJECT_DESCRIPTOR,
		[SYS_pread64] = SUBJECT_DESCRIPTOR,
		[SYS_pwrite64] = SUBJECT_DESCRIPTOR,
		[SYS_preadv] = SUBJECT_DESCRIPTOR,
		[SYS_pwritev] = SUBJECT_DESCRIPTOR,
		[SYS_preadv2] = SUBJECT_DESCRIPTOR,
		[SYS_pwritev2] = SUBJECT_DESCRIPTOR,
		[SYS_recvfrom] = SUBJECT_DESCRIPTOR,
		[SYS_sendto] = SUBJECT_DESCRIPTOR,
		[SYS_recvmsg] = SUBJECT_DESCRIPTOR,
		[SYS_sendmsg] = SUBJECT_DESCRIPTOR,
		[SYS_recvmmsg] = SUBJECT_DESCRIPTOR,
		[SYS_sendmmsg] = SUBJECT_DESCRIPTOR,
		[SYS_accept] = SUBJECT_DESCRIPTOR,
		[SYS_accept4] = SUBJECT_DESCRIPTOR,
		[SYS_connect] = SUBJECT_DESCRIPTOR,
		[SYS_sendfile] = SUBJECT_DESCRIPTOR,
		[SYS_splice] = SUBJECT_DESCRIPTOR,
		[SYS_tee] = SUBJECT_DESCRIPTOR,
		[SYS_copy_file_range] = SUBJECT_DESCRIPTOR,
		[SYS_flock] = SUBJECT_DESCRIPTOR,
		[SYS_fcntl] = SUBJECT_DESCRIPTOR,
		[SYS_ioctl] = SUBJECT_DESCRIPTOR,
		[SYS_fsync] = SUBJECT_DESCRIPTOR,
		[SYS_fdatasync] = SUBJECT_DESCRIPTOR,
		[SYS_syncfs] = SUBJECT_DESCRIPTOR,
		[SYS_sync_file_range] = SUBJECT_DESCRIPTOR,
		[SYS_fallocate] = SUBJECT_DESCRIPTOR,
		[SYS_ftruncate] = SUBJECT_DESCRIPTOR,
		[SYS_fstat] = SUBJECT_DESCRIPTOR,
		[SYS_fstatfs] = SUBJECT_DESCRIPTOR,
		[SYS_getdents64] = SUBJECT_DESCRIPTOR,
		[SYS_close] = SUBJECT_DESCRIPTOR,
		[SYS_mq_timedsend] = SUBJECT_DESCRIPTOR,
		[SYS_mq_timedreceive] = SUBJECT_DESCRIPTOR,
		[SYS_io_uring_enter] = SUBJECT_DESCRIPTOR,
		[SYS_epoll_pwait] = SUBJECT_DESCRIPTOR,
		[SYS_epoll_pwait2] = SUBJECT_DESCRIPTOR,
		[SYS_openat] = SUBJECT_PATH_AT,
		[SYS_openat2] = SUBJECT_PATH_AT,
		[SYS_newfstatat] = SUBJECT_PATH_AT,
		[SYS_statx] = SUBJECT_PATH_AT,
		[SYS_faccessat] = SUBJECT_PATH_AT,
		[SYS_faccessat2] = SUBJECT_PATH_AT,
		[SYS_readlinkat] = SUBJECT_PATH_AT,
		[SYS_mkdirat] = SUBJECT_PATH_AT,
		[SYS_unlinkat] = SUBJECT_PATH_AT,
		[SYS_renameat2] = SUBJECT_PATH_AT,
		[SYS_linkat] = SUBJECT_PATH_AT,
		[SYS_fchmodat] = SUBJECT_PATH_AT,
		[SYS_fchownat] = SUBJECT_PATH_AT,
		[SYS_utimensat] = SUBJECT_PATH_AT,
		[SYS_chdir] = SUBJECT_PATH,
		[SYS_truncate] = SUBJECT_PATH,
		[SYS_statfs] = SUBJECT_PATH,
		[SYS_getxattr] = SUBJECT_PATH,
		[SYS_execve] = SUBJECT_PATH,
#ifdef __x86_64__
		[SYS_poll] = SUBJECT_POLLFDS,
		[SYS_epoll_wait] = SUBJECT_DESCRIPTOR,
		[SYS_renameat] = SUBJECT_PATH_AT,
		[SYS_open] = SUBJECT_PATH,
		[SYS_creat] = SUBJECT_PATH,
		[SYS_stat] = SUBJECT_PATH,
		[SYS_lstat] = SUBJECT_PATH,
		[SYS_access] = SUBJECT_PATH,
		[SYS_readlink] = SUBJECT_PATH,
		[SYS_mkdir] = SUBJECT_PATH,
		[SYS_rmdir] = SUBJECT_PATH,
		[SYS_unlink] = SUBJECT_PATH,
		[SYS_rename] = SUBJECT_PATH,
		[SYS_link] = SUBJECT_PATH,
		[SYS_chmod] = SUBJECT_PATH,
		[SYS_chown] = SUBJECT_PATH,
#endif
	};

	return subjects[call->cause];
}
