// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <kloom.h>

#include "../../lib/resolver.h"
#include "meter.h"
#include "stalls.h"

#define PAGE 4096

static void sleep_1ms(void)
{
	MUST(kloom_sleep(MILLISECOND));
}

static void late_beside(kloom_fn neighbour)
{
	for (long i = 0; i < size; i++)
		MUST(kloom_spawn(NULL, NULL, neighbour, NULL));
	measure_lateness(sleep_1ms);
}

static void start_thread(void *(*fn)(void *))
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, fn, NULL));
}

void late_beside_spinners(void)
{
	late_beside(spin);
}

/* A thread lets blocked tasks go at this period, so that they block again and again. */
#define RELEASE_MICROSECONDS 7300

static int pipe_ends[2];

static void *read_pipe(void *unused)
{
	for (char byte;;)
		MUST(read(pipe_ends[0], &byte, 1));
	return unused;
}

static void *feed_pipe(void *unused)
{
	for (;; usleep(RELEASE_MICROSECONDS))
		MUST(write(pipe_ends[1], "x", 1));
	return unused;
}

void late_beside_readers(void)
{
	MUST(pipe(pipe_ends));
	start_thread(feed_pipe);
	late_beside(read_pipe);
}

static int faults;

static void *touch_pages(void *unused)
{
	char *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = {
		.range = { .start = (uintptr_t)page, .len = PAGE },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};

	MUST(ioctl(faults, UFFDIO_REGISTER, &range));
	for (;;) {
		REQUIRE(!*(volatile char *)page);
		MUST(madvise(page, PAGE, MADV_DONTNEED));
	}
	return unused;
}

static void *supply_pages(void *unused)
{
	for (struct uffd_msg fault;;) {
		struct uffdio_zeropage zero = { .range.len = PAGE };

		MUST(read(faults, &fault, sizeof(fault)));
		usleep(RELEASE_MICROSECONDS);
		zero.range.start = fault.arg.pagefault.address & -PAGE;
		REQUIRE(!ioctl(faults, UFFDIO_ZEROPAGE, &zero) || errno == EEXIST);
	}
	return unused;
}

void late_beside_faults(void)
{
	faults = MUST(syscall(SYS_userfaultfd, O_CLOEXEC));
	MUST(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	start_thread(supply_pages);
	late_beside(touch_pages);
}

/* The reader tops its own socket up, so that no other thread competes for the CPU. */
static void *read_flood(void *unused)
{
	char bytes[PAGE] = "";
	int ends[2];

	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	for (;;) {
		MUST(write(ends[1], bytes, sizeof(bytes)));
		for (size_t i = 0; i < sizeof(bytes); i++)
			MUST(kloom_read(ends[0], bytes, 1, KLOOM_NEVER));
	}
	return unused;
}

void late_beside_floods(void)
{
	late_beside(read_flood);
}

void silence_name_server(void)
{
	struct addrinfo *found;

	private_names("127.0.0.1 localhost\n");
	/* Loads the resolver, since an idle --icount guest's clock leaps while it reads a file. */
	REQUIRE(!getaddrinfo("localhost", NULL, NULL, &found));
	freeaddrinfo(found);
}

static void *resolve(void *unused)
{
	struct addrinfo *found;

	failed("waiting in getaddrinfo", getaddrinfo("silent.test", NULL, NULL, &found));
	return unused;
}

void late_beside_resolvers(void)
{
	late_beside(resolve);
}
