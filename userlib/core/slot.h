/* SPDX-License-Identifier: MIT */
/* The table of task records. */
#ifndef KLOOM__SLOT_H
#define KLOOM__SLOT_H

#include "userlib/base/record.h"

/*
 * Each reuse of a record gives it the next generation, within a range that it has leased from one
 * counter. Several records may have the same range, but no slot gets a range twice. These two sizes
 * are in the units of an id.
 */
#define KLOOM__GENERATION (1ULL << KLOOM__SLOT_BITS)
#define KLOOM__LEASE (256 * KLOOM__GENERATION)

/* Gives the first generation of a new range. */
uint64_t kloom__generations_lease(void);

void kloom__slots_init(uint32_t nr_slots, unsigned int executors);
void kloom__slots_destroy(void);

/*
 * The record in id's slot, or NULL. It may belong to another task by now. Needs
 * kloom__runtime_enter().
 */
struct kloom__task *kloom__task_find(kloom_task_t id);

/* Gives a record with a new id. Its lock and its empty list of joiners are ready for use. */
int kloom__slot_get(struct kloom__task **task);

/* Gives a new id to a record whose last reference the caller holds. */
static inline void kloom__slot_renew(struct kloom__task *task)
{
	kloom_task_t id = task->id + KLOOM__GENERATION;

	if (__builtin_expect(id % KLOOM__LEASE < KLOOM__GENERATION, 0))
		id = kloom__generations_lease() | (id & KLOOM__SLOT_MASK);
	task->id = id;
}

void kloom__slot_free(struct kloom__task *task);

/* Drops one of the record's references. */
static inline void kloom__slot_put(struct kloom__task *task)
{
	if (atomic_fetch_sub(&task->references, 1) == 1)
		kloom__slot_free(task);
}

/* A callback: see backend.h. */
bool kloom__slots_trim(void);

#endif /* KLOOM__SLOT_H */
