// SPDX-License-Identifier: GPL-2.0-only
/* The choice of a back end, and what the two must do alike by different means. */
#include <linux/net_tstamp.h>
#include <sys/eventfd.h>

#include "lib/overflow.h"
#include "lib/sync.h"

#define DEVICE 0
#define THREADS KLOOM_BACKEND_THREADS

static void *report_backend(void *unused)
{
	(void)unused;
	return as_ptr((intptr_t)stats().backend);
}

/* Gives the back end that runs, or the error. */
static intptr_t chosen_by(const char *variable, unsigned int flags)
{
	void *backend;

	CHECK_SYS(variable ? setenv("KLOOM_BACKEND", variable, true) : unsetenv("KLOOM_BACKEND"));
	return kloom_run(CONFIG(.flags = flags), report_backend, NULL, &backend) ?: as_int(backend);
}

static void check_choices(intptr_t device, intptr_t automatic)
{
	CHECK_EQ(chosen_by(NULL, 0), device);
	CHECK_EQ(chosen_by(NULL, KLOOM_BACKEND_THREADS), THREADS);
	CHECK_EQ(chosen_by(NULL, KLOOM_BACKEND_AUTO), automatic);
	CHECK_EQ(chosen_by("", KLOOM_BACKEND_THREADS), THREADS);
	CHECK_EQ(chosen_by("threads", 0), THREADS);
	CHECK_EQ(chosen_by("auto", KLOOM_BACKEND_THREADS), automatic);
	CHECK_EQ(chosen_by("device", KLOOM_BACKEND_THREADS), device);
	CHECK_EQ(chosen_by("device", KLOOM_BACKEND_AUTO), device);
	CHECK(device == DEVICE || strstr(kloom_strerror((int)device), "KLOOM_BACKEND=threads"));
}

TEST(the_variable_and_else_the_flags_choose)
{
	if (access("/dev/kloom", R_OK | W_OK))
		check_choices(-errno, THREADS);
	else
		check_choices(DEVICE, DEVICE);
}

TEST(only_auto_falls_back_when_the_device_is_out_of_reach)
{
	hide_directory("/dev");
	check_choices(-ENOENT, THREADS);
	if (!in_guest())
		return;
	write_file("/dev/kloom", "");
	CHECK_SYS(setuid(NOBODY));
	check_choices(-EACCES, THREADS);
}

TEST(a_choice_that_makes_no_sense_is_refused)
{
	CHECK_EQ(chosen_by(NULL, KLOOM_BACKEND_THREADS | KLOOM_BACKEND_AUTO), -EINVAL);
	CHECK_EQ(chosen_by("thread", KLOOM_BACKEND_THREADS), -EINVAL);
	CHECK(strstr(kloom_strerror(-EINVAL), "KLOOM_BACKEND must be"));
	CHECK_EQ(chosen_by("threads", KLOOM_COOPERATIVE), -EOPNOTSUPP);
	CHECK(strstr(kloom_strerror(-EOPNOTSUPP), "KLOOM_COOPERATIVE"));
}

static void *convey(void *chan)
{
	send_int(chan, 1);
	return sleep_for_ever(NULL);
}

TASK_TEST(ten_thousand_tasks_wait_at_once, DEFAULT_CONFIG)
{
	int count = scaled(10000), descriptors = count_descriptors();
	kloom_task_t *tasks = calloc(count, sizeof(*tasks));
	struct kloom_chan *chan = new_chan(0);

	for (int i = 0; i < count; i++)
		tasks[i] = spawn(convey, chan);
	for (int i = 0; i < count; i++)
		recv_int(chan);
	CHECK_EQ(stats().tasks, count + 1);
	CHECK_EQ(count_descriptors(), descriptors);
	cancel_all(tasks, count);
	CHECK_EQ(join_all(tasks, count), count * -ECANCELED);
}

static void *read_delays(void *delays)
{
	return as_ptr(kloom_class_delays(KLOOM_CLASS_DEFAULT, delays));
}

TEST(delays_are_counted_or_refused)
{
	struct kloom_delays delays = { 0 };
	uint64_t count = 0;

	CHECK_EQ(as_int(read_delays(&delays)), -EPERM);
	CHECK_EQ(as_int(run(NULL, read_delays, NULL)), -EINVAL);
	CHECK_EQ(as_int(run(NULL, read_delays, &delays)), on_threads() ? -EOPNOTSUPP : 0);
	for (int i = 0; i < KLOOM_DELAYS_BUCKETS; i++)
		count += delays.counts[i];
	CHECK_EQ(count, !on_threads());
}

TASK_TEST(classes_are_made_up_to_their_limit_and_joined, DEFAULT_CONFIG)
{
	kloom_class_t class;

	CHECK_EQ(kloom_set_class(1), -EINVAL);
	CHECK_EQ(kloom_class_delays(1, &(struct kloom_delays){ 0 }), -EINVAL);
	CHECK_EQ(kloom_class_new(&class, "heavy", 10001), -EINVAL);
	for (unsigned int i = 1; i <= 63; i++) {
		CHECK_OK(kloom_class_new(&class, NULL, i));
		CHECK_OK(kloom_set_class(class));
	}
	CHECK_EQ(kloom_class_new(&class, NULL, 0), -ENOSPC);
	CHECK_EQ(join(spawn_with(ATTR(.class_id = class), give_back, as_ptr(1))), 1);
}

static void *overflow(void *unused)
{
	const struct kloom_attr attr = { .name = "deep", .stack_size = 16 << 10 };

	return as_ptr(join(spawn_with(&attr, recurse_for_ever, unused)));
}

TEST(an_overflow_names_its_task)
{
	check_overflow_is_reported(overflow, NULL, "deep");
}

static void count_signal(int number)
{
	(void)number;
	finished++;
}

/* A signal that was meant for a wait, and came late, would cut a plain sleep short. */
static void *wait_and_sleep_plainly(void *fd)
{
	CHECK_EQ(await_byte(fd), -ECANCELED);
	CHECK_SYS(usleep(200));
	return NULL;
}

static void *cancel_waits_and_raise(void *unused)
{
	unsigned int seed = random_seed(0);
	int fds[2];

	unix_pair(fds);
	for (int i = 0; i < scaled(200); i++) {
		kloom_task_t task = spawn_eager(wait_and_sleep_plainly, as_ptr(fds[0]));

		count_to(random_below(&seed, 10000));
		CHECK_OK(kloom_cancel(task));
		join(task);
	}
	CHECK_EQ(finished, 0);
	CHECK_SYS(raise(SIGURG));
	CHECK_EQ(finished, 1);
	return unused;
}

TEST(the_program_gets_its_own_sigurg_and_no_other)
{
	signal(SIGURG, count_signal);
	run(NULL, cancel_waits_and_raise, NULL);
	CHECK_EQ(signal(SIGURG, SIG_DFL), count_signal);
}

TASK_TEST(a_port_is_free_when_the_close_of_its_awaited_listener_returns, STEPWISE)
{
	struct sockaddr_in address;
	int listener = tcp_listener(&address);

	for (int i = 0; i < 20; i++) {
		kloom_task_t acceptor = spawn_eager(await_connection, as_ptr(listener));

		await_waiters();
		CHECK_OK(kloom_close(listener));
		listener = tcp_socket();
		CHECK_SYS(bind(listener, (struct sockaddr *)&address, sizeof(address)));
		CHECK_SYS(listen(listener, 1));
		CHECK_EQ(join(acceptor), -EBADF);
	}
}

TASK_TEST(of_a_byte_and_a_cancel_the_first_counts, STEPWISE)
{
	int fds[2][2];

	unix_pair(fds[0]);
	CHECK_SYS(pipe(fds[1]));
	for (int i = 0; i < 50; i++) {
		int in = fds[i % 2][0], out = fds[i % 2][1];
		kloom_task_t reader = spawn_eager(await_byte, as_ptr(in));

		put_byte(out, 'x');
		CHECK_OK(kloom_cancel(reader));
		CHECK_EQ(join(reader), 'x');

		reader = spawn_eager(await_byte, as_ptr(in));
		CHECK_OK(kloom_cancel(reader));
		put_byte(out, 'y');
		CHECK_EQ(join(reader), -ECANCELED);
		CHECK_EQ(read_byte(in, 0), 'y');
	}
}

/* All eventfds share one inode, so the inode does not tell the new file from the old. */
TASK_TEST(a_close_ends_the_wait_though_a_like_file_takes_the_number, STEPWISE)
{
	int fd = CHECK_SYS(eventfd(0, 0));
	kloom_task_t waiter = spawn_eager(await_readable, as_ptr(fd));

	CHECK_OK(kloom_close(fd));
	CHECK_EQ(eventfd(1, 0), fd);
	CHECK_EQ(join(waiter), -EBADF);
}

/* The time stamp of a send stays on the error queue, so the socket polls as ready throughout. */
TASK_TEST(a_read_waits_beside_a_queued_error, STEPWISE)
{
	const int stamps = SOF_TIMESTAMPING_TX_SOFTWARE;
	kloom_task_t reader;
	int fds[2];

	tcp_pair(fds);
	CHECK_SYS(setsockopt(fds[0], SOL_SOCKET, SO_TIMESTAMPING, &stamps, sizeof(stamps)));
	put_byte(fds[0], 'x');
	CHECK_EQ(kloom_wait_fd(fds[0], 0, patience()), POLLERR);
	CHECK_EQ(read_byte(fds[0], soon()), -ETIME);
	reader = spawn_eager(await_byte, as_ptr(fds[0]));
	put_byte(fds[1], 'y');
	CHECK_EQ(join(reader), 'y');
}

static void *spawn_under_limit(void *unused)
{
	struct rlimit earlier;

	CHECK_SYS(getrlimit(RLIMIT_NPROC, &earlier));
	CHECK_SYS(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 1, earlier.rlim_max }));
	CHECK_EQ(kloom_spawn(NULL, NULL, give_back, NULL), -EAGAIN);
	CHECK_OK(kloom_bind());
	CHECK_EQ(kloom_spawn(NULL, NULL, give_back, NULL), -EAGAIN);
	CHECK(stats().tasks == 1 && stats().threads == 1 && stats().thread_failures == 2);
	CHECK_SYS(setrlimit(RLIMIT_NPROC, &earlier));
	CHECK_EQ(join(spawn(give_back, as_ptr(1))), 1);
	return unused;
}

TEST(on_threads_a_spawn_fails_cleanly_when_the_system_has_none)
{
	CHECK_SYS(setenv("KLOOM_BACKEND", "threads", true));
	if (!getuid())
		CHECK_SYS(setuid(NOBODY));
	run(NULL, spawn_under_limit, NULL);
}

TEST_HARNESS_MAIN
