// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module's own futex table. A module can neither wake the waiters in Linux's table nor add
 * waiters to it. So all the threads of an intercepted process wait here, in the same queues as its
 * tasks. Futex words in memory that other processes can reach are left to Linux.
 */
#include <linux/hash.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <asm/futex.h>

#include "call/futex.h"
#include "call/kinds.h"

/* The futex calls that Linux 6.7 added have the same numbers on all architectures. */
#define NR_FUTEX_WAKE 454
#define FUTEX2_PLAIN_WORD 2

/*
 * Linux keeps the waits that lack FUTEX_PRIVATE_FLAG apart from those that have it. So a key is the
 * word's address, with this bit set if the flag is missing.
 */
#define KEY_SHARED 1UL

/* Two of the parts of FUTEX_WAKE_OP's last argument. */
#define OPERATION_IN(code) ((code) >> 28 & 7)
#define COMPARISON_IN(code) ((code) >> 24 & 15)

/* The waiters that a call is to wake: their key, their bitset, and how many at most. */
struct target {
	unsigned long key;
	u32 bits;
	int most;
};

struct kloom_futexes *kloom_futexes_new(void)
{
	struct kloom_futexes *futexes = kvmalloc(sizeof(*futexes), GFP_KERNEL_ACCOUNT);

	if (!futexes)
		return NULL;
	futexes->has_upcalls = false;
	futexes->linux_has_waiters = get_nr_threads(current) > 1;
	for (unsigned int i = 0; i < ARRAY_SIZE(futexes->buckets); i++) {
		spin_lock_init(&futexes->buckets[i].lock);
		INIT_LIST_HEAD(&futexes->buckets[i].waiters);
		atomic_set(&futexes->buckets[i].nr_stalled, 0);
	}
	return futexes;
}

/*
 * Whether the word is in anonymous memory, which no other process can wait on. As a side effect the
 * page becomes present and writable.
 */
bool kloom_word_is_private(const void __user *word)
{
	struct page *page;
	bool private;

	if (get_user_pages_fast((unsigned long)word, 1, FOLL_WRITE, &page) != 1)
		return false;
	private = PageAnon(page);
	put_page(page);
	return private;
}

/*
 * Compares and exchanges a user word, and faults its page in if need be. Returns -EAGAIN if the
 * word does not hold old.
 */
int kloom_word_exchange(u32 __user *word, u32 old, u32 new)
{
	for (int tries = 0; tries < 16; tries++) {
		u32 found;
		int error;

		pagefault_disable();
		error = futex_atomic_cmpxchg_inatomic(&found, word, old, new);
		pagefault_enable();
		if (error != -EFAULT)
			return error ?: found == old ? 0 : -EAGAIN;
		if (fault_in_safe_writeable((const char __user *)word, sizeof(*word)))
			break;
	}
	return -EFAULT;
}

static unsigned long key_of(unsigned long address, unsigned int flags)
{
	return address | (flags & FUTEX_PRIVATE_FLAG ? 0 : KEY_SHARED);
}

static struct kloom_futex_bucket *bucket_of(struct kloom_futexes *futexes, unsigned long key)
{
	return &futexes->buckets[hash_long(key, KLOOM_FUTEX_HASH_BITS)];
}

static struct target target_of(const struct kloom_call *call)
{
	const unsigned long *args = call->args;

	if (call->nr == NR_FUTEX_WAKE)
		return (struct target){ key_of(args[0], args[3]), args[1], args[2] };
	if (kloom_futex_command(call) == FUTEX_WAKE_BITSET)
		return (struct target){ key_of(args[0], args[1]), args[5], args[2] };
	return (struct target){ key_of(args[0], args[1]), FUTEX_BITSET_MATCH_ANY, args[2] };
}

static bool is_word(unsigned long address)
{
	return IS_ALIGNED(address, sizeof(u32)) && access_ok((void __user *)address, sizeof(u32));
}

/*
 * Whether the module serves this call. Any other goes to Linux, which also knows the right error
 * for bad arguments.
 */
bool kloom_futex_is_served(struct kloom_futexes *futexes, const struct kloom_call *call)
{
	const unsigned long *args = call->args;
	int command = kloom_futex_command(call);

	if (!is_word(args[0]))
		return false;
	if (call->nr == NR_FUTEX_WAKE)
		return ((u32)args[3] & ~FUTEX_PRIVATE_FLAG) == FUTEX2_PLAIN_WORD && args[1] &&
		       args[1] <= U32_MAX && (int)args[2] > 0;
	if ((args[1] & FUTEX_CLOCK_REALTIME && command != FUTEX_WAIT_BITSET) ||
	    ((command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET) && !(u32)args[5]))
		return false;

	switch (command) {
	case FUTEX_WAIT:
	case FUTEX_WAIT_BITSET:
		if (args[1] & FUTEX_PRIVATE_FLAG || !(args[2] & FUTEX_WAITERS))
			return true;
		/*
		 * The word may be a robust lock. When the owner of such a lock dies, Linux wakes
		 * only the waiters in its own table, so the wait has to go there.
		 */
		WRITE_ONCE(futexes->linux_has_waiters, true);
		return false;
	case FUTEX_WAKE:
	case FUTEX_WAKE_BITSET:
		return true;
	case FUTEX_REQUEUE:
	case FUTEX_CMP_REQUEUE:
		return is_word(args[4]) && (int)args[2] >= 0 && (int)args[3] >= 0;
	case FUTEX_WAKE_OP:
		return is_word(args[4]) && OPERATION_IN(args[5]) <= FUTEX_OP_XOR &&
		       COMPARISON_IN(args[5]) <= FUTEX_OP_CMP_GE;
	}
	return false;
}

/*
 * A waiter is stalled if it blocks a whole thread while it waits for a lock, in a process that has
 * native pthreads.
 *
 * A task that is woken for a lock needs a thread before it can take the lock and wake the next
 * waiter. But every thread may be stalled behind that task, including the manager, which could make
 * more. So unless the first chosen waiter is itself stalled, one stalled waiter gets a spurious
 * wake too.
 */
static void choose_stalled(struct kloom_futex_bucket *bucket, struct target target,
			   struct list_head *chosen)
{
	struct kloom_futex_waiter *waiter = list_first_entry(chosen, typeof(*waiter), link);

	if (READ_ONCE(waiter->is_stalled))
		return;
	list_for_each_entry_reverse(waiter, &bucket->waiters, link) {
		if (waiter->key == target.key && READ_ONCE(waiter->is_stalled)) {
			WRITE_ONCE(waiter->woken, true);
			list_move_tail(&waiter->link, chosen);
			return;
		}
	}
}

/*
 * Marks the target's waiters as woken, moves them to chosen, and returns their number. The bucket's
 * lock guards chosen too, since a waiter that gives up unlinks itself under that lock.
 */
static int choose(struct kloom_futex_bucket *bucket, struct target target, struct list_head *chosen)
{
	struct kloom_futex_waiter *waiter, *next;
	int count = 0;

	lockdep_assert_held(&bucket->lock);
	list_for_each_entry_safe(waiter, next, &bucket->waiters, link) {
		if (count >= target.most)
			break;
		if (waiter->key == target.key && waiter->bits & target.bits) {
			WRITE_ONCE(waiter->woken, true);
			list_move_tail(&waiter->link, chosen);
			count++;
		}
	}
	if (count && unlikely(atomic_read(&bucket->nr_stalled)))
		choose_stalled(bucket, target, chosen);
	return count;
}

static void wake_first(struct list_head *chosen)
{
	struct kloom_waiting *waiting = list_first_entry(chosen, struct kloom_waiting, futex.link);
	struct kloom_carrier *carrier = kloom_this_carrier();
	bool is_near = carrier && carrier->runtime == waiting->waker.runtime &&
		       kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING);

	list_del_init(&waiting->futex.link);
	kloom_waker_wake(&waiting->waker, is_near ? carrier->executor : NULL);
}

static void wake_and_unlock(struct kloom_futex_bucket *bucket, struct list_head *chosen)
	__releases(bucket->lock)
{
	while (!list_empty(chosen)) {
		wake_first(chosen);
		cond_resched_lock(&bucket->lock);
	}
	spin_unlock(&bucket->lock);
}

/* As in Linux, a count below one wakes one waiter. */
static int wake(struct kloom_futexes *futexes, struct target target)
{
	struct kloom_futex_bucket *bucket = bucket_of(futexes, target.key);
	LIST_HEAD(chosen);
	int count;

	target.most = max(target.most, 1);
	spin_lock(&bucket->lock);
	count = choose(bucket, target, &chosen);
	wake_and_unlock(bucket, &chosen);
	return count;
}

static long after_waking_nobody(struct kloom_futexes *futexes, unsigned long key)
{
	return key & KEY_SHARED || READ_ONCE(futexes->linux_has_waiters) ? KLOOM_REAL : 0;
}

long kloom_futex_wake_at_once(struct kloom_futexes *futexes, const struct kloom_call *call)
{
	struct target target = target_of(call);
	struct kloom_futex_bucket *bucket = bucket_of(futexes, target.key);
	long result = after_waking_nobody(futexes, target.key);
	LIST_HEAD(chosen);

	spin_lock(&bucket->lock);
	if (target.most <= 1) {
		target.most = 1;
		if (choose(bucket, target, &chosen))
			result = 1;
		while (!list_empty(&chosen))
			wake_first(&chosen);
	} else if (!list_empty(&bucket->waiters)) {
		result = KLOOM_MUST_WAIT;
	}
	spin_unlock(&bucket->lock);
	return result;
}

/* Does what Linux does for clear_child_tid when a thread ends: a shared wake of one waiter. */
void kloom_futex_wake_joiner(struct kloom_futexes *futexes, const void __user *word)
{
	wake(futexes, (struct target){ key_of((unsigned long)word, 0), FUTEX_BITSET_MATCH_ANY, 1 });
}

/* For sparse, the two locks are annotated as a single lock. */
static void lock_both(struct kloom_futex_bucket *one, struct kloom_futex_bucket *other)
	__acquires(&one->lock)
{
	spin_lock(&min(one, other)->lock);
	if (one != other) {
		spin_lock_nested(&max(one, other)->lock, SINGLE_DEPTH_NESTING);
		__release(&other->lock);
	}
}

static void unlock_other(struct kloom_futex_bucket *one, struct kloom_futex_bucket *other)
{
	if (one != other) {
		__acquire(&other->lock);
		spin_unlock(&other->lock);
	}
}

/*
 * Returns 0 if the word holds the expected value, and otherwise -EAGAIN or -EFAULT. The caller has
 * locked both buckets, and this may drop the locks for a while to fault the page in. The read that
 * counts is made under the locks, so a waker that changes the word later finds whatever the caller
 * queues.
 */
static int check_unchanged(struct kloom_futex_bucket *one, struct kloom_futex_bucket *other,
			   const u32 __user *word, u32 expected) __must_hold(&one->lock)
{
	for (;;) {
		long faulted;
		u32 value;

		pagefault_disable();
		faulted = __get_user(value, word);
		pagefault_enable();
		if (likely(!faulted))
			return value == expected ? 0 : -EAGAIN;
		unlock_other(one, other);
		spin_unlock(&one->lock);
		faulted = get_user(value, word);
		lock_both(one, other);
		if (faulted)
			return -EFAULT;
	}
}

static long requeue(struct kloom_futexes *futexes, const struct kloom_call *call)
{
	unsigned long new_key = key_of(call->args[4], call->args[1]);
	struct target target = target_of(call);
	struct kloom_futex_bucket *from = bucket_of(futexes, target.key);
	struct kloom_futex_bucket *to = bucket_of(futexes, new_key);
	struct kloom_futex_waiter *waiter, *next;
	int woken, moved = 0, error = 0;
	LIST_HEAD(chosen);
	LIST_HEAD(moving);

	lock_both(from, to);
	if (kloom_futex_command(call) == FUTEX_CMP_REQUEUE)
		error = check_unchanged(from, to, kloom_call_pointer(call, 0), call->args[5]);
	if (error) {
		unlock_other(from, to);
		spin_unlock(&from->lock);
		return error;
	}

	woken = choose(from, target, &chosen);
	list_for_each_entry_safe(waiter, next, &from->waiters, link) {
		if (waiter->key != target.key || moved >= (int)call->args[3])
			continue;
		waiter->key = new_key;
		WRITE_ONCE(waiter->bucket, to);
		list_move_tail(&waiter->link, &moving);
		moved++;
	}
	list_splice_tail(&moving, &to->waiters);
	unlock_other(from, to);
	wake_and_unlock(from, &chosen);
	return woken + moved;
}

static u32 apply(unsigned int operation, u32 old, u32 operand)
{
	switch (operation) {
	case FUTEX_OP_ADD:
		return old + operand;
	case FUTEX_OP_OR:
		return old | operand;
	case FUTEX_OP_ANDN:
		return old & ~operand;
	case FUTEX_OP_XOR:
		return old ^ operand;
	}
	return operand;
}

static bool compare(unsigned int comparison, int old, int bound)
{
	switch (comparison) {
	case FUTEX_OP_CMP_EQ:
		return old == bound;
	case FUTEX_OP_CMP_NE:
		return old != bound;
	case FUTEX_OP_CMP_LT:
		return old < bound;
	case FUTEX_OP_CMP_LE:
		return old <= bound;
	case FUTEX_OP_CMP_GT:
		return old > bound;
	}
	return old >= bound;
}

/* Carries out the operation of FUTEX_WAKE_OP, and gives the outcome of its comparison. */
static int operate(u32 __user *word, u32 code)
{
	int operand = sign_extend32(code >> 12, 11), error;
	u32 old;

	if (code >> 28 & FUTEX_OP_OPARG_SHIFT)
		operand = 1U << (operand & 31);
	do {
		if (get_user(old, word))
			return -EFAULT;
		error = kloom_word_exchange(word, old, apply(OPERATION_IN(code), old, operand));
		cond_resched();
	} while (error == -EAGAIN && !fatal_signal_pending(current));
	return error ?: compare(COMPARISON_IN(code), old, sign_extend32(code, 11));
}

static long operate_and_wake(struct kloom_futexes *futexes, const struct kloom_call *call)
{
	struct target second = { key_of(call->args[4], call->args[1]), FUTEX_BITSET_MATCH_ANY,
				 call->args[3] };
	int holds = operate(kloom_call_pointer(call, 4), call->args[5]);

	if (holds < 0)
		return holds;
	return wake(futexes, target_of(call)) + (holds ? wake(futexes, second) : 0);
}

/*
 * Serves any futex call other than a wait. If Linux may have waiters too, this returns KLOOM_REAL,
 * and amends the call to wake only as many as are still to be woken.
 */
long kloom_futex_wake(struct kloom_futexes *futexes, struct kloom_call *call)
{
	int command = call->nr == NR_FUTEX_WAKE ? FUTEX_WAKE : kloom_futex_command(call);
	struct target target = target_of(call);
	long count;

	if (target.key & KEY_SHARED && !kloom_word_is_private(kloom_call_pointer(call, 0)))
		return KLOOM_REAL;
	if (command == FUTEX_WAKE_OP)
		return operate_and_wake(futexes, call);
	if (command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE) {
		count = requeue(futexes, call);
		return count ?: after_waking_nobody(futexes, target.key);
	}
	count = wake(futexes, target);
	if (count >= target.most || !READ_ONCE(futexes->linux_has_waiters))
		return count;
	call->args[2] -= count;
	call->addend = count;
	return KLOOM_REAL;
}

static bool read_time_out(struct kloom_waiting *waiting)
{
	const struct kloom_call *call = &waiting->call;
	const void __user *time = kloom_call_pointer(call, 3);

	if (!time) {
		if (unlikely(call->deadline))
			waiting->deadline = call->deadline;
		return true;
	}
	if (kloom_futex_command(call) == FUTEX_WAIT)
		return kloom_waiting_read_limit(waiting, time);
	return kloom_waiting_read_deadline(waiting, time,
					   call->args[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME :
										  CLOCK_MONOTONIC);
}

static long begin(struct kloom_waiting *waiting)
{
	const struct kloom_call *call = &waiting->call;
	const u32 __user *word = kloom_call_pointer(call, 0);
	struct kloom_futex_waiter *waiter = &waiting->futex;
	struct kloom_futex_bucket *bucket;
	int error;

	*waiter = (struct kloom_futex_waiter){
		.key = key_of(call->args[0], call->args[1]),
		.bits = kloom_futex_command(call) == FUTEX_WAIT ? FUTEX_BITSET_MATCH_ANY :
								  call->args[5],
	};
	if (!read_time_out(waiting) || (waiter->key & KEY_SHARED && !kloom_word_is_private(word)))
		return KLOOM_REAL;

	bucket = bucket_of(waiting->futexes, waiter->key);
	spin_lock(&bucket->lock);
	error = check_unchanged(bucket, bucket, word, call->args[2]);
	if (!error) {
		waiter->bucket = bucket;
		list_add_tail(&waiter->link, &bucket->waiters);
	}
	spin_unlock(&bucket->lock);
	return error ?: KLOOM_MUST_WAIT;
}

static long resume(struct kloom_waiting *waiting)
{
	return READ_ONCE(waiting->futex.woken) ? 0 : KLOOM_MUST_WAIT;
}

/*
 * Takes the waiter out of its bucket; the loop is needed because a requeue may move it meanwhile.
 * Afterwards no waker is using the waiter, and its woken flag no longer changes.
 */
static void end(struct kloom_waiting *waiting)
{
	struct kloom_futex_waiter *waiter = &waiting->futex;
	struct kloom_futex_bucket *bucket;

	while ((bucket = READ_ONCE(waiter->bucket))) {
		spin_lock(&bucket->lock);
		if (bucket == waiter->bucket) {
			list_del(&waiter->link);
			waiter->bucket = NULL;
		}
		spin_unlock(&bucket->lock);
	}
}

/* A waker has already counted this waiter in its result, so a wake wins over any error. */
static long give_up(struct kloom_waiting *waiting, int error)
{
	end(waiting);
	if (waiting->futex.woken)
		return 0;
	return error == -ETIME ? -ETIMEDOUT : error;
}

/*
 * Returns the result of a wait that a signal has interrupted. As in Linux, a wait with a time-out
 * is restarted only if no handler runs.
 *
 * If the time-out is relative, only Linux's restart block can remember how much of it is left. So
 * the call is passed to Linux, with the remaining time. A shared wait gets EINTR instead: it may be
 * a join, and the module could not wake it in Linux's table when the pthread ends.
 */
static long interrupt(struct kloom_waiting *waiting)
{
	const struct kloom_call *call = &waiting->call;

	if (!call->args[3])
		return -ERESTARTSYS;
	if (kloom_futex_command(call) != FUTEX_WAIT)
		return -ERESTARTNOHAND;
	if (waiting->futex.key & KEY_SHARED)
		return -EINTR;
	WRITE_ONCE(waiting->futexes->linux_has_waiters, true);
	kloom_waiting_pass_on_timespec(waiting, 3);
	return KLOOM_REAL;
}

static long sleep_on_thread(struct kloom_waiting *waiting)
{
	bool expired;
	long result;

	WRITE_ONCE(waiting->waker.thread, current);
	for (;;) {
		set_current_state(TASK_INTERRUPTIBLE | TASK_FREEZABLE);
		expired = READ_ONCE(waiting->expired);
		if (expired || READ_ONCE(waiting->futex.woken) || signal_pending(current))
			break;
		schedule();
	}
	__set_current_state(TASK_RUNNING);
	result = give_up(waiting, expired ? -ETIME : -EINTR);
	return result == -EINTR ? interrupt(waiting) : result;
}

/*
 * Waits on the thread. A waiter for a lock is first marked as stalled, for choose_stalled(). A wake
 * may have gone to a task just before the mark was set, so the word is then checked once more.
 */
static long block(struct kloom_waiting *waiting)
{
	const struct kloom_call *call = &waiting->call;
	struct kloom_futex_bucket *bucket;
	long result;

	if (!READ_ONCE(waiting->futexes->has_upcalls) ||
	    !kloom_is_wait_for_lock(call->nr, call->args))
		return sleep_on_thread(waiting);
	bucket = bucket_of(waiting->futexes, key_of(call->args[0], call->args[1]));
	spin_lock(&bucket->lock);
	WRITE_ONCE(waiting->futex.is_stalled, true);
	atomic_inc(&bucket->nr_stalled);
	result = check_unchanged(bucket, bucket, kloom_call_pointer(call, 0), call->args[2]);
	spin_unlock(&bucket->lock);
	result = result ? give_up(waiting, result) : sleep_on_thread(waiting);
	atomic_dec(&bucket->nr_stalled);
	return result;
}

const struct kloom_waiting_ops kloom_futex_waits = {
	.cannot_fail = true,
	.begin = begin,
	.resume = resume,
	.give_up = give_up,
	.block = block,
	.end = end,
};
