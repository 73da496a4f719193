// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which branches of the module a program took, from KCOV. On a kernel without KCOV, no branch is
 * ever new.
 */
#include <linux/kcov.h>
#include <sys/ioctl.h>

#include "fuzz.h"

#define TRACE_WORDS (1UL << 17)
#define EDGE_BITS 18

static struct {
	int fd;
	unsigned long *trace; /* a count, then that many addresses */
} threads[MAX_THREADS];

static bool seen[1 << EDGE_BITS];
static unsigned int nr_edges;

void coverage_init(void)
{
	for (int i = 0; i < MAX_THREADS; i++) {
		int fd = open("/sys/kernel/debug/kcov", O_RDWR | O_CLOEXEC);

		if (fd < 0)
			return;
		CHECK_SYS(ioctl(fd, KCOV_INIT_TRACE, TRACE_WORDS));
		threads[i].fd = fd;
		threads[i].trace = CHECK_SYS(mmap(NULL, TRACE_WORDS * sizeof(long),
						  PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
	}
}

/*
 * In a forked child this fails if the parent has a thread of the same number, and KCOV goes on
 * following the parent's thread.
 */
void coverage_follow_thread(unsigned int thread)
{
	if (threads[thread].trace)
		ioctl(threads[thread].fd, KCOV_ENABLE, KCOV_TRACE_PC);
}

/* After a program has ended: whether it took a branch that none took before. */
bool coverage_collect(void)
{
	unsigned int before = nr_edges;

	for (int i = 0; i < MAX_THREADS && threads[i].trace; i++) {
		unsigned long *trace = threads[i].trace;

		for (unsigned long at = 2; at <= trace[0]; at++) {
			uint64_t edge = trace[at - 1] << 24 ^ trace[at];
			bool *mark = &seen[edge * 0x9e3779b97f4a7c15 >> (64 - EDGE_BITS)];

			nr_edges += !*mark;
			*mark = true;
		}
		trace[0] = 0;
	}
	return nr_edges != before;
}

unsigned int coverage_edges(void)
{
	return nr_edges;
}
