// SPDX-License-Identifier: GPL-2.0-only
/* A lock or a channel may be freed once its waiters are released, though they have yet to run. */
#include <malloc.h>

#include "lib/sync.h"
#include "lib/system.h"

#define WAITERS 3

/* One page, of which any use after discard() crashes. */
static union {
	struct kloom_cond cond;
	struct kloom_sem sem;
	struct kloom_waitgroup waitgroup;
} * object;

static kloom_task_t waiters[WAITERS];

static void start_waiters(kloom_fn fn, void *arg)
{
	for (int i = 0; i < WAITERS; i++)
		waiters[i] = spawn_eager(fn, arg);
}

static void discard(void)
{
	CHECK_SYS(mprotect(object, sizeof(*object), PROT_NONE));
}

/* The first waiter was cancelled before the others were released, and may not have run since. */
static void check_waiters_give(int result)
{
	CHECK_EQ(join(waiters[0]), -ECANCELED);
	for (int i = 1; i < WAITERS; i++)
		CHECK_EQ(join(waiters[i]), result);
}

static void *await_cond(void *unused)
{
	static struct kloom_mutex mutex;
	int error;

	(void)unused;
	CHECK_OK(kloom_mutex_lock(&mutex, KLOOM_NEVER));
	error = kloom_cond_wait(&object->cond, &mutex, KLOOM_NEVER);
	CHECK_OK(kloom_mutex_unlock(&mutex));
	return as_ptr(error);
}

TASK_TEST(condition_variable_after_its_broadcast, STEPWISE)
{
	object = shared_memory(sizeof(*object));
	start_waiters(await_cond, NULL);
	CHECK_OK(kloom_cancel(waiters[0]));
	CHECK_EQ(kloom_cond_broadcast(&object->cond), WAITERS - 1);
	discard();
	check_waiters_give(0);
}

static void *await_permit(void *unused)
{
	(void)unused;
	return as_ptr(kloom_sem_acquire(&object->sem, KLOOM_NEVER));
}

TASK_TEST(semaphore_after_its_last_release, STEPWISE)
{
	object = shared_memory(sizeof(*object));
	start_waiters(await_permit, NULL);
	CHECK_OK(kloom_cancel(waiters[0]));
	for (int i = 1; i < WAITERS; i++)
		CHECK_OK(kloom_sem_release(&object->sem));
	discard();
	check_waiters_give(0);
}

static void *await_zero(void *unused)
{
	(void)unused;
	return as_ptr(kloom_waitgroup_wait(&object->waitgroup, KLOOM_NEVER));
}

TASK_TEST(wait_group_after_its_last_done, STEPWISE)
{
	object = shared_memory(sizeof(*object));
	CHECK_OK(kloom_waitgroup_add(&object->waitgroup, 1));
	start_waiters(await_zero, NULL);
	CHECK_OK(kloom_cancel(waiters[0]));
	CHECK_OK(kloom_waitgroup_done(&object->waitgroup));
	discard();
	check_waiters_give(0);
}

/* So large that it is a mapping of its own, which free() unmaps. */
static struct kloom_chan *new_mapped_chan(void)
{
	CHECK(mallopt(M_MMAP_THRESHOLD, 64 << 10));
	return new_chan(1 << 20);
}

static void *await_item(void *chan)
{
	return as_ptr(kloom_chan_recv(chan, NULL, KLOOM_NEVER));
}

TASK_TEST(channel_after_its_close, STEPWISE)
{
	struct kloom_chan *chan = new_mapped_chan();

	start_waiters(await_item, chan);
	CHECK_OK(kloom_cancel(waiters[0]));
	CHECK_OK(kloom_chan_close(chan));
	kloom_chan_free(chan);
	check_waiters_give(-EPIPE);
}

static void *select_item(void *chan)
{
	struct kloom_case one = kloom_on_recv(chan, NULL);

	return as_ptr(kloom_select(&one, 1, KLOOM_NEVER) ?: one.result);
}

TASK_TEST(channel_after_its_last_send_to_a_select, STEPWISE)
{
	struct kloom_chan *chan = new_mapped_chan();

	start_waiters(select_item, chan);
	CHECK_OK(kloom_cancel(waiters[0]));
	for (int i = 1; i < WAITERS; i++)
		send_int(chan, i);
	kloom_chan_free(chan);
	check_waiters_give(0);
}

TEST_HARNESS_MAIN
