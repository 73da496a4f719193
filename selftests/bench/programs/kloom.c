// SPDX-License-Identifier: GPL-2.0-only
/* The workloads on kloom, in its default configuration: hand-off and preemption are on. */
#include <stdio.h>
#include <stdlib.h>

#include <kloom.h>

#include "kind.h"
#include "load/workloads.h"
#include "meter.h"
#include "stalls.h"

static void start(kloom_fn fn, intptr_t arg)
{
	MUST(kloom_spawn(NULL, NULL, fn, (void *)arg));
}

static void start_many(kloom_fn fn)
{
	for (long i = 0; i < size; i++)
		start(fn, i);
}

/* Tasks wait at this channel until it is closed, so that no lap includes their start. */
static struct kloom_chan *gate;

static void *yielder(void *unused)
{
	(void)kloom_chan_recv(gate, NULL, KLOOM_NEVER);
	for (;;) {
		kloom_yield();
		meter_tick();
	}
	return unused;
}

static void yield(void)
{
	MUST(kloom_chan_new(&gate, 0, 0));
	start_many(yielder);
	MUST(kloom_chan_close(gate));
	meter_start();
}

/* Task i passes a token from channel i to channel i + 1. A ring of two tasks is a ping-pong. */
static struct kloom_chan **ring;

static void *pass_on(void *arg)
{
	struct kloom_chan *in = ring[(intptr_t)arg], *out = ring[((intptr_t)arg + 1) % size];

	for (long token;;) {
		MUST(kloom_chan_recv(in, &token, KLOOM_NEVER));
		meter_tick();
		MUST(kloom_chan_send(out, &token, KLOOM_NEVER));
	}
	return NULL;
}

static void *pass_on_in_time(void *arg)
{
	struct kloom_chan *in = ring[(intptr_t)arg], *out = ring[((intptr_t)arg + 1) % size];
	int64_t timeout = (3600 + (intptr_t)arg * 7919 % 3600) * KLOOM_SECOND;

	for (long token;;) {
		MUST(kloom_chan_recv(in, &token, kloom_now() + timeout));
		meter_tick();
		MUST(kloom_chan_send(out, &token, KLOOM_NEVER));
	}
	return NULL;
}

static void run_ring(kloom_fn member)
{
	ring = calloc(size, sizeof(*ring));
	REQUIRE(ring);
	for (long i = 0; i < size; i++)
		MUST(kloom_chan_new(&ring[i], sizeof(long), 0));
	start_many(member);
	meter_start();
	MUST(kloom_chan_send(ring[0], &(long){ 0 }, KLOOM_NEVER));
}

static void channel(void)
{
	run_ring(pass_on);
}

static void timers(void)
{
	run_ring(pass_on_in_time);
}

static void *take_turns(void *arg)
{
	static struct kloom_mutex mutex;
	static struct kloom_cond changed;
	static int turn;
	int me = (intptr_t)arg;

	for (;;) {
		kloom_mutex_enter(&mutex);
		while (turn != me)
			MUST(kloom_cond_wait(&changed, &mutex, KLOOM_NEVER));
		meter_tick();
		turn = !me;
		MUST(kloom_mutex_unlock(&mutex));
		kloom_cond_signal(&changed);
	}
	return NULL;
}

static void cond(void)
{
	meter_start();
	start_many(take_turns);
}

static void *echo_client(void *arg)
{
	char message[MESSAGE_SIZE] = "";
	int fd = (intptr_t)arg;

	for (;;) {
		REQUIRE(kloom_write(fd, message, MESSAGE_SIZE, KLOOM_NEVER) == MESSAGE_SIZE);
		REQUIRE(kloom_read(fd, message, MESSAGE_SIZE, KLOOM_NEVER) == MESSAGE_SIZE);
		meter_tick();
	}
	return NULL;
}

static void *echo_server(void *arg)
{
	char message[MESSAGE_SIZE];
	int fd = (intptr_t)arg;

	for (;;) {
		REQUIRE(kloom_read(fd, message, MESSAGE_SIZE, KLOOM_NEVER) == MESSAGE_SIZE);
		REQUIRE(kloom_write(fd, message, MESSAGE_SIZE, KLOOM_NEVER) == MESSAGE_SIZE);
	}
	return NULL;
}

static void *exchange_client(void *arg)
{
	char message[MESSAGE_SIZE] = "";
	int fd = (intptr_t)arg;

	for (;;) {
		REQUIRE(kloom_exchange(fd, message, MESSAGE_SIZE, NULL, message, MESSAGE_SIZE,
				       KLOOM_NEVER) == MESSAGE_SIZE);
		meter_tick();
	}
	return NULL;
}

static void *exchange_server(void *arg)
{
	char message[MESSAGE_SIZE];
	int fd = (intptr_t)arg;

	REQUIRE(kloom_read(fd, message, MESSAGE_SIZE, KLOOM_NEVER) == MESSAGE_SIZE);
	for (;;)
		REQUIRE(kloom_exchange(fd, message, MESSAGE_SIZE, NULL, message, MESSAGE_SIZE,
				       KLOOM_NEVER) == MESSAGE_SIZE);
	return NULL;
}

static void run_pairs(kloom_fn client, kloom_fn server)
{
	int *fds = connect_pairs();

	for (long i = 0; i < 2 * size; i++)
		start(i % 2 ? server : client, fds[i]);
	free(fds);
	meter_start();
}

static void echo(void)
{
	run_pairs(echo_client, echo_server);
}

static void exchange(void)
{
	run_pairs(exchange_client, exchange_server);
}

static void *serve(void *arg)
{
	struct request request = { 0 };
	int fd = (intptr_t)arg;
	ssize_t count;

	while ((count = kloom_read(fd, REQUEST_SPACE(&request), KLOOM_NEVER)) > 0)
		if (request_add(&request, count) &&
		    kloom_write_all(fd, HTTP_RESPONSE, HTTP_RESPONSE_SIZE, NULL, KLOOM_NEVER))
			break;
	kloom_close(fd);
	return NULL;
}

static void http(void)
{
	int listener = http_listen();

	for (;;)
		start(serve, MUST(kloom_accept(listener, NULL, NULL, KLOOM_NEVER)));
}

static void *give_back(void *arg)
{
	return arg;
}

static void spawn(void)
{
	for (meter_start();; meter_tick()) {
		kloom_task_t task;
		void *result;

		MUST(kloom_spawn(&task, NULL, give_back, &size));
		MUST(kloom_join(task, &result, KLOOM_NEVER));
		REQUIRE(result == &size);
	}
}

static atomic_long arrived;

static void *park(void *chan)
{
	arrived++;
	MUST(kloom_chan_recv(chan, NULL, KLOOM_NEVER));
	return NULL;
}

static void parked(void)
{
	struct kloom_chan *silent;

	MUST(kloom_chan_new(&silent, 0, 0));
	for (long i = 0; i < size; i++)
		start(park, (intptr_t)silent);
	while (arrived < size)
		MUST(kloom_sleep(10 * MILLISECOND));
	announce("parked", arrived);
}

static struct kloom_waitgroup starting;

static void *allocate_and_park(void *unused)
{
	allocate_once();
	MUST(kloom_waitgroup_done(&starting));
	MUST(kloom_chan_recv(gate, NULL, KLOOM_NEVER));
	return unused;
}

/* No task has ended yet, so no spawn finds a stack or a record to use again. */
static void burst(void)
{
	MUST(kloom_chan_new(&gate, 0, 0));
	MUST(kloom_waitgroup_add(&starting, size));
	meter_start();
	start_many(allocate_and_park);
	MUST(kloom_waitgroup_wait(&starting, KLOOM_NEVER));
	meter_tick();
}

static void compute(void)
{
	meter_start();
	start_many(compute_and_tick);
}

static const struct workload workloads[] = {
	{ "yield", yield },
	{ "channel", channel },
	{ "cond", cond },
	{ "timers", timers },
	{ "echo", echo },
	{ "exchange", exchange },
	{ "http", http },
	{ "spawn", spawn },
	{ "parked", parked },
	{ "burst", burst },
	{ "compute", compute },
	{ "late-spin", late_beside_spinners },
	{ "late-read", late_beside_readers },
	{ "late-fault", late_beside_faults },
	{ "late-flood", late_beside_floods },
	{ "late-resolver", late_beside_resolvers },
	LOAD_WORKLOADS,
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
	int error;

	if (workload->run == late_beside_resolvers)
		silence_name_server();
	error = kloom_run(&config, first_task, (void *)workload, NULL);
	fprintf(stderr, "%s: %s\n", argv[0], kloom_strerror(error));
	return 1;
}
