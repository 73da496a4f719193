/* SPDX-License-Identifier: MIT */
/* Reading a file that has O_DIRECT, for the calls whose buffer or range may not be aligned. */
#ifndef KLOOM_DIRECT_H
#define KLOOM_DIRECT_H

#include <stdbool.h>
#include <sys/types.h>

/* A multiple of the size of any device's blocks. */
#define KLOOM__BLOCK_SIZE ((size_t)64 * 1024)

bool kloom__is_direct(int fd);

/*
 * A block that is aligned well enough for any file. Release it with free(). NULL for want of
 * memory.
 */
char *kloom__alloc_block(void);

/*
 * Reads the aligned block that contains @offset into @block. Points *@bytes at the byte at @offset,
 * and gives how many bytes were read from there on.
 */
ssize_t kloom__read_block(int fd, char *block, off_t offset, const char **bytes);

/* As read(2), for a buffer, size or position that is not aligned. */
ssize_t kloom__read_unaligned(int fd, void *buffer, size_t size);

#endif /* KLOOM_DIRECT_H */
