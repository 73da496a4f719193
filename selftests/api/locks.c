// SPDX-License-Identifier: GPL-2.0-only
/* Semaphores, read-write locks, wait groups and once. */
#include "lib/sync.h"
#include "lib/system.h"

static struct kloom_sem sem;

static void *acquire_and_mark(void *letter)
{
	int error = kloom_sem_acquire(&sem, KLOOM_NEVER);

	if (!error)
		mark(as_int(letter));
	return as_ptr(error);
}

TEST(a_semaphore_counts_its_permits)
{
	CHECK_EQ(kloom_sem_acquire(&sem, soon()), -ETIME);
	kloom_sem_init(&sem, 2);
	CHECK_OK(kloom_sem_release(&sem));
	for (int i = 0; i < 3; i++)
		CHECK_OK(kloom_sem_acquire(&sem, 0));
	CHECK_EQ(kloom_sem_acquire(&sem, 0), -ETIME);
}

TASK_TEST(permits_go_to_waiters_in_order_and_none_is_lost, ONE_COOPERATIVE)
{
	kloom_task_t tasks[3];

	for (int i = 0; i < 3; i++)
		tasks[i] = spawn_eager(acquire_and_mark, as_ptr('a' + i));
	CHECK_OK(kloom_cancel(tasks[1]));
	for (int i = 0; i < 2; i++) {
		CHECK_OK(kloom_sem_release(&sem));
		CHECK_EQ(kloom_sem_acquire(&sem, 0), -ETIME);
	}
	CHECK_OK(kloom_cancel(tasks[0]));
	CHECK_OK(join(tasks[0]));
	CHECK_EQ(join(tasks[1]), -ECANCELED);
	CHECK_OK(join(tasks[2]));
	CHECK_STREQ(trail, "ac");
}

static struct kloom_rwlock rwlock;

/* A capital letter writes. It is marked when the lock is taken, and a dot when it is let go. */
static void *hold(void *letter)
{
	int error = as_int(letter) < 'a' ? kloom_rwlock_write(&rwlock, KLOOM_NEVER) :
					   kloom_rwlock_read(&rwlock, KLOOM_NEVER);

	if (error)
		return as_ptr(error);
	mark(as_int(letter));
	kloom_yield();
	mark('.');
	return as_ptr(kloom_rwlock_unlock(&rwlock));
}

TASK_TEST(a_writer_and_all_the_readers_take_turns, ONE_COOPERATIVE)
{
	CHECK_OK(kloom_rwlock_read(&rwlock, 0));
	for (const char *letter = "AbBc"; *letter; letter++)
		spawn_eager(hold, as_ptr(*letter));
	CHECK_OK(kloom_rwlock_unlock(&rwlock));
	AWAIT(strlen(trail) == 8);
	CHECK_STREQ(trail, "A.bc..B.");
}

TASK_TEST(readers_go_ahead_when_the_writer_gives_up, ONE_COOPERATIVE)
{
	kloom_task_t writer, reader;

	CHECK_OK(kloom_rwlock_read(&rwlock, 0));
	writer = spawn_eager(hold, as_ptr('A'));
	reader = spawn_eager(hold, as_ptr('b'));
	CHECK_STREQ(trail, "");
	CHECK_OK(kloom_cancel(writer));
	CHECK_EQ(join(writer), -ECANCELED);
	CHECK_OK(join(reader));
}

TASK_TEST(nobody_passes_the_readers_that_a_killed_writer_held_up, ONE_COOPERATIVE)
{
	kloom_task_t writer, reader;

	CHECK_OK(kloom_rwlock_read(&rwlock, 0));
	writer = spawn_eager(hold, as_ptr('A'));
	reader = spawn_eager(hold, as_ptr('b'));
	kill_and_join(writer);
	CHECK_OK(kloom_rwlock_read(&rwlock, 0));
	nap();
	CHECK(strchr(trail, 'b'));
	CHECK_OK(join(reader));
}

static void *intrude(void *unused)
{
	CHECK_EQ(kloom_rwlock_unlock(&rwlock), -EPERM);
	CHECK_EQ(kloom_rwlock_read(&rwlock, soon()), -ETIME);
	CHECK_EQ(kloom_rwlock_write(&rwlock, 0), -ETIME);
	return unused;
}

static void check_write_lock_is_owned(void)
{
	CHECK_EQ(kloom_rwlock_unlock(&rwlock), -EPERM);
	CHECK_OK(kloom_rwlock_write(&rwlock, 0));
	CHECK_EQ(kloom_rwlock_write(&rwlock, KLOOM_NEVER), -EDEADLK);
	CHECK_EQ(kloom_rwlock_read(&rwlock, KLOOM_NEVER), -EDEADLK);
	join_thread(start_thread(intrude, NULL));
	CHECK_OK(kloom_rwlock_unlock(&rwlock));
}

TASK_TEST(a_task_owns_its_write_lock, DEFAULT_CONFIG)
{
	check_write_lock_is_owned();
}

TEST(a_thread_owns_its_write_lock)
{
	check_write_lock_is_owned();
}

static struct kloom_waitgroup waitgroup;

static void *work(void *unused)
{
	(void)unused;
	nap();
	finished++;
	return as_ptr(kloom_waitgroup_done(&waitgroup));
}

TASK_TEST(a_wait_group_waits_for_tasks_and_threads_again_and_again, TWO_EXECUTORS)
{
	for (int round = 1; round <= 3; round++) {
		CHECK_OK(kloom_waitgroup_wait(&waitgroup, 0));
		CHECK_EQ(kloom_waitgroup_done(&waitgroup), -EINVAL);
		CHECK_OK(kloom_waitgroup_add(&waitgroup, 10));
		CHECK_EQ(kloom_waitgroup_wait(&waitgroup, soon()), -ETIME);
		free(spawn_many(9, work));
		pthread_detach(start_thread(work, NULL));
		CHECK_OK(kloom_waitgroup_wait(&waitgroup, patience()));
		CHECK_EQ(finished, 10 * round);
	}
}

TASK_TEST(a_cancelled_task_can_still_give_things_back, ONE_COOPERATIVE)
{
	CHECK_OK(kloom_rwlock_write(&rwlock, 0));
	CHECK_OK(kloom_cancel(kloom_self()));
	CHECK_OK(kloom_sem_release(&sem));
	CHECK_OK(kloom_rwlock_unlock(&rwlock));
	CHECK_OK(kloom_waitgroup_add(&waitgroup, 1));
	CHECK_OK(kloom_waitgroup_done(&waitgroup));
}

static struct kloom_once once;

static int initialise(void *result)
{
	CHECK_EQ(kloom_once_call(&once, initialise, NULL, KLOOM_NEVER), -EDEADLK);
	nap();
	mark(result ? 'f' : 's');
	return as_int(result);
}

static void *call_once(void *result)
{
	return as_ptr(kloom_once_call(&once, initialise, result, KLOOM_NEVER));
}

TASK_TEST(once_runs_until_it_succeeds_and_the_others_wait, ONE_COOPERATIVE)
{
	kloom_task_t failing = spawn_eager(call_once, as_ptr(-EIO));
	kloom_task_t succeeding = spawn_eager(call_once, NULL);

	CHECK_EQ(kloom_once_call(&once, initialise, NULL, 0), -ETIME);
	CHECK_OK(call_once(as_ptr(-EIO)));
	CHECK_STREQ(trail, "fs");
	CHECK_EQ(join(failing), -EIO);
	CHECK_OK(join(succeeding));
	CHECK_OK(call_once(as_ptr(-EIO)));
}

static _Atomic pid_t users_thread;
static int pause_pipe[2];

/* Only if it is still preempted: it then has signals blocked, and has come out of a system call. */
static void pause_in_handler(int signal, siginfo_t *info, void *context)
{
	const ucontext_t *interrupted = context;
#ifdef __x86_64__
	long result = interrupted->uc_mcontext.gregs[REG_RAX];
#else
	long result = interrupted->uc_mcontext.regs[0];
#endif

	(void)signal, (void)info;
	if (result == -EINTR && sigismember(&interrupted->uc_sigmask, SIGUSR1))
		block_for_byte(as_ptr(pause_pipe[0]));
}

static bool pause_user(int count)
{
	if (started < count && users_thread && thread_state(users_thread) == 'S')
		CHECK_SYS(tgkill(getpid(), users_thread, SIGURG));
	return started == count;
}

static void use_each_lock(void)
{
	CHECK_OK(kloom_sem_acquire(&sem, 0));
	CHECK_OK(kloom_sem_release(&sem));
	CHECK_OK(kloom_rwlock_read(&rwlock, 0));
	CHECK_OK(kloom_rwlock_unlock(&rwlock));
	CHECK_OK(kloom_waitgroup_wait(&waitgroup, 0));
}

static void *use_each_lock_for_long(void *unused)
{
	CHECK_OK(kloom_bind());
	users_thread = gettid();
	while (!released)
		use_each_lock();
	return unused;
}

/* A preempted task takes no signal but SIGURG, whose handler keeps it from ever going on. */
static void *use_locks_beside_a_stuck_user(void *unused)
{
	kloom_task_t user = spawn(use_each_lock_for_long, NULL);

	for (int i = 1; i <= scaled(20); i++) {
		AWAIT(pause_user(i));
		use_each_lock();
		put_byte(pause_pipe[1], 0);
		AWAIT(finished == i);
		tick(2);
	}
	released = true;
	join(user);
	return unused;
}

TEST(a_preempted_user_holds_up_nobody_who_need_not_wait)
{
	struct sigaction action = { .sa_sigaction = pause_in_handler, .sa_flags = SA_SIGINFO };

	CHECK_SYS(pipe(pause_pipe));
	CHECK_SYS(sigaction(SIGURG, &action, NULL));
	kloom_sem_init(&sem, 2);
	run(CONFIG(ONE_EXECUTOR), use_locks_beside_a_stuck_user, NULL);
}

TEST_HARNESS_MAIN
