// SPDX-License-Identifier: GPL-2.0-only
/* The file workloads on kloom. With "--plain" as the first argument, tasks use libc's calls. */
#include <errno.h>

#include <kloom.h>

#include "data.h"
#include "kind.h"
#include "load/files.h"

static ssize_t read_at(int fd, void *bytes, size_t count, off_t offset)
{
	return kloom_pread(fd, bytes, count, offset, KLOOM_NEVER);
}

static ssize_t write_record(int fd, const void *bytes, size_t count)
{
	return kloom_write(fd, bytes, count, KLOOM_NEVER);
}

static int sync_data(int fd)
{
	return kloom_fdatasync(fd, KLOOM_NEVER);
}

static void give_up_read(void)
{
	const struct data data = open_data(0);
	int64_t start = now();
	ssize_t result = kloom_pread(data.fd, data.buffers, BLOCK, 0, start + PATIENCE);

	report("lap", now() - start);
	REQUIRE(result >= 0 || result == -ETIME);
	finish();
}

static const struct workload workloads[] = {
	FILE_WORKLOADS,
	{ "file-deadline-read", give_up_read },
	{ 0 },
};

static void *first_task(void *workload)
{
	((const struct workload *)workload)->run();
	return NULL;
}

int main(int argc, char **argv)
{
	int error;

	if (!take_option(&argc, argv, "--plain"))
		file_calls = (struct file_calls){ read_at, write_record, sync_data };
	error = kloom_run(NULL, first_task, (void *)choose_workload(argc, argv, workloads), NULL);
	fprintf(stderr, "%s: %s\n", argv[0], kloom_strerror(error));
	return 1;
}
