// SPDX-License-Identifier: MIT
/* Reading any range of a file that takes only aligned transfers. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "direct.h"
#include "kloom.h"
#include "userlib/base/arch.h"

bool kloom__is_direct(int fd)
{
	long mode = kloom__syscall(SYS_fcntl, fd, F_GETFL);

	return mode >= 0 && mode & O_DIRECT;
}

char *kloom__alloc_block(void)
{
	int saved_errno = errno;
	char *block = aligned_alloc(getpagesize(), KLOOM__BLOCK_SIZE);

	errno = saved_errno;
	return block;
}

ssize_t kloom__read_block(int fd, char *block, off_t offset, const char **bytes)
{
	ssize_t skipped = offset % KLOOM__BLOCK_SIZE;
	ssize_t count = kloom_pread(fd, block, KLOOM__BLOCK_SIZE, offset - skipped, KLOOM_NEVER);

	*bytes = block + skipped;
	return count < 0 ? count : MAX(count - skipped, 0);
}

ssize_t kloom__read_unaligned(int fd, void *buffer, size_t size)
{
	off_t position = kloom__syscall(SYS_lseek, fd, 0, SEEK_CUR);
	const char *bytes;
	ssize_t count;
	char *block;

	if (position < 0)
		return position;
	block = kloom__alloc_block();
	if (!block)
		return -ENOMEM;
	count = kloom__read_block(fd, block, position, &bytes);
	if (count > 0) {
		count = MIN((size_t)count, size);
		memcpy(buffer, bytes, count);
		kloom__syscall(SYS_lseek, fd, position + count, SEEK_SET);
	}
	free(block);
	return count;
}
