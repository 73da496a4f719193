/* SPDX-License-Identifier: MIT */
/* Arithmetic on the caller's vector of buffers, which is never changed or copied. */
#ifndef KLOOM_PARTS_H
#define KLOOM_PARTS_H

#include <errno.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/uio.h>

/* The size of all the parts, or the error that readv(2) has for them. */
static inline ssize_t kloom__parts_size(const struct iovec *parts, size_t count)
{
	ssize_t total = 0;

	if (count > IOV_MAX)
		return -EINVAL;
	if (count && !parts)
		return -EFAULT;
	for (size_t i = 0; i < count; i++)
		if (__builtin_add_overflow(total, parts[i].iov_len, &total))
			return -EINVAL;
	return total;
}

/*
 * A range of a vector's bytes: either some whole parts, or a piece of one part. In the second case
 * parts points to piece, in this same struct.
 */
struct kloom__slice {
	struct iovec *parts;
	size_t count;
	size_t size;
	struct iovec piece;
};

/*
 * Takes at least one byte and at most @limit, from @offset on. The vector must have a byte at
 * @offset.
 */
static inline void kloom__slice(struct kloom__slice *slice, const struct iovec *parts, size_t count,
				size_t offset, size_t limit)
{
	for (; offset >= parts->iov_len; parts++, count--)
		offset -= parts->iov_len;
	*slice = (struct kloom__slice){ .parts = (struct iovec *)parts };
	while (!offset && slice->count < count &&
	       parts[slice->count].iov_len <= limit - slice->size)
		slice->size += parts[slice->count++].iov_len;
	if (slice->count)
		return;
	slice->size = MIN(parts->iov_len - offset, limit);
	slice->piece = (struct iovec){ (char *)parts->iov_base + offset, slice->size };
	slice->parts = &slice->piece;
	slice->count = 1;
}

#endif /* KLOOM_PARTS_H */
