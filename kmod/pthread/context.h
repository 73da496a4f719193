/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All the registers that user code can see. They only ever come from a thread of the process, so
 * nothing is loaded that the process could not have had.
 */
#ifndef _KLOOM_CONTEXT_H
#define _KLOOM_CONTEXT_H

#include "call/call.h"

#ifdef CONFIG_X86_64
struct kloom_context {
	struct pt_regs regs;
	unsigned long thread_pointer, gs_base;
	u32 key_rights;
	struct fpstate *fpstate;
};
#else
struct kloom_context {
	struct user_pt_regs regs;
	unsigned long first_argument, thread_pointer, key_rights, fpmr;
	struct user_fpsimd_state fpsimd;
	void *sve; /* the thread's own buffer, if that is where its vectors were */
	unsigned int vector_lengths[ARM64_VEC_MAX];
};
#endif

int kloom_contexts_init(void);
void kloom_contexts_exit(void);

int kloom_context_init(struct kloom_context *context);
void kloom_context_destroy(struct kloom_context *context);

/* False once the thread has matrix registers, for which a context has no room. */
bool kloom_context_fits(void);

/* What clone would give a child of the calling thread. */
void kloom_context_inherit(struct kloom_context *context, unsigned long sp,
			   unsigned long thread_pointer);

/* Takes the thread's registers. A later load may leave the thread using the context's memory. */
void kloom_context_save(struct kloom_context *context);
void kloom_context_load(struct kloom_context *context);

/* After either of these, the thread has the registers and no longer needs the context. */
void kloom_context_keep(struct kloom_context *context);
void kloom_context_restore(struct kloom_context *context);

/* In the order of the architecture's struct user_regs_struct. */
void kloom_context_describe(const struct kloom_context *context, u64 *registers);

#endif /* _KLOOM_CONTEXT_H */
