/* SPDX-License-Identifier: MIT */
/* What has to be seen to when a task ends. Most tasks have none of it, so it is made on demand. */
#ifndef KLOOM_LOCAL_H
#define KLOOM_LOCAL_H

#include "userlib/base/record.h"

/* Only its own task touches this. */
struct kloom__belongings {
	struct kloom__hook hook;
	struct kloom__list groups; /* that it owns */
	/* Set with the first group. Ends their members, and then frees the groups if asked. */
	void (*end_groups)(const struct kloom__list *groups, const struct kloom__task *owner,
			   bool and_free);
	struct kloom__cleanup *cleanups;
	struct kloom__value *values;
};

/* NULL for want of memory. */
struct kloom__belongings *kloom__belongings(struct kloom__task *task);

/* Gives a task that has not started its parent's inherited values. After -ENOMEM it may have some. */
int kloom__inherit_values(struct kloom__task *task, const struct kloom__task *parent);

/* Frees the belongings of a task that will never start. */
void kloom__disinherit(struct kloom__task *task);

#endif /* KLOOM_LOCAL_H */
