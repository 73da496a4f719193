/* SPDX-License-Identifier: GPL-2.0-only */
/* Judges the figures of a load as tasks against those on threads. */
#ifndef COMPARE_VERDICT_H
#define COMPARE_VERDICT_H

#include "load.h"

#define WARM_UP (50 * MS)
#define SPAN (200 * MS)

/* Fewer units than this on threads are too few to judge by. */
#define HANDFUL 20

/* What one group did in SPAN. */
struct figures {
	long units;
	long p99; /* of a light group's lateness */
	double cost; /* the CPU time of a unit, which is measured only on threads */
};

struct verdict {
	bool too_few;
	bool little_work;
	bool late;
	const struct group *gave_to; /* the starved group that excuses the loss of work, if any */
};

/* The CPU time that a group would get in SPAN if each runnable worker had an equal share. */
double fair_share(const struct load *load, const struct figures *threads, int group);

struct verdict judge(const struct load *load, const struct figures *threads,
		     const struct figures *tasks, int group);

#endif
