// SPDX-License-Identifier: GPL-2.0-only
/*
 * Histograms of delays, the times for which ready tasks wait for an executor. Timing every delay
 * would add a tenth to the cost of a switch, so delays are sampled. A class's delays are divided
 * into runs, and one delay of each run, chosen at random, is timed and counted for the whole run.
 * While delays are far apart, each run is a single delay.
 */
#include <linux/hash.h>
#include <linux/sched/clock.h>

#include "sched/delay.h"

/* Runs grow until they last this long, or have 1 << MAX_ORDER delays. */
#define RUN_TIME (250 * NSEC_PER_USEC)
#define MAX_ORDER 6

/*
 * A task has room for only 32 bits of the clock. Without this many low bits, they span 18 minutes.
 */
#define CLOCK_SHIFT 8

void kloom_delays_add_class(struct kloom_delays *delays, unsigned int id,
			    struct kloom_histogram *histogram)
{
	delays->histograms[id] = histogram;
	delays->until_sample[id] = 1;
}

void kloom_delays_sum(const struct kloom_delays *delays, struct kloom_ioc_delays *sum)
{
	const struct kloom_histogram *histogram = delays->histograms[sum->class_id];

	sum->total += histogram->total;
	for (unsigned int i = 0; i < KLOOM_DELAY_BUCKETS; i++)
		sum->counts[i] += histogram->counts[i];
}

/* Starts timing this task's delay, and chooses the length and the sample of the next run. */
void kloom_delay_sample(struct kloom_delays *delays, struct kloom_task *task, unsigned int id)
{
	struct kloom_histogram *histogram = delays->histograms[id];
	u64 now = local_clock();
	unsigned int excess = fls64((now - histogram->sampled_at) / RUN_TIME), length, place;

	task->usage.stands_for = 1 << histogram->order;
	WRITE_ONCE(task->usage.ready_at, now >> CLOCK_SHIFT);

	histogram->sampled_at = now;
	histogram->order = clamp_t(int, histogram->order + 1 - excess, 0, MAX_ORDER);
	length = 1 << histogram->order;
	/* The clock alone would not do: a load with a steady rhythm can lock on to a hash of it. */
	histogram->random = (histogram->random + now) * GOLDEN_RATIO_64;
	place = (histogram->random >> 32) * length >> 32;
	delays->until_sample[id] = histogram->rest + place + 1;
	histogram->rest = length - place - 1;
}

void kloom_delay_record(struct kloom_delays *delays, struct kloom_task *task)
{
	struct kloom_histogram *histogram = delays->histograms[READ_ONCE(task->entity.class)];
	u32 units = (local_clock() >> CLOCK_SHIFT) - task->usage.ready_at;
	/* The clocks of two CPUs may differ a little, so a slightly negative delay counts as 0. */
	u64 delay = units > U32_MAX - (NSEC_PER_SEC >> CLOCK_SHIFT) ? 0 : (u64)units << CLOCK_SHIFT;
	unsigned int bucket = min(fls64(delay / NSEC_PER_USEC), KLOOM_DELAY_BUCKETS - 1);

	histogram->counts[bucket] += task->usage.stands_for;
	histogram->total += delay * task->usage.stands_for;
	task->usage.stands_for = 0;
	WRITE_ONCE(task->usage.thread, 0);
}
