/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_POLICY_CLASSES_H
#define _KLOOM_POLICY_CLASSES_H

#include "policy/rq.h"

void kloom_class_add(struct kloom_rq *rq, unsigned int id, struct kloom_class_rq *class,
		     unsigned int weight);
struct kloom_class_rq *kloom_class_choose(struct kloom_rq *rq);
int kloom_class_most_uneven(const struct kloom_rq *from, bool from_is_busy,
			    const struct kloom_rq *to, bool to_is_busy, unsigned int *found);

/* Returns a bit for each level of the class that wants the CPU, counting the running task. */
static inline unsigned int kloom_class_levels(const struct kloom_rq *rq,
					      const struct kloom_class_rq *class)
{
	return class->levels | (rq->running && class == rq->serving ? BIT(rq->running->level) : 0);
}

#endif /* _KLOOM_POLICY_CLASSES_H */
