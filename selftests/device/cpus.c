// SPDX-License-Identifier: GPL-2.0-only
/* How many executors a cgroup allows, and losing CPUs while running. */
/* vm: --cpus 4 --mem 4096 */
/* quick: 6.1 6.12 */
#include <sys/mount.h>

#include "lib/load.h"

CGROUP_FIXTURE(limits, "+cpu +cpuset");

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

/* The case's mounts from here on end with it. */
static void unshare_mounts(void)
{
	CHECK_SYS(unshare(CLONE_NEWNS));
	CHECK_SYS(mount("none", "/", "none", MS_REC | MS_PRIVATE, ""));
}

static void bind_mount(const char *from, const char *to)
{
	CHECK_SYS(mount(from, to, "none", MS_BIND, ""));
}

TEST_F(limits, quota_counts_in_a_namespace_with_the_old_mount)
{
	cgroup_enter();
	CHECK_SYS(unshare(CLONE_NEWCGROUP));
	CHECK_EQ(executors_with(CGROUP "/cpu.max", "max"), 4);
	CHECK_EQ(executors_with(CGROUP_PARENT "/cpu.max", "300000 100000"), 3);
	CHECK_EQ(executors_with(CGROUP "/cpu.max", "200000 100000"), 2);
}

TEST_F(limits, quota_counts_below_and_above_the_root_of_a_namespace)
{
	write_file(CGROUP "/cpu.max", "100000 100000");
	cgroup_enter();
	CHECK_SYS(unshare(CLONE_NEWCGROUP));
	write_file(CGROUP_ROOT "/cgroup.procs", "0");
	CHECK_EQ(executors_with(CGROUP_PARENT "/cpu.max", "300000 100000"), 4);

	/* A cgroup that holds a process cannot pass controllers on. */
	write_file(CGROUP_PARENT "/cgroup.subtree_control", "-cpu -cpuset");
	write_file(CGROUP_PARENT "/cgroup.procs", "0");
	CHECK_EQ(executors_with(CGROUP_PARENT "/cpu.max", "300000 100000"), 3);
	CHECK_SYS(unshare(CLONE_NEWCGROUP));
	cgroup_enter();
	CHECK_EQ(executors_with(CGROUP_PARENT "/cpu.max", "200000 100000"), 2);
}

TEST_F(limits, quota_counts_in_a_namespace_with_its_own_mount)
{
	cgroup_enter();
	CHECK_SYS(unshare(CLONE_NEWCGROUP));
	unshare_mounts();
	CHECK_SYS(umount(CGROUP_ROOT));
	CHECK_SYS(mount("none", CGROUP_ROOT, "cgroup2", 0, ""));
	CHECK_EQ(executors_with(CGROUP_ROOT "/cpu.max", "200000 100000"), 2);
}

TEST_F(limits, quota_counts_in_a_subtree_that_hides_the_whole)
{
	cgroup_enter();
	unshare_mounts();
	bind_mount(CGROUP_PARENT, CGROUP_ROOT);
	CHECK_EQ(executors_with(CGROUP_ROOT "/cpu.max", "300000 100000"), 3);
	CHECK_EQ(executors_with(CGROUP_ROOT "/inner/cpu.max", "200000 100000"), 2);
}

TEST_F(limits, quota_of_another_cgroup_does_not_count)
{
	write_file(CGROUP_ROOT "/cgroup.procs", "0");
	unshare_mounts();
	bind_mount(CGROUP, CGROUP_ROOT);
	CHECK_EQ(executors_with(CGROUP_ROOT "/cpu.max", "100000 100000"), 4);
}

/* The names have what mountinfo escapes, and what separates the fields of /proc/self/cgroup. */
#define V1 "/tmp/kloom v1"
#define V1_PARENT V1 "/a b\\040\t- c"
#define V1_INNER V1_PARENT "/..d:e"
#define V1_OTHER V1_PARENT "/..d"
#define V1_QUOTA "/cpu.cfs_quota_us"

/* Of the cpu controller. Those that are removed count until they are freed. */
static int count_v1_cgroups(void)
{
	FILE *file = fopen("/proc/cgroups", "re");
	int hierarchy = 0, count = 0;
	char line[256];

	CHECK(file);
	while (fgets(line, sizeof(line), file) &&
	       sscanf(line, "cpu %d %d", &hierarchy, &count) != 2)
		;
	fclose(file);
	return hierarchy ? count : 0;
}

/* Moves the cpu controller to v1, beside the v2 mount. A kernel may lack cpuacct. */
FIXTURE(v1){};

FIXTURE_SETUP(v1)
{
	write_file(CGROUP_ROOT "/cgroup.subtree_control", "-cpu");
	CHECK_SYS(mkdir(V1, 0755));
	/* Busy until the kernel has freed the cgroups of earlier cases. */
	AWAIT(!mount("none", V1, "cgroup", 0, "cpu,cpuacct") ||
	      (errno != EBUSY && !mount("none", V1, "cgroup", 0, "cpu")));
	CHECK_SYS(mkdir(V1_PARENT, 0755));
	CHECK_SYS(mkdir(V1_OTHER, 0755));
	CHECK_SYS(mkdir(V1_INNER, 0755));
	write_file(V1_OTHER V1_QUOTA, "100000");
	write_file(V1_INNER "/cgroup.procs", "0");
}

FIXTURE_TEARDOWN_PARENT(v1)
{
	AWAIT(rmdir(V1_INNER) == 0);
	CHECK_SYS(rmdir(V1_OTHER));
	CHECK_SYS(rmdir(V1_PARENT));
	/* A hierarchy that is unmounted before its cgroups are freed keeps the controller. */
	AWAIT(count_v1_cgroups() == 1);
	CHECK_SYS(umount(V1));
	CHECK_SYS(rmdir(V1));
	AWAIT(count_v1_cgroups() == 0);
}

TEST_F(v1, quota_of_the_cgroup_or_its_parent_counts)
{
	CHECK_EQ(executors_with(V1_INNER V1_QUOTA, "-1"), 4);
	CHECK_EQ(executors_with(V1_INNER V1_QUOTA, "800000"), 4);
	CHECK_EQ(executors_with(V1_INNER V1_QUOTA, "50000"), 1);
	CHECK_EQ(executors_with(V1_INNER "/cpu.cfs_period_us", "20000"), 3);
	CHECK_EQ(executors_with(V1_INNER V1_QUOTA, "-1"), 4);
	CHECK_EQ(executors_with(V1_PARENT V1_QUOTA, "200000"), 2);
}

TEST_F(v1, quota_counts_where_only_a_subtree_is_mounted)
{
	unshare_mounts();
	bind_mount(V1_OTHER, "/mnt");
	bind_mount(V1_PARENT, CGROUP_ROOT);
	CHECK_SYS(umount(V1));
	CHECK_EQ(executors_with(CGROUP_ROOT V1_QUOTA, "300000"), 3);
	bind_mount(CGROUP_ROOT "/..d:e", CGROUP_ROOT);
	CHECK_EQ(executors_with(CGROUP_ROOT V1_QUOTA, "200000"), 2);
}

TEST_F(v1, quota_counts_in_a_namespace_with_the_old_mount)
{
	CHECK_SYS(unshare(CLONE_NEWCGROUP));
	CHECK_EQ(executors_with(V1_PARENT V1_QUOTA, "300000"), 3);
	CHECK_EQ(executors_with(V1_INNER V1_QUOTA, "200000"), 2);
}

static void *run_in_other_cgroup(void *unused)
{
	write_file(V1_OTHER "/tasks", "0");
	return run(NULL, count_executors, unused);
}

TEST_F(v1, quota_of_the_calling_thread_counts)
{
	CHECK_EQ(join_thread(start_thread(run_in_other_cgroup, NULL)), 1);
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
