/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A context holds all the registers that user code can see. Their values only ever come from a
 * thread of the same process, so nothing is loaded that the process could not have had anyway.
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
	void *sve; /* taken over from the thread, if the vectors were saved in SVE form */
	unsigned int vector_lengths[ARM64_VEC_MAX];
};
#endif

int kloom_contexts_init(void);
void kloom_contexts_exit(void);

int kloom_context_init(struct kloom_context *context);
void kloom_context_destroy(struct kloom_context *context);

/*
 * False once the calling thread has matrix registers (AMX, SME), for which a context has no room.
 */
bool kloom_context_fits(void);

/* Fills the context with the registers that clone would give to a child of the calling thread. */
void kloom_context_inherit(struct kloom_context *context, unsigned long sp,
			   unsigned long thread_pointer);

/*
 * Save copies the calling thread's registers to the context, and load does the reverse. After a
 * load the thread may go on using the context's memory, until the next save or keep.
 */
void kloom_context_save(struct kloom_context *context);
void kloom_context_load(struct kloom_context *context);

/*
 * Keep makes a thread that has loaded the context independent of the context's memory. Restore has
 * the effect of a load followed by a keep.
 */
void kloom_context_keep(struct kloom_context *context);
void kloom_context_restore(struct kloom_context *context);

/* Copies out the integer registers, in the order of the architecture's struct user_regs_struct. */
void kloom_context_describe(const struct kloom_context *context, u64 *registers);

#endif /* _KLOOM_CONTEXT_H */
