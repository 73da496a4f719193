// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: locks default | shared | pthreads [starved]; or locks ticking
 * Waits and deadlocks for the tools to name, in tasks of that kind or in pthreads. A starved
 * program instead blocks in opening the file "fifo", with no right to make threads. None of them
 * ever ends.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "kloom.h"
#include "lib/check.h"
#include "lib/slow_page.h"

#define READERS 6

static bool makes_pthreads, makes_shared_tasks;
static pthread_t last_pthread;
static kloom_task_t last_task;

static struct kloom_mutex mutex, ring_mutex;
static struct kloom_rwlock written, read_by_many, ring_rwlock;
static struct kloom_sem no_permits;
static struct kloom_waitgroup unfinished;
static struct kloom_cond silent;

static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, inheriting;
static pthread_mutex_t ring_plain = PTHREAD_MUTEX_INITIALIZER, mains = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t ring_recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t posix_written = PTHREAD_RWLOCK_INITIALIZER;
static pthread_rwlock_t posix_read = PTHREAD_RWLOCK_INITIALIZER;
static pthread_rwlock_t ring_posix_rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t posix_no_permits;

static int idle[2];
static _Atomic int steps;

static void start(const char *name, void *(*fn)(void *arg), void *arg)
{
	if (makes_pthreads) {
		CHECK_OK(pthread_create(&last_pthread, NULL, fn, arg));
		CHECK_OK(pthread_setname_np(last_pthread, name));
	} else {
		CHECK_OK(kloom_spawn(&last_task, &(struct kloom_attr){ .name = name }, fn, arg));
	}
}

/* It waits in libc, so that a shared task keeps the thread that owns its pthread locks. */
static void await_steps(int count)
{
	while (steps < count)
		usleep(1000);
}

/* Returns once the task has taken its locks and counted a step. */
static void start_holder(const char *name, void *(*fn)(void *arg), void *arg)
{
	int before = steps;

	start(name, fn, arg);
	await_steps(before + 1);
}

/* The waits */

static void *hold_and_read(void *unused)
{
	kloom_mutex_enter(&mutex);
	CHECK_OK(kloom_rwlock_write(&written, KLOOM_NEVER));
	CHECK_OK(pthread_mutex_lock(&plain));
	CHECK_OK(pthread_rwlock_wrlock(&posix_written));
	CHECK_OK(pthread_rwlock_rdlock(&posix_read));
	if (!makes_pthreads)
		CHECK_OK(pthread_mutex_lock(&inheriting));
	steps++;
	CHECK_SYS(read(idle[0], &(char){ 0 }, 1));
	return unused;
}

static void *read_and_sleep(void *rwlock)
{
	CHECK_OK(kloom_rwlock_read(rwlock, KLOOM_NEVER));
	steps++;
	CHECK_OK(kloom_sleep_until(KLOOM_NEVER));
	return NULL;
}

#define WAITER(name, call)                    \
	static void *name(void *object)       \
	{                                     \
		FAIL("gave %d", (int)(call)); \
	}

WAITER(lock_mutex, kloom_mutex_lock(object, KLOOM_NEVER))
WAITER(read_rwlock, kloom_rwlock_read(object, KLOOM_NEVER))
WAITER(write_rwlock, kloom_rwlock_write(object, KLOOM_NEVER))
WAITER(acquire_sem, kloom_sem_acquire(object, KLOOM_NEVER))
WAITER(await_waitgroup, kloom_waitgroup_wait(object, KLOOM_NEVER))
WAITER(join_task, kloom_join(*(kloom_task_t *)object, NULL, KLOOM_NEVER))
WAITER(lock_pthread_mutex, pthread_mutex_lock(object))
WAITER(read_pthread_rwlock, pthread_rwlock_rdlock(object))
WAITER(write_pthread_rwlock, pthread_rwlock_wrlock(object))
WAITER(await_posix_sem, sem_wait(object))
WAITER(join_pthread, pthread_join(*(pthread_t *)object, NULL))
WAITER(await_futex, syscall(SYS_futex, object, FUTEX_WAIT_PRIVATE, 2, NULL))
WAITER(open_file, open(object, O_RDONLY))
WAITER(lock_file, flock(CHECK_SYS(open(object, O_RDONLY)), LOCK_EX))
WAITER(touch_page, *(volatile char *)object)

static void *await_cond(void *cond)
{
	struct kloom_mutex own = { 0 };

	kloom_mutex_enter(&own);
	FAIL("gave %d", kloom_cond_wait(cond, &own, KLOOM_NEVER));
}

static void *await_pthread_cond(void *unused)
{
	static pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;

	CHECK_OK(pthread_mutex_lock(&own));
	CHECK_OK(pthread_cond_wait(&cond, &own));
	return unused;
}

static void wait_in_libc(void)
{
	static uint32_t word[8] = { 2 };
	int faults;

	CHECK_SYS(sem_init(&posix_no_permits, false, 0));
	CHECK_SYS(mkfifo("fifo", 0600));
	CHECK_SYS(flock(CHECK_SYS(creat("locked", 0600)), LOCK_EX));
	start("on-pmutex", lock_pthread_mutex, &plain);
	start("on-prwlock-r", read_pthread_rwlock, &posix_written);
	start("on-prwlock-w", write_pthread_rwlock, &posix_written);
	start("on-preaders", write_pthread_rwlock, &posix_read);
	start("on-psem", await_posix_sem, &posix_no_permits);
	start("on-pcond", await_pthread_cond, NULL);
	start("on-futex", await_futex, word);
	start("on-open", open_file, "fifo");
	start("on-flock", lock_file, "locked");
	start("on-fault", touch_page, map_slow_page(&faults));
}

static void wait_in_kloom(void)
{
	for (int i = 0; i < READERS; i++)
		start_holder("reader", read_and_sleep, &read_by_many);
	CHECK_OK(kloom_waitgroup_add(&unfinished, 1));
	start("on-mutex", lock_mutex, &mutex);
	start("on-rwlock", read_rwlock, &written);
	start("on-readers", write_rwlock, &read_by_many);
	start("on-sem", acquire_sem, &no_permits);
	start("on-waitgroup", await_waitgroup, &unfinished);
	start("on-cond", await_cond, &silent);
	start("on-inheriting", lock_pthread_mutex, &inheriting);
}

/* The deadlocks */

/* A member of a ring takes one lock, and waits for the next member once all have theirs. */
struct link {
	const char *name;
	int (*take)(void *lock);
	void *lock;
	void *(*wait)(void *object);
	void *object;
};

static _Atomic bool ring_is_complete;

#define TAKER(name, call)           \
	static int name(void *lock) \
	{                           \
		return call;        \
	}

TAKER(take_mutex, kloom_mutex_lock(lock, KLOOM_NEVER))
TAKER(take_rwlock_to_read, kloom_rwlock_read(lock, KLOOM_NEVER))
TAKER(take_pthread_mutex, pthread_mutex_lock(lock))
TAKER(take_pthread_rwlock, pthread_rwlock_wrlock(lock))

static void *be_link(void *data)
{
	const struct link *link = data;

	/* A shared task that holds a pthread lock must keep its thread when it waits. */
	if (makes_shared_tasks)
		CHECK_OK(kloom_bind());
	if (link->take)
		CHECK_OK(link->take(link->lock));
	steps++;
	while (!ring_is_complete)
		usleep(1000);
	return link->wait(link->object);
}

static void start_ring(struct link *links)
{
	for (; links->name; links++)
		start_holder(links->name, be_link, links);
	ring_is_complete = true;
}

static void announce(void)
{
	puts("ready");
	fflush(stdout);
}

/* The first reader of the ring's rwlock is no part of the cycle. */
static void *plant_in_tasks(void *unused)
{
	static struct link ring[] = {
		{ "ring1", take_mutex, &ring_mutex, write_rwlock, &ring_rwlock },
		{ "ring2", take_rwlock_to_read, &ring_rwlock, lock_pthread_mutex, &ring_plain },
		{ "ring3", take_pthread_mutex, &ring_plain, read_pthread_rwlock,
		  &ring_posix_rwlock },
		{ "ring4", take_pthread_rwlock, &ring_posix_rwlock, lock_pthread_mutex,
		  &ring_recursive },
		{ "ring5", take_pthread_mutex, &ring_recursive, join_task, &last_task },
		{ "ring6", NULL, NULL, lock_mutex, &ring_mutex },
		{ 0 },
	};
	pthread_mutexattr_t attributes;

	CHECK_OK(pthread_mutexattr_init(&attributes));
	CHECK_OK(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT));
	CHECK_OK(pthread_mutex_init(&inheriting, &attributes));
	start_holder("holder", hold_and_read, NULL);
	wait_in_libc();
	wait_in_kloom();
	start_holder("bystander", read_and_sleep, &ring_rwlock);
	start_ring(ring);
	announce();
	return unused;
}

/* The main thread, which is no task, is a member of this ring. */
static void plant_in_pthreads(void)
{
	static struct link ring[] = {
		{ "ring1", take_pthread_mutex, &ring_plain, write_pthread_rwlock,
		  &ring_posix_rwlock },
		{ "ring2", take_pthread_rwlock, &ring_posix_rwlock, join_pthread, &last_pthread },
		{ "ring3", NULL, NULL, lock_pthread_mutex, &mains },
		{ 0 },
	};

	start_holder("holder", hold_and_read, NULL);
	wait_in_libc();
	CHECK_OK(pthread_mutex_lock(&mains));
	start_ring(ring);
	announce();
	lock_pthread_mutex(&ring_plain);
}

static void *tick(void *unused)
{
	while (!usleep(1000))
		continue;
	return unused;
}

static void *open_when_starved(void *name)
{
	await_steps(1);
	return open_file(name);
}

static void *starve(void *unused)
{
	for (int i = 0; i < 20; i++)
		start("on-open", open_when_starved, "fifo");
	CHECK_SYS(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0, 0 }));
	announce();
	steps++;
	return unused;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	bool is_starved = argc > 2 && !strcmp(argv[2], "starved");
	struct kloom_config config = { .executors = 1 };

	CHECK_SYS(pipe(idle));
	makes_shared_tasks = !strcmp(mode, "shared");
	config.flags = makes_shared_tasks ? KLOOM_SHARED_TLS : 0;
	if (makes_shared_tasks || !strcmp(mode, "default"))
		return kloom_run(&config, is_starved ? starve : plant_in_tasks, NULL, NULL);

	makes_pthreads = true;
	if (!strcmp(mode, "ticking")) {
		start("ticker", tick, NULL);
		announce();
	} else if (is_starved) {
		starve(NULL);
	} else {
		plant_in_pthreads();
	}
	pause();
}
