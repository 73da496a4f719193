// SPDX-License-Identifier: GPL-2.0-only
/* A request, by its kind. */
#include <linux/file.h>

#include "storage/storage.h"
#include "storage/sync.h"
#include "storage/transfer.h"

static bool is_served(struct file *file, const struct kloom_storage_call *call)
{
	return kloom_is_sync(call->operation) ? kloom_sync_is_served(file) :
						kloom_file_transfer_is_served(file, call);
}

/* For the probe, so it does not sleep. */
bool kloom_storage_would_wait(struct file *file, const struct kloom_storage_call *call)
{
	return is_served(file, call) &&
	       (kloom_is_sync(call->operation) || kloom_file_transfer_would_wait(file, call));
}

long kloom_storage_begin(struct kloom_request **begun, struct file *file,
			 const struct kloom_storage_call *call, const struct kloom_waker *waker)
{
	struct kloom_request *request =
		is_served(file, call) ? kloom_request_new(file, call->operation, waker) : NULL;
	long result;

	if (unlikely(!request)) {
		fput(file);
		return -ENOTBLK;
	}
	result = kloom_is_sync(call->operation) ? kloom_sync_begin(request) :
						  kloom_file_transfer_begin(request, call);
	if (result != KLOOM_IN_FLIGHT) {
		kloom_request_end(request);
		return result;
	}
	kloom_request_hold(request);
	*begun = request;
	return result;
}

long kloom_storage_resume(struct kloom_request *request)
{
	long result;

	if (kloom_request_is_in_flight(request))
		return KLOOM_IN_FLIGHT;
	result = kloom_is_sync(request->operation) ? request->result : kloom_file_transfer_resume(request);
	request->is_concluded = result != KLOOM_IN_FLIGHT;
	return result;
}

long kloom_storage_block(struct kloom_request *request)
{
	long result;

	do
		result = kloom_request_sleep(request) ?: kloom_storage_resume(request);
	while (result == KLOOM_IN_FLIGHT);
	return result;
}
