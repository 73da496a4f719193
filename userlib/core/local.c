// SPDX-License-Identifier: MIT
/* Task-local values, clean-up handlers and stack bounds. */
#include "end.h"
#include "local.h"
#include "userlib/base/alloc.h"
#include "userlib/base/check.h"
#include "userlib/base/race.h"

/* These are on the heap, since they are needed after the task's frames have gone. */
struct kloom__cleanup {
	struct kloom__cleanup *next;
	void (*fn)(void *arg);
	void *arg;
};

/* A task has an entry for a key only while the value is not NULL. */
struct kloom__value {
	struct kloom__value *next;
	const struct kloom_local *key;
	void *value;
	/* How many tasks have the value, if it is inherited and has a destructor. */
	atomic_uint *holders;
};

static void pop_cleanup(struct kloom__belongings *belongings, bool run)
{
	struct kloom__cleanup cleanup = *belongings->cleanups;

	free(belongings->cleanups);
	belongings->cleanups = cleanup.next;
	if (run)
		cleanup.fn(cleanup.arg);
}

static void let_go(const struct kloom__value *entry, bool destroy)
{
	if (entry->holders && !kloom__drop_reference(entry->holders))
		return;
	free(entry->holders);
	if (destroy && entry->key->destroy)
		entry->key->destroy(entry->value);
}

static void remove_value(struct kloom__value **place, bool destroy)
{
	struct kloom__value entry = **place;

	free(*place);
	*place = entry.next;
	let_go(&entry, destroy);
}

/*
 * The members of the task's groups end first, since they may use what a clean-up handler frees. The
 * groups are freed last, since a handler may still free them itself.
 */
static void dispose(struct kloom__hook *hook, struct kloom__task *task)
{
	struct kloom__belongings *belongings =
		kloom__container(hook, struct kloom__belongings, hook);
	bool died = kloom__flags(task) & KLOOM__DIED;

	/* Push the hook again, since handlers and destructors find the resources through it. */
	kloom__hook_push(task, hook);
	if (belongings->groups.first)
		belongings->end_groups(&belongings->groups, task, false);
	while (belongings->cleanups || belongings->values) {
		if (belongings->cleanups)
			pop_cleanup(belongings, !died);
		else
			remove_value(&belongings->values, !died);
	}
	if (belongings->groups.first)
		belongings->end_groups(&belongings->groups, task, true);
	task->hooks = hook->next;
	free(belongings);
}

/* NULL if the task has none, or if task is NULL. */
static struct kloom__belongings *belongings_of(const struct kloom__task *task)
{
	struct kloom__hook *hook = task ? kloom__hook_find(task, dispose) : NULL;

	return hook ? kloom__container(hook, struct kloom__belongings, hook) : NULL;
}

struct kloom__belongings *kloom__belongings(struct kloom__task *task)
{
	struct kloom__belongings *belongings = belongings_of(task);

	if (belongings)
		return belongings;
	belongings = kloom__alloc(sizeof(*belongings));
	if (belongings) {
		*belongings = (struct kloom__belongings){ .hook.run = dispose };
		kloom__hook_push(task, &belongings->hook);
	}
	return belongings;
}

int kloom__inherit_values(struct kloom__task *task, const struct kloom__task *parent)
{
	const struct kloom__belongings *estate = belongings_of(parent);
	struct kloom__value **end = NULL;

	for (const struct kloom__value *entry = estate ? estate->values : NULL; entry;
	     entry = entry->next) {
		struct kloom__belongings *belongings;
		struct kloom__value *copy;

		if (!(entry->key->flags & KLOOM_INHERIT))
			continue;
		belongings = kloom__belongings(task);
		copy = belongings ? kloom__alloc(sizeof(*copy)) : NULL;
		if (!copy)
			return -ENOMEM;
		*copy = *entry;
		copy->next = NULL;
		if (copy->holders)
			atomic_fetch_add(copy->holders, 1);
		*(end ?: &belongings->values) = copy;
		end = &copy->next;
	}
	return 0;
}

void kloom__disinherit(struct kloom__task *task)
{
	struct kloom__belongings *belongings = belongings_of(task);

	while (belongings && belongings->values)
		remove_value(&belongings->values, false);
	free(belongings);
	task->hooks = NULL;
}

/* NULL outside a task, and in the child of a fork. */
static struct kloom__task *calling_task(void)
{
	struct kloom__task *task = kloom__current();

	return task && !kloom__is_forked(task) ? task : NULL;
}

/* Where the key's entry is linked in, or would be. */
static struct kloom__value **find(struct kloom__belongings *belongings,
				  const struct kloom_local *key)
{
	struct kloom__value **place = &belongings->values;

	while (*place && (*place)->key != key)
		place = &(*place)->next;
	return place;
}

/* The old value is released last, since its destructor may set values too. */
static int store(struct kloom__belongings *belongings, const struct kloom_local *key, void *value)
{
	struct kloom__value *entry = *find(belongings, key), old = { 0 };
	atomic_uint *holders = NULL;

	if (entry && entry->value == value)
		return 0;
	if ((key->flags & KLOOM_INHERIT) && key->destroy) {
		holders = kloom__alloc(sizeof(*holders));
		if (!holders)
			return -ENOMEM;
		atomic_init(holders, 1);
	}
	if (entry) {
		old = *entry;
	} else {
		entry = kloom__alloc(sizeof(*entry));
		if (!entry) {
			free(holders);
			return -ENOMEM;
		}
		*entry = (struct kloom__value){ .next = belongings->values, .key = key };
		belongings->values = entry;
	}
	entry->value = value;
	entry->holders = holders;
	if (old.holders)
		let_go(&old, true);
	return 0;
}

int kloom_local_set(const struct kloom_local *key, void *value)
{
	struct kloom__task *task = calling_task();
	struct kloom__belongings *belongings;
	struct kloom__value **place;

	if (!task)
		return -EPERM;
	if (!key || (key->flags & ~KLOOM_INHERIT) ||
	    !kloom__all_zero(key->reserved, sizeof(key->reserved)))
		return -EINVAL;
	belongings = kloom__belongings(task);
	if (!belongings)
		return -ENOMEM;
	if (value)
		return store(belongings, key, value);
	place = find(belongings, key);
	if (*place)
		remove_value(place, key->flags & KLOOM_INHERIT);
	return 0;
}

void *kloom_local_get(const struct kloom_local *key)
{
	struct kloom__belongings *belongings = belongings_of(calling_task());
	const struct kloom__value *entry = belongings ? *find(belongings, key) : NULL;

	return entry ? entry->value : NULL;
}

int kloom_cleanup_push(void (*fn)(void *arg), void *arg)
{
	struct kloom__task *task = calling_task();
	struct kloom__belongings *belongings;
	struct kloom__cleanup *cleanup;

	if (!task)
		return -EPERM;
	if (!fn)
		return -EINVAL;
	belongings = kloom__belongings(task);
	cleanup = belongings ? kloom__alloc(sizeof(*cleanup)) : NULL;
	if (!cleanup)
		return -ENOMEM;
	*cleanup = (struct kloom__cleanup){ belongings->cleanups, fn, arg };
	belongings->cleanups = cleanup;
	return 0;
}

int kloom_cleanup_pop(bool run)
{
	const struct kloom__task *task = calling_task();
	struct kloom__belongings *belongings = belongings_of(task);

	if (!task)
		return -EPERM;
	if (!belongings || !belongings->cleanups)
		return -ENOENT;
	pop_cleanup(belongings, run);
	return 0;
}

int kloom_stack_bounds(void **low, size_t *size)
{
	const struct kloom__task *task = calling_task();

	if (!task)
		return -EPERM;
	if (!low || !size)
		return -EINVAL;
	*low = task->stack.top - task->stack.size;
	*size = (kloom__thread.stack_top ?: task->stack.top) - (char *)*low;
	return 0;
}
