// SPDX-License-Identifier: GPL-2.0-only
/* Tasks with their own thread-local storage. */
#include <dlfcn.h>
#include <link.h>
#include <locale.h>
#include <malloc.h>
#include <resolv.h>
#include <sys/wait.h>

#include "lib/system.h"
#include "lib/tasks.h"

#define TASKS 40
#define ALL_OWN .executors = 2, .flags = KLOOM_OWN_TLS
#define OWN ATTR(.flags = KLOOM_OWN_TLS)

static __thread intptr_t initialised = 42, zeroed;
static atomic_int moves;

/* The plain sleep shuffles the threads. */
static void move_about(void)
{
	pid_t thread = gettid();

	CHECK_OK(kloom_yield());
	/* Not usleep(), which sets errno if setgid() interrupts it. */
	clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ .tv_nsec = 50 * USEC }, NULL);
	CHECK_OK(kloom_sleep(50 * USEC));
	join(spawn_eager(give_back, NULL));
	moves += gettid() != thread;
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

TASK_TEST(storage_follows_the_task_and_is_fresh_for_the_next, ALL_OWN)
{
	for (int round = 0; round < 3; round++)
		join_all(spawn_many(TASKS, keep_state), TASKS);
}

static void *add_one(void *unused)
{
	(void)unused;
	return as_ptr(++zeroed);
}

TASK_TEST(only_tasks_with_the_flag_have_it, ONE_COOPERATIVE)
{
	CHECK_EQ(join(spawn(add_one, NULL)), 1);
	CHECK_EQ(join(spawn_with(OWN, add_one, NULL)), 1);
	CHECK_EQ(join(spawn(add_one, NULL)), 2);
	CHECK_EQ(join(spawn_with(ATTR(.flags = KLOOM_OWN_TLS | KLOOM_BOUND), add_one, NULL)), 1);
}

static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t checking = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static void *meddle(void *unused)
{
	CHECK_EQ(pthread_mutex_trylock(&recursive), EBUSY);
	CHECK_EQ(pthread_mutex_unlock(&checking), EPERM);
	return unused;
}

TASK_TEST(a_mutex_knows_its_owner, ALL_OWN)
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

TASK_TEST(destructors_run_in_the_task_however_it_ends, ALL_OWN)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		CHECK_OK(pthread_key_create(&keys[i], destroy_slowly));
	for (int round = 0; round < 6; round++) {
		destroyed = 0;
		CHECK_EQ(kloom_join(spawn(set_keys, as_ptr(round % 3)), NULL, patience()),
			 round % 3 == RETURNS ? 0 : -EOWNERDEAD);
		CHECK_EQ(destroyed, ARRAY_SIZE(keys) - 1 + PTHREAD_DESTRUCTOR_ITERATIONS);
	}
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

TASK_TEST(a_library_that_is_loaded_later_gets_storage, ALL_OWN)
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

TASK_TEST(waiting_takes_no_thread_and_the_memory_comes_back, ALL_OWN)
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

#define CROWD 100

static atomic_int ending;

static void *end_when_released(void *unused)
{
	CHECK_OK(kloom_sem_acquire(&loaded, patience()));
	ending++;
	return unused;
}

static int release_crowd(struct dl_phdr_info *object, size_t size, void *threads)
{
	(void)object;
	(void)size;
	for (int i = 0; i < CROWD; i++)
		CHECK_OK(kloom_sem_release(&loaded));
	while (ending < CROWD)
		usleep(1000);
	*(int *)threads = count_threads();
	return true;
}

TASK_TEST(nor_does_ending_while_the_loader_is_busy, ALL_OWN)
{
	kloom_task_t *tasks = spawn_many(CROWD, end_when_released);
	int threads;

	dl_iterate_phdr(release_crowd, &threads);
	join_all(tasks, CROWD);
	CHECK_LT(threads, CROWD / 2);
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

TASK_TEST(setgid_reaches_every_thread, ALL_OWN)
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

TASK_TEST(the_child_of_a_fork_keeps_it, ALL_OWN)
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
		CHECK_EQ(as_int(run(CONFIG(ALL_OWN), add_one, NULL)), 1);
	/* Linux lets a join return before the thread has left /proc. */
	AWAIT(count_threads() == 1);
}

TEST_HARNESS_MAIN
