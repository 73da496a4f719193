// SPDX-License-Identifier: GPL-2.0-only
/* Datagrams, sendmsg and recvmsg, vectored I/O and sendfile. */
#include <limits.h>
#include <sys/mman.h>

#include "lib/system.h"
#include "lib/tasks.h"

#define BIG (1024 * 1024)

static const struct kloom_net_config datagrams = { .type = SOCK_DGRAM };
static int ends[2];
static char sent[BIG], received[BIG];

static int udp_socket(struct kloom_address *address)
{
	int fd = kloom_listen("127.0.0.1:0", &datagrams, patience());

	address->size = sizeof(address->storage);
	CHECK_SYS(getsockname(fd, (struct sockaddr *)&address->storage, &address->size));
	return fd;
}

static void *receive_byte(void *fd)
{
	char byte;

	return as_ptr(kloom_recvfrom((int)as_int(fd), &byte, 1, NULL, KLOOM_NEVER));
}

TASK_TEST(datagrams_keep_their_bounds_and_sender, STEPWISE)
{
	struct kloom_address here, there, from;
	int a = udp_socket(&here), b = udp_socket(&there);
	kloom_task_t task = spawn_eager(receive_byte, as_ptr(b));
	char bytes[4];

	CHECK_EQ(kloom_sendto(a, "x", 1, &there, patience()), 1);
	CHECK_EQ(join(task), 1);
	CHECK_EQ(kloom_sendto(a, "", 0, &there, patience()), 0);
	CHECK_EQ(kloom_sendto(a, "too long", 8, &there, patience()), 8);
	CHECK_EQ(kloom_recvfrom(b, bytes, 4, &from, patience()), 0);
	CHECK_EQ(from.size, here.size);
	CHECK_OK(memcmp(&from.storage, &here.storage, here.size));
	CHECK_EQ(kloom_recvfrom(b, bytes, 4, NULL, patience()), -EMSGSIZE);
	CHECK_OK(memcmp(bytes, "too ", 4));
	errno = EDOM;
	CHECK_EQ(kloom_recvfrom(b, bytes, 4, NULL, soon()), -ETIME);
	CHECK_EQ(errno, EDOM);
}

TASK_TEST(a_receive_ends_by_cancel_close_or_shutdown, STEPWISE)
{
	struct kloom_address address;
	int fd = udp_socket(&address);
	kloom_task_t task = spawn_eager(receive_byte, as_ptr(fd));

	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
	task = spawn_eager(receive_byte, as_ptr(fd));
	shutdown(fd, SHUT_RD);
	CHECK_EQ(join(task), 0);
	fd = udp_socket(&address);
	task = spawn_eager(receive_byte, as_ptr(fd));
	CHECK_OK(kloom_close(fd));
	CHECK_EQ(join(task), -EBADF);
}

TASK_TEST(a_reused_number_is_not_read, STEPWISE)
{
	kloom_task_t task;
	int other[2];

	unix_pair(ends);
	unix_pair(other);
	task = spawn_eager(receive_byte, as_ptr(ends[0]));
	await_waiters();
	CHECK_SYS(dup2(other[0], ends[0]));
	put_byte(other[1], 'n');
	put_byte(ends[1], 'o');
	CHECK_EQ(join(task), -EBADF);
	CHECK_EQ(get_byte(other[0]), 'n');
}

TASK_TEST(a_cancel_comes_before_ready_data_unless_shielded, STEPWISE)
{
	unix_pair(ends);
	put_byte(ends[1], 'x');
	CHECK_OK(kloom_cancel(kloom_self()));
	CHECK_EQ(receive_byte(as_ptr(ends[0])), -ECANCELED);
	kloom_shield();
	CHECK_EQ(receive_byte(as_ptr(ends[0])), 1);
}

TEST(outside_a_task_nothing_moves)
{
	unix_pair(ends);
	CHECK_EQ(kloom_sendto(ends[0], "x", 1, NULL, 0), -EPERM);
}

static void *send_until_cancelled(void *to)
{
	ssize_t result;

	while ((result = kloom_sendto(ends[0], "x", 1, to, KLOOM_NEVER)) == 1)
		;
	return as_ptr(result);
}

/* UDP drops what does not fit, so the sender never has to wait. */
TASK_TEST(a_socket_that_is_always_ready_lets_others_run, STEPWISE)
{
	struct kloom_address address;
	kloom_task_t task;

	ends[0] = udp_socket(&address);
	task = spawn_eager(send_until_cancelled, &address);
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
}

static void *receive_later(void *fd)
{
	CHECK_OK(kloom_sleep(10 * MSEC));
	return receive_byte(fd);
}

/* The sender polls as writable all along. */
TASK_TEST(sending_to_a_full_unix_socket_waits, STEPWISE)
{
	int sender = CHECK_SYS(socket(AF_UNIX, SOCK_DGRAM, 0)), receiver;
	struct kloom_address to;
	kloom_task_t task;
	char name[32];

	snprintf(name, sizeof(name), "@kloom-%d", getpid());
	receiver = kloom_listen(name, &datagrams, patience());
	CHECK_EQ(kloom_resolve(name, NULL, &to, 1, patience()), 1);
	while (kloom_sendto(sender, "x", 1, &to, 0) == 1)
		;
	CHECK_EQ(kloom_sendto(sender, "x", 1, &to, soon()), -ETIME);
	task = spawn(receive_later, as_ptr(receiver));
	CHECK_EQ(kloom_sendto(sender, "x", 1, &to, patience()), 1);
	CHECK_EQ(join(task), 1);
}

TASK_TEST(a_passed_descriptor_is_close_on_exec, STEPWISE)
{
	struct cmsghdr control[2] = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec part = { received, 1 };
	struct msghdr message = { NULL, 0, &part, 1, control, CMSG_SPACE(sizeof(int)), 0 };
	int fd;

	unix_pair(ends);
	memcpy(&control[1], &ends[0], sizeof(int));
	CHECK_EQ(kloom_sendmsg(ends[0], &message, 0, patience()), 1);
	memset(control, 0, sizeof(control));
	CHECK_EQ(kloom_recvmsg(ends[1], &message, 0, patience()), 1);
	memcpy(&fd, &control[1], sizeof(fd));
	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	put_byte(fd, 'p');
	CHECK_EQ(get_byte(ends[1]), 'p');
}

static void make_contents(void)
{
	unsigned int seed = random_seed(0);

	for (int i = 0; i < BIG; i += 61)
		sent[i] = (char)random_below(&seed, 256);
}

static void *receive_in_parts(void *size)
{
	for (intptr_t done = 0; done < as_int(size);) {
		struct iovec parts[] = { { received + done, 1 },
					 { NULL, 0 },
					 { received + done + 1, as_int(size) - done - 1 } };
		ssize_t count = kloom_readv(ends[0], parts, 3, patience());

		CHECK_GT(count, 0);
		done += count;
	}
	return NULL;
}

static void check_vectors(void)
{
	struct iovec parts[] = { { NULL, 0 },
				 { sent, 7 },
				 { sent + 7, BIG / 2 - 7 },
				 { sent + BIG / 2, BIG / 2 },
				 { NULL, 0 } };
	kloom_task_t task;
	size_t done;

	make_contents();
	CHECK_EQ(kloom_readv(ends[0], parts, 2, soon()), -ETIME);
	task = spawn(receive_in_parts, as_ptr(BIG));
	CHECK_OK(kloom_writev_all(ends[1], parts, 5, &done, patience()));
	CHECK_EQ(done, BIG);
	join(task);
	CHECK_OK(memcmp(sent, received, BIG));

	CHECK_EQ(kloom_writev_all(ends[1], parts, 5, &done, soon()), -ETIME);
	receive_in_parts(as_ptr((intptr_t)done));
	CHECK_EQ(kloom_readv(ends[0], parts, 2, 0), -ETIME);

	CHECK_OK(kloom_writev_all(ends[1], NULL, 0, NULL, patience()));
	CHECK_EQ(kloom_writev(ends[1], parts, -1, patience()), -EINVAL);
	CHECK_EQ(kloom_writev(ends[1], parts, IOV_MAX + 1, patience()), -EINVAL);
	close(ends[0]);
	CHECK_EQ(kloom_writev(ends[1], parts, 2, patience()), -EPIPE);
	CHECK_EQ(fcntl(ends[1], F_GETFL) & O_NONBLOCK, 0);
}

TASK_TEST(vectors_on_a_socket, STEPWISE)
{
	unix_pair(ends);
	check_vectors();
}

TASK_TEST(vectors_on_a_pipe, STEPWISE)
{
	CHECK_SYS(pipe(ends));
	check_vectors();
}

static void check_sendfile(int flags)
{
	int file = CHECK_SYS(memfd_create("sent", 0));
	kloom_task_t task;
	sigset_t pending;
	size_t done;

	make_contents();
	CHECK_EQ(pwrite(file, sent, BIG, 0), BIG);
	CHECK_SYS(fcntl(ends[1], F_SETFL, flags));
	CHECK_EQ(kloom_sendfile(ends[1], file, 0, BIG, &done, soon()), -ETIME);
	task = spawn(receive_in_parts, as_ptr(BIG));
	CHECK_OK(kloom_sendfile(ends[1], file, (int64_t)done, BIG - done, NULL, patience()));
	join(task);
	CHECK_OK(memcmp(sent, received, BIG));
	CHECK_EQ(lseek(file, 0, SEEK_CUR), 0);
	CHECK_EQ(fcntl(ends[1], F_GETFL) & O_NONBLOCK, flags);

	CHECK_EQ(kloom_sendfile(ends[1], file, BIG - 3, 10, &done, patience()), -ENODATA);
	CHECK_EQ(done, 3);
	CHECK_EQ(kloom_sendfile(ends[1], file, -1, 1, &done, patience()), -EINVAL);
	CHECK_EQ(kloom_sendfile(ends[1], -1, 0, 1, &done, patience()), -EBADF);
	shutdown(ends[1], SHUT_WR);
	close(ends[0]);
	errno = EDOM;
	CHECK_EQ(kloom_sendfile(ends[1], file, 0, BIG, &done, patience()), -EPIPE);
	CHECK_EQ(errno, EDOM);
	CHECK_SYS(sigpending(&pending));
	CHECK(!sigismember(&pending, SIGPIPE));
}

TASK_TEST(sendfile_to_a_blocking_socket, STEPWISE)
{
	unix_pair(ends);
	check_sendfile(0);
}

TASK_TEST(sendfile_to_a_non_blocking_socket, STEPWISE)
{
	unix_pair(ends);
	check_sendfile(O_NONBLOCK);
}

TASK_TEST(sendfile_to_a_non_blocking_pipe, STEPWISE)
{
	CHECK_SYS(pipe(ends));
	check_sendfile(O_NONBLOCK);
}

TEST_HARNESS_MAIN
