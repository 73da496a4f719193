// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finding out that a task is heavier than its level holds up the others there. Tasks that run the same
 * function, and have had equally many bursts, are a family. A few are tried, and the rest presumed alike.
 */
#include <linux/hash.h>

#include "policy/guess.h"

/* One or two in a row may be chance. */
#define OVERRUNS_TO_PRESUME 3

/* Bounds the time with interrupts off. Sorting goes on at the next choice. */
#define SORT_BATCH 512

/* Below this, the stacks of a backlog are not worth giving up the order of spawns. */
#define BACKLOG_TO_NEST 256

static struct kloom_family_record *slot_of(struct kloom_rq *rq, const struct kloom_entity *entity)
{
	return &rq->families[entity->family % KLOOM_NR_FAMILIES];
}

/* No family that belongs in the slot has the number that this leaves there. */
static void empty_slot(struct kloom_rq *rq, unsigned int slot)
{
	rq->families[slot].family = slot + 1;
}

void kloom_guess_init(struct kloom_rq *rq)
{
	for (unsigned int slot = 0; slot < KLOOM_NR_FAMILIES; slot++)
		empty_slot(rq, slot);
}

/* Each burst counts once, and one task's bursts in a row say nothing about the others. */
void kloom_guess_count_overrun(struct kloom_rq *rq, struct kloom_entity *entity)
{
	struct kloom_family_record *record = slot_of(rq, entity);
	/* A spawner that overruns bears out its heavy record, which is not soon next_to_expire. */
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
		/* One that was known to be as heavy clears nobody. */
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
 * Trying a task that is not heavy costs little, so a mild presumption is not kept for
 * long: it would hold a later newcomer behind all those that it was made of.
 */
void kloom_guess_tick(struct kloom_rq *rq)
{
	unsigned int slot = rq->next_to_expire++ % KLOOM_NR_FAMILIES;

	if (rq->families[slot].presumed <= KLOOM_LEVEL_MEDIUM && !rq->early_ticks)
		empty_slot(rq, slot);
}

/* A grown-up has a record of its own, so it only goes behind the light tasks of other families. */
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
 * The longer a listener is kept waiting, the more it has to accept, so by its bursts alone it would
 * stay behind the heavy tasks for good. It may queue with its children instead.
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
 * Taken in order, a tree of spawns would have all its leaves alive at once. One parent in 256 is left
 * out, at uneven intervals, so that an endless line of them cannot keep the backlog waiting.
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
