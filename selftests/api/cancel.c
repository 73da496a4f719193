// SPDX-License-Identifier: GPL-2.0-only
/* Cancel and shield. */
/* quick: 6.1/1 6.12/2 debug/2 */
#include "lib/tasks.h"

enum wait {
	SLEEP,
	JOIN,
	WAIT_FD,
	POLL,
	READ,
	READ_PIPE,
	WRITE,
	WRITE_ALL,
	EXCHANGE,
	ACCEPT,
	WAITS
};

/* What the waits wait on. Nothing is ready after set_up(), and all is after make_ready(). */
static struct {
	struct sockaddr_in address;
	int listener, sockets[2], full[2], pipe[2];
	kloom_task_t task;
} on;

static void set_up(void)
{
	on.listener = tcp_listener(&on.address);
	unix_pair(on.sockets);
	unix_pair(on.full);
	fill(on.full[0]);
	CHECK_SYS(pipe(on.pipe));
	on.task = spawn(sleep_for_ever, NULL);
}

static void make_ready(void)
{
	struct kloom_case end = kloom_on_end(on.task);
	char sink[65536];

	tcp_client(&on.address);
	put_byte(on.sockets[1], 's');
	put_byte(on.pipe[1], 'p');
	while (kloom_read(on.full[1], sink, sizeof(sink), 0) > 0)
		;
	CHECK_OK(kloom_cancel(on.task));
	CHECK_OK(kloom_select(&end, 1, patience()));
	CHECK_EQ(kloom_wait_fd(on.listener, POLLIN, patience()), POLLIN);
}

static intptr_t wait_by(enum wait wait, int64_t deadline)
{
	struct pollfd readable = { .fd = on.sockets[0], .events = POLLIN };
	char byte;

	switch (wait) {
	case SLEEP:
		return kloom_sleep_until(deadline);
	case JOIN:
		return kloom_join(on.task, NULL, deadline);
	case WAIT_FD:
		return kloom_wait_fd(readable.fd, POLLIN, deadline);
	case POLL:
		return kloom_poll(&readable, 1, deadline);
	case READ:
		return read_byte(on.sockets[0], deadline);
	case READ_PIPE:
		return read_byte(on.pipe[0], deadline);
	case WRITE:
		return kloom_write(on.full[0], "x", 1, deadline);
	case WRITE_ALL:
		return kloom_write_all(on.full[0], "x", 1, NULL, deadline);
	case EXCHANGE:
		return kloom_exchange(on.sockets[0], "x", 1, NULL, &byte, 1, deadline);
	default:
		return kloom_accept(on.listener, NULL, NULL, deadline);
	}
}

static void *wait_for_ever(void *wait)
{
	return as_ptr(wait_by((enum wait)as_int(wait), KLOOM_NEVER));
}

TASK_TEST(ends_every_kind_of_wait, STEPWISE)
{
	set_up();
	for (int wait = 0; wait < WAITS; wait++) {
		kloom_task_t task = spawn_eager(wait_for_ever, as_ptr(wait));

		CHECK_EQ(kloom_join(task, NULL, soon()), -ETIME);
		CHECK_OK(kloom_cancel(task));
		CHECK_EQ(join(task), -ECANCELED);
	}
	make_ready();
}

TASK_TEST(deadline_ends_every_kind_of_wait_and_never_early, STEPWISE)
{
	set_up();
	for (int wait = SLEEP + 1; wait < WAITS; wait++) {
		int64_t deadline = soon();

		CHECK_EQ(wait_by(wait, deadline), -ETIME);
		CHECK_GE(kloom_now(), deadline);
		CHECK_EQ(wait_by(wait, 0), -ETIME);
		CHECK_EQ(wait_by(wait, -1), -ETIME);
		CHECK_EQ(wait_by(wait, INT64_MIN), -ETIME);
	}
	make_ready();
}

TASK_TEST(is_sticky_and_beats_what_is_ready, STEPWISE)
{
	set_up();
	make_ready();
	CHECK(!kloom_cancelled());
	CHECK_OK(kloom_cancel(kloom_self()));
	for (int wait = 0; wait < WAITS; wait++) {
		CHECK_EQ(wait_by(wait, KLOOM_NEVER), -ECANCELED);
		CHECK_EQ(wait_by(wait, 0), -ECANCELED);
	}
	CHECK_EQ(kloom_connect(tcp_socket(), (struct sockaddr *)&on.address, sizeof(on.address),
			       KLOOM_NEVER),
		 -ECANCELED);
	CHECK_EQ(read_byte(CHECK_SYS(open("/dev/zero", O_RDONLY)), KLOOM_NEVER), -ECANCELED);
	CHECK_EQ(kloom_sleep(0), -ECANCELED);
	CHECK_OK(kloom_yield());
	CHECK(kloom_cancelled());

	/*
	 * The cancelled calls took nothing, and a call whose deadline has passed still tries once.
	 */
	kloom_shield();
	CHECK_EQ(wait_by(READ, 0), 's');
	CHECK_EQ(wait_by(READ_PIPE, 0), 'p');
	CHECK_EQ(wait_by(WRITE, 0), 1);
	CHECK_GE(wait_by(ACCEPT, 0), 0);
	CHECK_OK(wait_by(JOIN, 0));
}

TASK_TEST(task_cancelled_before_it_starts_still_runs, STEPWISE)
{
	kloom_task_t task = spawn(sleep_for_ever, NULL);

	CHECK_OK(kloom_cancel(task));
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
	CHECK_EQ(started, 1);
}

static void *sleep_briefly(void *unused)
{
	(void)unused;
	return as_ptr(kloom_sleep(MSEC));
}

TASK_TEST(is_not_inherited, STEPWISE)
{
	kloom_task_t child;

	CHECK_OK(kloom_cancel(kloom_self()));
	child = spawn(sleep_briefly, NULL);
	kloom_shield();
	CHECK_OK(join(child));

	/* A task that reuses the record of a cancelled task does not inherit the cancel either. */
	child = spawn(sleep_for_ever, NULL);
	CHECK_OK(kloom_cancel(child));
	CHECK_EQ(join(child), -ECANCELED);
	CHECK_OK(join(spawn(sleep_briefly, NULL)));
}

static void *spin_until_cancelled(void *unused)
{
	started++;
	while (!kloom_cancelled())
		;
	return give_back(unused);
}

TASK_TEST(is_seen_by_a_loop_that_never_waits, ONE_EXECUTOR)
{
	kloom_task_t task = spawn(spin_until_cancelled, NULL);

	AWAIT(started);
	CHECK_EQ(finished, 0);
	CHECK_OK(kloom_cancel(task));
	join(task);
}

TASK_TEST(does_not_interrupt_a_plain_call, ONE_EXECUTOR)
{
	kloom_task_t task;
	int fds[2];

	unix_pair(fds);
	task = spawn(block_for_byte, as_ptr(fds[0]));
	AWAIT(started);
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(kloom_join(task, NULL, soon()), -ETIME);
	put_byte(fds[1], 'x');
	CHECK_EQ(join(task), 'x');
}

TASK_TEST(shields_nest, STEPWISE)
{
	kloom_unshield(); /* one too many changes nothing */
	CHECK_OK(kloom_cancel(kloom_self()));
	CHECK_EQ(kloom_sleep(1), -ECANCELED);
	kloom_shield();
	kloom_shield();
	CHECK(kloom_cancelled());
	CHECK_OK(kloom_sleep(MSEC));
	kloom_unshield();
	CHECK_OK(kloom_sleep(MSEC));
	kloom_unshield();
	CHECK_EQ(kloom_sleep(MSEC), -ECANCELED);
}

static void *read_in_shield(void *fd)
{
	kloom_shield();
	CHECK_EQ(await_byte(fd), 'x');
	CHECK_EQ(read_byte((int)as_int(fd), soon()), -ETIME);
	kloom_unshield();
	return await_byte(fd);
}

TASK_TEST(shielded_wait_goes_on_and_the_cancel_is_kept, STEPWISE)
{
	kloom_task_t task;
	int fds[2];

	unix_pair(fds);
	task = spawn_eager(read_in_shield, as_ptr(fds[0]));
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(kloom_join(task, NULL, soon()), -ETIME);
	put_byte(fds[1], 'x');
	CHECK_EQ(join(task), -ECANCELED);
}

TASK_TEST(never_misses_a_task_on_its_way_into_a_wait, TWO_EXECUTORS)
{
	unsigned int seed = random_seed(0);

	for (int i = 0; i < scaled(2000); i++) {
		kloom_task_t task = spawn(sleep_for_ever, NULL);

		count_to(random_below(&seed, 10000));
		CHECK_OK(kloom_cancel(task));
		CHECK_EQ(join(task), -ECANCELED);
	}
}

static _Atomic kloom_task_t to_cancel;

static void cancel_on_signal(int signal)
{
	(void)signal;
	CHECK_OK(kloom_cancel(to_cancel));
}

TASK_TEST(works_from_a_signal_handler, DEFAULT_CONFIG)
{
	to_cancel = kloom_self();
	signal(SIGALRM, cancel_on_signal);
	ualarm(5000, 0);
	CHECK_EQ(kloom_sleep_until(patience()), -ECANCELED);
}

TEST_HARNESS_MAIN
