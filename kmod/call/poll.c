// SPDX-License-Identifier: GPL-2.0-only
/*
 * Serves poll and select. Some files report an event only to the first poll that sees it, so the
 * module cannot just wait and then leave the call to Linux. It works out the answer itself, in the
 * same steps as Linux. The sets of a select are first turned into the entries of a poll.
 */
#include <linux/fdtable.h>
#include <linux/slab.h>

#include "call/kinds.h"

#define NR_SETS 3

/*
 * For each of select's three sets, the events that make a descriptor ready in that set. mark is an
 * event that no other set has, so it shows whether an entry was asked for in this set.
 */
static const struct {
	short mark, events;
} sets[NR_SETS] = {
	{ POLLIN, POLLIN | POLLRDNORM | POLLRDBAND | POLLHUP | POLLERR | POLLNVAL },
	{ POLLOUT, POLLOUT | POLLWRNORM | POLLWRBAND | POLLERR | POLLNVAL },
	{ POLLPRI, POLLPRI | POLLNVAL },
};

/* arm64 never had these two calls, so they get numbers that match no call. */
#ifndef __NR_poll
#define __NR_poll (-1)
#define __NR_select (-2)
#endif

static bool selects(const struct kloom_call *call)
{
	return call->nr == __NR_select || call->nr == __NR_pselect6;
}

/* The address of the time-out. Not for poll itself, which takes milliseconds by value. */
static void __user *time_out_of(const struct kloom_call *call)
{
	return kloom_call_pointer(call, selects(call) ? 4 : 2);
}

static bool would_wait(const struct kloom_call *call)
{
	return call->nr != __NR_poll || (int)call->args[2];
}

static bool make_room(struct kloom_poll_state *poll, unsigned int count)
{
	if (count > ARRAY_SIZE(poll->few))
		poll->entries = kvmalloc_array(count, sizeof(*poll->entries), GFP_KERNEL_ACCOUNT);
	poll->count = count;
	return poll->entries;
}

static bool import_entries(struct kloom_waiting *waiting)
{
	struct kloom_poll_state *poll = &waiting->poll;
	unsigned int count = waiting->call.args[1];

	return count <= rlimit(RLIMIT_NOFILE) && count <= INT_MAX / sizeof(*poll->entries) &&
	       make_room(poll, count) &&
	       !copy_from_user(poll->entries, kloom_call_pointer(&waiting->call, 0),
			       count * sizeof(*poll->entries));
}

/* bits holds the three sets, and then room for their union. */
static bool entries_from_sets(struct kloom_poll_state *poll, unsigned long *bits, size_t words)
{
	unsigned long *any = bits + NR_SETS * words;
	struct pollfd *entry;
	unsigned int fd;

	for (int set = 0; set < NR_SETS; set++)
		bitmap_or(any, any, bits + set * words, poll->nr_bits);
	if (!make_room(poll, bitmap_weight(any, poll->nr_bits)))
		return false;
	entry = poll->entries;
	for_each_set_bit(fd, any, poll->nr_bits) {
		*entry = (struct pollfd){ .fd = fd };
		for (int set = 0; set < NR_SETS; set++)
			if (test_bit(fd, bits + set * words))
				entry->events |= sets[set].events;
		entry++;
	}
	return true;
}

/* As in Linux, bits beyond the end of the descriptor table are ignored. */
static bool import_sets(struct kloom_waiting *waiting)
{
	struct kloom_poll_state *poll = &waiting->poll;
	const struct kloom_call *call = &waiting->call;
	unsigned long *bits;
	bool imported;
	size_t words;

	if ((int)call->args[0] < 0)
		return false;
	rcu_read_lock();
	poll->nr_bits = min((unsigned int)call->args[0], files_fdtable(current->files)->max_fds);
	rcu_read_unlock();
	words = BITS_TO_LONGS(poll->nr_bits);
	bits = kvcalloc(words, (NR_SETS + 1) * sizeof(*bits), GFP_KERNEL_ACCOUNT);
	imported = bits;
	for (int set = 0; imported && set < NR_SETS; set++)
		imported = !call->args[1 + set] ||
			   !copy_from_user(bits + set * words, kloom_call_pointer(call, 1 + set),
					   words * sizeof(*bits));
	imported = imported && entries_from_sets(poll, bits, words);
	kvfree(bits);
	return imported;
}

static bool import_timeval(struct kloom_waiting *waiting)
{
	struct __kernel_old_timeval time;

	if (copy_from_user(&time, time_out_of(&waiting->call), sizeof(time)) || time.tv_sec < 0 ||
	    time.tv_usec < 0 || time.tv_usec >= USEC_PER_SEC)
		return false;
	kloom_waiting_limit(waiting, ktime_set(time.tv_sec, time.tv_usec * NSEC_PER_USEC));
	waiting->expired = !time.tv_sec && !time.tv_usec;
	return true;
}

static bool import_time_out(struct kloom_waiting *waiting)
{
	const struct kloom_call *call = &waiting->call;

	if (call->nr == __NR_poll) {
		if ((int)call->args[2] > 0)
			kloom_waiting_limit(waiting, ms_to_ktime((int)call->args[2]));
		return true;
	}
	if (!time_out_of(call))
		return true;
	if (call->nr == __NR_select)
		return import_timeval(waiting);
	return kloom_waiting_read_limit(waiting, time_out_of(call));
}

static bool swap_mask(struct kloom_waiting *waiting)
{
	const struct kloom_call *call = &waiting->call;
	unsigned long mask[2] = {};

	if (call->nr == __NR_ppoll)
		return kloom_waiting_swap_mask(waiting, kloom_call_pointer(call, 3), call->args[4]);
	if (call->nr == __NR_pselect6 && call->args[5] &&
	    copy_from_user(mask, kloom_call_pointer(call, 5), sizeof(mask)))
		return false;
	return kloom_waiting_swap_mask(waiting, (const void __user *)mask[0], mask[1]);
}

/*
 * Every call except poll itself writes back the time that is left, and ignores a fault in doing so.
 */
static void export_time_left(const struct kloom_waiting *waiting)
{
	struct timespec64 left = ktime_to_timespec64(kloom_waiting_time_left(waiting));

	if (waiting->call.nr == __NR_poll || waiting->deadline == KTIME_MAX)
		return;
	if (waiting->call.nr == __NR_select)
		left.tv_nsec /= NSEC_PER_USEC;
	put_timespec64(&left, time_out_of(&waiting->call));
}

static long export_set(const struct kloom_waiting *waiting, int set)
{
	unsigned long __user *to = kloom_call_pointer(&waiting->call, 1 + set);
	const struct kloom_poll_state *poll = &waiting->poll;
	const struct pollfd *entry = poll->entries, *end = entry + poll->count;
	long count = 0;

	for (unsigned int i = 0; to && i < BITS_TO_LONGS(poll->nr_bits); i++) {
		unsigned long word = 0;

		for (; entry < end && BIT_WORD(entry->fd) == i; entry++)
			if (entry->events & sets[set].mark && entry->revents & sets[set].events)
				word |= BIT_MASK(entry->fd);
		if (put_user(word, to + i))
			return -EFAULT;
		count += hweight_long(word);
	}
	return count;
}

static long export_sets(const struct kloom_waiting *waiting)
{
	long total = 0;

	for (int set = 0; set < NR_SETS; set++) {
		long count = export_set(waiting, set);

		if (count < 0)
			return count;
		total += count;
	}
	return total;
}

static long export_entries(const struct kloom_waiting *waiting, long nr_ready)
{
	struct pollfd __user *to = kloom_call_pointer(&waiting->call, 0);
	const struct kloom_poll_state *poll = &waiting->poll;

	if (!user_write_access_begin(to, poll->count * sizeof(*to)))
		return -EFAULT;
	for (unsigned int i = 0; i < poll->count; i++)
		unsafe_put_user(poll->entries[i].revents, &to[i].revents, fault);
	user_write_access_end();
	return nr_ready;
fault:
	user_write_access_end();
	return -EFAULT;
}

static long export(const struct kloom_waiting *waiting, long nr_ready)
{
	export_time_left(waiting);
	return selects(&waiting->call) ? export_sets(waiting) : export_entries(waiting, nr_ready);
}

static __poll_t look_at(struct kloom_waiting *waiting, int number, __poll_t events, bool hooks)
{
	struct fd fd = fdget(number);
	__poll_t ready = EPOLLNVAL;

	if (fd_file(fd))
		ready = hooks ? kloom_hooks_add(&waiting->hooks, fd_file(fd), events) :
				kloom_poll_file(fd_file(fd), events);
	fdput(fd);
	return ready;
}

/*
 * Polls every entry once. As in Linux, each scan looks the descriptors up again by number. If a
 * select names a closed descriptor at the first scan, the call goes to Linux to get its EBADF.
 */
static long scan(struct kloom_waiting *waiting, bool is_first)
{
	const __poll_t unasked = selects(&waiting->call) ? 0 : EPOLLERR | EPOLLHUP;
	bool hooks = is_first && !waiting->expired;
	struct kloom_poll_state *poll = &waiting->poll;
	long nr_ready = 0;

	for (unsigned int i = 0; i < poll->count; i++) {
		struct pollfd *entry = &poll->entries[i];
		__poll_t ready = 0;

		if (entry->fd >= 0)
			ready = look_at(waiting, entry->fd, demangle_poll(entry->events) | unasked,
					hooks && !nr_ready);
		if (ready == EPOLLNVAL && is_first && !unasked)
			return KLOOM_REAL;
		entry->revents = mangle_poll(ready);
		nr_ready += !!ready;
		if (i % 256 == 255)
			cond_resched();
	}
	return nr_ready ? export(waiting, nr_ready) : KLOOM_MUST_WAIT;
}

static long begin(struct kloom_waiting *waiting)
{
	waiting->poll.entries = waiting->poll.few;
	/*
	 * A call with a zero time-out and a mask goes to Linux too, since its purpose may be to
	 * take a signal that the mask lets through.
	 */
	if (!import_time_out(waiting) ||
	    !(selects(&waiting->call) ? import_sets(waiting) : import_entries(waiting)) ||
	    !swap_mask(waiting) || (waiting->expired && waiting->has_swapped_mask))
		return KLOOM_REAL;
	kloom_hooks_init(&waiting->hooks, &waiting->waker, false);
	return scan(waiting, true);
}

static long resume(struct kloom_waiting *waiting)
{
	return scan(waiting, false);
}

static long give_up(struct kloom_waiting *waiting, int error)
{
	return error == -ETIME ? export(waiting, 0) : error;
}

static long block(struct kloom_waiting *waiting)
{
	if (waiting->call.nr == __NR_poll)
		kloom_waiting_pass_on_milliseconds(waiting, 2);
	export_time_left(waiting);
	return KLOOM_REAL;
}

static void end(struct kloom_waiting *waiting)
{
	if (waiting->poll.entries != waiting->poll.few)
		kvfree(waiting->poll.entries);
}

const struct kloom_waiting_ops kloom_poll_waits = {
	.would_wait = would_wait,
	.begin = begin,
	.resume = resume,
	.give_up = give_up,
	.block = block,
	.end = end,
};
