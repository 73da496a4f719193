// SPDX-License-Identifier: MIT
/*
 * A select first tries each case. If none is ready, it adds a waiter to each case's list, all for
 * one wait. It holds one lock at a time, so a case may turn ready between the two steps. Then the
 * select withdraws its waiters, and starts again.
 */
#include "chan.h"
#include "group.h"
#include "userlib/base/alloc.h"
#include "userlib/base/step.h"
#include "userlib/core/gate.h"
#include "userlib/core/handle.h"
#include "userlib/core/slot.h"

#define FEW_CASES 8
#define WITHDRAWN (-EAGAIN)
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL /* its fraction, in 64 bits */

struct select {
	struct kloom_case *cases;
	unsigned int count;
	struct kloom__task *caller;
	bool any_end, in_runtime;
	struct kloom__chan_waiter *waiters; /* one for each case */
	unsigned int *order; /* the indexes of the cases, from the most favoured down */
	struct pollfd *fds; /* one for each case that has a descriptor, in that order */
	unsigned int nr_fds;
};

struct kloom_case kloom_on_send(struct kloom_chan *chan, const void *item)
{
	return (struct kloom_case){ .kind = KLOOM_CASE_SEND, .chan = chan, .item = (void *)item };
}

struct kloom_case kloom_on_recv(struct kloom_chan *chan, void *item)
{
	return (struct kloom_case){ .kind = KLOOM_CASE_RECV, .chan = chan, .item = item };
}

struct kloom_case kloom_on_fd(int fd, short events)
{
	return (struct kloom_case){ .kind = KLOOM_CASE_FD, .fd = fd, .events = events };
}

struct kloom_case kloom_on_end(kloom_task_t task)
{
	return (struct kloom_case){ .kind = KLOOM_CASE_END, .task = task };
}

struct kloom_case kloom_on_closing(void)
{
	return (struct kloom_case){ .kind = KLOOM_CASE_CLOSING };
}

static bool on_chan(const struct kloom_case *one)
{
	return (one->kind == KLOOM_CASE_SEND || one->kind == KLOOM_CASE_RECV ||
		one->kind == KLOOM_CASE_CLOSING) &&
	       one->chan;
}

static bool on_fd(const struct kloom_case *one)
{
	return one->kind == KLOOM_CASE_FD && one->fd >= 0;
}

static bool on_end(const struct kloom_case *one)
{
	return one->kind == KLOOM_CASE_END && one->task;
}

/* Every bit of the result depends on every bit of @bits. */
static uint32_t scramble(uint64_t bits)
{
	bits *= GOLDEN_RATIO;
	bits ^= bits >> 32;
	bits *= GOLDEN_RATIO;
	bits ^= bits >> 32;
	return bits * GOLDEN_RATIO >> 32;
}

static unsigned int scale(uint32_t fraction, unsigned int limit)
{
	return (uint64_t)fraction * limit >> 32;
}

/*
 * Chooses the order in which the cases are tried. The first case advances by the golden ratio at
 * each select, so every case comes first in turn, whatever other selects the task makes in between.
 * The rest are shuffled, or a case would inherit the chances of the unready cases before it. The
 * task's id is mixed in, so that tasks which select only once do not all choose alike.
 */
static void draw_order(struct select *select)
{
	struct kloom__task *caller = select->caller;
	uint32_t phase = (caller->select_phase += GOLDEN_RATIO >> 32) + scramble(caller->id);
	unsigned int first = scale(phase, select->count), *order = select->order;

	order[0] = first;
	for (unsigned int place = 1; place < select->count; place++) {
		unsigned int other = 1 + scale(scramble((uint64_t)place << 32 | phase), place);

		if (other != place)
			order[place] = order[other];
		order[other] = place == first ? 0 : place;
	}
}

/* Gives 0 if the task has ended, -ETIME while it runs, or -ESRCH. */
static int end_result(const struct select *select, kloom_task_t id)
{
	const struct kloom__task *task = select->in_runtime ? kloom__task_find(id) : NULL;
	bool ended = task && (kloom__flags(task) & KLOOM__ENDED);

	if (!task || !kloom__task_joinable(task, id))
		return -ESRCH;
	return ended ? 0 : -ETIME;
}

static int take_end(const struct select *select, kloom_task_t id)
{
	int result = end_result(select, id);

	if (!result)
		kloom__after_end(kloom__task_find(id));
	return result;
}

/* Makes a case happen if it can now, and gives its result. Otherwise -ETIME. */
static int attempt(const struct select *select, const struct kloom_case *one)
{
	if (on_end(one))
		return take_end(select, one->task);
	if (!on_chan(one))
		return -ETIME;
	if (one->kind == KLOOM_CASE_SEND)
		return kloom_chan_send(one->chan, one->item, 0);
	return kloom_chan_recv(one->chan, one->item, 0);
}

static void list_fds(struct select *select)
{
	struct pollfd *fd = select->fds;

	for (unsigned int place = 0; place < select->count; place++) {
		const struct kloom_case *one = &select->cases[select->order[place]];

		if (!on_fd(one))
			continue;
		*fd = (struct pollfd){ .fd = one->fd, .events = one->events };
		fd++;
	}
}

static int choose_ready_fd(struct select *select)
{
	const struct pollfd *fd = select->fds;

	for (unsigned int place = 0; place < select->count; place++) {
		unsigned int index = select->order[place];

		if (!on_fd(&select->cases[index]))
			continue;
		if (fd->revents) {
			select->cases[index].result = (unsigned short)fd->revents;
			return index;
		}
		fd++;
	}
	return WITHDRAWN;
}

/* Polls the first @count descriptors. */
static int attempt_fds(struct select *select, unsigned int count)
{
	struct kloom__wait wait;
	int outcome;

	kloom__wait_init(&wait, select->caller);
	outcome = kloom__wait_block(&wait, select->fds, count, 0);
	return outcome == KLOOM__FDS_READY ? choose_ready_fd(select) : outcome;
}

/* Locks and gives the list in which a case waits. NULL if that kind of case has no list. */
static struct kloom__list *lock_list(const struct select *select, const struct kloom_case *one,
				     struct kloom__lock **lock)
{
	struct kloom__list *list;

	if (on_chan(one)) {
		*lock = kloom__lock_of(one->chan);
		list = kloom__chan_side(one->chan, one->kind == KLOOM_CASE_SEND);
	} else if (on_end(one)) {
		/*
		 * attempt_each() has found the record, and records are never unmapped during a run.
		 */
		struct kloom__task *task = kloom__task_find(one->task);

		*lock = &task->lock;
		list = &task->joiners;
	} else {
		return NULL;
	}
	kloom__lock(*lock, select->caller);
	return list;
}

static bool looks_ready(const struct select *select, const struct kloom_case *one)
{
	bool ready;

	if (!on_chan(one))
		return on_end(one) && end_result(select, one->task) != -ETIME;
	kloom__lock(kloom__lock_of(one->chan), select->caller);
	ready = kloom__chan_ready(one->chan, one->kind == KLOOM_CASE_SEND, NULL);
	kloom__unlock(kloom__lock_of(one->chan), select->caller);
	return ready;
}

/*
 * A poll costs a kernel entry. So descriptors are polled here only if a ready case comes after them
 * in the order. Otherwise the wait polls them.
 */
static int attempt_each(struct select *select)
{
	struct kloom__task *caller = select->caller;
	unsigned int fds_passed = 0, fds_polled = 0;
	uint32_t earlier;
	int chosen = -ETIME;

	/* A kill must not take effect in here, where there may be memory to free. */
	earlier = kloom__set_interruptible(caller, 0);
	for (unsigned int place = 0; place < select->count && chosen == -ETIME; place++) {
		struct kloom_case *one = &select->cases[select->order[place]];
		int result;

		fds_passed += on_fd(one);
		if (fds_passed > fds_polled && !looks_ready(select, one))
			continue;
		if (fds_passed > fds_polled)
			chosen = attempt_fds(select, fds_passed);
		fds_polled = fds_passed;
		result = chosen == -ETIME ? attempt(select, one) : -ETIME;
		if (result != -ETIME) {
			one->result = result;
			chosen = select->order[place];
		}
	}
	kloom__set_interruptible(caller, earlier);
	return chosen;
}

/* Adds the case's waiter to its list. False, with nothing added, if the case has turned ready. */
static bool enlist(struct select *select, unsigned int index, struct kloom__wait *wait)
{
	struct kloom__chan_waiter *self = &select->waiters[index];
	const struct kloom_case *one = &select->cases[index];
	struct kloom__lock *lock;
	struct kloom__list *list = lock_list(select, one, &lock);
	bool ready;

	if (!list)
		return true;
	if (on_chan(one))
		ready = kloom__chan_ready(one->chan, one->kind == KLOOM_CASE_SEND, wait);
	else
		ready = end_result(select, one->task) != -ETIME;
	if (!ready) {
		self->item = one->item;
		self->moved = false;
		kloom__happens_before(&self->waiter);
		kloom__waiter_add(list, &self->waiter, wait, index);
	}
	kloom__unlock(lock, select->caller);
	return !ready;
}

static void delist(struct select *select, unsigned int index)
{
	struct kloom__lock *lock;
	struct kloom__list *list = lock_list(select, &select->cases[index], &lock);

	if (!list)
		return;
	kloom__list_remove(&select->waiters[index].waiter.link);
	kloom__unlock(lock, select->caller);
}

static int await_any(struct select *select, int64_t deadline)
{
	struct kloom__task *caller = select->caller;
	unsigned int enlisted = 0;
	struct kloom__wait wait;
	struct kloom_case *one;
	int outcome;

	kloom__wait_init(&wait, caller);
	while (enlisted < select->count && enlist(select, select->order[enlisted], &wait))
		enlisted++;
	if (enlisted == select->count) {
		caller->waits_on = kloom__on(select->cases, KLOOM__ON_SELECT);
		outcome = kloom__wait_block(&wait, select->fds, select->nr_fds, deadline);
		caller->waits_on = NULL;
	} else {
		/*
		 * One of the waiters that were added may have been claimed already. Then that
		 * outcome stands.
		 */
		kloom__wait_set_outcome(&wait, WITHDRAWN);
		outcome = atomic_load(&wait.outcome);
	}
	while (enlisted)
		delist(select, select->order[--enlisted]);

	if (outcome == KLOOM__FDS_READY)
		return choose_ready_fd(select);
	if (outcome < 0)
		return outcome;
	one = &select->cases[outcome];
	kloom__happens_after(&select->waiters[outcome].waiter);
	if (on_end(one))
		one->result = take_end(select, one->task);
	else
		one->result = select->waiters[outcome].moved ? 0 : -EPIPE;
	return outcome;
}

static int choose(struct select *select, int64_t deadline)
{
	int chosen;

	draw_order(select);
	if (select->nr_fds)
		list_fds(select);
	chosen = attempt_each(select);
	if (chosen == -ETIME && (deadline > 0 || select->nr_fds))
		chosen = await_any(select, deadline);
	return chosen;
}

static int choose_with_room(struct select *select, int64_t deadline)
{
	struct kloom__chan_waiter waiters[FEW_CASES];
	unsigned int order[FEW_CASES];
	struct pollfd fds[FEW_CASES];
	void *room = NULL;
	int chosen;

	select->waiters = waiters;
	select->order = order;
	select->fds = fds;
	if (select->count > FEW_CASES) {
		room = kloom__alloc(select->count * (sizeof(*waiters) + sizeof(*order)) +
				    select->nr_fds * sizeof(*fds));
		if (!room)
			return -ENOMEM;
		select->waiters = room;
		select->order = (unsigned int *)(select->waiters + select->count);
		select->fds = (struct pollfd *)(select->order + select->count);
	}
	chosen = choose(select, deadline);
	free(room);
	return chosen;
}

static int check_case(const struct kloom_case *one, const struct kloom__task *caller)
{
	if (one->kind > KLOOM_CASE_CLOSING ||
	    !kloom__all_zero(one->reserved, sizeof(one->reserved)))
		return -EINVAL;
	if (on_chan(one) && one->kind == KLOOM_CASE_SEND && !one->item && one->chan->item_size)
		return -EINVAL;
	if (on_end(one) && one->task == caller->id)
		return -EDEADLK;
	return on_fd(one) && kloom__is_plain(caller) ? -EPERM : 0;
}

static int choose_in_time(struct select *select, int64_t deadline)
{
	int result = 0;

	for (unsigned int steps = 0; !result;) {
		select->in_runtime = select->any_end && kloom__runtime_enter();
		result = choose_with_room(select, deadline);
		if (select->in_runtime)
			kloom__runtime_leave();
		if (result != WITHDRAWN)
			break;
		result = kloom__overdue(&steps, 0, deadline) ? -ETIME :
							       kloom__may_wait(select->caller);
	}
	return result;
}

/*
 * The case that was chosen says that the group is closing. If another case is ready too, choose
 * that case.
 */
static int prefer_work(struct select *select, int closing)
{
	int chosen;

	select->cases[closing].result = 0;
	for (unsigned int i = 0; i < select->count; i++)
		if (select->cases[i].kind == KLOOM_CASE_CLOSING)
			select->cases[i].chan = NULL;
	chosen = choose_in_time(select, 0);
	return chosen == -ETIME ? closing : chosen;
}

int kloom_select(struct kloom_case *cases, size_t count, int64_t deadline)
{
	struct select select = { .cases = cases, .count = count, .caller = kloom__caller() };
	int result = kloom__may_wait(select.caller);

	if (result)
		return result;
	if (count > KLOOM_SELECT_MAX || (count && !cases))
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		if (cases[i].kind == KLOOM_CASE_CLOSING)
			cases[i].chan = kloom__closing_chan(select.caller);
		result = check_case(&cases[i], select.caller);
		if (result)
			return result;
		select.nr_fds += on_fd(&cases[i]);
		select.any_end |= on_end(&cases[i]);
	}

	result = choose_in_time(&select, deadline);
	if (result >= 0 && cases[result].kind == KLOOM_CASE_CLOSING)
		result = prefer_work(&select, result);
	return kloom__die_if_killed(result);
}
