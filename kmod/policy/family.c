// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finding out that a task is heavier than its level costs a thread, and holds up the others there.
 * Tasks that run the same function tend to be alike, so a few are tried and the rest presumed.
 */
#include <linux/hash.h>

#include "policy/family.h"

/* One or two in a row may be chance. */
#define STRIKES 3

static struct kloom_suspects *slot_of(struct kloom_rq *rq, const struct kloom_entity *entity)
{
	return &rq->suspects[entity->family % KLOOM_NR_FAMILIES];
}

/* No family that belongs in the slot has the number that this leaves there. */
static void empty_slot(struct kloom_rq *rq, unsigned int slot)
{
	rq->suspects[slot].family = slot + 1;
}

void kloom_family_init(struct kloom_rq *rq)
{
	for (unsigned int slot = 0; slot < KLOOM_NR_FAMILIES; slot++)
		empty_slot(rq, slot);
}

/*
 * For a task that has overrun its level, and now keeps a thread. Each burst counts once, and one
 * task's bursts in a row say nothing about the others.
 */
void kloom_family_blame(struct kloom_rq *rq, struct kloom_entity *entity)
{
	struct kloom_suspects *suspects = slot_of(rq, entity);
	/* A spawner that overruns bears out its heavy record, which is not soon forgiven. */
	u8 least = entity->spawner ? KLOOM_LEVEL_LARGE : KLOOM_LEVEL_MEDIUM;
	u8 level = clamp(entity->level, least, (u8)KLOOM_LEVEL_LONG);

	if (entity->struck)
		return;
	entity->struck = true;
	if (!kloom_is_watched(rq, entity))
		*suspects = (struct kloom_suspects){ .family = entity->family };
	if (suspects->strikes && suspects->last_blamed == hash_ptr(entity, 16))
		return;
	suspects->last_blamed = hash_ptr(entity, 16);
	suspects->least = suspects->strikes ? min(suspects->least, level) : level;
	if (++suspects->strikes < STRIKES)
		return;
	suspects->strikes = 0;
	suspects->presumed = max(suspects->presumed, suspects->least);
}

/* For a burst that has ended. */
void kloom_family_learn(struct kloom_rq *rq, struct kloom_entity *entity, unsigned int measured)
{
	struct kloom_suspects *suspects = slot_of(rq, entity);

	if (kloom_is_watched(rq, entity) && !entity->overran) {
		/* One that was known to be as heavy clears nobody. */
		if (measured < suspects->least)
			suspects->strikes = 0;
		suspects->presumed = min_t(u8, suspects->presumed, measured);
		if (!suspects->strikes && suspects->presumed <= KLOOM_LEVEL_TINY)
			empty_slot(rq, suspects - rq->suspects);
	}
	entity->struck = false;
	if (entity->age < KLOOM_GROWN_UP) {
		entity->age++;
		entity->family++;
	}
}

/*
 * For a tick. Trying a task that is not heavy costs little, so a mild presumption is not kept for
 * long: it would hold a later newcomer behind all those that it was made of.
 */
void kloom_family_forgive(struct kloom_rq *rq)
{
	unsigned int slot = rq->forgiven++ % KLOOM_NR_FAMILIES;

	if (rq->suspects[slot].presumed <= KLOOM_LEVEL_MEDIUM && !rq->wary_ticks)
		empty_slot(rq, slot);
}

/* A grown-up has a record of its own, so it only goes behind the light tasks of other families. */
static unsigned int presumed_level(struct kloom_rq *rq, const struct kloom_entity *entity)
{
	unsigned int presumed = slot_of(rq, entity)->presumed;

	if (!kloom_is_watched(rq, entity) || kloom_has_begun(rq, entity) ||
	    entity->level == KLOOM_LEVEL_EAGER)
		return 0;
	if (entity->age < KLOOM_GROWN_UP || entity->spawner)
		return presumed;
	return min_t(unsigned int, presumed, KLOOM_LEVEL_NEW);
}

/* Moves suspects down from the front of a level. True if that leaves a task there which is none. */
bool kloom_family_sift(struct kloom_rq *rq, struct kloom_class_rq *class, unsigned int level,
		       int *budget)
{
	for (; class->queues[level].length; --*budget) {
		struct kloom_entity *first = kloom_queue_first(class, level);
		unsigned int presumed = presumed_level(rq, first);

		if (presumed <= level)
			return true;
		if (!*budget)
			break;
		kloom_queue_remove(rq, first);
		first->usual = presumed;
		kloom_queue_add(rq, first, first->counted_in, presumed, false);
	}
	return false;
}
