// SPDX-License-Identifier: GPL-2.0-only
/* What one user can take of the kernel is bounded, and is on that user's account. */
/* quick: 6.1/1 6.12/2 */
#include "lib/raw.h"

#define KIB 1024L

static int open_error(void)
{
	int device = open("/dev/kloom", O_RDWR);

	return device < 0 ? errno : close(device);
}

TEST(runtimes_of_a_user_are_limited)
{
	uint32_t limit = raw_version().max_runtimes;
	int last = -1;

	CHECK_SYS(setresuid(NOBODY, 0, 0));
	for (uint32_t i = 0; i < limit; i++)
		last = raw_open();
	CHECK_EQ(open_error(), EUSERS);
	close(last);
	raw_open();
	CHECK_EQ(open_error(), EUSERS);

	CHECK_SYS(setresuid(NOBODY - 1, 0, 0));
	raw_open();
}

static void *try_to_carry(void *device)
{
	return as_ptr(raw(as_int(device), KLOOM_IOC_RUN, 0));
}

TEST(carriers_are_limited)
{
	int device = raw_runtime(SETUP(.max_carriers = 1));

	raw_become(device, FIRST_TASK);
	CHECK_EQ(join_thread(start_thread(try_to_carry, as_ptr(device))), -EAGAIN);
	CHECK_OK(raw(device, KLOOM_IOC_LEAVE, 0));
	CHECK_EQ(join_thread(start_thread(try_to_carry, as_ptr(device))), KLOOM_RUN_RETIRE);
}

static void *carry_beside_tied(void *device)
{
	raw_become((int)as_int(device), SECOND_TASK);
	CHECK_EQ(join_thread(start_thread(try_to_carry, device)), -EAGAIN);
	return as_ptr(raw(as_int(device), KLOOM_IOC_LEAVE, 0));
}

TEST(tied_carrier_is_counted_apart_from_the_limit)
{
	int device = raw_runtime(SETUP(.executors = 2, .max_carriers = 1));

	raw_become(device, FIRST_TASK);
	CHECK_OK(raw(device, KLOOM_IOC_BIND, 1));
	CHECK_EQ(raw(device, KLOOM_IOC_TIED, 0), 0);
	CHECK_EQ(join_thread(start_thread(try_to_carry, as_ptr(device))), -EAGAIN);
	CHECK_OK(raw(device, KLOOM_IOC_TIE, 0));
	CHECK_OK(raw(device, KLOOM_IOC_TIE, 0));
	CHECK_EQ(raw(device, KLOOM_IOC_TIED, 0), 1);
	CHECK_OK(join_thread(start_thread(carry_beside_tied, as_ptr(device))));
	CHECK_OK(raw(device, KLOOM_IOC_LEAVE, 0));
	CHECK_EQ(raw(device, KLOOM_IOC_TIED, 0), 0);
}

/* Entries that are all passed over, in memory that exists already. */
static struct kloom_ioc_wait idle_poll(uint32_t count)
{
	struct pollfd *fds = shared_memory(count * sizeof(*fds));

	memset(fds, -1, count * sizeof(*fds));
	return (struct kloom_ioc_wait){ .fds = (uintptr_t)fds, .nr_fds = count };
}

TEST(descriptors_of_a_wait_are_limited)
{
	struct kloom_ioc_wait wait = idle_poll(raw_version().max_fds + 1);
	int device = raw_task();

	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, &wait), -EINVAL);
	wait.nr_fds--;
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, &wait), -ETIME);
}

CGROUP_FIXTURE(memory, "+memory");

/* The kernel charges in batches, so each case takes far more than it looks for. */
static long charged(void)
{
	return read_field(CGROUP "/memory.current", "");
}

TEST_F(memory, of_executors_is_charged)
{
	long before;

	cgroup_enter();
	before = charged();
	for (int i = 0; i < 8; i++)
		raw_runtime(SETUP(.executors = 1024));
	CHECK_GT(charged() - before, 2048 * KIB);
}

TEST_F(memory, of_tasks_is_charged_until_the_runtime_ends)
{
	int device = raw_runtime(SETUP());
	long before;

	cgroup_enter();
	before = charged();
	for (int i = 0; i < 512; i++)
		CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(TASK_ID(1, i * 1024))));
	CHECK_GT(charged() - before, 4096 * KIB);
	close(device);
	AWAIT(charged() - before < 3072 * KIB);
}

TEST_F(memory, of_waits_is_charged)
{
	struct kloom_ioc_wait wait = idle_poll(65536);
	int device = raw_task();
	long before;

	cgroup_enter();
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	before = charged();
	wait.deadline = KLOOM_DEADLINE_NEVER;
	CHECK_OK(raw(device, KLOOM_IOC_WAIT, &wait));
	CHECK_EQ(raw_switched_to, SECOND_TASK);
	CHECK_GT(charged() - before, 1024 * KIB);
}

TEST_F(memory, of_stacks_is_charged_even_if_only_read)
{
	const size_t stack = 4096 * KIB;
	volatile const char *stacks =
		CHECK_SYS(mmap(NULL, KLOOM_GUARD_UNIT + stack, PROT_READ, MAP_PRIVATE, raw_open(),
			       KLOOM_STACK_OFFSET(stack, KLOOM_GUARD_UNIT)));
	long before;

	cgroup_enter();
	before = charged();
	for (size_t offset = 0; offset < stack; offset += KLOOM_STACK_UNIT)
		CHECK_EQ(stacks[KLOOM_GUARD_UNIT + offset], 0);
	CHECK_GT(charged() - before, 2048 * KIB);
}

TEST_HARNESS_MAIN
