/* SPDX-License-Identifier: MIT */
/*
 * A task's resources: its groups, clean-up handlers and local values, which are released when it
 * ends. Most tasks have none, so the struct is made on demand.
 */
#ifndef KLOOM_LOCAL_H
#define KLOOM_LOCAL_H

#include "userlib/base/record.h"

/* Only the task itself uses this. */
struct kloom__resources {
	struct kloom__hook hook;
	struct kloom__list groups; /* the groups that the task owns */
	/*
	 * Set when the task makes its first group. Ends the groups' members, and with and_free also
	 * frees the groups.
	 */
	void (*end_groups)(const struct kloom__list *groups, const struct kloom__task *owner,
			   bool and_free);
	struct kloom__cleanup *cleanups;
	struct kloom__value *values;
};

/* Finds or makes the task's struct. NULL for want of memory. */
struct kloom__resources *kloom__resources(struct kloom__task *task);

/*
 * Copies the parent's inheritable values to a task that has not started. After -ENOMEM the task may
 * have some of them.
 */
int kloom__inherit_values(struct kloom__task *task, const struct kloom__task *parent);

/* Frees the resources of a task that will never start. */
void kloom__resources_free(struct kloom__task *task);

#endif /* KLOOM_LOCAL_H */
