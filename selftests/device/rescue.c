// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every thread is blocked, and the manager needs a lock whose holder is a task with no thread.
 * tasks: default
 */
#include <semaphore.h>

#include "lib/look.h"
#include "lib/system.h"
#include "lib/tasks.h"

#define BLOCKERS 12
#define LATE_BLOCKERS 5
#define GROUP 7

void *__libc_calloc(size_t count, size_t size);

static pthread_mutex_t allocator_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t manager;
static atomic_bool is_held, is_wanted;
static atomic_int blocked_carriers, blocked_rescuers;
static int fds[2];

/* pthread_create() calls this. Only the manager wants the lock, so a case decides who holds it. */
void *calloc(size_t count, size_t size)
{
	if (pthread_equal(pthread_self(), manager)) {
		if (pthread_mutex_trylock(&allocator_lock)) {
			is_wanted = true;
			CHECK_OK(pthread_mutex_lock(&allocator_lock));
		}
		CHECK_OK(pthread_mutex_unlock(&allocator_lock));
	}
	return __libc_calloc(count, size);
}

/* The manager begins a thread only when all the earlier ones have arrived, so this misses none. */
static int count_ordinary_carriers(void)
{
	int count = 0;

	for (const struct kloom__carrier *next = kloom__newest_carrier; next; next = next->older)
		count += next->tid && !next->rescues;
	return count;
}

static bool is_on_rescuer(void)
{
	const struct kloom__carrier *carrier;

	/* The task may change threads during the search, and the thread that it left may end. */
	while (!(carrier = kloom__carrier_find()))
		;
	return carrier->rescues;
}

/* The binding keeps a preemption from moving the task after it has counted its thread. */
static void *hold_thread(void *unused)
{
	(void)unused;
	CHECK_SYS(ioctl(kloom__device, KLOOM_IOC_BIND, 1));
	(*(is_on_rescuer() ? &blocked_rescuers : &blocked_carriers))++;
	return block_for_byte(as_ptr(fds[0]));
}

static void go_on_computing(void)
{
	count_to(1000);
}

static void sleep_in_libc(void)
{
	usleep(100);
}

struct holder {
	void (*pause)(void);
	void (*when_rescued)(void); /* runs while the lock is held, and so only on rescuers */
};

/* While it has the lock, the task waits only in libc, just as an allocator would. */
static void *hold_lock(void *data)
{
	const struct holder *holder = data;

	CHECK_OK(pthread_mutex_lock(&allocator_lock));
	is_held = true;
	while (!is_wanted || blocked_carriers < count_ordinary_carriers() || !is_on_rescuer())
		holder->pause();
	if (holder->when_rescued)
		holder->when_rescued();
	CHECK_OK(pthread_mutex_unlock(&allocator_lock));
	return NULL;
}

static void block_all_threads(const struct holder *holder)
{
	kloom_task_t task, blockers[BLOCKERS];

	task = spawn_with(ATTR(.flags = KLOOM_OWN_TLS), hold_lock, (void *)holder);
	AWAIT(is_held);
	for (int i = 0; i < BLOCKERS; i++)
		blockers[i] = spawn(hold_thread, NULL);
	join(task);
	for (int i = 0; i < BLOCKERS + LATE_BLOCKERS; i++)
		put_byte(fds[1], 'x');
	for (int i = 0; i < BLOCKERS; i++)
		CHECK_EQ(join(blockers[i]), 'x');
}

#define HOLDER(...) (&(const struct holder){ .pause = __VA_ARGS__ })

static void prepare(void)
{
	manager = pthread_self();
	unix_pair(fds);
}

#define RESCUE_TEST(name, ...) FIRST_TASK_OF(TEST(name), name, prepare(), __VA_ARGS__)

RESCUE_TEST(a_holder_that_was_preempted_gets_to_finish, ONE_EXECUTOR)
{
	block_all_threads(HOLDER(go_on_computing));
}

RESCUE_TEST(a_holder_that_waits_in_libc_gets_to_finish, TWO_EXECUTORS)
{
	block_all_threads(HOLDER(sleep_in_libc));
}

/* Here a carrier, and not the manager, is the first to ask for calls to be intercepted. */
RESCUE_TEST(so_it_does_in_a_runtime_of_shared_tasks, ONE_EXECUTOR, .flags = KLOOM_SHARED_TLS)
{
	block_all_threads(HOLDER(go_on_computing));
}

static void *manage(void *unused)
{
	prepare();
	return run(CONFIG(ONE_EXECUTOR), a_holder_that_was_preempted_gets_to_finish_task, unused);
}

TEST(any_pthread_may_be_the_manager)
{
	join_thread(start_thread(manage, NULL));
}

TEST(even_a_pthread_that_began_as_a_task_of_kloom_run)
{
	CHECK_EQ(system("build/kloom run build/selftests/rescue -t any_pthread_may_be_the_manager"
			" | grep -q '^ok 1 '"),
		 0);
}

static sem_t go;

static void *block_when_told(void *unused)
{
	CHECK_SYS(sem_wait(&go));
	return hold_thread(unused);
}

static void *end_when_told(void *unused)
{
	CHECK_SYS(sem_wait(&go));
	CHECK(is_on_rescuer());
	finished++;
	return unused;
}

static void tell_all(void)
{
	for (int i = 0; i < LATE_BLOCKERS; i++)
		CHECK_SYS(sem_post(&go));
}

static void let_others_block(void)
{
	tell_all();
	while (blocked_rescuers < LATE_BLOCKERS)
		sleep_in_libc();
}

static void let_others_end(void)
{
	tell_all();
	while (finished < LATE_BLOCKERS)
		sleep_in_libc();
}

static void run_beside(kloom_fn others, void (*when_rescued)(void))
{
	kloom_task_t *tasks;

	CHECK_SYS(sem_init(&go, false, 0));
	tasks = spawn_many(LATE_BLOCKERS, others);
	await_waiters();
	block_all_threads(HOLDER(sleep_in_libc, when_rescued));
	join_all(tasks, LATE_BLOCKERS);
}

RESCUE_TEST(other_tasks_may_block_their_rescuers, ONE_EXECUTOR)
{
	run_beside(block_when_told, let_others_block);
}

RESCUE_TEST(other_tasks_may_end_on_their_rescuers, ONE_EXECUTOR)
{
	run_beside(end_when_told, let_others_end);
}

static void *change_group_when_blocked(void *unused)
{
	pid_t threads[64];
	int count;

	AWAIT(released);
	CHECK_SYS(setgid(GROUP));
	count = list_threads(getpid(), threads, ARRAY_SIZE(threads));
	for (int i = 0; i < count; i++) {
		struct stat owner;

		/* A rescuer that is about to end is left as it is. It runs no task again. */
		AWAIT(stat(FORMAT("/proc/self/task/%d", threads[i]), &owner) ||
		      owner.st_gid == GROUP);
	}
	finished++;
	return unused;
}

static void await_change_of_group(void)
{
	let_others_block();
	released = true;
	while (!finished)
		sleep_in_libc();
	CHECK_EQ(getgid(), GROUP);
}

RESCUE_TEST(setgid_reaches_rescuers, ONE_EXECUTOR)
{
	pthread_t changer = start_thread(change_group_when_blocked, NULL);

	run_beside(block_when_told, await_change_of_group);
	join_thread(changer);
}

static void *avoid_rescuers(void *unused)
{
	while (!released) {
		CHECK(!is_on_rescuer());
		CHECK_OK(kloom_sleep(MSEC));
	}
	return unused;
}

static void check_thread_stays(void)
{
	pid_t thread = real_thread();

	for (int i = 0; i < 3; i++)
		sleep_in_libc();
	CHECK_EQ(real_thread(), thread);
	CHECK(is_on_rescuer());
}

/* With a child, the thread would be missed: its end could be the child's end too. */
static void have_child(void)
{
	pid_t child = fork_child();

	if (!child)
		_exit(0);
	check_thread_stays();
	CHECK_OK(wait_child(child));
}

static void bind_for_a_while(void)
{
	CHECK_SYS(ioctl(kloom__device, KLOOM_IOC_BIND, 1));
	check_thread_stays();
	CHECK_SYS(ioctl(kloom__device, KLOOM_IOC_BIND, 0));
	CHECK_OK(kloom_yield());
}

/* A preemption leaves the task its thread here, and the thread later gets the executor. */
static void compute_without_moving(void)
{
	kloom__thread.keeps_thread++;
	compute(3 * MSEC);
	kloom__thread.keeps_thread--;
	check_thread_stays();
}

static void run_beside_shared_task(void (*when_rescued)(void))
{
	kloom_task_t shared = spawn_with(ATTR(.flags = KLOOM_SHARED_TLS), avoid_rescuers, NULL);

	block_all_threads(HOLDER(go_on_computing, when_rescued));
	released = true;
	join(shared);
}

RESCUE_TEST(a_rescuer_runs_no_shared_task, ONE_EXECUTOR)
{
	run_beside_shared_task(compute_without_moving);
}

RESCUE_TEST(a_task_that_binds_keeps_its_rescuer, ONE_EXECUTOR)
{
	run_beside_shared_task(bind_for_a_while);
}

RESCUE_TEST(a_task_that_has_a_child_keeps_its_rescuer, ONE_EXECUTOR)
{
	run_beside_shared_task(have_child);
}

TEST_HARNESS_MAIN
