// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each of SIZE executors has a lane: a copy of the workload that shares nothing with the others.
 * The first lane does OPERATIONS to warm up, and as many again in a lap, during which
 * ../plugin/sharing.c counts. This prints the lap as "elapsed", and each lane's "work" in the lap.
 */
#include <sched.h>
#include <stdio.h>

#include <kloom.h>

#include "../plugin/marks.h"
#include "kind.h"
#include "meter.h"

#define MAX_EXECUTORS 64
#define LINE_SIZE 64

#ifdef __x86_64__
#define TEXT(...) #__VA_ARGS__
#define BYTES(...) ".byte " TEXT(__VA_ARGS__)
#define mark(offset) __asm__ volatile(BYTES(MARK_OPCODE) "; .long %c0" : : "i"(offset) : "memory")
/* At a pause, an emulator that runs all CPUs on one thread goes on to the next CPU. */
#define end_turn() __builtin_ia32_pause()
#else
#define mark(offset) ((void)0)
#define end_turn() ((void)0)
#endif

/* The work of one executor, on cache lines that no other executor touches during the lap. */
static struct lane {
	_Alignas(LINE_SIZE) volatile long done;
	volatile int cpu;
	struct kloom_chan *there, *back;
} lanes[MAX_EXECUTORS];

static int *sockets;

static long done_before[MAX_EXECUTORS];
static int64_t lap_start;

static void begin_lap(void)
{
	for (long i = 0; i < size; i++)
		done_before[i] = lanes[i].done;
	lap_start = now();
	mark(MARK_START);
}

static void end_lap(void)
{
	long work[MAX_EXECUTORS];

	mark(MARK_STOP);
	for (long i = 0; i < size; i++)
		work[i] = lanes[i].done - done_before[i];
	report("elapsed", now() - lap_start);
	for (long i = 0; i < size; i++)
		report("work", work[i]);
	finish();
}

/* A CPU's turn ends with each operation, so a line that several CPUs write moves every time. */
static void tick(struct lane *lane)
{
	long done = ++lane->done;

	if (lane == lanes && done == operations)
		begin_lap();
	else if (lane == lanes && done == 2 * operations)
		end_lap();
	end_turn();
}

static void start(kloom_fn fn, struct lane *lane)
{
	MUST(kloom_spawn(NULL, NULL, fn, lane));
}

static bool lanes_are_apart(void)
{
	struct kloom_stats stats;

	for (long i = 0; i < size; i++)
		for (long j = 0; j <= i; j++)
			if (lanes[i].cpu < 0 || (j < i && lanes[j].cpu == lanes[i].cpu))
				return false;
	MUST(kloom_stats(&stats));
	return !stats.queued;
}

/*
 * Spins until each lane has an executor and a CPU to itself. From then on no executor runs dry, so
 * none has cause to steal, and a lane's other tasks stay where they are spawned.
 */
static struct lane *take_lane(void)
{
	static atomic_bool apart;
	static atomic_int taken;
	struct lane *lane = &lanes[taken++];

	while (!apart) {
		lane->cpu = sched_getcpu();
		if (lane == lanes)
			apart = lanes_are_apart();
		end_turn();
	}
	return lane;
}

/* Shows that the counting works: this one cache line should move at every operation. */
static void counter(void)
{
	static _Alignas(LINE_SIZE) atomic_long count;

	for (struct lane *lane = take_lane();; tick(lane))
		count++;
}

static void receive(struct lane *lane, struct kloom_chan *chan)
{
	MUST(kloom_chan_recv(chan, &(long){ 0 }, KLOOM_NEVER));
	tick(lane);
}

static void *send_back(void *arg)
{
	for (struct lane *lane = arg;;) {
		receive(lane, lane->there);
		MUST(kloom_chan_send(lane->back, &(long){ 0 }, KLOOM_NEVER));
	}
	return NULL;
}

static void channel(void)
{
	struct lane *lane = take_lane();

	MUST(kloom_chan_new(&lane->there, sizeof(long), 0));
	MUST(kloom_chan_new(&lane->back, sizeof(long), 0));
	start(send_back, lane);
	for (;;) {
		MUST(kloom_chan_send(lane->there, &(long){ 0 }, KLOOM_NEVER));
		receive(lane, lane->back);
	}
}

/*
 * A first wait on a socket may block, and an executor may run dry meanwhile. That executor would
 * steal one of another lane's two tasks, unless the scheduler has seen the two switch often.
 */
static void yield_for_some_slices(void)
{
	for (int64_t end = now() + 8 * size * MILLISECOND; now() < end; end_turn())
		kloom_yield();
}

static void *echo_back(void *arg)
{
	int fd = sockets[2 * ((struct lane *)arg - lanes) + 1];
	char message[MESSAGE_SIZE];

	/* Both tasks end turns, or the client alone would be charged for the other CPUs' time. */
	for (yield_for_some_slices();; end_turn()) {
		REQUIRE(kloom_read(fd, message, MESSAGE_SIZE, KLOOM_NEVER) == MESSAGE_SIZE);
		REQUIRE(kloom_write(fd, message, MESSAGE_SIZE, KLOOM_NEVER) == MESSAGE_SIZE);
	}
	return NULL;
}

static void echo(void)
{
	struct lane *lane = take_lane();
	int fd = sockets[2 * (lane - lanes)];
	char message[MESSAGE_SIZE] = "";

	start(echo_back, lane);
	for (yield_for_some_slices();; tick(lane)) {
		REQUIRE(kloom_write(fd, message, MESSAGE_SIZE, KLOOM_NEVER) == MESSAGE_SIZE);
		REQUIRE(kloom_read(fd, message, MESSAGE_SIZE, KLOOM_NEVER) == MESSAGE_SIZE);
	}
}

static void *leaf(void *arg)
{
	return arg;
}

static void spawn(void)
{
	for (struct lane *lane = take_lane();; tick(lane)) {
		kloom_task_t task;

		MUST(kloom_spawn(&task, NULL, leaf, NULL));
		MUST(kloom_join(task, NULL, KLOOM_NEVER));
	}
}

static const struct workload workloads[] = {
	{ "counter", counter }, { "channel", channel }, { "echo", echo }, { "spawn", spawn }, { 0 },
};

static void *run_lane(void *workload)
{
	((const struct workload *)workload)->run();
	return NULL;
}

static void *first_task(void *workload)
{
	for (long i = 0; i < size; i++)
		lanes[i].cpu = -1;
	for (long i = 0; i < size; i++)
		MUST(kloom_spawn(NULL, NULL, run_lane, workload));
	return NULL;
}

int main(int argc, char **argv)
{
	const unsigned int flags = take_kind(&argc, argv);
	const struct workload *workload = choose_workload(argc, argv, workloads);
	/* Emulated CPUs share one clock, so a longer slice gives each its usual instructions. */
	struct kloom_config config = { .executors = size,
				       .slice = size * MILLISECOND,
				       .flags = flags };
	cpu_set_t cpus;
	int error;

	MUST(sched_getaffinity(0, sizeof(cpus), &cpus));
	REQUIRE(size > 0 && size <= MAX_EXECUTORS && size <= CPU_COUNT(&cpus));
	sockets = connect_pairs();
	error = kloom_run(&config, first_task, (void *)workload, NULL);
	fprintf(stderr, "%s: %s\n", argv[0], kloom_strerror(error));
	return 1;
}
