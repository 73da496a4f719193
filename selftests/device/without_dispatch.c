// SPDX-License-Identifier: GPL-2.0-only
/*
 * Where no system call can be caught, a default task takes a thread, and is still right.
 * tasks: default
 */
#include <sys/mman.h>

#include "lib/system.h"
#include "lib/tasks.h"

#define PARAMETER "/sys/module/kloom/parameters/dispatch"
#define CROWD 12
#define SHARED ATTR(.flags = KLOOM_SHARED_TLS)

FIXTURE(undispatched){};

FIXTURE_SETUP(undispatched)
{
	write_file(PARAMETER, "0");
}

FIXTURE_TEARDOWN_PARENT(undispatched)
{
	write_file(PARAMETER, "1");
}

static __thread volatile intptr_t local;

static void *soil_storage(void *unused)
{
	local = -1;
	return unused;
}

static void *keep_local(void *index)
{
	CHECK_EQ(local, 0);
	local = as_int(index) + 1;
	started++;
	do
		join(spawn_with(SHARED, soil_storage, NULL));
	while (started < CROWD);
	CHECK_EQ(local, as_int(index) + 1);
	return NULL;
}

static void *spawn_crowd(void *unused)
{
	started = 0;
	join(spawn_with(SHARED, soil_storage, NULL));
	join_all(spawn_many(CROWD, keep_local), CROWD);
	return unused;
}

TEST_F(undispatched, each_gets_a_new_thread_and_stderr_is_told_once)
{
	int errors = CHECK_SYS(memfd_create("stderr", 0)), saved = dup(STDERR_FILENO);
	char text[512] = "";

	CHECK_SYS(dup2(errors, STDERR_FILENO));
	run(CONFIG(ONE_EXECUTOR, .max_threads = 2), spawn_crowd, NULL);
	run(CONFIG(ONE_COOPERATIVE), spawn_crowd, NULL);
	CHECK_SYS(dup2(saved, STDERR_FILENO));
	CHECK_GT(pread(errors, text, sizeof(text) - 1, 0), 0);
	CHECK(strstr(text, "takes a thread: the module's parameter 'dispatch' is off"));
	CHECK_EQ(strchr(text, '\n')[1], '\0');
}

TEST_HARNESS_MAIN
