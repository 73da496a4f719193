// SPDX-License-Identifier: GPL-2.0-only
/* The order in which a run queue gives out tasks, and which of them it lets go elsewhere. */
#include <kselftest_harness.h>

#include "lib/check.h"
#include "policy/lib/world.h"

static struct kloom_entity entities[26];

static struct kloom_entity *fresh(int index)
{
	kloom_entity_init(&entities[index], 0, index);
	return &entities[index];
}

/* Queues a new task for each reason in turn. drain() names those tasks a, b, c and so on. */
#define QUEUE(rq, ...)                                                  \
	do {                                                            \
		static const enum kloom_reason why[] = { __VA_ARGS__ }; \
                                                                        \
		for (size_t i = 0; i < ARRAY_SIZE(why); i++)            \
			kloom_rq_enqueue(rq, fresh(i), why[i]);         \
	} while (0)

/* Runs all the queued tasks, and returns their letters in the order in which they ran. */
static const char *drain(struct kloom_rq *rq)
{
	static char order[ARRAY_SIZE(entities) + 1];
	int count = 0;

	while (rq->nr_queued) {
		struct kloom_pick pick = kloom_rq_peek(rq);
		struct kloom_entity *next = pick.entity;

		kloom_rq_start(rq, pick);
		kloom_rq_stop(rq);
		order[count++] = (char)('a' + (next - entities));
	}
	order[count] = '\0';
	return order;
}

TEST(cooperative_tasks_run_in_the_order_they_came_but_for_an_eager_spawn)
{
	struct kloom_rq *rq = &world_new(true)->rq;

	QUEUE(rq, KLOOM_YIELDED, KLOOM_WOKEN, KLOOM_NEW, KLOOM_CHILD, KLOOM_EAGER, KLOOM_EAGER);
	CHECK_STREQ(drain(rq), "feabcd");
}

static void run_one_burst(struct kloom_rq *rq, struct kloom_entity *entity, s64 burst)
{
	kloom_rq_charge(rq, entity, burst);
	kloom_rq_end_burst(rq, entity);
	kloom_rq_stop(rq);
}

TEST(skipping_the_queue_leaves_the_same_accounts_as_passing_through_it)
{
	struct kloom_rq *direct = &world_new(false)->rq, *queued = &world_new(false)->rq;

	for (int i = 0; i < 4; i++)
		fresh(i);
	for (int i = 0; i < 200; i++) {
		struct kloom_entity *skips = &entities[i % 2], *passes = &entities[2 + i % 2];
		s64 burst = USEC << i * 7 % 11;

		CHECK(kloom_rq_may_skip_queue(direct, skips));
		kloom_rq_skip_queue(direct, skips);
		kloom_rq_enqueue(queued, passes, KLOOM_WOKEN);
		kloom_rq_start(queued, kloom_rq_peek(queued));
		run_one_burst(direct, skips, burst);
		run_one_burst(queued, passes, burst);

		CHECK_EQ(direct->switches, queued->switches);
		CHECK_EQ(direct->serving->time, queued->serving->time);
		CHECK_EQ(direct->serving->least_time, queued->serving->least_time);
		for (int level = 0; level < KLOOM_NR_LEVELS; level++)
			CHECK_EQ(direct->serving->queues[level].time,
				 queued->serving->queues[level].time);
	}
}

TEST(no_task_skips_the_queue_past_another_or_from_another_class)
{
	struct world *world = world_new(false);
	struct kloom_entity *stranger = fresh(0);

	stranger->class = world_add_class(world, 100);
	CHECK(!kloom_rq_may_skip_queue(&world->rq, stranger));
	stranger->counted_in = stranger->class;
	CHECK(!kloom_rq_may_skip_queue(&world->rq, stranger));
	kloom_rq_enqueue(&world->rq, fresh(1), KLOOM_YIELDED);
	CHECK(!kloom_rq_may_skip_queue(&world->rq, fresh(2)));
}

TEST(a_cooperative_task_is_never_preempted)
{
	struct world *world = world_new(true);
	const struct task *spinner = world_add(world, 1, (struct habit){ .burst = FOR_EVER });
	const struct task *woken = world_add(world, 1, (struct habit){ MSEC, USEC, MSEC });

	world_run(world, SEC);
	CHECK_EQ(spinner->cpu_time, SEC);
	CHECK_EQ(woken->cpu_time, 0);
}

TEST(a_cooperative_task_yields_in_one_call_of_256)
{
	const struct kloom_rq *cooperative = &world_new(true)->rq, *fair = &world_new(false)->rq;

	for (int i = 1; i <= 1000; i++) {
		CHECK_EQ(kloom_rq_yields_in_call(cooperative, i), i % 256 == 0);
		CHECK(!kloom_rq_yields_in_call(fair, i));
	}
}

static struct kloom_entity *with_bursts_of(struct kloom_rq *rq, int index, s64 burst)
{
	struct kloom_entity *entity = fresh(index);

	for (int i = 0; i < 4; i++) {
		kloom_rq_charge(rq, entity, burst);
		kloom_rq_end_burst(rq, entity);
	}
	return entity;
}

TEST(tasks_that_wake_together_run_in_the_order_of_their_bursts)
{
	static const s64 bursts[] = { 5 * MSEC, 300 * USEC, USEC, MSEC, 60 * USEC, 2 * USEC };
	struct kloom_rq *rq = &world_new(false)->rq;

	for (size_t i = 0; i < ARRAY_SIZE(bursts); i++)
		kloom_rq_enqueue(rq, with_bursts_of(rq, i, bursts[i]), KLOOM_WOKEN);
	kloom_rq_enqueue(rq, fresh(6), KLOOM_NEW);
	kloom_rq_enqueue(rq, fresh(7), KLOOM_EAGER);
	CHECK_STREQ(drain(rq), "hcfegbda");
}

TEST(a_borrower_goes_next_until_it_is_a_turn_ahead)
{
	struct kloom_rq *rq = &world_new(false)->rq;
	struct kloom_entity *borrower = with_bursts_of(rq, 1, 5 * MSEC);
	s64 lent = 0;

	kloom_rq_enqueue(rq, fresh(0), KLOOM_NEW);
	kloom_rq_charge(rq, borrower, 5 * MSEC);
	kloom_rq_enqueue(rq, borrower, KLOOM_PREEMPTED);
	for (s64 loan; lent < SEC && (loan = kloom_rq_lend(rq, borrower)); lent += loan) {
		CHECK_EQ(kloom_rq_peek(rq).entity, borrower);
		kloom_rq_start(rq, kloom_rq_peek(rq));
		kloom_rq_charge(rq, borrower, loan);
		CHECK_EQ(kloom_rq_time_left(rq), 0);
		kloom_rq_enqueue(rq, borrower, KLOOM_PREEMPTED);
		kloom_rq_stop(rq);
	}
	CHECK_EQ(lent, 2 * SLICE);
	CHECK_STREQ(drain(rq), "ab");
}

TEST(a_lock_with_no_known_holder_lends_to_the_task_that_was_preempted_last)
{
	struct kloom_rq *rq = &world_new(false)->rq;

	CHECK_EQ(kloom_rq_lend(rq, NULL), 0);
	kloom_rq_enqueue(rq, fresh(0), KLOOM_NEW);
	kloom_rq_enqueue(rq, with_bursts_of(rq, 1, 5 * MSEC), KLOOM_PREEMPTED);
	kloom_rq_enqueue(rq, with_bursts_of(rq, 2, 5 * MSEC), KLOOM_PREEMPTED);
	CHECK_GT(kloom_rq_lend(rq, NULL), 0);
	CHECK_STREQ(drain(rq), "cab");
}

TEST(a_task_keeps_its_place_across_a_lock_but_not_across_other_blocking)
{
	struct kloom_rq *rq = &world_new(false)->rq;

	kloom_rq_enqueue(rq, with_bursts_of(rq, 0, 300 * USEC), KLOOM_WOKEN);
	for (int i = 1; i <= 2; i++) {
		kloom_rq_charge(rq, with_bursts_of(rq, i, 300 * USEC), 300 * USEC);
		if (i == 2)
			kloom_rq_note_lock_wait(rq, &entities[i]);
		kloom_rq_end_burst(rq, &entities[i]);
		kloom_rq_enqueue(rq, &entities[i], KLOOM_UNBLOCKED);
	}
	CHECK_STREQ(drain(rq), "cab");
}

TEST(a_trade_is_offered_only_where_it_equals_a_yield)
{
	struct kloom_rq *rq = &world_new(true)->rq;

	CHECK(!kloom_rq_peek_to_trade(rq, fresh(2)));
	QUEUE(rq, KLOOM_NEW, KLOOM_YIELDED);
	kloom_rq_trade(rq, &entities[2], kloom_rq_peek_to_trade(rq, &entities[2]));
	kloom_rq_enqueue(rq, fresh(3), KLOOM_EAGER);
	CHECK(!kloom_rq_peek_to_trade(rq, &entities[0]));
	CHECK_STREQ(drain(rq), "dbc");
}

TEST(an_idle_thief_takes_half_but_no_spawner_from_behind_its_child)
{
	struct kloom_rq *victim = &world_new(false)->rq, *thief = &world_new(false)->rq;

	QUEUE(victim, KLOOM_EAGER, KLOOM_NEW, KLOOM_NEW, KLOOM_NEW, KLOOM_NEW);
	CHECK_EQ(kloom_rq_share(thief, false, victim, true), 2);
	CHECK_EQ(kloom_rq_share(thief, false, victim, false), 5);
	for (struct kloom_entity *next;
	     (next = kloom_rq_pick_to_move(thief, false, victim, true));) {
		kloom_rq_dequeue(victim, next);
		kloom_rq_enqueue(thief, next, KLOOM_MOVED);
	}
	CHECK_STREQ(drain(thief), "bcde");
	CHECK_EQ(kloom_rq_pick_to_move(thief, false, victim, false), &entities[0]);
}

TEST_HARNESS_MAIN
