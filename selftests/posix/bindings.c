// SPDX-License-Identifier: GPL-2.0-only
/* Code that reaches libc past any preloaded library works with the code that does not. */
#include <dlfcn.h>
#include <gnu/lib-names.h>

#include "kernel_threads.h"

#define TURNS 20

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int turn;

static void *symbol_of(const char *library, int flags, const char *name)
{
	void *handle = dlopen(library, RTLD_LAZY | flags);
	void *symbol = handle ? dlsym(handle, name) : NULL;

	if (!symbol)
		FAIL("%s", dlerror());
	// cppcheck-suppress resourceLeak
	return symbol;
}

#define OF_LIBC(name) ((__typeof__(name) *)symbol_of(LIBC_SO, 0, #name))

static void (*await_change)(void), (*announce_change)(void);

/* Only the second player goes by the other route. */
static void *play(void *second)
{
	for (int i = 0; i < TURNS; i++) {
		CHECK_OK(pthread_mutex_lock(&mutex));
		while (turn % 2 != !!second)
			if (second)
				await_change();
			else
				CHECK_OK(pthread_cond_wait(&changed, &mutex));
		turn++;
		if (second)
			announce_change();
		else
			CHECK_OK(pthread_cond_broadcast(&changed));
		CHECK_OK(pthread_mutex_unlock(&mutex));
	}
	return NULL;
}

static void take_turns(void (*await)(void), void (*announce)(void))
{
	pthread_t first;

	await_change = await;
	announce_change = announce;
	first = start_thread(play, NULL);
	in_thread(play, as_ptr(1));
	join_thread(first);
	CHECK_EQ(turn, 2 * TURNS);
}

static void await_by_handle(void)
{
	CHECK_OK(OF_LIBC(pthread_cond_wait)(&changed, &mutex));
}

static void announce_by_handle(void)
{
	CHECK_OK(OF_LIBC(pthread_cond_broadcast)(&changed));
}

TEST(a_condition_can_be_used_through_a_handle_of_libc)
{
	take_turns(await_by_handle, announce_by_handle);
}

/* The methods of std::condition_variable, which holds only a pthread_cond_t. */
static void (*cxx_wait)(pthread_cond_t *condition, void *unique_lock);
static void (*cxx_notify_all)(pthread_cond_t *condition);

static void await_in_library(void)
{
	struct {
		pthread_mutex_t *mutex;
		bool owns;
	} lock = { &mutex, true };

	cxx_wait(&changed, &lock);
}

static void announce_in_library(void)
{
	cxx_notify_all(&changed);
}

TEST(a_condition_can_be_used_by_a_library_that_is_bound_deeply)
{
	const char *library = "libstdc++.so.6";

	// cppcheck-suppress leakReturnValNotUsed
	NEEDS(dlopen(library, RTLD_LAZY | RTLD_DEEPBIND), "needs libstdc++");
	cxx_wait = symbol_of(library, RTLD_DEEPBIND,
			     "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");
	cxx_notify_all =
		symbol_of(library, RTLD_DEEPBIND, "_ZNSt18condition_variable10notify_allEv");
	take_turns(await_in_library, announce_in_library);
}

static void *is_task(void *unused)
{
	nap();
	return as_ptr(syscall(SYS_gettid) >= FIRST_TASK_ID);
}

TEST(a_thread_can_be_created_or_joined_through_a_handle_of_libc)
{
	pthread_t thread;
	void *result;

	CHECK_OK(OF_LIBC(pthread_create)(&thread, NULL, is_task, NULL));
	CHECK_EQ(join_thread(thread), as_tasks());
	CHECK_OK(OF_LIBC(pthread_join)(start_thread(is_task, NULL), &result));
	CHECK_EQ(result, as_tasks());
}

static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_int entered, released;

static void stay_in_once(void)
{
	AWAIT(released);
}

static void *wait_inside_libc(void *index)
{
	entered++;
	if ((intptr_t)index % 2)
		return as_ptr(pthread_once(&once, stay_in_once));
	return as_ptr(fflush(stderr));
}

TEST(waiters_for_libcs_own_locks_hold_no_thread)
{
	pthread_t threads[4 * FEW_THREADS];

	flockfile(stderr);
	for (int i = 0; i < 4 * FEW_THREADS; i++)
		threads[i] = start_small(wait_inside_libc, as_ptr(i));
	AWAIT(entered == 4 * FEW_THREADS);
	expect_few_threads();
	released = 1;
	funlockfile(stderr);
	for (int i = 0; i < 4 * FEW_THREADS; i++)
		CHECK_OK(join_thread(threads[i]));
}

TEST_HARNESS_MAIN
