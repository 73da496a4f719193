// SPDX-License-Identifier: MIT
/* Reading by count and by line. */
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "direct.h"
#include "io.h"

int kloom_reader_init(struct kloom_reader *reader, int fd, void *buffer, size_t capacity)
{
	if (!reader || !buffer || !capacity || capacity > SSIZE_MAX)
		return -EINVAL;
	*reader = (struct kloom_reader){ .buffer = buffer, .capacity = capacity, .fd = fd };
	return 0;
}

size_t kloom_reader_buffered(const struct kloom_reader *reader)
{
	return reader->end - reader->start;
}

/* Lines and counts end anywhere, so a reader cannot keep to the alignment that O_DIRECT needs. */
static ssize_t read_some(const struct kloom_reader *reader, void *buf, size_t size,
			 int64_t deadline)
{
	ssize_t count = kloom_read(reader->fd, buf, size, deadline);

	if (count == -EINVAL && reader->capacity && kloom__is_direct(reader->fd))
		return kloom__read_unaligned(reader->fd, buf, size);
	return count;
}

/* What one call has read so far. */
struct progress {
	unsigned int steps;
	size_t moved;
};

/* Reads once, and gives how many bytes that added. */
static ssize_t fill(struct kloom_reader *reader, struct progress *progress, int64_t deadline)
{
	size_t kept = kloom_reader_buffered(reader);
	ssize_t count;

	if (kept == reader->capacity)
		return -EMSGSIZE;
	if (progress->moved && kloom__overdue(&progress->steps, progress->moved, deadline))
		return -ETIME;
	if (reader->start)
		memmove(reader->buffer, reader->buffer + reader->start, kept);
	reader->start = 0;
	count = read_some(reader, reader->buffer + kept, reader->capacity - kept, deadline);
	reader->end = kept + MAX(count, 0);
	progress->moved += MAX(count, 0);
	return count;
}

ssize_t kloom_reader_peek(struct kloom_reader *reader, const char **bytes, size_t size,
			  int64_t deadline)
{
	int error = reader && bytes ? kloom__task_may_wait(kloom__current()) : -EINVAL;
	struct progress progress = { 0 };

	if (error)
		return error;
	if (size > reader->capacity)
		return -EMSGSIZE;
	for (ssize_t count = 1; count && kloom_reader_buffered(reader) < size;) {
		count = fill(reader, &progress, deadline);
		if (count < 0)
			return count;
	}
	*bytes = reader->buffer + reader->start;
	return kloom_reader_buffered(reader);
}

ssize_t kloom_reader_read(struct kloom_reader *reader, void *buf, size_t size, int64_t deadline)
{
	const char *bytes;
	ssize_t count;

	if (!reader || (size && !buf))
		return -EINVAL;
	if (!size)
		return kloom__task_may_wait(kloom__current());
	if (!kloom_reader_buffered(reader) && size >= reader->capacity)
		return read_some(reader, buf, size, deadline);
	count = kloom_reader_peek(reader, &bytes, 1, deadline);
	if (count <= 0)
		return count;
	size = MIN(size, (size_t)count);
	memcpy(buf, bytes, size);
	reader->start += size;
	return size;
}

int kloom_reader_exact(struct kloom_reader *reader, void *buf, size_t size, size_t *done,
		       int64_t deadline)
{
	unsigned int steps = 0;
	size_t total = 0;
	ssize_t count;

	do {
		count = kloom_reader_read(reader, (char *)buf + total, size - total, deadline);
		total += MAX(count, 0);
		if (count > 0 && total < size && kloom__overdue(&steps, total, deadline))
			count = -ETIME;
	} while (count > 0 && total < size);
	if (done)
		*done = total;
	if (count < 0)
		return count;
	return total < size ? -ENODATA : 0;
}

int kloom_read_exact(int fd, void *buf, size_t size, size_t *done, int64_t deadline)
{
	struct kloom_reader unbuffered = { .fd = fd };

	return kloom_reader_exact(&unbuffered, buf, size, done, deadline);
}

ssize_t kloom_reader_line(struct kloom_reader *reader, char **line, int64_t deadline)
{
	int error = reader && line ? kloom__task_may_wait(kloom__current()) : -EINVAL;
	struct progress progress = { 0 };
	size_t length = 0;

	if (error)
		return error;
	for (ssize_t count = kloom_reader_buffered(reader);;) {
		const char *fresh = reader->buffer + reader->start + length;
		const char *newline = memchr(fresh, '\n', count);

		length += newline ? newline + 1 - fresh : count;
		if (newline)
			break;
		count = fill(reader, &progress, deadline);
		if (count < 0)
			return count;
		if (!count)
			break;
	}
	*line = reader->buffer + reader->start;
	reader->start += length;
	return length;
}
