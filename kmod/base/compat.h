/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between kernel versions and configurations. */
#ifndef _KLOOM_COMPAT_H
#define _KLOOM_COMPAT_H

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <linux/uio.h>
#include <linux/uprobes.h>
#include <linux/unistd.h>
#include <linux/version.h>
#include <linux/sched/signal.h>
#include <linux/task_work.h>
#include <asm/syscall.h>
#ifdef CONFIG_X86_64
#include <asm/fsgsbase.h>
#include <asm/pkru.h>
#endif

#ifndef CONFIG_PREEMPT_NOTIFIERS
#error "kloom needs preempt notifiers, which a kernel has when CONFIG_KVM is y or m"
#endif
#ifdef CONFIG_PREEMPT_RT
#error "kloom cannot work with CONFIG_PREEMPT_RT: it must see what an interrupt interrupted"
#endif
#if !defined(CONFIG_X86_64) && !defined(CONFIG_ARM64)
#error "kloom runs on x86-64 and arm64"
#endif

#ifndef __uninitialized
#define __uninitialized
#endif

#ifndef fd_file
#define fd_file(f) ((f).file)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

static inline void kloom_hrtimer_setup_on(struct hrtimer *timer,
					  enum hrtimer_restart (*function)(struct hrtimer *),
					  clockid_t clock)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
	hrtimer_init(timer, clock, HRTIMER_MODE_ABS);
	timer->function = function;
#else
	hrtimer_setup(timer, function, clock, HRTIMER_MODE_ABS);
#endif
}

static inline void kloom_hrtimer_setup(struct hrtimer *timer,
				       enum hrtimer_restart (*function)(struct hrtimer *))
{
	kloom_hrtimer_setup_on(timer, function, CLOCK_MONOTONIC);
}

/*
 * Stands in for task_work_add(), which few kernels export. This is all that the function does for
 * the calling or interrupted thread, provided that the thread has not yet run the task work of its
 * exit.
 */
static inline void kloom_add_own_task_work(struct callback_head *work)
{
	work->next = READ_ONCE(current->task_works);
	while (!try_cmpxchg(&current->task_works, &work->next, work))
		;
	set_thread_flag(TIF_NOTIFY_RESUME);
}

/* The caller must hold the siglock. */
static inline int kloom_dequeue_signal(sigset_t *blocked, struct kernel_siginfo *info)
{
	enum pid_type type;

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
	return dequeue_signal(current, blocked, info, &type);
#else
	return dequeue_signal(blocked, info, &type);
#endif
}

#ifdef _LINUX_FUTEX_TYPES_H
#define kloom_robust_list(thread) ((thread)->futex.robust_list)
#else
#define kloom_robust_list(thread) ((thread)->robust_list)
#endif

static inline const void *kloom_filter_of(const struct task_struct *thread)
{
#ifdef CONFIG_SECCOMP
	return thread->seccomp.filter;
#else
	return NULL;
#endif
}

#ifdef CONFIG_X86_64
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 16, 0)
#define rdmsrq rdmsrl
#define wrmsrq wrmsrl
#define kloom_current_fpu() (&current->thread.fpu)
#else
/* With CONFIG_X86_DEBUG_FPU, x86_task_fpu() is a function that modules cannot call. */
#define kloom_current_fpu() ((struct fpu *)(current + 1))
#endif
#endif

/* Reads the register through which user code finds its thread-local storage. */
static inline unsigned long kloom_thread_pointer(void)
{
#ifdef CONFIG_X86_64
	return cpu_feature_enabled(X86_FEATURE_FSGSBASE) ? rdfsbase() : current->thread.fsbase;
#else
	return read_sysreg(tpidr_el0);
#endif
}

static __always_inline void kloom_set_thread_pointer(unsigned long pointer)
{
#ifdef CONFIG_X86_64
	/* With FSGSBASE, Linux reads the register itself, so no saved copy needs updating. */
	if (cpu_feature_enabled(X86_FEATURE_FSGSBASE)) {
		wrfsbase(pointer);
		return;
	}
	preempt_disable();
	current->thread.fsbase = pointer;
	wrmsrq(MSR_FS_BASE, pointer);
	preempt_enable();
#else
	write_sysreg(pointer, tpidr_el0);
#endif
}

/* Sets the user register in which the library's switch stub expects to find its carrier. */
static __always_inline void kloom_set_carrier_register(unsigned long value)
{
#ifdef CONFIG_X86_64
	current_pt_regs()->r9 = value;
#else
	current_pt_regs()->regs[15] = value;
#endif
}

/* Reads the register that says what the thread may do with each memory protection key's pages. */
static __always_inline unsigned long kloom_key_rights(void)
{
#ifdef CONFIG_X86_64
	return read_pkru();
#elif defined(CONFIG_ARM64_POE)
	return system_supports_poe() ? read_sysreg_s(SYS_POR_EL0) : 0;
#else
	return 0;
#endif
}

static inline void kloom_set_key_rights(unsigned long rights)
{
#ifdef CONFIG_X86_64
	write_pkru(rights);
#elif defined(CONFIG_ARM64_POE)
	if (system_supports_poe()) {
		write_sysreg_s(rights, SYS_POR_EL0);
		isb();
	}
#endif
}

/* Before Linux 6.4, not every protocol accepts an ITER_UBUF, so the buffer goes in an iovec. */
static inline int kloom_import_buffer(int direction, void __user *buffer, size_t size,
				      struct iovec *vector, struct iov_iter *iter)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 4, 0)
	return import_single_range(direction, buffer, size, vector, iter);
#else
	size = min_t(size_t, size, MAX_RW_COUNT);
	if (!access_ok(buffer, size))
		return -EFAULT;
	iov_iter_ubuf(iter, direction, buffer, size);
	return 0;
#endif
}

/*
 * Whether a buffered read of the file can ask for a callback when a missing page arrives. No other
 * file may be given IOCB_WAITQ.
 */
static inline bool kloom_file_tells_of_pages(const struct file *file)
{
#ifdef FOP_BUFFER_RASYNC
	return file->f_op->fop_flags & FOP_BUFFER_RASYNC;
#else
	return file->f_mode & FMODE_BUF_RASYNC;
#endif
}

/* The number of the system call that the next user instruction would make, if it made any. */
static inline unsigned long kloom_next_syscall(const struct pt_regs *regs)
{
#ifdef CONFIG_X86_64
	return regs->ax;
#else
	return regs->regs[8];
#endif
}

#ifdef CONFIG_X86_64
#define KLOOM_CALL_INSTRUCTION 0x050f
#define KLOOM_CALL_INSTRUCTION_SIZE 2
#else
#define KLOOM_CALL_INSTRUCTION 0xd4000001
#define KLOOM_CALL_INSTRUCTION_SIZE 4
#endif

/* Whether a result is one of the -ERESTART* codes, which ask for a system call to be restarted. */
static __always_inline bool kloom_asks_for_restart(long result)
{
	return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

/*
 * Whether the thread is inside a system call, where task work sometimes runs too. The registers can
 * be ambiguous, and then the answer is yes.
 */
static inline bool kloom_regs_in_call(const struct pt_regs *regs)
{
#ifdef CONFIG_X86_64
	return (int)regs->orig_ax != -1 && -regs->ax == ENOSYS;
#else
	return in_syscall(regs) && regs->regs[0] == regs->orig_x0;
#endif
}

static inline bool kloom_has_used_io_uring(void)
{
#ifdef CONFIG_IO_URING
	return current->io_uring;
#else
	return false;
#endif
}

/*
 * Whether the program could tell if this thread ended, or went on to serve another pthread. When a
 * thread ends, Linux signals the children that asked to die with it, detaches from its tracees and
 * cancels its io_uring operations. Only the thread itself creates any of these, so no lock is
 * needed.
 */
static inline bool kloom_thread_would_be_missed(void)
{
	return !list_empty(&current->children) || !list_empty(&current->ptraced) ||
	       kloom_has_used_io_uring();
}

/*
 * Whether a tracer has state in this thread. Besides ptrace, a return uprobe keeps the real return
 * address there, and a uprobe that is being single-stepped keeps its progress there.
 */
static inline bool kloom_thread_is_traced(void)
{
#ifdef CONFIG_UPROBES
	if (unlikely(current->utask) &&
	    (current->utask->return_instances || current->utask->active_uprobe))
		return true;
#endif
	return current->ptrace;
}

/*
 * Guesses whether a system call waits for a lock, from the value that it expects in the futex. In
 * glibc and Rust a contended lock has the value 2 or 3, while other waits expect 0.
 */
static inline bool kloom_is_wait_for_lock(int nr, const unsigned long *arguments)
{
	return nr == __NR_futex && ((u32)arguments[2] | 1) == 3;
}

static inline bool kloom_is_waiting_for_lock(void)
{
	struct pt_regs *regs = task_pt_regs(current);
	unsigned long arguments[6];

	syscall_get_arguments(current, regs, arguments);
	return kloom_is_wait_for_lock(syscall_get_nr(current, regs), arguments);
}

/* A user shadow stack would have to be switched with the task, which a module cannot do. */
static inline bool kloom_has_shadow_stack(void)
{
#if defined(CONFIG_X86_USER_SHADOW_STACK)
	return current->thread.shstk.size;
#elif defined(CONFIG_ARM64_GCS)
	return current->thread.gcs_el0_mode;
#else
	return false;
#endif
}

#endif /* _KLOOM_COMPAT_H */
