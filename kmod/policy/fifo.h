/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The cooperative order. Tasks run in the order in which they became ready, whatever the reason,
 * and each runs until it waits or yields. Only the two tasks of an eager spawn go ahead of the
 * others. Classes play no part.
 */
#ifndef _KLOOM_POLICY_FIFO_H
#define _KLOOM_POLICY_FIFO_H

#include "policy/rq.h"

static __always_inline void kloom_fifo_enqueue(struct kloom_rq *rq, struct kloom_entity *entity,
					       enum kloom_reason why)
{
	if (why == KLOOM_MOVED)
		kloom_queue_add(rq, entity, 0, entity->level, false);
	else if (why == KLOOM_EAGER)
		kloom_queue_add(rq, entity, 0, KLOOM_LEVEL_EAGER, true);
	else
		kloom_queue_add(rq, entity, 0, KLOOM_LEVEL_NEW, false);
}

static __always_inline struct kloom_entity *kloom_fifo_peek(const struct kloom_rq *rq)
{
	return kloom_queue_first(&rq->default_class, __ffs(rq->default_class.levels));
}

/*
 * Of the requests that do not have to wait, one in 256 yields. Otherwise a task whose descriptor is
 * always ready would keep the executor for ever.
 */
static inline bool kloom_fifo_yields_in_call(u8 calls)
{
	return !calls;
}

#endif /* _KLOOM_POLICY_FIFO_H */
