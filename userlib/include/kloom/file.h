/* SPDX-License-Identifier: MIT */
/* Files and block devices, by offset. A task that waits for the disk does not occupy a thread. */
#ifndef KLOOM_FILE_API_H
#define KLOOM_FILE_API_H

#include "../kloom.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Waits. Gives less than size only at the end of the file, or if an error follows. */
KLOOM_WAIT_API ssize_t kloom_pread(int fd, void *buffer, size_t size, off_t offset,
				   int64_t deadline);

/* Waits. Once the write has begun, only an error stops it short. */
KLOOM_WAIT_API ssize_t kloom_pwrite(int fd, const void *buffer, size_t size, off_t offset,
				    int64_t deadline);

/* Wait. After -ETIME or -ECANCELED the sync goes on. If it fails, the next sync gives the error. */
KLOOM_WAIT_API int kloom_fsync(int fd, int64_t deadline);
KLOOM_WAIT_API int kloom_fdatasync(int fd, int64_t deadline);

#ifdef __cplusplus
}
#endif

#endif /* KLOOM_FILE_API_H */
