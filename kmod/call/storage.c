// SPDX-License-Identifier: GPL-2.0-only
/*
 * Serves reads, direct writes and syncs of files on storage. As in Linux, a signal does not end
 * such a wait, and nor does a cancel.
 */
#include "call/kinds.h"
#include "storage/storage.h"

/*
 * Fills in *asked. Returns false if the call is not a read, write or sync, or has a negative
 * offset, which Linux will refuse.
 */
static __always_inline bool describe(const struct kloom_call *call,
				     struct kloom_storage_call *asked)
{
	int nr = call->nr;

	*asked = (struct kloom_storage_call){
		.operation = KLOOM_STORAGE_READ,
		.is_vector = nr == __NR_readv || nr == __NR_writev || nr == __NR_preadv ||
			     nr == __NR_pwritev,
		.buffer = kloom_call_pointer(call, 1),
		.size = call->args[2],
		.offset = KLOOM_STORAGE_POSITION,
	};
	switch (nr) {
	case __NR_fsync:
	case __NR_fdatasync:
		asked->operation = nr == __NR_fsync ? KLOOM_STORAGE_SYNC : KLOOM_STORAGE_SYNC_DATA;
		return true;
	case __NR_write:
	case __NR_writev:
		asked->operation = KLOOM_STORAGE_WRITE;
		fallthrough;
	case __NR_read:
	case __NR_readv:
		return true;
	case __NR_pwrite64:
	case __NR_pwritev:
		asked->operation = KLOOM_STORAGE_WRITE;
		fallthrough;
	case __NR_pread64:
	case __NR_preadv:
		asked->offset = call->args[3];
		return asked->offset >= 0;
	}
	return false;
}

bool kloom_file_call_would_wait(const struct kloom_call *call, struct file *file)
{
	struct kloom_storage_call asked;

	return describe(call, &asked) && kloom_storage_would_wait(file, &asked);
}

static bool would_wait(const struct kloom_call *call)
{
	struct fd fd = fdget(call->args[0]);
	bool waits = fd_file(fd) && kloom_file_call_would_wait(call, fd_file(fd));

	fdput(fd);
	return waits;
}

static long as_verdict(long result)
{
	return result == KLOOM_IN_FLIGHT ? KLOOM_MUST_WAIT : result;
}

static long begin(struct kloom_waiting *waiting)
{
	struct kloom_storage_call asked;
	struct file *file = describe(&waiting->call, &asked) ? fget(waiting->call.args[0]) : NULL;
	long result;

	waiting->io = NULL;
	if (!file)
		return KLOOM_REAL;
	result = kloom_storage_begin(&waiting->io, file, &asked, &waiting->waker);
	return result == -ENOTBLK ? KLOOM_REAL : as_verdict(result);
}

static long resume(struct kloom_waiting *waiting)
{
	return as_verdict(kloom_storage_resume(waiting->io));
}

static long block(struct kloom_waiting *waiting)
{
	return kloom_storage_block(waiting->io);
}

static long give_up(struct kloom_waiting *waiting, int error)
{
	return block(waiting);
}

static void end(struct kloom_waiting *waiting)
{
	if (waiting->io)
		kloom_io_end(waiting->io);
}

const struct kloom_waiting_ops kloom_storage_waits = {
	.would_wait = would_wait,
	.begin = begin,
	.resume = resume,
	.give_up = give_up,
	.block = block,
	.end = end,
	.cannot_fail = true,
};
