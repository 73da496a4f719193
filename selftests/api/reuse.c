// SPDX-License-Identifier: GPL-2.0-only
/* What a task leaves goes to later ones, on any executor, and none of them can tell. */
/* quick: 6.12/2 */
#include "lib/tasks.h"

#define KIB 1024L
#define MIB (1024 * KIB)

static kloom_task_t handles[6000];
static atomic_int nr_handles;

static void *note_handle(void *arg)
{
	int index = nr_handles++;

	CHECK_LT(index, (int)ARRAY_SIZE(handles));
	handles[index] = kloom_self();
	return arg;
}

static int compare_handles(const void *a, const void *b)
{
	kloom_task_t first = *(const kloom_task_t *)a, second = *(const kloom_task_t *)b;

	return (first > second) - (first < second);
}

static void check_handles_differ(int expected)
{
	CHECK_EQ(nr_handles, expected);
	qsort(handles, expected, sizeof(*handles), compare_handles);
	for (int i = 1; i < expected; i++)
		CHECK_NE(handles[i - 1], handles[i]);
}

static void *spawn_singly_and_in_a_crowd(void *unused)
{
	for (int i = 0; i < 600; i++)
		join(spawn(note_handle, NULL));
	join_all(spawn_many(200, note_handle), 200);
	return unused;
}

TEST(no_handle_comes_twice_even_in_a_later_run)
{
	for (int i = 0; i < 2; i++)
		run(CONFIG(ONE_EXECUTOR), spawn_singly_and_in_a_crowd, NULL);
	check_handles_differ(2 * 800);
}

static void *keep_to_own_stack(void *size)
{
	volatile kloom_task_t mine = kloom_self();
	size_t actual;
	char *low;

	CHECK_OK(kloom_stack_bounds((void **)&low, &actual));
	/* What is left of the room for its thread-locals comes on top. */
	CHECK_LT(actual - (as_int(size) ?: 256 * KIB), 16 * KIB);
	CHECK_LT((size_t)((const volatile char *)&mine - low), actual);
	CHECK_OK(kloom_yield());
	CHECK_EQ(mine, kloom_self());
	return note_handle(size);
}

static void *spawn_crowds(void *stream)
{
	static const long sizes[] = { 0, 0, 0, 256 * KIB, 512 * KIB };
	unsigned int seed = random_seed(as_int(stream));
	kloom_task_t tasks[300];
	long asked[300];

	for (int left = scaled(1000), count; left; left -= count) {
		count = 1 + random_below(&seed, random_below(&seed, 2) ? 300 : 3) % left;
		for (int i = 0; i < count; i++) {
			asked[i] = sizes[random_below(&seed, ARRAY_SIZE(sizes))];
			tasks[i] = spawn_with(ATTR(.stack_size = asked[i]), keep_to_own_stack,
					      as_ptr(asked[i]));
		}
		for (int i = 0; i < count; i++)
			CHECK_EQ(join(tasks[i]), asked[i]);
	}
	return NULL;
}

TASK_TEST(tasks_from_all_executors_and_a_thread_share_nothing, .executors = 4)
{
	pthread_t thread = start_thread(spawn_crowds, as_ptr(4));

	join_all(spawn_many(4, spawn_crowds), 4);
	join_thread(thread);
	check_handles_differ(5 * scaled(1000));
}

#define SMALL ATTR(.stack_size = 64 * KIB)

static atomic_int room;

static void *measure_room(void *unused)
{
	kloom_task_t tasks[100];
	int count = 0, error;

	while (!(error = kloom_spawn(&tasks[count], SMALL, sleep_for_ever, NULL)))
		CHECK_LT(++count, (int)ARRAY_SIZE(tasks));
	CHECK_EQ(error, -ENOMEM);
	cancel_all(tasks, count);
	for (int i = 0; i < count; i++)
		join(tasks[i]);
	room = count ?: -1;
	return unused;
}

static void *measure_room_when_asked(void *asked)
{
	/* A default task takes a little from malloc, whose arena for this thread has to be mapped. */
	void *volatile memory = malloc(1);

	free(memory);
	released = true;
	AWAIT(*(atomic_bool *)asked);
	return measure_room(NULL);
}

TASK_TEST(a_spawn_finds_every_free_stack_when_no_more_can_be_mapped, STEPWISE)
{
	static atomic_bool asked;
	pthread_t thread;
	int for_a_task;

	if (on_threads())
		skip("threads keep no free stacks");
	thread = start_thread(measure_room_when_asked, &asked);
	AWAIT(released);
	join(spawn_with(SMALL, give_back, NULL));
	CHECK_SYS(setrlimit(RLIMIT_AS, &(struct rlimit){ 0, RLIM_INFINITY }));
	measure_room(NULL);
	for_a_task = atomic_exchange(&room, 0);
	CHECK_GT(for_a_task, 0);

	/* The last task to end on a thread keeps its stack for a while. */
	join(spawn(give_back, NULL));
	asked = true;
	AWAIT(room);
	CHECK_EQ(room, for_a_task);
	join_thread(thread);
}

#define LARGE ATTR(.stack_size = 4 * MIB)

static void *dirty_stack(void *unused)
{
	volatile char area[MIB];

	for (size_t i = 0; i < sizeof(area); i += 4096)
		area[i] = 1;
	return unused;
}

static long resident(void)
{
	return read_field("/proc/self/status", "VmRSS:") * KIB;
}

static long resident_after_two_tasks(void)
{
	kloom_task_t first = spawn_with(LARGE, give_back, NULL);

	join(spawn_with(LARGE, give_back, NULL));
	join(first);
	CHECK_OK(kloom_sleep(20 * MSEC));
	return resident();
}

TASK_TEST(a_trickle_of_tasks_does_not_keep_the_stacks_of_a_few_more, ONE_EXECUTOR)
{
	long before = resident();
	kloom_task_t tasks[24];

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		tasks[i] = spawn_with(LARGE, dirty_stack, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		join(tasks[i]);
	AWAIT(resident_after_two_tasks() - before < 12 * MIB);
}

TEST_HARNESS_MAIN
