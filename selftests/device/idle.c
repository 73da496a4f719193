// SPDX-License-Identifier: GPL-2.0-only
/* A task that waits for long loses the stack that it no longer uses, and nothing else. */
/* quick: 6.1/1 6.12/2 debug/2 */
#include <sys/mman.h>
#include <ucontext.h>

#include "lib/raw.h"
#include "lib/sync.h"

#define KIB 1024
#define DEPTH (64 * KIB)

/* Leaves the caller as SECOND_TASK, and FIRST_TASK waiting for a wake. */
static int park_first_task(void)
{
	int device = raw_runtime(SETUP());

	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(FIRST_TASK)));
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	CHECK_OK(raw(device, KLOOM_IOC_RUN, 0));
	CHECK_OK(raw_ioctl(device, KLOOM_IOC_WAIT,
			   (uintptr_t)WAIT(.flags = KLOOM_WAIT_WAKE, .deadline = KLOOM_NEVER),
			   FIRST_TASK));
	CHECK_EQ(raw_switched_to, SECOND_TASK);
	return device;
}

TEST(wake_of_a_frozen_task_takes_effect_at_the_release)
{
	struct kloom_ioc_tasks *page = TASKS();
	struct kloom_ioc_hold hold = { 0 };
	int device = park_first_task();

	CHECK_EQ(raw(device, KLOOM_IOC_HOLD, &hold), 1);
	CHECK(hold.id == FIRST_TASK && hold.sp == FIRST_TASK);
	CHECK_EQ(raw(device, KLOOM_IOC_HOLD, &hold), -ESRCH);
	CHECK_EQ(raw(device, KLOOM_IOC_TASKS, page), 1);
	CHECK_EQ(((struct kloom_ioc_task *)(uintptr_t)page->entries)->state, KLOOM_STATE_WAITING);

	CHECK_OK(raw(device, KLOOM_IOC_WAKE, FIRST_TASK));
	CHECK_EQ(raw_stats(device).queued, 0);
	CHECK_EQ(raw(device, KLOOM_IOC_RELEASE, TASK_ID(2, 0)), -ESRCH);
	CHECK_OK(raw(device, KLOOM_IOC_RELEASE, FIRST_TASK));
	CHECK_EQ(raw(device, KLOOM_IOC_RELEASE, FIRST_TASK), -ESRCH);
	CHECK_EQ(raw_stats(device).queued, 1);
	CHECK_OK(raw(device, KLOOM_IOC_YIELD, 0));
	CHECK_EQ(raw_switched_to, FIRST_TASK);
}

TEST(task_is_frozen_once_in_each_wait_and_only_in_a_long_wait)
{
	int device = park_first_task();

	CHECK_EQ(raw(device, KLOOM_IOC_HOLD, HOLD(.flags = 1)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_HOLD, HOLD(.idle = 3600 * SEC)), -ESRCH);
	CHECK_EQ(raw(device, KLOOM_IOC_RELEASE, FIRST_TASK), -ESRCH);
	CHECK_EQ(raw(device, KLOOM_IOC_HOLD, HOLD()), 1);
	/* A cancel is not in the task's wait mask. */
	CHECK_OK(raw(device, KLOOM_IOC_CANCEL, FIRST_TASK));
	CHECK_OK(raw(device, KLOOM_IOC_RELEASE, FIRST_TASK));
	CHECK_EQ(raw_stats(device).queued, 0);
	CHECK_EQ(raw(device, KLOOM_IOC_HOLD, HOLD()), -ESRCH);

	CHECK_OK(raw(device, KLOOM_IOC_WAKE, FIRST_TASK));
	CHECK_OK(raw(device, KLOOM_IOC_YIELD, 0));
	CHECK_EQ(raw_switched_to, FIRST_TASK);
	CHECK_OK(raw(device, KLOOM_IOC_WAIT, WAIT(.deadline = KLOOM_NEVER)));
	CHECK_EQ(raw(device, KLOOM_IOC_HOLD, HOLD()), 1);
}

TEST(freeze_that_cannot_be_reported_is_undone)
{
	int device = park_first_task();
	void *read_only = CHECK_SYS(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	CHECK_EQ(raw(device, KLOOM_IOC_HOLD, read_only), -EFAULT);
	CHECK_OK(raw(device, KLOOM_IOC_WAKE, FIRST_TASK));
	CHECK_EQ(raw_stats(device).queued, 1);
}

static bool is_resident(const volatile void *address)
{
	unsigned char status;

	CHECK_SYS(mincore((void *)((uintptr_t)address & -(uintptr_t)getpagesize()), 1, &status));
	return status & 1;
}

TEST(probe_makes_no_page)
{
	int device = raw_runtime(SETUP());
	char *guard =
		CHECK_SYS(mmap(NULL, KLOOM_GUARD_UNIT + DEPTH, PROT_READ | PROT_WRITE, MAP_PRIVATE,
			       device, KLOOM_STACK_OFFSET(DEPTH, KLOOM_GUARD_UNIT)));
	volatile char *stack = guard + KLOOM_GUARD_UNIT;

	CHECK_EQ(raw(device, KLOOM_IOC_PROBE, guard), 0);
	CHECK_EQ(raw(device, KLOOM_IOC_PROBE, -8), 0);
	CHECK_EQ(raw(device, KLOOM_IOC_PROBE, stack), 0);
	CHECK(!is_resident(stack));
	*stack = 1;
	CHECK_EQ(raw(device, KLOOM_IOC_PROBE, stack), 1);
}

static void scribble(volatile char *area, size_t size)
{
	for (size_t i = 0; i < size; i += 256)
		area[i] = (char)(i / 256 | 1);
}

static void check_scribbles(const volatile char *area, size_t size)
{
	for (size_t i = 0; i < size; i += 256)
		CHECK_EQ(area[i], (char)(i / 256 | 1));
}

struct sleeper {
	_Atomic uintptr_t deepest;
	_Atomic uintptr_t untouched;
};

static __attribute__((noinline)) void go_deep(struct sleeper *sleeper)
{
	volatile char area[DEPTH];

	scribble(area, sizeof(area));
	sleeper->deepest = (uintptr_t)area;
}

static void *go_deep_and_sleep(void *argument)
{
	volatile char live[20 * KIB], unused[32 * KIB];
	struct sleeper *sleeper = argument;

	scribble(live, sizeof(live));
	sleeper->untouched = (uintptr_t)&unused[16 * KIB];
	go_deep(sleeper);
	CHECK_EQ(kloom_sleep_until(KLOOM_NEVER), -ECANCELED);
	check_scribbles(live, sizeof(live));
	go_deep(sleeper);
	return NULL;
}

static void await_trim(struct sleeper *sleeper)
{
	AWAIT(sleeper->deepest && !is_resident((void *)sleeper->deepest));
}

static void end(kloom_task_t task)
{
	CHECK_OK(kloom_cancel(task));
	CHECK_OK(join(task));
}

TASK_TEST(loses_the_pages_below_its_frames_and_gains_none, TWO_EXECUTORS)
{
	struct sleeper plain = { 0 }, own = { 0 };
	kloom_task_t first = spawn(go_deep_and_sleep, &plain);
	kloom_task_t second = spawn_with(ATTR(.flags = KLOOM_OWN_TLS), go_deep_and_sleep, &own);

	await_trim(&plain);
	await_trim(&own);
	CHECK(!is_resident((void *)plain.untouched));
	end(first);
	end(second);
}

TASK_TEST(is_trimmed_also_after_the_runtime_has_been_idle, ONE_EXECUTOR)
{
	struct sleeper sleeper = { 0 };
	kloom_task_t task;

	CHECK_OK(kloom_sleep(8 * SEC));
	task = spawn(go_deep_and_sleep, &sleeper);
	await_trim(&sleeper);
	end(task);
}

TASK_TEST(task_is_never_frozen_in_the_cooperative_order, ONE_COOPERATIVE)
{
	struct sleeper sleeper = { 0 };
	kloom_task_t task = spawn(go_deep_and_sleep, &sleeper);

	CHECK_OK(kloom_sleep(7 * SEC));
	CHECK(is_resident((void *)sleeper.deepest));
	end(task);
}

static void sleep_in_context(void)
{
	started++;
	CHECK_EQ(kloom_sleep_until(KLOOM_NEVER), -ECANCELED);
}

static __attribute__((noinline)) void enter_context(void *stack, size_t size)
{
	volatile char live[DEPTH];
	ucontext_t outer, inner;

	scribble(live, sizeof(live));
	/* cppcheck-suppress getcontextCalled */
	CHECK_SYS(getcontext(&inner));
	inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	inner.uc_link = &outer;
	/* cppcheck-suppress makecontextCalled */
	makecontext(&inner, sleep_in_context, 0);
	/* cppcheck-suppress swapcontextCalled */
	CHECK_SYS(swapcontext(&outer, &inner));
	check_scribbles(live, sizeof(live));
}

static void *use_context(void *elsewhere)
{
	char array[DEPTH];

	enter_context(elsewhere ?: array, DEPTH);
	return NULL;
}

TASK_TEST(keeps_its_frames_while_it_waits_in_another_context, ONE_EXECUTOR)
{
	static char low[DEPTH];
	char parents[DEPTH];
	kloom_task_t tasks[] = { spawn(use_context, NULL), spawn(use_context, low),
				 spawn(use_context, parents), 0 };
	struct sleeper last = { 0 };

	/* Once the manager's round has trimmed the last task, it has been past the other three. */
	AWAIT(started == 3);
	tasks[3] = spawn(go_deep_and_sleep, &last);
	await_trim(&last);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		end(tasks[i]);
}

TEST_HARNESS_MAIN
