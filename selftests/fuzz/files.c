// SPDX-License-Identifier: GPL-2.0-only
/*
 * The files that tasks wait on, and the memory that their requests point to. Any call here may
 * fail.
 */
#include <linux/io_uring.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#define SOCKMAP_TAKES_DATA 0

#include "fuzz.h"
#include "lib/changing.h"
#include "lib/loop.h"

#define DISK_SIZE (1 << 20)

#define CHANGING(name, module, ...) { __VA_ARGS__ },

static const struct changing changings[] = { FOR_EACH_CHANGING(CHANGING) };

/*
 * The change that each pair of sockets has yet to go through, if any, indexed by the client's
 * descriptor.
 */
static const struct changing *_Atomic pending[NR_FILES];

static char disk[LOOP_PATH_SIZE];

int pick_device(void)
{
	return FIRST_DEVICE + one_in(24);
}

int pick_file(void)
{
	if (one_in(40))
		return (int)ONE_OF(-1, INT_MAX, FIRST_DEVICE, FIRST_DEVICE + 1);
	/* Mostly the first two files, so that tasks often wait on the same file. */
	return FIRST_FILE + (int)below(one_in(2) ? 2 : NR_FILES);
}

uintptr_t pick_buffer(void)
{
	if (one_in(16))
		return ONE_OF(0, -4096, INT64_MIN, (intptr_t)ARENA + ARENA_SIZE - 3);
	return (uintptr_t)ARENA + below(ARENA_SIZE);
}

static void open_unix(int fds[2])
{
	socketpair(AF_UNIX, (int)ONE_OF(SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET), 0, fds);
}

static void open_loopback(int fds[2])
{
	int type = (int)ONE_OF(SOCK_STREAM, SOCK_STREAM, SOCK_DGRAM) | SOCK_NONBLOCK, accepted;
	struct sockaddr_in address;

	fds[0] = socket(AF_INET, type, 0);
	fds[1] = socket(AF_INET, type, 0);
	bind_loopback(fds[1], &address);
	listen(fds[1], 1);
	if (connect(fds[0], (struct sockaddr *)&address, sizeof(address)) && errno != EINPROGRESS)
		return;
	accepted = one_in(4) ? -1 : accept(fds[1], NULL, NULL);
	if (accepted >= 0) {
		close(fds[1]);
		fds[1] = accepted;
	}
}

/* Unlike open_pipe(), this may fail, as any call here may. */
static void try_pipe(int fds[2])
{
	if (pipe(fds))
		fds[0] = fds[1] = -1;
}

static void open_terminal(int fds[2])
{
	fds[0] = open("/dev/ptmx", O_RDWR | O_NOCTTY);
	ioctl(fds[0], TIOCSPTLCK, &(int){ 0 });
	fds[1] = ioctl(fds[0], TIOCGPTPEER, O_RDWR | O_NOCTTY);
}

static void open_events(int fds[2])
{
	fds[0] = eventfd(0, 0);
	fds[1] = timerfd_create(CLOCK_MONOTONIC, 0);
	timerfd_settime(fds[1], 0, &(struct itimerspec){ { 0, 3 * MSEC }, { 0, 9 * MSEC } }, NULL);
}

static void open_process(int fds[2])
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGWINCH);
	fds[0] = signalfd(-1, &signals, 0);
	fds[1] = (int)syscall(SYS_pidfd_open, getpid(), 0);
}

static void open_pollers(int fds[2])
{
	fds[0] = epoll_create1(0);
	epoll_ctl(fds[0], EPOLL_CTL_ADD, pick_file(), &(struct epoll_event){ .events = EPOLLIN });
	fds[1] = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });
}

static void open_unpollable(int fds[2])
{
	fds[0] = memfd_create("fuzz", 0);
	fds[1] = open("/", O_PATH);
}

/* One device serves all programs. */
void make_disk(void)
{
	int file = CHECK_SYS(memfd_create("disk", 0));

	CHECK_SYS(ftruncate(file, DISK_SIZE));
	attach_loop_device(disk, file, 0, 0);
}

static void open_disk(int fds[2])
{
	fds[0] = open(disk, O_RDWR);
	fds[1] = open(disk, (int)ONE_OF(O_RDWR, O_RDWR, O_RDONLY, O_WRONLY | O_APPEND) | O_DIRECT);
}

/* Gives a descriptor that is usually the disk's, and often empties the disk's page cache first. */
int pick_storage(void)
{
	int fd = FIRST_FILE + NR_FILES - 1 - (int)below(2), fds[2];

	if (one_in(8))
		return pick_file();
	if (lseek(fd, 0, SEEK_CUR) < 0 || one_in(20)) {
		open_disk(fds);
		for (int i = 0; i < 2; i++) {
			dup2(fds[i], fd ^ i);
			close(fds[i]);
		}
	}
	if (one_in(3))
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	return fd;
}

int64_t pick_offset(void)
{
	return one_in(6) ? ONE_OF(-1, -1, -1, -2, 7, INT64_MAX) : below(DISK_SIZE / 512 + 2) * 512;
}

static void change_sockets(int client)
{
	const struct changing *how = atomic_exchange(&pending[client - FIRST_FILE], NULL);

	if (how)
		how->change((int[]){ client, client ^ 1 });
}

/*
 * Puts a new pair of files on @fd and its neighbour. The module is not told that the old files were
 * closed.
 */
void open_file(int fd)
{
	static void (*const kinds[])(int fds[2]) = {
		open_unix,     open_unix,	open_unix,     open_unix,   open_loopback,
		open_loopback, try_pipe,	open_terminal, open_events, open_process,
		open_pollers,  open_unpollable, open_disk,
	};
	const struct changing *how = one_in(4) ? &changings[below(ARRAY_SIZE(changings))] : NULL;
	int fds[2] = { -1, -1 };

	pending[fd - FIRST_FILE] = pending[(fd ^ 1) - FIRST_FILE] = NULL;
	if (how)
		open_changing(how, fds);
	else
		kinds[below(ARRAY_SIZE(kinds))](fds);
	for (int i = 0; i < 2; i++) {
		fcntl(fds[i], F_SETFL, O_NONBLOCK | (fcntl(fds[i], F_GETFL) & O_DIRECT));
		setsockopt(fds[i], SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int));
		if (one_in(8))
			setsockopt(fds[i], SOL_SOCKET, SO_RCVLOWAT, &(int){ 50 }, sizeof(int));
		dup3(fds[i], fd ^ i, one_in(2) ? O_CLOEXEC : 0);
		close(fds[i]);
	}
	pending[fd - FIRST_FILE] = how;
	if (one_in(3))
		change_sockets(fd);
}

static void change_some_sockets(void)
{
	change_sockets(FIRST_FILE + (int)below(one_in(2) ? 2 : NR_FILES));
}

static void reopen(void)
{
	open_file(FIRST_FILE + (int)below(NR_FILES));
}

static void write_some(void)
{
	syscall(SYS_write, pick_file(), pick_buffer(), ONE_OF(1, 8, 8, 70000));
}

static void read_some(void)
{
	syscall(SYS_read, pick_file(), pick_buffer(), ONE_OF(1, 128, 70000));
}

static void end_file(void)
{
	if (one_in(2))
		close(pick_file());
	else
		shutdown(pick_file(), (int)below(3));
}

static void pass_descriptor(void)
{
	char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(8))) = "";
	struct msghdr message = { .msg_iov = &(struct iovec){ control, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	int fd = one_in(3) ? pick_file() : pick_device();

	*header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	sendmsg(pick_file(), &message, 0);
}

static void read_fdinfo(void)
{
	int fd = open(FORMAT("/proc/thread-self/fdinfo/%d", pick_device()), O_RDONLY);

	syscall(SYS_read, fd, pick_buffer(), 1024);
	close(fd);
}

void map_arena(void)
{
	CHECK_SYS(mmap(ARENA, ARENA_SIZE, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

static char *pick_quarter(void)
{
	return ARENA + below(4) * (ARENA_SIZE / 4);
}

static void change_memory(void)
{
	const size_t size = ARENA_SIZE / 4;
	uint64_t stack = ONE_OF(0, 4096, 65536, 65536), guard = ONE_OF(0, 1, 1, 1, 64) << 16;
	char *part = pick_quarter();

	switch (below(7)) {
	case 0:
		munmap(part, size);
		break;
	case 1:
		mremap(part, size >> below(2), size, MREMAP_MAYMOVE | MREMAP_FIXED, pick_quarter());
		break;
	case 2:
		madvise(part, size, (int)ONE_OF(MADV_DONTNEED, MADV_POPULATE_READ, MADV_PAGEOUT));
		break;
	case 3:
		map_arena();
		break;
	case 4:
		mlock2(part + (size >> 1), size >> below(8), below(2) ? MLOCK_ONFAULT : 0);
		break;
	default:
		syscall(SYS_mmap, part, size, PROT_READ | PROT_WRITE,
			MAP_FIXED | (one_in(8) ? MAP_SHARED : MAP_PRIVATE), pick_device(),
			KLOOM_STACK_OFFSET(stack, guard));
	}
}

const struct action file_actions[] = {
	{ 8, reopen },	      { 40, write_some },	  { 12, read_some },
	{ 5, end_file },      { 4, pass_descriptor },	  { 1, read_fdinfo },
	{ 5, change_memory }, { 8, change_some_sockets }, { 0, NULL },
};
