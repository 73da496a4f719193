/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A caught call that may have to wait. It gives exactly what Linux would, or else it is given back
 * to Linux. That is also how signals end most waits: the real call finds the signal pending.
 */
#ifndef _KLOOM_WAITING_H
#define _KLOOM_WAITING_H

#include <linux/uio.h>

#include "call/call.h"
#include "call/hooks.h"
#include "wait/watch.h"

struct kloom_waiting;

/* All but the first may sleep. Those that give a long give the call's result or a verdict. */
struct kloom_waiting_ops {
	/* Whether it would wait, and in a way that can be served. It must not sleep or fault. */
	bool (*would_wait)(const struct kloom_call *call);
	/* Reads the arguments and takes the first look. */
	long (*begin)(struct kloom_waiting *waiting);
	/* Looks again, after a wake. */
	long (*resume)(struct kloom_waiting *waiting);
	/* The wait ends with nothing more done: error is -ETIME or -ECANCELED. */
	long (*give_up)(struct kloom_waiting *waiting, int error);
	/* Goes on as a thread would, since there is a signal or the task cannot leave its thread. */
	long (*block)(struct kloom_waiting *waiting);
	/* Optional. It also runs as the process ends, in any thread. */
	void (*end)(struct kloom_waiting *waiting);
	/* No cancel may end it. */
	bool cannot_fail;
};

struct kloom_futex_waiter {
	/* Under bucket->lock. A requeue holds the locks of both buckets. */
	struct list_head link;
	struct kloom_futex_bucket *bucket; /* NULL unless it has been queued */
	unsigned long key;
	u32 bits;
	bool woken;
	bool is_stalled; /* it blocks a thread for a lock, beside upcalls; see call/futex.c */
};

struct kloom_transfer_state {
	struct iov_iter rest;
	struct iovec one_part, *parts;
	size_t done;
	unsigned int flags;
	void __user *address, *control;
	int __user *address_size;
	size_t control_size;
};

struct kloom_poll_state {
	struct pollfd few[4], *entries;
	unsigned int count;
	unsigned int nr_bits; /* in each set of a select */
};

/* It belongs to whoever runs the caller. Wakers reach it only through the timer and the queues. */
struct kloom_waiting {
	const struct kloom_waiting_ops *ops; /* NULL between calls; begin() may choose others */
	struct kloom_call call;
	struct kloom_waker waker;
	struct kloom_futexes *futexes;

	ktime_t deadline;
	clockid_t clock;
	bool timer_is_set;
	bool expired;
	struct hrtimer timer;

	bool has_swapped_mask;
	sigset_t own_mask;

	struct file *file; /* held, since its number may be another file's before the wait ends */
	struct kloom_call_hooks hooks;
	union {
		struct kloom_futex_waiter futex;
		struct kloom_transfer_state transfer;
		struct kloom_poll_state poll;
		struct kloom_io *io; /* to storage, or NULL */
	};
};

/* For the caller's side. waker and futexes must have been set. */
long kloom_waiting_begin(struct kloom_waiting *waiting, const struct kloom_waiting_ops *ops,
			 const struct kloom_call *call);
long kloom_waiting_resume(struct kloom_waiting *waiting);
void kloom_waiting_end(struct kloom_waiting *waiting);
void kloom_waiting_abandon(struct kloom_waiting *waiting);

/* For the kinds of wait. Those that read user memory give false for anything that Linux refuses. */
void kloom_waiting_limit(struct kloom_waiting *waiting, ktime_t duration);
void kloom_waiting_limit_as_socket(struct kloom_waiting *waiting, long jiffies_left);
bool kloom_waiting_read_limit(struct kloom_waiting *waiting, const void __user *time);
bool kloom_waiting_read_deadline(struct kloom_waiting *waiting, const void __user *time,
				 clockid_t clock);
bool kloom_waiting_swap_mask(struct kloom_waiting *waiting, const void __user *mask, size_t size);
ktime_t kloom_waiting_time_left(const struct kloom_waiting *waiting);
void kloom_waiting_pass_on_milliseconds(struct kloom_waiting *waiting, unsigned int index);
void kloom_waiting_pass_on_timespec(struct kloom_waiting *waiting, unsigned int index);

#endif /* _KLOOM_WAITING_H */
