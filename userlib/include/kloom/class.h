/* SPDX-License-Identifier: MIT */
/*
 * Classes of tasks. The classes that want the CPU share it by weight, however many tasks each has.
 */
#ifndef KLOOM_CLASS_API_H
#define KLOOM_CLASS_API_H

#include "../kloom.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The first task's class, of weight 100. */
#define KLOOM_CLASS_DEFAULT UINT32_MAX

/*
 * Any thread, while the runtime runs. The class lasts as long as the runtime. name is copied, up to
 * KLOOM_NAME_MAX bytes, and may be NULL. weight is from 1 to 10,000, or 0 for 100. -ENOSPC: the
 * runtime has made 63 classes already. Also -EINVAL, -ENOMEM.
 */
KLOOM_API int kloom_class_new(kloom_class_t *id, const char *name, unsigned int weight);

/*
 * Moves the caller to the class, and the tasks that it spawns from now on. 0 is the default class.
 * -EINVAL.
 */
KLOOM_API int kloom_set_class(kloom_class_t id);

#define KLOOM_DELAYS_BUCKETS 28

/* How long tasks that could run have waited for a CPU, since kloom_run() began. */
struct kloom_delays {
	uint64_t total; /* nanoseconds */
	/* counts[n]: delays under 2^n us that no earlier bucket has. The last has all the rest. */
	uint64_t counts[KLOOM_DELAYS_BUCKETS];
};

/* Any thread, while the runtime runs. 0 is the default class. -EINVAL; -EOPNOTSUPP on threads. */
KLOOM_API int kloom_class_delays(kloom_class_t id, struct kloom_delays *delays);

#ifdef __cplusplus
}
#endif

#endif /* KLOOM_CLASS_API_H */
