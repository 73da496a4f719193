/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Guesses about tasks that have not been measured. Guesses change only the order of tasks. Every
 * promise in docs/scheduling.md still holds if these functions do nothing, and return 0 or the
 * task's own level; selftests/policy/unguessed.c checks that.
 */
#ifndef _KLOOM_POLICY_GUESS_H
#define _KLOOM_POLICY_GUESS_H

#include "policy/rq.h"

void kloom_guess_init(struct kloom_rq *rq);
void kloom_guess_tick(struct kloom_rq *rq);

/* Call when a task is queued again after it has outgrown its level. */
void kloom_guess_count_overrun(struct kloom_rq *rq, struct kloom_entity *entity);
/* Call when a burst has ended. measured is the level that fits the burst's length. */
void kloom_guess_learn(struct kloom_rq *rq, struct kloom_entity *entity, unsigned int measured);

/*
 * Call before choosing a level. Moves tasks that are presumed heavy from the front of each queue to
 * their presumed level. Returns a bit for each level at whose front such a task remains, because
 * there were too many to move at once.
 */
unsigned int kloom_guess_sort(struct kloom_rq *rq, struct kloom_class_rq *class);

/*
 * Whether the task has spent its burst on spawning rather than on computing, so that the burst may
 * as well end here.
 */
bool kloom_guess_is_spawning(const struct kloom_rq *rq, const struct kloom_entity *entity);

/* The level for a task that is about to begin a burst. */
unsigned int kloom_guess_level(const struct kloom_rq *rq, const struct kloom_entity *entity,
			       unsigned int class);

/*
 * Whether a child of the running task goes ahead of the other new tasks. This is asked only if the
 * running task is new itself.
 */
bool kloom_guess_child_goes_first(struct kloom_rq *rq);

/* The queued task that is likely to hold a lock of libc's, or NULL. */
struct kloom_entity *kloom_guess_holder(const struct kloom_rq *rq);

/* Whether there may be a guess about the task's family. If so, no short cut applies to the task. */
static __always_inline bool kloom_has_family_record(const struct kloom_rq *rq,
					     const struct kloom_entity *entity)
{
	return rq->families[entity->family % KLOOM_NR_FAMILIES].family == entity->family;
}

#endif /* _KLOOM_POLICY_GUESS_H */
