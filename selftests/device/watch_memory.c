// SPDX-License-Identifier: GPL-2.0-only
/* A wait that is refused leaves nothing in the table of watches. */
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#include "lib/raw.h"

/* Numbers this far apart each need a node of the table, of more than NODE_SIZE bytes. */
#define STRIDE 64
#define NODE_SIZE 512
#define ROUNDS 1000

static int faults;

static int number(int round)
{
	return (round + 1) * STRIDE;
}

static void *close_at_each_fault(void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct uffdio_zeropage page = { .range.len = getpagesize() };
		struct uffd_msg fault;

		CHECK_EQ(read(faults, &fault, sizeof(fault)), sizeof(fault));
		CHECK_SYS(close(number(round)));
		page.range.start = fault.arg.pagefault.address;
		CHECK_SYS(ioctl(faults, UFFDIO_ZEROPAGE, &page));
	}
	return unused;
}

static char *map_missing_pages(size_t size)
{
	char *pages = CHECK_SYS(mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	struct uffdio_register range = { .range = { (uintptr_t)pages, size },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };

	faults = (int)CHECK_SYS(syscall(SYS_userfaultfd, O_CLOEXEC));
	CHECK_SYS(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	CHECK_SYS(ioctl(faults, UFFDIO_REGISTER, &range));
	return pages;
}

/* Each CPU charges up to 256 KiB ahead, so two would hide what the case looks for. */
static void keep_to_one_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	CHECK_SYS(sched_setaffinity(0, sizeof(cpus), &cpus));
}

CGROUP_FIXTURE(memory, "+memory");

/* An exchange has looked its descriptor up when its send faults, and waits only after that. */
TEST_F(memory, is_not_kept_for_a_descriptor_closed_just_before_the_wait)
{
	const char *page = map_missing_pages((size_t)ROUNDS * getpagesize());
	int device, fds[2];
	pthread_t closer;

	keep_to_one_cpu();
	unix_pair(fds);
	allow_descriptors(number(ROUNDS));
	for (int round = 0; round < ROUNDS; round++)
		CHECK_SYS(dup2(fds[0], number(round)));
	closer = start_thread(close_at_each_fault, NULL);
	device = raw_task();

	cgroup_enter();
	for (int round = 0; round < ROUNDS; round++, page += getpagesize()) {
		CHECK_EQ(raw(device, KLOOM_IOC_EXCHANGE,
			     EXCHANGE(number(round), .send_buffer = (uintptr_t)page)),
			 -EBADF);
		CHECK_EQ(get_byte(fds[1]), 0);
	}
	join_thread(closer);
	AWAIT(read_field(CGROUP "/memory.current", "") < ROUNDS * NODE_SIZE);
}

TEST_HARNESS_MAIN
