// SPDX-License-Identifier: GPL-2.0-only
/* Channels. */
#include "lib/sync.h"
#include "lib/system.h"

static struct kloom_chan *chan;

static void *sender(void *item)
{
	return as_ptr(kloom_chan_send(chan, &(int){ as_int(item) }, KLOOM_NEVER));
}

/* Gives the item, or the error. */
static void *receiver(void *unused)
{
	int item, error = kloom_chan_recv(chan, &item, KLOOM_NEVER);

	(void)unused;
	return as_ptr(error ? error : item);
}

TEST(items_of_any_size_keep_their_order_round_the_buffer)
{
	static const size_t sizes[] = { 1, 3, 8, 9, 1000 };
	char in[1001], out[1001];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		CHECK_OK(kloom_chan_new(&chan, sizes[i], 3));
		for (int n = 0; n < 12; n++) {
			memset(in, n, sizeof(in));
			CHECK_OK(kloom_chan_send(chan, in, 0));
			if (n < 2)
				continue;
			CHECK_EQ(kloom_chan_count(chan), 3);
			CHECK_EQ(kloom_chan_send(chan, in, 0), -ETIME);
			memset(out, 99, sizeof(out));
			CHECK_OK(kloom_chan_recv(chan, out, 0));
			CHECK(out[0] == n - 2 && out[sizes[i] - 1] == n - 2 && out[sizes[i]] == 99);
		}
		kloom_chan_free(chan);
	}
}

TEST(items_may_be_empty_or_dropped)
{
	CHECK_OK(kloom_chan_new(&chan, 0, INT_MAX));
	CHECK_OK(kloom_chan_send(chan, NULL, 0));
	CHECK_OK(kloom_chan_recv(chan, NULL, 0));
	CHECK_EQ(kloom_chan_recv(chan, NULL, 0), -ETIME);

	chan = new_chan(2);
	send_int(chan, 1);
	send_int(chan, 2);
	CHECK_OK(kloom_chan_recv(chan, NULL, 0));
	CHECK_EQ(recv_int(chan), 2);
}

TEST(bad_arguments_are_refused)
{
	CHECK_EQ(kloom_chan_new(NULL, 1, 1), -EINVAL);
	CHECK_EQ(kloom_chan_new(&chan, 1, (size_t)INT_MAX + 1), -EINVAL);
	CHECK_EQ(kloom_chan_new(&chan, SIZE_MAX / 2 + 1, 2), -ENOMEM);
	CHECK_EQ(kloom_chan_new(&chan, SIZE_MAX, 1), -ENOMEM);
	errno = EDOM;
	CHECK_EQ(kloom_chan_new(&chan, (size_t)1 << 60, 1), -ENOMEM);
	CHECK_EQ(errno, EDOM);
	CHECK_EQ(kloom_chan_send(NULL, "", 0), -EINVAL);
	CHECK_EQ(kloom_chan_recv(NULL, NULL, 0), -EINVAL);
	CHECK_EQ(kloom_chan_close(NULL), -EINVAL);
	CHECK_EQ(kloom_chan_send(new_chan(1), NULL, 0), -EINVAL);
	kloom_chan_free(NULL);
}

TASK_TEST(a_rendezvous_needs_both_sides, STEPWISE)
{
	kloom_task_t task;

	chan = new_chan(0);
	CHECK_EQ(kloom_chan_send(chan, &(int){ 1 }, soon()), -ETIME);
	CHECK_EQ(kloom_chan_recv(chan, NULL, soon()), -ETIME);
	task = spawn_eager(receiver, NULL);
	CHECK_OK(kloom_chan_send(chan, &(int){ 2 }, INT64_MIN));
	CHECK_EQ(join(task), 2);
}

TASK_TEST(waiters_are_served_in_order, STEPWISE)
{
	kloom_task_t tasks[6];

	for (int capacity = 0; capacity < 3; capacity++) {
		chan = new_chan(capacity);
		for (int i = 0; i < 6; i++)
			tasks[i] = spawn_eager(sender, as_ptr(i));
		for (int i = 0; i < 6; i++) {
			CHECK_EQ(recv_int(chan), i);
			CHECK_OK(join(tasks[i]));
		}
		for (int i = 0; i < 6; i++)
			tasks[i] = spawn_eager(receiver, NULL);
		for (int i = 0; i < 6; i++)
			send_int(chan, i);
		for (int i = 0; i < 6; i++)
			CHECK_EQ(join(tasks[i]), i);
	}
}

TASK_TEST(close_keeps_the_buffer_and_turns_senders_away, STEPWISE)
{
	kloom_task_t blocked;

	chan = new_chan(1);
	send_int(chan, 1);
	blocked = spawn_eager(sender, as_ptr(2));
	CHECK_OK(kloom_chan_close(chan));
	CHECK_EQ(kloom_chan_close(chan), -EPIPE);
	CHECK_EQ(recv_int(chan), 1);
	CHECK_EQ(as_int(receiver(NULL)), -EPIPE);
	CHECK_EQ(as_int(sender(NULL)), -EPIPE);
	CHECK_EQ(join(blocked), -EPIPE);
}

TASK_TEST(close_wakes_every_receiver, STEPWISE)
{
	kloom_task_t *tasks;

	chan = new_chan(0);
	tasks = spawn_many(200, receiver);
	await_waiters();
	CHECK_OK(kloom_chan_close(chan));
	CHECK_EQ(join_all(tasks, 200), 200 * -EPIPE);
}

TASK_TEST(an_item_that_has_moved_beats_a_cancel_and_a_close, STEPWISE)
{
	kloom_task_t task;

	chan = new_chan(0);
	task = spawn_eager(receiver, NULL);
	send_int(chan, 7);
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), 7);

	task = spawn_eager(sender, as_ptr(8));
	CHECK_EQ(recv_int(chan), 8);
	CHECK_OK(kloom_chan_close(chan));
	CHECK_OK(join(task));
}

TASK_TEST(a_cancelled_waiter_is_passed_over, STEPWISE)
{
	kloom_task_t first, second;

	chan = new_chan(0);
	first = spawn_eager(receiver, NULL);
	second = spawn_eager(receiver, NULL);
	CHECK_OK(kloom_cancel(first));
	send_int(chan, 7);
	CHECK_EQ(join(first), -ECANCELED);
	CHECK_EQ(join(second), 7);
}

static void *echo(void *rounds)
{
	for (int i = 0; i < as_int(rounds); i++)
		send_int(chan, recv_int(chan) + 1);
	return NULL;
}

static void play_with_a_thread(void)
{
	int rounds = scaled(500);
	pthread_t thread;

	chan = new_chan(0);
	thread = start_thread(echo, as_ptr(rounds));
	for (int i = 0; i < rounds; i++) {
		send_int(chan, i);
		CHECK_EQ(recv_int(chan), i + 1);
	}
	join_thread(thread);
	CHECK_EQ(kloom_chan_recv(chan, NULL, soon()), -ETIME);
}

TASK_TEST(a_task_and_a_thread_wake_each_other, DEFAULT_CONFIG)
{
	play_with_a_thread();
}

TEST(threads_need_no_runtime)
{
	play_with_a_thread();
}

TEST_HARNESS_MAIN
