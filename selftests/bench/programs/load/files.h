/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_FILES_H
#define BENCH_FILES_H

#include <sys/types.h>

struct file_calls {
	ssize_t (*read_at)(int fd, void *bytes, size_t count, off_t offset);
	ssize_t (*write)(int fd, const void *bytes, size_t count);
	int (*sync)(int fd);
};

/* These are libc's calls, unless the program puts others here. */
extern struct file_calls file_calls;

void read_cold(void);
void read_direct(void);
void read_cached(void);
void ticker_beside_readers(void);
void append_to_one_file(void);
void append_to_own_files(void);

/* clang-format off */
#define FILE_WORKLOADS \
	{ "file-cold", read_cold }, \
	{ "file-direct", read_direct }, \
	{ "file-cached", read_cached }, \
	{ "file-slow", ticker_beside_readers }, \
	{ "file-append-one", append_to_one_file }, \
	{ "file-append-own", append_to_own_files }
/* clang-format on */

#endif
