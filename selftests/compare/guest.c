// SPDX-License-Identifier: GPL-2.0-only
/* Readies a guest under --icount for measuring. */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest.h"
#include "load.h"

#define STAGE "/dev/shm/compare"
#define PERIOD (100 * US)

/*
 * While a page comes from the host, the guest's clock runs on or even leaps, which would look like
 * a stall. So the programs are copied to memory, and a first run fetches the other files that they
 * open. Locking this program's pages brings in all of libc.
 */
static void stage_programs(void)
{
	if (system("mkdir -p " STAGE " && cd build && "
		   "cp kloom libkloom-posix.so.0 compare/pthreads compare/spawned " STAGE " && "
		   "cd " STAGE " && ./kloom run -- true"))
		errx(2, "cannot stage the programs");
	if (chdir(STAGE) || mlockall(MCL_CURRENT))
		err(2, "cannot stage the programs");
}

/*
 * The emulator runs one CPU at a time, until the next timer of any. QEMU 7.2 then gives the next
 * CPU an empty turn, so that a busy CPU can stop its neighbour for good. With every second CPU
 * offline, the empty turns go to those.
 */
static void space_cpus(int cpus)
{
	for (int cpu = 1; cpu < 2 * cpus - 1; cpu += 2) {
		char path[64];
		int fd;

		snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", cpu);
		fd = open(path, O_WRONLY);
		if (fd < 0 || write(fd, "0", 1) != 1)
			err(2, "%s", path);
		close(fd);
	}
}

/*
 * If an emulated CPU's turn lasted a whole tick, workers would be late by several ticks. A sampling
 * event that nobody reads is a frequent timer, which ends turns and wakes no thread. The periods
 * differ, since with equal periods the same CPU would get the shortest turn each time.
 */
static void shorten_turns(int cpus)
{
	for (int i = 0; i < cpus; i++) {
		struct perf_event_attr event = {
			.type = PERF_TYPE_SOFTWARE,
			.size = sizeof(event),
			.config = PERF_COUNT_SW_CPU_CLOCK,
			.sample_period = PERIOD + i * 3700,
			.exclude_user = 1,
			.exclude_kernel = 1,
		};

		if (syscall(SYS_perf_event_open, &event, -1, 2 * i, -1, PERF_FLAG_FD_CLOEXEC) < 0)
			err(2, "perf_event_open");
	}
}

void prepare_guest(int cpus)
{
	cpu_set_t usable;

	/* What follows would harm a machine that has other work. */
	if (!getenv("KLOOM_MODULE"))
		errx(2, "this runs only in a guest of scripts/vm");
	if (sched_getaffinity(0, sizeof(usable), &usable) || CPU_COUNT(&usable) != 2 * cpus - 1)
		errx(2, "these seeds need a guest with --cpus %d", 2 * cpus - 1);
	space_cpus(cpus);
	/* The thread back end would be compared with itself. */
	setenv("KLOOM_BACKEND", "device", 1);
	stage_programs();
	/* The boot leaves work behind. An idle guest's clock leaps, so this takes next to no time. */
	sleep(10);
	if (cpus > 1)
		shorten_turns(cpus);
}
