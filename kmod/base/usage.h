/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A task's statistics, for tools such as kloom ps. Waits are timed in jiffies, because reading
 * jiffies costs only one load.
 */
#ifndef _KLOOM_USAGE_H
#define _KLOOM_USAGE_H

#include <linux/jiffies.h>
#include <linux/sched.h>

enum kloom_thread_state {
	KLOOM_THREAD_ON_CPU,
	KLOOM_THREAD_RUNNABLE,
	KLOOM_THREAD_ASLEEP,
};

/* Whoever owns the task, or holds its executor's lock, writes these. Readers tolerate races. */
struct kloom_usage {
	unsigned long since; /* when the task was queued or suspended, or its thread left the CPU */
	u64 switches;
	u64 cpu_time; /* in nanoseconds, up to when it was last charged */
	u32 queued; /* jiffies spent in run queues */
	u32 steals;
	u32 handoffs;
	u32 preemptions;
	union {
		pid_t thread; /* the thread that runs the task, after a hand-off */
		u32 ready_at; /* when it was queued, while stands_for is not 0 */
	};
	u8 stands_for; /* how many delays its present delay is a sample of; see sched/delay.c */
	u8 thread_state; /* enum kloom_thread_state */
} __packed __aligned(4);

/* This goes field by field, since the compiler would clear the whole struct with a slow loop. */
static inline void kloom_usage_init(struct kloom_usage *usage)
{
	usage->since = jiffies;
	usage->switches = 0;
	usage->queued = 0;
	usage->cpu_time = 0;
	usage->steals = 0;
	usage->handoffs = 0;
	usage->preemptions = 0;
	usage->thread = 0;
	usage->stands_for = 0;
	usage->thread_state = KLOOM_THREAD_ON_CPU;
}

static __always_inline void kloom_usage_stop(struct kloom_usage *usage)
{
	WRITE_ONCE(usage->since, jiffies);
}

static __always_inline void kloom_usage_dequeue(struct kloom_usage *usage, u64 *executors_total)
{
	unsigned long queued = jiffies - usage->since;

	if (unlikely(queued)) {
		usage->queued += queued;
		*executors_total += queued;
	}
}

static inline void kloom_usage_sched_out(struct kloom_usage *usage)
{
	kloom_usage_stop(usage);
	/* Pairs with the acquire in describe_times(). */
	smp_store_release(&usage->thread_state,
			  task_is_running(current) ? KLOOM_THREAD_RUNNABLE : KLOOM_THREAD_ASLEEP);
}

static inline void kloom_usage_sched_in(struct kloom_usage *usage)
{
	WRITE_ONCE(usage->thread_state, KLOOM_THREAD_ON_CPU);
}

#endif /* _KLOOM_USAGE_H */
