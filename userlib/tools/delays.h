/* SPDX-License-Identifier: MIT */
/* How long the tasks of each class have waited for a CPU. */
#ifndef KLOOM_TOOLS_DELAYS_H
#define KLOOM_TOOLS_DELAYS_H

#include "output.h"
#include "process.h"

struct class_delays {
	struct kloom_ioc_class class;
	struct kloom_ioc_delays delays;
};

/* In the order of their ids. The caller frees the array. */
struct classes {
	struct class_delays *each;
	size_t count;
};

struct classes classes_read(const struct process *process);
struct classes classes_since(const struct classes *before, const struct classes *after);
void put_classes(json_object *object, const struct classes *classes);

/* The delays in a bucket are less than this many nanoseconds. */
uint64_t delays_bound(unsigned int bucket);
uint64_t delays_count(const struct kloom_ioc_delays *delays);

/* Takes a bucket's delays to be spread evenly, as Prometheus does. There must be a delay. */
uint64_t delays_percentile(const struct kloom_ioc_delays *delays, unsigned int percent);

#endif /* KLOOM_TOOLS_DELAYS_H */
