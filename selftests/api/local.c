// SPDX-License-Identifier: GPL-2.0-only
/* Task-local values, clean-up handlers and stack bounds. */
#include "lib/sync.h"

static void mark_letter(void *letter)
{
	mark(as_int(letter));
}

static const struct kloom_local plain, marked = { .destroy = mark_letter };

static void *keep_own_value(void *unused)
{
	char value;

	CHECK(!kloom_local_get(&plain));
	CHECK_OK(kloom_local_set(&plain, &value));
	for (int i = 0; i < 5; i++) {
		kloom_yield();
		CHECK_EQ(kloom_local_get(&plain), &value);
		CHECK(!kloom_local_get(&marked));
	}
	return unused;
}

TASK_TEST(each_task_has_its_own_value_and_starts_with_none, TWO_EXECUTORS)
{
	for (int round = 0; round < 2; round++)
		join_all(spawn_many(50, keep_own_value), 50);
}

static void *set_twice(void *last)
{
	CHECK_OK(kloom_local_set(&marked, as_ptr('x')));
	CHECK_OK(kloom_local_set(&marked, last));
	CHECK_EQ(kloom_local_get(&marked), last);
	return NULL;
}

TASK_TEST(only_the_last_value_is_destroyed, STEPWISE)
{
	join(spawn(set_twice, NULL));
	join(spawn(set_twice, as_ptr('a')));
	CHECK_STREQ(trail, "a");
}

static void wait_and_mark(void *letter)
{
	CHECK_OK(kloom_sleep(MSEC));
	CHECK_EQ(kloom_local_get(&marked), 'e');
	mark_letter(letter);
}

static int mark_when_cancelled(void *letter)
{
	(void)kloom_sleep_until(KLOOM_NEVER);
	mark_letter(letter);
	return 0;
}

static void *gather_belongings(void *unused)
{
	CHECK_OK(kloom_cleanup_push(wait_and_mark, as_ptr('d')));
	CHECK_OK(kloom_group_spawn(new_group(NULL), ATTR(.flags = KLOOM_EAGER), mark_when_cancelled,
				   as_ptr('b'), 0));
	CHECK_OK(kloom_local_set(&marked, as_ptr('e')));
	CHECK_OK(kloom_cleanup_push(mark_letter, as_ptr('c')));
	(void)kloom_sleep_until(KLOOM_NEVER);
	mark('a');
	return unused;
}

TASK_TEST(members_end_then_handlers_run_then_destructors, STEPWISE)
{
	kloom_task_t task = spawn_eager(gather_belongings, NULL);

	CHECK_OK(kloom_cancel(task));
	join(task);
	CHECK_STREQ(trail, "abcde");
}

TASK_TEST(a_kill_runs_none_of_them, STEPWISE)
{
	kloom_task_t task = spawn_eager(gather_belongings, NULL);

	await_waiters();
	kill_and_join(task);
	CHECK_STREQ(trail, "");
}

static void free_group(void *group)
{
	CHECK_OK(kloom_group_free(group));
	CHECK_OK(kloom_local_set(&marked, as_ptr('b')));
	CHECK_OK(kloom_cleanup_push(mark_letter, as_ptr('a')));
}

static void *leave_a_group_to_a_destructor(void *unused)
{
	(void)unused;
	static const struct kloom_local group = { .destroy = free_group };

	return as_ptr(kloom_local_set(&group, new_group(NULL)));
}

TASK_TEST(a_destructor_may_free_a_group_and_leave_more_to_do, STEPWISE)
{
	CHECK_OK(join(spawn(leave_a_group_to_a_destructor, NULL)));
	CHECK_STREQ(trail, "ab");
}

static void read_and_keep(void *rwlock)
{
	CHECK_OK(kloom_rwlock_read(rwlock, 0));
}

static void *return_before_a_handler(void *rwlock)
{
	CHECK_OK(kloom_cleanup_push(read_and_keep, rwlock));
	return as_ptr(7);
}

/* Once there are classes, a task that takes a read lock is put on a list of readers. */
TASK_TEST(the_result_outlasts_a_handler_that_takes_a_lock, STEPWISE)
{
	struct kloom_rwlock rwlock = { 0 };
	kloom_class_t class;

	CHECK_OK(kloom_class_new(&class, "other", 0));
	for (int i = 0; i < 3; i++)
		CHECK_EQ(join(spawn(return_before_a_handler, &rwlock)), 7);
}

TASK_TEST(pop_runs_or_drops_the_last_handler, STEPWISE)
{
	CHECK_EQ(kloom_cleanup_pop(true), -ENOENT);
	CHECK_OK(kloom_cleanup_push(mark_letter, as_ptr('a')));
	CHECK_OK(kloom_cleanup_push(mark_letter, as_ptr('b')));
	CHECK_OK(kloom_cleanup_pop(false));
	CHECK_OK(kloom_cleanup_pop(true));
	CHECK_EQ(kloom_cleanup_pop(true), -ENOENT);
	CHECK_STREQ(trail, "a");
	CHECK_EQ(kloom_cleanup_push(NULL, NULL), -EINVAL);
	CHECK_EQ(kloom_local_set(&(struct kloom_local){ .reserved[4] = 1 }, trail), -EINVAL);
}

TEST(a_plain_thread_has_none_of_these)
{
	void *low;
	size_t size;

	CHECK_EQ(kloom_local_set(&plain, trail), -EPERM);
	CHECK(!kloom_local_get(&plain));
	CHECK_EQ(kloom_cleanup_push(mark_letter, NULL), -EPERM);
	CHECK_EQ(kloom_cleanup_pop(true), -EPERM);
	CHECK_EQ(kloom_stack_bounds(&low, &size), -EPERM);
}

/* Whether the kernel can read the byte. */
static bool is_mapped(const char *address)
{
	int fds[2];

	CHECK_SYS(pipe(fds));
	return write(fds[1], address, 1) == 1;
}

static void *measure_stack(void *wanted)
{
	const char *frame = __builtin_frame_address(0);
	void *low;
	size_t size;

	CHECK_OK(kloom_stack_bounds(&low, &size));
	CHECK(size >= (size_t)as_int(wanted) && size < 2 * (size_t)as_int(wanted));
	CHECK_LT(frame, (char *)low + size);
	CHECK_GT(frame, (char *)low + size - 4096);
	CHECK(is_mapped(low));
	CHECK(!is_mapped((char *)low - 1));
	return NULL;
}

TASK_TEST(stack_bounds_are_exact, DEFAULT_CONFIG)
{
	join(spawn(measure_stack, as_ptr(256 << 10)));
	join(spawn_with(ATTR(.stack_size = 8 << 20), measure_stack, as_ptr(8 << 20)));
}

TEST_HARNESS_MAIN
