// SPDX-License-Identifier: GPL-2.0-only
/* What follows from tasks sharing threads, and being preempted on them. */
/* quick: 6.1/1 6.12/2 */
#include "lib/system.h"
#include "lib/tasks.h"

TASK_TEST(unbind_gives_the_thread_back, ONE_COOPERATIVE)
{
	pid_t thread = real_thread();

	CHECK_OK(kloom_bind());
	CHECK_NE(join(spawn_eager(report_thread, NULL)), thread);
	kloom_unbind();
	CHECK_EQ(join(spawn_eager(report_thread, NULL)), thread);
}

static struct kloom_sem sem;
static struct kloom_rwlock rwlock;
static struct kloom_waitgroup waitgroup;
static _Atomic pid_t users_thread;
static int pause_pipe[2];

/*
 * Pauses the thread only if its task is still preempted. The interrupted code then has signals
 * blocked, and has just come out of a system call.
 */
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
	if (started < count && users_thread && thread_status(users_thread).state == 'S')
		CHECK_SYS(tgkill(getpid(), users_thread, SIGTRAP));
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
	users_thread = real_thread();
	while (!released)
		use_each_lock();
	return unused;
}

/*
 * A preempted task takes only the signals of faults. The handler of such a signal keeps the task
 * from going on.
 */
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
	CHECK_SYS(sigaction(SIGTRAP, &action, NULL));
	kloom_sem_init(&sem, 2);
	run(CONFIG(ONE_EXECUTOR), use_locks_beside_a_stuck_user, NULL);
}

TEST_HARNESS_MAIN
