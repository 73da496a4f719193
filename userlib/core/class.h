/* SPDX-License-Identifier: MIT */
/* The runtime's classes. Inside the library the default class is 0. */
#ifndef KLOOM_CLASS_H
#define KLOOM_CLASS_H

#include "userlib/backend/backend.h"

/* Each class's weight, or 0 for a class that has not been made. */
extern _Atomic uint16_t kloom__weights[KLOOM__MAX_CLASSES] __attribute__((visibility("hidden")));

/* Forgets the classes of an earlier run. */
void kloom__classes_init(void);

static inline unsigned int kloom__weight_of(unsigned int class)
{
	return atomic_load_explicit(&kloom__weights[class], memory_order_relaxed);
}

static inline bool kloom__is_heavier(unsigned int class, unsigned int other)
{
	return class != other && kloom__weight_of(class) > kloom__weight_of(other);
}

static inline bool kloom__classes_are_used(void)
{
	return kloom__weight_of(1);
}

/* The class that a user's id stands for, or -EINVAL. */
static inline int kloom__class_from(kloom_class_t id)
{
	if (id == KLOOM_CLASS_DEFAULT)
		return 0;
	return id < KLOOM__MAX_CLASSES && kloom__weight_of(id) ? (int)id : -EINVAL;
}

#endif /* KLOOM_CLASS_H */
