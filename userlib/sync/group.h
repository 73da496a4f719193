/* SPDX-License-Identifier: MIT */
/* For the end of a task that still owns groups. */
#ifndef KLOOM_GROUP_H
#define KLOOM_GROUP_H

#include "userlib/base/record.h"

/* Cancels the members, or kills them if their owner is killed, and waits until they have ended. */
void kloom__groups_end(const struct kloom__list *owned, const struct kloom__task *owner);

/* The same, and then frees the groups. */
void kloom__groups_free(const struct kloom__list *owned, const struct kloom__task *owner);

#endif /* KLOOM_GROUP_H */
