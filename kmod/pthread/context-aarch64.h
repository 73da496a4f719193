/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The arm64 part of context.c. A system call discards the upper parts of the SVE registers, but a
 * task that is preempted may be using them. The task's context then takes over the buffer in which
 * the thread has saved them.
 */
#include <asm/fpsimd.h>
#include <asm/neon.h>

/*
 * Has Linux save the floating-point registers in the thread struct, and reload them from there on
 * the return to user mode. The caller may then read and change the saved state.
 */
static struct thread_struct *flush_fpu(void)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 19, 0)
	kernel_neon_begin();
	current->thread.fpsimd_cpu = nr_cpu_ids;
	kernel_neon_end();
#else
	preempt_disable();
	kernel_neon_begin(NULL);
	current->thread.fpsimd_cpu = nr_cpu_ids;
	kernel_neon_end(NULL);
	preempt_enable();
#endif
	return &current->thread;
}

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 136)
static bool is_saved_as_sve(void)
{
	return test_thread_flag(TIF_SVE);
}

static void set_saved_as_sve(bool sve)
{
	update_thread_flag(TIF_SVE, sve);
}
#else
static bool is_saved_as_sve(void)
{
	return current->thread.fp_type == FP_STATE_SVE;
}

static void set_saved_as_sve(bool sve)
{
	update_thread_flag(TIF_SVE, sve);
	current->thread.fp_type = sve ? FP_STATE_SVE : FP_STATE_FPSIMD;
}
#endif

int __init kloom_contexts_init(void)
{
	return 0;
}

void kloom_contexts_exit(void)
{
}

int kloom_context_init(struct kloom_context *context)
{
	context->sve = NULL;
	return 0;
}

void kloom_context_destroy(struct kloom_context *context)
{
	kfree(context->sve);
}

bool kloom_context_fits(void)
{
	return !test_thread_flag(TIF_SME);
}

static void save_all_but_sve(struct kloom_context *context)
{
	const struct thread_struct *thread = flush_fpu();

	context->regs = current_pt_regs()->user_regs;
	context->first_argument = current_pt_regs()->orig_x0;
	context->thread_pointer = kloom_thread_pointer();
	context->fpsimd = thread->uw.fpsimd_state;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 9, 0)
	context->fpmr = thread->uw.fpmr;
#endif
	context->key_rights = kloom_key_rights();
}

void kloom_context_inherit(struct kloom_context *context, unsigned long sp,
			   unsigned long thread_pointer)
{
	save_all_but_sve(context);
	context->regs.regs[0] = 0;
	context->regs.sp = sp;
	context->thread_pointer = thread_pointer;
}

void kloom_context_save(struct kloom_context *context)
{
	struct thread_struct *thread = &current->thread;

	save_all_but_sve(context);
	if (is_saved_as_sve()) {
		set_saved_as_sve(false);
		swap(context->sve, thread->sve_state);
		memcpy(context->vector_lengths, thread->vl, sizeof(thread->vl));
	}
}

void kloom_context_load(struct kloom_context *context)
{
	struct thread_struct *thread = flush_fpu();
	/* The vector lengths decide the buffer's size, so the thread must have the same lengths. */
	bool has_sve =
		context->sve && !memcmp(context->vector_lengths, thread->vl, sizeof(thread->vl));

	current_pt_regs()->user_regs = context->regs;
	current_pt_regs()->orig_x0 = context->first_argument;
	forget_syscall(current_pt_regs());
	kloom_set_thread_pointer(context->thread_pointer);
	thread->uw.fpsimd_state = context->fpsimd;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 9, 0)
	thread->uw.fpmr = context->fpmr;
#endif
	kloom_set_key_rights(context->key_rights);
	if (has_sve)
		swap(context->sve, thread->sve_state);
	set_saved_as_sve(has_sve);
	kfree(context->sve);
	context->sve = NULL;
}

void kloom_context_keep(struct kloom_context *context)
{
}

void kloom_context_restore(struct kloom_context *context)
{
	kloom_context_load(context);
}

void kloom_context_describe(const struct kloom_context *context, u64 *registers)
{
	memcpy(registers, &context->regs, sizeof(context->regs));
}
