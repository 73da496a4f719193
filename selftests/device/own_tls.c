// SPDX-License-Identifier: GPL-2.0-only
/*
 * Thread-local storage, which a task has by default, and the end of the pthread that holds it.
 * tasks: default
 */
#include <dlfcn.h>
#include <locale.h>
#include <malloc.h>
#include <resolv.h>
#include <sys/wait.h>

#include "lib/system.h"
#include "lib/tasks.h"

#define TASKS 40
#define OWN ATTR(.flags = KLOOM_OWN_TLS)
#define SHARED ATTR(.flags = KLOOM_SHARED_TLS)

static __thread intptr_t initialised = 42, zeroed;
static atomic_int moves;

/* A thread that blocks shuffles the others. */
static void move_about(void)
{
	pid_t thread = real_thread();

	CHECK_OK(kloom_yield());
	/* Not usleep(), which sets errno if setgid() interrupts it. */
	clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ .tv_nsec = 50 * USEC }, NULL);
	CHECK_OK(kloom_sleep(50 * USEC));
	block_thread(50);
	join(spawn_eager(give_back, NULL));
	moves += real_thread() != thread;
}

static void *keep_state(void *index)
{
	pthread_t self = pthread_self();
	locale_t locale;

	CHECK_EQ(initialised, 42);
	CHECK_EQ(zeroed, 0);
	CHECK_EQ(errno, 0);
	locale = newlocale(LC_ALL_MASK, "C.UTF-8", NULL);
	CHECK_EQ(uselocale(locale), LC_GLOBAL_LOCALE);
	CHECK(!dlerror() && !_res.options);
	initialised = zeroed = as_int(index) + 1;
	for (int round = 0; round < 3 || moves < 20; round++) {
		errno = 1000 + (int)as_int(index);
		move_about();
		CHECK_EQ(errno, 1000 + as_int(index));
		CHECK_EQ(initialised, as_int(index) + 1);
		CHECK_EQ(zeroed, as_int(index) + 1);
		CHECK_EQ(pthread_self(), self);
		CHECK_EQ(uselocale(NULL), locale);
	}
	CHECK(!dlsym(RTLD_DEFAULT, "no_such_symbol"));
	if (as_int(index) % 4 == 0)
		res_init();
	return NULL;
}

TASK_TEST(storage_follows_the_task_and_is_fresh_for_the_next, TWO_EXECUTORS)
{
	for (int round = 0; round < 3; round++)
		join_all(spawn_many(TASKS, keep_state), TASKS);
}

/* The library has its calls caught by mapping a page that nobody may touch. */
static bool is_probed(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	bool found = false;
	char line[256];

	while (fgets(line, sizeof(line), maps))
		found |= strstr(line, " ---p ") && strstr(line, "/dev/kloom");
	fclose(maps);
	return found;
}

static void *add_one(void *unused)
{
	(void)unused;
	return as_ptr(++zeroed);
}

TASK_TEST(shared_tasks_have_their_threads, ONE_COOPERATIVE)
{
	CHECK_EQ(join(spawn_with(SHARED, add_one, NULL)), 1);
	CHECK_EQ(join(spawn(add_one, NULL)), 1);
	CHECK_EQ(join(spawn_with(SHARED, add_one, NULL)), 2);
	CHECK_EQ(join(spawn_with(ATTR(.flags = KLOOM_BOUND), add_one, NULL)), 1);
	CHECK_EQ(kloom_spawn(NULL, ATTR(.flags = KLOOM_OWN_TLS | KLOOM_SHARED_TLS), add_one, NULL),
		 -EINVAL);
	CHECK_EQ(zeroed, 0);
}

static void *override_default(void *unused)
{
	CHECK_EQ(join(spawn(add_one, NULL)), 1);
	CHECK_EQ(join(spawn(add_one, NULL)), 2);
	CHECK(!is_probed());
	CHECK_EQ(join(spawn_with(OWN, add_one, NULL)), 1);
	CHECK(is_probed());
	return unused;
}

TEST(calls_are_not_intercepted_until_a_task_has_its_own_storage)
{
	CHECK_EQ(kloom_run(CONFIG(.flags = KLOOM_OWN_TLS | KLOOM_SHARED_TLS), add_one, NULL, NULL),
		 -EINVAL);
	run(CONFIG(.executors = 1, .flags = KLOOM_COOPERATIVE | KLOOM_SHARED_TLS), override_default,
	    NULL);
	CHECK(!is_probed());
	await_module_unused();
}

static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t checking = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static void *meddle(void *unused)
{
	CHECK_EQ(pthread_mutex_trylock(&recursive), EBUSY);
	CHECK_EQ(pthread_mutex_unlock(&checking), EPERM);
	return unused;
}

TASK_TEST(a_mutex_knows_its_owner, TWO_EXECUTORS)
{
	CHECK_OK(pthread_mutex_lock(&recursive));
	CHECK_OK(pthread_mutex_lock(&checking));
	while (moves < 5) {
		move_about();
		join(spawn_eager(meddle, NULL));
		CHECK_OK(pthread_mutex_trylock(&recursive));
		CHECK_EQ(pthread_mutex_lock(&checking), EDEADLK);
	}
	CHECK_OK(pthread_mutex_unlock(&checking));
}

static pthread_key_t keys[50];
static int destroyed;

static void destroy_slowly(void *value)
{
	CHECK_OK(kloom_sleep(USEC));
	CHECK_EQ(zeroed, 5);
	destroyed++;
	if (as_int(value) > 1)
		pthread_setspecific(keys[0], as_ptr(as_int(value) - 1));
}

enum {
	RETURNS,
	EXITS,
	IS_KILLED
};

static void *set_keys(void *how)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		CHECK(!pthread_getspecific(keys[i]));
		CHECK_OK(pthread_setspecific(keys[i], as_ptr(i ? 1 : 100)));
	}
	zeroed = 5;
	if (as_int(how) == EXITS)
		pthread_exit(NULL);
	if (as_int(how) == IS_KILLED)
		CHECK_OK(kloom_kill(kloom_self()));
	CHECK_OK(kloom_yield());
	return NULL;
}

TASK_TEST(destructors_run_in_the_task_unless_it_is_killed, TWO_EXECUTORS)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		CHECK_OK(pthread_key_create(&keys[i], destroy_slowly));
	for (int round = 0; round < 6; round++) {
		destroyed = 0;
		CHECK_EQ(kloom_join(spawn(set_keys, as_ptr(round % 3)), NULL, patience()),
			 round % 3 == RETURNS ? 0 : -EOWNERDEAD);
		CHECK_EQ(destroyed, round % 3 == IS_KILLED ?
					    0 :
					    ARRAY_SIZE(keys) - 1 + PTHREAD_DESTRUCTOR_ITERATIONS);
	}
}

static void *detach_and_end(void *how)
{
	CHECK_OK(pthread_detach(pthread_self()));
	if (as_int(how) == IS_KILLED)
		CHECK_OK(kloom_kill(kloom_self()));
	CHECK_OK(kloom_yield());
	return NULL;
}

static void *kill_self(void *unused)
{
	CHECK_OK(kloom_kill(kloom_self()));
	CHECK_OK(kloom_yield());
	return unused;
}

/* glibc would keep a little of each, and setgid() would walk its list into a stack that is in use. */
TASK_TEST(glibc_forgets_a_task_however_it_ends, TWO_EXECUTORS)
{
	size_t before = mallinfo2().uordblks;

	for (int i = 0; i < 200; i++) {
		join(spawn(detach_and_end, as_ptr(RETURNS)));
		CHECK_EQ(kloom_join(spawn(detach_and_end, as_ptr(IS_KILLED)), NULL, patience()),
			 -EOWNERDEAD);
		CHECK_EQ(kloom_join(spawn(kill_self, NULL), NULL, patience()), -EOWNERDEAD);
	}
	CHECK_SYS(setgid(7));
	CHECK_LT(mallinfo2().uordblks, before + 200 * 200);
}

static void *plugin;
static struct kloom_sem loaded;
static int objects_destroyed[TASKS];

static void *use_plugin(void *index)
{
	int *(*dynamic_local)(void);
	int *(*static_local)(void);
	void (*count_destruction)(int *destroyed);

	CHECK_OK(kloom_sem_acquire(&loaded, patience()));
	dynamic_local = dlsym(plugin, "dynamic_local");
	static_local = dlsym(plugin, "static_local");
	count_destruction = dlsym(plugin, "count_destruction");
	CHECK_EQ(*static_local(), 9);
	CHECK_EQ(*dynamic_local(), 7);
	*dynamic_local() = *static_local() = 100 + (int)as_int(index);
	count_destruction(&objects_destroyed[as_int(index)]);
	move_about();
	CHECK_EQ(*dynamic_local(), 100 + as_int(index));
	CHECK_EQ(*static_local(), 100 + as_int(index));
	return NULL;
}

TASK_TEST(a_library_that_is_loaded_later_gets_storage, TWO_EXECUTORS)
{
	for (int round = 1; round <= 3; round++) {
		kloom_task_t *tasks = spawn_many(TASKS, use_plugin);

		plugin = dlopen("build/selftests/plugins/locals.so", RTLD_NOW);
		CHECK(plugin);
		for (int i = 0; i < TASKS; i++)
			CHECK_OK(kloom_sem_release(&loaded));
		join_all(tasks, TASKS);
		for (int i = 0; i < TASKS; i++)
			CHECK_EQ(objects_destroyed[i], round);
	}
}

static void *wait_with_memory(void *unused)
{
	void *volatile cached = malloc(1000);

	free(cached);
	CHECK_OK(kloom_sem_acquire(&loaded, patience()));
	return unused;
}

TASK_TEST(waiting_takes_no_thread_and_the_memory_comes_back, TWO_EXECUTORS)
{
	int count = scaled(1000) + 100;
	size_t before = mallinfo2().uordblks;
	kloom_task_t *tasks = spawn_many(count, wait_with_memory);

	AWAIT(mallinfo2().uordblks > before + count * (size_t)1000);
	AWAIT(count_threads() <= 16);
	for (int i = 0; i < count; i++)
		CHECK_OK(kloom_sem_release(&loaded));
	join_all(tasks, count);
	AWAIT(mallinfo2().uordblks < before + count * (size_t)1000);
}

static atomic_bool changed;

static void *spin_until_changed(void *unused)
{
	while (!changed)
		;
	CHECK_EQ(getgid(), 7);
	return unused;
}

static void *make_tasks_until_changed(void *unused)
{
	while (!changed)
		join(spawn(keep_state, unused));
	return unused;
}

TASK_TEST(setgid_reaches_every_thread, TWO_EXECUTORS)
{
	kloom_task_t *spinners = spawn_many(3, spin_until_changed);
	kloom_task_t maker = spawn(make_tasks_until_changed, NULL);

	for (int i = 0; i < scaled(40); i++) {
		CHECK_SYS(setgid(7));
		nap();
	}
	changed = true;
	join_all(spinners, 3);
	join(maker);
}

static void *tell_group(void *unused)
{
	(void)unused;
	return as_ptr(getgid());
}

TASK_TEST(setgid_neither_waits_for_a_task_that_has_not_begun_nor_takes_a_thread, ONE_COOPERATIVE)
{
	kloom_task_t task = spawn(tell_group, NULL);
	pid_t thread = real_thread();

	CHECK_SYS(setgid(7));
	CHECK_EQ(join(task), 7);
	CHECK_EQ(stats().threads, 2);
	CHECK_EQ(real_thread(), thread);
}

TASK_TEST(the_child_of_a_fork_keeps_it, TWO_EXECUTORS)
{
	pid_t child;
	int status;

	zeroed = 3;
	child = CHECK_SYS(fork());
	if (!child)
		_exit(setgid(getgid()) ?: (int)zeroed);
	CHECK_EQ(waitpid(child, &status, 0), child);
	CHECK_EQ(status, 3 << 8);
}

TEST(a_second_run_starts_afresh)
{
	for (int round = 0; round < 3; round++)
		CHECK_EQ(as_int(run(CONFIG(TWO_EXECUTORS), add_one, NULL)), 1);
	/* Linux lets a join return before the thread has left /proc. */
	AWAIT(count_threads() == 1);
}

TEST_HARNESS_MAIN
