// SPDX-License-Identifier: GPL-2.0-only
/*
 * Serves reads and writes of sockets, pipes, eventfds, timerfds and signalfds. A call that would
 * wait is finished here, on the file that it began with. A file is served only if its kind and
 * state make it certain that the call would block whenever the file polls as not ready.
 */
#include <linux/net.h>
#include <linux/pipe_fs_i.h>
#include <linux/signalfd.h>
#include <net/tcp.h>

#include "call/kinds.h"
#include "storage/io.h"
#include "wait/tcp.h"

#define READ_EVENTS (EPOLLIN | EPOLLRDHUP | EPOLLERR | EPOLLHUP)
#define WRITE_EVENTS (EPOLLOUT | EPOLLERR | EPOLLHUP)
#define READ_FLAGS (MSG_PEEK | MSG_WAITALL | MSG_TRUNC | MSG_CMSG_CLOEXEC | MSG_NOSIGNAL)
#define WRITE_FLAGS (MSG_NOSIGNAL | MSG_MORE | MSG_EOR)

static bool writes(const struct kloom_call *call)
{
	return call->nr == __NR_write || call->nr == __NR_sendto || call->nr == __NR_writev ||
	       call->nr == __NR_sendmsg;
}

static bool has_message(const struct kloom_call *call)
{
	return call->nr == __NR_recvmsg || call->nr == __NR_sendmsg;
}

static bool has_address(const struct kloom_call *call)
{
	return call->nr == __NR_recvfrom || call->nr == __NR_sendto;
}

static bool has_vector(const struct kloom_call *call)
{
	return call->nr == __NR_readv || call->nr == __NR_writev || has_message(call);
}

static unsigned int flags_of(const struct kloom_call *call)
{
	return has_message(call) ? call->args[2] : has_address(call) ? call->args[3] : 0;
}

static __poll_t events_of(const struct kloom_call *call)
{
	return writes(call) ? WRITE_EVENTS : READ_EVENTS;
}

static __always_inline bool socket_is_served(const struct socket *socket, bool sends)
{
	const struct sock *sk = socket->sk;
	int state;

	if (!sk || (!sends && READ_ONCE(sk->sk_rcvlowat) > 1))
		return false;
	state = READ_ONCE(sk->sk_state);
	if (sk_is_tcp(sk))
		return BIT(state) & (TCPF_ESTABLISHED | TCPF_CLOSE_WAIT | TCPF_FIN_WAIT1 |
				     TCPF_FIN_WAIT2) &&
		       !READ_ONCE(inet_csk(sk)->icsk_ulp_ops);
	if (sk->sk_family == AF_UNIX)
		return socket->type == SOCK_DGRAM || state == TCP_ESTABLISHED;
	return (sk->sk_family == AF_INET || sk->sk_family == AF_INET6) &&
	       socket->type == SOCK_DGRAM && sk->sk_protocol == IPPROTO_UDP && !sends;
}

/* The smallest read that an eventfd, timerfd or signalfd accepts, or 0 for any other file. */
static size_t least_read(const struct file *file)
{
	if (kloom_file_is_named(file, "[eventfd]") || kloom_file_is_named(file, "[timerfd]"))
		return sizeof(u64);
	return kloom_file_is_named(file, "[signalfd]") ? sizeof(struct signalfd_siginfo) : 0;
}

static struct pipe_inode_info *pipe_of(const struct file *file)
{
	return S_ISFIFO(file_inode(file)->i_mode) ? file_inode(file)->i_pipe : NULL;
}

static __always_inline bool is_served(const struct kloom_call *call, struct file *file,
				      const struct socket *socket)
{
	bool sends = writes(call);

	if (file->f_flags & O_NONBLOCK || !(file->f_mode & (sends ? FMODE_WRITE : FMODE_READ)) ||
	    flags_of(call) & ~(sends ? WRITE_FLAGS : READ_FLAGS))
		return false;
	if (socket)
		return socket_is_served(socket, sends) &&
		       !(call->nr == __NR_sendto && call->args[4]);
	if (has_message(call) || has_address(call))
		return false;
	return pipe_of(file) ||
	       (!sends && least_read(file) && (file->f_op->read_iter || !has_vector(call)));
}

/*
 * A socket that polls as writable has room for a quarter of its buffer, but a larger write may
 * still block.
 */
static bool may_not_fit(const struct kloom_call *call, const struct sock *sk)
{
	return has_vector(call) || call->args[2] > READ_ONCE(sk->sk_sndbuf) / 4;
}

/* A wrong yes costs only time, since begin() checks again. So a look at the queues will do. */
static bool tcp_would_wait(const struct kloom_call *call, struct file *file, const struct sock *sk)
{
	if (file->f_flags & O_NONBLOCK)
		return false;
	if (writes(call))
		return (may_not_fit(call, sk) || !sk_stream_is_writeable(sk)) &&
		       !(flags_of(call) & ~WRITE_FLAGS);
	return skb_queue_empty_lockless(&sk->sk_receive_queue) && !(flags_of(call) & ~READ_FLAGS);
}

/* None of the other files that are served sleeps in its poll, so the probe can poll them. */
static noinline bool other_file_would_wait(const struct kloom_call *call, struct file *file,
					   const struct socket *socket)
{
	if (kloom_is_storage(file))
		return kloom_file_call_would_wait(call, file);
	return is_served(call, file, socket) &&
	       ((socket && writes(call) && may_not_fit(call, socket->sk)) ||
		!kloom_poll_file(file, events_of(call)));
}

static bool would_wait(const struct kloom_call *call)
{
	struct fd fd = fdget(call->args[0]);
	struct file *file = fd_file(fd);
	const struct socket *socket = file ? sock_from_file(file) : NULL;
	bool waits;

	if (socket && socket->sk && sk_is_tcp(socket->sk))
		waits = tcp_would_wait(call, file, socket->sk);
	else
		waits = file && other_file_would_wait(call, file, socket);
	fdput(fd);
	return waits;
}

static noinline bool import_vector(struct kloom_waiting *waiting, const struct iovec __user *parts,
			  unsigned long count)
{
	struct kloom_transfer_state *transfer = &waiting->transfer;

	if (count > UIO_MAXIOV)
		return false;
	return import_iovec(transfer->sends ? WRITE : READ, parts, count, 1,
			    &transfer->parts, &transfer->rest) > 0;
}

static noinline bool import_message(struct kloom_waiting *waiting)
{
	struct user_msghdr __user *user = kloom_call_pointer(&waiting->call, 1);
	struct kloom_transfer_state *transfer = &waiting->transfer;
	struct user_msghdr message;

	if (copy_from_user(&message, user, sizeof(message)) ||
	    (message.msg_name && message.msg_namelen < 0) ||
	    (transfer->sends && (message.msg_name || message.msg_controllen)))
		return false;
	transfer->address = message.msg_name;
	transfer->address_size = &user->msg_namelen;
	transfer->control = message.msg_control;
	transfer->control_size = message.msg_controllen;
	return import_vector(waiting, message.msg_iov, message.msg_iovlen);
}

static bool import(struct kloom_waiting *waiting)
{
	struct kloom_transfer_state *transfer = &waiting->transfer;
	const struct kloom_call *call = &waiting->call;

	if (has_message(call))
		return import_message(waiting);
	if (has_vector(call))
		return import_vector(waiting, kloom_call_pointer(call, 1), call->args[2]);
	if (call->nr == __NR_recvfrom) {
		transfer->address = kloom_call_pointer(call, 4);
		transfer->address_size = kloom_call_pointer(call, 5);
	}
	return call->args[2] && call->args[2] <= MAX_RW_COUNT &&
	       !kloom_import_buffer(transfer->sends ? WRITE : READ, kloom_call_pointer(call, 1),
				    call->args[2], &transfer->one_part, &transfer->rest);
}

static int export_address(const struct kloom_transfer_state *transfer, const struct msghdr *message)
{
	int room;

	if (get_user(room, transfer->address_size))
		return -EFAULT;
	if (room < 0)
		return -EINVAL;
	if (copy_to_user(transfer->address, message->msg_name, min(room, message->msg_namelen)))
		return -EFAULT;
	return put_user(message->msg_namelen, transfer->address_size);
}

static long receive(struct kloom_waiting *waiting, struct socket *socket, unsigned int flags)
{
	struct user_msghdr __user *user = kloom_call_pointer(&waiting->call, 1);
	const struct kloom_transfer_state *transfer = &waiting->transfer;
	struct sockaddr_storage address __uninitialized;
	struct msghdr message = {
		.msg_name = transfer->address ? &address : NULL,
		.msg_iter = transfer->rest,
		.msg_control_user = transfer->control,
		.msg_control_is_user = true,
		.msg_controllen = transfer->control_size,
		.msg_flags = transfer->flags & MSG_CMSG_CLOEXEC,
	};
	long count = sock_recvmsg(socket, &message, transfer->flags | flags);

	if (count >= 0 && transfer->address)
		count = export_address(transfer, &message) ?: count;
	if (count >= 0 && has_message(&waiting->call) &&
	    (put_user(message.msg_flags, &user->msg_flags) ||
	     put_user(message.msg_control_user - transfer->control, &user->msg_controllen)))
		return -EFAULT;
	return count;
}

/*
 * Sends what is left of the data. The pieces must behave like a single write in Linux: once some
 * data has gone, no SIGPIPE is raised, and a TCP socket keeps its error for the next call.
 */
static long send(struct kloom_waiting *waiting, struct socket *socket, unsigned int flags)
{
	struct kloom_transfer_state *transfer = &waiting->transfer;
	struct msghdr message = {
		.msg_iter = transfer->rest,
		.msg_flags = transfer->flags | flags | (transfer->done ? MSG_NOSIGNAL : 0),
	};
	long count = sock_sendmsg(socket, &message);

	if (count > 0) {
		transfer->done += count;
		iov_iter_advance(&transfer->rest, count);
	} else if (transfer->done && count != -EAGAIN && count != -EPIPE && count != -EFAULT &&
		   sk_is_tcp(socket->sk) && READ_ONCE(socket->sk->sk_state) == TCP_CLOSE) {
		cmpxchg(&socket->sk->sk_err, 0, -count);
	}
	return count;
}

/* Before Linux 6.10, timerfds and signalfds have no read_iter. */
static long read_file(struct kloom_waiting *waiting)
{
	const struct kloom_call *call = &waiting->call;
	struct file *file = waiting->file;

	if (file->f_op->read_iter)
		return vfs_iter_read(file, &waiting->transfer.rest, NULL, 0);
	return rw_verify_area(READ, file, NULL, call->args[2]) ?:
		       file->f_op->read(file, kloom_call_pointer(call, 1), call->args[2], NULL);
}

static long block(struct kloom_waiting *waiting)
{
	struct socket *socket = sock_from_file(waiting->file);
	struct kloom_transfer_state *transfer = &waiting->transfer;
	long result;

	/*
	 * The hooks are exclusive waiters. If they stayed, they would take wakes from other
	 * waiters, and from the blocking call below.
	 */
	kloom_hooks_remove(&waiting->hooks);
	if (!socket)
		return transfer->sends ? vfs_iter_write(waiting->file, &transfer->rest, NULL, 0) :
					 read_file(waiting);
	if (!transfer->sends)
		return receive(waiting, socket, 0);
	result = send(waiting, socket, 0);
	return (long)transfer->done ?: result;
}

static noinline bool is_ready(const struct kloom_waiting *waiting)
{
	return kloom_poll_file(waiting->file, events_of(&waiting->call));
}

/*
 * Sends until all the data has gone or the socket is full. A socket that polls as ready and still
 * refuses data will send no event to wait for, so after two refusals the call blocks its thread.
 */
static noinline long resume_sending(struct kloom_waiting *waiting, struct socket *socket)
{
	const struct kloom_transfer_state *transfer = &waiting->transfer;

	for (int refusals = 0; refusals < 2;) {
		long count = send(waiting, socket, MSG_DONTWAIT);

		if (count != -EAGAIN && (count <= 0 || !iov_iter_count(&transfer->rest)))
			return (long)transfer->done ?: count;
		if (!is_ready(waiting))
			return KLOOM_MUST_WAIT;
		refusals = count == -EAGAIN ? refusals + 1 : 0;
	}
	return block(waiting);
}

/* A pipe polls as full once its last page has been begun, though a write may still fit there. */
static bool fits_in_last_page(struct pipe_inode_info *pipe, size_t size)
{
	const struct pipe_buffer *last;
	bool fits;

	pipe_lock(pipe);
	last = &pipe->bufs[(pipe->head - 1) & (pipe->ring_size - 1)];
	fits = size % PAGE_SIZE && last->flags & PIPE_BUF_FLAG_CAN_MERGE &&
	       last->offset + last->len + size % PAGE_SIZE <= PAGE_SIZE;
	pipe_unlock(pipe);
	return fits;
}

/*
 * Finds the two cases in which a pipe polls as not ready although the call would not block. One is
 * a write that fits in the last page. The other is a read of a FIFO that has not had a writer yet,
 * which gives end of file.
 */
static noinline bool pipe_would_not_wait(const struct kloom_waiting *waiting)
{
	struct pipe_inode_info *pipe = pipe_of(waiting->file);

	if (!pipe)
		return false;
	if (!waiting->transfer.sends)
		return !READ_ONCE(pipe->writers);
	return fits_in_last_page(pipe, iov_iter_count(&waiting->transfer.rest));
}

static long resume(struct kloom_waiting *waiting)
{
	struct socket *socket = sock_from_file(waiting->file);

	if (socket && waiting->transfer.sends)
		return resume_sending(waiting, socket);
	if (socket && !(waiting->transfer.flags & MSG_WAITALL)) {
		long result = receive(waiting, socket, MSG_DONTWAIT);

		if (result != -EAGAIN)
			return result;
	}
	return is_ready(waiting) || pipe_would_not_wait(waiting) ? block(waiting) : KLOOM_MUST_WAIT;
}

static bool prepare_socket(struct kloom_waiting *waiting, const struct socket *socket)
{
	const struct kloom_call *call = &waiting->call;
	struct kloom_transfer_state *transfer = &waiting->transfer;
	long timeout = transfer->sends ? sock_sndtimeo(socket->sk, false) :
					 sock_rcvtimeo(socket->sk, false);

	kloom_waiting_limit_as_socket(waiting, timeout);
	if (has_message(call) || has_address(call))
		return timeout;
	if (transfer->sends && socket->type == SOCK_SEQPACKET)
		transfer->flags |= MSG_EOR;
	return timeout && !rw_verify_area(transfer->sends ? WRITE : READ, waiting->file, NULL,
					   iov_iter_count(&transfer->rest));
}

static long begin(struct kloom_waiting *waiting)
{
	struct kloom_transfer_state *transfer = &waiting->transfer;
	const struct kloom_call *call = &waiting->call;
	struct file *file = fget(call->args[0]);
	struct socket *socket = file ? sock_from_file(file) : NULL;

	if (file && unlikely(kloom_is_storage(file))) {
		fput(file);
		WRITE_ONCE(waiting->ops, &kloom_storage_waits);
		return waiting->ops->begin(waiting);
	}
	*transfer = (struct kloom_transfer_state){
		.parts = &transfer->one_part,
		.flags = flags_of(call),
		.sends = writes(call),
	};
	waiting->file = file;
	if (!file || !is_served(call, file, socket) || !import(waiting) ||
	    (socket ? !prepare_socket(waiting, socket) :
		      iov_iter_count(&transfer->rest) < least_read(file)))
		return KLOOM_REAL;

	/*
	 * All of a process's signalfds share one queue, where a wake may be meant for another
	 * reader. So their hooks are not exclusive.
	 */
	kloom_hooks_init(&waiting->hooks, &waiting->waker,
			 !kloom_file_is_named(file, "[signalfd]"));
	if (socket && !transfer->sends && sk_is_tcp(socket->sk)) {
		kloom_hooks_add_socket(&waiting->hooks, socket, READ_EVENTS);
		return kloom_tcp_is_quiet(socket->sk) ? KLOOM_MUST_WAIT : resume(waiting);
	}
	/*
	 * A socket still accepts some data after it has stopped polling as writable, so a write is
	 * always tried.
	 */
	if (kloom_hooks_add(&waiting->hooks, file, events_of(call)) || (socket && transfer->sends))
		return resume(waiting);
	return pipe_would_not_wait(waiting) ? block(waiting) : KLOOM_MUST_WAIT;
}

static long give_up(struct kloom_waiting *waiting, int error)
{
	return (long)waiting->transfer.done ?: error == -ETIME ? -EAGAIN : error;
}

static void end(struct kloom_waiting *waiting)
{
	if (waiting->transfer.parts != &waiting->transfer.one_part)
		kfree(waiting->transfer.parts);
}

const struct kloom_waiting_ops kloom_transfer_waits = {
	.would_wait = would_wait,
	.begin = begin,
	.resume = resume,
	.give_up = give_up,
	.block = block,
	.end = end,
};
