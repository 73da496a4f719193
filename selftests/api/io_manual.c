// SPDX-License-Identifier: GPL-2.0-only
/*
 * The flags and options of send(2), recv(2), socket(7), tcp(7) and unix(7). Each scene is played with
 * the blocking system calls and then with kloom's, and the two must leave the same transcript.
 */
/* quick: 6.1/1 6.12/2 debug/2 */
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "lib/system.h"

#define LOTS (3 << 20)

static bool with_kloom;
static char transcript[1024], bytes[LOTS];
static int near, far; /* kloom's calls are made on the near end */

#define NOTE(...)                                                                          \
	snprintf(transcript + strlen(transcript), sizeof(transcript) - strlen(transcript), \
		 __VA_ARGS__)

/* Makes the call of that name, and notes its result. */
#define CALL(name, ...) \
	noted(#name,    \
	      with_kloom ? kloom_##name(__VA_ARGS__, patience()) : or_errno(name(__VA_ARGS__)))

static long or_errno(long result)
{
	return result < 0 ? -errno : result;
}

static long noted(const char *name, long result)
{
	NOTE(" %s=%ld", name, result);
	return result;
}

static void do_read(size_t size)
{
	long count = CALL(read, near, bytes, size);

	NOTE("'%.*s'", count > 0 ? (int)count : 0, bytes);
}

static void do_receive(size_t size, int flags)
{
	struct iovec parts[] = { { bytes, size / 2 }, { bytes + size / 2, size - size / 2 } };
	struct cmsghdr control[8];
	struct msghdr message = { NULL, 0, parts, 2, control, sizeof(control), 0 };

	memset(bytes, 0, 32);
	if (CALL(recvmsg, near, &message, flags) >= 0)
		NOTE("'%.32s',%#x,%zu", bytes, message.msg_flags, message.msg_controllen);
}

static void do_send(const char *text, int flags, struct sockaddr_in *to)
{
	struct iovec part = { (void *)text, strlen(text) };
	struct msghdr message = { to, to ? sizeof(*to) : 0, &part, 1, NULL, 0, 0 };

	CALL(sendmsg, near, &message, flags | MSG_NOSIGNAL);
}

static void set(int fd, int level, int option, int value)
{
	NOTE(" set=%ld", or_errno(setsockopt(fd, level, option, &value, sizeof(value))));
}

static void await_event(int fd, short event)
{
	CHECK_EQ(poll(&(struct pollfd){ fd, event, 0 }, 1, -1), 1);
}

static void peer_sends(const char *text)
{
	CHECK_EQ(send(far, text, strlen(text), 0), strlen(text));
}

static void fill_up(void)
{
	while (send(near, bytes, 4096, MSG_DONTWAIT) > 0)
		;
	CHECK_EQ(errno, EAGAIN);
}

static void note_all_that_peer_gets(void)
{
	char text[64] = "";

	close(near);
	CHECK_SYS(recv(far, text, sizeof(text) - 1, MSG_WAITALL));
	NOTE(" peer:'%s'", text);
	close(far);
}

/* What the peer does once the next call has had time to block. If it has not, the result is the same. */

static void (*deed)(void);
static pthread_t doer;

static void *pause_and_do(void *unused)
{
	usleep(30000);
	deed();
	return unused;
}

static void finish_deed(void)
{
	if (deed)
		join_thread(doer);
	deed = NULL;
}

static void later(void (*what)(void))
{
	finish_deed();
	deed = what;
	doer = start_thread(pause_and_do, NULL);
}

static void send_digits(void)
{
	peer_sends("0123456789");
}

static void send_lots(void)
{
	static const char zeros[LOTS];

	CHECK_EQ(send(far, zeros, LOTS, 0), LOTS);
}

static void send_urgent(void)
{
	CHECK_EQ(send(far, "cd!", 3, MSG_OOB), 3);
	peer_sends("ef");
}

static void send_descriptor(void)
{
	struct cmsghdr control[2] = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec part = { "cd", 2 };

	memcpy(&control[1], &far, sizeof(far));
	CHECK_SYS(
		sendmsg(far, &(struct msghdr){ NULL, 0, &part, 1, control, CMSG_SPACE(4), 0 }, 0));
	send_digits();
}

static void send_as_another_process(void)
{
	pid_t child = fork_child();

	if (!child) {
		peer_sends("cd");
		_exit(0);
	}
	CHECK_OK(wait_child(child));
}

static void end_input(void)
{
	CHECK_SYS(shutdown(far, SHUT_WR));
}

static void reset(void)
{
	CHECK_SYS(setsockopt(far, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			     sizeof(struct linger)));
	close(far);
}

static void stop_reading(void)
{
	shutdown(near, SHUT_RD);
}

static void stop_writing(void)
{
	CHECK_SYS(shutdown(near, SHUT_WR));
}

/* Kinds of socket */

static void unix_datagrams(int fds[2])
{
	CHECK_SYS(socketpair(AF_UNIX, SOCK_DGRAM, 0, fds));
}

static void unix_records(int fds[2])
{
	CHECK_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds));
}

static void udp_pair(int fds[2])
{
	struct sockaddr_in addresses[2];

	for (int i = 0; i < 2; i++)
		bind_loopback(fds[i] = CHECK_SYS(socket(AF_INET, SOCK_DGRAM, 0)), &addresses[i]);
	for (int i = 0; i < 2; i++)
		CHECK_SYS(connect(fds[i], (struct sockaddr *)&addresses[!i], sizeof(*addresses)));
}

typedef void (*kind)(int fds[2]);

#define STREAMS tcp_pair, unix_pair
#define DATAGRAMS udp_pair, unix_datagrams, unix_records

static void (*scene)(void);

static void *play(void *open_pair)
{
	int fds[2];

	((kind)open_pair)(fds);
	near = fds[0];
	far = fds[1];
	transcript[0] = '\0';
	scene();
	finish_deed();
	return NULL;
}

static void compare(void (*played)(void), const kind *kinds)
{
	char expected[sizeof(transcript)];

	signal(SIGPIPE, SIG_IGN);
	scene = played;
	for (int i = 0; kinds[i]; i++) {
		with_kloom = false;
		play(kinds[i]);
		strcpy(expected, transcript);
		with_kloom = true;
		run(CONFIG(STEPWISE), play, kinds[i]);
		if (strcmp(transcript, expected) != 0)
			FAIL("on kind %d, Linux gave%s; but kloom%s", i, expected, transcript);
	}
}

#define SCENE(name, ...)                                              \
	static void name##_scene(void);                               \
	TEST(name)                                                    \
	{                                                             \
		compare(name##_scene, (kind[]){ __VA_ARGS__, NULL }); \
	}                                                             \
	static void name##_scene(void)

SCENE(dontwait_gives_eagain, STREAMS, DATAGRAMS)
{
	do_receive(8, MSG_DONTWAIT);
	do_send("ab", MSG_DONTWAIT, NULL);
	peer_sends("cd");
	await_event(near, POLLIN);
	do_receive(8, MSG_DONTWAIT | MSG_WAITALL);
}

SCENE(dontwait_on_a_full_socket, unix_pair, unix_datagrams)
{
	fill_up();
	do_send("ab", MSG_DONTWAIT, NULL);
}

SCENE(waitall_waits_for_all_of_a_stream_only, STREAMS, DATAGRAMS)
{
	peer_sends("ab");
	later(send_digits);
	do_receive(8, MSG_WAITALL);
	do_read(16);
}

SCENE(waitall_goes_past_a_step, STREAMS)
{
	later(send_lots);
	do_receive(LOTS, MSG_WAITALL);
}

SCENE(waitall_stops_at_the_end, STREAMS)
{
	peer_sends("ab");
	later(end_input);
	do_receive(8, MSG_WAITALL);
	do_receive(8, MSG_WAITALL);
}

SCENE(waitall_leaves_an_error_for_the_next_call, tcp_pair)
{
	peer_sends("ab");
	later(reset);
	do_receive(8, MSG_WAITALL);
	do_read(8);
}

SCENE(waitall_stops_at_urgent_data, tcp_pair)
{
	peer_sends("ab");
	later(send_urgent);
	do_receive(8, MSG_WAITALL);
	do_receive(1, MSG_OOB);
	do_read(8);
}

SCENE(waitall_stops_after_descriptors, unix_pair)
{
	peer_sends("ab");
	later(send_descriptor);
	do_receive(8, MSG_WAITALL | MSG_CMSG_CLOEXEC);
}

SCENE(waitall_keeps_senders_apart, unix_pair)
{
	set(near, SOL_SOCKET, SO_PASSCRED, 1);
	peer_sends("ab");
	later(send_digits);
	do_receive(8, MSG_WAITALL);
	later(send_as_another_process);
	do_receive(8, MSG_WAITALL);
	do_read(8);
}

SCENE(peek_takes_nothing, STREAMS, DATAGRAMS)
{
	later(send_digits);
	do_receive(4, MSG_PEEK);
	do_receive(4, MSG_PEEK | MSG_TRUNC);
	do_read(16);
}

SCENE(peek_with_waitall, tcp_pair)
{
	peer_sends("ab");
	later(send_digits);
	do_receive(8, MSG_PEEK | MSG_WAITALL);
	later(end_input);
	do_receive(20, MSG_PEEK | MSG_WAITALL);
}

SCENE(peek_with_waitall_on_a_unix_socket, unix_pair)
{
	peer_sends("ab");
	do_receive(8, MSG_PEEK | MSG_WAITALL);
}

/* On a Unix stream, a peek of Linux 6.1's that has had to wait forgets the offset. So none waits. */
SCENE(peek_offset_on_a_unix_stream, unix_pair)
{
	set(near, SOL_SOCKET, SO_PEEK_OFF, 0);
	send_digits();
	do_receive(2, MSG_PEEK);
	do_read(1);
	do_receive(2, MSG_PEEK);
}

SCENE(peek_offset_moves_on, tcp_pair, DATAGRAMS)
{
	set(near, SOL_SOCKET, SO_PEEK_OFF, 0);
	peer_sends("ab");
	do_receive(2, MSG_PEEK);
	later(send_digits);
	do_receive(2, MSG_PEEK);
	do_receive(2, MSG_PEEK);
}

SCENE(trunc_gives_the_length_or_discards, STREAMS, DATAGRAMS)
{
	later(send_digits);
	do_receive(4, MSG_TRUNC);
	send_digits();
	do_receive(4, 0);
}

SCENE(urgent_data_is_not_waited_for, tcp_pair)
{
	do_receive(1, MSG_OOB);
	send_urgent();
	await_event(near, POLLPRI);
	do_receive(4, MSG_OOB | MSG_WAITALL);
	do_receive(1, MSG_OOB);
	do_read(8);
	do_read(8);
	do_send("xy!", MSG_OOB, NULL);
	note_all_that_peer_gets();
}

SCENE(urgent_data_in_line, tcp_pair)
{
	set(near, SOL_SOCKET, SO_OOBINLINE, 1);
	later(send_urgent);
	do_read(8);
	do_receive(1, MSG_OOB);
	do_receive(3, MSG_WAITALL);
}

SCENE(flags_that_a_protocol_ignores, udp_pair, unix_datagrams)
{
	later(send_digits);
	do_receive(16, MSG_OOB);
	later(send_digits);
	do_receive(16, MSG_ERRQUEUE);
	do_send("ab", MSG_WAITALL | MSG_FASTOPEN, NULL);
}

SCENE(error_queue_is_not_waited_for, udp_pair)
{
	set(near, IPPROTO_IP, IP_RECVERR, 1);
	do_receive(8, MSG_ERRQUEUE);
	close(far);
	do_send("ab", 0, NULL);
	do_read(8);
	do_receive(8, MSG_ERRQUEUE);
}

SCENE(low_water_mark_holds_a_read_back, STREAMS, DATAGRAMS)
{
	struct iovec part = { bytes, 32 };

	set(near, SOL_SOCKET, SO_RCVLOWAT, 6);
	peer_sends("ab");
	later(send_digits);
	do_read(32);
	finish_deed();
	peer_sends("cd");
	later(send_digits);
	CALL(readv, near, &part, 1);
	finish_deed();
	peer_sends("ef");
	later(send_digits);
	do_receive(32, 0);
}

SCENE(low_water_mark_gives_way_to_size_and_end, STREAMS)
{
	set(near, SOL_SOCKET, SO_RCVLOWAT, 6);
	peer_sends("abcd");
	do_read(2);
	later(end_input);
	do_read(32);
}

SCENE(more_and_cork_join_what_is_sent, udp_pair)
{
	do_send("ab", MSG_MORE, NULL);
	CALL(write, near, "cd", 2);
	note_all_that_peer_gets();
}

SCENE(cork_loses_nothing, tcp_pair)
{
	set(near, IPPROTO_TCP, TCP_CORK, 1);
	do_send("ab", MSG_MORE, NULL);
	do_send("cd", MSG_EOR, NULL);
	CALL(write, near, "ef", 2);
	note_all_that_peer_gets();
}

SCENE(nothing_to_move, STREAMS, DATAGRAMS)
{
	struct iovec none = { bytes, 0 };

	do_read(0);
	CALL(readv, near, &none, 1);
	CALL(writev, near, &none, 1);
	CALL(writev, -1, &none, 1);
	NOTE(" peer=%ld", or_errno(recv(far, bytes, 1, MSG_DONTWAIT)));
	CALL(write, near, "", 0);
	do_send("", 0, NULL);
	later(send_digits);
	do_receive(0, 0);
}

SCENE(shutdown_ends_a_receive, STREAMS, DATAGRAMS)
{
	later(stop_reading);
	do_receive(8, 0);
	do_read(8);
	stop_writing();
	CALL(write, near, "ab", 2);
}

SCENE(shutdown_ends_a_blocked_write, unix_pair, unix_records)
{
	fill_up();
	later(stop_writing);
	CALL(write, near, "ab", 2);
}

SCENE(shutdown_ends_a_blocked_send, unix_pair, unix_records)
{
	fill_up();
	later(stop_writing);
	do_send("ab", 0, NULL);
}

enum opening {
	BY_FLAG,
	BY_WRITE,
	BY_WRITEV,
	NR_OPENINGS
};

static void open_fast(enum opening how, bool data_in_syn, struct sockaddr_in *address)
{
	struct iovec part = { "pay;", 4 };

	near = tcp_socket();
	CHECK_SYS(setsockopt(near, IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE, &(int){ data_in_syn },
			     sizeof(int)));
	if (how == BY_FLAG) {
		do_send("pay;", MSG_FASTOPEN, address);
		return;
	}
	CHECK_SYS(setsockopt(near, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, &(int){ 1 }, sizeof(int)));
	CALL(connect, near, (struct sockaddr *)address, sizeof(*address));
	if (how == BY_WRITE)
		CALL(write, near, "pay;", 4);
	else
		CALL(writev, near, &part, 1);
}

/* The same number serves many connections, as in a client that keeps writing. */
SCENE(fast_open_sends_once, tcp_pair)
{
	struct sockaddr_in address;
	int listener = tcp_listener(&address);

	for (int i = 0; i < 6 * NR_OPENINGS; i++) {
		open_fast(i / 6, i % 6, &address);
		far = CHECK_SYS(accept(listener, NULL, NULL));
		note_all_that_peer_gets();
	}
}

SCENE(fast_open_tells_of_a_refusal, tcp_pair)
{
	struct sockaddr_in address;

	bind_loopback(tcp_socket(), &address);
	for (int i = 0; i < 2 * NR_OPENINGS; i++) {
		open_fast(i / 2, i % 2, &address);
		do_send("again", MSG_FASTOPEN, &address);
	}
}

SCENE(deferred_accept_waits_for_data, tcp_pair)
{
	struct sockaddr_in address;
	int listener = tcp_listener(&address), queued = 0;

	set(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, 60);
	far = tcp_client(&address);
	later(send_digits);
	near = with_kloom ? kloom_accept(listener, NULL, NULL, patience()) :
			    accept(listener, NULL, NULL);
	CHECK_SYS(ioctl(near, FIONREAD, &queued));
	NOTE(" queued=%d", queued);
}

/* A deadline or a cancel is to these calls what a signal is to Linux's: the bytes so far stand. */

static void *receive_all(void *deadline)
{
	struct iovec part = { bytes, 8 };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	return as_ptr(kloom_recvmsg(near, &message, MSG_WAITALL, as_int(deadline)));
}

TASK_TEST(receive_that_gives_up_keeps_its_bytes, STEPWISE)
{
	kloom_task_t task;
	int fds[2];

	unix_pair(fds);
	near = fds[0];
	far = fds[1];
	CHECK_EQ(receive_all(as_ptr(soon())), -ETIME);
	peer_sends("ab");
	CHECK_EQ(receive_all(as_ptr(soon())), 2);
	peer_sends("abc");
	task = spawn_eager(receive_all, as_ptr(KLOOM_NEVER));
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), 3);
}

TASK_TEST(exchange_obeys_the_low_water_mark, STEPWISE)
{
	int fds[2];

	tcp_pair(fds);
	near = fds[0];
	far = fds[1];
	set(near, SOL_SOCKET, SO_RCVLOWAT, 6);
	peer_sends("ab");
	later(send_digits);
	CHECK_EQ(kloom_exchange(near, "ask", 3, NULL, bytes, 32, patience()), 12);
	finish_deed();
	CHECK_EQ(recv(far, bytes, 32, MSG_DONTWAIT), 3);
}

TEST_HARNESS_MAIN
