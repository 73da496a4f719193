// SPDX-License-Identifier: GPL-2.0-only
/* syscall(SYS_futex), on which Rust and libstdc++ build their waits. */
#include <linux/futex.h>

#include "posix.h"

static atomic_int words[2], woken;
static int private = FUTEX_PRIVATE_FLAG;

static long futex(atomic_int *word, int op, int value, const void *limit, atomic_int *other,
		  int third)
{
	return syscall(SYS_futex, word, op | private, value, limit, other, third);
}

static long wake(atomic_int *word, int count)
{
	return CHECK_SYS(futex(word, FUTEX_WAKE, count, NULL, NULL, 0));
}

static void *wait_on(void *word)
{
	CHECK_OK(futex(word, FUTEX_WAIT, 0, NULL, NULL, 0));
	woken++;
	return NULL;
}

THREAD_TEST(a_changed_word_is_not_waited_on)
{
	CHECK_FAILS(futex(words, FUTEX_WAIT, 1, NULL, NULL, 0), EAGAIN);
	CHECK_EQ(wake(words, 1), 0);
}

THREAD_TEST(bad_arguments_are_refused)
{
	atomic_int *unmapped = shared_memory(4096);

	CHECK_SYS(mprotect(unmapped, 4096, PROT_NONE));
	CHECK_FAILS(futex(words, FUTEX_WAIT, 0, &bad_time, NULL, 0), EINVAL);
	CHECK_FAILS(futex((void *)words + 1, FUTEX_WAIT, 0, NULL, NULL, 0), EINVAL);
	CHECK_FAILS(futex(words, FUTEX_WAIT_BITSET, 0, NULL, NULL, 0), EINVAL);
	CHECK_FAILS(futex(words, 99, 0, NULL, NULL, 0), ENOSYS);
	CHECK_FAILS(futex(unmapped, FUTEX_WAIT, 0, NULL, NULL, 0), EFAULT);
}

static int time_out(int op, const struct timespec *limit)
{
	return futex(words, op, 0, limit, NULL, FUTEX_BITSET_MATCH_ANY) ? errno : 0;
}

THREAD_TEST(a_time_out_is_relative_or_on_either_clock)
{
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, time_out(FUTEX_WAIT, span(BRIEF)), ETIMEDOUT);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, time_out(FUTEX_WAIT_BITSET, deadline), ETIMEDOUT);
	CHECK_TIMES_OUT(CLOCK_REALTIME,
			time_out(FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, deadline), ETIMEDOUT);
	CHECK_EQ(wake(words, 1), 0);
}

static void wake_one_by_one(void)
{
	pthread_t threads[3];

	for (int i = 0; i < 3; i++)
		threads[i] = start_thread(wait_on, words);
	for (int i = 1; i <= 3; i++) {
		long count;

		await_waiters();
		CHECK_EQ(wake(&words[1], INT_MAX), 0);
		AWAIT((count = wake(words, 1)));
		CHECK_EQ(count, 1);
		AWAIT(woken >= i);
		CHECK_EQ(woken, i);
	}
	for (int i = 0; i < 3; i++)
		join_thread(threads[i]);
}

THREAD_TEST(a_wake_counts_and_keeps_to_its_limit)
{
	wake_one_by_one();
}

TEST(private_memory_needs_no_private_flag)
{
	private = 0;
	wake_one_by_one();
}

static void *wake_all(void *count)
{
	long total = 0;

	AWAIT((total += wake(words, INT_MAX)) >= (intptr_t)count);
	return as_ptr(total);
}

TEST(a_wake_reaches_main_and_threads_alike)
{
	pthread_t threads[] = { start_thread(wait_on, words), start_thread(wait_on, words) };
	pthread_t waker = start_thread(wake_all, as_ptr(3));

	wait_on(words);
	CHECK_EQ(join_thread(waker), 3);
	join_thread(threads[0]);
	join_thread(threads[1]);
}

static void *wait_for_bits(void *bits)
{
	return as_ptr(futex(words, FUTEX_WAIT_BITSET, 0, NULL, NULL, (int)(intptr_t)bits));
}

THREAD_TEST(a_bitset_picks_its_waiters)
{
	pthread_t low = start_thread(wait_for_bits, as_ptr(1)),
		  high = start_thread(wait_for_bits, as_ptr(6));

	await_waiters();
	CHECK_EQ(futex(words, FUTEX_WAKE_BITSET, INT_MAX, NULL, NULL, 8), 0);
	AWAIT(futex(words, FUTEX_WAKE_BITSET, INT_MAX, NULL, NULL, 2) == 1);
	CHECK_OK(join_thread(high));
	AWAIT(wake(words, 1) == 1);
	CHECK_OK(join_thread(low));
}

THREAD_TEST(requeued_waiters_answer_to_the_other_word)
{
	pthread_t threads[] = { start_thread(wait_on, words), start_thread(wait_on, words) };
	long moved = 0;

	CHECK_FAILS(futex(words, FUTEX_CMP_REQUEUE, 0, as_ptr(2), &words[1], 1), EAGAIN);
	AWAIT((moved += futex(words, FUTEX_CMP_REQUEUE, 0, as_ptr(2), &words[1], 0)) == 2);
	CHECK_EQ(wake(words, INT_MAX), 0);
	CHECK_EQ(woken, 0);
	CHECK_EQ(wake(&words[1], INT_MAX), 2);
	join_thread(threads[0]);
	join_thread(threads[1]);
}

THREAD_TEST(wake_op_changes_the_other_word_and_wakes_on_it)
{
	pthread_t thread = start_thread(wait_on, &words[1]);
	int keep = FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0);

	AWAIT(futex(words, FUTEX_WAKE_OP, 1, as_ptr(1), &words[1], keep) == 1);
	join_thread(thread);
	CHECK_OK(futex(words, FUTEX_WAKE_OP, 1, as_ptr(1), &words[1],
		       FUTEX_OP(FUTEX_OP_SET, 7, FUTEX_OP_CMP_EQ, 0)));
	CHECK_EQ(words[1], 7);
}

static void *wake_one(void *word)
{
	AWAIT(wake(word, 1) == 1);
	return NULL;
}

TEST(a_word_in_shared_memory_works_between_processes)
{
	atomic_int *word = shared_memory(sizeof(*word));
	pid_t child;

	private = 0;
	child = start_process_thread(wait_on, word);
	in_thread(wake_one, word);
	CHECK_OK(wait_child(child));
}

THREAD_TEST(a_word_that_is_mapped_twice_is_one_word)
{
	atomic_int *word = shared_memory(4096);
	atomic_int *alias = CHECK_SYS(mremap(word, 0, 4096, MREMAP_MAYMOVE));
	pthread_t thread;

	private = 0;
	thread = start_thread(wait_on, word);
	wake_one(alias);
	join_thread(thread);
}

THREAD_TEST(other_system_calls_pass_with_all_their_arguments)
{
	int fd = CHECK_SYS(memfd_create("pages", 0));
	const char *page;

	CHECK_EQ(pwrite(fd, "x", 1, getpagesize()), 1);
	page = (char *)CHECK_SYS(
		syscall(SYS_mmap, NULL, 1, PROT_READ, MAP_SHARED, fd, (long)getpagesize()));
	CHECK_EQ(*page, 'x');
	CHECK_FAILS(syscall(SYS_close, -1), EBADF);
}

TEST_HARNESS_MAIN
