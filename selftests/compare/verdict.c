// SPDX-License-Identifier: GPL-2.0-only
/*
 * Units on both sides are priced at their CPU time on threads. So time that tasks lose in being
 * switched is nobody's gain, and excuses nothing.
 */
#include <math.h>
#include <stddef.h>

#include "verdict.h"

#define TIMER_SLACK (50 * US)

/*
 * A starved group's gain excuses another group's loss if it is at least this fraction of the loss.
 */
#define ABOUT 0.8

/* How many of the group's workers can be runnable at once. */
static double runnable(const struct group *group)
{
	switch (group->kind) {
	case MUTEX:
		return fmin(group->count, 1 + (double)group->rest / group->work);
	case PIPELINE:
		return fmin(group->count, group->size);
	case PING_PONG:
		return group->count / 2;
	case SPAWN:
		return group->count * group->size;
	default:
		return group->count;
	}
}

/* How many CPUs the group would keep busy if it never had to wait for one. */
static double demand(const struct group *group, double cost, int cpus)
{
	double burst = cost * group->size;

	switch (group->kind) {
	case TICKER:
		return cost / group->rest;
	case NAP:
	case POLL:
		return group->count * cost / (cost + group->rest + TIMER_SLACK);
	case SPAWN:
		return group->count * burst / (burst / fmin(group->size, cpus) + group->rest);
	default:
		return runnable(group);
	}
}

/* How many CPUs a group uses if each runnable worker may have the fraction @part of a CPU. */
static double use(const struct load *load, const struct figures *threads, int group, double part)
{
	return fmin(part * runnable(&load->groups[group]),
		    demand(&load->groups[group], threads[group].cost, load->cpus));
}

/*
 * The CPU time that one group does not want goes to the others, so this bisects for the fraction
 * for each worker that just fills the CPUs.
 */
double fair_share(const struct load *load, const struct figures *threads, int group)
{
	double low = 0, high = 1;

	while (high - low > 1e-6) {
		double part = (low + high) / 2, total = 0;

		for (int i = 0; i < load->count; i++)
			total += use(load, threads, i, part);
		if (total > load->cpus)
			high = part;
		else
			low = part;
	}
	return use(load, threads, group, low) * SPAN;
}

static const struct group *starved_gainer(const struct load *load, const struct figures *threads,
					  const struct figures *tasks, int loser)
{
	double lost = (threads[loser].units - tasks[loser].units) * threads[loser].cost;

	for (int i = 0; i < load->count; i++) {
		double had = threads[i].units * threads[i].cost;
		double gained = tasks[i].units * threads[i].cost - had;

		if (had < fair_share(load, threads, i) / 2 && gained >= ABOUT * lost)
			return &load->groups[i];
	}
	return NULL;
}

struct verdict judge(const struct load *load, const struct figures *threads,
		     const struct figures *tasks, int group)
{
	struct verdict verdict = { .too_few = threads[group].units < HANDFUL };

	if (verdict.too_few)
		return verdict;
	if (2 * tasks[group].units < threads[group].units) {
		verdict.gave_to = starved_gainer(load, threads, tasks, group);
		verdict.little_work = !verdict.gave_to;
	}
	verdict.late =
		is_light(&load->groups[group]) && tasks[group].p99 > 2 * threads[group].p99 + MS;
	return verdict;
}
