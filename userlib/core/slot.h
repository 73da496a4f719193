/* SPDX-License-Identifier: MIT */
/* The table of task records. */
#ifndef KLOOM__SLOT_H
#define KLOOM__SLOT_H

#include "userlib/base/record.h"

void kloom__slots_init(uint32_t nr_slots);
void kloom__slots_destroy(void);

/* The record in id's slot, or NULL. Needs kloom__runtime_enter(). It may be another task's. */
struct kloom__task *kloom__task_find(kloom_task_t id);

/* Gives a record with a new id. Its lock and its empty list of joiners are ready for use. */
int kloom__slot_get(struct kloom__task **task);

/* Drops one of the record's references. */
void kloom__slot_put(struct kloom__task *task);

/* An upcall: see backend.h. */
bool kloom__slots_trim(void);

#endif /* KLOOM__SLOT_H */
