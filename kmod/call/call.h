/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A system call that the probe has intercepted, and access to the user registers of the thread that
 * made it.
 */
#ifndef _KLOOM_CALL_H
#define _KLOOM_CALL_H

#include "base/compat.h"

struct kloom_call {
	int nr;
	unsigned long args[6];

	/* These are zero, unless the call is being made a second time. */
	ktime_t deadline; /* the deadline that the call had the first time */
	s64 addend; /* is added to Linux's result: a count of woken waiters, or a clock's time */
	bool owns_fd; /* the first argument is a descriptor that was opened for this call alone */
};

/*
 * A function that serves a call returns either the call's result or one of these verdicts. They all
 * lie below the range of error numbers.
 */
enum kloom_verdict {
	KLOOM_MUST_WAIT = -4100, /* the call cannot finish yet */
	KLOOM_REAL, /* Linux is to make the call, with the arguments that it has now */
	KLOOM_RETRY, /* the call is to be made and intercepted again, with the same deadline */
	KLOOM_DONE, /* the thread's registers are already set, and nothing is left to do */
};

/* The ABI of x86-64 lets a function use this much below its stack pointer. */
#define KLOOM_RED_ZONE 128

#ifdef CONFIG_X86_64

static inline void kloom_regs_get_args(const struct pt_regs *regs, unsigned long *args)
{
	args[0] = regs->di;
	args[1] = regs->si;
	args[2] = regs->dx;
	args[3] = regs->r10;
	args[4] = regs->r8;
	args[5] = regs->r9;
}

static inline void kloom_regs_set_args(struct pt_regs *regs, const unsigned long *args)
{
	regs->di = args[0];
	regs->si = args[1];
	regs->dx = args[2];
	regs->r10 = args[3];
	regs->r8 = args[4];
	regs->r9 = args[5];
}

/*
 * Sets the number of the call that is under way. With -1, Linux neither makes a call nor restarts
 * one.
 */
static inline void kloom_regs_set_call(struct pt_regs *regs, int nr)
{
	regs->orig_ax = nr;
}

static inline void kloom_regs_set_result(struct pt_regs *regs, long result)
{
	regs->ax = result;
}

static inline void kloom_regs_set_next_call(struct pt_regs *regs, int nr)
{
	regs->ax = nr;
}

/*
 * Puts the program's arguments back after Linux has made the call with amended arguments.
 * after_call is the address that follows the system call instruction.
 */
static inline void kloom_regs_restore_args(struct pt_regs *regs, const unsigned long *args,
					   unsigned long after_call)
{
	kloom_regs_set_args(regs, args);
}

/*
 * A function takes its first arguments in the same registers as a system call, except for the
 * fourth.
 */
static inline void kloom_regs_set_function_args(struct pt_regs *regs, const unsigned long *args)
{
	kloom_regs_set_args(regs, args);
	regs->cx = args[3];
	regs->flags &= ~(X86_EFLAGS_DF | X86_EFLAGS_AC);
}

static inline void kloom_regs_restore(struct pt_regs *regs, const struct pt_regs *earlier)
{
	*regs = *earlier;
}

#else

static inline void kloom_regs_get_args(const struct pt_regs *regs, unsigned long *args)
{
	args[0] = regs->orig_x0;
	for (int i = 1; i < 6; i++)
		args[i] = regs->regs[i];
}

static inline void kloom_regs_set_args(struct pt_regs *regs, const unsigned long *args)
{
	regs->orig_x0 = args[0];
	for (int i = 0; i < 6; i++)
		regs->regs[i] = args[i];
}

static inline void kloom_regs_set_call(struct pt_regs *regs, int nr)
{
	regs->syscallno = nr;
}

static inline void kloom_regs_set_result(struct pt_regs *regs, long result)
{
	regs->regs[0] = result;
}

static inline void kloom_regs_set_next_call(struct pt_regs *regs, int nr)
{
	regs->regs[8] = nr;
}

/*
 * x0 holds the result and must keep it, unless Linux has already moved pc back for a restart. In
 * that case x0 has to hold the first argument again.
 */
static inline void kloom_regs_restore_args(struct pt_regs *regs, const unsigned long *args,
					   unsigned long after_call)
{
	unsigned long result = regs->regs[0];

	kloom_regs_set_args(regs, args);
	if (regs->pc == after_call)
		regs->regs[0] = result;
}

static inline void kloom_regs_set_function_args(struct pt_regs *regs, const unsigned long *args)
{
	kloom_regs_set_args(regs, args);
	regs->pstate &= ~PSR_BTYPE_MASK;
}

static inline void kloom_regs_restore(struct pt_regs *regs, const struct pt_regs *earlier)
{
	regs->user_regs = earlier->user_regs;
	forget_syscall(regs);
}

#endif

static inline void kloom_call_read(struct kloom_call *call, const struct pt_regs *regs, int nr)
{
	call->nr = nr;
	kloom_regs_get_args(regs, call->args);
	call->deadline = 0;
	call->addend = 0;
	call->owns_fd = false;
}

static inline void __user *kloom_call_pointer(const struct kloom_call *call, unsigned int index)
{
	return (void __user *)call->args[index];
}

/*
 * Has the thread make this call as soon as it is back in user mode. address is that of a system
 * call instruction.
 */
static inline void kloom_call_arrange(const struct kloom_call *call, unsigned long address)
{
	struct pt_regs *regs = current_pt_regs();

	kloom_regs_set_call(regs, -1);
	kloom_regs_set_args(regs, call->args);
	kloom_regs_set_next_call(regs, call->nr);
	instruction_pointer_set(regs, address);
}

/* Skips the current system call, and sends the thread into a user function that does not return. */
static inline void kloom_call_function(unsigned long address, const unsigned long *args)
{
	struct pt_regs *regs = current_pt_regs();

	kloom_regs_set_call(regs, -1);
	kloom_regs_set_function_args(regs, args);
	regs->sp = round_down(user_stack_pointer(regs) - KLOOM_RED_ZONE, 16);
	instruction_pointer_set(regs, address);
}

/*
 * Sends the thread back to its system call instruction. To Linux the call has then not begun, so a
 * signal handler may run first.
 */
static inline void kloom_call_rewind(const struct kloom_call *call)
{
	kloom_call_arrange(call,
			   instruction_pointer(current_pt_regs()) - KLOOM_CALL_INSTRUCTION_SIZE);
}

/*
 * Sets the call's result. Linux turns an -ERESTART* code into EINTR or a restart only while it
 * looks for signals, so for such a code the thread is made to look.
 */
static inline void kloom_call_return(const struct kloom_call *call, long result)
{
	struct pt_regs *regs = current_pt_regs();

	kloom_regs_set_result(regs, result);
	if (unlikely(result == -ERESTARTSYS || result == -ERESTARTNOHAND ||
		     result == -ERESTARTNOINTR)) {
		kloom_regs_set_call(regs, call->nr);
		set_thread_flag(TIF_SIGPENDING);
	}
}

/*
 * Points an argument at a copy of data. The copy goes on the user stack below the red zone, where a
 * signal frame would go.
 */
static inline int kloom_call_substitute(struct kloom_call *call, unsigned int index,
					const void *data, size_t size)
{
	unsigned long place =
		round_down(user_stack_pointer(current_pt_regs()) - KLOOM_RED_ZONE - size, 16);

	if (copy_to_user((void __user *)place, data, size))
		return -EFAULT;
	call->args[index] = place;
	return 0;
}

#endif /* _KLOOM_CALL_H */
