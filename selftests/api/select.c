// SPDX-License-Identifier: GPL-2.0-only
/* kloom_select(). */
#include "lib/sync.h"

static struct kloom_chan *in, *out;
static int fds[2], item;

enum {
	RECV,
	SEND,
	FD,
	END,
	KINDS
};

static struct kloom_case cases[KINDS];

/* Sets up a case of each kind, none of them ready. */
static void prepare(size_t capacity)
{
	static const int seven = 7;

	in = new_chan(capacity);
	out = new_chan(capacity);
	unix_pair(fds);
	cases[RECV] = kloom_on_recv(in, &item);
	cases[SEND] = kloom_on_send(out, &seven);
	cases[FD] = kloom_on_fd(fds[0], POLLIN);
	cases[END] = kloom_on_end(spawn_eager(sleep_for_ever, NULL));
	for (int i = 0; i < KINDS; i++)
		cases[i].result = 12345;
}

static void *select_any(void *unused)
{
	(void)unused;
	return as_ptr(kloom_select(cases, KINDS, KLOOM_NEVER));
}

static void finish(void)
{
	CHECK_OK(kloom_cancel(cases[END].task));
	CHECK_EQ(join(cases[END].task), -ECANCELED);
}

static void check_no_waiter_is_left(void)
{
	CHECK_EQ(kloom_chan_send(in, &item, 0), -ETIME);
	CHECK_EQ(kloom_chan_recv(out, NULL, 0), -ETIME);
}

TASK_TEST(each_kind_of_case_ends_the_wait_alone, STEPWISE)
{
	kloom_task_t task;

	prepare(0);
	task = spawn_eager(select_any, NULL);
	send_int(in, 5);
	check_no_waiter_is_left();
	CHECK_EQ(join(task), RECV);
	CHECK(item == 5 && cases[RECV].result == 0);

	task = spawn_eager(select_any, NULL);
	CHECK_EQ(recv_int(out), 7);
	CHECK_EQ(join(task), SEND);
	CHECK_EQ(cases[SEND].result, 0);

	task = spawn_eager(select_any, NULL);
	put_byte(fds[1], 'x');
	CHECK_EQ(join(task), FD);
	CHECK_EQ(cases[FD].result, POLLIN);
	get_byte(fds[0]);

	task = spawn_eager(select_any, NULL);
	CHECK_OK(kloom_cancel(cases[END].task));
	CHECK_EQ(join(task), END);
	CHECK_EQ(cases[END].result, 0);
	check_no_waiter_is_left();
	CHECK_EQ(join(cases[END].task), -ECANCELED);
}

TASK_TEST(after_a_deadline_or_a_cancel_nothing_has_happened, STEPWISE)
{
	kloom_task_t task;

	prepare(0);
	CHECK_EQ(kloom_select(cases, KINDS, 0), -ETIME);
	CHECK_EQ(kloom_select(cases, KINDS, soon()), -ETIME);
	task = spawn_eager(select_any, NULL);
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
	check_no_waiter_is_left();
	for (int i = 0; i < KINDS; i++)
		CHECK_EQ(cases[i].result, 12345);
	finish();
}

static void *await_close(void *chan)
{
	CHECK_EQ(kloom_chan_recv(chan, NULL, KLOOM_NEVER), -EPIPE);
	return NULL;
}

TASK_TEST(a_closed_thing_is_a_case_that_happens, STEPWISE)
{
	static const int results[KINDS] = { -EPIPE, -EPIPE, POLLNVAL, -ESRCH };
	struct kloom_chan *gate = new_chan(0);

	prepare(0);
	finish();
	cases[END].task = spawn_eager(await_close, gate);
	for (int i = 0; i < KINDS; i++) {
		kloom_task_t task = spawn_eager(select_any, NULL);

		if (i == END) {
			CHECK_OK(kloom_detach(cases[END].task));
			CHECK_OK(kloom_chan_close(gate));
		} else {
			CHECK_OK(i == FD ? kloom_close(fds[0]) : kloom_chan_close(cases[i].chan));
		}
		CHECK_EQ(join(task), i);
		CHECK_EQ(cases[i].result, results[i]);
		cases[i].result = 0;
		CHECK_EQ(kloom_select(cases, KINDS, 0), i);
		CHECK_EQ(cases[i].result, results[i]);
		cases[i].kind = KLOOM_CASE_NONE;
	}
}

TASK_TEST(no_ready_case_starves, STEPWISE)
{
	int chosen[KINDS] = { 0 };

	prepare(400);
	for (int i = 0; i < 400; i++)
		send_int(in, i);
	put_byte(fds[1], 'x');
	CHECK_OK(kloom_cancel(cases[END].task));
	CHECK_EQ(kloom_select(&cases[END], 1, patience()), 0);
	for (int i = 0; i < 400; i++) {
		int index = kloom_select(cases, KINDS, KLOOM_NEVER);

		CHECK_GE(index, 0);
		chosen[index]++;
	}
	for (int i = 0; i < KINDS; i++)
		CHECK_GE(chosen[i], 90);
	CHECK_EQ(kloom_chan_count(in), 400 - chosen[RECV]);
	CHECK_EQ(kloom_chan_count(out), chosen[SEND]);
}

#define SPREAD 60

static struct kloom_case spread[SPREAD];

/* Case number @index is of each kind in turn, and stays ready or never is. */
static struct kloom_case lasting_case(int index, bool ready)
{
	struct kloom_chan *chan = new_chan(0);
	kloom_task_t task;

	if (ready)
		CHECK_OK(kloom_chan_close(chan));
	switch (index % KINDS) {
	case RECV:
		return kloom_on_recv(chan, &item);
	case SEND:
		return kloom_on_send(chan, &item);
	case FD:
		return kloom_on_fd(fds[0], ready ? POLLOUT : POLLIN);
	default:
		task = spawn_eager(ready ? give_back : sleep_for_ever, NULL);
		return kloom_on_end(task);
	}
}

static void *select_once(void *unused)
{
	(void)unused;
	return as_ptr(kloom_select(spread, SPREAD, KLOOM_NEVER));
}

/* Each ready case should win 200 times. The limits are over five standard deviations away. */
static void check_even_wins(uint64_t ready, bool in_new_tasks)
{
	int rounds = 200 * __builtin_popcountll(ready), wins[SPREAD] = { 0 };

	for (int i = 0; i < SPREAD; i++)
		spread[i] = lasting_case(i, ready >> i & 1);
	for (int i = 0; i < rounds; i++) {
		kloom_task_t task = in_new_tasks ? spawn(select_once, NULL) : 0;
		intptr_t index = task ? join(task) : as_int(select_once(NULL));

		CHECK(index >= 0 && ready >> index & 1);
		wins[index]++;
	}
	for (int i = 0; i < SPREAD; i++) {
		if (ready >> i & 1 && abs(wins[i] - 200) > 70)
			FAIL("case %d won %d of %d", i, wins[i], rounds);
		if (spread[i].task)
			kloom_cancel(spread[i].task);
	}
}

TASK_TEST(ready_cases_win_about_equally_wherever_they_lie, STEPWISE)
{
	unix_pair(fds);
	for (int first = 0; first < KINDS; first++)
		check_even_wins(3ULL << first, false);
	check_even_wins(0x11ULL << FD, false);
	check_even_wins(0xf0 | 1ULL << 40, false);
	check_even_wins(0xf, true);
}

TASK_TEST(a_deadline_in_the_past_still_tries_every_case, STEPWISE)
{
	prepare(0);
	put_byte(fds[1], 'x');
	for (int i = 0; i < 20; i++)
		CHECK_EQ(kloom_select(cases, KINDS, 0), FD);
	finish();
}

TASK_TEST(a_select_does_not_meet_itself, STEPWISE)
{
	struct kloom_chan *chan = new_chan(0);
	struct kloom_case both[] = { kloom_on_send(chan, &item), kloom_on_recv(chan, &item) };

	CHECK_EQ(kloom_select(both, 2, soon()), -ETIME);
}

TASK_TEST(empty_cases_never_happen_and_bad_ones_are_refused, STEPWISE)
{
	struct kloom_case idle[] = { { 0 },
				     kloom_on_send(NULL, NULL),
				     kloom_on_recv(NULL, NULL),
				     kloom_on_fd(-1, POLLIN),
				     kloom_on_end(0) };
	struct kloom_case one = kloom_on_send(new_chan(1), NULL);

	CHECK_EQ(kloom_select(idle, ARRAY_SIZE(idle), soon()), -ETIME);
	CHECK_EQ(kloom_select(NULL, 0, soon()), -ETIME);
	CHECK_EQ(kloom_select(NULL, 1, 0), -EINVAL);
	CHECK_EQ(kloom_select(idle, KLOOM_SELECT_MAX + 1, 0), -EINVAL);
	CHECK_EQ(kloom_select(&one, 1, 0), -EINVAL);
	CHECK_EQ(kloom_select(&(struct kloom_case){ .kind = 99 }, 1, 0), -EINVAL);
	CHECK_EQ(kloom_select(&(struct kloom_case){ .reserved[1] = 1 }, 1, 0), -EINVAL);
	one = kloom_on_end(kloom_self());
	CHECK_EQ(kloom_select(&one, 1, 0), -EDEADLK);
}

static void *send_five(void *chan)
{
	send_int(chan, 5);
	return NULL;
}

TASK_TEST(the_most_cases_fit_on_a_small_stack, STEPWISE, .stack_size = 64 << 10)
{
	static struct kloom_case many[KLOOM_SELECT_MAX];

	unix_pair(fds);
	for (int i = 0; i < KLOOM_SELECT_MAX; i++)
		many[i] =
			i % 4096 ? kloom_on_recv(new_chan(0), &item) : kloom_on_fd(fds[0], POLLIN);
	spawn(send_five, many[54321].chan);
	CHECK_EQ(kloom_select(many, KLOOM_SELECT_MAX, patience()), 54321);
	CHECK_EQ(item, 5);
}

static void *select_from_a_thread(void *unused)
{
	(void)unused;
	CHECK_EQ(kloom_select(cases, KINDS, 0), -EPERM);
	cases[FD].fd = -1;
	CHECK_EQ(as_int(select_any(NULL)), RECV);
	return select_any(NULL);
}

TASK_TEST(a_thread_may_select_on_all_but_descriptors, DEFAULT_CONFIG)
{
	pthread_t thread;

	prepare(0);
	thread = start_thread(select_from_a_thread, NULL);
	send_int(in, 5);
	CHECK_OK(kloom_cancel(cases[END].task));
	CHECK_EQ(join_thread(thread), END);
	CHECK_EQ(join(cases[END].task), -ECANCELED);
}

TEST_HARNESS_MAIN
