// SPDX-License-Identifier: GPL-2.0-only
/* Task-local values that pass from a task to those that it spawns. */
#include "lib/sync.h"

static atomic_int first, second; /* how often each has been destroyed */

static void count_destruction(void *value)
{
	++*(atomic_int *)value;
}

static const struct kloom_local request = { .destroy = count_destruction, .flags = KLOOM_INHERIT };
static const struct kloom_local label = { .flags = KLOOM_INHERIT }, own;

static void *get_request(void *unused)
{
	CHECK_EQ(kloom_local_get(&label), 'L');
	CHECK_EQ(kloom_local_get(&own), unused);
	return kloom_local_get(&request);
}

static int ask_a_child(void *expected)
{
	CHECK_EQ(join(spawn(get_request, NULL)), expected);
	return 0;
}

static int yield_request(struct kloom_generator *generator, void *unused)
{
	void *value = get_request(unused);

	return kloom_generator_yield(generator, &value);
}

static void *spawn_every_kind(void *unused)
{
	struct kloom_generator *generator;
	struct kloom_group *group;
	void *value;

	CHECK_OK(kloom_local_set(&label, as_ptr('L')));
	CHECK_OK(kloom_local_set(&own, as_ptr('O')));
	CHECK_OK(kloom_local_set(&request, &first));
	ask_a_child(&first);
	group = new_group(GROUP(.deadline = patience()));
	add_member(group, ask_a_child, &first);
	CHECK_OK(kloom_group_wait(group, patience()));
	CHECK_OK(kloom_generator_new(&generator, sizeof(value), NULL, yield_request, NULL));
	CHECK_OK(kloom_generator_next(generator, &value, patience()));
	CHECK_EQ(value, &first);
	CHECK_OK(kloom_generator_free(generator));

	/* They have all ended, and the task that watches the group's deadline holds nothing. */
	CHECK_EQ(first, 0);
	CHECK_OK(kloom_local_set(&request, NULL));
	CHECK_EQ(first, 1);
	return unused;
}

TASK_TEST(a_value_reaches_tasks_members_generators_and_their_children, TWO_EXECUTORS)
{
	join(spawn(spawn_every_kind, NULL));
	CHECK_EQ(first, 1);
}

static void *hold(void *expected)
{
	AWAIT(released);
	CHECK_EQ(kloom_local_get(&request), expected);
	CHECK_EQ(*(atomic_int *)expected, 0);
	return NULL;
}

static void *serve_two_requests(void *children)
{
	for (int i = 0; i < 40; i++) {
		atomic_int *value = i < 20 ? &first : &second;

		CHECK_OK(kloom_local_set(&request, value));
		((kloom_task_t *)children)[i] = spawn(hold, value);
	}
	return NULL;
}

TASK_TEST(the_last_task_to_have_a_value_destroys_it, TWO_EXECUTORS)
{
	kloom_task_t children[40];

	join(spawn(serve_two_requests, children));
	CHECK(first == 0 && second == 0);
	released = true;
	for (int i = 0; i < 40; i++)
		join(children[i]);
	CHECK(first == 1 && second == 1);
}

static void *replace(void *value)
{
	return as_ptr(kloom_local_set(&request, value));
}

TASK_TEST(what_a_child_sets_or_suffers_is_its_own_affair, DEFAULT_CONFIG)
{
	CHECK_OK(kloom_local_set(&request, &first));
	CHECK_OK(join(spawn(replace, &second)));
	CHECK_OK(join(spawn(replace, NULL)));
	kill_and_join(spawn(sleep_for_ever, NULL));
	CHECK_EQ(kloom_local_get(&request), &first);
	CHECK(first == 0 && second == 1);
	CHECK_OK(kloom_local_set(&request, &second));
	CHECK_EQ(first, 1);
	CHECK_EQ(kloom_local_set(&(struct kloom_local){ .flags = 1 }, &first), -EINVAL);
}

TEST_HARNESS_MAIN
