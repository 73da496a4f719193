/* SPDX-License-Identifier: MIT */
/* The table of task records. */
#ifndef KLOOM_SLOT_H
#define KLOOM_SLOT_H

#include "userlib/base/record.h"

void kloom__slots_init(void);
void kloom__slots_destroy(void);

/* Gives a record with a new id. Its lock and its empty list of joiners are left as they were. */
int kloom__slot_get(struct kloom__task **task);

/* Drops one of the record's references. */
void kloom__slot_put(struct kloom__task *task);

#endif /* KLOOM_SLOT_H */
