// SPDX-License-Identifier: GPL-2.0-only
/* kloom_run(): its options, its errors, and what it leaves behind. */
/* quick: 6.1/1 6.12/2 */
#include <malloc.h>

#include "lib/overflow.h"
#include "lib/system.h"
#include "lib/tasks.h"

TEST(gives_the_first_tasks_result)
{
	void *result = NULL;

	CHECK_OK(kloom_run(NULL, give_back, as_ptr(42), &result));
	CHECK_EQ(result, 42);
	CHECK_OK(kloom_run(NULL, give_back, NULL, NULL));
	CHECK_EQ(finished, 2);
}

static void *hand_on(void *left)
{
	tick(1);
	if (left)
		CHECK_OK(kloom_spawn(NULL, NULL, hand_on, as_ptr(as_int(left) - 1)));
	return give_back(left);
}

TEST(waits_for_detached_tasks)
{
	CHECK_EQ(run(NULL, hand_on, as_ptr(9)), 9);
	CHECK_EQ(finished, 10);
}

static void *use_everything(void *unused)
{
	kloom_task_t spinner = spawn(spin, NULL);
	int fds[2];

	unix_pair(fds);
	CHECK_EQ(read_byte(fds[0], soon()), -ETIME);
	CHECK_OK(kloom_close(fds[0]));
	CHECK_OK(kloom_close(fds[1]));
	join(spawn_with(ATTR(.flags = KLOOM_BOUND, .stack_size = 1 << 20), give_back, NULL));
	join_all(spawn_many(50, give_back), 50);
	spawn(give_back, NULL); /* never joined */
	usleep(1000);
	CHECK_OK(kloom_kill(spinner));
	return unused;
}

static long heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return (long)(heap.uordblks + heap.hblkhd);
}

/* Runs a few times, and tells whether that left the heap and the address space no larger. */
static bool runs_without_growing(void)
{
	long size = read_field("/proc/self/status", "VmSize:");
	long heap = heap_in_use();

	for (int i = 0; i < 3; i++)
		run(CONFIG(TWO_EXECUTORS), use_everything, NULL);
	return heap_in_use() <= heap && read_field("/proc/self/status", "VmSize:") <= size;
}

TEST(can_be_repeated_and_leaks_nothing)
{
	int descriptors = count_descriptors();

	/* libc's caches of arenas and thread stacks fill up, but a leak never stops. */
	AWAIT(runs_without_growing());
	CHECK_EQ(count_descriptors(), descriptors);
	AWAIT(count_threads() == 1);
	await_module_unused();
}

TEST(has_an_executor_for_each_allowed_cpu)
{
	cpu_set_t one;

	CHECK_EQ(run(NULL, count_executors, NULL), count_cpus());
	CHECK_EQ(run(CONFIG(.executors = 3), count_executors, NULL), 3);
	CPU_ZERO(&one);
	CPU_SET(count_cpus() - 1, &one);
	CHECK_SYS(sched_setaffinity(0, sizeof(one), &one));
	CHECK_EQ(run(NULL, count_executors, NULL), 1);
}

static cpu_set_t cpus_seen;

static void *report_cpus(void *unused)
{
	(void)unused;
	return as_ptr(count_cpus());
}

/* Cooperative tasks that are all here at once have an executor each. */
static void *note_pinned_cpu(void *count)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	started++;
	while (started < as_int(count))
		sched_yield();
	CHECK_EQ(count_cpus(), 1);
	CHECK_EQ(join_thread(start_thread(report_cpus, NULL)), 1);
	pthread_mutex_lock(&lock);
	CPU_SET(sched_getcpu(), &cpus_seen);
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void *occupy_executors(void *count)
{
	for (int i = 1; i < as_int(count); i++)
		spawn(note_pinned_cpu, count);
	return note_pinned_cpu(count);
}

TEST(pinned_executors_have_a_cpu_each)
{
	int cpus = count_cpus();

	run(CONFIG(.flags = KLOOM_PIN | KLOOM_COOPERATIVE), occupy_executors, as_ptr(cpus));
	CHECK_EQ(CPU_COUNT(&cpus_seen), cpus);
	CHECK_EQ(count_cpus(), cpus);
}

TASK_TEST(pinned_executor_stays_pinned_on_a_spare_thread, ONE_EXECUTOR, .flags = KLOOM_PIN)
{
	kloom_task_t spinner = spawn(spin, NULL);
	int cpu = sched_getcpu();

	for (int i = 0; i < 20; i++) {
		tick(1);
		CHECK_EQ(count_cpus(), 1);
		CHECK_EQ(sched_getcpu(), cpu);
	}
	released = true;
	join(spinner);
}

TEST(refuses_bad_options)
{
	CHECK_EQ(kloom_run(NULL, NULL, NULL, NULL), -EINVAL);
	CHECK_EQ(kloom_run(CONFIG(.flags = 1U << 31), give_back, NULL, NULL), -EINVAL);
	CHECK_EQ(kloom_run(CONFIG(.flags = KLOOM_EAGER), give_back, NULL, NULL), -EINVAL);
	CHECK_EQ(kloom_run(CONFIG(.slice = -1), give_back, NULL, NULL), -EINVAL);
	CHECK_EQ(kloom_run(CONFIG(.executors = UINT_MAX), give_back, NULL, NULL), -EINVAL);
	CHECK_EQ(kloom_run(CONFIG(.stack_size = SIZE_MAX), give_back, NULL, NULL), -EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(CONFIG()->reserved); i++) {
		struct kloom_config config = { 0 };

		config.reserved[i] = 1;
		CHECK_EQ(kloom_run(&config, give_back, NULL, NULL), -EINVAL);
	}
	CHECK_EQ(finished, 0);
	run(NULL, give_back, NULL);
}

static void *run_another(void *unused)
{
	return as_ptr(kloom_run(NULL, give_back, unused, NULL));
}

TASK_TEST(refuses_a_second_runtime, DEFAULT_CONFIG)
{
	CHECK_EQ(run_another(NULL), -EBUSY);
	CHECK_EQ(join_thread(start_thread(run_another, NULL)), -EBUSY);
	CHECK_EQ(finished, 0);
}

static void check_refusal(int error, const char *advice)
{
	errno = EDOM;
	CHECK_EQ(kloom_run(NULL, give_back, NULL, NULL), error);
	CHECK_EQ(errno, EDOM);
	CHECK_EQ(finished, 0);
	CHECK(strstr(kloom_strerror(error), advice));
}

TEST(says_when_the_device_is_missing)
{
	hide_directory("/dev");
	check_refusal(-ENOENT, "/dev/kloom");
}

/* Puts a device with @source's number at /dev/kloom, for root alone. */
static void replace_device(const char *source)
{
	struct stat device;

	CHECK_SYS(stat(source, &device));
	hide_directory("/dev");
	CHECK_SYS(mknod("/dev/kloom", S_IFCHR | 0600, device.st_rdev));
}

TEST(says_when_the_device_is_forbidden)
{
	replace_device("/dev/kloom");
	CHECK_SYS(setuid(NOBODY));
	check_refusal(-EACCES, "/dev/kloom");
}

TEST(says_when_the_device_does_not_match)
{
	replace_device("/dev/null");
	check_refusal(-EPROTO, "module");
}

TEST(needs_no_privilege)
{
	replace_device("/dev/kloom");
	CHECK_SYS(chmod("/dev/kloom", 0666));
	CHECK_SYS(setuid(NOBODY));
	CHECK_EQ(run(NULL, use_everything, as_ptr(1)), 1);
}

TEST(describes_any_error)
{
	static const int odd[] = { 0, 1, -4096, INT_MIN, INT_MAX };

	CHECK_STREQ(kloom_strerror(-ECONNREFUSED), strerror(ECONNREFUSED));
	for (size_t i = 0; i < ARRAY_SIZE(odd); i++)
		CHECK(*kloom_strerror(odd[i]));
}

static void *count_standard_descriptors(void *unused)
{
	int open_ones = 0;

	use_everything(unused);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		open_ones += fcntl(fd, F_GETFD) >= 0;
	return as_ptr(open_ones);
}

TEST(leaves_the_standard_descriptors_free)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		close(fd);
	CHECK_EQ(run(NULL, count_standard_descriptors, NULL), 0);
}

static void *close_all_and_go_on(void *step)
{
	int fds[2];

	closefrom(STDERR_FILENO + 1);
	if (as_int(step) % 2)
		unix_pair(fds);
	if (as_int(step) / 2 == 1)
		CHECK_OK(kloom_sleep(MSEC));
	if (as_int(step) / 2 == 2)
		spawn_with(ATTR(.stack_size = 1 << 20), give_back, NULL);
	return NULL;
}

/*
 * After the close, the task ends, waits or spawns. Each is tried with the device's number free, and
 * with another file on that number.
 */
TEST(says_when_the_program_has_closed_the_device)
{
	for (int step = 0; step < 6; step++) {
		char message[256];

		CHECK_EQ(run_child(close_all_and_go_on, as_ptr(step), message, sizeof(message)),
			 127);
		CHECK(strstr(message, "closed") && strstr(message, "/dev/kloom"));
	}
}

static void check_calls_outside_a_task(void)
{
	struct pollfd out = { .fd = STDOUT_FILENO, .events = POLLOUT };
	char byte = 0;

	CHECK_EQ(kloom_self(), 0);
	CHECK(!kloom_cancelled());
	CHECK_EQ(kloom_yield(), -EPERM);
	CHECK_EQ(kloom_bind(), -EPERM);
	CHECK_EQ(kloom_sleep(1), -EPERM);
	CHECK_EQ(kloom_wait_fd(out.fd, POLLOUT, 0), -EPERM);
	CHECK_EQ(kloom_poll(&out, 1, 0), -EPERM);
	CHECK_EQ(kloom_read(STDIN_FILENO, &byte, 1, 0), -EPERM);
	CHECK_EQ(kloom_write(out.fd, &byte, 1, 0), -EPERM);
	kloom_shield();
	kloom_unshield();
	kloom_unbind();
}

static void *keep_handle(void *unused)
{
	(void)unused;
	return as_ptr((intptr_t)kloom_self());
}

TEST(calls_fail_before_and_after_it)
{
	struct kloom_stats unused;
	kloom_task_t old;

	check_calls_outside_a_task();
	CHECK_EQ(kloom_spawn(NULL, NULL, give_back, NULL), -EPERM);
	old = as_int(run(NULL, keep_handle, NULL));
	check_calls_outside_a_task();
	CHECK_EQ(kloom_spawn(NULL, NULL, give_back, NULL), -EPERM);
	CHECK_EQ(kloom_stats(&unused), -EPERM);
	CHECK_LT(kloom_cancel(old), 0);
	CHECK_LT(kloom_join(old, NULL, 0), 0);
}

static void *call_from_thread(void *unused)
{
	check_calls_outside_a_task();
	return unused;
}

TASK_TEST(task_calls_fail_in_a_plain_thread, DEFAULT_CONFIG)
{
	join_thread(start_thread(call_from_thread, NULL));
}

TEST_HARNESS_MAIN
