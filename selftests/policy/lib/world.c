// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "lib/check.h"
#include "policy/lib/world.h"

struct world *world_new(bool cooperative)
{
	struct world *world = calloc(1, sizeof(*world));

	CHECK(world);
	kloom_rq_init(&world->rq, cooperative, MSEC);
	world->next_tick = FOR_EVER;
	return world;
}

static void enqueue(struct world *world, struct task *task, enum kloom_reason why)
{
	task->queued_at = world->now;
	kloom_rq_enqueue(&world->rq, &task->entity, why);
}

static void run_next(struct world *world)
{
	struct task *task;

	world->running = NULL;
	if (!world->rq.nr_queued)
		return;
	task = container_of(kloom_rq_peek(&world->rq), struct task, entity);
	kloom_rq_dequeue(&world->rq, &task->entity);
	kloom_rq_start(&world->rq, &task->entity);
	task->worst_wait = max(task->worst_wait, world->now - task->queued_at);
	world->threads -= task->has_thread;
	task->has_thread = false;
	world->running = task;
	if (world->next_tick == FOR_EVER && kloom_rq_preempts(&world->rq))
		world->next_tick = world->now + kloom_rq_next_tick(&world->rq);
}

static void obey(struct world *world, enum kloom_verdict verdict)
{
	if (verdict == KLOOM_TICK_SOON)
		world->next_tick = world->now + KLOOM_SHORT_SLICE;
	if (verdict != KLOOM_PREEMPT || !kloom_rq_should_yield(&world->rq))
		return;
	world->running->has_thread = true;
	world->threads++;
	world->most_threads = max(world->most_threads, world->threads);
	enqueue(world, world->running, KLOOM_PREEMPTED);
	run_next(world);
}

static void submit(struct world *world, struct task *task, enum kloom_reason why)
{
	enqueue(world, task, why);
	if (!world->running)
		run_next(world);
	else if (kloom_rq_may_make_way(&world->rq))
		obey(world, kloom_rq_make_way(&world->rq, why, true));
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
	for (int i = 0; i < count; i++) {
		tasks[i].habit = habit;
		tasks[i].left = habit.burst;
		if (habit.start)
			sleep_until(world, &tasks[i], habit.start);
		else
			submit(world, &tasks[i], KLOOM_NEW);
	}
	return tasks;
}

static void end_burst(struct world *world, struct task *task)
{
	task->bursts++;
	task->left = task->habit.burst;
	if (!task->habit.sleep)
		enqueue(world, task, KLOOM_YIELDED);
	else if (task->habit.sleep != FOR_EVER)
		sleep_until(world, task, world->now + task->habit.sleep);
	run_next(world);
}

static void tick(struct world *world)
{
	world->next_tick = FOR_EVER;
	if (!world->running) {
		kloom_rq_stop_ticking(&world->rq);
		return;
	}
	world->next_tick = world->now + kloom_rq_next_tick(&world->rq);
	obey(world, kloom_rq_tick(&world->rq, false));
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
			running->cpu_time += next - world->now;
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
