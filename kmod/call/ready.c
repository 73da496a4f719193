// SPDX-License-Identifier: GPL-2.0-only
/*
 * The calls that a module cannot finish: accept, connect, recvmmsg and epoll_wait. They wait here
 * until their file is ready, and then Linux makes them.
 */
#include <linux/net.h>
#include <net/tcp.h>

#include "call/kinds.h"

static __poll_t events_of(const struct kloom_call *call)
{
	return (call->nr == __NR_connect ? EPOLLOUT : EPOLLIN | EPOLLRDHUP) | EPOLLERR | EPOLLHUP;
}

/*
 * Leaves the call to Linux. If the program has closed or reused the descriptor during the wait, the
 * call gets a temporary descriptor for the file that it began with.
 */
static long make_real_call(struct kloom_waiting *waiting)
{
	int fd;

	if (kloom_fd_is_open_on(waiting->call.args[0], waiting->file))
		return KLOOM_REAL;
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	fd_install(fd, get_file(waiting->file));
	waiting->call.args[0] = fd;
	waiting->call.owns_fd = true;
	return KLOOM_REAL;
}

/*
 * Acts on the result of a poll. A file that is ready gets a retry where possible, and not the real
 * call: another caller may take the event first, and the real call would then block the thread,
 * whereas a retried call can wait as a task again.
 */
static long go_ahead(struct kloom_waiting *waiting, __poll_t ready, bool may_retry)
{
	if (!ready)
		return KLOOM_MUST_WAIT;
	if (!may_retry || !kloom_fd_is_open_on(waiting->call.args[0], waiting->file))
		return waiting->ops->block(waiting);
	if (waiting->deadline != KTIME_MAX)
		waiting->call.deadline = waiting->deadline;
	return KLOOM_RETRY;
}

static __poll_t hook(struct kloom_waiting *waiting)
{
	kloom_hooks_init(&waiting->hooks, &waiting->waker, true);
	return kloom_hooks_add(&waiting->hooks, waiting->file, events_of(&waiting->call));
}

static __poll_t look(const struct kloom_waiting *waiting)
{
	return kloom_poll_file(waiting->file, events_of(&waiting->call));
}

static struct socket *blocking_socket(struct file *file)
{
	struct socket *socket = file && !(file->f_flags & O_NONBLOCK) ? sock_from_file(file) : NULL;

	return socket && socket->sk ? socket : NULL;
}

static bool is_served(const struct kloom_call *call, const struct socket *socket)
{
	const struct sock *sk = socket->sk;
	int state = READ_ONCE(sk->sk_state);

	if (call->nr == __NR_connect)
		return sk_is_tcp(sk) && socket->state == SS_CONNECTING && state == TCP_SYN_SENT &&
		       sock_sndtimeo(sk, false) == MAX_SCHEDULE_TIMEOUT;
	if (!sock_rcvtimeo(sk, false))
		return false;
	if (call->nr == __NR_recvmmsg)
		return (sk->sk_family == AF_UNIX || sk->sk_protocol == IPPROTO_UDP) &&
		       socket->type == SOCK_DGRAM && (u32)call->args[2] && !call->args[4] &&
		       !((u32)call->args[3] & ~(MSG_WAITFORONE | MSG_CMSG_CLOEXEC));
	return (sk_is_tcp(sk) || sk->sk_family == AF_UNIX) && state == TCP_LISTEN &&
	       !(call->nr == __NR_accept4 && (u32)call->args[3] & ~(SOCK_CLOEXEC | SOCK_NONBLOCK));
}

/*
 * Only the real connect may begin a connection, since security modules must see it. With
 * TIF_SIGPENDING set, the real connect does not sleep, and is restarted as after a signal that had
 * no handler. The connection is then under way, and the restarted call can wait here.
 */
static void keep_connect_from_sleeping(const struct socket *socket)
{
	if (sk_is_tcp(socket->sk) && socket->state == SS_UNCONNECTED &&
	    sock_sndtimeo(socket->sk, false) == MAX_SCHEDULE_TIMEOUT)
		set_thread_flag(TIF_SIGPENDING);
}

static bool socket_would_wait(const struct kloom_call *call)
{
	struct fd fd = fdget(call->args[0]);
	const struct socket *socket = blocking_socket(fd_file(fd));
	bool waits = socket && is_served(call, socket) &&
		     !kloom_poll_file(fd_file(fd), events_of(call));

	if (socket && call->nr == __NR_connect)
		keep_connect_from_sleeping(socket);
	fdput(fd);
	return waits;
}

static long socket_begin(struct kloom_waiting *waiting)
{
	const struct socket *socket;

	waiting->file = fget(waiting->call.args[0]);
	socket = blocking_socket(waiting->file);
	if (!socket || !is_served(&waiting->call, socket))
		return KLOOM_REAL;
	if (waiting->call.nr != __NR_connect)
		kloom_waiting_limit_as_socket(waiting, sock_rcvtimeo(socket->sk, false));
	return go_ahead(waiting, hook(waiting), true);
}

static long socket_resume(struct kloom_waiting *waiting)
{
	return go_ahead(waiting, look(waiting), true);
}

static long socket_give_up(struct kloom_waiting *waiting, int error)
{
	return error == -ETIME ? -EAGAIN : error;
}

const struct kloom_waiting_ops kloom_socket_waits = {
	.would_wait = socket_would_wait,
	.begin = socket_begin,
	.resume = socket_resume,
	.give_up = socket_give_up,
	.block = make_real_call,
};

/*
 * Whether an epoll_ctl adds a file whose events the module's wait could lose. Polling an epoll
 * polls the files in it. Some files in /proc report an event only once, so the real epoll_wait that
 * follows would no longer see the event.
 */
bool kloom_epoll_may_lose_events(const struct kloom_call *control)
{
	struct fd fd = fdget(control->args[2]);
	bool may = fd_file(fd) && (int)control->args[1] == EPOLL_CTL_ADD &&
		   file_inode(fd_file(fd))->i_sb->s_magic == PROC_SUPER_MAGIC;

	fdput(fd);
	return may;
}

static bool has_timespec(const struct kloom_call *call)
{
	return call->nr == __NR_epoll_pwait2;
}

static bool epoll_would_wait(const struct kloom_call *call)
{
	return has_timespec(call) || (int)call->args[3];
}

static bool read_epoll_arguments(struct kloom_waiting *waiting)
{
	const struct kloom_call *call = &waiting->call;

	if (!has_timespec(call) && (int)call->args[3] > 0)
		kloom_waiting_limit(waiting, ms_to_ktime((int)call->args[3]));
	if (has_timespec(call) && call->args[3] &&
	    (!kloom_waiting_read_limit(waiting, kloom_call_pointer(call, 3)) || waiting->expired))
		return false;
	if ((int)call->args[2] <= 0 || (int)call->args[2] > INT_MAX / sizeof(struct epoll_event) ||
	    !access_ok(kloom_call_pointer(call, 1),
		       (int)call->args[2] * sizeof(struct epoll_event)))
		return false;
	return (call->nr != __NR_epoll_pwait && !has_timespec(call)) ||
	       kloom_waiting_swap_mask(waiting, kloom_call_pointer(call, 4), call->args[5]);
}

/*
 * On a retry the probe lets Linux make the call with a zero time-out. The probe can change only
 * registers, and epoll_pwait2 has its time-out in memory, so that call is never retried.
 */
static long epoll_begin(struct kloom_waiting *waiting)
{
	waiting->file = fget(waiting->call.args[0]);
	if (!waiting->file || !kloom_file_is_named(waiting->file, "[eventpoll]") ||
	    !read_epoll_arguments(waiting))
		return KLOOM_REAL;
	return go_ahead(waiting, hook(waiting), !has_timespec(&waiting->call));
}

static long epoll_resume(struct kloom_waiting *waiting)
{
	return go_ahead(waiting, look(waiting), !has_timespec(&waiting->call));
}

static long epoll_give_up(struct kloom_waiting *waiting, int error)
{
	return error == -ETIME ? 0 : error;
}

static long epoll_block(struct kloom_waiting *waiting)
{
	if (has_timespec(&waiting->call))
		kloom_waiting_pass_on_timespec(waiting, 3);
	else
		kloom_waiting_pass_on_milliseconds(waiting, 3);
	return make_real_call(waiting);
}

const struct kloom_waiting_ops kloom_epoll_waits = {
	.would_wait = epoll_would_wait,
	.begin = epoll_begin,
	.resume = epoll_resume,
	.give_up = epoll_give_up,
	.block = epoll_block,
};
