// SPDX-License-Identifier: GPL-2.0-only
/* Every call that moves bytes, on storage that is open with O_DIRECT and insists on alignment. */
#include <sys/mman.h>

#include "lib/loop.h"

#define BLOCK 4096
#define SIZE (3 << 20)
#define LINE 100

static _Alignas(BLOCK) char out[SIZE], in[SIZE];
static int fd;

static int open_loop_device(void)
{
	int file = CHECK_SYS(memfd_create("disk", 0));
	char path[LOOP_PATH_SIZE];

	CHECK_SYS(ftruncate(file, SIZE));
	return attach_loop_device(path, file, BLOCK, O_DIRECT);
}

static void open_storage(void)
{
	fd = in_guest() ? open_loop_device() : open("build", O_RDWR | O_TMPFILE | O_DIRECT, 0600);
	if (fd < 0 || pwrite(fd, out + 1, BLOCK, 0) >= 0)
		skip("the storage here does not insist on alignment");
	for (int i = 0; i < SIZE; i++)
		out[i] = i % LINE == LINE - 1 ? '\n' : 'a' + i % 23;
}

#define DIRECT_TEST(name) FIRST_TASK_OF(TEST(name), name, open_storage(), STEPWISE)

static void go_to_start(void)
{
	CHECK_SYS(lseek(fd, 0, SEEK_SET));
}

static void check_contents(size_t size)
{
	memset(in, 0, size);
	CHECK_EQ(pread(fd, in, size, 0), size);
	CHECK_OK(memcmp(in, out, size));
}

DIRECT_TEST(vectors_reach_the_kernel_as_they_are)
{
	const struct iovec from[] = { { out, BLOCK }, { NULL, 0 }, { out + BLOCK, BLOCK } };
	const struct iovec to[] = { { in + 2 * BLOCK, BLOCK }, { in, BLOCK } };
	const struct iovec askew = { out + 1, BLOCK };

	CHECK_EQ(kloom_writev(fd, from, 3, patience()), 2 * BLOCK);
	go_to_start();
	CHECK_EQ(kloom_readv(fd, to, 2, patience()), 2 * BLOCK);
	CHECK_OK(memcmp(in + 2 * BLOCK, out, BLOCK));
	CHECK_OK(memcmp(in, out + BLOCK, BLOCK));
	CHECK_EQ(kloom_writev(fd, &askew, 1, patience()), -EINVAL);
}

DIRECT_TEST(steps_stay_aligned)
{
	const struct iovec from[] = { { out, BLOCK }, { out + BLOCK, SIZE - BLOCK } };

	CHECK_OK(kloom_writev_all(fd, from, 2, NULL, patience()));
	go_to_start();
	CHECK_OK(kloom_read_exact(fd, in, SIZE, NULL, patience()));
	CHECK_OK(memcmp(in, out, SIZE));
}

DIRECT_TEST(sendfile_writes_to_it)
{
	int file = CHECK_SYS(memfd_create("plain", 0));

	CHECK_EQ(pwrite(file, out, 40 * BLOCK, 7), 40 * BLOCK);
	CHECK_OK(kloom_sendfile(fd, file, 7, 40 * BLOCK, NULL, patience()));
	check_contents(40 * BLOCK);
}

DIRECT_TEST(sendfile_reads_any_range_of_it)
{
	static const int offsets[] = { 0, 7, 0, 7 }, size = 20 * BLOCK + 5;
	int fds[2];

	CHECK_OK(kloom_write_all(fd, out, 40 * BLOCK, NULL, patience()));
	unix_pair(fds);
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		CHECK_SYS(fcntl(fds[1], F_SETFL, i < 2 ? 0 : O_NONBLOCK));
		CHECK_OK(kloom_sendfile(fds[1], fd, offsets[i], size, NULL, patience()));
		CHECK_EQ(read(fds[0], in, SIZE), size);
		CHECK_OK(memcmp(in, out + offsets[i], size));
	}
}

DIRECT_TEST(reader_takes_lines_and_counts_from_it)
{
	struct kloom_reader reader;
	char rest[3 * BLOCK], *line;

	CHECK_EQ(pwrite(fd, out, 40 * BLOCK, 0), 40 * BLOCK);
	CHECK_OK(kloom_reader_init(&reader, fd, in, BLOCK));
	for (int i = 0; i < 100; i++) {
		CHECK_EQ(kloom_reader_line(&reader, &line, patience()), LINE);
		CHECK_OK(memcmp(line, out + i * LINE, LINE));
	}
	CHECK_OK(kloom_reader_exact(&reader, rest, sizeof(rest), NULL, patience()));
	CHECK_OK(memcmp(rest, out + 100 * LINE, sizeof(rest)));
}

TEST_HARNESS_MAIN
