/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A disk that answers only when the case lets it. The disk is a loop device over a FUSE file, which
 * needs no driver that the debug kernel lacks. If KLOOM_TEST_DISK names a folder, the disk is a
 * file in that folder instead, on a file system over the device "gate" of disk.sh.
 */
#ifndef SELFTESTS_DISK_H
#define SELFTESTS_DISK_H

#include <linux/fuse.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include "lib/loop.h"

#define BLOCK 4096
#define BLOCKS 512
#define LARGEST_TRANSFER (32 * BLOCK)

static struct {
	atomic_bool is_held, fails;
	atomic_int syncs; /* how many have reached the disk */
	char path[256];
	char bytes[BLOCKS * BLOCK];
} * disk;

static inline const char *disk_folder(void)
{
	return getenv("KLOOM_TEST_DISK");
}

/* From now on the disk's requests wait, until disk_release(). */
static inline void disk_hold(void)
{
	disk->is_held = true;
	if (disk_folder())
		CHECK_OK(system("dmsetup suspend --nolockfs --noflush --noudevsync gate"));
}

static inline void disk_release(void)
{
	disk->is_held = false;
	if (disk_folder())
		CHECK_OK(system("dmsetup resume --nolockfs --noflush --noudevsync gate"));
}

/*
 * This and disk_mend() take effect at the next disk_release(). @table names the environment
 * variable that has the new table for the device mapper, if that is in use.
 */
static inline void disk_fail(const char *table)
{
	disk->fails = true;
	if (disk_folder())
		CHECK_OK(system(FORMAT("dmsetup reload gate --table \"$%s\"", table)));
}

static inline void disk_mend(void)
{
	disk_fail("KLOOM_TEST_SOUND");
	disk->fails = false;
}

static inline void fuse_reply(int fuse, const struct fuse_in_header *request, int error,
			      const void *body, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + (error ? 0 : size), error,
					  request->unique };
	const struct iovec parts[] = { { &header, sizeof(header) }, { (void *)body, size } };

	CHECK_SYS(writev(fuse, parts, error ? 1 : 2));
}

static inline void fuse_move(int fuse, const struct fuse_in_header *request)
{
	/* A read has the same first fields as a write. */
	const struct fuse_write_in *range = (const void *)(request + 1);
	const struct fuse_write_out written = { .size = range->size };

	disk->syncs += request->opcode == FUSE_FSYNC;
	while (disk->is_held)
		usleep(1000);
	if (disk->fails || request->opcode == FUSE_FSYNC) {
		fuse_reply(fuse, request, disk->fails ? -EIO : 0, NULL, 0);
	} else if (request->opcode == FUSE_READ) {
		fuse_reply(fuse, request, 0, disk->bytes + range->offset, range->size);
	} else {
		memcpy(disk->bytes + range->offset, range + 1, range->size);
		fuse_reply(fuse, request, 0, &written, sizeof(written));
	}
}

/* The root of the file system is its only file. This returns once nothing has the file open. */
static inline void fuse_serve(int fuse)
{
	static const struct fuse_init_out settings = {
		.major = 7, .minor = 31, .flags = FUSE_BIG_WRITES, .max_write = LARGEST_TRANSFER
	};
	static const struct fuse_attr_out status = {
		.attr_valid = 3600,
		.attr = { .ino = 1, .size = BLOCKS * BLOCK, .mode = S_IFREG | 0600, .nlink = 1 }
	};
	static const struct fuse_open_out opened = { .open_flags = FOPEN_DIRECT_IO };
	static uint64_t buffer[2 * LARGEST_TRANSFER / sizeof(uint64_t)];
	const struct fuse_in_header *request = (const void *)buffer;

	while (read(fuse, buffer, sizeof(buffer)) > 0) {
		switch (request->opcode) {
		case FUSE_INIT:
			fuse_reply(fuse, request, 0, &settings, sizeof(settings));
			break;
		case FUSE_GETATTR:
			fuse_reply(fuse, request, 0, &status, sizeof(status));
			break;
		case FUSE_OPEN:
			fuse_reply(fuse, request, 0, &opened, sizeof(opened));
			break;
		case FUSE_READ:
		case FUSE_WRITE:
		case FUSE_FSYNC:
			fuse_move(fuse, request);
			break;
		case FUSE_RELEASE:
			return;
		case FUSE_INTERRUPT:
			break;
		default:
			fuse_reply(fuse, request, -ENOSYS, NULL, 0);
		}
	}
}

/* The server outlives the case, whose end may have to write to the disk. */
static inline int open_fuse_file(void)
{
	int fuse = CHECK_SYS(open("/dev/fuse", O_RDWR)), file;
	char path[] = "/tmp/disk-XXXXXX";
	struct stat status;

	close(CHECK_SYS(mkstemp(path)));
	CHECK_SYS(mount("disk", path, "fuse", 0,
			FORMAT("fd=%d,rootmode=100000,user_id=0,group_id=0", fuse)));
	if (!CHECK_SYS(fork())) {
		CHECK_SYS(setsid());
		fuse_serve(fuse);
		_exit(0);
	}
	close(fuse);
	file = CHECK_SYS(open(path, O_RDWR));
	/* Only now does the kernel learn the size. */
	CHECK_SYS(fstat(file, &status));
	CHECK_SYS(umount2(path, MNT_DETACH));
	CHECK_SYS(unlink(path));
	return file;
}

static inline void make_loop_device(void)
{
	int file;

	CHECK_SYS(system("modprobe -q fuse 2>/dev/null"));
	file = open_fuse_file();
	attach_loop_device(disk->path, file, BLOCK, 0);
	close(file);
}

/* Each word of the disk begins as its own offset. */
static inline void fill_from(void *buffer, off_t offset, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		((uint64_t *)buffer)[i] = offset + i * sizeof(uint64_t);
}

static inline void check_from(const void *buffer, off_t offset, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		CHECK_EQ(((const uint64_t *)buffer)[i], offset + i * sizeof(uint64_t));
}

/* With no read-ahead, so that a case knows what is cached. */
static inline int disk_open(int flags)
{
	int fd = CHECK_SYS(open(disk->path, O_RDWR | flags));

	CHECK_OK(posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM));
	return fd;
}

static inline void drop_cache(int fd)
{
	CHECK_OK(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
}

/* A case that fails must not leave the disk held: its own threads may not be able to end until then. */
static inline void release_disk_at_end(void)
{
	sigset_t ending;

	if (CHECK_SYS(fork()))
		return;
	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	CHECK_SYS(sigprocmask(SIG_BLOCK, &ending, NULL));
	CHECK_SYS(setsid());
	CHECK_SYS(prctl(PR_SET_PDEATHSIG, SIGTERM));
	sigwaitinfo(&ending, NULL);
	if (disk->is_held)
		disk_release();
	_exit(0);
}

/*
 * Call this before the runtime begins. Afterwards none of the disk's bytes are cached, but all of
 * its metadata is.
 */
static inline void disk_make(void)
{
	int fd;

	disk = shared_memory(sizeof(*disk));
	fill_from(disk->bytes, 0, sizeof(disk->bytes));
	release_disk_at_end();
	if (!disk_folder()) {
		make_loop_device();
		return;
	}
	snprintf(disk->path, sizeof(disk->path), "%s/%d", disk_folder(), getpid());
	fd = CHECK_SYS(open(disk->path, O_RDWR | O_CREAT, 0600));
	CHECK_EQ(write(fd, disk->bytes, sizeof(disk->bytes)), sizeof(disk->bytes));
	CHECK_SYS(syncfs(fd));
	drop_cache(fd);
	close(fd);
}

static inline bool disk_has(long file_system)
{
	struct statfs status;

	CHECK_SYS(statfs(disk->path, &status));
	return status.f_type == file_system;
}

#endif
