// SPDX-License-Identifier: GPL-2.0-only
/*
 * A task's plain waits in libc hold no thread.
 * tasks: default
 */
#include <semaphore.h>

#include "lib/look.h"
#include "lib/system.h"
#include "lib/tasks.h"

#define FEW_THREADS ONE_EXECUTOR, .max_threads = 2
#define CROWD 60

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t semaphore;
static int fds[2];

static void *wait_in_libc(void *index)
{
	started++;
	if (as_int(index) % 5 == 0) {
		CHECK_OK(pthread_mutex_lock(&mutex));
		CHECK_OK(pthread_mutex_unlock(&mutex));
	} else if (as_int(index) % 5 == 1) {
		CHECK_SYS(sem_wait(&semaphore));
	} else if (as_int(index) % 5 == 2) {
		CHECK_EQ(poll(&(struct pollfd){ fds[0], POLLIN, 0 }, 1, -1), 1);
	} else if (as_int(index) % 5 == 3) {
		CHECK_EQ(recv(fds[0], &(char){ 0 }, 1, MSG_PEEK), 1);
	} else {
		while (!released)
			CHECK_SYS(usleep(20000 * slowdown()));
	}
	finished++;
	return NULL;
}

/* With so few threads, the case would hang if each wait held a thread. */
TASK_TEST(a_crowd_waits_on_two_threads_and_no_cancel_or_kill_reaches_it, FEW_THREADS)
{
	kloom_task_t *tasks;

	unix_pair(fds);
	CHECK_SYS(sem_init(&semaphore, false, 0));
	CHECK_OK(pthread_mutex_lock(&mutex));
	tasks = spawn_many(CROWD, wait_in_libc);
	AWAIT(started == CROWD);
	cancel_all(tasks, CROWD);
	CHECK_OK(kloom_kill(tasks[2]));
	CHECK_EQ(kloom_join(tasks[2], NULL, soon()), -ETIME);
	CHECK_EQ(finished, 0);

	released = true;
	CHECK_OK(pthread_mutex_unlock(&mutex));
	put_byte(fds[1], 'x');
	for (int i = 0; i < CROWD; i++)
		CHECK_SYS(sem_post(&semaphore));
	AWAIT(finished >= CROWD - 1);
}

static int look_at_pthread(kloom_task_t task, struct kloom_ioc_pthread *pthread)
{
	*pthread = (struct kloom_ioc_pthread){ .id = task };
	return ioctl(kloom__device, KLOOM_IOC_PTHREAD, pthread) ? -errno : 0;
}

static void *read_one_byte(void *unused)
{
	started = gettid();
	CHECK_EQ(read(fds[0], &(char){ 0 }, 1), 1);
	return unused;
}

TASK_TEST(the_module_names_the_call_in_which_a_task_waits, FEW_THREADS)
{
	struct kloom_ioc_pthread pthread;
	kloom_task_t task, shared;

	unix_pair(fds);
	task = spawn(read_one_byte, NULL);
	AWAIT(look_at(task).waits_for == KLOOM_FOR_CALL);
	CHECK_OK(look_at_pthread(task, &pthread));
	CHECK_EQ(pthread.tid, started);
	CHECK_EQ(pthread.call, SYS_read);
	CHECK_EQ(pthread.arguments[0], fds[0]);
	CHECK_OK(look_at_pthread(kloom_self(), &pthread));
	CHECK_EQ(pthread.call, -1);

	CHECK_OK(kloom_spawn(&shared, ATTR(.flags = KLOOM_SHARED_TLS), sleep_for_ever, NULL));
	CHECK_EQ(look_at_pthread(shared, &pthread), -ESRCH);
	CHECK_EQ(look_at_pthread(task + (1 << KLOOM_SLOT_BITS), &pthread), -ESRCH);
	CHECK_EQ(look_at_pthread(UINT64_MAX, &pthread), -ESRCH);
	CHECK_OK(kloom_cancel(shared));
	put_byte(fds[1], 'x');
	join(task);
	AWAIT(look_at_pthread(task, &pthread) == -ESRCH);
}

TASK_TEST(in_a_cooperative_runtime_they_block_the_executor, ONE_COOPERATIVE)
{
	kloom_task_t other = spawn(give_back, NULL);

	CHECK_SYS(usleep(5000));
	CHECK_EQ(finished, 0);
	join(other);
}

static _Atomic kloom_task_t latest_locker;

static void *lock_once(void *unused)
{
	latest_locker = kloom_self();
	started++;
	CHECK_OK(pthread_mutex_lock(&mutex));
	CHECK_OK(pthread_mutex_unlock(&mutex));
	return unused;
}

static void *unlock_after_all_have_begun(void *unused)
{
	CHECK_OK(pthread_mutex_lock(&mutex));
	released = true;
	AWAIT(started == 2 && look_at(latest_locker).state == KLOOM_STATE_BLOCKED);
	CHECK_OK(pthread_mutex_unlock(&mutex));
	return unused;
}

/* The task that is first in line can run only once the shared one has left the only thread. */
TASK_TEST(a_thread_does_not_wait_for_a_lock_behind_a_task_that_needs_it, ONE_EXECUTOR,
	  .max_threads = 1)
{
	pthread_t holder = start_thread(unlock_after_all_have_begun, NULL);
	kloom_task_t first;

	AWAIT(released);
	first = spawn_eager(lock_once, NULL);
	/* The spawn also returns if the new task is preempted on its way to the lock. */
	AWAIT(look_at(first).state == KLOOM_STATE_WAITING);
	join(spawn_with(ATTR(.flags = KLOOM_SHARED_TLS), lock_once, NULL));
	join(first);
	join_thread(holder);
}

static void *_Atomic seen_stack;

static void read_in_handler(int signal)
{
	stack_t stack;

	(void)signal;
	started++;
	get_byte(fds[0]);
	/* Without the binding, a preemption could move the task once more. */
	CHECK_OK(kloom_bind());
	CHECK_SYS(sigaltstack(NULL, &stack));
	seen_stack = stack.ss_sp;
}

static void *raise_and_compare(void *unused)
{
	stack_t stack;

	CHECK_OK(raise(SIGUSR1));
	CHECK_SYS(sigaltstack(NULL, &stack));
	CHECK_EQ(stack.ss_sp, seen_stack);
	return unused;
}

/* The binding keeps the thread on which the handler began. */
TASK_TEST(a_handler_that_changes_thread_leaves_the_signal_stack_alone, ONE_EXECUTOR)
{
	kloom_task_t task;

	unix_pair(fds);
	signal(SIGUSR1, read_in_handler);
	task = spawn_eager(raise_and_compare, NULL);
	AWAIT(started);
	CHECK_OK(kloom_bind());
	put_byte(fds[1], 'x');
	join(task);
}

static void *tell_real_id(void *unused)
{
	(void)unused;
	return as_ptr(thread_status(gettid()).state);
}

TASK_TEST(pthread_create_still_makes_a_thread, ONE_COOPERATIVE)
{
	CHECK_EQ(join_thread(start_thread(tell_real_id, NULL)), 'R');
}

TEST_HARNESS_MAIN
