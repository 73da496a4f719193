// SPDX-License-Identifier: MIT
/* Spawn, yield and kloom_self(). */
#include <string.h>

#include "class.h"
#include "end.h"
#include "gate.h"
#include "handle.h"
#include "local.h"
#include "slot.h"
#include "task.h"
#include "userlib/backend/backend.h"
#include "userlib/base/check.h"
#include "userlib/base/lock.h"

static const struct kloom_attr default_attr;

unsigned int kloom__default_tls_flags;

static bool attr_is_valid(const struct kloom_attr *attr)
{
	return !(attr->flags & ~(KLOOM_EAGER | KLOOM_BOUND | KLOOM__TLS_FLAGS)) &&
	       (attr->flags & KLOOM__TLS_FLAGS) != KLOOM__TLS_FLAGS &&
	       attr->stack_size <= KLOOM__STACK_MAX &&
	       (!attr->class_id || kloom__class_from(attr->class_id) >= 0) &&
	       kloom__all_zero(attr->reserved, sizeof(attr->reserved));
}

static inline unsigned int flags_of(const struct kloom_attr *attr)
{
	return attr->flags | (attr->flags & KLOOM__TLS_FLAGS ? 0 : kloom__default_tls_flags);
}

static inline void fill_in(struct kloom__task *task, bool joinable, const struct kloom_attr *attr,
			   unsigned int flags)
{
	const struct kloom__task *parent = kloom__current();

	task->own_class = attr->class_id ? kloom__class_from(attr->class_id) :
			  parent	 ? parent->own_class :
					   0;
	atomic_store_explicit(&task->class, task->own_class, memory_order_relaxed);
	task->loans = 0;
	task->read_lock = NULL;
	task->interruptible = KLOOM__CANCELLED | KLOOM__KILLED | KLOOM__FORKED;
	task->unlisted_reads = 0;
	task->shields = 0;
	task->binds = !!(attr->flags & KLOOM_BOUND);
	task->has_own_tls = !(flags & KLOOM_SHARED_TLS);
	task->is_pthread = task->ends_as_pthread = false;
	task->hooks = NULL;
	task->waits_on = NULL;
	task->name[0] = '\0';
	if (attr->name)
		strncat(task->name, attr->name, KLOOM_NAME_MAX);
	atomic_store_explicit(&task->references, 1 + joinable, memory_order_relaxed);
	atomic_store_explicit(&task->state,
			      (task->id & ~KLOOM__SLOT_MASK) | (joinable ? KLOOM__JOINABLE : 0),
			      memory_order_release);
}

/* Gives a record with a stack, and sets a thread aside if the task is to be bound. */
static __attribute__((noinline)) int assemble(struct kloom__task **task, unsigned int flags,
					      size_t stack_size)
{
	struct kloom__stack stack;
	int error = kloom__backend->get_stack(&stack, stack_size, !(flags & KLOOM_SHARED_TLS));

	if (error)
		return error;
	error = flags & KLOOM_BOUND ? kloom__backend->reserve_thread() : 0;
	if (error)
		goto put_stack;
	error = kloom__slot_get(task);
	if (error)
		goto unbind;
	(*task)->stack = stack;
	return 0;

unbind:
	if (flags & KLOOM_BOUND)
		kloom__backend->release_thread();
put_stack:
	kloom__backend->put_stack(&stack);
	return error;
}

/*
 * Reuses the record and stack of the task that ended last on this thread. That takes no lock, which
 * saves 5% of a shared task's spawn and join, and they are likely still in the CPU's cache.
 */
static inline struct kloom__task *recycle(unsigned int flags, size_t stack_size)
{
	struct kloom__task *task;

	if (flags & KLOOM_BOUND || !kloom__backend->take_ended)
		return NULL;
	task = kloom__backend->take_ended(stack_size, !(flags & KLOOM_SHARED_TLS));
	if (task)
		kloom__slot_renew(task);
	return task;
}

int kloom__task_new(struct kloom__task **made, bool joinable, const struct kloom_attr *attr,
		    kloom_fn fn, void *arg)
{
	struct kloom__task *task;
	unsigned int flags;

	if (!fn || (attr && !attr_is_valid(attr)))
		return -EINVAL;
	attr = attr ?: &default_attr;
	flags = flags_of(attr);
	task = recycle(flags, attr->stack_size);
	if (!task) {
		int error = assemble(made, flags, attr->stack_size);

		if (error)
			return error;
		task = *made;
	}
	task->fn = fn;
	task->value = arg;
	fill_in(task, joinable, attr, flags);
	*made = task;
	return 0;
}

static void discard(struct kloom__task *task)
{
	kloom__resources_free(task);
	if (task->binds)
		kloom__backend->release_thread();
	kloom__backend->put_stack(&task->stack);
	kloom__revoke(task, task->id);
	atomic_fetch_or(&task->state, KLOOM__ENDED);
	kloom__slot_put(task);
}

int kloom__task_inherit(struct kloom__task *task)
{
	const struct kloom__task *parent = kloom__current();

	if (!parent || !parent->hooks || !kloom__inherit_values(task, parent))
		return 0;
	discard(task);
	return -ENOMEM;
}

int kloom__task_start(struct kloom__task *task, const struct kloom_attr *attr, uintptr_t code)
{
	/* A plain thread has no executor to pass to the new task, so its KLOOM_EAGER is ignored. */
	unsigned int flags = attr ? flags_of(attr) & ~(kloom__current() ? 0 : KLOOM_EAGER) :
				    kloom__default_tls_flags;
	int error = kloom__backend->spawn(task, kloom__hash(code, 32), flags);

	if (error)
		discard(task);
	return error;
}

int kloom_spawn(kloom_task_t *handle, const struct kloom_attr *attr, kloom_fn fn, void *arg)
{
	struct kloom__task *task;
	int error;

	if (!kloom__runtime_enter())
		return -EPERM;
	error = kloom__task_new(&task, handle, attr, fn, arg) ?: kloom__task_inherit(task);
	if (!error) {
		if (handle)
			*handle = task->id;
		error = kloom__task_start(task, attr, (uintptr_t)fn);
	}
	kloom__runtime_leave();
	return error;
}

kloom_task_t kloom_self(void)
{
	const struct kloom__task *task = kloom__current();

	return task && !(kloom__flags(task) & KLOOM__FORKED) ? task->id : 0;
}

int kloom_yield(void)
{
	if (kloom__task_may_wait(kloom__current()) == -EPERM)
		return -EPERM;
	return (int)kloom__backend->yield();
}
