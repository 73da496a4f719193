// SPDX-License-Identifier: GPL-2.0-only
/* The workloads with a thread for each task. */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "load/files.h"
#include "load/workloads.h"
#include "meter.h"

static pthread_attr_t small_stack;

static pthread_t start(void *(*fn)(void *), intptr_t arg)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, &small_stack, fn, (void *)arg));
	return thread;
}

static void start_many(void *(*fn)(void *))
{
	for (long i = 0; i < size; i++)
		start(fn, i);
}

static atomic_int turn;

static void *switch_by_futex(void *arg)
{
	int me = (intptr_t)arg, other = !me;

	for (;;) {
		while (turn != me)
			syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, other, NULL);
		meter_tick();
		turn = other;
		syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1);
	}
	return NULL;
}

static void yield(void)
{
	meter_start();
	start_many(switch_by_futex);
}

static void *switch_by_condition(void *arg)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
	int me = (intptr_t)arg;

	for (;;) {
		pthread_mutex_lock(&lock);
		while (turn != me)
			pthread_cond_wait(&changed, &lock);
		meter_tick();
		turn = !me;
		pthread_mutex_unlock(&lock);
		pthread_cond_signal(&changed);
	}
	return NULL;
}

static void cond(void)
{
	meter_start();
	start_many(switch_by_condition);
}

static pthread_barrier_t all_started;

static void *echo_client(void *arg)
{
	char message[MESSAGE_SIZE] = "";
	int fd = (intptr_t)arg;

	/* Without the barrier, busy clients would starve the thread that starts the others. */
	pthread_barrier_wait(&all_started);
	for (;;) {
		REQUIRE(send(fd, message, MESSAGE_SIZE, 0) == MESSAGE_SIZE);
		REQUIRE(recv(fd, message, MESSAGE_SIZE, 0) == MESSAGE_SIZE);
		meter_tick();
	}
	return NULL;
}

static void *echo_server(void *arg)
{
	char message[MESSAGE_SIZE];
	int fd = (intptr_t)arg;

	for (;;) {
		REQUIRE(recv(fd, message, MESSAGE_SIZE, 0) == MESSAGE_SIZE);
		REQUIRE(send(fd, message, MESSAGE_SIZE, 0) == MESSAGE_SIZE);
	}
	return NULL;
}

static void echo(void)
{
	int *fds = connect_pairs();

	pthread_barrier_init(&all_started, NULL, size);
	meter_start();
	for (long i = 0; i < 2 * size; i++)
		start(i % 2 ? echo_server : echo_client, fds[i]);
	free(fds);
}

static void *serve(void *arg)
{
	struct request request = { 0 };
	int fd = (intptr_t)arg;
	ssize_t count;

	while ((count = recv(fd, REQUEST_SPACE(&request), 0)) > 0)
		if (request_add(&request, count) &&
		    send(fd, HTTP_RESPONSE, HTTP_RESPONSE_SIZE, 0) < 0)
			break;
	close(fd);
	return NULL;
}

static void http(void)
{
	int listener = http_listen();

	for (;;)
		pthread_detach(start(serve, MUST(accept(listener, NULL, NULL))));
}

static void *give_back(void *arg)
{
	return arg;
}

static void spawn(void)
{
	for (meter_start();; meter_tick())
		REQUIRE(!pthread_join(start(give_back, 1), NULL));
}

/* /dev/null knows no request, so the kernel only finds the file and returns an error. */
static void empty_ioctl(void)
{
	int fd = MUST(open("/dev/null", O_RDONLY));

	for (meter_start();; meter_tick())
		REQUIRE(ioctl(fd, 0) < 0);
}

static void *allocate_and_park(void *unused)
{
	static atomic_long arrived;

	allocate_once();
	if (++arrived == size)
		meter_tick();
	for (;;)
		pause();
	return unused;
}

static void burst(void)
{
	meter_start();
	start_many(allocate_and_park);
}

static void compute(void)
{
	meter_start();
	start_many(compute_and_tick);
}

static void sleep_1ms(void)
{
	usleep(1000);
}

static void late_beside_spinners(void)
{
	start_many(spin);
	measure_lateness(sleep_1ms);
}

/* clang-format off */
static const struct workload workloads[] = {
	{ "yield", yield },
	{ "channel", cond },
	{ "cond", cond },
	{ "echo", echo },
	{ "http", http },
	{ "spawn", spawn },
	{ "ioctl", empty_ioctl },
	{ "compute", compute },
	{ "late-spin", late_beside_spinners },
	{ "burst", burst },
	LOAD_WORKLOADS,
	FILE_WORKLOADS,
	{ 0 },
};
/* clang-format on */

int main(int argc, char **argv)
{
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 256 * 1024);
	choose_workload(argc, argv, workloads)->run();
	for (;;)
		pause();
}
