/* SPDX-License-Identifier: GPL-2.0-only */
/* Each call that waits: how to make it wait, how to end the wait, and what the rules say of it. */
#ifndef SELFTESTS_POSIX_WAIT_KINDS_H
#define SELFTESTS_POSIX_WAIT_KINDS_H

#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "posix.h"

/* The objects that one wait uses. The thread that sets them up also ends the wait. */
struct scene {
	const struct wait_kind *kind;
	pthread_t waiter, other;
	int fd, peer, epoll;
	size_t filled;
	char byte;
	struct iovec vector;
	struct msghdr message;
	struct pollfd polled;
	struct epoll_event event;
	fd_set readable;
	struct sockaddr_un address;
	socklen_t address_size;
	sigset_t signals, none;
	pthread_mutex_t mutex;
	pthread_cond_t condition;
	pthread_rwlock_t rwlock;
	pthread_barrier_t barrier;
	sem_t semaphore;
	atomic_int word;
	/* How far the waiter has come. */
	atomic_int entered, returned, cleaned, may_leave;
	int result;
};

enum {
	CANCELS = 1 << 0, /* is a cancellation point */
	RESTARTS = 1 << 1, /* a handler makes it fail with EINTR, unless with SA_RESTART */
	BREAKS = 1 << 2, /* a handler makes it fail with EINTR */
	HOLDS_THREAD = 1 << 3, /* may keep a kernel thread even in a task */
};

struct wait_kind {
	const char *name;
	void (*set)(struct scene *s);
	/* Gives 0 or an errno. */
	int (*wait)(struct scene *s);
	/* NULL for a wait that nothing ends but time or a signal. */
	void (*release)(struct scene *s);
	int rules;
};

static void set_nothing(struct scene *s)
{
	s->signals = only_signal(SIGUSR2);
}

static void set_socket(struct scene *s)
{
	int fds[2];

	unix_pair(fds);
	s->fd = fds[0];
	s->peer = fds[1];
	s->vector = (struct iovec){ &s->byte, 1 };
	s->message = (struct msghdr){ .msg_iov = &s->vector, .msg_iovlen = 1 };
	s->polled = (struct pollfd){ .fd = s->fd, .events = POLLIN };
	FD_SET(s->fd, &s->readable);
}

static void set_socket_with_timeout(struct scene *s)
{
	struct timeval limit = { .tv_sec = 3600 };

	set_socket(s);
	CHECK_SYS(setsockopt(s->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
}

static void set_epoll(struct scene *s)
{
	set_socket(s);
	s->epoll = CHECK_SYS(epoll_create1(0));
	s->event.events = EPOLLIN;
	CHECK_SYS(epoll_ctl(s->epoll, EPOLL_CTL_ADD, s->fd, &s->event));
}

static void set_pipe(struct scene *s)
{
	int fds[2];

	open_pipe(fds);
	s->fd = fds[0];
	s->peer = fds[1];
}

static void release_byte(struct scene *s)
{
	put_byte(s->peer, 'x');
}

static void set_full_socket(struct scene *s)
{
	set_socket(s);
	CHECK_SYS(setsockopt(s->fd, SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int)));
	s->filled = fill(s->fd);
}

static void set_full_pipe(struct scene *s)
{
	int fds[2];

	open_pipe(fds);
	s->peer = fds[0];
	s->fd = fds[1];
	CHECK_SYS(fcntl(s->fd, F_SETPIPE_SZ, 4096));
	s->filled = fill(s->fd);
}

static void release_room(struct scene *s)
{
	char block[4096];

	while (s->filled) {
		size_t most = s->filled < sizeof(block) ? s->filled : sizeof(block);

		s->filled -= CHECK_SYS(read(s->peer, block, most));
	}
}

static void set_eventfd(struct scene *s)
{
	s->fd = CHECK_SYS(eventfd(0, 0));
}

static void release_eventfd(struct scene *s)
{
	CHECK_SYS(eventfd_write(s->fd, 1));
}

/* The kernel picks the listener's name. One connection fills its queue. */
static void set_listener(struct scene *s)
{
	s->address.sun_family = AF_UNIX;
	s->address_size = sizeof(s->address);
	s->peer = CHECK_SYS(socket(AF_UNIX, SOCK_STREAM, 0));
	CHECK_SYS(bind(s->peer, (struct sockaddr *)&s->address, sizeof(sa_family_t)));
	CHECK_SYS(getsockname(s->peer, (struct sockaddr *)&s->address, &s->address_size));
	CHECK_SYS(listen(s->peer, 0));
}

static int connect_to_scene(const struct scene *s)
{
	return connect(CHECK_SYS(socket(AF_UNIX, SOCK_STREAM, 0)),
		       (const struct sockaddr *)&s->address, s->address_size);
}

static void release_connect(struct scene *s)
{
	CHECK_SYS(connect_to_scene(s));
}

static void set_full_listener(struct scene *s)
{
	set_listener(s);
	release_connect(s);
}

static void release_accept(struct scene *s)
{
	CHECK_SYS(accept(s->peer, NULL, NULL));
}

static void set_file_lock(struct scene *s)
{
	char path[64];

	s->peer = CHECK_SYS(memfd_create("lock", 0));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", s->peer);
	s->fd = CHECK_SYS(open(path, O_RDWR));
	CHECK_SYS(flock(s->peer, LOCK_EX));
}

static void release_file_lock(struct scene *s)
{
	CHECK_SYS(flock(s->peer, LOCK_UN));
}

static void set_mutex(struct scene *s)
{
	CHECK_OK(pthread_mutex_init(&s->mutex, NULL));
	CHECK_OK(pthread_mutex_lock(&s->mutex));
}

static void release_mutex(struct scene *s)
{
	CHECK_OK(pthread_mutex_unlock(&s->mutex));
}

static void set_condition(struct scene *s)
{
	CHECK_OK(pthread_mutex_init(&s->mutex, NULL));
	CHECK_OK(pthread_cond_init(&s->condition, NULL));
}

static int await_word(struct scene *s, const struct timespec *deadline)
{
	int error = pthread_mutex_lock(&s->mutex);

	while (!error && !s->word)
		error = deadline ? pthread_cond_timedwait(&s->condition, &s->mutex, deadline) :
				   pthread_cond_wait(&s->condition, &s->mutex);
	release_mutex(s);
	return error;
}

static void release_condition(struct scene *s)
{
	CHECK_OK(pthread_mutex_lock(&s->mutex));
	s->word = 1;
	CHECK_OK(pthread_cond_signal(&s->condition));
	release_mutex(s);
}

static void set_rwlock(struct scene *s)
{
	CHECK_OK(pthread_rwlock_init(&s->rwlock, NULL));
	CHECK_OK(pthread_rwlock_wrlock(&s->rwlock));
}

static void release_rwlock(struct scene *s)
{
	CHECK_OK(pthread_rwlock_unlock(&s->rwlock));
}

static void set_barrier(struct scene *s)
{
	CHECK_OK(pthread_barrier_init(&s->barrier, NULL, 2));
}

static int pass_barrier(struct scene *s)
{
	int result = pthread_barrier_wait(&s->barrier);

	return result == PTHREAD_BARRIER_SERIAL_THREAD ? 0 : result;
}

static void release_barrier(struct scene *s)
{
	CHECK_OK(pass_barrier(s));
}

static void set_semaphore(struct scene *s)
{
	CHECK_SYS(sem_init(&s->semaphore, 0, 0));
}

static void release_semaphore(struct scene *s)
{
	CHECK_SYS(sem_post(&s->semaphore));
}

static void *take_semaphore(void *semaphore)
{
	CHECK_SYS(sem_wait(semaphore));
	return NULL;
}

static void set_thread(struct scene *s)
{
	set_semaphore(s);
	s->other = start_thread(take_semaphore, &s->semaphore);
}

static long await_futex(struct scene *s, const struct timespec *timeout)
{
	while (!s->word)
		if (syscall(SYS_futex, &s->word, FUTEX_WAIT_PRIVATE, 0, timeout) && errno != EAGAIN)
			return -1;
	return 0;
}

static void release_futex(struct scene *s)
{
	s->word = 1;
	CHECK_SYS(syscall(SYS_futex, &s->word, FUTEX_WAKE_PRIVATE, 1));
}

/* Every thread has SIGUSR2 blocked. */
static void release_signal(struct scene *s)
{
	CHECK_OK(pthread_kill(s->waiter, SIGUSR2));
}

static int errno_of(long result)
{
	return result < 0 ? errno : 0;
}

/* For a call that is to move one byte, or find one descriptor ready. */
static int one(long result)
{
	CHECK(result == -1 || result == 1);
	return errno_of(result);
}

#define IN_AGES after(CLOCK_REALTIME, AGES)

/* KIND(name, set, release, rules, call) */
#define WAIT_KINDS(KIND)                                                                           \
	KIND(read_socket, socket, release_byte, CANCELS | RESTARTS, one(read(s->fd, &s->byte, 1))) \
	KIND(read_pipe, pipe, release_byte, CANCELS | RESTARTS, one(read(s->fd, &s->byte, 1)))     \
	KIND(read_eventfd, eventfd, release_eventfd, CANCELS | RESTARTS,                           \
	     errno_of(read(s->fd, &s->event.data, 8)))                                             \
	KIND(readv, socket, release_byte, CANCELS | RESTARTS, one(readv(s->fd, &s->vector, 1)))    \
	KIND(recv, socket, release_byte, CANCELS | RESTARTS, one(recv(s->fd, &s->byte, 1, 0)))     \
	KIND(recv_timeout, socket_with_timeout, release_byte, CANCELS | BREAKS,                    \
	     one(recv(s->fd, &s->byte, 1, 0)))                                                     \
	KIND(recvfrom, socket, release_byte, CANCELS | RESTARTS,                                   \
	     one(recvfrom(s->fd, &s->byte, 1, 0, NULL, NULL)))                                     \
	KIND(recvmsg, socket, release_byte, CANCELS | RESTARTS,                                    \
	     one(recvmsg(s->fd, &s->message, 0)))                                                  \
	KIND(write_socket, full_socket, release_room, CANCELS | RESTARTS,                          \
	     one(write(s->fd, "x", 1)))                                                            \
	KIND(write_pipe, full_pipe, release_room, CANCELS | RESTARTS, one(write(s->fd, "x", 1)))   \
	KIND(writev, full_socket, release_room, CANCELS | RESTARTS,                                \
	     one(writev(s->fd, &s->vector, 1)))                                                    \
	KIND(send, full_socket, release_room, CANCELS | RESTARTS, one(send(s->fd, "x", 1, 0)))     \
	KIND(sendto, full_socket, release_room, CANCELS | RESTARTS,                                \
	     one(sendto(s->fd, "x", 1, 0, NULL, 0)))                                               \
	KIND(sendmsg, full_socket, release_room, CANCELS | RESTARTS,                               \
	     one(sendmsg(s->fd, &s->message, 0)))                                                  \
	KIND(accept, listener, release_connect, CANCELS | RESTARTS,                                \
	     errno_of(accept(s->peer, NULL, NULL)))                                                \
	KIND(connect, full_listener, release_accept, CANCELS | RESTARTS | HOLDS_THREAD,            \
	     errno_of(connect_to_scene(s)))                                                        \
	KIND(flock, file_lock, release_file_lock, RESTARTS | HOLDS_THREAD,                         \
	     errno_of(flock(s->fd, LOCK_EX)))                                                      \
	KIND(poll, socket, release_byte, CANCELS | BREAKS, one(poll(&s->polled, 1, -1)))           \
	KIND(ppoll, socket, release_byte, CANCELS | BREAKS,                                        \
	     one(ppoll(&s->polled, 1, span(AGES), NULL)))                                          \
	KIND(select, socket, release_byte, CANCELS | BREAKS,                                       \
	     one(select(s->fd + 1, &s->readable, NULL, NULL, NULL)))                               \
	KIND(pselect, socket, release_byte, CANCELS | BREAKS,                                      \
	     one(pselect(s->fd + 1, &s->readable, NULL, NULL, NULL, &s->none)))                    \
	KIND(epoll_wait, epoll, release_byte, CANCELS | BREAKS,                                    \
	     one(epoll_wait(s->epoll, &s->event, 1, -1)))                                          \
	KIND(epoll_pwait, epoll, release_byte, CANCELS | BREAKS,                                   \
	     one(epoll_pwait(s->epoll, &s->event, 1, -1, &s->none)))                               \
	KIND(sleep, nothing, NULL, CANCELS | BREAKS, sleep(3600) ? EINTR : 0)                      \
	KIND(usleep, nothing, NULL, CANCELS | BREAKS, errno_of(usleep(AGES / 1000)))               \
	KIND(nanosleep, nothing, NULL, CANCELS | BREAKS, errno_of(nanosleep(span(AGES), NULL)))    \
	KIND(clock_nanosleep, nothing, NULL, CANCELS | BREAKS,                                     \
	     clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, IN_AGES, NULL))                        \
	KIND(pause, nothing, NULL, CANCELS | BREAKS | HOLDS_THREAD, errno_of(pause()))             \
	KIND(sigsuspend, nothing, NULL, CANCELS | BREAKS | HOLDS_THREAD,                           \
	     errno_of(sigsuspend(&s->none)))                                                       \
	KIND(sigwait, nothing, release_signal, CANCELS | HOLDS_THREAD,                             \
	     sigwait(&s->signals, &s->fd))                                                         \
	KIND(sigwaitinfo, nothing, release_signal, CANCELS | BREAKS | HOLDS_THREAD,                \
	     errno_of(sigwaitinfo(&s->signals, NULL)))                                             \
	KIND(mutex_lock, mutex, release_mutex, 0, pthread_mutex_lock(&s->mutex))                   \
	KIND(mutex_timedlock, mutex, release_mutex, 0,                                             \
	     pthread_mutex_timedlock(&s->mutex, IN_AGES))                                          \
	KIND(cond_wait, condition, release_condition, CANCELS, await_word(s, NULL))                \
	KIND(cond_timedwait, condition, release_condition, CANCELS, await_word(s, IN_AGES))        \
	KIND(rwlock_rdlock, rwlock, release_rwlock, 0, pthread_rwlock_rdlock(&s->rwlock))          \
	KIND(rwlock_wrlock, rwlock, release_rwlock, 0, pthread_rwlock_wrlock(&s->rwlock))          \
	KIND(barrier_wait, barrier, release_barrier, 0, pass_barrier(s))                           \
	KIND(sem_wait, semaphore, release_semaphore, CANCELS | RESTARTS,                           \
	     errno_of(sem_wait(&s->semaphore)))                                                    \
	KIND(sem_timedwait, semaphore, release_semaphore, CANCELS | BREAKS,                        \
	     errno_of(sem_timedwait(&s->semaphore, IN_AGES)))                                      \
	KIND(join, thread, release_semaphore, CANCELS, pthread_join(s->other, NULL))               \
	KIND(futex, nothing, release_futex, RESTARTS, errno_of(await_futex(s, NULL)))              \
	KIND(futex_timeout, nothing, release_futex, BREAKS, errno_of(await_futex(s, span(AGES))))

#define DEFINE_WAIT(name, set, release, rules, call) \
	static int wait_in_##name(struct scene *s)   \
	{                                            \
		(void)s;                             \
		return call;                         \
	}
WAIT_KINDS(DEFINE_WAIT)

#define LIST_WAIT(name, set, release, rules, call) \
	{ #name, set_##set, wait_in_##name, release, rules },
static const struct wait_kind wait_kinds[] = { WAIT_KINDS(LIST_WAIT) };

#endif
