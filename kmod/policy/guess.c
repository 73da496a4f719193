// SPDX-License-Identifier: GPL-2.0-only
/*
 * The only way to find out that a task is heavier than its level is to let it overrun, which delays
 * the other tasks on that level. With many such tasks the delays add up. So tasks that run the same
 * function, and have had equally many bursts, are treated as a family. When a few of a family have
 * overrun, the rest are presumed to be as heavy, and are moved to a heavier level without being
 * tried.
 */
#include <linux/hash.h>

#include "policy/guess.h"

/* One or two overruns in a row may be chance. */
#define OVERRUNS_TO_PRESUME 3

/*
 * How many tasks one sort may move. This bounds the time with interrupts off; the sort goes on at
 * the next choice.
 */
#define SORT_BATCH 512

/*
 * Children go first only if more new tasks than this are queued. The stacks of a smaller backlog
 * cost too little to give up running tasks in the order of their spawns.
 */
#define BACKLOG_TO_NEST 256

static struct kloom_family_record *slot_of(struct kloom_rq *rq, const struct kloom_entity *entity)
{
	return &rq->families[entity->family % KLOOM_NR_FAMILIES];
}

/* Marks the slot as empty with the number of a family that belongs in another slot. */
static void empty_slot(struct kloom_rq *rq, unsigned int slot)
{
	rq->families[slot].family = slot + 1;
}

void kloom_guess_init(struct kloom_rq *rq)
{
	for (unsigned int slot = 0; slot < KLOOM_NR_FAMILIES; slot++)
		empty_slot(rq, slot);
}

/*
 * Counts a task's overrun against its family. Each burst counts only once. So do several bursts in
 * a row of the same task, since they say nothing about the rest of the family.
 */
void kloom_guess_count_overrun(struct kloom_rq *rq, struct kloom_entity *entity)
{
	struct kloom_family_record *record = slot_of(rq, entity);
	/*
	 * A spawner that overruns confirms its own history of heavy bursts. So it counts as at
	 * least large, a presumption that kloom_guess_tick() does not expire.
	 */
	u8 least = entity->spawner ? KLOOM_LEVEL_LARGE : KLOOM_LEVEL_MEDIUM;
	u8 level = clamp(entity->level, least, (u8)KLOOM_LEVEL_LONG);

	if (entity->overrun_is_counted)
		return;
	entity->overrun_is_counted = true;
	if (!kloom_has_family_record(rq, entity))
		*record = (struct kloom_family_record){ .family = entity->family };
	if (record->overruns && record->last_counted == hash_ptr(entity, 16))
		return;
	record->last_counted = hash_ptr(entity, 16);
	record->least = record->overruns ? min(record->least, level) : level;
	if (++record->overruns < OVERRUNS_TO_PRESUME)
		return;
	record->overruns = 0;
	record->presumed = max(record->presumed, record->least);
}

bool kloom_guess_is_spawning(const struct kloom_rq *rq, const struct kloom_entity *entity)
{
	return entity->burst < entity->spawns * rq->bounds[KLOOM_LEVEL_NEW];
}

void kloom_guess_learn(struct kloom_rq *rq, struct kloom_entity *entity, unsigned int measured)
{
	struct kloom_family_record *record = slot_of(rq, entity);

	if (kloom_has_family_record(rq, entity) && !entity->overran) {
		/* A burst ends the run of overruns only if it was lighter than they were. */
		if (measured < record->least)
			record->overruns = 0;
		record->presumed = min_t(u8, record->presumed, measured);
		if (!record->overruns && record->presumed <= KLOOM_LEVEL_TINY)
			empty_slot(rq, record - rq->families);
	}
	entity->overrun_is_counted = false;
	entity->spawner = (entity->level > KLOOM_LEVEL_NEW || entity->overran) &&
			  kloom_guess_is_spawning(rq, entity);
}

/*
 * Expires mild presumptions, looking at one slot in each tick. Trying a task that is only a little
 * heavy costs little. Keeping the presumption would cost more: a light task that joins the family
 * later would queue behind all the tasks that were presumed heavy.
 */
void kloom_guess_tick(struct kloom_rq *rq)
{
	unsigned int slot = rq->next_to_expire++ % KLOOM_NR_FAMILIES;

	if (rq->families[slot].presumed <= KLOOM_LEVEL_MEDIUM && !rq->early_ticks)
		empty_slot(rq, slot);
}

/*
 * Returns the level to which the task is presumed to belong, or 0 if there is no presumption. A
 * task that has been measured has a history of its own, so its family can only put it behind the
 * light tasks of other families.
 */
static unsigned int presumed_level(struct kloom_rq *rq, const struct kloom_entity *entity)
{
	unsigned int presumed = slot_of(rq, entity)->presumed;

	if (!kloom_has_family_record(rq, entity) || entity->burst >= rq->bounds[KLOOM_LEVEL_TINY] ||
	    entity->level == KLOOM_LEVEL_EAGER)
		return 0;
	if (entity->age < KLOOM_MEASURED_AGE || entity->spawner)
		return presumed;
	return min_t(unsigned int, presumed, KLOOM_LEVEL_NEW);
}

unsigned int kloom_guess_sort(struct kloom_rq *rq, struct kloom_class_rq *class)
{
	unsigned int unsorted = 0;
	int budget = SORT_BATCH;

	for (unsigned int rest = class->levels; rest;) {
		unsigned int level = __ffs(rest);
		struct kloom_entity *first = kloom_queue_first(class, level);
		unsigned int presumed = presumed_level(rq, first);

		if (presumed > level && budget) {
			budget--;
			kloom_queue_remove(rq, first);
			first->usual = presumed;
			kloom_queue_add(rq, first, first->counted_in, presumed, false);
			rest &= class->levels;
		} else {
			unsorted |= presumed > level ? BIT(level) : 0;
			rest &= rest - 1;
		}
	}
	return unsorted;
}

/*
 * The longer a task that accepts connections has to wait, the more it has to accept and spawn, and
 * the longer its burst is. By its bursts alone it would stay behind the heavy tasks for good. So a
 * spawner may queue with the new tasks, among its children, if that queue is shorter.
 */
unsigned int kloom_guess_level(const struct kloom_rq *rq, const struct kloom_entity *entity,
			       unsigned int class)
{
	const struct kloom_queue *queues = rq->classes[class]->queues;

	return entity->spawner && queues[KLOOM_LEVEL_NEW].length < queues[entity->level].length ?
		       KLOOM_LEVEL_NEW :
		       entity->level;
}

/*
 * If a tree of spawns ran in the order of spawning, all its leaves would be alive at once. So with
 * a large backlog the tree is run depth first. One parent in 256 is left out, at uneven intervals,
 * so that an endless chain of parents and children cannot keep the backlog waiting.
 */
bool kloom_guess_child_goes_first(struct kloom_rq *rq)
{
	if (rq->nest_switches != rq->switches) {
		rq->nest_switches = rq->switches;
		rq->nests = rq->serving->queues[KLOOM_LEVEL_NEW].length > BACKLOG_TO_NEST &&
			    hash_32(++rq->nested, 8);
	}
	return rq->nests;
}

struct kloom_entity *kloom_guess_holder(const struct kloom_rq *rq)
{
	return rq->likely_holder;
}
