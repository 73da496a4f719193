// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: soak SECONDS
 *
 * One runtime carries the mixed load throughout, while others start, run it and return or are
 * killed. Half of those others have shared tasks. At the end, the cgroup that they all ran in must
 * hold no more memory than it did after a first, short round.
 */
#include "lib/load.h"

/* The kernel charges a cgroup in batches, and each CPU keeps what is left of one. */
#define SLACK_PER_CPU (256L << 10)

static unsigned int seed;

static pid_t start_load(struct load *counters, unsigned int flags)
{
	const struct kloom_config config = {
		.executors = 1 + random_below(&seed, 4),
		.slice = SHORT_SLICE * slowdown(),
		.flags = flags,
	};
	pid_t child;

	load = memset(counters, 0, sizeof(*load));
	child = fork_child();
	if (!child) {
		cgroup_enter();
		_exit((int)as_int(run(&config, load_run, NULL)));
	}
	load_await_progress();
	return child;
}

/* Gives how many runtimes came and went. */
static int soak(struct load counters[2], int64_t duration)
{
	int64_t end = clock_ns(CLOCK_MONOTONIC) + duration;
	pid_t resident = start_load(&counters[0], 0);
	int count = 0;

	while (count < 4 || clock_ns(CLOCK_MONOTONIC) < end) {
		pid_t transient = start_load(&counters[1], count & 2 ? KLOOM_SHARED_TLS : 0);

		if (count++ % 2)
			kill_child(transient);
		else
			load_finish_child(transient);
		load = &counters[0];
		load_await_progress();
	}
	load_finish_child(resident);
	await_module_unused();
	return count;
}

/* Much is freed only after a grace period, so this waits until the figure has stopped falling. */
static long settled_memory(void)
{
	long before, now = LONG_MAX;

	do {
		write_file("/proc/sys/vm/drop_caches", "3");
		sleep(2);
		before = now;
		now = memory_in_use();
	} while (now < before);
	return now;
}

int main(int argc, char **argv)
{
	struct load *counters = shared_memory(2 * sizeof(*counters));
	long seconds = argc == 2 ? strtol(argv[1], NULL, 10) : 0, before, after;
	int count;

	if (seconds <= 0)
		FAIL("usage: soak SECONDS");
	seed = random_seed(0);
	cgroup_create("+memory");
	soak(counters, 0);
	before = settled_memory();
	count = soak(counters, seconds * SEC);
	after = settled_memory();
	cgroup_remove();

	printf("# %d runtimes in %ld s; %ld KiB were charged before, and %ld after\n", count + 1,
	       seconds, before >> 10, after >> 10);
	fflush(stdout);
	CHECK_LE(after, before + SLACK_PER_CPU * count_cpus());
	return 0;
}
