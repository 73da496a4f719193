/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_POLICY_FAMILY_H
#define _KLOOM_POLICY_FAMILY_H

#include "policy/rq.h"

/* Up to this many bursts, tasks of one family are alike only if they have had equally many. */
#define KLOOM_GROWN_UP 3

void kloom_family_init(struct kloom_rq *rq);
void kloom_family_blame(struct kloom_rq *rq, struct kloom_entity *entity);
void kloom_family_learn(struct kloom_rq *rq, struct kloom_entity *entity, unsigned int measured);
void kloom_family_forgive(struct kloom_rq *rq);
bool kloom_family_sift(struct kloom_rq *rq, struct kloom_class_rq *class, unsigned int level,
		       int *budget);

static __always_inline bool kloom_is_watched(const struct kloom_rq *rq,
					     const struct kloom_entity *entity)
{
	return rq->suspects[entity->family % KLOOM_NR_FAMILIES].family == entity->family;
}

#endif /* _KLOOM_POLICY_FAMILY_H */
