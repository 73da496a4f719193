/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_DELAY_H
#define _KLOOM_DELAY_H

#include "base/task.h"

/* How long one class's tasks have waited in one executor's queue. */
struct kloom_histogram {
	u64 counts[KLOOM_DELAY_BUCKETS];
	u64 total; /* nanoseconds */
	u64 sampled_at; /* when the last sample began */
	u64 random; /* from which the place of the next sample is drawn */
	u8 order; /* the present run has 1 << order delays */
	u8 rest; /* how many delays of that run come after its sample */
};

/* An executor's histograms, indexed by class and guarded by the executor's lock. */
struct kloom_delays {
	u8 until_sample[KLOOM_MAX_CLASSES]; /* counts down the delays to the next sample */
	struct kloom_histogram *histograms[KLOOM_MAX_CLASSES];
	struct kloom_histogram of_default_class;
};

/* The histogram must be zeroed, and must last as long as delays. */
void kloom_delays_add_class(struct kloom_delays *delays, unsigned int id,
			    struct kloom_histogram *histogram);
void kloom_delays_sum(const struct kloom_delays *delays, struct kloom_ioc_delays *sum);

void kloom_delay_sample(struct kloom_delays *delays, struct kloom_task *task, unsigned int id);
void kloom_delay_record(struct kloom_delays *delays, struct kloom_task *task);

/* The task has become ready. Its delay ends when it runs, which may be on another executor. */
static __always_inline void kloom_delay_begin(struct kloom_delays *delays, struct kloom_task *task)
{
	unsigned long id = READ_ONCE(task->entity.class);

	if (unlikely(!--delays->until_sample[id]))
		kloom_delay_sample(delays, task, id);
}

static __always_inline void kloom_delay_end(struct kloom_delays *delays, struct kloom_task *task)
{
	if (unlikely(task->usage.stands_for))
		kloom_delay_record(delays, task);
}

#endif /* _KLOOM_DELAY_H */
