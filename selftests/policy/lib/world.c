// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "lib/check.h"
#include "policy/lib/world.h"

#define LEAST_TICK (20 * USEC)

static struct world *make_world(bool cooperative, s64 slice)
{
	struct world *world = calloc(1, sizeof(*world));

	CHECK(world);
	kloom_rq_init(&world->rq, cooperative, slice, 100);
	world->next_tick = FOR_EVER;
	return world;
}

struct world *world_new(bool cooperative)
{
	return make_world(cooperative, SLICE);
}

struct world *world_with_slice(s64 slice)
{
	return make_world(false, slice);
}

unsigned int world_add_class(struct world *world, unsigned int weight)
{
	struct kloom_class_rq *class = malloc(sizeof(*class));

	CHECK(class);
	kloom_rq_add_class(&world->rq, ++world->added_classes, class, weight);
	return world->added_classes;
}

static void enqueue(struct world *world, struct task *task, enum kloom_reason why)
{
	task->queued_at = world->now;
	task->queued = true;
	kloom_rq_enqueue(&world->rq, &task->entity, why);
}

static void tick_within(struct world *world, s64 delay)
{
	world->next_tick = min(world->next_tick, world->now + max(delay, LEAST_TICK));
}

static void init_task(struct task *task, struct habit habit, u32 family)
{
	kloom_entity_init(&task->entity, habit.class, family);
	task->habit = habit;
	task->left = habit.light_bursts ? USEC : habit.burst;
}

static void spawn_child(struct world *world, struct task *parent, s64 burst)
{
	struct task *child = calloc(1, sizeof(*child));

	CHECK(child);
	init_task(child, (struct habit){ 0, burst, FOR_EVER, parent->habit.class }, 0);
	child->parent = parent;
	enqueue(world, child, KLOOM_CHILD);
}

static void run_next(struct world *world)
{
	struct kloom_pick pick;
	struct task *task;

	kloom_rq_stop(&world->rq);
	world->running = NULL;
	if (!world->rq.nr_queued)
		return;
	pick = kloom_rq_peek(&world->rq);
	task = container_of(pick.entity, struct task, entity);
	kloom_rq_start(&world->rq, pick);
	task->worst_wait = max(task->worst_wait, world->now - task->queued_at);
	task->queued = false;
	world->running = task;
	if (kloom_rq_preempts(&world->rq))
		tick_within(world, world->rq.period);
}

static s64 run_for(struct world *world, struct task *task, s64 time);

static void preempt(struct world *world)
{
	world->now += run_for(world, world->running, world->running->habit.stop_time);
	world->running->left_of_switch += SWITCH_COST;
	enqueue(world, world->running, KLOOM_PREEMPTED);
	run_next(world);
}

static void submit(struct world *world, struct task *task, enum kloom_reason why)
{
	s64 time_left;

	enqueue(world, task, why);
	if (!world->running) {
		run_next(world);
	} else if (kloom_rq_may_make_way(&world->rq, &task->entity, why)) {
		time_left = kloom_rq_time_left(&world->rq);
		if (time_left)
			tick_within(world, time_left);
		else
			preempt(world);
	}
}

static void line_up(struct task **link, struct task *task, s64 due)
{
	while (*link && (*link)->due <= due)
		link = &(*link)->next;
	task->due = due;
	task->next = *link;
	*link = task;
}

/* The world's lock is like libc's: nothing names its holder, and whoever comes first gets it. */
static void lock_or_wait(struct world *world, struct task *task)
{
	s64 loan;

	if (!world->lock_holder) {
		world->lock_holder = task;
		task->left_of_hold = min(task->habit.hold, task->left);
		return;
	}
	kloom_rq_note_lock_wait(&world->rq, &task->entity);
	loan = kloom_rq_lend(&world->rq, NULL);
	if (loan)
		tick_within(world, loan);
	kloom_rq_end_burst(&world->rq, &task->entity);
	line_up(&world->lock_waiters, task, world->now);
	run_next(world);
}

static void unlock(struct world *world)
{
	struct task *waiter = world->lock_waiters;

	world->lock_holder = NULL;
	if (waiter) {
		world->lock_waiters = waiter->next;
		submit(world, waiter, KLOOM_WOKEN);
	}
}

struct task *world_add(struct world *world, int count, struct habit habit)
{
	struct task *tasks = calloc(count, sizeof(*tasks));

	CHECK(tasks);
	world->families++;
	for (int i = 0; i < count; i++) {
		init_task(&tasks[i], habit, habit.family ?: ~world->families);
		if (habit.start)
			line_up(&world->sleepers, &tasks[i], world->now + habit.start);
		else
			submit(world, &tasks[i], KLOOM_NEW);
	}
	return tasks;
}

static void end_burst(struct world *world, struct task *task)
{
	task->bursts++;
	task->left = task->bursts < task->habit.light_bursts ? USEC : task->habit.burst;
	if (task->habit.sleep == FOR_EVER)
		kloom_rq_end_last_burst(&world->rq, &task->entity);
	else
		kloom_rq_end_burst(&world->rq, &task->entity);
	kloom_rq_stop(&world->rq);
	if (!task->habit.sleep)
		enqueue(world, task, KLOOM_YIELDED);
	else if (task->habit.sleep != FOR_EVER)
		line_up(&world->sleepers, task, world->now + task->habit.sleep);
	else if (task->parent)
		free(task);
	run_next(world);
}

static void tick(struct world *world)
{
	struct kloom_tick verdict;

	world->ticks++;
	world->next_tick = FOR_EVER;
	if (!world->running) {
		kloom_rq_stop_ticking(&world->rq);
		return;
	}
	verdict = kloom_rq_tick(&world->rq);
	tick_within(world, verdict.again);
	if (verdict.stops)
		preempt(world);
}

static void spawn_children(struct world *world, struct task *task, s64 work)
{
	s64 every = task->habit.burst / task->habit.children;

	for (s64 n = (task->left + work) / every - task->left / every; n; n--)
		spawn_child(world, task, task->habit.children_spin ? FOR_EVER : USEC);
}

/*
 * Runs the task for up to the given time, and returns the time used. That is less if the task
 * reaches the end of its burst, of its critical section or of the cost of a switch.
 */
static s64 run_for(struct world *world, struct task *task, s64 time)
{
	struct task *owner = task->parent ?: task;
	bool holds = world->lock_holder == task;

	if (task->left_of_switch) {
		time = min(time, task->left_of_switch);
		task->left_of_switch -= time;
	} else {
		time = min(time, holds ? task->left_of_hold : task->left);
		task->left -= time;
		if (task->habit.children)
			spawn_children(world, task, time);
		task->left_of_hold -= holds ? time : 0;
		owner->work += time;
	}
	owner->cpu_time += time;
	kloom_rq_charge(&world->rq, &task->entity, time);
	return time;
}

static bool needs_lock(const struct world *world, const struct task *task)
{
	return task->habit.hold && task->left && !task->left_of_switch &&
	       world->lock_holder != task;
}

void world_run(struct world *world, s64 duration)
{
	s64 end = world->now + duration;

	while (world->now < end) {
		struct task *running = world->running, *sleeper = world->sleepers;
		s64 next = min(end, world->next_tick);

		if (running && needs_lock(world, running)) {
			lock_or_wait(world, running);
			continue;
		}
		if (sleeper)
			next = min(next, sleeper->due);
		next = max(next, world->now);
		world->now =
			running ? world->now + run_for(world, running, next - world->now) : next;

		if (running && world->lock_holder == running && !running->left_of_hold) {
			unlock(world);
		} else if (running && !running->left && !running->left_of_switch) {
			end_burst(world, running);
		} else if (sleeper && sleeper->due <= world->now) {
			world->sleepers = sleeper->next;
			submit(world, sleeper,
			       sleeper->habit.blocks ? KLOOM_UNBLOCKED : KLOOM_WOKEN);
		} else if (world->next_tick <= world->now) {
			tick(world);
		}
	}
}

s64 total_work(const struct task *tasks, int count)
{
	s64 total = 0;

	for (int i = 0; i < count; i++)
		total += tasks[i].work;
	return total;
}

s64 total_cpu_time(const struct task *tasks, int count)
{
	s64 total = 0;

	for (int i = 0; i < count; i++)
		total += tasks[i].cpu_time;
	return total;
}

s64 worst_wait(const struct world *world, const struct task *tasks, int count)
{
	s64 worst = 0;

	for (int i = 0; i < count; i++) {
		worst = max(worst, tasks[i].worst_wait);
		if (tasks[i].queued)
			worst = max(worst, world->now - tasks[i].queued_at);
	}
	return worst;
}
