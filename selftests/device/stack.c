// SPDX-License-Identifier: GPL-2.0-only
/* Stacks: their size, their guards, and what a crash leaves. */
/* quick: 6.1/1 6.12/2 */
#include <glob.h>
#include <linux/perf_event.h>

#include "lib/overflow.h"
#include "lib/raw.h"

#define KIB ((size_t)1024)

static void *use_stack(void *size)
{
	volatile char area[as_int(size)];

	for (intptr_t i = as_int(size) - 1; i >= 0; i -= 1024)
		area[i] = (char)kloom_self();
	CHECK_OK(kloom_yield());
	for (intptr_t i = as_int(size) - 1; i >= 0; i -= 1024)
		CHECK_EQ(area[i], (char)kloom_self());
	return NULL;
}

/* Less a little, for the frames of libc and kloom. */
static void *most_of(size_t size)
{
	return as_ptr((intptr_t)(size - 8 * KIB));
}

TASK_TEST(is_as_large_as_the_task_asks, ONE_COOPERATIVE)
{
	static const size_t sizes[] = { 16 * KIB, 100001, 256 * KIB, 4096 * KIB };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		for (int copy = 0; copy < 2; copy++)
			spawn_with(ATTR(.stack_size = sizes[i]), use_stack, most_of(sizes[i]));
	spawn(use_stack, most_of(256 * KIB));
	join(spawn_with(ATTR(.stack_size = 1), give_back, NULL));
	join(spawn_with(ATTR(.stack_size = 1 << 30), give_back, NULL));
}

static void *use_stack_twice(void *size)
{
	spawn(use_stack, size);
	return use_stack(size);
}

TEST(is_as_large_as_the_runtime_asks)
{
	run(CONFIG(.stack_size = 1024 * KIB), use_stack_twice, most_of(1024 * KIB));
}

TASK_TEST(smallest_one_survives_preemption, ONE_EXECUTOR)
{
	for (int i = 0; i < 2; i++)
		spawn_with(ATTR(.stack_size = 1), spin, NULL);
	AWAIT(stats().preemptions > 10);
	released = true;
}

#define FRESH_SIZE (4096 * KIB)

/* How often the caller takes its address space's lock to write to each page of a new mapping. */
static long locks_to_touch(int fd, uint64_t offset)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(event),
		.config = read_field(
			"/sys/kernel/tracing/events/mmap_lock/mmap_lock_start_locking/id", ""),
	};
	volatile char *pages =
		CHECK_SYS(mmap(NULL, KLOOM_GUARD_UNIT + FRESH_SIZE, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE, fd, (off_t)offset));
	int counter = (int)CHECK_SYS(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0));
	long count;

	for (size_t at = 0; at < FRESH_SIZE; at += getpagesize())
		pages[KLOOM_GUARD_UNIT + at] = 1;
	CHECK_EQ(read(counter, &count, sizeof(count)), sizeof(count));
	return count;
}

/* Whether a fault needs the lock at all depends on the kernel, so a plain file is the measure. */
TEST(new_page_locks_the_address_space_no_more_than_a_files_does)
{
	const long pages = (long)FRESH_SIZE / getpagesize();
	int file = CHECK_SYS(memfd_create("plain", 0));

	CHECK_SYS(ftruncate(file, KLOOM_GUARD_UNIT + FRESH_SIZE));
	CHECK_LT(locks_to_touch(raw_open(), KLOOM_STACK_OFFSET(FRESH_SIZE, KLOOM_GUARD_UNIT)),
		 locks_to_touch(file, 0) + pages / 2);
}

static void *overflow_among_others(void *fn)
{
	spawn_many(10, sleep_for_ever);
	spawn_with(ATTR(.name = "culprit"), (kloom_fn)fn, NULL);
	spawn_many(10, sleep_for_ever);
	return NULL;
}

TEST(overflow_names_the_task)
{
	check_overflow_is_reported(overflow_among_others, recurse_for_ever, "culprit");
}

/* Writes one byte, at the far end of the smallest guard there may be. */
static void *leap_into_the_guard(void *unused)
{
	volatile char frame[(256 + 60) * KIB];

	frame[0] = 1;
	_exit(frame[0]);
	return unused;
}

TEST(guard_stops_a_large_frame)
{
	check_overflow_is_reported(overflow_among_others, leap_into_the_guard, "culprit");
}

static void *write_to_null(void *null)
{
	*(volatile char *)null = 1;
	return NULL;
}

TEST(other_fault_is_not_called_an_overflow)
{
	char message[256];

	CHECK_EQ(run_child(write_to_null, NULL, message, sizeof(message)), 128 + SIGSEGV);
	CHECK(!strstr(message, "overflow"));
}

static void exit_with_42(int signal)
{
	(void)signal;
	_exit(42);
}

TEST(programs_own_sigsegv_handler_still_runs)
{
	char message[256];

	signal(SIGSEGV, exit_with_42);
	CHECK_EQ(run_child(write_to_null, NULL, message, sizeof(message)), 42);
}

#define CRASHED_TASKS (200 + scaled(2300))

static void *crash_among_many(void *resident)
{
	spawn_many(CRASHED_TASKS, sleep_for_ever);
	AWAIT(started == CRASHED_TASKS);
	*(long *)resident = read_field("/proc/self/status", "VmRSS:") * 1024;
	CHECK_SYS(setrlimit(RLIMIT_CORE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
	abort();
}

TEST(core_file_holds_only_the_pages_in_use)
{
	long *resident = shared_memory(sizeof(*resident));
	char message[256];
	struct stat core;
	glob_t found;

	hide_directory("/tmp");
	CHECK_SYS(chdir("/tmp"));
	CHECK_EQ(run_child(crash_among_many, resident, message, sizeof(message)), 128 + SIGABRT);
	CHECK_OK(glob("core*", 0, NULL, &found));
	CHECK_SYS(stat(found.gl_pathv[0], &core));
	CHECK_LT(core.st_blocks * 512, 2 * *resident);
	CHECK_GT(core.st_blocks * 512, CRASHED_TASKS * 4096L);
	globfree(&found);
}

/* libc puts a buffer on the stack if it is small beside the stack that it thinks it has. */
static void *print_many_digits(void *unused)
{
	for (int digits = 500; digits < 20000; digits += digits / 2)
		CHECK_EQ(snprintf(NULL, 0, "%.*f", digits, 1.0), digits + 2);
	return unused;
}

TASK_TEST(that_is_enough_for_a_thread_is_enough_for_libc, ONE_EXECUTOR)
{
	for (size_t size = PTHREAD_STACK_MIN; size <= 256 * KIB; size *= 2) {
		pthread_attr_t attr;
		pthread_t thread;

		CHECK_OK(pthread_attr_init(&attr));
		CHECK_OK(pthread_attr_setstacksize(&attr, size));
		CHECK_OK(pthread_create(&thread, &attr, print_many_digits, NULL));
		join_thread(thread);
		join(spawn_with(ATTR(.stack_size = size), print_many_digits, NULL));
	}
}

TEST_HARNESS_MAIN
