// SPDX-License-Identifier: GPL-2.0-only
/* The entry points for I/O, which pass each I/O to sync.c or transfer.c according to its kind. */
#include <linux/file.h>

#include "storage/storage.h"
#include "storage/sync.h"
#include "storage/transfer.h"

static bool is_served(struct file *file, const struct kloom_storage_call *call)
{
	return kloom_is_sync(call->operation) ? kloom_sync_is_served(file) :
						kloom_file_transfer_is_served(file, call);
}

/* The system call probe asks this, so it must not sleep. */
bool kloom_storage_would_wait(struct file *file, const struct kloom_storage_call *call)
{
	return is_served(file, call) &&
	       (kloom_is_sync(call->operation) || kloom_file_transfer_would_wait(file, call));
}

long kloom_storage_begin(struct kloom_io **begun, struct file *file,
			 const struct kloom_storage_call *call, const struct kloom_waker *waker)
{
	struct kloom_io *io =
		is_served(file, call) ? kloom_io_new(file, call->operation, waker) : NULL;
	long result;

	if (unlikely(!io)) {
		fput(file);
		return -ENOTBLK;
	}
	result = kloom_is_sync(call->operation) ? kloom_sync_begin(io) :
						  kloom_file_transfer_begin(io, call);
	if (result != KLOOM_IN_FLIGHT) {
		kloom_io_end(io);
		return result;
	}
	kloom_io_register(io);
	*begun = io;
	return result;
}

long kloom_storage_resume(struct kloom_io *io)
{
	long result;

	if (kloom_io_is_in_flight(io))
		return KLOOM_IN_FLIGHT;
	result = kloom_is_sync(io->operation) ? io->result : kloom_file_transfer_resume(io);
	io->is_concluded = result != KLOOM_IN_FLIGHT;
	return result;
}

long kloom_storage_block(struct kloom_io *io)
{
	long result;

	do
		result = kloom_io_sleep(io) ?: kloom_storage_resume(io);
	while (result == KLOOM_IN_FLIGHT);
	return result;
}
