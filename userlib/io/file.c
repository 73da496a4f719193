// SPDX-License-Identifier: MIT
/*
 * Reading and writing what is not a socket: wait in the back end, and then make the system call.
 *
 * That call must not block for long, even if the file is in blocking mode and another process got
 * there first. It is made with RWF_NOWAIT where the file takes that flag, and otherwise after a
 * poll and under an alarm. Neither way can replace the other. Terminals lack the flag, and so do
 * pipes before Linux 6.4. And a poll would wait where the system call fails at once, as it does for
 * a short read of an eventfd.
 */
#include <fcntl.h>
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>

#include "file.h"
#include "parts.h"
#include "retry.h"
#include "sigpipe.h"
#include "storage.h"
#include "userlib/backend/alarm.h"

struct file_io {
	struct kloom__io io;
	struct kloom__slice bytes;
	bool vectored;
	mode_t type;
	bool may_block; /* until another process acts */
	bool has_nowait; /* true until the file refuses RWF_NOWAIT */
	bool polls_first;
	int64_t alarm_delay;
};

static long call_without_waiting(const struct file_io *file, const struct kloom__slice *bytes)
{
	return kloom__syscall(file->io.event == POLLIN ? SYS_preadv2 : SYS_pwritev2, file->io.fd,
			      bytes->parts, bytes->count, -1, 0, RWF_NOWAIT);
}

/* Some drivers fail the vectored calls, or treat them differently. */
static long call_plainly(const struct file_io *file, const struct kloom__slice *bytes)
{
	bool reads = file->io.event == POLLIN;
	long number = reads ? SYS_read : SYS_write;
	long from = (long)bytes->parts->iov_base, count = (long)bytes->size;

	if (file->vectored) {
		number = reads ? SYS_readv : SYS_writev;
		from = (long)bytes->parts;
		count = (long)bytes->count;
	}
	if (!file->may_block)
		return kloom__syscall(number, file->io.fd, from, count);
	return kloom__syscall_with_alarm(file->alarm_delay, number, file->io.fd, from, count, 0);
}

static bool writes_to_pipe(const struct file_io *file)
{
	return S_ISFIFO(file->type) && file->io.event == POLLOUT;
}

static long call(const struct file_io *file, const struct kloom__slice *bytes)
{
	struct kloom__sigpipe before = { 0 };
	long result;

	if (writes_to_pipe(file))
		before = kloom__sigpipe_block();
	result = file->has_nowait ? call_without_waiting(file, bytes) : call_plainly(file, bytes);
	if (writes_to_pipe(file))
		kloom__sigpipe_restore(&before, result, bytes->size);
	return result;
}

/*
 * Only a guess. A long write is cut to this size, so that it need not wait for its alarm each time
 * that it fills the pipe.
 */
static size_t room_in_pipe(int fd)
{
	long size = kloom__syscall(SYS_fcntl, fd, F_GETPIPE_SZ);
	int queued = 0;

	kloom__syscall(SYS_ioctl, fd, FIONREAD, &queued);
	return MAX((size - queued) / PIPE_BUF, 1) * PIPE_BUF;
}

static long call_if_ready(const struct file_io *file)
{
	int ready = kloom__poll_now(file->io.fd, file->io.event);
	struct kloom__slice fitting;

	if (ready <= 0)
		return ready ?: -EAGAIN;
	if (!writes_to_pipe(file) || file->bytes.size <= PIPE_BUF)
		return call(file, &file->bytes);
	kloom__slice(&fitting, file->bytes.parts, file->bytes.count, 0, room_in_pipe(file->io.fd));
	return call(file, &fitting);
}

static bool is_terminal(const struct file_io *file)
{
	struct termios modes;

	return S_ISCHR(file->type) && !kloom__syscall(SYS_ioctl, file->io.fd, TCGETS, &modes);
}

/*
 * If a file is still ready after the alarm, the call did not run out of data: the driver is slow.
 * It may start afresh at each try, so it needs a longer alarm.
 */
static bool needs_more_time(const struct file_io *file)
{
	return (S_ISREG(file->type) || (S_ISCHR(file->type) && !is_terminal(file))) &&
	       kloom__poll_now(file->io.fd, file->io.event) > 0;
}

/*
 * The file may lack the flag, or a seccomp filter may forbid the call. If the error was a real one,
 * the plain call gives it again.
 */
static bool refuses_nowait(long result)
{
	return result == -EOPNOTSUPP || result == -ENOSYS || result == -EPERM || result == -EACCES;
}

static long call_with_alarm(const struct file_io *file)
{
	return file->polls_first ? call_if_ready(file) : call(file, &file->bytes);
}

/*
 * A terminal gives up as soon as it sees a signal, and on a slow machine the alarm can fire before
 * the call has looked for data. Such a try does not count, even if the deadline has passed. So it
 * is repeated with a longer alarm.
 */
static long call_terminal_again(const struct file_io *file)
{
	struct file_io slower = *file;
	long result;

	do {
		slower.alarm_delay *= 4;
		result = call_with_alarm(&slower);
	} while (result == -EINTR && slower.alarm_delay < 16 * KLOOM__ALARM_DELAY);
	return result;
}

static long attempt(struct kloom__io *io)
{
	struct file_io *file = kloom__container(io, struct file_io, io);
	long result;

	if (file->has_nowait) {
		result = call(file, &file->bytes);
		if (!refuses_nowait(result))
			return result;
		file->has_nowait = false;
	}
	result = call_with_alarm(file);
	if (result == -EINTR && is_terminal(file))
		result = call_terminal_again(file);
	if (result != -EINTR)
		return result;
	if (file->alarm_delay < KLOOM_NEVER / 2 && needs_more_time(file))
		file->alarm_delay *= 2;
	return -EAGAIN;
}

/*
 * Whether a long transfer may be cut into steps. A write to storage may not. Nor may a transfer on
 * most devices, which may deal in records, as tapes and /dev/fuse do.
 */
static bool moves_in_steps(const struct file_io *file, const struct stat *status)
{
	if (kloom__is_storage_type(file->type))
		return file->io.event == POLLIN;
	return S_ISFIFO(file->type) ||
	       (S_ISCHR(file->type) && major(status->st_rdev) == MEM_MAJOR) || is_terminal(file);
}

/* Storage is always ready. But a regular file without a size may be a stream, as /proc/kmsg is. */
static bool may_block(const struct stat *status, short event)
{
	return !kloom__is_storage_type(status->st_mode) ||
	       (S_ISREG(status->st_mode) && !status->st_size && event == POLLIN);
}

/*
 * Some files poll as ready for a call that they still refuse. There is no event to wait for then.
 */
static int pause_briefly(const struct kloom__io *io)
{
	/* Unlike a sleep, this ends at a kloom_close(). */
	return kloom__wait_fd_briefly(io->fd, 0, KLOOM_MILLISECOND, io->deadline);
}

static void note_read(int fd, const struct iovec *part, size_t size)
{
	do {
		size_t filled = MIN(size, part->iov_len);

		kloom__after_read(fd, part++->iov_base, filled);
		size -= filled;
	} while (size);
}

/*
 * Has the back end wait for the disk, or gives -ENOTBLK. Among writes, only those with O_DIRECT
 * wait for the disk.
 */
static long ask_back_end(const struct file_io *file, long mode)
{
	bool reads = file->io.event == POLLIN;
	struct kloom__storage_args args = {
		.deadline = file->io.deadline,
		.buffer = file->bytes.parts,
		.size = file->bytes.count,
		.fd = file->io.fd,
		.flags = KLOOM__STORAGE_VECTOR,
		.operation = reads ? KLOOM__READ : KLOOM__WRITE,
		.offset = KLOOM__FILE_POSITION,
	};

	if (!kloom__is_storage_type(file->type) || (!reads && !(mode & O_DIRECT)))
		return -ENOTBLK;
	return kloom__storage_request(kloom__current(), &args);
}

static ssize_t transfer(int fd, short event, const struct kloom__slice *all, bool vectored,
			int64_t deadline)
{
	struct file_io file = {
		.io = { fd, event, deadline, .pause = pause_briefly },
		.bytes = *all,
		.vectored = vectored,
		.alarm_delay = KLOOM__ALARM_DELAY,
	};
	long mode = kloom__syscall(SYS_fcntl, fd, F_GETFL), result;
	struct stat status;

	result = mode < 0 ? mode : kloom__syscall(SYS_fstat, fd, &status);
	if (result)
		return result;
	file.type = status.st_mode & S_IFMT;
	if (all->size > KLOOM__STEP_SIZE && moves_in_steps(&file, &status))
		kloom__slice(&file.bytes, all->parts, all->count, 0, KLOOM__STEP_SIZE);
	file.may_block = all->size && may_block(&status, event);
	/*
	 * On storage, RWF_NOWAIT refuses data that is not cached, and no poll tells when that
	 * changes.
	 */
	file.has_nowait = file.may_block && !kloom__is_storage_type(file.type);
	file.polls_first = file.may_block && !(mode & O_NONBLOCK);
	result = ask_back_end(&file, mode);
	if (result == -ENOTBLK)
		result = kloom__io_retry(&file.io, attempt);
	if (kloom__races_are_checked() && result >= 0 && event == POLLIN)
		note_read(fd, all->parts, result);
	return result;
}

ssize_t kloom__file_transfer(int fd, short event, void *buffer, size_t size, int64_t deadline)
{
	struct iovec part = { buffer, size };
	const struct kloom__slice all = { .parts = &part, .count = 1, .size = size };

	return transfer(fd, event, &all, false, deadline);
}

ssize_t kloom__file_transfer_parts(int fd, short event, const struct iovec *parts, int count,
				   int64_t deadline)
{
	struct kloom__slice all;

	if (kloom__races_are_checked() && event == POLLOUT)
		kloom__before_write(fd);
	kloom__slice(&all, parts, count, 0, SSIZE_MAX);
	return transfer(fd, event, &all, true, deadline);
}
