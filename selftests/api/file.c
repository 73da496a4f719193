// SPDX-License-Identifier: GPL-2.0-only
/* The calls on files that need no slow disk. device/storage.c has the waits. */
#include <sys/inotify.h>
#include <sys/mman.h>

#include "lib/system.h"

#define LOTS (3 << 20)

static char bytes[LOTS];

static int new_file(void)
{
	return CHECK_SYS(memfd_create("file", 0));
}

static int reopen(int fd, int flags)
{
	return CHECK_SYS(open(FORMAT("/proc/self/fd/%d", fd), flags));
}

TASK_TEST(transfers_go_by_offset_and_leave_the_position, STEPWISE)
{
	int fd = new_file();
	char text[8] = "";

	CHECK_EQ(kloom_pwrite(fd, "abcdef", 6, 2, 0), 6);
	CHECK_EQ(kloom_pread(fd, text, 7, 5, 0), 3);
	CHECK_STREQ(text, "def");
	CHECK_EQ(kloom_pread(fd, text, 7, 8, 0), 0);
	CHECK_EQ(kloom_pread(fd, text, 0, 0, 0), 0);
	CHECK_EQ(kloom_pwrite(fd, text, 0, 0, 0), 0);
	CHECK_EQ(lseek(fd, 0, SEEK_CUR), 0);
	CHECK_OK(kloom_fsync(fd, patience()));
	CHECK_OK(kloom_fdatasync(fd, patience()));
}

TASK_TEST(errors_are_those_of_the_system_calls, STEPWISE)
{
	int fd = new_file(), pipes[2];

	CHECK_SYS(ftruncate(fd, 100));
	CHECK_SYS(pipe(pipes));
	CHECK_EQ(kloom_pread(fd, bytes, 1, -1, 0), -EINVAL);
	CHECK_EQ(kloom_pread(fd, bytes, 2, INT64_MAX, 0), -EINVAL);
	CHECK_EQ(kloom_pwrite(fd, bytes, 1, -1, 0), -EINVAL);
	CHECK_EQ(kloom_pread(fd, as_ptr(8), 1, 0, 0), -EFAULT);
	CHECK_EQ(kloom_pread(reopen(fd, O_WRONLY), bytes, 1, 0, 0), -EBADF);
	CHECK_EQ(kloom_read(reopen(fd, O_WRONLY), bytes, 1, 0), -EBADF);
	CHECK_EQ(kloom_pread(reopen(fd, O_PATH), bytes, 1, 0, 0), -EBADF);
	CHECK_EQ(kloom_pwrite(reopen(fd, O_RDONLY), bytes, 1, 0, 0), -EBADF);
	CHECK_EQ(kloom_pread(pipes[0], bytes, 1, 0, 0), -ESPIPE);
	CHECK_EQ(kloom_pread(CHECK_SYS(open("/", O_RDONLY)), bytes, 1, 0, 0), -EISDIR);
	CHECK_EQ(kloom_fsync(pipes[0], 0), -EINVAL);
	CHECK_EQ(kloom_fdatasync(-1, 0), -EBADF);
}

TEST(only_a_task_may_call)
{
	CHECK_EQ(kloom_pread(new_file(), bytes, 1, 0, 0), -EPERM);
	CHECK_EQ(kloom_pwrite(new_file(), bytes, 1, 0, 0), -EPERM);
	CHECK_EQ(kloom_fsync(new_file(), 0), -EPERM);
}

TASK_TEST(a_deadline_does_not_tear_a_write, STEPWISE)
{
	const struct iovec parts[] = { { bytes, 100 }, { bytes + 100, LOTS - 100 } };
	int fd = reopen(new_file(), O_RDWR | O_APPEND), source = new_file();

	CHECK_EQ(kloom_pwrite(source, bytes, LOTS, 0, 0), LOTS);
	CHECK_EQ(kloom_write(fd, bytes, LOTS, 0), LOTS);
	CHECK_EQ(kloom_writev(fd, parts, 2, 0), LOTS);
	CHECK_OK(kloom_write_all(fd, bytes, LOTS, NULL, 0));
	CHECK_OK(kloom_writev_all(fd, parts, 2, NULL, 0));
	CHECK_OK(kloom_sendfile(fd, source, 0, LOTS, NULL, 0));
	CHECK_EQ(lseek(fd, 0, SEEK_END), 5 * LOTS);
}

TASK_TEST(a_write_that_an_error_stops_tells_how_far_it_got, STEPWISE)
{
	const struct iovec parts[] = { { bytes, 100 }, { bytes, 2000 } };
	size_t done;

	signal(SIGXFSZ, SIG_IGN);
	CHECK_SYS(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1000, 1000 }));
	CHECK_EQ(kloom_pwrite(new_file(), bytes, 2000, 10, 0), 990);
	CHECK_EQ(kloom_write_all(new_file(), bytes, 2000, &done, 0), -EFBIG);
	CHECK_EQ(done, 1000);
	CHECK_EQ(kloom_writev_all(new_file(), parts, 2, &done, 0), -EFBIG);
	CHECK_EQ(done, 1000);
}

TASK_TEST(a_deadline_does_not_hide_the_error_after_a_short_write, STEPWISE)
{
	const struct iovec all = { bytes, LOTS };
	size_t done;

	signal(SIGXFSZ, SIG_IGN);
	CHECK_SYS(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ LOTS - 1, LOTS - 1 }));
	CHECK_EQ(kloom_write_all(new_file(), bytes, LOTS, &done, 0), -EFBIG);
	CHECK_EQ(done, LOTS - 1);
	CHECK_EQ(kloom_writev_all(new_file(), &all, 1, &done, 0), -EFBIG);
	CHECK_EQ(done, LOTS - 1);
}

TASK_TEST(a_cancelled_task_begins_nothing, STEPWISE)
{
	int fd = new_file(), source = new_file();

	CHECK_SYS(ftruncate(source, 100));
	CHECK_OK(kloom_cancel(kloom_self()));
	CHECK_EQ(kloom_pwrite(fd, bytes, 1, 0, KLOOM_NEVER), -ECANCELED);
	CHECK_EQ(kloom_sendfile(fd, source, 0, 1, NULL, KLOOM_NEVER), -ECANCELED);
	CHECK_EQ(kloom_pread(source, bytes, 1, 0, KLOOM_NEVER), -ECANCELED);
	CHECK_EQ(kloom_fsync(fd, KLOOM_NEVER), -ECANCELED);
	CHECK_EQ(lseek(fd, 0, SEEK_END), 0);
}

TASK_TEST(inotify_hears_of_a_read, STEPWISE)
{
	int watcher = CHECK_SYS(inotify_init1(IN_NONBLOCK)), fd;
	char path[] = "/dev/shm/file-XXXXXX";
	struct inotify_event event;

	fd = CHECK_SYS(mkstemp(path));
	CHECK_SYS(inotify_add_watch(watcher, path, IN_ACCESS));
	CHECK_SYS(unlink(path));
	CHECK_SYS(ftruncate(fd, 100));
	CHECK_EQ(kloom_pread(fd, bytes, 1, 0, 0), 1);
	CHECK_EQ(read(watcher, &event, sizeof(event)), sizeof(event));
	CHECK_EQ(event.mask, IN_ACCESS);
}

TEST_HARNESS_MAIN
