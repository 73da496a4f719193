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

static void pop_cleanup(struct kloom__resources *resources, bool run)
{
	struct kloom__cleanup cleanup = *resources->cleanups;

	free(resources->cleanups);
	resources->cleanups = cleanup.next;
	if (run)
		cleanup.fn(cleanup.arg);
}

static void release_value(const struct kloom__value *entry, bool destroy)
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
	release_value(&entry, destroy);
}

/*
 * The members of the task's groups end first, since they may use what a clean-up handler frees. The
 * groups are freed last, since a handler may still free them itself.
 */
static void dispose(struct kloom__hook *hook, struct kloom__task *task)
{
	struct kloom__resources *resources = kloom__container(hook, struct kloom__resources, hook);
	bool died = kloom__flags(task) & KLOOM__DIED;

	/* Push the hook again, since handlers and destructors find the resources through it. */
	kloom__hook_push(task, hook);
	if (resources->groups.first)
		resources->end_groups(&resources->groups, task, false);
	while (resources->cleanups || resources->values) {
		if (resources->cleanups)
			pop_cleanup(resources, !died);
		else
			remove_value(&resources->values, !died);
	}
	if (resources->groups.first)
		resources->end_groups(&resources->groups, task, true);
	task->hooks = hook->next;
	free(resources);
}

/* NULL if the task has none, or if task is NULL. */
static struct kloom__resources *resources_of(const struct kloom__task *task)
{
	struct kloom__hook *hook = task ? kloom__hook_find(task, dispose) : NULL;

	return hook ? kloom__container(hook, struct kloom__resources, hook) : NULL;
}

struct kloom__resources *kloom__resources(struct kloom__task *task)
{
	struct kloom__resources *resources = resources_of(task);

	if (resources)
		return resources;
	resources = kloom__alloc(sizeof(*resources));
	if (resources) {
		*resources = (struct kloom__resources){ .hook.run = dispose };
		kloom__hook_push(task, &resources->hook);
	}
	return resources;
}

int kloom__inherit_values(struct kloom__task *task, const struct kloom__task *parent)
{
	const struct kloom__resources *parents = resources_of(parent);
	struct kloom__value **end = NULL;

	for (const struct kloom__value *entry = parents ? parents->values : NULL; entry;
	     entry = entry->next) {
		struct kloom__resources *resources;
		struct kloom__value *copy;

		if (!(entry->key->flags & KLOOM_INHERIT))
			continue;
		resources = kloom__resources(task);
		copy = resources ? kloom__alloc(sizeof(*copy)) : NULL;
		if (!copy)
			return -ENOMEM;
		*copy = *entry;
		copy->next = NULL;
		if (copy->holders)
			atomic_fetch_add(copy->holders, 1);
		*(end ?: &resources->values) = copy;
		end = &copy->next;
	}
	return 0;
}

void kloom__resources_free(struct kloom__task *task)
{
	struct kloom__resources *resources = resources_of(task);

	while (resources && resources->values)
		remove_value(&resources->values, false);
	free(resources);
	task->hooks = NULL;
}

/* NULL outside a task, and in the child of a fork. */
static struct kloom__task *calling_task(void)
{
	struct kloom__task *task = kloom__current();

	return task && !kloom__is_forked(task) ? task : NULL;
}

/* Where the key's entry is linked in, or would be. */
static struct kloom__value **find(struct kloom__resources *resources, const struct kloom_local *key)
{
	struct kloom__value **place = &resources->values;

	while (*place && (*place)->key != key)
		place = &(*place)->next;
	return place;
}

/* The old value is released last, since its destructor may set values too. */
static int store(struct kloom__resources *resources, const struct kloom_local *key, void *value)
{
	struct kloom__value *entry = *find(resources, key), old = { 0 };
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
		*entry = (struct kloom__value){ .next = resources->values, .key = key };
		resources->values = entry;
	}
	entry->value = value;
	entry->holders = holders;
	if (old.holders)
		release_value(&old, true);
	return 0;
}

int kloom_local_set(const struct kloom_local *key, void *value)
{
	struct kloom__task *task = calling_task();
	struct kloom__resources *resources;
	struct kloom__value **place;

	if (!task)
		return -EPERM;
	if (!key || (key->flags & ~KLOOM_INHERIT) ||
	    !kloom__all_zero(key->reserved, sizeof(key->reserved)))
		return -EINVAL;
	resources = kloom__resources(task);
	if (!resources)
		return -ENOMEM;
	if (value)
		return store(resources, key, value);
	place = find(resources, key);
	if (*place)
		remove_value(place, key->flags & KLOOM_INHERIT);
	return 0;
}

void *kloom_local_get(const struct kloom_local *key)
{
	struct kloom__resources *resources = resources_of(calling_task());
	const struct kloom__value *entry = resources ? *find(resources, key) : NULL;

	return entry ? entry->value : NULL;
}

int kloom_cleanup_push(void (*fn)(void *arg), void *arg)
{
	struct kloom__task *task = calling_task();
	struct kloom__resources *resources;
	struct kloom__cleanup *cleanup;

	if (!task)
		return -EPERM;
	if (!fn)
		return -EINVAL;
	resources = kloom__resources(task);
	cleanup = resources ? kloom__alloc(sizeof(*cleanup)) : NULL;
	if (!cleanup)
		return -ENOMEM;
	*cleanup = (struct kloom__cleanup){ resources->cleanups, fn, arg };
	resources->cleanups = cleanup;
	return 0;
}

int kloom_cleanup_pop(bool run)
{
	const struct kloom__task *task = calling_task();
	struct kloom__resources *resources = resources_of(task);

	if (!task)
		return -EPERM;
	if (!resources || !resources->cleanups)
		return -ENOENT;
	pop_cleanup(resources, run);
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
