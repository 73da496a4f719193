// SPDX-License-Identifier: GPL-2.0-only
/* Libraries that come and go while a program runs, kloom's own among them. */
/* quick: 6.1/1 6.12/2 */
#include <dlfcn.h>
#include <link.h>

#include "lib/resolver.h"
#include "lib/system.h"
#include "lib/tasks.h"

#define THROWERS 6
#define CXX_PLUGIN "build/selftests/plugins/rethrow.so"

static void *load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		FAIL("%s", dlerror());
	return library;
}

#define FIND(library, name) ((__typeof__(&name))dlsym(library, #name))

long rethrow_after(long own, int (*wait)(void));
static __typeof__(&rethrow_after) plugins_rethrow;

static void *load_plugin(void *path)
{
	CHECK(!dlsym(RTLD_DEFAULT, "__cxa_get_globals"));
	plugins_rethrow = FIND(load(path), rethrow_after);
	return NULL;
}

/* Until all are in a handler. The plain sleep shuffles the threads. */
static int meet_the_others(void)
{
	started++;
	do {
		usleep(100);
		CHECK_OK(kloom_yield());
	} while (started < THROWERS);
	return 0;
}

static void *throw_own(void *index)
{
	CHECK_EQ(plugins_rethrow(as_int(index), meet_the_others), as_int(index));
	return NULL;
}

static void *check_exceptions(void *unused)
{
	join_all(spawn_many(THROWERS, throw_own), THROWERS);
	return unused;
}

TEST(exceptions_follow_tasks_if_cxx_is_loaded_before_the_run)
{
	load_plugin(CXX_PLUGIN);
	run(CONFIG(ONE_COOPERATIVE), check_exceptions, NULL);
}

TASK_TEST(exceptions_follow_tasks_if_a_task_loads_cxx, TWO_EXECUTORS)
{
	load_plugin(CXX_PLUGIN);
	check_exceptions(NULL);
}

TASK_TEST(exceptions_follow_tasks_if_a_thread_loads_cxx, ONE_COOPERATIVE)
{
	join_thread(start_thread(load_plugin, CXX_PLUGIN));
	check_exceptions(NULL);
}

TASK_TEST(exceptions_follow_tasks_if_they_are_in_static_storage, ONE_COOPERATIVE)
{
	join_thread(start_thread(load_plugin, "build/selftests/plugins/static_tls.so"));
	check_exceptions(NULL);
}

static void *give_up_on_a_name(void *library)
{
	static struct kloom_address address;

	return as_ptr(FIND(library, kloom_resolve)("slow.test:80", NULL, &address, 1, soon()));
}

TEST(unloading_kloom_spares_a_look_up_that_is_still_under_way)
{
	int server = private_names("");
	void *library = load("build/libkloom.so"), *result;

	/* The look-up will end by itself, a second after its caller. */
	CHECK_SYS(setenv("RES_OPTIONS", "timeout:1 attempts:1", true));
	CHECK_OK(FIND(library, kloom_run)(NULL, give_up_on_a_name, library, &result));
	CHECK_EQ(result, -ETIME);
	CHECK_OK(dlclose(library));
	get_byte(server);
	AWAIT(count_threads() == 1);
}

static void *use_loader_for_ever(void *unused)
{
	started++;
	while (!released) {
		CHECK(dlsym(RTLD_DEFAULT, "getpid"));
		count_to(100);
	}
	return unused;
}

static void *use_loader(void *unused)
{
	(void)unused;
	return dlsym(RTLD_DEFAULT, "getpid");
}

TASK_TEST(kill_leaves_the_loader_usable, ONE_EXECUTOR, .slice = SHORT_SLICE)
{
	for (int i = 1; i <= scaled(20); i++) {
		kloom_task_t task = spawn(use_loader_for_ever, NULL);
		struct timespec limit = { .tv_sec = patience() / SEC };

		AWAIT(started == i);
		CHECK_OK(kloom_kill(task));
		CHECK_EQ(kloom_join(task, NULL, patience()), -EOWNERDEAD);
		CHECK_OK(pthread_clockjoin_np(start_thread(use_loader, NULL), NULL, CLOCK_MONOTONIC,
					      &limit));
	}
}

TEST(kill_leaves_the_loader_usable_when_it_was_run_as_the_program)
{
	pid_t child = fork_child();
	Dl_info loader;

	if (!child) {
		CHECK(dladdr((void *)_r_debug.r_brk, &loader));
		CHECK_SYS(dup2(CHECK_SYS(open("/dev/null", O_WRONLY)), STDOUT_FILENO));
		CHECK_SYS(execl(loader.dli_fname, loader.dli_fname, program_invocation_name, "-t",
				"kill_leaves_the_loader_usable", NULL));
	}
	CHECK_OK(wait_child(child));
}

TEST_HARNESS_MAIN
