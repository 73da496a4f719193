// SPDX-License-Identifier: GPL-2.0-only
/* Where protocols differ: connections that end in the queue, ends of records, self-connection. */
#include <net/if.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include <linux/sctp.h>
#include <linux/tcp.h>
#include <linux/vm_sockets.h>

#include "lib/system.h"
#include "lib/tasks.h"

static bool has_protocol(const char *module, int family, int type, int protocol)
{
	int fd;

	if (!in_guest())
		return false;
	/* A kernel without modules may have it built in, so only the socket tells. */
	CHECK_SYS(system(FORMAT("modprobe -q %s 2>/dev/null", module)));
	fd = socket(family, type, protocol);
	return fd >= 0 && !close(fd);
}

static bool has_association(int fd)
{
	struct sctp_status status = { 0 };

	return !getsockopt(fd, IPPROTO_SCTP, SCTP_STATUS, &status, &(socklen_t){ sizeof(status) });
}

/* Gives the listener. Its first connection has sent "hello", and is over: on TCP, by a reset. */
static int queue_ended_connection(int protocol, struct sockaddr_in *own)
{
	int listener = CHECK_SYS(socket(AF_INET, SOCK_STREAM, protocol));
	int fd = CHECK_SYS(socket(AF_INET, SOCK_STREAM, protocol));
	const struct linger reset = { .l_onoff = 1 };
	struct sockaddr_in address;

	bind_loopback(listener, &address);
	CHECK_SYS(listen(listener, 1));
	bind_loopback(fd, own);
	CHECK_SYS(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	CHECK_EQ(write(fd, "hello", 5), 5);
	if (protocol == IPPROTO_SCTP) {
		CHECK(has_association(fd));
		CHECK_SYS(shutdown(fd, SHUT_WR));
		AWAIT(!has_association(fd));
	} else {
		CHECK_SYS(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)));
	}
	close(fd);
	return listener;
}

static void *accept_ended_connection(void *protocol)
{
	struct sockaddr_in own, peer = { 0 };
	int listener = queue_ended_connection(as_int(protocol), &own);
	int fd = kloom_accept(listener, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) }, 0);
	char text[8] = "";

	CHECK_GE(fd, 0);
	CHECK_EQ(peer.sin_port, own.sin_port);
	CHECK_EQ(kloom_read(fd, text, sizeof(text) - 1, patience()), 5);
	CHECK_STREQ(text, "hello");
	return NULL;
}

TEST(accept_gives_an_sctp_connection_that_sent_and_closed)
{
	if (!has_protocol("sctp", AF_INET, SOCK_STREAM, IPPROTO_SCTP))
		SKIP(return, "this needs a guest with SCTP");
	run(NULL, accept_ended_connection, as_ptr(IPPROTO_SCTP));
}

TEST(accept_gives_a_tcp_connection_that_sent_and_was_reset)
{
	run(NULL, accept_ended_connection, as_ptr(IPPROTO_TCP));
}

static void *dial_the_only_port(void *unused)
{
	static const char *const names[] = { "127.0.0.1:40000", "[::1]:40000", ":40000" };
	const struct kloom_net_config udp = { .type = SOCK_DGRAM };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		CHECK_EQ(kloom_dial(names[i], NULL, patience()), -ECONNREFUSED);
		CHECK_EQ(kloom_dial(names[i], &udp, patience()), -ECONNREFUSED);
	}
	/* Nothing is left on the port to keep its server from coming back. */
	CHECK_GE(kloom_listen(":40000", NULL, patience()), 0);
	return unused;
}

TEST(dial_never_connects_a_socket_to_itself)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };

	be_root_of_own_world();
	CHECK_SYS(unshare(CLONE_NEWNET));
	CHECK_SYS(ioctl(tcp_socket(), SIOCSIFFLAGS, &loopback));
	write_file("/proc/sys/net/ipv4/ip_local_port_range", "40000 40000");
	run(NULL, dial_the_only_port, NULL);
}

static void check_record(int fd, ssize_t size)
{
	char buffer[16];
	struct iovec part = { buffer, sizeof(buffer) };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	CHECK_EQ(kloom_recvmsg(fd, &message, 0, patience()), size);
	CHECK(message.msg_flags & MSG_EOR);
}

static const struct iovec two_parts[] = { { "a", 1 }, { "bc", 2 } };

static void *write_records(void *listener)
{
	int out = CHECK_SYS(socket(AF_VSOCK, SOCK_SEQPACKET, 0)), in, fds[2];
	struct sockaddr_vm address;
	socklen_t size = sizeof(address);

	CHECK_SYS(getsockname(as_int(listener), (struct sockaddr *)&address, &size));
	CHECK_OK(kloom_connect(out, (struct sockaddr *)&address, size, patience()));
	in = kloom_accept(as_int(listener), NULL, NULL, patience());
	CHECK_EQ(write(out, "a", 1), 1);
	check_record(in, 1);
	CHECK_EQ(kloom_write(out, "ab", 2, patience()), 2);
	check_record(in, 2);
	CHECK_EQ(kloom_writev(out, two_parts, 2, patience()), 3);
	check_record(in, 3);

	/* A write also ends a record when the socket has taken the number of a TCP socket. */
	tcp_pair(fds);
	for (int i = 0; i < 20; i++)
		CHECK_EQ(kloom_write(fds[0], "a", 1, patience()), 1);
	CHECK_SYS(dup2(out, fds[0]));
	CHECK_EQ(kloom_write(fds[0], "ab", 2, patience()), 2);
	check_record(in, 2);
	return NULL;
}

TEST(write_ends_a_record_on_a_seqpacket_socket)
{
	const struct sockaddr_vm address = { .svm_family = AF_VSOCK,
					     .svm_cid = VMADDR_CID_LOCAL,
					     .svm_port = VMADDR_PORT_ANY };
	int listener;

	if (!has_protocol("vsock_loopback", AF_VSOCK, SOCK_SEQPACKET, 0))
		SKIP(return, "this needs a guest with vsock");
	listener = CHECK_SYS(socket(AF_VSOCK, SOCK_SEQPACKET, 0));
	CHECK_SYS(bind(listener, (const struct sockaddr *)&address, sizeof(address)));
	CHECK_SYS(listen(listener, 1));
	run(NULL, write_records, as_ptr(listener));
}

TASK_TEST(write_after_many_reports_a_reset_and_then_follows_the_number, STEPWISE)
{
	int fds[2], others[2];

	tcp_pair(fds);
	for (int i = 0; i < 20; i++)
		CHECK_EQ(kloom_write(fds[0], "a", 1, patience()), 1);
	close(fds[1]);
	CHECK(kloom_wait_fd(fds[0], 0, patience()) & POLLERR);
	CHECK_EQ(kloom_write(fds[0], "a", 1, patience()), -ECONNRESET);

	for (int kind = 0; kind < 2; kind++) {
		tcp_pair(others);
		CHECK_SYS(dup2(others[0], fds[0]));
		for (int i = 0; i < 300; i++)
			CHECK_EQ(kloom_write(fds[0], "a", 1, patience()), 1);
		CHECK_SYS(kind ? pipe(others) : socketpair(AF_UNIX, SOCK_STREAM, 0, others));
		CHECK_SYS(dup2(others[1], fds[0]));
		CHECK_EQ(kloom_write(fds[0], "b", 1, patience()), 1);
		CHECK_EQ(get_byte(others[0]), 'b');
	}
}

/* MSG_EOR would give each write a segment of its own, in spite of the cork. */
TASK_TEST(write_ends_no_record_on_tcp, STEPWISE)
{
	struct tcp_info info;
	char buffer[12];
	int fds[2];

	tcp_pair(fds);
	CHECK_SYS(setsockopt(fds[1], IPPROTO_TCP, TCP_CORK, &(int){ 1 }, sizeof(int)));
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(kloom_write(fds[1], "abc", 3, patience()), 3);
		CHECK_EQ(kloom_writev(fds[1], two_parts, 2, patience()), 3);
	}
	CHECK_SYS(setsockopt(fds[1], IPPROTO_TCP, TCP_CORK, &(int){ 0 }, sizeof(int)));
	CHECK_OK(kloom_read_exact(fds[0], buffer, sizeof(buffer), NULL, patience()));
	CHECK_SYS(getsockopt(fds[0], IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }));
	CHECK_EQ(info.tcpi_data_segs_in, 1);
}

TEST_HARNESS_MAIN
