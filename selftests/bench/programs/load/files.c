// SPDX-License-Identifier: GPL-2.0-only
/*
 * SIZE tasks share out OPERATIONS reads, or each task makes that many appends. The whole run is
 * reported as one "lap". A run of reads also reports "busy" at its start and its end.
 */
#include "../data.h"
#include "files.h"
#include "load.h"

struct file_calls file_calls = { pread, write, fdatasync };

static struct data data;
static int *logs;
static atomic_long turns, finished;

static void *leave(void)
{
	if (++finished == size) {
		report("lap", now() - load_start);
		report_busy();
		finish();
	}
	return NULL;
}

static void read_block(intptr_t reader, long turn)
{
	off_t place = place_of(&data, turn);

	REQUIRE(file_calls.read_at(data.fd, data.buffers[reader], BLOCK, place) == BLOCK);
}

static void *read_share(void *index)
{
	task_sleep_until(load_start);
	for (long turn; (turn = turns++) < operations;)
		read_block((intptr_t)index, turn);
	return leave();
}

void read_cold(void)
{
	data = open_data(0);
	load_launch(read_share, LOAD_LEAD);
}

void read_direct(void)
{
	data = open_data(O_DIRECT);
	load_launch(read_share, LOAD_LEAD);
}

void read_cached(void)
{
	data = open_cached_data();
	load_launch(read_share, LOAD_LEAD);
}

static void *read_throughout(void *index)
{
	task_sleep_until(load_start);
	for (load_begun++; load_goes_on(); load_work++)
		read_block((intptr_t)index, turns++);
	return NULL;
}

/* This workload is a load in the sense of load.h, so OPERATIONS is its length in milliseconds. */
void ticker_beside_readers(void)
{
	data = open_data(0);
	load_launch(read_throughout, LOAD_LEAD);
	load_watch(load_sleep_1ms, 0);
}

static void *append_and_sync(void *index)
{
	static const char record[RECORD];
	int fd = logs[(intptr_t)index];

	task_sleep_until(load_start);
	for (long i = 0; i < operations; i++) {
		REQUIRE(file_calls.write(fd, record, RECORD) == RECORD);
		MUST(file_calls.sync(fd));
	}
	return leave();
}

void append_to_one_file(void)
{
	logs = open_logs(1);
	load_launch(append_and_sync, LOAD_LEAD);
}

void append_to_own_files(void)
{
	logs = open_logs(size);
	load_launch(append_and_sync, LOAD_LEAD);
}
