// SPDX-License-Identifier: MIT
/* Reading and writing what is not a socket: wait in the module, then make the system call. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <termios.h>

#include "io.h"
#include "sys.h"

/* How much a terminal that polls as writable is sure to take. */
#define TERMINAL_ROOM 256

struct file_io {
	struct kloom__io io;
	struct iovec bytes;
	int flags; /* RWF_NOWAIT, or 0 */
	bool is_pipe;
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

	return file->is_pipe && io->event == POLLOUT ? write_without_sigpipe(file) : transfer(file);
}

/* A blocking write returns only once all is taken, and a poll promises room for just so much. */
static void limit_to_sure_room(struct file_io *file)
{
	size_t room = SIZE_MAX;
	struct termios terminal;

	if (file->is_pipe)
		room = PIPE_BUF;
	else if (!kloom__syscall(SYS_ioctl, file->io.fd, TCGETS, &terminal))
		room = TERMINAL_ROOM;
	if (file->bytes.iov_len > room)
		file->bytes.iov_len = room;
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

ssize_t kloom__file_transfer(int fd, short event, void *buffer, size_t size, int64_t deadline)
{
	struct file_io file = { { fd, event, deadline, call }, { buffer, size }, 0, false };
	long mode = kloom__syscall(SYS_fcntl, fd, F_GETFL), result;
	struct stat status;
	bool may_block;

	result = mode < 0 ? mode : kloom__syscall(SYS_fstat, fd, &status);
	if (result)
		return result;
	file.is_pipe = S_ISFIFO(status.st_mode);
	/* Storage is always ready. While it takes its time, the executor is handed off. */
	may_block = size && !(mode & O_NONBLOCK) && !S_ISREG(status.st_mode) &&
		    !S_ISBLK(status.st_mode) && !S_ISDIR(status.st_mode);
	file.flags = may_block ? RWF_NOWAIT : 0;

	for (bool waited = false;; waited = true) {
		result = may_block ? attempt_blocking(&file) : call(&file.io);
		if (result != -EAGAIN && result != -EINTR)
			return result;
		/* Some files poll as ready for a call that they still refuse. */
		if (waited && kloom_now() >= deadline)
			return -ETIME;
		result = kloom__io_await(&file.io);
		if (result)
			return result;
	}
}
