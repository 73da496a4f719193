// SPDX-License-Identifier: GPL-2.0-only
/*
 * http_files COUNT: makes COUNT distinct files, small and large, below the current directory.
 * http_files COUNT PORT PID: asks a server on loopback for all of them at once, checks their bytes,
 * and prints the most threads that the server had meanwhile. It does not use kloom.
 */
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/common.h"

#define DIRECTORIES 20
#define MAX_WORDS 8000

static uint32_t content[MAX_WORDS];
static char status_path[64];
static long most_threads;

/* Fills content, and gives its size. */
static size_t make_content(int file)
{
	int words = file % 4 ? 1 + file % 2000 : MAX_WORDS;

	for (int i = 0; i < words; i++)
		content[i] = file * MAX_WORDS + i;
	return words * sizeof(*content);
}

static void make_file(int file)
{
	size_t size = make_content(file);
	char name[32];
	int fd;

	sprintf(name, "%d", file % DIRECTORIES);
	if (file < DIRECTORIES)
		CHECK_SYS(mkdir(name, 0755));
	sprintf(name, "%d/%d", file % DIRECTORIES, file);
	fd = CHECK_SYS(creat(name, 0644));
	CHECK_EQ(write(fd, content, size), size);
	close(fd);
}

static void note_threads(void)
{
	long threads = read_field(status_path, "Threads:");

	most_threads = MAX(most_threads, threads);
}

static void check_reply(int fd, int file)
{
	static char reply[512 + sizeof(content)];
	size_t size = 0, wanted = make_content(file);
	const char *head_end;

	for (ssize_t got = 1; got; size += got) {
		do
			note_threads();
		while (!poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 20));
		got = CHECK_SYS(read(fd, reply + size, sizeof(reply) - size));
	}
	head_end = memmem(reply, size, "\r\n\r\n", 4);
	CHECK(head_end && !strncmp(reply, "HTTP/1.1 200 ", 13));
	CHECK_EQ(reply + size - (head_end + 4), wanted);
	CHECK(!memcmp(head_end + 4, content, wanted));
	close(fd);
}

static void fetch_all(int count, int port)
{
	const struct sockaddr_in server = loopback_at(port);
	int fds[count];

	for (int i = 0; i < count; i++)
		fds[i] = tcp_client(&server);
	for (int i = 0; i < count; i++)
		CHECK_SYS(dprintf(fds[i], "GET /%d/%d HTTP/1.0\r\n\r\n", i % DIRECTORIES, i));
	for (int i = 0; i < count; i++)
		check_reply(fds[i], i);
}

int main(int argc, char **argv)
{
	int count;

	CHECK(argc == 2 || argc == 4);
	count = (int)strtol(argv[1], NULL, 10);
	if (argc == 2) {
		for (int i = 0; i < count; i++)
			make_file(i);
		return 0;
	}
	snprintf(status_path, sizeof(status_path), "/proc/%s/status", argv[3]);
	fetch_all(count, (int)strtol(argv[2], NULL, 10));
	printf("%ld\n", most_threads);
	return 0;
}
