// SPDX-License-Identifier: GPL-2.0-only
/*
 * costs JOB: prints the nanoseconds of some operations in a created thread, each after its name.
 * Nothing sleeps while it is timed by the wall clock, since an emulator that counts instructions
 * skips idle time.
 */
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "elapsed.h"

#define ROUNDS 1000
#define POLLED 500
#define CLOCKS 1000

#define NEED(condition) ((condition) ? (void)0 : errx(1, "expected %s", #condition))

static sem_t done;
static int bell;

static pthread_t start(void *(*fn)(void *))
{
	pthread_attr_t attr;
	pthread_t thread;

	NEED(!pthread_attr_init(&attr) && !pthread_attr_setstacksize(&attr, 128 << 10));
	NEED(!pthread_create(&thread, &attr, fn, NULL));
	return thread;
}

/* Prints the time of one operation. Each call of @once does @operations of them. */
static void measure(const char *name, void (*once)(void), int operations)
{
	/* Let new threads reach their waits. */
	sleep(1);
	for (int i = 0; i < 10; i++)
		once();
	elapsed();
	for (int i = 0; i < ROUNDS; i++)
		once();
	printf("%s %ld\n", name, elapsed() / ROUNDS / operations);
}

static long cpu_time(void)
{
	struct timespec time;

	NEED(!clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time));
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/*
 * Prints the CPU time of an event that finds every thread waiting. Without a rest between events, a
 * thread is mostly preempted before it waits again, and then finds the next event already there.
 */
static void measure_at_rest(const char *name, void (*once)(void))
{
	long before;

	sleep(1);
	before = cpu_time();
	for (int i = 0; i < ROUNDS; i++) {
		once();
		usleep(5000);
	}
	printf("%s %ld\n", name, (cpu_time() - before) / ROUNDS);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int turn;

static void take_turn(int own)
{
	pthread_mutex_lock(&mutex);
	while (turn != own)
		pthread_cond_wait(&changed, &mutex);
	turn = !own;
	pthread_mutex_unlock(&mutex);
	pthread_cond_signal(&changed);
}

static void *take_second_turns(void *unused)
{
	for (;;)
		take_turn(1);
	return unused;
}

static void take_first_turn(void)
{
	take_turn(0);
}

static void job_handover(void)
{
	start(take_second_turns);
	measure("handover", take_first_turn, 2);
}

static int epoll;

static void *serve_epoll(void *unused)
{
	struct epoll_event event;

	for (;;)
		NEED(epoll_wait(epoll, &event, 1, -1) == 1 && !sem_post(&done));
	return unused;
}

static void ring(void)
{
	NEED(!eventfd_write(bell, 1) && !sem_wait(&done));
}

static void job_epoll(void)
{
	epoll = epoll_create1(0);
	bell = eventfd(0, 0);
	NEED(!epoll_ctl(epoll, EPOLL_CTL_ADD, bell,
			&(struct epoll_event){ .events = EPOLLIN | EPOLLET }));
	start(serve_epoll);
	measure_at_rest("one", ring);
	for (int i = 1; i < 300; i++)
		start(serve_epoll);
	measure_at_rest("many", ring);
}

static clockid_t clocks[CLOCKS];
static int clock_count;

static void *sleep_on(void *unused)
{
	sleep(36000);
	return unused;
}

static void read_next_clock(void)
{
	static int next;
	struct timespec time;

	NEED(!clock_gettime(clocks[next++ % clock_count], &time));
}

static void add_clocks(int total)
{
	while (clock_count < total)
		NEED(!pthread_getcpuclockid(start(sleep_on), &clocks[clock_count++]));
}

static void job_clock(void)
{
	add_clocks(1);
	measure("one", read_next_clock, 1);
	add_clocks(CLOCKS);
	measure("many", read_next_clock, 1);
}

static int there[2], back[2], file;
static struct pollfd polled[POLLED];

static void *echo(void *unused)
{
	for (char byte;;)
		NEED(read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1);
	return unused;
}

static void make_round_trip(void)
{
	char byte = 0;

	NEED(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
}

static void append(void)
{
	static const char line[64];

	NEED(write(file, line, sizeof(line)) == sizeof(line));
}

static void *serve_poll(void *unused)
{
	for (eventfd_t value;;)
		NEED(poll(polled, POLLED, -1) == 1 && !eventfd_read(polled[0].fd, &value) &&
		     !sem_post(&done));
	return unused;
}

/* As many programs do, this passes FD_SETSIZE although the set has one descriptor. */
static void *serve_select(void *unused)
{
	eventfd_t value;
	fd_set set;

	FD_ZERO(&set);
	FD_SET(bell, &set);
	for (;;)
		NEED(select(FD_SETSIZE, &set, NULL, NULL, NULL) == 1 &&
		     !eventfd_read(bell, &value) && !sem_post(&done));
	return unused;
}

static void job_io(void)
{
	NEED(!pipe(there) && !pipe(back));
	start(echo);
	measure("pipe", make_round_trip, 1);

	file = memfd_create("log", 0);
	measure("file", append, 1);

	bell = eventfd(0, 0);
	start(serve_select);
	measure_at_rest("select", ring);

	for (int i = 0; i < POLLED; i++)
		polled[i] = (struct pollfd){ .fd = eventfd(0, 0), .events = POLLIN };
	bell = polled[0].fd;
	start(serve_poll);
	measure_at_rest("poll", ring);
}

static void make_calls(void)
{
	for (int i = 0; i < 100; i++)
		syscall(SYS_getppid);
}

static void job_call(void)
{
	measure("call", make_calls, 100);
}

/* Keeps a pthread alive and does nothing, while another process is measured. */
static void job_linger(void)
{
	puts("lingering");
	fflush(stdout);
	sleep_on(NULL);
}

static const struct job {
	const char *name;
	void (*run)(void);
} jobs[] = { { "handover", job_handover }, { "epoll", job_epoll },
	     { "clock", job_clock },	   { "io", job_io },
	     { "call", job_call },	   { "linger", job_linger } };
static const struct job *chosen;

static void *run_job(void *unused)
{
	chosen->run();
	return unused;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < sizeof(jobs) / sizeof(*jobs); i++)
		if (argc == 2 && !strcmp(argv[1], jobs[i].name))
			chosen = &jobs[i];
	if (!chosen)
		errx(2, "usage: costs handover|epoll|clock|io|call|linger");
	NEED(!sem_init(&done, 0, 0) && !pthread_join(start(run_job), NULL));
	return 0;
}
