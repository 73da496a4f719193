// SPDX-License-Identifier: GPL-2.0-only
/* Generators. */
#include "lib/sync.h"

static struct kloom_generator *new_generator(kloom_generator_fn fn, void *arg)
{
	struct kloom_generator *generator;

	CHECK_OK(kloom_generator_new(&generator, sizeof(int), NULL, fn, arg));
	return generator;
}

static int next(struct kloom_generator *generator)
{
	int item, error = kloom_generator_next(generator, &item, patience());

	return error ? error : item;
}

/* Yields 'a' and 'b', and marks what it has got to. */
static int letters(struct kloom_generator *generator, void *result)
{
	int error = 0;

	for (int letter = 'a'; letter <= 'b' && !error; letter++) {
		mark(letter);
		error = kloom_generator_yield(generator, &letter);
	}
	mark(error == -ECANCELED ? '!' : '.');
	return as_int(result);
}

TASK_TEST(it_runs_only_on_demand, STEPWISE)
{
	struct kloom_generator *generator = new_generator(letters, NULL);

	await_waiters();
	CHECK_STREQ(trail, "");
	CHECK_EQ(next(generator), 'a');
	await_waiters();
	CHECK_STREQ(trail, "a");
	CHECK_EQ(next(generator), 'b');
	for (int i = 0; i < 3; i++)
		CHECK_EQ(next(generator), -EPIPE);
	CHECK_STREQ(trail, "ab.");
	CHECK_OK(kloom_generator_free(generator));
}

TASK_TEST(a_failure_comes_after_the_items, TWO_EXECUTORS)
{
	struct kloom_generator *generator = new_generator(letters, as_ptr(-EIO));

	CHECK_EQ(next(generator), 'a');
	CHECK_EQ(next(generator), 'b');
	CHECK_EQ(next(generator), -EIO);
	CHECK_EQ(next(generator), -EIO);
}

static int late_letters(struct kloom_generator *generator, void *result)
{
	AWAIT(released);
	return letters(generator, result);
}

TASK_TEST(a_late_item_is_kept_and_asked_for_only_once, STEPWISE)
{
	struct kloom_generator *generator = new_generator(late_letters, NULL);

	for (int i = 0; i < 3; i++)
		CHECK_EQ(kloom_generator_next(generator, NULL, 0), -ETIME);
	released = true;
	AWAIT(*trail);
	CHECK_EQ(next(generator), 'a');
	await_waiters();
	CHECK_STREQ(trail, "a");
}

static int shielded_letters(struct kloom_generator *generator, void *result)
{
	kloom_shield();
	return letters(generator, result);
}

TASK_TEST(free_unwinds_one_that_has_started, STEPWISE)
{
	struct kloom_generator *generator = new_generator(shielded_letters, NULL);

	CHECK_OK(kloom_generator_free(new_generator(letters, NULL)));
	CHECK_EQ(next(generator), 'a');
	CHECK_OK(kloom_generator_free(generator));
	CHECK_STREQ(trail, "a!");
}

static void *borrow_and_abandon(void *others)
{
	CHECK_EQ(kloom_generator_free(others), -EPERM);
	return as_ptr(next(new_generator(letters, NULL)));
}

TASK_TEST(it_ends_with_its_owner, STEPWISE)
{
	struct kloom_generator *generator = new_generator(letters, NULL);

	CHECK_EQ(join(spawn(borrow_and_abandon, generator)), 'a');
	CHECK_STREQ(trail, "a!");
	CHECK_EQ(next(generator), 'a');
}

TEST_HARNESS_MAIN
