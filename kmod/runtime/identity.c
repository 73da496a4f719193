// SPDX-License-Identifier: GPL-2.0-only
/* Giving a thread the thread pointer and the signal mask of the task that it is about to run. */
#include "runtime/identity.h"

static noinline void remember_home(struct kloom_carrier *carrier)
{
	carrier->home.thread_pointer = kloom_thread_pointer();
	carrier->home.key_rights = kloom_key_rights();
	carrier->home.blocked = current->blocked;
	kloom_carrier_note_creds(carrier);
}

static noinline void change_mask_and_keys(struct kloom_identity *identity)
{
	sigprocmask(SIG_SETMASK, &identity->blocked, NULL);
	kloom_set_key_rights(identity->key_rights);
}

static __always_inline void load_registers(struct kloom_identity *identity)
{
	kloom_set_thread_pointer(identity->thread_pointer);
	if (unlikely(current->blocked.sig[0] != identity->blocked.sig[0] ||
		     kloom_key_rights() != identity->key_rights))
		change_mask_and_keys(identity);
}

void __kloom_identity_load(struct kloom_carrier *carrier, struct kloom_identity *identity)
{
	/*
	 * The library's stub passes the carrier from task to task in this register. But a pthread
	 * may have changed threads inside a signal handler, so the stub's value may be stale.
	 */
	kloom_set_carrier_register((unsigned long)carrier->tell_at);
	if (unlikely(!identity)) {
		carrier->has_task_identity = false;
		load_registers(&carrier->home);
		return;
	}
	if (unlikely(!carrier->has_task_identity)) {
		carrier->has_task_identity = true;
		remember_home(carrier);
	}
	load_registers(identity);
	carrier->identity = identity;
	/* Pairs with the barrier in kloom_pthread_lock(). */
	xchg(&identity->loaded_on, current);
	if (unlikely(READ_ONCE(identity->needs_slow_path)))
		carrier->runtime->identity_ops->load(carrier);
}

/*
 * The owner of a task that is a pthread calls this before it frees the task. No carrier may have
 * the identity loaded.
 */
void kloom_identity_drop(struct kloom_runtime *runtime, struct kloom_task *task)
{
	struct kloom_identity *identity = task->identity;

	WRITE_ONCE(task->identity, NULL);
	runtime->identity_ops->end(identity);
	runtime->identity_ops->release(identity);
}
