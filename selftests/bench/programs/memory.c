// SPDX-License-Identifier: GPL-2.0-only
/*
 * Memory that comes back. SIZE tasks are all there at once, and then end or fall idle. This prints
 * the KiB above the start: "peak" while all are there, and "kept" OPERATIONS milliseconds later.
 */
#include <stdio.h>
#include <string.h>

#include <kloom.h>

#include "kind.h"
#include "meter.h"

#define ONE_SURVIVES_IN 100
#define DEEP_STACK (64 * 1024)

static struct kloom_chan *gate;
static atomic_long arrived, passed;

static long field_of(const char *path, const char *name)
{
	FILE *file = fopen(path, "r");
	char line[256];
	long value = -1;

	REQUIRE(file);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, name, strlen(name)))
			REQUIRE(sscanf(line + strlen(name), "%ld", &value) == 1);
	fclose(file);
	return MUST(value);
}

static long kib_in_use(void)
{
	return field_of("/proc/self/status", "VmRSS:") + field_of("/proc/self/status", "VmPTE:") +
	       field_of("/proc/meminfo", "Slab:") + field_of("/proc/meminfo", "VmallocUsed:");
}

static void await_all(atomic_long *count)
{
	while (*count < size)
		MUST(kloom_sleep(10 * MILLISECOND));
}

static void come_and_go(kloom_fn fn)
{
	long before;

	MUST(kloom_chan_new(&gate, 0, 0));
	/* The runtime's own threads are no part of the figure. */
	MUST(kloom_sleep(operations * MILLISECOND / 10));
	before = kib_in_use();
	for (long i = 0; i < size; i++)
		MUST(kloom_spawn(NULL, NULL, fn, (void *)i));
	await_all(&arrived);
	report("peak", kib_in_use() - before);
	MUST(kloom_chan_close(gate));
	await_all(&passed);
	MUST(kloom_sleep(operations * MILLISECOND));
	report("kept", kib_in_use() - before);
	finish();
}

static void *pass_gate(void *unused)
{
	arrived++;
	REQUIRE(kloom_chan_recv(gate, NULL, KLOOM_NEVER) == -EPIPE);
	passed++;
	return unused;
}

static void *stay(void)
{
	arrived++;
	passed++;
	MUST(kloom_sleep_until(KLOOM_NEVER));
	return NULL;
}

static void *pass_or_stay(void *index)
{
	return (intptr_t)index % ONE_SURVIVES_IN ? pass_gate(NULL) : stay();
}

static __attribute__((noinline)) void use_stack(void)
{
	char bytes[DEEP_STACK];

	explicit_bzero(bytes, sizeof(bytes));
}

static void *go_deep_and_stay(void *unused)
{
	(void)unused;
	use_stack();
	return stay();
}

static void burst(void)
{
	come_and_go(pass_gate);
}

static void survive(void)
{
	come_and_go(pass_or_stay);
}

static void dirty(void)
{
	come_and_go(go_deep_and_stay);
}

static const struct workload workloads[] = {
	{ "burst", burst },
	{ "survive", survive },
	{ "dirty", dirty },
	{ 0 },
};

static void *first_task(void *workload)
{
	((const struct workload *)workload)->run();
	return NULL;
}

int main(int argc, char **argv)
{
	const struct kloom_config config = { .flags = take_kind(&argc, argv) };
	const struct workload *workload = choose_workload(argc, argv, workloads);
	int error = kloom_run(&config, first_task, (void *)workload, NULL);

	fprintf(stderr, "%s: %s\n", argv[0], kloom_strerror(error));
	return 1;
}
