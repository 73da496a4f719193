// SPDX-License-Identifier: GPL-2.0-only
/* What holds for every wait on a channel, a lock or a group. */
/* quick: 6.1/1 6.12/2 debug/2 */
#include "lib/sync.h"

/* Each of these is held, empty or full, so that a wait on it lasts. */
static struct kloom_chan *empty, *full;
static struct kloom_mutex held, guard;
static struct kloom_cond cond;
static struct kloom_sem sem;
static struct kloom_rwlock written, being_read;
static struct kloom_waitgroup waitgroup;
static struct kloom_group *group;
static struct kloom_generator *generator;
static struct kloom_chan *gate;

static int pass_gate(void *unused)
{
	(void)unused;
	(void)kloom_chan_recv(gate, NULL, KLOOM_NEVER);
	return 0;
}

static int generate_late(struct kloom_generator *self, void *unused)
{
	(void)unused;
	pass_gate(NULL);
	return kloom_generator_yield(self, NULL);
}

static void obstruct(void)
{
	empty = new_chan(1);
	full = new_chan(1);
	gate = new_chan(0);
	send_int(full, 1);
	CHECK_OK(kloom_mutex_lock(&held, 0));
	CHECK_OK(kloom_rwlock_write(&written, 0));
	CHECK_OK(kloom_rwlock_read(&being_read, 0));
	CHECK_OK(kloom_waitgroup_add(&waitgroup, 1));
	group = new_group(GROUP(.limit = 1));
	add_member(group, pass_gate, NULL);
	CHECK_OK(kloom_generator_new(&generator, 0, NULL, generate_late, NULL));
}

static void release(void)
{
	send_int(empty, 1);
	recv_int(full);
	CHECK_OK(kloom_mutex_unlock(&held));
	CHECK_EQ(kloom_cond_broadcast(&cond), 0);
	CHECK_OK(kloom_sem_release(&sem));
	CHECK_OK(kloom_rwlock_unlock(&written));
	CHECK_OK(kloom_rwlock_unlock(&being_read));
	CHECK_OK(kloom_waitgroup_done(&waitgroup));
	CHECK_OK(kloom_chan_close(gate));
}

/*
 * Checks that all that release() gave is still there, and that no waiter has taken or changed it.
 */
static void check_all_is_free(void)
{
	CHECK_EQ(kloom_chan_count(empty), 1);
	CHECK_EQ(kloom_chan_count(full), 0);
	CHECK_OK(kloom_mutex_lock(&held, 0));
	CHECK_OK(kloom_mutex_lock(&guard, 0));
	CHECK_OK(kloom_sem_acquire(&sem, 0));
	CHECK_OK(kloom_rwlock_write(&written, 0));
	CHECK_OK(kloom_rwlock_read(&being_read, 0));
	CHECK_OK(kloom_waitgroup_wait(&waitgroup, 0));
	add_member(group, pass_gate, NULL);
	CHECK_OK(kloom_group_wait(group, patience()));
	CHECK_OK(kloom_generator_next(generator, NULL, patience()));
}

static int wait_for_signal(int64_t deadline)
{
	int error = kloom_mutex_lock(&guard, KLOOM_NEVER);

	if (error)
		return error;
	error = kloom_cond_wait(&cond, &guard, deadline);
	CHECK_OK(kloom_mutex_unlock(&guard));
	return error;
}

static int select_among_many(int64_t deadline)
{
	struct kloom_case cases[20] = { kloom_on_recv(empty, NULL), kloom_on_send(full, "int") };

	return kloom_select(cases, ARRAY_SIZE(cases), deadline);
}

#define WAITS 13

static int wait_number(int number, int64_t deadline)
{
	switch (number) {
	case 0:
		return kloom_chan_recv(empty, NULL, deadline);
	case 1:
		return kloom_chan_send(full, &number, deadline);
	case 2:
		return kloom_mutex_lock(&held, deadline);
	case 3:
		return wait_for_signal(deadline);
	case 4:
		return select_among_many(deadline);
	case 5:
		return kloom_sem_acquire(&sem, deadline);
	case 6:
		return kloom_rwlock_read(&written, deadline);
	case 7:
		return kloom_rwlock_write(&being_read, deadline);
	case 8:
		return kloom_waitgroup_wait(&waitgroup, deadline);
	case 9:
		return kloom_group_spawn(group, NULL, pass_gate, NULL, deadline);
	case 10:
		return kloom_group_wait(group, deadline);
	case 11:
		return kloom_group_wait_first(group, NULL, NULL, deadline);
	default:
		return kloom_generator_next(generator, NULL, deadline);
	}
}

static void expect_of_each(int error, int64_t (*deadline)(void))
{
	for (int i = 0; i < WAITS; i++) {
		int64_t when = deadline();
		int result;

		errno = EDOM;
		result = wait_number(i, when);
		if (result != error || errno != EDOM)
			FAIL("wait %d gave %d, with errno %d", i, result, errno);
		if (error == -ETIME)
			CHECK_GE(kloom_now(), when);
	}
}

static void *time_out(void *unused)
{
	expect_of_each(-ETIME, kloom_now);
	expect_of_each(-ETIME, soon);
	return unused;
}

TASK_TEST(a_deadline_ends_it_in_tasks_and_threads, DEFAULT_CONFIG)
{
	obstruct();
	join(spawn(time_out, NULL));
	join_thread(start_thread(time_out, NULL));
	release();
	check_all_is_free();
}

static void *wait_for_ever(void *number)
{
	return as_ptr(wait_number(as_int(number), KLOOM_NEVER));
}

static bool is_for_a_lock(int number)
{
	return number == 2 || number == 6 || number == 7;
}

static void *wait_until_cancelled(void *number)
{
	return as_ptr(wait_number(as_int(number),
				  is_for_a_lock(as_int(number)) ? patience() : KLOOM_NEVER));
}

static void interrupt_each(int (*interrupt)(kloom_task_t), bool release_first)
{
	kloom_fn wait = interrupt == kloom_kill ? wait_for_ever : wait_until_cancelled;
	kloom_task_t tasks[WAITS];

	obstruct();
	for (int i = 0; i < WAITS; i++)
		tasks[i] = spawn_eager(wait, as_ptr(i));
	for (int i = 0; i < WAITS; i++)
		CHECK_OK(interrupt(tasks[i]));
	if (release_first)
		release();
	for (int i = 0; i < WAITS; i++) {
		if (interrupt == kloom_kill)
			CHECK_EQ(kloom_join(tasks[i], NULL, patience()), -EOWNERDEAD);
		else
			CHECK_EQ(join(tasks[i]), -ECANCELED);
	}
	if (!release_first)
		release();
	check_all_is_free();
}

TASK_TEST(a_cancel_ends_it, STEPWISE)
{
	interrupt_each(kloom_cancel, false);
}

static void *lock_and_unlock(void *argument)
{
	int number = as_int(argument);

	CHECK_OK(wait_number(number, KLOOM_NEVER));
	CHECK(released);
	CHECK_EQ(kloom_sleep(0), -ECANCELED);
	if (number == 2)
		return as_ptr(kloom_mutex_unlock(&held));
	return as_ptr(kloom_rwlock_unlock(number == 6 ? &written : &being_read));
}

static void *lock_when_cancelled(void *number)
{
	CHECK_OK(kloom_cancel(kloom_self()));
	return lock_and_unlock(number);
}

TASK_TEST(no_cancel_ends_a_wait_for_a_lock_that_has_no_deadline, STEPWISE)
{
	kloom_task_t tasks[2 * WAITS];
	int count = 0;

	obstruct();
	for (int i = 0; i < WAITS; i++) {
		if (is_for_a_lock(i)) {
			tasks[count++] = spawn_eager(lock_and_unlock, as_ptr(i));
			tasks[count++] = spawn_eager(lock_when_cancelled, as_ptr(i));
		}
	}
	cancel_all(tasks, count);
	await_waiters();
	released = true;
	release();
	while (count--)
		CHECK_OK(join(tasks[count]));
	for (int i = 0; i < WAITS; i++)
		if (is_for_a_lock(i))
			CHECK_OK(join(spawn(lock_when_cancelled, as_ptr(i))));
	check_all_is_free();
}

TASK_TEST(a_killed_task_leaves_no_waiter, STEPWISE)
{
	interrupt_each(kloom_kill, false);
}

TASK_TEST(nothing_is_handed_to_a_task_that_is_about_to_die, STEPWISE)
{
	interrupt_each(kloom_kill, true);
}

static void *enter_cancelled(void *unused)
{
	CHECK_OK(kloom_cancel(kloom_self()));
	kloom_shield();
	time_out(NULL);
	kloom_unshield();
	return unused;
}

static void *enter_cancelled_when_ready(void *unused)
{
	CHECK_OK(kloom_cancel(kloom_self()));
	expect_of_each(-ECANCELED, patience);
	return unused;
}

TASK_TEST(a_cancel_beats_what_is_ready_but_not_a_shield, STEPWISE)
{
	obstruct();
	join(spawn(enter_cancelled, NULL));
	release();
	join(spawn(enter_cancelled_when_ready, NULL));
	check_all_is_free();
}

static void *die_on_entry(void *unused)
{
	(void)unused;
	CHECK_OK(kloom_mutex_lock(&guard, 0));
	CHECK_OK(kloom_kill(kloom_self()));
	return as_ptr(kloom_cond_wait(&cond, &guard, 0));
}

TASK_TEST(a_task_that_dies_entering_a_condition_wait_lets_go_of_the_mutex, STEPWISE)
{
	CHECK_EQ(kloom_join(spawn(die_on_entry, NULL), NULL, patience()), -EOWNERDEAD);
	CHECK_OK(kloom_mutex_lock(&guard, 0));
}

static void *receive_when_killed(void *fd)
{
	char byte;

	CHECK_OK(kloom_kill(kloom_self()));
	return as_ptr(kloom_recvfrom(as_int(fd), &byte, 1, NULL, KLOOM_NEVER));
}

TASK_TEST(a_killed_task_takes_nothing_that_is_ready, STEPWISE)
{
	int fds[2];

	unix_pair(fds);
	put_byte(fds[1], 'x');
	CHECK_EQ(kloom_join(spawn(receive_when_killed, as_ptr(fds[0])), NULL, patience()),
		 -EOWNERDEAD);
	CHECK_EQ(read_byte(fds[0], 0), 'x');
}

static atomic_int laps;

static void *use_locks_for_ever(void *unused)
{
	for (;; laps++) {
		CHECK_OK(kloom_waitgroup_wait(&waitgroup, 0));
		CHECK_EQ(kloom_sem_acquire(&sem, 0), -ETIME);
		CHECK_EQ(kloom_rwlock_write(&being_read, 0), -ETIME);
	}
	return unused;
}

TASK_TEST(a_kill_at_any_moment_leaves_the_locks_usable, TWO_EXECUTORS, .slice = 200 * USEC)
{
	CHECK_OK(kloom_rwlock_read(&being_read, 0));
	for (int i = 0; i < scaled(60); i++) {
		kloom_task_t first = spawn(use_locks_for_ever, NULL);
		kloom_task_t second = spawn(use_locks_for_ever, NULL);

		laps = 0;
		AWAIT(laps);
		kill_and_join(first);
		kill_and_join(second);
	}
}

static void expect_refusals(void)
{
	struct kloom_group *another;
	struct kloom_chan *chan;

	expect_of_each(-EPERM, patience);
	CHECK_EQ(kloom_chan_new(&chan, 1, 1), -EPERM);
	CHECK_EQ(kloom_chan_count(full), -EPERM);
	CHECK_EQ(kloom_chan_close(full), -EPERM);
	CHECK_EQ(kloom_mutex_unlock(&held), -EPERM);
	CHECK_EQ(kloom_cond_wait(&cond, &held, 0), -EPERM);
	CHECK_EQ(kloom_cond_signal(&cond), -EPERM);
	CHECK_EQ(kloom_sem_release(&sem), -EPERM);
	CHECK_EQ(kloom_rwlock_unlock(&written), -EPERM);
	CHECK_EQ(kloom_waitgroup_done(&waitgroup), -EPERM);
	CHECK_EQ(kloom_group_new(&another, NULL), -EPERM);
	CHECK_EQ(kloom_group_cancel(group), -EPERM);
	CHECK_EQ(kloom_group_free(group), -EPERM);
	CHECK_EQ(kloom_generator_free(generator), -EPERM);
	CHECK_EQ(kloom_cleanup_push(free, NULL), -EPERM);
}

TASK_TEST(the_child_of_a_fork_is_refused, DEFAULT_CONFIG)
{
	pid_t child;

	obstruct();
	child = fork_child();
	if (!child) {
		expect_refusals();
		_exit(0);
	}
	CHECK_EQ(wait_child(child), 0);
	release();
	check_all_is_free();
}

TEST_HARNESS_MAIN
