// SPDX-License-Identifier: GPL-2.0-only
/*
 * Socket reads and writes. The module makes them itself, so that waiting and moving the bytes take
 * only one kernel entry.
 */
#include <linux/net.h>
#include <net/sock.h>

#include "base/compat.h"
#include "sched/executor.h"
#include "wait/tcp.h"
#include "wait/wait.h"

/*
 * When SMC falls back to TCP it replaces the file's socket, which may happen at any time. Both the
 * old socket and the new last as long as the file.
 */
static struct socket *socket_of(const struct file *file)
{
	return READ_ONCE(file->private_data);
}

static struct kloom_watches *watches_of(const struct kloom_task *task)
{
	return &task->executor->runtime->watches;
}

static __always_inline long move_bytes(struct socket *socket, bool sends, void __user *buffer,
				       u32 size)
{
	struct msghdr message __uninitialized;
	struct iovec vector;
	long result;

	/*
	 * Clear only around the iterator, and in short pieces. A longer piece would compile to a
	 * string instruction, which is slow to start.
	 */
	memset(&message, 0, offsetof(struct msghdr, msg_iter));
	memset((void *)&message + offsetofend(struct msghdr, msg_iter), 0,
	       offsetof(struct msghdr, msg_flags) - offsetofend(struct msghdr, msg_iter));
	memset_after(&message, 0, msg_flags);
	message.msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL;
	result = kloom_import_buffer(sends ? WRITE : READ, buffer, size, &vector,
				     &message.msg_iter);
	if (unlikely(result))
		return result;
	if (sends) {
		if (socket->type == SOCK_SEQPACKET)
			message.msg_flags |= MSG_EOR;
		result = sock_sendmsg(socket, &message);
	} else {
		result = sock_recvmsg(socket, &message, MSG_DONTWAIT);
	}

	/* A restart would happen on whichever task's stack the ioctl returns to. */
	return unlikely(kloom_asks_for_restart(result)) ? -EINTR : result;
}

/*
 * If kloom_tcp_is_quiet() were ever wrong, a reader would hang. So a debug kernel polls as well,
 * with the socket locked.
 */
static void check_against_poll(struct file *file)
{
	struct sock *sk = sock_from_file(file) ? socket_of(file)->sk : NULL;

	if (!kloom_tcp_is_quiet(sk))
		return;
	lock_sock(sk);
	WARN_ON_ONCE(kloom_tcp_is_quiet(sk) &&
		     kloom_poll_file(file, EPOLLIN | EPOLLRDHUP | EPOLLHUP));
	release_sock(sk);
}

/*
 * Polls the socket, and transfers if it is ready. The poll is needed before every wait, because
 * some sockets arrange a wake-up only when a poll finds them not ready.
 */
static long try_if_ready(struct kloom_task *task, struct file *file)
{
	__poll_t ready = kloom_poll_file(file, task->waiter.events);
	long result;

	if (!ready)
		return -EAGAIN;
	result = move_bytes(socket_of(file), task->wait == KLOOM_WAITS_SEND, task->buffer,
			    task->count);
	if (result != -EAGAIN)
		return result;

	/* A datagram socket that is shut down reports end of file only to a blocking reader. */
	if ((ready & EPOLLRDHUP) && socket_of(file)->type != SOCK_STREAM)
		return 0;
	/*
	 * The poll said ready and the transfer did not, so try again soon. Not so for an error
	 * alone, which may persist, as an entry in the error queue does.
	 */
	if (ready & (EPOLLIN | EPOLLOUT))
		kloom_task_remind(task, KLOOM_EVENT_READY);
	return -EAGAIN;
}

static noinline long try_again(struct kloom_task *task, struct file *file)
{
	struct kloom_waiter *waiter = &task->waiter;
	long result = waiter->watch ? 0 : kloom_watch_join(watches_of(task), waiter, file);

	return result ?: try_if_ready(task, file);
}

/*
 * Tries the transfer of a task that has been woken. After a plain close() the descriptor's number
 * may name another file, and the rest of what the task has to send would go there. So a send checks
 * the number first. A read may as well finish with the file that it has.
 */
static __always_inline long attempt(struct kloom_task *task, bool sends)
{
	struct file *file = kloom_watch_get_file_and_leave_if_alone(&task->waiter);
	long result = -EBADF;

	if (unlikely(!file))
		return result;
	if (!sends || kloom_fd_is_open_on(task->waiter.fd, file))
		result = move_bytes(socket_of(file), sends, task->buffer, task->count);
	if (unlikely(result == -EAGAIN))
		result = try_again(task, file);
	fput(file);
	return result;
}

long kloom_receive_attempt(struct kloom_task *task)
{
	return attempt(task, false);
}

long kloom_send_attempt(struct kloom_task *task)
{
	return attempt(task, true);
}

static __always_inline void describe(struct kloom_task *task,
				     const struct kloom_ioc_transfer *transfer, bool sends)
{
	struct kloom_waiter *waiter = &task->waiter;

	waiter->task = task;
	waiter->fd = transfer->fd;
	waiter->role = sends ? KLOOM_WRITER : KLOOM_READER;
	waiter->events = (sends ? EPOLLOUT : EPOLLIN | EPOLLRDHUP) | EPOLLERR | EPOLLHUP;
	task->buffer = u64_to_user_ptr(transfer->buffer);
	task->count = transfer->size;
}

static __always_inline long begin_wait(struct kloom_task *task,
				       const struct kloom_ioc_transfer *transfer)
{
	return kloom_wait_begin(task, (transfer->flags & KLOOM_INTERRUPTIONS) | KLOOM_EVENT_READY,
				transfer->deadline);
}

/* Whether KLOOM_TRANSFER_ORDINARY is set, and makes this transfer fail with -ERANGE. */
static __always_inline bool is_refused(const struct socket *socket,
				       const struct kloom_ioc_transfer *transfer, bool sends)
{
	const struct sock *sk = socket->sk;

	return sk &&
	       unlikely(sends ? READ_ONCE(sk->sk_state) == TCP_SYN_SENT :
				READ_ONCE(sk->sk_rcvlowat) > 1) &&
	       socket->type == SOCK_STREAM && transfer->flags & KLOOM_TRANSFER_ORDINARY;
}

static long wait_to_transfer(struct kloom_task *task, struct file *file,
			     const struct kloom_ioc_transfer *transfer, bool sends)
{
	long result;

	describe(task, transfer, sends);
	result = kloom_watch_join(watches_of(task), &task->waiter, file);
	if (unlikely(result))
		return result;

	task->wait = sends ? KLOOM_WAITS_SEND : KLOOM_WAITS_RECEIVE;
	result = !sends && kloom_tcp_is_quiet(socket_of(file)->sk) ? -EAGAIN :
								     try_if_ready(task, file);
	if (result == -EAGAIN)
		return begin_wait(task, transfer);
	kloom_wait_finish(task);
	return result;
}

/* Whether a read is likely to succeed at once, or could succeed though a poll finds nothing. */
static bool is_worth_a_try(const struct socket *socket, u32 size)
{
	const struct sock *sk = socket->sk;

	return !READ_ONCE(socket->ops)->poll || !sk || READ_ONCE(sk->sk_state) != TCP_ESTABLISHED ||
	       READ_ONCE(sk->sk_rcvlowat) > size || (sk_is_tcp(sk) && tcp_epollin_ready(sk, 1));
}

/*
 * Usually polls before it tries to read, since a task that alternates between sending and receiving
 * mostly finds that the reply has not come yet.
 */
static long receive_from(struct kloom_task *task, struct file *file,
			 const struct kloom_ioc_transfer *transfer)
{
	struct socket *socket = socket_of(file);
	long result = -EAGAIN;

	if (unlikely(!transfer->size))
		return 0;
	if (is_refused(socket, transfer, false))
		return -ERANGE;
	if (is_worth_a_try(socket, transfer->size))
		result = move_bytes(socket, false, u64_to_user_ptr(transfer->buffer),
				    transfer->size);
	return result == -EAGAIN ? wait_to_transfer(task, file, transfer, false) : result;
}

static __always_inline bool is_plain(const struct kloom_ioc_transfer *transfer)
{
	return !transfer->reserved &&
	       !(transfer->flags &
		 ~(KLOOM_INTERRUPTIONS | KLOOM_TRANSFER_ORDINARY | KLOOM_TRANSFER_STORAGE));
}

static __always_inline int check(const struct kloom_ioc_transfer *transfer, struct file *file)
{
	if (unlikely(!is_plain(transfer)))
		return -EINVAL;
	if (unlikely(!file))
		return -EBADF;
	return likely(sock_from_file(file)) ? 0 : -ENOTSOCK;
}

static __always_inline long send_to(struct kloom_task *task, struct file *file,
				    const struct kloom_ioc_transfer *transfer)
{
	struct socket *socket = socket_of(file);
	long result;

	if (is_refused(socket, transfer, true))
		return -ERANGE;
	result = move_bytes(socket, true, u64_to_user_ptr(transfer->buffer), transfer->size);
	return unlikely(result == -EAGAIN) ? wait_to_transfer(task, file, transfer, true) : result;
}

static bool could_wait(struct file *file, bool sends)
{
	return file_can_poll(file) && !(file->f_flags & O_NONBLOCK) &&
	       file->f_mode & (sends ? FMODE_WRITE : FMODE_READ);
}

/* Returns how long a blocking system call on this socket would wait, in jiffies. */
static long timeout_of(struct file *file, bool sends)
{
	const struct sock *sk = socket_of(file)->sk;

	if (file->f_flags & O_NONBLOCK)
		return 0;
	if (!sk)
		return MAX_SCHEDULE_TIMEOUT;
	return sends ? READ_ONCE(sk->sk_sndtimeo) : READ_ONCE(sk->sk_rcvtimeo);
}

/*
 * Handles a request that check() has refused. That includes every request with
 * KLOOM_TRANSFER_POSIX, which keeps that flag off the fast path. Any other request gets its error
 * here.
 */
static noinline long transfer_as_posix(struct kloom_task *task, struct file *file,
				       const struct kloom_ioc_transfer *request, bool sends)
{
	struct kloom_ioc_transfer transfer = *request;
	long result, timeout;

	transfer.flags &= ~KLOOM_TRANSFER_POSIX;
	result = check(&transfer, file);
	if (result == -ENOTSOCK && request->flags & KLOOM_TRANSFER_POSIX && could_wait(file, sends))
		return -EINPROGRESS;
	if (result || (!sends && !transfer.size))
		return result;

	timeout = timeout_of(file, sends);
	if (!timeout) {
		result = move_bytes(socket_of(file), sends, u64_to_user_ptr(transfer.buffer),
				    transfer.size);
		return result == -EAGAIN ? -ETIME : result;
	}
	if (timeout < INT_MAX) {
		s64 now = ktime_get() + task->executor->runtime->clock_offset;

		transfer.deadline =
			min_t(s64, transfer.deadline, now + jiffies64_to_nsecs(timeout));
	}
	return sends ? send_to(task, file, &transfer) : receive_from(task, file, &transfer);
}

static noinline long receive_slow_path(struct kloom_task *task, struct file *file,
				       const struct kloom_ioc_transfer *transfer)
{
	long result = check(transfer, file) ? transfer_as_posix(task, file, transfer, false) :
					      receive_from(task, file, transfer);

	if (file)
		fput(file);
	return result;
}

static __always_inline bool read_must_wait(const struct kloom_task *task, const struct file *file)
{
	const struct sock *sk = socket_of(file)->sk;

	return kloom_tcp_is_quiet(sk) && READ_ONCE(sk->sk_rcvlowat) == 1 && task->count;
}

/* Consumes the reference to the file, which may be NULL. */
static __always_inline long receive(struct kloom_task *task, struct file *file,
				    const struct kloom_ioc_transfer *transfer)
{
	if (IS_ENABLED(CONFIG_PROVE_LOCKING) && file)
		check_against_poll(file);
	describe(task, transfer, false);
	if (unlikely(!file || !is_plain(transfer) ||
		     !kloom_watch_join_alone(watches_of(task), task, file, read_must_wait)))
		return receive_slow_path(task, file, transfer);
	task->wait = KLOOM_WAITS_RECEIVE;
	return begin_wait(task, transfer);
}

long kloom_receive(struct kloom_task *task, const struct kloom_ioc_transfer *transfer)
{
	struct file *file = fget(transfer->fd);

	if (file && unlikely(!S_ISSOCK(file_inode(file)->i_mode)) &&
	    transfer->flags & KLOOM_TRANSFER_STORAGE && is_plain(transfer))
		return kloom_receive_from_file(task, file, transfer);
	return receive(task, file, transfer);
}

long kloom_send(struct kloom_task *task, const struct kloom_ioc_transfer *transfer)
{
	struct fd fd = fdget(transfer->fd);
	long result = unlikely(check(transfer, fd_file(fd))) ?
			      transfer_as_posix(task, fd_file(fd), transfer, true) :
			      send_to(task, fd_file(fd), transfer);

	fdput(fd);
	return result;
}

/* Sends without waiting. If only part of the bytes go, user space has to send the rest. */
static __always_inline int send_whole(struct file *file, const struct kloom_ioc_exchange *exchange,
				      s32 __user *sent)
{
	struct socket *socket = socket_of(file);
	long count;

	if (is_refused(socket, &exchange->receive, true))
		return -ERANGE;
	count = move_bytes(socket, true, u64_to_user_ptr(exchange->send_buffer),
			   exchange->send_size);
	if (put_user(count, sent))
		return -EFAULT;
	return likely(count == exchange->send_size) ? 0 : -EINPROGRESS;
}

long kloom_exchange(struct kloom_task *task, const struct kloom_ioc_exchange *exchange,
		    s32 __user *sent)
{
	struct file *file = fget(exchange->receive.fd);
	int error = check(&exchange->receive, file) ?: send_whole(file, exchange, sent);

	if (likely(!error))
		return receive(task, file, &exchange->receive);
	if (file)
		fput(file);
	return error;
}
