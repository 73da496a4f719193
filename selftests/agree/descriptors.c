// SPDX-License-Identifier: GPL-2.0-only
/* The steps with descriptors and time-outs. */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

#include "agree.h"

#define MOST_BYTES 40000

enum channel {
	PIPE,
	UNIX,
	TCP,
	CHANNELS
};
enum watch {
	BY_POLL,
	BY_SELECT,
	BY_EPOLL,
	WATCHES
};

/* A pipe or a Unix socket gets a small buffer, so that writers wait too. */
static void open_channel(enum channel channel, int fds[2])
{
	if (channel == PIPE) {
		CHECK_SYS(pipe(fds));
		CHECK_SYS(fcntl(fds[0], F_SETPIPE_SZ, 4096));
	} else if (channel == UNIX) {
		CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
		CHECK_SYS(setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &(int){ 4096 }, sizeof(int)));
	} else {
		tcp_pair(fds);
	}
}

/* Gives the number of ready descriptors. A negative @ms is no limit. */
static int watch(enum watch how, int fd, int ms)
{
	struct epoll_event event = { .events = EPOLLIN };
	struct timeval limit = { .tv_usec = 1000 * ms };
	int epoll, ready;
	fd_set set;

	if (how == BY_POLL)
		return PATIENTLY(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, ms));
	if (how == BY_SELECT) {
		FD_ZERO(&set);
		FD_SET(fd, &set);
		return PATIENTLY(select(fd + 1, &set, NULL, NULL, ms < 0 ? NULL : &limit));
	}
	epoll = CHECK_SYS(epoll_create1(0));
	CHECK_SYS(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	ready = PATIENTLY(epoll_wait(epoll, &event, 1, ms));
	close(epoll);
	return ready;
}

/* The first two ways work on pipes too. */
static ssize_t transfer(int way, bool sends, int fd, char *bytes, size_t size)
{
	struct iovec halves[] = { { bytes, size / 2 }, { bytes + size / 2, size - size / 2 } };
	struct msghdr message = { .msg_iov = halves, .msg_iovlen = 2 };

	switch (way) {
	case 0:
		return sends ? write(fd, bytes, size) : read(fd, bytes, size);
	case 1:
		return sends ? writev(fd, halves, 2) : readv(fd, halves, 2);
	case 2:
		return sends ? send(fd, bytes, size, 0) : recv(fd, bytes, size, MSG_WAITALL);
	default:
		return sends ? sendmsg(fd, &message, 0) : recvmsg(fd, &message, 0);
	}
}

static void send_stream(struct step *step, int ways)
{
	size_t size = 1 + step->choices[1] % MOST_BYTES;
	char bytes[MOST_BYTES];

	for (size_t i = 0; i < size; i++)
		bytes[i] = i * step->choices[1] >> 8;
	for (size_t sent = 0; sent < size;) {
		sent += CHECK_SYS(transfer(step->choices[2] % ways, true, step->fds[1],
					   bytes + sent, size - sent));
		/* Only a handler may cut a write short. */
		CHECK(sent == size || self->program->is_noisy);
	}
	dawdle();
	close(step->fds[1]);
}

static void receive_stream(struct step *step, int ways)
{
	unsigned int choice = step->choices[3], how = choice / 4 % (2 * WATCHES);
	char bytes[MOST_BYTES];
	size_t total = 0;
	uint32_t sum = 0;
	ssize_t count;

	do {
		if (how < WATCHES)
			CHECK_EQ(watch(how, step->fds[0], -1), 1);
		count = CHECK_SYS(transfer(choice % ways, false, step->fds[0], bytes,
					   2000 + choice / 32 % (MOST_BYTES - 2000)));
		sum = digest(sum, bytes, count);
		total += count;
		dawdle();
	} while (count);
	note("%zu bytes with the digest %x", total, sum);
	close(step->fds[0]);
}

void play_stream(struct step *step, int role)
{
	enum channel channel = step->choices[0] % CHANNELS;

	if (!role)
		open_channel(channel, step->fds);
	meet(step);
	(role ? receive_stream : send_stream)(step, channel == PIPE ? 2 : 4);
}

/*
 * All actors but the first wait on one eventfd, and each takes the same number of tokens from it.
 */
void play_tokens(struct step *step, int role)
{
	int each = 1 + step->choices[0] % 3;
	eventfd_t token;

	if (!role)
		step->fds[0] = CHECK_SYS(eventfd(0, EFD_SEMAPHORE));
	meet(step);
	for (int i = 0; i < each; i++) {
		dawdle();
		if (role) {
			CHECK_SYS(eventfd_read(step->fds[0], &token));
			step->word += token;
		} else {
			CHECK_SYS(eventfd_write(step->fds[0], step->cast_size - 1));
		}
	}
	meet(step);
	if (!role) {
		note("%d were taken, and %d are left", step->word, watch(BY_POLL, step->fds[0], 0));
		close(step->fds[0]);
	}
}

void play_passing(struct step *step, int role)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
	struct cmsghdr *header = (struct cmsghdr *)control;
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	eventfd_t value;
	int fd;

	if (!role)
		CHECK_SYS(socketpair(AF_UNIX, step->choices[0] % 2 ? SOCK_DGRAM : SOCK_SEQPACKET, 0,
				     step->fds));
	meet(step);
	dawdle();
	if (role) {
		fd = CHECK_SYS(eventfd(step->choices[1] | 1, 0));
		*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(header), &fd, sizeof(fd));
		CHECK_EQ(sendmsg(step->fds[1], &message, 0), 1);
	} else {
		CHECK_EQ(recvmsg(step->fds[0], &message, 0), 1);
		memcpy(&fd, CMSG_DATA(header), sizeof(fd));
		CHECK_SYS(eventfd_read(fd, &value));
		note("got a counter of %ju", (uintmax_t)value);
	}
	close(fd);
	meet(step);
	close(step->fds[role]);
}

/* Gives 0, or the error with which the time ran out. */
static int wait_in_vain(struct step *step, unsigned int way, int ms, const struct timespec *until)
{
	struct timespec rest = { .tv_nsec = 1000000 * ms };
	uint64_t ticks;
	int error, timer;

	switch (way) {
	case WATCHES:
		return PATIENTLY(nanosleep(&rest, &rest)) ? errno : 0;
	case WATCHES + 1:
		do
			error = clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, until, NULL);
		while (error == EINTR && self->program->is_noisy);
		return error;
	case WATCHES + 2:
		init_lock(&step->lock, NORMAL);
		CHECK_OK(pthread_mutex_lock(&step->lock.mutex));
		do
			error = pthread_cond_clockwait(&step->condition, &step->lock.mutex,
						       CLOCK_MONOTONIC, until);
		while (!error);
		return error;
	case WATCHES + 3:
		timer = CHECK_SYS(timerfd_create(CLOCK_MONOTONIC, 0));
		CHECK_SYS(
			timerfd_settime(timer, 0, &(struct itimerspec){ .it_value = rest }, NULL));
		error = read(timer, &ticks, sizeof(ticks)) < 0 ? errno : 0;
		close(timer);
		return error;
	default:
		return watch(way, step->fds[0], ms) ? errno : 0;
	}
}

void play_time_out(struct step *step, int role)
{
	int way = step->choices[0] % (WATCHES + 4), ms = 1 + step->choices[1] % 3, error;
	struct timespec until = from_now(CLOCK_MONOTONIC, 1000 * ms), now;

	open_channel(step->choices[2] % 2 ? PIPE : UNIX, step->fds);
	error = wait_in_vain(step, way, ms, &until);
	now = from_now(CLOCK_MONOTONIC, 0);
	note("way %d gave %d, %s", way, error,
	     (now.tv_sec - until.tv_sec) * 1000000000 + now.tv_nsec < until.tv_nsec ? "early" :
										      "in time");
	close(step->fds[0]);
	close(step->fds[1]);
}
