// SPDX-License-Identifier: GPL-2.0-only
/* What each kind of worker does. A call that fails, even with EINTR, ends the process. */
#include <err.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "board.h"
#include "workers.h"

#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

#define MAX_BURST 32
#define NO_OPS 500

struct worker {
	const struct group *group;
	struct counters *counters;
	int index;
	int in, out;
	char *buffer;
};

static pthread_barrier_t gate;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/*
 * Under --icount an instruction is a nanosecond, and no-ops cost the emulator next to nothing.
 * The alignment keeps the loop within a page, where the emulator runs it as one block.
 */
static __attribute__((noinline, aligned(4096))) void compute(long time)
{
	for (long rounds = time / NO_OPS; rounds > 0; rounds--)
		__asm__ volatile(".rept %c0\nnop\n.endr" : : "i"(NO_OPS - 2));
}

static void do_unit(const struct worker *worker)
{
	compute(worker->group->work);
	worker->counters->units++;
}

static void rest(const struct worker *worker)
{
	MUST(!usleep(worker->group->rest / US));
}

static void wake_at(const struct worker *worker, long due)
{
	struct counters *counters = worker->counters;
	long lateness;

	counters->due[worker->index] = due;
	sleep_until(due);
	lateness = now() - due;
	if (lateness < 0)
		errx(1, "a sleep ended %ld ns early", -lateness);
	counters->due[worker->index] =
		worker->group->kind == TICKER ? due + worker->group->rest : 0;
	counters->lateness[counters->samples++ % MAX_SAMPLES] = lateness;
}

/*
 * The ticker makes up each tick that it has missed. Otherwise a long stall would be a single
 * sample, and not show in the 99th percentile.
 */
static void tick(const struct worker *worker)
{
	wake_at(worker, worker->counters->due[worker->index]);
	do_unit(worker);
}

static void nap(const struct worker *worker)
{
	do_unit(worker);
	if (is_light(worker->group))
		wake_at(worker, now() + worker->group->rest);
	else
		rest(worker);
}

static void yield(const struct worker *worker)
{
	do_unit(worker);
	MUST(!sched_yield());
}

static void share_mutex(const struct worker *worker)
{
	pthread_mutex_lock(&mutex);
	do_unit(worker);
	pthread_mutex_unlock(&mutex);
	compute(worker->group->rest);
}

static void pass_on(const struct worker *worker)
{
	int size = worker->group->kind == PING_PONG ? worker->group->size : 1;

	for (ssize_t got = 0, more; got < size; got += more)
		MUST((more = read(worker->in, worker->buffer + got, size - got)) > 0);
	do_unit(worker);
	MUST(write(worker->out, worker->buffer, size) == size);
}

static void read_file(const struct worker *worker)
{
	MUST(pread(worker->in, worker->buffer, worker->group->size, 0) == worker->group->size);
	do_unit(worker);
}

static void *child(void *argument)
{
	const struct worker *parent = argument;

	do_unit(parent);
	parent->counters->children_cpu += read_clock(CLOCK_THREAD_CPUTIME_ID);
	return NULL;
}

static void spawn_burst(const struct worker *worker)
{
	uint64_t children[MAX_BURST];
	int count = worker->group->size;

	MUST(count <= MAX_BURST);
	for (int i = 0; i < count; i++)
		children[i] = start_worker(child, (void *)worker);
	for (int i = 0; i < count; i++)
		join_worker(children[i]);
	rest(worker);
}

static void *work(void *argument)
{
	static void (*const steps[KINDS])(const struct worker *) = {
		[TICKER] = tick,       [COMPUTE] = do_unit,   [NAP] = nap,
		[POLL] = nap,	       [YIELD] = yield,	      [MUTEX] = share_mutex,
		[PIPELINE] = pass_on,  [PING_PONG] = pass_on, [PREAD] = read_file,
		[SPAWN] = spawn_burst,
	};
	const struct worker *worker = argument;

	worker->counters->ids[worker->index] = gettid();
	/* Ticks are due from now on, so a ticker that is slow to get through the gate is late. */
	if (worker->group->kind == TICKER)
		worker->counters->due[worker->index] = now();
	pthread_barrier_wait(&gate);
	for (;;)
		steps[worker->group->kind](worker);
	return NULL;
}

static void tcp_pair(int ends[2])
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	MUST(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 1));
	MUST(!getsockname(listener, (struct sockaddr *)&address, &size));
	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	MUST(!connect(ends[0], (struct sockaddr *)&address, size));
	MUST((ends[1] = accept(listener, NULL, NULL)) >= 0);
	close(listener);
}

/* Gives a worker its descriptors. The workers before it in the group must have theirs already. */
static void connect_worker(struct worker *workers, int index)
{
	struct worker *worker = &workers[index];
	const struct group *group = worker->group;
	int ends[2];

	if (group->kind == PIPELINE) {
		/* The last stage feeds the first, so that no stage can run far ahead of the rest. */
		MUST(!pipe(ends));
		worker->out = ends[1];
		workers[(index + 1) % group->count].in = ends[0];
	} else if (group->kind == PING_PONG && index % 2) {
		if (group->tcp)
			tcp_pair(ends);
		else
			MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
		worker[-1].in = worker[-1].out = ends[0];
		worker->in = worker->out = ends[1];
	} else if (group->kind == PREAD) {
		MUST((worker->in = worker->out = memfd_create("cached", 0)) >= 0);
	} else {
		return;
	}
	if (group->kind != PIPELINE || index == group->count - 1)
		MUST(write(worker->out, worker->buffer, group->size) == group->size);
}

static void start_group(const struct group *group, struct counters *counters,
			struct worker *workers)
{
	for (int i = 0; i < group->count; i++) {
		workers[i].group = group;
		workers[i].counters = counters;
		workers[i].index = i;
		MUST((workers[i].buffer = calloc(1, group->size + 1)));
		connect_worker(workers, i);
	}
	for (int i = 0; i < group->count; i++)
		start_worker(work, &workers[i]);
}

void *run_workers(void *unused)
{
	static struct worker workers[MAX_GROUPS][MAX_WORKERS];
	struct board *board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_POPULATE, BOARD_FD, 0);
	int count = 1;

	MUST(board != MAP_FAILED);
	for (int i = 0; i < board->load.count; i++)
		count += board->load.groups[i].count;
	pthread_barrier_init(&gate, NULL, count);
	for (int i = 0; i < board->load.count; i++)
		start_group(&board->load.groups[i], &board->counters[i], workers[i]);
	MUST(write(READY_FD, "", 1) == 1);
	pthread_barrier_wait(&gate);
	for (;;)
		pause();
	return unused;
}
