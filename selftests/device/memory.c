// SPDX-License-Identifier: GPL-2.0-only
/* Memory comes back after a burst, and what is given back can be had again. */
/* quick: 6.12/2 debug/2 */
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "lib/sync.h"
#include "lib/system.h"
#include "userlib/base/thread.h"

#define KIB 1024L
#define MIB (1024 * KIB)
#define BURST (2000 + scaled(18000))
#define SOCKETS (2500 + scaled(1500))

CGROUP_FIXTURE(memory, "+memory");

static void begin_to_measure(void)
{
	/*
	 * Otherwise khugepaged may make malloc's heap a huge page, which is large compared with the
	 * bounds here.
	 */
	CHECK_SYS(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	cgroup_enter();
}

#define MEMORY_TEST(name)                                     \
	static void *name##_task(void *unused);               \
	TEST_F_TIMEOUT(memory, name, 60)                      \
	{                                                     \
		begin_to_measure();                           \
		run(CONFIG(ONE_EXECUTOR), name##_task, NULL); \
	}                                                     \
	static void *name##_task(void *unused)

/* Each has run up to its first wait when this returns. */
static kloom_task_t *start_burst(void)
{
	int expected = started + BURST;
	kloom_task_t *tasks = spawn_many(BURST, sleep_for_ever);

	AWAIT(started == expected);
	return tasks;
}

static void end(kloom_task_t task)
{
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
}

MEMORY_TEST(comes_back_after_a_burst_and_old_handles_stay_stale)
{
	long before = memory_in_use();
	kloom_task_t *old = start_burst(), *fresh;

	cancel_all(old, BURST);
	for (int i = 0; i < BURST; i++)
		join(old[i]);
	/* Less than either of a task's two records. */
	AWAIT(memory_in_use() - before < MIB + BURST * 100L);

	for (int i = 0; i < BURST; i += 7) {
		CHECK_EQ(kloom_cancel(old[i]), -ESRCH);
		CHECK_EQ(kloom_join(old[i], NULL, 0), -ESRCH);
	}
	fresh = start_burst();
	for (int i = 0; i < BURST; i++)
		CHECK_EQ(kloom_detach(old[i]), -ESRCH);
	cancel_all(fresh, BURST);
	CHECK_EQ(join_all(fresh, BURST), -ECANCELED * (long)BURST);
	free(old);
	return unused;
}

static char *_Atomic in_a_hole;
static char *foreign; /* a mapping that is not the library's */

static void *note_stack_and_sleep(void *unused)
{
	in_a_hole = (char *)((uintptr_t)__builtin_frame_address(0) & -(uintptr_t)getpagesize());
	return sleep_for_ever(unused);
}

static bool map_into_the_hole(void)
{
	foreign = mmap(in_a_hole, 1, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	return foreign == in_a_hole;
}

/*
 * A surviving task keeps a page of stack, a page table, a page of the library's records and a block
 * of the module's. If it is a pthread, it also keeps a second page of stack, and pages of malloc's
 * heap and of a slab. malloc keeps its free pages until it is asked to trim them.
 */
static void *leave_survivors(void *unused)
{
	long before = memory_in_use();
	kloom_task_t *tasks = calloc(BURST, sizeof(*tasks));

	CHECK(tasks);
	for (int i = 0; i < BURST; i++)
		tasks[i] = spawn(
			i == BURST / 200 * 100 + 50 ? note_stack_and_sleep : sleep_for_ever, NULL);
	AWAIT(started == BURST);
	for (int i = 0; i < BURST; i++)
		if (i % 100)
			CHECK_OK(kloom_cancel(tasks[i]));
	for (int i = 0; i < BURST; i++)
		if (i % 100)
			join(tasks[i]);
	AWAIT((malloc_trim(0), memory_in_use()) - before <
	      MIB + BURST / 100 * (tasks_are_shared() ? 36 : 56) * KIB);

	AWAIT(map_into_the_hole());
	*foreign = 'x';
	for (int i = 0; i < BURST; i += 100)
		end(tasks[i]);
	free(tasks);
	return unused;
}

TEST_F_TIMEOUT(memory, comes_back_around_survivors_and_the_holes_are_free_for_others, 60)
{
	begin_to_measure();
	run(CONFIG(ONE_EXECUTOR), leave_survivors, NULL);
	CHECK_EQ(*foreign, 'x');
}

MEMORY_TEST(comes_back_after_a_plain_close_and_open_sockets_still_work)
{
	int kept[2], *fds = calloc(SOCKETS, sizeof(*fds));
	long before = memory_in_use();
	kloom_task_t reader;

	CHECK(fds);
	allow_descriptors(SOCKETS + 100);
	unix_pair(kept);
	reader = spawn(await_byte, as_ptr(kept[0]));
	for (int i = 0; i < SOCKETS; i++) {
		fds[i] = CHECK_SYS(socket(AF_UNIX, SOCK_DGRAM, 0));
		CHECK_EQ(read_byte(fds[i], kloom_now() + 50 * USEC), -ETIME);
	}
	for (int i = 0; i < SOCKETS; i++)
		close(fds[i]);
	/* Less than the sockets' inodes. */
	AWAIT(memory_in_use() - before < MIB + SOCKETS * 200L);
	put_byte(kept[1], 'x');
	CHECK_EQ(join(reader), 'x');
	free(fds);
	return unused;
}

/* As a signal handler does on a spare, whose last task has since ended and had its page zeroed. */
static void *cancel_with_zeroed_record(void *task)
{
	static struct kloom__task zeroed;

	kloom__thread.current = &zeroed;
	CHECK_OK(kloom_cancel(as_int(task)));
	kloom__thread.current = NULL;
	return NULL;
}

TASK_TEST(request_needs_nothing_of_the_current_record, ONE_EXECUTOR)
{
	kloom_task_t task = spawn(sleep_for_ever, NULL);

	join_thread(start_thread(cancel_with_zeroed_record, as_ptr(task)));
	CHECK_EQ(join(task), -ECANCELED);
}

static kloom_task_t *_Atomic stale;

static void *use_stale_handles(void *unused)
{
	for (int i = 0; !released; i = (i + 1) % BURST) {
		CHECK_EQ(kloom_join(stale[i], NULL, 0), -ESRCH);
		if (i % 64 == 0)
			nap();
	}
	return unused;
}

/* Bursts of changing size keep records on their way out while others are taken. */
TASK_TEST(spawns_and_stale_handles_may_meet_records_that_are_going, TWO_EXECUTORS)
{
	int64_t until = kloom_now() + 4 * SEC;
	kloom_task_t *first = start_burst(), prober;
	unsigned int seed = random_seed(0);

	for (int i = 0; i < BURST; i++)
		end(first[i]);
	stale = first;
	prober = spawn(use_stale_handles, NULL);
	do {
		int count = 1 + random_below(&seed, BURST / 10);

		CHECK_EQ(join_all(spawn_many(count, give_back), count), count * (count - 1L) / 2);
	} while (kloom_now() < until);
	released = true;
	join(prober);
	free(first);
}

TEST_HARNESS_MAIN
