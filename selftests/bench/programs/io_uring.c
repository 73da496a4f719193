// SPDX-License-Identifier: GPL-2.0-only
/*
 * Bare io_uring loops that submit in batches. Echo has registered files, and no completion for a good
 * send. The file workloads are those of load/files.c and files.c.
 */
#include <liburing.h>
#include <stdlib.h>

#include "data.h"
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

static struct data data;
static int *logs;

static void queue_read(long reader, long turn)
{
	struct io_uring_sqe *entry = next_entry();

	io_uring_prep_read(entry, data.fd, data.buffers[reader], BLOCK, place_of(&data, turn));
	entry->user_data = reader;
}

static void queue_append_and_sync(long writer, long turn)
{
	static const char record[RECORD];
	struct io_uring_sqe *entry = next_entry();

	(void)turn;
	io_uring_prep_write(entry, logs[writer], record, RECORD, -1);
	entry->flags = IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS;
	entry = next_entry();
	io_uring_prep_fsync(entry, logs[writer], IORING_FSYNC_DATASYNC);
	entry->user_data = writer;
}

/* Keeps SIZE requests in flight until @total have completed. Each must give @result. */
static void take_turns(void (*queue)(long who, long turn), long total, int result)
{
	int64_t start = now();
	long turn = 0;

	for (; turn < size && turn < total; turn++)
		queue(turn, turn);
	for (long left = total; left;) {
		struct io_uring_cqe *done;
		unsigned int head, count = 0;

		MUST(io_uring_submit_and_wait(&ring, 1));
		io_uring_for_each_cqe(&ring, head, done)
		{
			REQUIRE(done->res == result);
			if (turn < total)
				queue(done->user_data, turn++);
			count++;
		}
		io_uring_cq_advance(&ring, count);
		left -= count;
	}
	report("lap", now() - start);
	report_busy();
	finish();
}

static void read_cold(void)
{
	data = open_data(0);
	take_turns(queue_read, operations, BLOCK);
}

static void read_direct(void)
{
	data = open_data(O_DIRECT);
	take_turns(queue_read, operations, BLOCK);
}

static void read_cached(void)
{
	data = open_cached_data();
	take_turns(queue_read, operations, BLOCK);
}

static void append_to_one_file(void)
{
	logs = open_logs(1);
	take_turns(queue_append_and_sync, size * operations, 0);
}

static void append_to_own_files(void)
{
	logs = open_logs(size);
	take_turns(queue_append_and_sync, size * operations, 0);
}

/* The loop itself is the ticker: it waits for a completion only until the next tick is due. */
static void ticker_beside_readers(void)
{
	int64_t due, end;
	long turn = 0;

	data = open_data(0);
	for (; turn < size; turn++)
		queue_read(turn, turn);
	due = now() + MILLISECOND;
	for (end = due + operations * MILLISECOND; due < end;) {
		struct __kernel_timespec rest = { .tv_nsec = due - now() };
		struct io_uring_cqe *done = NULL;

		if (rest.tv_nsec <= 0) {
			report("late", -rest.tv_nsec);
			due = now() + MILLISECOND;
		} else if (!io_uring_peek_cqe(&ring, &done)) {
			REQUIRE(done->res == BLOCK);
			queue_read(done->user_data, turn++);
			io_uring_cqe_seen(&ring, done);
		} else {
			io_uring_submit_and_wait_timeout(&ring, &done, 1, &rest, NULL);
		}
	}
	report("work", turn - size);
	finish();
}

/* Links a time-out to @entry, and times the wait for the completion of @entry itself. */
static void give_up(struct io_uring_sqe *entry)
{
	struct __kernel_timespec patience = { .tv_nsec = PATIENCE };
	struct io_uring_cqe *done;
	int64_t start = now();

	entry->flags = IOSQE_IO_LINK;
	entry->user_data = true;
	entry = next_entry();
	io_uring_prep_link_timeout(entry, &patience, 0);
	entry->user_data = false;
	MUST(io_uring_submit(&ring));
	while (!MUST(io_uring_wait_cqe(&ring, &done)) && !done->user_data)
		io_uring_cqe_seen(&ring, done);
	report("lap", now() - start);
	finish();
}

static void give_up_read(void)
{
	struct io_uring_sqe *entry = next_entry();

	data = open_data(0);
	io_uring_prep_read(entry, data.fd, data.buffers, BLOCK, 0);
	give_up(entry);
}

static const struct workload workloads[] = {
	{ "echo", echo },
	{ "file-cold", read_cold },
	{ "file-direct", read_direct },
	{ "file-cached", read_cached },
	{ "file-slow", ticker_beside_readers },
	{ "file-append-one", append_to_one_file },
	{ "file-append-own", append_to_own_files },
	{ "file-deadline-read", give_up_read },
	{ 0 },
};

int main(int argc, char **argv)
{
	MUST(io_uring_queue_init(16384, &ring,
				 IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN));
	choose_workload(argc, argv, workloads)->run();
	return 1;
}
