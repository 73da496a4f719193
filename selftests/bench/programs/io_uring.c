// SPDX-License-Identifier: GPL-2.0-only
/* Echo as a bare io_uring loop: registered files, batches, and no completion for a good send. */
#include <liburing.h>
#include <stdlib.h>

#include "meter.h"

#define SEND_FAILED UINT64_MAX

static struct io_uring ring;
static char (*messages)[MESSAGE_SIZE];

static struct io_uring_sqe *next_entry(void)
{
	if (!io_uring_sq_space_left(&ring))
		MUST(io_uring_submit(&ring));
	return io_uring_get_sqe(&ring);
}

static void queue_send(long end)
{
	struct io_uring_sqe *entry = next_entry();

	io_uring_prep_send(entry, end, messages[end], MESSAGE_SIZE, MSG_WAITALL);
	entry->flags = IOSQE_FIXED_FILE | IOSQE_CQE_SKIP_SUCCESS;
	entry->user_data = SEND_FAILED;
}

static void queue_receive(long end)
{
	struct io_uring_sqe *entry = next_entry();

	io_uring_prep_recv(entry, end, messages[end], MESSAGE_SIZE, 0);
	entry->flags = IOSQE_FIXED_FILE;
	entry->ioprio = IORING_RECVSEND_POLL_FIRST;
	entry->user_data = end;
}

static void echo(void)
{
	int *fds = connect_pairs();

	messages = calloc(2 * size, MESSAGE_SIZE);
	REQUIRE(messages);
	MUST(io_uring_queue_init(16384, &ring,
				 IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN));
	MUST(io_uring_register_files(&ring, fds, 2 * size));
	free(fds);
	for (long end = 0; end < 2 * size; end++) {
		if (end % 2 == 0)
			queue_send(end);
		queue_receive(end);
	}
	for (meter_start();;) {
		struct io_uring_cqe *done;
		unsigned int head, count = 0;

		MUST(io_uring_submit_and_wait(&ring, 1));
		io_uring_for_each_cqe(&ring, head, done)
		{
			REQUIRE(done->user_data != SEND_FAILED && done->res == MESSAGE_SIZE);
			if (done->user_data % 2 == 0)
				meter_tick();
			queue_send(done->user_data);
			queue_receive(done->user_data);
			count++;
		}
		io_uring_cq_advance(&ring, count);
	}
}

static const struct workload workloads[] = { { "echo", echo }, { 0 } };

int main(int argc, char **argv)
{
	choose_workload(argc, argv, workloads)->run();
	return 1;
}
