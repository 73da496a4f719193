/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_BIRTH_H
#define _KLOOM_BIRTH_H

#include "pthread/member.h"

/* The arguments of a clone or clone3 that makes a pthread. */
struct kloom_new_pthread {
	unsigned long sp, stack_size, thread_pointer;
	int __user *id_word, *exit_word;
};

/* These do not sleep. */
bool kloom_birth_may_be_asked(const struct kloom_process *process);
long kloom_birth_answer(struct kloom_member *member, const struct kloom_call *call);

long kloom_birth_begin(struct kloom_member *member, const struct kloom_new_pthread *child);
long kloom_birth_abort(struct kloom_member *member);
long kloom_birth_spawn(struct kloom_runtime *runtime, struct kloom_carrier *spawner,
		       struct kloom_ioc_spawn *spawn);

#endif /* _KLOOM_BIRTH_H */
