/* SPDX-License-Identifier: MIT */
/* For the calls that read a file into a buffer of the library's choosing, if it has O_DIRECT. */
#ifndef KLOOM_DIRECT_H
#define KLOOM_DIRECT_H

#include <stdbool.h>
#include <sys/types.h>

/* A multiple of the size of any device's blocks. */
#define KLOOM__BLOCK_SIZE ((size_t)64 * 1024)

bool kloom__is_direct(int fd);

/* Memory that suits a transfer of any file, for free(). NULL if there is none. */
char *kloom__alloc_block(void);

/*
 * Reads the aligned block that holds @offset into @block. Gives how many bytes it has from that
 * offset on, at *@bytes.
 */
ssize_t kloom__read_block(int fd, char *block, off_t offset, const char **bytes);

/* As read(2), for a buffer, size or position that is not aligned. */
ssize_t kloom__read_unaligned(int fd, void *buffer, size_t size);

#endif /* KLOOM_DIRECT_H */
