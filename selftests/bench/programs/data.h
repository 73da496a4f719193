/* SPDX-License-Identifier: GPL-2.0-only */
/* The files of the file workloads. They are in the current directory, which ../disk.py prepares. */
#ifndef BENCH_DATA_H
#define BENCH_DATA_H

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "meter.h"

#define BLOCK 4096L
#define RECORD 128
#define PATIENCE (10 * MILLISECOND)

struct data {
	int fd;
	long blocks, stride;
	char (*buffers)[BLOCK]; /* one for each of SIZE readers */
};

/* The stride is a prime, so no block is read twice until all have been. */
static inline struct data open_data(int flags)
{
	struct data data = { .stride = 7919 };

	data.fd = MUST(open("data", O_RDWR | flags));
	data.blocks = MUST(lseek(data.fd, 0, SEEK_END)) / BLOCK;
	data.buffers = aligned_alloc(BLOCK, size * BLOCK);
	REQUIRE(data.buffers && !posix_fadvise(data.fd, 0, 0, POSIX_FADV_RANDOM));
	memset(data.buffers, 1, size * BLOCK);
	report_busy();
	return data;
}

/* Reads go through the first MiB in order, again and again, so they find it in the cache. */
static inline struct data open_cached_data(void)
{
	struct data data = open_data(0);

	data.blocks = 256;
	data.stride = 1;
	return data;
}

static inline off_t place_of(const struct data *data, long turn)
{
	return turn * data->stride % data->blocks * BLOCK;
}

/* Gives a descriptor for each of SIZE writers. They share one new file, or have one each. */
static inline int *open_logs(long count)
{
	int *fds = calloc(size, sizeof(*fds));
	char name[32];

	REQUIRE(fds);
	for (long i = 0; i < size; i++) {
		snprintf(name, sizeof(name), "log-%ld", i);
		fds[i] = i < count ? MUST(open(name, O_WRONLY | O_CREAT | O_APPEND, 0600)) : fds[0];
	}
	MUST(syncfs(fds[0]));
	return fds;
}

#endif
