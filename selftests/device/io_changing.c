// SPDX-License-Identifier: GPL-2.0-only
/* Sockets that change under a watch. A hook that outlives its queue shows as a kernel report. */
#include <linux/membarrier.h>
#include <sys/un.h>

#include "lib/changing.h"
#include "lib/system.h"
#include "lib/tasks.h"

#define CHUNK 4096
#define NR_CHUNKS 80

static const struct changing *how;
static int fds[2];

FIXTURE(sockets){};

FIXTURE_VARIANT(sockets)
{
	const char *module;
	struct changing how;
};

#define VARIANT(name, module, ...) FIXTURE_VARIANT_ADD(sockets, name){ module, { __VA_ARGS__ } };
FOR_EACH_CHANGING(VARIANT)

/* ENOENT is for an upper layer such as TLS, and ENOSYS for BPF. */
static bool means_absent(int error)
{
	return error == EAFNOSUPPORT || error == EPROTONOSUPPORT || error == ENOENT ||
	       error == ENOSYS;
}

FIXTURE_SETUP(sockets)
{
	const char *module = variant->module;

	how = &variant->how;
	if (open_changing(how, fds))
		return;
	if (!means_absent(errno))
		FAIL("opening the sockets: %s", strerror(errno));
	if (!*module || system(FORMAT("modprobe -q %s", module)) || !open_changing(how, fds))
		SKIP(return, "this kernel lacks the protocol");
}

FIXTURE_TEARDOWN(sockets)
{
}

/* A case for each change, whose body is the first task. */
#define CHANGING_TEST(name) TASK_TEST_F(sockets, name, ONE_COOPERATIVE)

static void change(void)
{
	if (!how->change(fds))
		FAIL("the change: %s", strerror(errno));
	CHECK_EQ(kloom_wait_fd(fds[0], POLLOUT, patience()), POLLOUT);
}

/* Some sockets hang up until they are connected, and so are not waited for. */
static void leave_a_watch(int fd)
{
	kloom_task_t poller = spawn_eager(await_readable, as_ptr(fd));
	intptr_t result;

	CHECK_OK(kloom_cancel(poller));
	result = join(poller);
	CHECK(result == -ECANCELED || result == POLLHUP);
}

static void check_reader_and_poller_wake(int to, int from)
{
	kloom_task_t task = spawn_eager(await_byte, as_ptr(to));

	CHECK_EQ(kloom_write(from, "r", 1, patience()), 1);
	CHECK_EQ(join(task), 'r');

	task = spawn_eager(await_readable, as_ptr(to));
	CHECK_EQ(kloom_write(from, "p", 1, patience()), 1);
	CHECK_EQ(join(task), POLLIN);
	CHECK_EQ(read_byte(to, patience()), 'p');
}

static void *write_chunks(void *fd)
{
	char chunk[CHUNK];

	for (int i = 0; i < NR_CHUNKS; i++) {
		memset(chunk, i, CHUNK);
		CHECK_OK(kloom_write_all((int)as_int(fd), chunk, CHUNK, NULL, patience()));
	}
	return NULL;
}

/* It sends more than the buffers of the two ends hold. */
static void check_writer_wakes(int to, int from)
{
	char chunk[CHUNK], expected[CHUNK];
	kloom_task_t writer;

	CHECK(set_option(from, SOL_SOCKET, SO_SNDBUF, 16 * CHUNK));
	writer = spawn_eager(write_chunks, as_ptr(from));
	for (int i = 0; i < NR_CHUNKS; i++) {
		memset(expected, i, CHUNK);
		CHECK_OK(kloom_read_exact(to, chunk, CHUNK, NULL, patience()));
		CHECK_OK(memcmp(chunk, expected, CHUNK));
	}
	join(writer);
}

/*
 * Idle watches are still there after a plain close(), until the runtime ends. Without KASAN, one
 * on a freed queue is noticed only if another socket has that memory by then.
 */
static void close_and_reuse_the_memory(void)
{
	CHECK_SYS(close(fds[0]));
	CHECK_SYS(close(fds[1]));
	for (int round = 0; round < 4; round++) {
		/* Sockets are freed after a grace period, which this waits for if it can. */
		syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
		nap();
		for (int i = 0; i < scaled(32); i++)
			tcp_socket();
	}
}

CHANGING_TEST(watch_made_afterwards_wakes_and_outlives_the_socket)
{
	change();
	check_reader_and_poller_wake(fds[0], fds[1]);
	check_reader_and_poller_wake(fds[1], fds[0]);
	check_writer_wakes(fds[0], fds[1]);
	close_and_reuse_the_memory();
}

CHANGING_TEST(watch_made_before_wakes_and_outlives_the_socket)
{
	leave_a_watch(fds[0]);
	leave_a_watch(fds[1]);
	change();
	check_reader_and_poller_wake(fds[0], fds[1]);
	check_reader_and_poller_wake(fds[1], fds[0]);
	check_writer_wakes(fds[1], fds[0]);
	close_and_reuse_the_memory();
}

/* Waits as a reader on a socket that is connected, and as a poller on one that is not yet. */
static void *await_first_byte(void *unused)
{
	int result;

	(void)unused;
	while ((result = read_byte(fds[0], KLOOM_NEVER)) == -ENOTCONN) {
		result = kloom_wait_fd(fds[0], POLLIN, KLOOM_NEVER);
		if (result < 0)
			break;
		kloom_yield();
	}
	return as_ptr(result);
}

CHANGING_TEST(task_that_waits_throughout_gets_data_and_the_end)
{
	kloom_task_t task = spawn_eager(await_first_byte, NULL);

	change();
	CHECK_EQ(kloom_write(fds[1], "x", 1, patience()), 1);
	CHECK_EQ(join(task), 'x');

	task = spawn_eager(await_byte, as_ptr(fds[0]));
	CHECK_OK(kloom_close(fds[1]));
	CHECK_EQ(join(task), 0);
}

CHANGING_TEST(close_wakes_tasks_from_before_and_after)
{
	kloom_task_t before = spawn_eager(await_first_byte, NULL), after;

	change();
	after = spawn_eager(await_byte, as_ptr(fds[0]));
	CHECK_OK(kloom_close(fds[0]));
	CHECK_EQ(join(before), -EBADF);
	CHECK_EQ(join(after), -EBADF);
}

/* SMC does not announce data that came before it fell back, so a reader must not wait for that. */
CHANGING_TEST(read_before_the_change_waits_only_if_recv_would)
{
	char byte;
	int expected;

	CHECK_EQ(recv(fds[0], &byte, 1, MSG_DONTWAIT), -1);
	expected = errno == EAGAIN ? -ETIME : -errno;
	CHECK_EQ(read_byte(fds[0], 0), expected);
}

/* Connects @sender to a new socket, which is not connected back, and gives that. */
static int new_unix_peer(int sender)
{
	int peer = CHECK_SYS(socket(AF_UNIX, SOCK_DGRAM, 0));
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(address);

	CHECK_SYS(bind(peer, (struct sockaddr *)&address, sizeof(address.sun_family)));
	CHECK_SYS(getsockname(peer, (struct sockaddr *)&address, &size));
	CHECK_SYS(connect(sender, (struct sockaddr *)&address, size));
	return peer;
}

static kloom_task_t stall_a_writer(int fd)
{
	ssize_t result;

	while ((result = kloom_write(fd, "f", 1, 0)) == 1)
		;
	CHECK_EQ(result, -ETIME);
	return spawn_eager(write_one_byte, as_ptr(fd));
}

/* Room is announced on the peer's queue, and Linux relays that to the writer's own. */
TASK_TEST(datagram_writer_follows_a_change_of_peer, ONE_COOPERATIVE)
{
	int sender = CHECK_SYS(socket(AF_UNIX, SOCK_DGRAM, 0));
	int first = new_unix_peer(sender), second;
	kloom_task_t writer = stall_a_writer(sender);

	second = new_unix_peer(sender);
	close(first);
	CHECK_EQ(join(writer), 1);
	CHECK_EQ(get_byte(second), 'x');

	writer = stall_a_writer(sender);
	while (recv(second, (char[1]){ 0 }, 1, MSG_DONTWAIT) == 1)
		;
	CHECK_EQ(join(writer), 1);
	CHECK_EQ(get_byte(second), 'x');
}

TEST_HARNESS_MAIN
