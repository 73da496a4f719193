// SPDX-License-Identifier: GPL-2.0-only
/* What each executor has of its own: a descriptor, and a part of the count of tasks. */
/* quick: 6.1/1 6.12/2 debug/2 */
#include <sys/resource.h>

#include "lib/raw.h"
#include "lib/seccomp.h"
#include "lib/tasks.h"

#define CLONE_LINK "anon_inode:[kloom]"

static int clone_of(int device)
{
	long clone = raw(device, KLOOM_IOC_CLONE, 0);

	CHECK_GE(clone, 0);
	return (int)clone;
}

TEST(clone_is_the_same_runtime_and_keeps_it)
{
	int device = raw_task(), clone = clone_of(clone_of(device));

	CHECK_EQ(fcntl(clone, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(raw(clone, KLOOM_IOC_CLOSE, device), -EPERM);
	CHECK_EQ(raw(device, KLOOM_IOC_CLOSE, clone), -EPERM);
	CHECK_EQ(syscall(SYS_mmap, NULL, 1, PROT_READ, MAP_SHARED, clone, KLOOM_MAILBOX_OFFSET),
		 -1);
	CHECK_EQ(errno, ENODEV);

	CHECK_SYS(close(device));
	CHECK_OK(raw(clone, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	CHECK_OK(raw(clone, KLOOM_IOC_EXIT, 0));
	CHECK_EQ(raw_switched_to, SECOND_TASK);
	CHECK_EQ(raw(clone, KLOOM_IOC_EXIT, 0), KLOOM_RUN_RETIRE);
	CHECK_OK(raw(clone, KLOOM_IOC_LEAVE, 0));
	closefrom(device);
	await_module_unused();
}

TEST(clone_that_gets_no_number_holds_nothing)
{
	int device = raw_runtime(SETUP());
	struct rlimit limit;

	CHECK_SYS(getrlimit(RLIMIT_NOFILE, &limit));
	CHECK_SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }));
	CHECK_EQ(raw(device, KLOOM_IOC_CLONE, 0), -EMFILE);
	CHECK_SYS(setrlimit(RLIMIT_NOFILE, &limit));
	CHECK_SYS(close(device));
	await_module_unused();
}

TEST(close_of_a_clone_overwrites_an_entry_for_each_executor)
{
	int device = raw_runtime(SETUP(.executors = 2)), table[3] = { 0 };
	long clone = raw(device, KLOOM_IOC_CLONE, table);

	CHECK_EQ(table[0], 0);
	CHECK_SYS(close((int)clone));
	CHECK_EQ(table[0], KLOOM_NO_DESCRIPTOR);
	CHECK_EQ(table[1], KLOOM_NO_DESCRIPTOR);
	CHECK_EQ(table[2], 0);
	CHECK_SYS(close((int)raw(device, KLOOM_IOC_CLONE, edge_of_memory())));
}

struct late_spawn {
	int device;
	uint64_t task;
};

/* A spare is called for the executor that the new task's slot picks. */
static void *spawn_once_there_is_a_spare(void *argument)
{
	const struct late_spawn *late = argument;

	AWAIT(raw_stats(late->device).spares);
	CHECK_OK(raw(late->device, KLOOM_IOC_SPAWN, SPAWN(late->task)));
	return NULL;
}

TEST(carrier_is_told_which_executor_it_gets)
{
	struct late_spawn late = { raw_runtime(SETUP(.executors = 4)), TASK_ID(1, 3) };
	uint32_t executor = UINT32_MAX;

	CHECK_EQ(raw(late.device, KLOOM_IOC_RUN_AND_TELL, edge_of_memory()), -EFAULT);
	start_thread(spawn_once_there_is_a_spare, &late);
	while (raw_ioctl(late.device, KLOOM_IOC_RUN_AND_TELL, (uintptr_t)&executor, 0) == -EINTR)
		;
	CHECK_EQ(raw_switched_to, late.task);
	CHECK_EQ(executor, 3);
}

TEST(tasks_are_counted_exactly_and_the_last_one_finishes_the_runtime)
{
	int device = raw_task();

	for (int count = 1; count < 200; count++) {
		CHECK_EQ(raw_stats(device).tasks, count);
		CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(TASK_ID(1, count))));
	}
	for (int count = 200; count > 1; count--) {
		CHECK_EQ(raw_stats(device).tasks, count);
		CHECK_EQ(raw(device, KLOOM_IOC_FINISH, 0), -EBUSY);
		CHECK_OK(raw(device, KLOOM_IOC_EXIT, 0));
	}
	CHECK_EQ(raw(device, KLOOM_IOC_EXIT, 0), KLOOM_RUN_RETIRE);
	CHECK_EQ(raw_stats(device).tasks, 0);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(FIRST_TASK)), -ESHUTDOWN);
}

static int count_open(int first, int last)
{
	int count = 0;

	for (int fd = first; fd <= last; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static void *work_and_count_open(void *last)
{
	join_all(spawn_many(100, give_back), 100);
	return as_ptr(count_open(0, (int)as_int(last)));
}

TEST(runtime_holds_a_descriptor_for_each_executor_if_there_are_enough)
{
	int before = count_open(0, 1023);

	CHECK_EQ(run(CONFIG(.executors = 8), work_and_count_open, as_ptr(1023)), before + 8);
	CHECK_SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, 32 }));
	CHECK_EQ(run(CONFIG(.executors = 8), work_and_count_open, as_ptr(1023)), before + 3);
	CHECK_EQ(count_open(0, 1023), before);
}

TEST(clones_leave_the_standard_descriptors_free)
{
	CHECK_SYS(close_range(0, STDERR_FILENO, 0));
	CHECK_EQ(run(CONFIG(.executors = 4), work_and_count_open, as_ptr(STDERR_FILENO)), 0);
}

TEST(clones_leave_the_low_numbers_to_the_program)
{
	int before = count_open(0, 99);

	CHECK_EQ(run(CONFIG(.executors = 8), work_and_count_open, as_ptr(99)), before + 1);
}

/* Spins until there is one on each executor, and then makes requests that switch and that do not. */
static void *meet_and_make_requests(void *order)
{
	struct kloom_stats stats;

	do
		CHECK_OK(kloom_stats(&stats));
	while (!released && stats.queued);
	released = true;
	if (as_int(order) % 2)
		CHECK_EQ(join(spawn(give_back, order)), as_int(order));
	CHECK_OK(kloom_sleep(MSEC));
	return NULL;
}

static void *close_clones_and_go_on(void *unused)
{
	closefrom(find_descriptor("/dev/kloom") + 1);
	CHECK_OK(join_all(spawn_many(4, meet_and_make_requests), 4));
	return unused;
}

TEST(program_may_close_the_clones)
{
	run(CONFIG(.executors = 4), close_clones_and_go_on, NULL);
}

static void *take_number_of_clone(void *unused)
{
	int number = CHECK_SYS(dup2(STDERR_FILENO, find_descriptor(CLONE_LINK)));
	pid_t child = CHECK_SYS(fork());

	(void)unused;
	if (!child)
		_exit(count_open(number, number));
	CHECK_EQ(wait_child(child), 1);
	return as_ptr(number);
}

TEST(file_that_took_the_number_of_a_clone_stays_open)
{
	int number = (int)as_int(run(CONFIG(TWO_EXECUTORS), take_number_of_clone, NULL));

	CHECK_EQ(count_open(number, number), 1);
}

/* In all threads, each ioctl on fd now succeeds and does nothing, as on some FUSE files. */
static void accept_any_request(int fd)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, CALL_NUMBER),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, fd, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK_OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
			 &(struct sock_fprog){ ARRAY_SIZE(code), code }));
}

static void *give_clone_number_to_obliging_file(void *unused)
{
	int number = CHECK_SYS(dup2(STDERR_FILENO, find_descriptor(CLONE_LINK)));

	(void)unused;
	accept_any_request(number);
	/* More tasks than executors could not all run at once, and so would never meet. */
	CHECK_OK(join_all(spawn_many(2, meet_and_make_requests), 2));
	return as_ptr(number);
}

TEST(file_that_took_the_number_of_a_clone_may_accept_any_request)
{
	int number = (int)as_int(run(CONFIG(TWO_EXECUTORS, .flags = KLOOM_SHARED_TLS),
				     give_clone_number_to_obliging_file, NULL));

	CHECK_EQ(count_open(number, number), 1);
}

TEST_HARNESS_MAIN
