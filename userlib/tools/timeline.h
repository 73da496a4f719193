/* SPDX-License-Identifier: MIT */
/* What a traced program's executors did, put together from the module's events. */
#ifndef KLOOM_TOOLS_TIMELINE_H
#define KLOOM_TOOLS_TIMELINE_H

#include <stdint.h>
#include <stdio.h>

#include "set.h"
#include "uapi/kloom.h"

#define MAX_LANES 1024

/* Each stands for the tracepoint kloom_NAME, where event_names has the NAME. */
enum event {
	EVENT_SWITCH,
	EVENT_HANDOFF,
	EVENT_PREEMPT,
	EVENT_STEAL,
	EVENT_READY,
	EVENT_EXIT,
	EVENT_SPAWN,
	EVENT_RENAME,
	NR_EVENTS,
};

extern const char *const event_names[NR_EVENTS];

/* What the tasks of one name have in common. */
struct role {
	char name[KLOOM_NAME_SIZE];
	uint64_t run_time;
};

/*
 * With EVENT_SWITCH a task's turn on an executor, and otherwise an instant. Times are from the
 * origin.
 */
struct mark {
	enum event event;
	unsigned int lane; /* the executor */
	uint64_t task;
	struct role *role; /* once the timeline is finished */
	uint64_t start, length;
	uint64_t queued; /* since the wake or the preemption that came before the turn, or 0 */
};

struct timeline {
	const char *title;
	struct mark *marks; /* in the order of their starts */
	size_t nr_marks;
	struct set roles; /* once the timeline is finished, the role that ran longest is first */
	struct set tasks;
	unsigned int nr_lanes;
	uint64_t length;

	uint64_t origin; /* on the trace's own clock */
	size_t turns[MAX_LANES]; /* one more than the index of each lane's open turn, or 0 */
};

/* A task that is renamed goes by its last name throughout. */
void timeline_name(struct timeline *timeline, uint64_t task, const char *name);

/* Events come in the order of their times, and the first one sets the origin. */
void timeline_add(struct timeline *timeline, enum event event, uint64_t time, unsigned int lane,
		  uint64_t task);
void timeline_finish(struct timeline *timeline);
void timeline_free(struct timeline *timeline);

void write_perfetto(FILE *file, const struct timeline *timeline);
void write_svg(FILE *file, const struct timeline *timeline);

#endif /* KLOOM_TOOLS_TIMELINE_H */
