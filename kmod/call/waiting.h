/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An intercepted call that may have to wait. The module either gives exactly the result that Linux
 * would give, or hands the call back to Linux. Handing it back is also how a signal ends most
 * waits: the real call finds the signal pending, and acts as it always does.
 */
#ifndef _KLOOM_WAITING_H
#define _KLOOM_WAITING_H

#include <linux/uio.h>

#include "call/call.h"
#include "call/hooks.h"
#include "wait/watch.h"

struct kloom_waiting;

/*
 * The operations of one kind of wait. All but would_wait() may sleep. Those that return a long
 * return the call's result, or an enum kloom_verdict.
 */
struct kloom_waiting_ops {
	/*
	 * Whether the call would wait, and in a way that can be served. The probe calls this, so it
	 * must not sleep or fault.
	 */
	bool (*would_wait)(const struct kloom_call *call);
	/* Reads the arguments, and makes the first attempt. */
	long (*begin)(struct kloom_waiting *waiting);
	/* Makes another attempt, after a wake. */
	long (*resume)(struct kloom_waiting *waiting);
	/* Ends the wait without another attempt. error is -ETIME or -ECANCELED. */
	long (*give_up)(struct kloom_waiting *waiting, int error);
	/*
	 * Goes on with the call as an ordinary thread would, by blocking or by leaving it to Linux.
	 * This is used when a signal is pending, or the task cannot leave its thread.
	 */
	long (*block)(struct kloom_waiting *waiting);
	/* Frees what begin() set up; optional. When the process ends, any thread may call this. */
	void (*end)(struct kloom_waiting *waiting);
	/* The program expects no ECANCELED from this call, so a cancel does not end the wait. */
	bool cannot_fail;
};

struct kloom_futex_waiter {
	/* Under bucket->lock. A requeue holds the locks of both buckets. */
	struct list_head link;
	struct kloom_futex_bucket *bucket; /* NULL unless it has been queued */
	unsigned long key;
	u32 bits;
	bool woken;
	bool is_stalled; /* it blocks a thread to wait for a lock; see choose_stalled() */
};

/*
 * The progress of a read or write. rest is the part of the buffers that is still to be transferred,
 * and done counts the bytes that have been sent.
 */
struct kloom_transfer_state {
	struct iov_iter rest;
	struct iovec one_part, *parts;
	size_t done;
	unsigned int flags;
	bool sends;
	void __user *address, *control;
	int __user *address_size;
	size_t control_size;
};

struct kloom_poll_state {
	struct pollfd few[4], *entries;
	unsigned int count;
	unsigned int nr_bits; /* in each set of a select */
};

/*
 * The state of one call's wait. It belongs to the thread that runs the calling task. Wakers reach
 * it only through the timer, the hooks and the futex table.
 */
struct kloom_waiting {
	const struct kloom_waiting_ops *ops; /* NULL between calls; begin() may replace it */
	struct kloom_call call;
	struct kloom_waker waker;
	struct kloom_futexes *futexes;

	ktime_t deadline;
	clockid_t clock;
	bool timer_is_set;
	bool expired;
	struct hrtimer timer;

	/*
	 * Calls such as ppoll bring a signal mask for the wait. own_mask keeps the caller's mask
	 * meanwhile.
	 */
	bool has_swapped_mask;
	sigset_t own_mask;

	struct file *file; /* held, since the descriptor may be closed or reused during the wait */
	struct kloom_call_hooks hooks;
	union {
		struct kloom_futex_waiter futex;
		struct kloom_transfer_state transfer;
		struct kloom_poll_state poll;
		struct kloom_io *io; /* the operation on storage, or NULL */
	};
};

/* These are for the code that serves a call. It must first set waker and futexes. */
long kloom_waiting_begin(struct kloom_waiting *waiting, const struct kloom_waiting_ops *ops,
			 const struct kloom_call *call);
long kloom_waiting_resume(struct kloom_waiting *waiting);
void kloom_waiting_end(struct kloom_waiting *waiting);
void kloom_waiting_abandon(struct kloom_waiting *waiting);

/*
 * These are for the kinds of wait. A limit is a length of time, and a deadline is a point in time.
 * The functions that read user memory return false for any argument that Linux would refuse.
 */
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
