// SPDX-License-Identifier: GPL-2.0-only
/* Memory, address space and CPUs run out or go away, and a runtime takes no more than its share. */
/* quick: 6.1/1 6.12/2 */
#include "lib/load.h"
#include "lib/raw.h"

#define MIB (1L << 20)

CGROUP_FIXTURE(cgroup, "+memory +cpu");

/* Each of these tasks needs a new block of records. */
static void *take_kernel_memory(void *unused)
{
	int device = raw_runtime(SETUP());

	for (uint32_t slot = 0; slot < 1 << 22; slot += 256) {
		long result = raw(device, KLOOM_IOC_SPAWN, SPAWN(TASK_ID(1, slot)));

		CHECK(!result || result == -ENOMEM);
	}
	return unused;
}

static void *take_stacks(void *unused)
{
	volatile char bytes[32 << 10];

	for (size_t i = 0; i < sizeof(bytes); i += 4096)
		bytes[i] = 1;
	while (kloom_spawn(NULL, NULL, take_stacks, NULL) == -ENOMEM)
		;
	(void)kloom_sleep_until(KLOOM_NEVER);
	return unused;
}

static void *hog_beside_load(void *hog)
{
	spawn((kloom_fn)hog, NULL);
	return load_run(NULL);
}

static void check_killed_for_memory(kloom_fn hog)
{
	pid_t child;

	load_prepare();
	write_file(CGROUP "/memory.max", FORMAT("%ld", 12 * MIB));
	child = fork_child();
	if (!child) {
		cgroup_enter();
		_exit((int)as_int(run(CONFIG(TWO_EXECUTORS), hog_beside_load, (void *)hog)));
	}
	CHECK_EQ(wait_child(child), 128 + SIGKILL);
	CHECK_GE(read_field(CGROUP "/memory.events", "oom_kill"), 1);
	await_module_unused();
	AWAIT(read_field(CGROUP "/memory.current", "") < 3 * MIB);
}

TEST_F(cgroup, oom_killer_gets_back_the_modules_memory)
{
	check_killed_for_memory(take_kernel_memory);
}

TEST_F(cgroup, oom_killer_gets_back_the_stacks)
{
	check_killed_for_memory(take_stacks);
}

static void *spin_as_task(void *device)
{
	CHECK_OK(raw(as_int(device), KLOOM_IOC_RUN, 0));
	return spin_for_ever(NULL);
}

/* Were the ticks to go on, there would be at least one interrupt for each slice. */
TEST_F(cgroup, throttled_runtime_makes_no_interrupts)
{
	const int executors = 8;
	const int64_t slice = KLOOM_SLICE_MIN * slowdown();
	int64_t start;
	long before;
	int device;
	pid_t child = fork_child();

	if (!child) {
		cgroup_enter();
		device = raw_runtime(SETUP(.flags = 0, .executors = executors, .slice = slice));
		for (int i = 0; i < executors; i++) {
			CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(TASK_ID(1, i))));
			start_thread(spin_as_task, as_ptr(device));
		}
		pause();
	}
	AWAIT(count_threads_in_state(child, 'R') == executors &&
	      count_threads_in_state(child, 'S') == 1);
	write_file(CGROUP "/cpu.max", "1000 1000000");
	AWAIT(read_field(CGROUP "/cpu.stat", "nr_throttled") > 0);

	before = timer_interrupts();
	start = clock_ns(CLOCK_MONOTONIC);
	block_thread(500 * slice / USEC);
	CHECK_LT(timer_interrupts() - before, (clock_ns(CLOCK_MONOTONIC) - start) / slice / 2);
	write_file(CGROUP "/cpu.max", "max");
}

static void *spawn_with_own_stack(void *unused)
{
	kloom_task_t task;
	int error = kloom_spawn(&task, ATTR(.stack_size = 8 * MIB), give_back, NULL);

	CHECK(!error || error == -ENOMEM);
	if (!error)
		join(task);
	return error ? as_ptr(error) : unused;
}

/* The limit rises past each mapping and each thread's stack that a runtime needs. */
TEST(library_fails_cleanly_without_address_space)
{
	long base = read_field("/proc/self/status", "VmSize:") << 10;
	int descriptors = count_descriptors(), refusals = 0;

	for (long room = 0;; room += room / (slowdown() > 1 ? 1 : 4) + MIB / 16) {
		struct rlimit limit = { base + room, RLIM_INFINITY };
		void *result = NULL;
		int error;

		CHECK_SYS(setrlimit(RLIMIT_AS, &limit));
		error = kloom_run(CONFIG(TWO_EXECUTORS), spawn_with_own_stack, NULL, &result);
		limit.rlim_cur = RLIM_INFINITY;
		CHECK_SYS(setrlimit(RLIMIT_AS, &limit));

		CHECK_EQ(count_descriptors(), descriptors);
		AWAIT(count_threads() == 1);
		await_module_unused();
		if (!error && !result)
			break;
		if (error && error != -ENOMEM && error != -EAGAIN)
			FAIL("with %ld KiB: %s", room >> 10, kloom_strerror(error));
		refusals++;
	}
	CHECK_GT(refusals, 2);
}

TEST(cpu_that_comes_and_goes_under_load_loses_nothing)
{
	const char *online = "/sys/devices/system/cpu/cpu1/online";
	pid_t child;

	if (count_cpus() < 2)
		SKIP(return, "needs two CPUs");
	child = load_start_child(CONFIG(.executors = 3, .slice = SHORT_SLICE * slowdown()));
	for (int i = 0; i < scaled(2); i++) {
		write_file(online, "0");
		load_await_progress();
		write_file(online, "1");
		load_await_progress();
	}
	load_finish_child(child);
}

TEST_HARNESS_MAIN
