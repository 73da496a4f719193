/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Guesses about tasks that have not been measured. They change only the order, so every promise holds
 * if each of these does nothing, and gives 0 or the task's own level.
 */
#ifndef _KLOOM_POLICY_GUESS_H
#define _KLOOM_POLICY_GUESS_H

#include "policy/rq.h"

void kloom_guess_init(struct kloom_rq *rq);
void kloom_guess_tick(struct kloom_rq *rq);

/* A task has been preempted after it outgrew its level; a burst has ended. */
void kloom_guess_count_overrun(struct kloom_rq *rq, struct kloom_entity *entity);
void kloom_guess_learn(struct kloom_rq *rq, struct kloom_entity *entity, unsigned int measured);

/* Before a choice: moves tasks down, and gives the levels that still have some in front. */
unsigned int kloom_guess_sort(struct kloom_rq *rq, struct kloom_class_rq *class);

/* Whether it has been making tasks rather than computing, so that its burst may as well end here. */
bool kloom_guess_is_spawning(const struct kloom_rq *rq, const struct kloom_entity *entity);

/* The level for a task that is about to begin a burst. */
unsigned int kloom_guess_level(const struct kloom_rq *rq, const struct kloom_entity *entity,
			       unsigned int class);

/* Whether a child of the running task, which is new itself, goes ahead of the other new ones. */
bool kloom_guess_child_goes_first(struct kloom_rq *rq);

/* The queued task that is likely to hold a lock of libc's, or NULL. */
struct kloom_entity *kloom_guess_holder(const struct kloom_rq *rq);

/* Whether there may be a guess about it, so that no short cut applies. */
static __always_inline bool kloom_has_family_record(const struct kloom_rq *rq,
					     const struct kloom_entity *entity)
{
	return rq->families[entity->family % KLOOM_NR_FAMILIES].family == entity->family;
}

#endif /* _KLOOM_POLICY_GUESS_H */
