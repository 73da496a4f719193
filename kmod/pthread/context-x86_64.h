/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The x86-64 part of context.c. The floating-point state is too large to copy at each switch, so
 * the thread is pointed at the context's own buffer, as KVM does for its virtual machines.
 */
#include <linux/instrumented.h>
#include <asm/fpu/api.h>

static struct kmem_cache *fpstates;
static unsigned int state_size;

/*
 * Has Linux save the floating-point registers in the thread's buffer, and reload them from there on
 * the return to user mode. The caller may then read, change or replace the buffer.
 */
static __always_inline struct fpu *flush_fpu(void)
{
	struct fpu *fpu = kloom_current_fpu();

	/* Once this flag is set, the registers stay in the buffer until the return to user mode. */
	if (!test_thread_flag(TIF_NEED_FPU_LOAD)) {
		kernel_fpu_begin_mask(0);
		kernel_fpu_end();
	}
	fpu->last_cpu = -1;
	return fpu;
}

/*
 * The size of the state depends on the CPU. Copying by words is as quick as memcpy() on hardware,
 * and much quicker in an emulator.
 */
static void copy_registers(struct fpstate *to, const struct fpstate *from)
{
	const void *source = &from->regs;
	size_t words = state_size / sizeof(u64);
	void *target = &to->regs;

	instrument_write(target, state_size);
	asm volatile("rep movsq" : "+D"(target), "+S"(source), "+c"(words) : : "memory");
}

static void copy_fpstate(struct fpstate *to, const struct fpstate *from)
{
	memcpy(to, from, offsetof(struct fpstate, regs));
	copy_registers(to, from);
}

/* The cache must allow user copies: sigreturn copies into a buffer, and ptrace out of it. */
int __init kloom_contexts_init(void)
{
	size_t start = offsetof(struct fpstate, regs);

	state_size = kloom_current_fpu()->__fpstate.size;
	fpstates = kmem_cache_create_usercopy("kloom_fpstate", start + state_size,
					      __alignof__(struct fpstate), SLAB_ACCOUNT, start,
					      state_size, NULL);
	return fpstates ? 0 : -ENOMEM;
}

void kloom_contexts_exit(void)
{
	kmem_cache_destroy(fpstates);
}

int kloom_context_init(struct kloom_context *context)
{
	context->fpstate = kmem_cache_alloc(fpstates, GFP_KERNEL);
	return context->fpstate ? 0 : -ENOMEM;
}

void kloom_context_destroy(struct kloom_context *context)
{
	if (context->fpstate)
		kmem_cache_free(fpstates, context->fpstate);
}

bool kloom_context_fits(void)
{
	const struct fpstate *fpstate = kloom_current_fpu()->fpstate;

	return !fpstate->is_valloc && fpstate->size == state_size;
}

/*
 * Without FSGSBASE only arch_prctl() can change the GS base. A pthread that makes that call keeps
 * its thread, so there is nothing to switch.
 */
static __always_inline unsigned long read_gs_base(void)
{
	unsigned long base = 0;

	if (cpu_feature_enabled(X86_FEATURE_FSGSBASE))
		rdmsrq(MSR_KERNEL_GS_BASE, base);
	return base;
}

static __always_inline void save_integers(struct kloom_context *context)
{
	context->regs = *current_pt_regs();
	context->regs.orig_ax = -1;
	context->thread_pointer = kloom_thread_pointer();
	context->gs_base = read_gs_base();
	context->key_rights = kloom_key_rights();
}

static __always_inline void load_integers(const struct kloom_context *context)
{
	*current_pt_regs() = context->regs;
	kloom_set_thread_pointer(context->thread_pointer);
	preempt_disable();
	if (unlikely(read_gs_base() != context->gs_base))
		wrmsrq(MSR_KERNEL_GS_BASE, context->gs_base);
	kloom_set_key_rights(context->key_rights);
	preempt_enable();
}

void kloom_context_inherit(struct kloom_context *context, unsigned long sp,
			   unsigned long thread_pointer)
{
	save_integers(context);
	context->regs.ax = 0;
	context->regs.sp = sp;
	context->thread_pointer = thread_pointer;
	copy_fpstate(context->fpstate, flush_fpu()->fpstate);
}

void kloom_context_save(struct kloom_context *context)
{
	struct fpu *fpu = flush_fpu();

	save_integers(context);
	if (likely(fpu->fpstate == context->fpstate))
		fpu->fpstate = &fpu->__fpstate;
	else
		copy_fpstate(context->fpstate, fpu->fpstate);
}

/* kloom_context_fits() must be true for the calling thread. */
void kloom_context_load(struct kloom_context *context)
{
	load_integers(context);
	flush_fpu()->fpstate = context->fpstate;
}

void kloom_context_keep(struct kloom_context *context)
{
	struct fpu *fpu = kloom_current_fpu();

	if (fpu->fpstate != context->fpstate)
		return;
	flush_fpu();
	copy_fpstate(&fpu->__fpstate, context->fpstate);
	fpu->fpstate = &fpu->__fpstate;
}

/*
 * The saved state has a header that says which registers it holds. So it can also be copied into
 * the larger buffer of a thread for which kloom_context_fits() is false.
 */
void kloom_context_restore(struct kloom_context *context)
{
	load_integers(context);
	copy_registers(flush_fpu()->fpstate, context->fpstate);
}

void kloom_context_describe(const struct kloom_context *context, u64 *registers)
{
	memcpy(registers, &context->regs, sizeof(context->regs));
}
