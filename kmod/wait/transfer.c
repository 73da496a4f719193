// SPDX-License-Identifier: GPL-2.0-only
/* Socket reads and writes, done here so that waiting and moving the bytes are one kernel entry. */
#include <linux/net.h>
#include <net/sock.h>
#include <net/tcp.h>

#include "base/compat.h"
#include "sched/executor.h"
#include "sched/wake.h"
#include "wait/wait.h"

/* SMC's fallback changes this at any time. The old socket and the new last as long as the file. */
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
	struct msghdr message = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct iovec vector;
	long result;

	result = kloom_import_buffer(sends ? WRITE : READ, buffer, size, &vector, &message.msg_iter);
	if (unlikely(result))
		return result;
	if (sends) {
		if (socket->type == SOCK_SEQPACKET)
			message.msg_flags |= MSG_EOR;
		result = sock_sendmsg(socket, &message);
	} else {
		result = sock_recvmsg(socket, &message, MSG_DONTWAIT);
	}

	/* A restart would happen on whatever stack the ioctl returns to. */
	return unlikely(result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK) ? -EINTR :
										      result;
}

static __always_inline long try_once(struct kloom_task *task, struct file *file)
{
	return move_bytes(socket_of(file), task->wait == KLOOM_WAITS_SEND, task->buffer,
			  task->count);
}

static __always_inline bool is_quiet_tcp(const struct sock *sk)
{
	return sk && sk_is_tcp(sk) && READ_ONCE(sk->sk_state) == TCP_ESTABLISHED &&
	       !tcp_epollin_ready(sk, 1) && !READ_ONCE(sk->sk_err) && !READ_ONCE(sk->sk_shutdown) &&
	       !READ_ONCE(sk->sk_prot)->sock_is_readable && !READ_ONCE(inet_csk(sk)->icsk_ulp_ops);
}

/*
 * Whether a poll would surely find nothing to read, at a tenth of its cost. Were that ever wrong, a
 * reader would hang, so a debug kernel polls as well, with the socket held still.
 */
static __always_inline bool has_nothing_to_read(struct file *file)
{
	struct sock *sk = socket_of(file)->sk;

	if (!is_quiet_tcp(sk))
		return false;
	if (IS_ENABLED(CONFIG_PROVE_LOCKING)) {
		lock_sock(sk);
		WARN_ON_ONCE(is_quiet_tcp(sk) &&
			     kloom_poll_file(file, EPOLLIN | EPOLLRDHUP | EPOLLHUP));
		release_sock(sk);
	}
	return true;
}

/* Some sockets ask for a wake-up only when they are polled and found not to be ready. */
static long try_if_ready(struct kloom_task *task, struct file *file)
{
	__poll_t ready = kloom_poll_file(file, task->waiter.events);
	long result;

	if (!ready)
		return -EAGAIN;
	result = try_once(task, file);
	if (result != -EAGAIN)
		return result;

	/* A datagram socket that is shut down gives its end only to a reader that would block. */
	if ((ready & EPOLLRDHUP) && socket_of(file)->type != SOCK_STREAM)
		return 0;
	/* An error alone may be one that stays, as on the error queue, so that is not tried again. */
	if (ready & (EPOLLIN | EPOLLOUT))
		kloom_task_signal(task, KLOOM_EVENT_READY);
	return -EAGAIN;
}

/*
 * After a plain close(), the rest of what the task has to send would go to whatever file has the
 * number now. A read may as well finish with the file that it has.
 */
long kloom_transfer_attempt(struct kloom_task *task)
{
	struct kloom_waiter *waiter = &task->waiter;
	struct file *file = kloom_watch_get_file_and_leave_if_alone(waiter);
	long result = -EBADF;

	if (unlikely(!file))
		return result;
	if (task->wait == KLOOM_WAITS_RECEIVE || kloom_fd_is_open_on(waiter->fd, file))
		result = try_once(task, file);
	if (unlikely(result == -EAGAIN)) {
		result = waiter->watch ? 0 : kloom_watch_join(watches_of(task), waiter, file);
		result = result ?: try_if_ready(task, file);
	}
	fput(file);
	return result;
}

static __always_inline long wait_to_transfer(struct kloom_task *task, struct file *file,
					     const struct kloom_ioc_transfer *transfer, bool sends)
{
	struct kloom_waiter *waiter = &task->waiter;
	long result;

	waiter->task = task;
	waiter->fd = transfer->fd;
	waiter->role = sends ? KLOOM_WRITER : KLOOM_READER;
	waiter->events = (sends ? EPOLLOUT : EPOLLIN | EPOLLRDHUP) | EPOLLERR | EPOLLHUP;
	result = kloom_watch_join(watches_of(task), waiter, file);
	if (unlikely(result))
		return result;

	task->wait = sends ? KLOOM_WAITS_SEND : KLOOM_WAITS_RECEIVE;
	task->buffer = u64_to_user_ptr(transfer->buffer);
	task->count = transfer->size;
	result = !sends && has_nothing_to_read(file) ? -EAGAIN : try_if_ready(task, file);
	if (result == -EAGAIN)
		return kloom_wait_begin(task, transfer->flags | KLOOM_EVENT_READY,
					transfer->deadline);
	kloom_wait_finish(task);
	return result;
}

static noinline long receive_now(struct socket *socket, const struct kloom_ioc_transfer *transfer)
{
	return move_bytes(socket, false, u64_to_user_ptr(transfer->buffer), transfer->size);
}

/* It polls before it tries, since in a loop of requests and replies the try would mostly fail. */
static __always_inline long receive_from(struct kloom_task *task, struct file *file,
					 const struct kloom_ioc_transfer *transfer)
{
	struct socket *socket = socket_of(file);

	if (unlikely(!transfer->size))
		return 0;
	/* These may poll as not ready, though a read would end at once. */
	if (unlikely(!READ_ONCE(socket->ops)->poll || !socket->sk ||
		     READ_ONCE(socket->sk->sk_state) != TCP_ESTABLISHED ||
		     READ_ONCE(socket->sk->sk_rcvlowat) > transfer->size)) {
		long result = receive_now(socket, transfer);

		if (result != -EAGAIN)
			return result;
	}
	return wait_to_transfer(task, file, transfer, false);
}

static __always_inline int check(const struct kloom_ioc_transfer *transfer, struct file *file)
{
	if (unlikely(transfer->reserved || transfer->flags & ~(KLOOM_WAIT_CANCEL | KLOOM_WAIT_KILL)))
		return -EINVAL;
	if (unlikely(!file))
		return -EBADF;
	return likely(sock_from_file(file)) ? 0 : -ENOTSOCK;
}

static __always_inline long send_to(struct kloom_task *task, struct file *file,
				    const struct kloom_ioc_transfer *transfer)
{
	long result = move_bytes(socket_of(file), true, u64_to_user_ptr(transfer->buffer),
				 transfer->size);

	return unlikely(result == -EAGAIN) ? wait_to_transfer(task, file, transfer, true) : result;
}

static bool could_wait(struct file *file, bool sends)
{
	return file_can_poll(file) && !(file->f_flags & O_NONBLOCK) &&
	       file->f_mode & (sends ? FMODE_WRITE : FMODE_READ);
}

/* In jiffies: how long the system call would wait. */
static long patience_of(struct file *file, bool sends)
{
	const struct sock *sk = socket_of(file)->sk;

	if (file->f_flags & O_NONBLOCK)
		return 0;
	if (!sk)
		return MAX_SCHEDULE_TIMEOUT;
	return sends ? READ_ONCE(sk->sk_sndtimeo) : READ_ONCE(sk->sk_rcvtimeo);
}

/* For a request that check() has refused, which it does for KLOOM_TRANSFER_POSIX too. */
static noinline long transfer_as_posix(struct kloom_task *task, struct file *file,
				       const struct kloom_ioc_transfer *request, bool sends)
{
	struct kloom_ioc_transfer transfer = *request;
	long result, patience;

	transfer.flags &= ~KLOOM_TRANSFER_POSIX;
	result = check(&transfer, file);
	if (result == -ENOTSOCK && request->flags & KLOOM_TRANSFER_POSIX && could_wait(file, sends))
		return -EINPROGRESS;
	if (result || (!sends && !transfer.size))
		return result;

	patience = patience_of(file, sends);
	if (!patience) {
		result = move_bytes(socket_of(file), sends, u64_to_user_ptr(transfer.buffer),
				    transfer.size);
		return result == -EAGAIN ? -ETIME : result;
	}
	if (patience < INT_MAX) {
		s64 now = ktime_get() + task->executor->runtime->clock_offset;

		transfer.deadline = min_t(s64, transfer.deadline, now + jiffies64_to_nsecs(patience));
	}
	return sends ? send_to(task, file, &transfer) : receive_from(task, file, &transfer);
}

long kloom_receive(struct kloom_task *task, const struct kloom_ioc_transfer *transfer)
{
	struct fd fd = fdget(transfer->fd);
	long result = unlikely(check(transfer, fd_file(fd))) ?
			      transfer_as_posix(task, fd_file(fd), transfer, false) :
			      receive_from(task, fd_file(fd), transfer);

	fdput(fd);
	return result;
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

/* The send never waits. Unless all of it goes, the caller has to see to the rest. */
static __always_inline long exchange_on(struct kloom_task *task, struct file *file,
			const struct kloom_ioc_exchange *exchange, s32 __user *sent)
{
	long count = move_bytes(socket_of(file), true, u64_to_user_ptr(exchange->send_buffer),
				exchange->send_size);

	if (put_user(count, sent))
		return -EFAULT;
	if (unlikely(count != exchange->send_size))
		return -EINPROGRESS;
	return receive_from(task, file, &exchange->receive);
}

long kloom_exchange(struct kloom_task *task, const struct kloom_ioc_exchange *exchange,
		    s32 __user *sent)
{
	struct fd fd = fdget(exchange->receive.fd);
	long result = check(&exchange->receive, fd_file(fd)) ?:
			      exchange_on(task, fd_file(fd), exchange, sent);

	fdput(fd);
	return result;
}
