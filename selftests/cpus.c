// SPDX-License-Identifier: GPL-2.0-only
/* How many executors a cgroup allows, and losing CPUs while running. */
/* vm: --cpus 4 --mem 4096 */
#include "lib/load.h"

CGROUP_FIXTURE(limits, "+cpu +cpuset");

static void *count_executors(void *unused)
{
	(void)unused;
	return as_ptr((intptr_t)stats().executors);
}

static intptr_t executors_with(const char *path, const char *value)
{
	write_file(path, value);
	return as_int(run(NULL, count_executors, NULL));
}

TEST_F(limits, quota_of_the_cgroup_or_its_parent_counts)
{
	cgroup_enter();
	CHECK_EQ(executors_with(CGROUP "/cpu.max", "max"), 4);
	CHECK_EQ(executors_with(CGROUP "/cpu.max", "800000 100000"), 4);
	CHECK_EQ(executors_with(CGROUP "/cpu.max", "100000 50000"), 2);
	CHECK_EQ(executors_with(CGROUP "/cpu.max", "50000 100000"), 1);
	CHECK_EQ(executors_with(CGROUP "/cpu.max", "300000 100000"), 3);
	CHECK_EQ(executors_with(CGROUP_PARENT "/cpu.max", "200000 100000"), 2);
	CHECK_EQ(executors_with(CGROUP "/cpu.max", "max"), 2);
}

static void *check_cpu(void *unused)
{
	compute(2 * MSEC);
	CHECK_EQ(sched_getcpu() % 2, 1);
	return unused;
}

static void *check_cpus_of_many(void *unused)
{
	join_all(spawn_many(8, check_cpu), 8);
	return unused;
}

TEST_F(limits, cpuset_counts)
{
	cgroup_enter();
	CHECK_EQ(executors_with(CGROUP "/cpuset.cpus", "1,3"), 2);
	run(CONFIG(.flags = KLOOM_PIN), check_cpus_of_many, NULL);
}

static void check_shrinking_cpuset(const struct kloom_config *config)
{
	static const char *const sets[] = { "0-3", "1,3", "2", "0", "0-3" };
	pid_t child = load_start_child(config);

	write_file(CGROUP "/cgroup.procs", FORMAT("%d", child));
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		write_file(CGROUP "/cpuset.cpus", sets[i]);
		load_await_progress();
	}
	load_finish_child(child);
}

TEST_F(limits, shrinking_cpuset_strands_no_task)
{
	check_shrinking_cpuset(NULL);
}

TEST_F(limits, shrinking_cpuset_strands_no_pinned_task)
{
	check_shrinking_cpuset(CONFIG(.flags = KLOOM_PIN));
}

TEST(cpu_that_goes_offline_strands_no_task)
{
	pid_t child = load_start_child(CONFIG(.flags = KLOOM_PIN));

	write_file("/sys/devices/system/cpu/cpu3/online", "0");
	load_await_progress();
	write_file("/sys/devices/system/cpu/cpu3/online", "1");
	load_finish_child(child);
}

TEST_HARNESS_MAIN
