// SPDX-License-Identifier: MIT
/* Priority inheritance: lending a waiter's class to the holder of a lock. */
#include "gate.h"
#include "handle.h"
#include "loan.h"
#include "slot.h"
#include "wait.h"

static bool is_alive_as(const struct kloom__task *task, kloom_task_t id)
{
	return kloom__task_is(task, id, KLOOM__ENDED, 0);
}

/*
 * The lock counts as a loan even if the task already runs in that class, by a loan through another
 * lock.
 */
static void lend_to(struct kloom__task *task, kloom_task_t id, unsigned int class, bool *lent)
{
	bool boost = atomic_load_explicit(&task->needs_turn, memory_order_relaxed);
	struct kloom__task *caller = kloom__caller();
	bool raises;

	if (!boost && !kloom__classes_are_used())
		return;
	kloom__lock(&task->lock, caller);
	if (is_alive_as(task, id)) {
		if (!*lent && kloom__is_heavier(class, task->own_class)) {
			*lent = true;
			task->loans++;
		}
		raises = kloom__is_heavier(class, task->class);
		if (raises)
			task->class = class;
		if (raises || boost)
			kloom__backend->move_to_class(task, true);
	}
	kloom__unlock(&task->lock, caller);
}

struct kloom__task *kloom__lend(kloom_task_t holder, unsigned int class, bool *lent)
{
	struct kloom__task *task;

	if (!(holder & KLOOM__SLOT_MASK) || !kloom__runtime_enter())
		return NULL;
	task = kloom__task_find(holder);
	if (task && is_alive_as(task, holder))
		lend_to(task, holder, class, lent);
	else
		task = NULL;
	kloom__runtime_leave();
	return task;
}

/*
 * It stops at the first waiter that is as heavy as at_most. So if all are of one class, it looks at
 * one waiter.
 */
unsigned int kloom__heaviest_waiter(const struct kloom__list *waiters, unsigned int at_most)
{
	unsigned int heaviest = at_most;

	for (struct kloom__link *link = waiters->first; link;
	     link = kloom__list_next(waiters, link)) {
		unsigned int class =
			kloom__container(link, struct kloom__waiter, link)->wait->task->class;

		if (link == waiters->first || kloom__is_heavier(class, heaviest))
			heaviest = class;
		if (!kloom__is_heavier(at_most, heaviest))
			break;
	}
	return heaviest;
}

void kloom__repay(struct kloom__task *caller)
{
	kloom__lock(&caller->lock, caller);
	if (!--caller->loans && caller->class != caller->own_class) {
		caller->class = caller->own_class;
		kloom__backend->move_to_class(caller, false);
	}
	kloom__unlock(&caller->lock, caller);
}

static struct kloom__list *readers_near(const void *object)
{
	return &kloom__container(kloom__lock_of(object), struct kloom__padded_lock, lock)->readers;
}

void kloom__reader_add(const void *object, struct kloom__task *caller)
{
	if (caller->read_lock || kloom__is_plain(caller))
		return;
	caller->read_lock = object;
	caller->reader_has_loan = false;
	kloom__list_append(readers_near(object), &caller->reader_link);
}

void kloom__lend_to_readers(const void *object, unsigned int class)
{
	const struct kloom__list *readers = readers_near(object);

	for (struct kloom__link *link = readers->first; link;
	     link = kloom__list_next(readers, link)) {
		struct kloom__task *task = kloom__container(link, struct kloom__task, reader_link);

		if (task->read_lock == object && kloom__is_heavier(class, task->own_class))
			lend_to(task, task->id, class, &task->reader_has_loan);
	}
}

bool kloom__reader_remove(struct kloom__task *task)
{
	kloom__list_remove(&task->reader_link);
	task->read_lock = NULL;
	return task->reader_has_loan;
}

void kloom__reader_abandon(struct kloom__task *task)
{
	struct kloom__lock *lock = kloom__lock_of(task->read_lock);
	struct kloom__task *caller = kloom__caller();

	kloom__lock(lock, caller);
	kloom__reader_remove(task);
	kloom__unlock(lock, caller);
}
