// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "lib/check.h"
#include "policy/lib/world.h"

#define LEAST_TICK (20 * USEC)

struct world *world_new(bool cooperative)
{
	struct world *world = calloc(1, sizeof(*world));

	CHECK(world);
	kloom_rq_init(&world->rq, cooperative, SLICE, 100);
	world->next_tick = FOR_EVER;
	return world;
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

static void spawn_child(struct world *world, struct task *parent)
{
	struct task *child = calloc(1, sizeof(*child));

	CHECK(child);
	init_task(child, (struct habit){ 0, USEC, FOR_EVER, parent->habit.class }, 0);
	child->parent = parent;
	enqueue(world, child, KLOOM_CHILD);
}

static void run_next(struct world *world, bool new_holder)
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
	new_holder |= task->has_thread;
	world->threads -= task->has_thread;
	for (int i = 0; i < task->habit.children && !task->has_thread; i++)
		spawn_child(world, task);
	task->has_thread = false;
	world->running = task;
	if (kloom_rq_preempts(&world->rq))
		tick_within(world, (new_holder ? kloom_rq_early_tick(&world->rq) : 0) ?: SLICE);
}

static void preempt(struct world *world)
{
	world->running->has_thread = true;
	world->threads++;
	world->most_threads = max(world->most_threads, world->threads);
	enqueue(world, world->running, KLOOM_PREEMPTED);
	run_next(world, true);
}

static void submit(struct world *world, struct task *task, enum kloom_reason why)
{
	s64 patience;

	enqueue(world, task, why);
	if (!world->running) {
		run_next(world, true);
	} else if (kloom_rq_may_make_way(&world->rq, &task->entity)) {
		patience = kloom_rq_patience(&world->rq);
		if (patience)
			tick_within(world, patience);
		else
			preempt(world);
	}
}

static void sleep_until(struct world *world, struct task *task, s64 due)
{
	struct task **link = &world->sleepers;

	while (*link && (*link)->due <= due)
		link = &(*link)->next_sleeper;
	task->due = due;
	task->next_sleeper = *link;
	*link = task;
}

struct task *world_add(struct world *world, int count, struct habit habit)
{
	struct task *tasks = calloc(count, sizeof(*tasks));

	CHECK(tasks);
	world->families++;
	for (int i = 0; i < count; i++) {
		init_task(&tasks[i], habit, world->families);
		if (habit.start)
			sleep_until(world, &tasks[i], world->now + habit.start);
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
		sleep_until(world, task, world->now + task->habit.sleep);
	else if (task->parent)
		free(task);
	run_next(world, false);
}

static void tick(struct world *world)
{
	s64 patience;

	world->ticks++;
	world->next_tick = FOR_EVER;
	if (!world->running) {
		kloom_rq_stop_ticking(&world->rq);
		return;
	}
	patience = kloom_rq_tick(&world->rq, false);
	tick_within(world, patience ?: SLICE);
	if (!patience)
		preempt(world);
}

void world_run(struct world *world, s64 duration)
{
	s64 end = world->now + duration;

	while (world->now < end) {
		struct task *running = world->running, *sleeper = world->sleepers;
		s64 next = min(end, world->next_tick);

		if (sleeper)
			next = min(next, sleeper->due);
		if (running) {
			next = min(next, world->now + running->left);
			running->left -= next - world->now;
			(running->parent ?: running)->cpu_time += next - world->now;
			kloom_rq_charge(&world->rq, &running->entity, next - world->now);
		}
		world->now = next;

		if (running && !running->left) {
			end_burst(world, running);
		} else if (sleeper && sleeper->due == next) {
			world->sleepers = sleeper->next_sleeper;
			submit(world, sleeper, KLOOM_WOKEN);
		} else if (next == world->next_tick) {
			tick(world);
		}
	}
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
