// SPDX-License-Identifier: MIT
/* Reading and writing what is not a socket: wait in the back end, then make the system call. */
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <termios.h>

#include "retry.h"

/* How much a terminal that polls as writable is sure to take, if it comes in one piece. */
#define TERMINAL_ROOM 256

struct file_io {
	struct kloom__io io;
	struct iovec bytes;
	int flags; /* RWF_NOWAIT, or 0 */
	bool may_block;
	mode_t type;
	tcflag_t output_modes; /* of a terminal */
};

static long transfer(const struct file_io *file)
{
	bool reads = file->io.event == POLLIN;

	/* Some drivers fail the vectored calls, or treat them differently. */
	if (!file->flags)
		return kloom__syscall(reads ? SYS_read : SYS_write, file->io.fd,
				      file->bytes.iov_base, file->bytes.iov_len);
	return kloom__syscall(reads ? SYS_preadv2 : SYS_pwritev2, file->io.fd, &file->bytes, 1, -1,
			      0, file->flags);
}

/* A SIGPIPE that was pending already is not ours to take. */
static long write_without_sigpipe(const struct file_io *file)
{
	uint64_t sigpipe = 1ULL << (SIGPIPE - 1), mask = 0, pending = 0;
	struct timespec no_time = { 0 };
	long result;

	kloom__syscall(SYS_rt_sigprocmask, SIG_BLOCK, &sigpipe, &mask, sizeof(mask));
	if (mask & sigpipe)
		kloom__syscall(SYS_rt_sigpending, &pending, sizeof(pending));
	result = transfer(file);
	if (result == -EPIPE && !(pending & sigpipe))
		kloom__syscall(SYS_rt_sigtimedwait, &sigpipe, NULL, &no_time, sizeof(sigpipe));
	kloom__syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
	return result;
}

static long call(struct kloom__io *io)
{
	const struct file_io *file = kloom__container(io, struct file_io, io);

	return S_ISFIFO(file->type) && io->event == POLLOUT ? write_without_sigpipe(file) :
							      transfer(file);
}

/* The kernel copies in a signal mask before it sees that there is no such thing to do with it. */
static bool word_is_readable(uintptr_t address)
{
	return kloom__syscall(SYS_rt_sigprocmask, -1, address & ~7UL, NULL, 8) == -EINVAL;
}

/* For up to a page that we must look into: a bad buffer earns -EFAULT, not a crash. */
static bool is_readable(const struct iovec *bytes)
{
	uintptr_t start = (uintptr_t)bytes->iov_base;

	return word_is_readable(start) && word_is_readable(start + bytes->iov_len - 1);
}

/* A terminal passes on a run of plain characters at once, and each one that it may rewrite alone. */
static size_t piece_size(const unsigned char *text, size_t size, tcflag_t output_modes)
{
	size_t plain = 0;

	while (plain < size && text[plain] >= ' ' && !(output_modes & OLCUC))
		plain++;
	return plain ?: 1;
}

/* Any piece may use up the room, however small it is, so each needs a poll of its own. */
static long write_processed(struct kloom__io *io)
{
	const struct file_io *file = kloom__container(io, struct file_io, io);
	const unsigned char *text = file->bytes.iov_base;
	size_t done = 0, size = file->bytes.iov_len;

	do {
		long count =
			kloom__syscall(SYS_write, io->fd, text + done,
				       piece_size(text + done, size - done, file->output_modes));

		if (count <= 0)
			return (long)done ?: count;
		done += count;
	} while (done < size && kloom__poll_now(io->fd, POLLOUT) > 0);
	return (long)done;
}

/* Only /proc tells this without taking the count. 0 for any other file. */
static uint64_t eventfd_count(int fd)
{
	static const char key[] = "eventfd-count:";
	char path[48], text[256] = "";
	const char *line;
	long info;

	snprintf(path, sizeof(path), "/proc/thread-self/fdinfo/%d", fd);
	info = kloom__syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	if (info < 0)
		return 0;
	kloom__syscall(SYS_read, info, text, sizeof(text) - 1);
	kloom__syscall(SYS_close, info);
	line = strstr(text, key);
	return line ? strtoull(line + strlen(key), NULL, 16) : 0;
}

/* An eventfd polls as writable if it has room for 1. It refuses UINT64_MAX at once. */
static long write_counter(struct kloom__io *io)
{
	const struct file_io *file = kloom__container(io, struct file_io, io);
	struct iovec first = { file->bytes.iov_base, sizeof(uint64_t) };
	uint64_t value = 0;

	if (is_readable(&first))
		memcpy(&value, first.iov_base, sizeof(value));
	if (value > 1 && value < UINT64_MAX && eventfd_count(io->fd) >= UINT64_MAX - value)
		return -EAGAIN;
	return transfer(file);
}

static bool is_terminal(struct file_io *file)
{
	struct termios modes = { 0 };

	if (!S_ISCHR(file->type) || kloom__syscall(SYS_ioctl, file->io.fd, TCGETS, &modes))
		return false;
	file->output_modes = modes.c_oflag;
	return true;
}

/* A blocking write returns only once all is taken, and a poll promises room for just so much. */
static void limit_to_sure_room(struct file_io *file)
{
	struct iovec *bytes = &file->bytes;

	if (S_ISFIFO(file->type)) {
		bytes->iov_len = MIN(bytes->iov_len, PIPE_BUF);
	} else if (is_terminal(file)) {
		bytes->iov_len = MIN(bytes->iov_len, TERMINAL_ROOM);
		if (file->output_modes & OPOST && is_readable(bytes))
			file->io.call = write_processed;
	} else if (!file->type && bytes->iov_len >= sizeof(uint64_t)) {
		file->io.call = write_counter;
	}
}

static long attempt_blocking(struct file_io *file)
{
	if (file->flags) {
		long result = call(&file->io);

		if (result != -EOPNOTSUPP)
			return result;
		file->flags = 0;
		if (file->io.event == POLLOUT)
			limit_to_sure_room(file);
	}
	return kloom__io_call_if_ready(&file->io);
}

static bool is_storage(mode_t type)
{
	return S_ISREG(type) || S_ISBLK(type) || S_ISDIR(type);
}

/* Any other device may deal in records, as tapes and /dev/fuse do, and bounds those itself. */
static bool is_byte_stream(struct file_io *file, const struct stat *status)
{
	return is_storage(file->type) || S_ISFIFO(file->type) ||
	       (S_ISCHR(file->type) && major(status->st_rdev) == MEM_MAJOR) || is_terminal(file);
}

/*
 * Storage is always ready, and while it takes its time the executor is handed off. But a regular
 * file without a size may be a stream of the kernel's, such as /proc/kmsg.
 */
static bool can_run_dry(const struct stat *status, short event)
{
	return !is_storage(status->st_mode) ||
	       (S_ISREG(status->st_mode) && !status->st_size && event == POLLIN);
}

/* Some files poll as ready for a call that they still refuse. They have no event to wait for. */
static int pause_briefly(const struct kloom__io *io)
{
	int64_t soon = kloom_now() + KLOOM_MILLISECOND;
	/* Unlike a sleep, this ends at a kloom_close(). */
	int result = kloom_wait_fd(io->fd, 0, MIN(soon, io->deadline));

	return result == -ETIME ? 0 : result;
}

static long attempt(struct kloom__io *io)
{
	struct file_io *file = kloom__container(io, struct file_io, io);
	long result = file->may_block ? attempt_blocking(file) : call(io);

	return result == -EINTR ? -EAGAIN : result;
}

ssize_t kloom__file_transfer(int fd, short event, void *buffer, size_t size, int64_t deadline)
{
	struct file_io file = {
		.io = { fd, event, deadline, call, .pause = pause_briefly },
		.bytes = { buffer, size },
	};
	long mode = kloom__syscall(SYS_fcntl, fd, F_GETFL), result;
	struct stat status;

	result = mode < 0 ? mode : kloom__syscall(SYS_fstat, fd, &status);
	if (result)
		return result;
	file.type = status.st_mode & S_IFMT;
	if (size > KLOOM__STEP_SIZE && is_byte_stream(&file, &status))
		file.bytes.iov_len = KLOOM__STEP_SIZE;
	file.may_block = size && !(mode & O_NONBLOCK) && can_run_dry(&status, event);
	/* On storage the flag refuses what is not cached, and no poll tells when that changes. */
	file.flags = file.may_block && !is_storage(file.type) ? RWF_NOWAIT : 0;
	result = kloom__io_retry(&file.io, attempt);
	if (kloom__races_are_checked() && result >= 0 && event == POLLIN)
		kloom__after_read(fd, buffer, result);
	return result;
}
