// SPDX-License-Identifier: MIT
/*
 * Groups. A member is a detached task whose last hook reports its end to the group.
 *
 * The locks of two groups are never held together. Loops over members drop the lock at each step,
 * so that a large group stalls nobody.
 */
#include "chan.h"
#include "group.h"
#include "userlib/base/alloc.h"
#include "userlib/core/cancel.h"
#include "userlib/core/gate.h"
#include "userlib/core/local.h"
#include "userlib/core/task.h"

/*
 * References are held by the owner, the timer task, each holder of a place, each waiter, and each
 * caller that is cancelling or closing the group.
 */
struct kloom_group {
	atomic_int references;
	unsigned int limit;
	unsigned int flags;
	int64_t deadline;
	kloom_task_t timer;
	struct kloom__task *owner;
	struct kloom__link owned; /* in the owner's list of groups */
	/* The group of which the owner is a member, and which it so keeps alive. */
	struct kloom_group *outer;
	/* The same as outer, or NULL if the owner was shielded when it made this group. */
	struct kloom_group *parent;
	struct kloom__link sibling; /* in the parent's list of children; under the parent's lock */
	/*
	 * These chain the groups that a caller has taken from their parents' lists, to close or to
	 * stop.
	 */
	struct kloom_group *next_to_close, *next_to_stop;

	struct kloom__lock lock;
	struct kloom__list members, cancelled;
	struct kloom__list children, closing_children;
	struct kloom__list await_place, await_all, await_first;
	/* How many count against the limit: members, and spawners about to make a member. */
	unsigned int places;
	int stopped; /* the error for which the group was cancelled, or 0 */
	int failure;
	bool killed;
	bool any_ended;
	int first_result;
	void *first_arg;

	atomic_bool closing; /* set under the lock */
	/* Carries no items; it is closed once closing is set, to wake selects. */
	struct kloom_chan closed;
};

struct member {
	struct kloom__last_hook last_hook;
	struct kloom_group *group;
	struct kloom__link link; /* in the group's list members or cancelled */
	kloom_task_t id;
	kloom_group_fn fn;
	void *arg;
	int result;
};

/* The group of which the caller is a member, or NULL. */
static struct kloom_group *group_of(const struct kloom__task *caller)
{
	struct kloom__last_hook *last_hook = kloom__last_hook_of(caller);

	return last_hook ? kloom__container(last_hook, struct member, last_hook)->group : NULL;
}

static void get(struct kloom_group *group)
{
	atomic_fetch_add(&group->references, 1);
}

/*
 * The last holder may have found the group through its parent, in an order that ThreadSanitizer did
 * not see. So the free is hidden from it.
 */
static void put(struct kloom_group *group)
{
	if (atomic_fetch_sub(&group->references, 1) > 1)
		return;
	kloom__unseen_begin();
	free(group);
	kloom__unseen_end();
}

/*
 * The functions from here to stop_one() need the group's lock. Some drop it meanwhile, and say so.
 */

static void note_failure(struct kloom_group *group, int failure)
{
	if (!group->failure)
		group->failure = failure;
}

static void mark_closing(struct kloom_group *group)
{
	kloom__happens_before(&group->closing);
	group->closing = true;
}

/*
 * Claims one waiter of the list, and gives false if there is none. Drops the lock meanwhile.
 *
 * If last is NULL, the waiter is woken now. A member that is ending passes last, to save a kernel
 * entry: the new waiter is left in *last, and the waiter that was there before is woken.
 */
static inline bool wake_one(struct kloom_group *group, struct kloom__list *list,
			    struct kloom__task *caller, kloom__wakee *last)
{
	const struct kloom__waiter *waiter = kloom__waiter_claim(list);
	kloom__wakee wakee;

	if (!waiter)
		return false;
	wakee = kloom__wakee_of(waiter);
	if (last) {
		kloom__wakee earlier = *last;

		*last = wakee;
		wakee = earlier;
	}
	if (wakee) {
		kloom__unlock(&group->lock, caller);
		kloom__wake(wakee);
		kloom__lock(&group->lock, caller);
	}
	return true;
}

/* Drops the lock meanwhile. */
static int wait_in(struct kloom_group *group, struct kloom__list *list, struct kloom__task *caller,
		   int64_t deadline)
{
	struct kloom__waiter waiter;

	return kloom__wait_in(list, &group->lock, &waiter, kloom__on(group, KLOOM__ON_GROUP),
			      caller, deadline);
}

/*
 * The place goes straight to the first spawner that waits, if there is any. Drops the lock
 * meanwhile.
 */
static void give_up_place(struct kloom_group *group, struct kloom__task *caller, kloom__wakee *last)
{
	if (wake_one(group, &group->await_place, caller, last))
		return;
	group->places--;
	while (!group->places && (wake_one(group, &group->await_all, caller, last) ||
				  wake_one(group, &group->await_first, caller, last)))
		;
}

/*
 * Cancels or kills each member in @from, and moves it to @to unless that is NULL. Drops the lock
 * meanwhile.
 */
static void interrupt_each(struct kloom_group *group, struct kloom__list *from,
			   struct kloom__list *to, uint32_t flag, struct kloom__task *caller)
{
	while (from->first) {
		struct member *member = kloom__container(from->first, struct member, link);
		kloom_task_t id = member->id;

		kloom__list_remove(&member->link);
		if (to)
			kloom__list_append(to, &member->link);
		kloom__unlock(&group->lock, caller);
		kloom__task_interrupt(id, flag);
		kloom__lock(&group->lock, caller);
	}
}

/*
 * Takes the first child off @from, and adds it to @to unless that is NULL. Gives the child with a
 * reference, or NULL.
 */
static struct kloom_group *take_child(struct kloom__list *from, struct kloom__list *to)
{
	struct kloom_group *child;

	if (!from->first)
		return NULL;
	child = kloom__container(from->first, struct kloom_group, sibling);
	kloom__list_remove(&child->sibling);
	if (to)
		kloom__list_append(to, &child->sibling);
	get(child);
	return child;
}

/*
 * Cancels one group, and adds its children to the chain of groups that have yet to be cancelled.
 * Drops the lock meanwhile.
 */
static void stop_one(struct kloom_group *group, int reason, struct kloom_group **chain,
		     struct kloom__task *caller)
{
	struct kloom_group *child;

	mark_closing(group);
	if (!group->stopped) {
		group->stopped = reason;
		/* If all the work is done, nothing has gone wrong. */
		if (group->places)
			note_failure(group, reason);
		/*
		 * Make an extra place. Each waiting spawner gets it in turn, finds the group
		 * stopped, and passes it on.
		 */
		group->places++;
		give_up_place(group, caller, NULL);
	}
	interrupt_each(group, &group->members, &group->cancelled, KLOOM__CANCELLED, caller);
	while ((child = take_child(&group->children, NULL) ?:
				take_child(&group->closing_children, NULL))) {
		child->next_to_stop = *chain;
		*chain = child;
	}
}

static void stop(struct kloom_group *group, int reason, struct kloom__task *caller)
{
	struct kloom_group *chain = NULL;

	get(group);
	while (group) {
		kloom__lock(&group->lock, caller);
		stop_one(group, reason, &chain, caller);
		kloom__unlock(&group->lock, caller);
		kloom_chan_close(&group->closed);
		put(group);
		reason = -ECANCELED;
		group = chain;
		if (group)
			chain = group->next_to_stop;
	}
}

static void start_closing(struct kloom_group *group, struct kloom__task *caller)
{
	struct kloom_group *child, *chain = NULL;

	get(group);
	while (group) {
		kloom__lock(&group->lock, caller);
		mark_closing(group);
		while ((child = take_child(&group->children, &group->closing_children))) {
			child->next_to_close = chain;
			chain = child;
		}
		kloom__unlock(&group->lock, caller);
		kloom_chan_close(&group->closed);
		put(group);
		group = chain;
		if (group)
			chain = group->next_to_close;
	}
}

bool kloom_closing(void)
{
	const struct kloom__task *task = kloom__current();
	const struct kloom_group *group = task ? group_of(task) : NULL;

	if (!group || !group->closing)
		return kloom_cancelled();
	kloom__happens_after(&group->closing);
	return true;
}

struct kloom_chan *kloom__closing_chan(const struct kloom__task *caller)
{
	struct kloom_group *group = group_of(caller);

	return group ? &group->closed : NULL;
}

static void *run_timer(void *arg)
{
	struct kloom_group *group = arg;

	if (!kloom_sleep_until(group->deadline))
		stop(group, -ETIME, kloom__current());
	put(group);
	return NULL;
}

static int start_timer(struct kloom_group *group)
{
	static const struct kloom_attr attr = { .name = "group deadline" };
	struct kloom__task *timer;
	int error;

	if (!group->deadline || group->deadline == KLOOM_NEVER)
		return 0;
	if (group->deadline <= kloom_now()) {
		group->stopped = -ETIME;
		return 0;
	}
	/* With kloom_spawn(), the timer would inherit the owner's values and keep them alive. */
	error = kloom__task_new(&timer, false, &attr, run_timer, group);
	if (error)
		return error;
	group->timer = timer->id;
	get(group);
	error = kloom__task_start(timer, &attr, (uintptr_t)run_timer);
	if (error)
		atomic_fetch_sub(&group->references, 1);
	return error;
}

static void attach(struct kloom_group *group, struct kloom_group *parent, struct kloom__task *owner)
{
	bool stopped, closing;

	group->parent = parent;
	kloom__lock(&parent->lock, owner);
	stopped = parent->stopped;
	closing = parent->closing;
	if (!stopped)
		kloom__list_append(closing ? &parent->closing_children : &parent->children,
				   &group->sibling);
	kloom__unlock(&parent->lock, owner);
	if (stopped)
		stop(group, -ECANCELED, owner);
	else if (closing)
		start_closing(group, owner);
}

static void *run_member(void *arg)
{
	struct member *member = arg;

	member->result = member->fn(member->arg);
	return NULL;
}

static kloom_task_t end_member(struct kloom__last_hook *last_hook, struct kloom__task *task)
{
	struct member *member = kloom__container(last_hook, struct member, last_hook);
	int result = kloom__flags(task) & KLOOM__DIED ? -EOWNERDEAD : member->result;
	struct kloom_group *group = member->group;
	struct kloom__task *caller = kloom__caller(); /* not the task, after its pthread_exit() */
	kloom__wakee last = 0;

	kloom__lock(&group->lock, caller);
	kloom__happens_before(group);
	kloom__list_remove(&member->link);
	if (result < 0)
		note_failure(group, result);
	if (!group->any_ended) {
		kloom__happens_before(&group->any_ended);
		group->any_ended = true;
		group->first_arg = member->arg;
		group->first_result = result;
	}
	/*
	 * Stop the group before giving up the place, so that no waiting spawner gets in after a
	 * failure.
	 */
	if (result < 0 && !(group->flags & KLOOM_KEEP_GOING) && !group->stopped) {
		kloom__unlock(&group->lock, caller);
		stop(group, -ECANCELED, caller);
		kloom__lock(&group->lock, caller);
	}
	while (wake_one(group, &group->await_first, caller, &last))
		;
	give_up_place(group, caller, &last);
	kloom__unlock(&group->lock, caller);
	put(group);
	free(member);
	if (!(last & KLOOM__WAKEE_FUTEX))
		return last;
	kloom__wake(last);
	return 0;
}

/* On success the caller has a place and a reference. */
static int take_place(struct kloom_group *group, struct kloom__task *caller, int64_t deadline)
{
	int error = 0;

	get(group);
	kloom__lock(&group->lock, caller);
	if (group->stopped || group->places < group->limit)
		group->places++;
	else
		error = wait_in(group, &group->await_place, caller, deadline);
	if (!error && group->stopped) {
		note_failure(group, group->stopped);
		give_up_place(group, caller, NULL);
		error = -ECANCELED;
	}
	kloom__unlock(&group->lock, caller);
	/* Only with a limit of 1 is each member sure to run after the end of the member before. */
	if (!error && group->limit == 1)
		kloom__happens_after(group);
	if (error)
		put(group);
	return kloom__die_if_killed(error);
}

static int start_member(struct kloom_group *group, struct member *member,
			const struct kloom_attr *attr, struct kloom__task *caller)
{
	struct kloom__task *task;
	int error = kloom__task_new(&task, false, attr, run_member, member);
	uint32_t missed = 0;

	if (error)
		return error;
	member->id = task->id;
	member->last_hook.run = end_member;
	kloom__hook_push(task, &member->last_hook.hook);
	error = kloom__task_inherit(task);
	if (error)
		return error;

	kloom__lock(&group->lock, caller);
	kloom__list_append(&group->members, &member->link);
	if (group->stopped || group->killed)
		missed = group->killed ? KLOOM__KILLED : KLOOM__CANCELLED;
	kloom__unlock(&group->lock, caller);
	if (missed)
		kloom__task_interrupt(member->id, missed);
	return kloom__task_start(task, attr, (uintptr_t)member->fn);
}

int kloom_group_spawn(struct kloom_group *group, const struct kloom_attr *attr, kloom_group_fn fn,
		      void *arg, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_wait(caller);
	struct member *member;

	if (error)
		return error;
	if (!group || !fn)
		return -EINVAL;
	error = take_place(group, caller, deadline);
	if (error)
		return error;

	member = kloom__alloc(sizeof(*member));
	if (member)
		*member = (struct member){ .group = group, .fn = fn, .arg = arg };
	error = member ? -EPERM : -ENOMEM;
	if (member && kloom__runtime_enter()) {
		error = start_member(group, member, attr, caller);
		kloom__runtime_leave();
	}
	if (!error)
		return 0;

	kloom__lock(&group->lock, caller);
	if (member)
		kloom__list_remove(&member->link);
	give_up_place(group, caller, NULL);
	kloom__unlock(&group->lock, caller);
	put(group);
	free(member);
	return error;
}

/*
 * Gives the wait's own error, and the group's in *failure. For a kill it gives -EOWNERDEAD, on
 * which the caller must act.
 */
static int await_all(struct kloom_group *group, int *failure, struct kloom__task *caller,
		     int64_t deadline)
{
	int error = 0;

	kloom__lock(&group->lock, caller);
	while (group->places && !error)
		error = wait_in(group, &group->await_all, caller, deadline);
	if (!error)
		kloom__happens_after(group);
	*failure = group->failure;
	kloom__unlock(&group->lock, caller);
	return error;
}

static int cancel_and_await(struct kloom_group *group, struct kloom__task *caller, int64_t deadline)
{
	uint32_t earlier;
	int error, failure;

	stop(group, -ECANCELED, caller);
	earlier = kloom__set_interruptible(caller, caller->interruptible & ~KLOOM__CANCELLED);
	error = await_all(group, &failure, caller, deadline);
	kloom__set_interruptible(caller, earlier);
	return error;
}

/*
 * Whether the caller is a member of the group, or of a group inside it. It would then wait for its
 * own end.
 */
static bool encloses(const struct kloom_group *group, const struct kloom__task *caller)
{
	const struct kloom_group *around = group_of(caller);

	while (around && around != group)
		around = around->outer;
	return around;
}

int kloom_group_wait(struct kloom_group *group, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_wait(caller), failure = 0;

	if (!group)
		return -EINVAL;
	if (!error && encloses(group, caller))
		return -EDEADLK;
	get(group);
	if (!error)
		error = await_all(group, &failure, caller, deadline);
	if (error == -ECANCELED && caller == group->owner &&
	    cancel_and_await(group, caller, deadline) == -EOWNERDEAD)
		error = -EOWNERDEAD;
	put(group);
	return error ? kloom__die_if_killed(error) : failure;
}

int kloom_group_drain(struct kloom_group *group, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_wait(caller), failure = 0;

	if (!group)
		return -EINVAL;
	if (error == -EPERM)
		return error;
	if (encloses(group, caller))
		return -EDEADLK;
	if (!kloom__runtime_enter())
		return -EPERM;
	get(group);
	if (!error) {
		start_closing(group, caller);
		error = await_all(group, &failure, caller, deadline);
	}
	stop(group, error == -ETIME ? error : -ECANCELED, caller);
	put(group);
	kloom__runtime_leave();
	return error ? kloom__die_if_killed(error) : failure;
}

int kloom_group_wait_first(struct kloom_group *group, void **arg, int *result, int64_t deadline)
{
	struct kloom__task *caller = kloom__caller();
	int error = kloom__may_wait(caller);

	if (!group)
		return -EINVAL;
	get(group);
	if (!error) {
		kloom__lock(&group->lock, caller);
		if (!group->any_ended && group->places)
			error = wait_in(group, &group->await_first, caller, deadline);
		if (!group->any_ended && !error)
			error = -ECHILD;
		kloom__unlock(&group->lock, caller);
	}
	if (error == -ECANCELED && caller == group->owner)
		stop(group, -ECANCELED, caller);
	if (!error)
		kloom__happens_after(&group->any_ended);
	if (!error && arg)
		*arg = group->first_arg;
	if (!error && result)
		*result = group->first_result;
	put(group);
	return kloom__die_if_killed(error);
}

int kloom_group_cancel(struct kloom_group *group)
{
	if (!group)
		return -EINVAL;
	if (!kloom__runtime_enter())
		return -EPERM;
	stop(group, -ECANCELED, kloom__caller());
	kloom__runtime_leave();
	return 0;
}

static void destroy(struct kloom_group *group, struct kloom__task *caller)
{
	kloom__die_if_killed(cancel_and_await(group, caller, KLOOM_NEVER));
	if (group->timer)
		kloom__task_interrupt(group->timer, KLOOM__CANCELLED);
	if (group->parent) {
		kloom__lock(&group->parent->lock, caller);
		kloom__list_remove(&group->sibling);
		kloom__unlock(&group->parent->lock, caller);
	}
	kloom__list_remove(&group->owned);
	put(group);
}

int kloom_group_free(struct kloom_group *group)
{
	struct kloom__task *caller = kloom__caller();

	if (!group)
		return 0;
	if (caller != group->owner || kloom__is_forked(caller))
		return -EPERM;
	destroy(group, caller);
	return 0;
}

/* A member that ignores a cancel would keep its killed owner from ending. */
static void kill_members(struct kloom_group *group, struct kloom__task *caller)
{
	kloom__lock(&group->lock, caller);
	group->killed = true;
	interrupt_each(group, &group->members, NULL, KLOOM__KILLED, caller);
	interrupt_each(group, &group->cancelled, NULL, KLOOM__KILLED, caller);
	kloom__unlock(&group->lock, caller);
}

static struct kloom_group *owned_group(struct kloom__link *link)
{
	return kloom__container(link, struct kloom_group, owned);
}

/* False if a kill ended the wait. */
static bool end_each(const struct kloom__list *owned, bool kill, struct kloom__task *caller)
{
	struct kloom__link *link;

	/*
	 * Cancel all groups before waiting for any, since one group's members may be waiting for
	 * another's.
	 */
	for (link = owned->first; link; link = kloom__list_next(owned, link)) {
		/* Kill first, or a member could see the cancel and run its clean-up. */
		if (kill)
			kill_members(owned_group(link), caller);
		stop(owned_group(link), -ECANCELED, caller);
	}
	for (link = owned->first; link; link = kloom__list_next(owned, link))
		if (cancel_and_await(owned_group(link), caller, KLOOM_NEVER))
			return false;
	return true;
}

/* Cancels the members, or kills them if their owner is killed, and waits until they have ended. */
static void end_groups(const struct kloom__list *owned, const struct kloom__task *owner,
		       bool and_free)
{
	struct kloom__task *caller = kloom__caller();
	bool killed = kloom__flags(owner) & KLOOM__KILLED;

	/*
	 * The owner is ending already. If it is killed during this wait, the kill is passed on to
	 * the members.
	 */
	if (!killed) {
		uint32_t earlier =
			kloom__set_interruptible(caller, caller->interruptible | KLOOM__KILLED);

		killed = !end_each(owned, false, caller);
		kloom__set_interruptible(caller, earlier);
	}
	if (killed)
		end_each(owned, true, caller);
	while (and_free && owned->first)
		destroy(owned_group(owned->first), caller);
}

int kloom_group_new(struct kloom_group **group, const struct kloom_group_config *config)
{
	static const struct kloom_group_config defaults;
	struct kloom__task *owner = kloom__current();
	struct kloom__resources *resources;
	struct kloom_group *made;
	int error;

	if (!owner || kloom__is_forked(owner))
		return -EPERM;
	if (!config)
		config = &defaults;
	if (!group || (config->flags & ~KLOOM_KEEP_GOING) ||
	    !kloom__all_zero(config->reserved, sizeof(config->reserved)))
		return -EINVAL;
	resources = kloom__resources(owner);
	made = resources ? kloom__alloc(sizeof(*made)) : NULL;
	if (!made)
		return -ENOMEM;

	*made = (struct kloom_group){
		.references = 1,
		.limit = config->limit ? config->limit : UINT_MAX,
		.flags = config->flags,
		.deadline = config->deadline,
		.owner = owner,
		.outer = group_of(owner),
	};
	error = start_timer(made);
	if (error) {
		free(made);
		return error;
	}
	resources->end_groups = end_groups;
	kloom__list_append(&resources->groups, &made->owned);
	if (made->outer && (owner->interruptible & KLOOM__CANCELLED))
		attach(made, made->outer, owner);
	*group = made;
	return 0;
}
