// SPDX-License-Identifier: GPL-2.0-only
/* The kind of every system call. One that is not listed here is KLOOM_UNKNOWN. */
#include <linux/close_range.h>
#include <linux/kvm.h>
#include <linux/prctl.h>
#include <linux/resource.h>
#include <linux/seccomp.h>

#include "dispatch/table.h"

#ifdef CONFIG_X86_64
#include <asm/prctl.h>
#endif

#define RULE(name, kind, ...)[__NR_##name] = { KLOOM_##kind, __VA_ARGS__ }
#define H(name) RULE(name, HARMLESS)

/*
 * For calls that Linux 6.1 has no name for. From 424 on, a call has the same number on all
 * architectures.
 */
#define NEWER(nr, kind)[nr] = { KLOOM_##kind }

const struct kloom_rule kloom_rules[KLOOM_CAUSE_OTHER_CALL] = {
	RULE(set_mempolicy, UNKNOWN),
	RULE(sigaltstack, USES_STATE),
	RULE(rt_sigreturn, USES_STATE),
	RULE(set_robust_list, USES_STATE),
	RULE(read, WAITS_IN_TRANSFER),
	RULE(write, WAITS_IN_TRANSFER),
	RULE(readv, WAITS_IN_TRANSFER),
	RULE(writev, WAITS_IN_TRANSFER),
	RULE(sendto, WAITS_IN_TRANSFER),
	RULE(recvfrom, WAITS_IN_TRANSFER),
	RULE(sendmsg, WAITS_IN_TRANSFER),
	RULE(recvmsg, WAITS_IN_TRANSFER),
	RULE(pselect6, WAITS_IN_POLL),
	RULE(ppoll, WAITS_IN_POLL),
	RULE(connect, WAITS_ON_SOCKET),
	RULE(accept, WAITS_ON_SOCKET),
	RULE(accept4, WAITS_ON_SOCKET),
	RULE(recvmmsg, WAITS_ON_SOCKET),
	RULE(epoll_pwait, WAITS_IN_EPOLL),
	RULE(epoll_pwait2, WAITS_IN_EPOLL),
	RULE(pread64, WAITS_ON_STORAGE),
	RULE(pwrite64, WAITS_ON_STORAGE),
	RULE(preadv, WAITS_ON_STORAGE),
	RULE(pwritev, WAITS_ON_STORAGE),
	RULE(fsync, WAITS_ON_STORAGE),
	RULE(fdatasync, WAITS_ON_STORAGE),
	RULE(nanosleep, SLEEPS),
	RULE(rt_sigsuspend, SLEEPS),
	RULE(futex, USES_FUTEX),
	RULE(sched_yield, YIELDS),
	RULE(clone, CLONES),
	RULE(clone3, CLONES),
	RULE(exit, EXITS),
	RULE(gettid, IS_OF_THE_TASK),
	RULE(set_tid_address, IS_OF_THE_TASK),
	RULE(rseq, IS_OF_THE_TASK),
	RULE(tkill, SIGNALS_THREAD, 0),
	RULE(tgkill, SIGNALS_THREAD, 1),
	RULE(rt_tgsigqueueinfo, SIGNALS_THREAD, 1),
	RULE(kill, ASKS_OF_THREAD, 0),
	RULE(getpgid, ASKS_OF_THREAD, 0),
	RULE(getsid, ASKS_OF_THREAD, 0),
	RULE(rt_sigqueueinfo, ASKS_OF_THREAD, 0),
	RULE(getpriority, ASKS_OF_THREAD, 1),
	RULE(sched_getparam, ASKS_OF_THREAD, 0),
	RULE(sched_getscheduler, ASKS_OF_THREAD, 0),
	RULE(sched_rr_get_interval, ASKS_OF_THREAD, 0),
	RULE(sched_getaffinity, ASKS_OF_THREAD, 0),
	RULE(ioprio_get, ASKS_OF_THREAD, 1),
	RULE(migrate_pages, ASKS_OF_THREAD, 0),
	RULE(move_pages, ASKS_OF_THREAD, 0),
	RULE(prlimit64, ASKS_OF_THREAD, 0),
	RULE(process_vm_readv, ASKS_OF_THREAD, 0),
	RULE(process_vm_writev, ASKS_OF_THREAD, 0),
	RULE(kcmp, ASKS_OF_THREAD, 0),
	RULE(sched_getattr, ASKS_OF_THREAD, 0),
	RULE(setpriority, SETS_FOR_THREAD, 1),
	RULE(sched_setparam, SETS_FOR_THREAD, 0),
	RULE(sched_setscheduler, SETS_FOR_THREAD, 0),
	RULE(sched_setaffinity, SETS_FOR_THREAD, 0),
	RULE(ioprio_set, SETS_FOR_THREAD, 1),
	RULE(perf_event_open, NEEDS_THREAD, 1),
	RULE(sched_setattr, NEEDS_THREAD, 0),
	RULE(openat, NAMES_IN_PATH, 1),
	RULE(newfstatat, NAMES_IN_PATH, 1),
	RULE(readlinkat, NAMES_IN_PATH, 1),
	RULE(faccessat, NAMES_IN_PATH, 1),
	RULE(statx, NAMES_IN_PATH, 1),
	RULE(openat2, NAMES_IN_PATH, 1),
	RULE(faccessat2, NAMES_IN_PATH, 1),
	RULE(capget, NAMES_IN_STRUCT),
	RULE(capset, NAMES_IN_STRUCT),
	RULE(timer_create, NAMES_IN_STRUCT),
	RULE(execve, LINKS_TO_THREAD),
	RULE(ptrace, LINKS_TO_THREAD),
	RULE(execveat, LINKS_TO_THREAD),
	RULE(io_uring_register, LINKS_TO_THREAD),
	RULE(personality, CHANGES_THREAD),
	RULE(unshare, CHANGES_THREAD),
	RULE(setns, CHANGES_THREAD),
	RULE(setuid, CHANGES_CREDS),
	RULE(setgid, CHANGES_CREDS),
	RULE(setreuid, CHANGES_CREDS),
	RULE(setregid, CHANGES_CREDS),
	RULE(setgroups, CHANGES_CREDS),
	RULE(setresuid, CHANGES_CREDS),
	RULE(setresgid, CHANGES_CREDS),
	RULE(rt_sigaction, SETS_HANDLER),
	RULE(epoll_ctl, CHANGES_EPOLL),
	RULE(io_uring_setup, WAITS_IN_LINUX),
	RULE(io_uring_enter, WAITS_IN_LINUX),
	RULE(futex_waitv, WAITS_IN_LINUX),
	RULE(ioctl, DEPENDS),
	RULE(fcntl, DEPENDS),
	RULE(getrusage, DEPENDS),
	RULE(prctl, DEPENDS),
	RULE(clock_gettime, DEPENDS),
	RULE(clock_getres, DEPENDS),
	RULE(clock_nanosleep, DEPENDS),
	RULE(get_robust_list, DEPENDS),
	RULE(seccomp, DEPENDS),
	RULE(pidfd_open, DEPENDS),
	RULE(close_range, DEPENDS),
	RULE(landlock_restrict_self, DEPENDS),

	H(close), H(fstat), H(lseek), H(mmap), H(mprotect), H(munmap), H(brk), H(rt_sigprocmask),
	H(mremap), H(msync), H(mincore), H(madvise),
	H(shmget), H(shmat), H(shmctl), H(dup), H(getitimer), H(setitimer), H(getpid), H(sendfile),
	H(socket), H(shutdown), H(bind), H(listen), H(getsockname), H(getpeername), H(socketpair),
	H(setsockopt), H(getsockopt), H(wait4), H(uname), H(semget), H(semop), H(semctl), H(shmdt),
	H(msgget), H(msgsnd), H(msgrcv), H(msgctl), H(flock), H(truncate),
	H(ftruncate), H(getcwd), H(chdir), H(fchdir), H(fchmod), H(fchown), H(umask),
	H(gettimeofday), H(getrlimit), H(sysinfo), H(times), H(getuid), H(syslog), H(getgid),
	H(geteuid), H(getegid), H(setpgid), H(getppid), H(setsid), H(getgroups), H(getresuid),
	H(getresgid), H(setfsuid), H(setfsgid), H(rt_sigpending), H(rt_sigtimedwait),
	H(statfs), H(fstatfs), H(sched_get_priority_max), H(sched_get_priority_min),
	H(mlock), H(munlock), H(mlockall), H(munlockall), H(vhangup), H(pivot_root), H(adjtimex),
	H(setrlimit), H(chroot), H(sync), H(acct), H(settimeofday), H(mount), H(umount2), H(swapon),
	H(swapoff), H(reboot), H(sethostname), H(setdomainname), H(init_module), H(delete_module),
	H(quotactl), H(nfsservctl), H(readahead), H(setxattr), H(lsetxattr), H(fsetxattr),
	H(getxattr), H(lgetxattr), H(fgetxattr), H(listxattr), H(llistxattr), H(flistxattr),
	H(removexattr), H(lremovexattr), H(fremovexattr), H(io_setup), H(io_destroy),
	H(io_getevents), H(io_submit), H(io_cancel), H(lookup_dcookie), H(remap_file_pages),
	H(getdents64), H(restart_syscall), H(semtimedop), H(fadvise64), H(timer_settime),
	H(timer_gettime), H(timer_getoverrun), H(timer_delete), H(clock_settime), H(exit_group),
	H(mbind), H(get_mempolicy), H(mq_open), H(mq_unlink), H(mq_timedsend), H(mq_timedreceive),
	H(mq_notify), H(mq_getsetattr), H(kexec_load), H(waitid), H(add_key), H(request_key),
	H(keyctl), H(inotify_add_watch), H(inotify_rm_watch), H(mkdirat), H(mknodat), H(fchownat),
	H(unlinkat), H(renameat), H(linkat), H(symlinkat), H(fchmodat),
	H(splice), H(tee), H(sync_file_range), H(vmsplice), H(utimensat), H(timerfd_create),
	H(fallocate), H(timerfd_settime), H(timerfd_gettime), H(signalfd4), H(eventfd2),
	H(epoll_create1), H(dup3), H(pipe2), H(inotify_init1),
	H(fanotify_init), H(fanotify_mark), H(name_to_handle_at), H(open_by_handle_at),
	H(clock_adjtime), H(syncfs), H(sendmmsg), H(getcpu), H(finit_module), H(renameat2),
	H(getrandom), H(memfd_create), H(kexec_file_load), H(bpf), H(userfaultfd), H(membarrier),
	H(mlock2), H(copy_file_range), H(preadv2), H(pwritev2), H(pkey_mprotect), H(pkey_alloc),
	H(pkey_free), H(io_pgetevents), H(pidfd_send_signal), H(open_tree), H(move_mount),
	H(fsopen), H(fsconfig), H(fsmount), H(fspick), H(pidfd_getfd), H(process_madvise),
	H(mount_setattr), H(quotactl_fd), H(landlock_create_ruleset), H(landlock_add_rule),
	H(memfd_secret), H(process_mrelease), H(set_mempolicy_home_node),

#ifdef CONFIG_X86_64
	RULE(modify_ldt, UNKNOWN),
	RULE(iopl, UNKNOWN),
	RULE(ioperm, UNKNOWN),
	RULE(set_thread_area, UNKNOWN),
	RULE(poll, WAITS_IN_POLL),
	RULE(select, WAITS_IN_POLL),
	RULE(epoll_wait, WAITS_IN_EPOLL),
	RULE(pause, SLEEPS),
	RULE(open, NAMES_IN_PATH, 0),
	RULE(stat, NAMES_IN_PATH, 0),
	RULE(lstat, NAMES_IN_PATH, 0),
	RULE(access, NAMES_IN_PATH, 0),
	RULE(readlink, NAMES_IN_PATH, 0),
	RULE(fork, LINKS_TO_THREAD),
	RULE(vfork, LINKS_TO_THREAD),
	RULE(arch_prctl, DEPENDS),

	H(pipe), H(dup2), H(alarm), H(getdents), H(rename), H(mkdir), H(rmdir), H(creat), H(link),
	H(unlink), H(symlink), H(chmod), H(chown), H(lchown), H(getpgrp), H(utime), H(mknod),
	H(uselib), H(ustat), H(sysfs), H(_sysctl), H(create_module), H(get_kernel_syms),
	H(query_module), H(getpmsg), H(putpmsg), H(afs_syscall), H(tuxcall), H(security), H(time),
	H(get_thread_area), H(epoll_create), H(epoll_ctl_old), H(epoll_wait_old), H(utimes),
	H(vserver), H(inotify_init), H(futimesat), H(signalfd), H(eventfd),
	NEWER(335, HARMLESS), /* uretprobe */
	NEWER(336, HARMLESS), /* uprobe */
#endif

	NEWER(451, HARMLESS), /* cachestat */
	NEWER(452, HARMLESS), /* fchmodat2 */
	NEWER(453, UNKNOWN), /* map_shadow_stack */
	NEWER(454, USES_FUTEX), /* futex_wake */
	NEWER(455, WAITS_IN_LINUX), /* futex_wait */
	NEWER(456, WAITS_IN_LINUX), /* futex_requeue */
	NEWER(457, HARMLESS), /* statmount */
	NEWER(458, HARMLESS), /* listmount */
	NEWER(459, HARMLESS), /* lsm_get_self_attr */
	NEWER(460, CONFINES), /* lsm_set_self_attr */
	NEWER(461, HARMLESS), /* lsm_list_modules */
	NEWER(462, HARMLESS), /* mseal */
	NEWER(463, HARMLESS), /* setxattrat */
	NEWER(464, HARMLESS), /* getxattrat */
	NEWER(465, HARMLESS), /* listxattrat */
	NEWER(466, HARMLESS), /* removexattrat */
	NEWER(467, HARMLESS), /* open_tree_attr */
	NEWER(468, HARMLESS), /* file_getattr */
	NEWER(469, HARMLESS), /* file_setattr */
	NEWER(470, HARMLESS), /* listns */
	NEWER(471, UNKNOWN), /* rseq_slice_yield */
	NEWER(472, HARMLESS), /* fchroot */
};

/* The headers of Linux 6.1 lack these constants. */
#define PRCTL_SET_MDWE 65
#define PRCTL_GET_MDWE 66
#define PRCTL_GET_AUXV 0x41555856
#define IOCTL_TYPE_MSHV 0xb8
#define LANDLOCK_LOGGING_FLAGS 7

/*
 * An option is harmless if it only reads a setting, or if the setting is the whole process's, or if
 * a pthread takes the setting along from carrier to carrier.
 */
static enum kloom_call_kind kind_of_prctl(const struct kloom_call *call)
{
	switch ((int)call->args[0]) {
	case PR_SET_NAME:
		return KLOOM_USES_STATE;
	case PR_GET_NAME:
	case PR_SET_DUMPABLE:
	case PR_GET_DUMPABLE:
	case PR_SET_VMA:
	case PR_SET_MM:
	case PR_SET_PTRACER:
	case PR_SET_CHILD_SUBREAPER:
	case PR_GET_CHILD_SUBREAPER:
	case PR_SET_THP_DISABLE:
	case PR_GET_THP_DISABLE:
	case PRCTL_SET_MDWE:
	case PRCTL_GET_MDWE:
	case PRCTL_GET_AUXV:
	case PR_GET_PDEATHSIG:
	case PR_GET_KEEPCAPS:
	case PR_GET_SECCOMP:
	case PR_GET_SECUREBITS:
	case PR_GET_TIMERSLACK:
	case PR_GET_NO_NEW_PRIVS:
	case PR_GET_TID_ADDRESS:
	case PR_GET_SPECULATION_CTRL:
	case PR_GET_TAGGED_ADDR_CTRL:
	case PR_CAPBSET_READ:
	case PR_SVE_GET_VL:
	case PR_SME_GET_VL:
		return KLOOM_HARMLESS;
	case PR_SET_KEEPCAPS:
	case PR_SET_SECUREBITS:
	case PR_CAPBSET_DROP:
	case PR_CAP_AMBIENT:
		return KLOOM_CHANGES_CREDS;
	case PR_SET_NO_NEW_PRIVS:
	case PR_SET_TIMERSLACK:
		return KLOOM_CHANGES_THREAD;
	case PR_SET_SECCOMP:
		return call->args[1] == SECCOMP_MODE_FILTER ? KLOOM_INSTALLS_FILTER : KLOOM_UNKNOWN;
	}
	return KLOOM_UNKNOWN;
}

/*
 * A hypervisor runs task work inside its ioctl, where no pthread can be switched. And a thread that
 * sets up the program's own runtime, or becomes a carrier of it, must be a real thread.
 */
static enum kloom_call_kind kind_of_ioctl(unsigned int request)
{
	if (_IOC_TYPE(request) == KVMIO || _IOC_TYPE(request) == IOCTL_TYPE_MSHV ||
	    request == KLOOM_IOC_SETUP || request == KLOOM_IOC_RESCUE ||
	    request == KLOOM_IOC_RUN || request == KLOOM_IOC_RUN_AND_TELL)
		return KLOOM_KEEPS_THREAD;
	return KLOOM_HARMLESS;
}

static struct kloom_rule harmless_unless(bool condition, enum kloom_call_kind kind, u8 argument)
{
	return (struct kloom_rule){ condition ? kind : KLOOM_HARMLESS, argument };
}

struct kloom_rule kloom_rule_by_arguments(const struct kloom_call *call)
{
	const unsigned long *args = call->args;

	switch (call->nr) {
	case __NR_ioctl:
		return (struct kloom_rule){ kind_of_ioctl(args[1]) };
	case __NR_prctl:
		return (struct kloom_rule){ kind_of_prctl(call) };
	case __NR_fcntl:
		if ((int)args[1] == F_SETOWN_EX)
			return (struct kloom_rule){ KLOOM_NAMES_IN_STRUCT };
		if ((int)args[1] == F_GETOWN_EX)
			return (struct kloom_rule){ KLOOM_GIVES_ID };
		return harmless_unless((int)args[1] == F_SETOWN, KLOOM_ASKS_OF_THREAD, 2);
	case __NR_seccomp:
		if ((int)args[0] == SECCOMP_SET_MODE_STRICT)
			break;
		return harmless_unless((int)args[0] == SECCOMP_SET_MODE_FILTER,
				       KLOOM_INSTALLS_FILTER, 0);
	case __NR_getrusage:
		return harmless_unless((int)args[0] == RUSAGE_THREAD, KLOOM_IS_OF_THE_TASK, 0);
	case __NR_clock_nanosleep:
		if (kloom_thread_of_clock(args[0]) < 0)
			return (struct kloom_rule){ KLOOM_SLEEPS };
		fallthrough;
	case __NR_clock_gettime:
	case __NR_clock_getres:
		return harmless_unless(kloom_thread_of_clock(args[0]) >= 0, KLOOM_USES_THREAD_CLOCK,
				       0);
	case __NR_close_range:
		return harmless_unless(args[2] & CLOSE_RANGE_UNSHARE, KLOOM_CHANGES_THREAD, 0);
	case __NR_get_robust_list:
		return (struct kloom_rule){ (int)args[0] ? KLOOM_NEEDS_THREAD : KLOOM_USES_STATE };
	case __NR_pidfd_open:
		return harmless_unless((int)args[0], KLOOM_NEEDS_THREAD, 0);
	case __NR_landlock_restrict_self:
		if ((u32)args[1] & ~LANDLOCK_LOGGING_FLAGS)
			return (struct kloom_rule){ KLOOM_RESTRICTS_ALL_THREADS };
		return (struct kloom_rule){ KLOOM_CONFINES };
#ifdef CONFIG_X86_64
	case __NR_arch_prctl:
		return harmless_unless((int)args[0] != ARCH_GET_FS && (int)args[0] != ARCH_GET_GS &&
					       ((int)args[0] < ARCH_GET_XCOMP_SUPP ||
						(int)args[0] > ARCH_REQ_XCOMP_GUEST_PERM),
				       KLOOM_UNKNOWN, 0);
#endif
	}
	return (struct kloom_rule){ KLOOM_UNKNOWN };
}
