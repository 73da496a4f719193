// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "timeline.h"

const char *const event_names[NR_EVENTS] = {
	[EVENT_SWITCH] = "switch", [EVENT_HANDOFF] = "handoff", [EVENT_PREEMPT] = "preempt",
	[EVENT_STEAL] = "steal",   [EVENT_READY] = "ready",	[EVENT_EXIT] = "exit",
	[EVENT_SPAWN] = "spawn",   [EVENT_RENAME] = "rename",
};

struct traced_task {
	uint64_t id;
	char name[KLOOM_NAME_SIZE];
	uint64_t ready_since; /* on the trace's own clock, or 0 */
};

static int compare_roles(const void *a, const void *b)
{
	return strcmp(((const struct role *)a)->name, ((const struct role *)b)->name);
}

static int compare_tasks(const void *left, const void *right)
{
	const struct traced_task *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

static struct role *role_named(struct timeline *timeline, const char *name)
{
	struct role key = { 0 };

	snprintf(key.name, sizeof(key.name), "%s", *name ? name : "(no name)");
	make_printable(key.name);
	return set_add(&timeline->roles, &key, sizeof(key), compare_roles);
}

static struct traced_task *find_task(struct timeline *timeline, uint64_t id)
{
	struct traced_task key = { .id = id };

	return set_add(&timeline->tasks, &key, sizeof(key), compare_tasks);
}

void timeline_name(struct timeline *timeline, uint64_t task, const char *name)
{
	snprintf(find_task(timeline, task)->name, KLOOM_NAME_SIZE, "%.*s", KLOOM_NAME_SIZE - 1,
		 name);
}

static struct mark *open_turn(const struct timeline *timeline, unsigned int lane)
{
	return timeline->turns[lane] ? &timeline->marks[timeline->turns[lane] - 1] : NULL;
}

static void end_turn(struct timeline *timeline, unsigned int lane)
{
	struct mark *turn = open_turn(timeline, lane);

	if (!turn)
		return;
	turn->length = timeline->length - turn->start;
	timeline->turns[lane] = 0;
}

static struct mark *add_mark(struct timeline *timeline, enum event event, unsigned int lane,
			     const struct traced_task *task)
{
	timeline->marks = grow(timeline->marks, timeline->nr_marks, sizeof(*timeline->marks));
	timeline->marks[timeline->nr_marks] = (struct mark){
		.event = event,
		.lane = lane,
		.task = task->id,
		.start = timeline->length,
	};
	return &timeline->marks[timeline->nr_marks++];
}

void timeline_add(struct timeline *timeline, enum event event, uint64_t time, unsigned int lane,
		  uint64_t id)
{
	struct traced_task *task = id ? find_task(timeline, id) : NULL;
	struct mark *turn;

	if (lane >= MAX_LANES)
		return;
	if (!timeline->nr_lanes)
		timeline->origin = time;
	if (lane >= timeline->nr_lanes)
		timeline->nr_lanes = lane + 1;
	if (time > timeline->origin + timeline->length)
		timeline->length = time - timeline->origin;

	turn = open_turn(timeline, lane);
	if (event == EVENT_SWITCH || (event == EVENT_EXIT && turn && turn->task == id))
		end_turn(timeline, lane);
	if (!task || event == EVENT_EXIT)
		return;

	if (event == EVENT_READY || event == EVENT_PREEMPT)
		task->ready_since = time;
	if (event == EVENT_SWITCH) {
		turn = add_mark(timeline, event, lane, task);
		turn->queued = task->ready_since && time > task->ready_since ?
				       time - task->ready_since :
				       0;
		task->ready_since = 0;
		timeline->turns[lane] = timeline->nr_marks;
	} else if (event != EVENT_READY) {
		add_mark(timeline, event, lane, task);
	}
}

static int longest_first(const void *left, const void *right)
{
	const struct role *a = left, *b = right;

	return (a->run_time < b->run_time) - (a->run_time > b->run_time);
}

void timeline_finish(struct timeline *timeline)
{
	for (unsigned int lane = 0; lane < timeline->nr_lanes; lane++)
		end_turn(timeline, lane);
	for (struct mark *mark = timeline->marks; mark < timeline->marks + timeline->nr_marks;
	     mark++) {
		mark->role = role_named(timeline, find_task(timeline, mark->task)->name);
		mark->role->run_time += mark->length;
	}
	set_sort(&timeline->roles, longest_first);
}

void timeline_free(struct timeline *timeline)
{
	set_free(&timeline->tasks);
	set_free(&timeline->roles);
	free(timeline->marks);
}
