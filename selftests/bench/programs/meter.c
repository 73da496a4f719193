// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <linux/perf_event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "meter.h"

long size, operations;
atomic_long meter_remaining;

static long laps_left, tracepoint;
static int64_t lap_start;
static struct entry_counter entries;

const struct workload *choose_workload(int argc, char **argv, const struct workload *workloads)
{
	for (const struct workload *w = workloads; argc == 6 && w->name; w++) {
		if (strcmp(w->name, argv[1]) != 0)
			continue;
		size = atol(argv[2]);
		operations = atol(argv[3]);
		laps_left = atol(argv[4]);
		tracepoint = atol(argv[5]);
		signal(SIGPIPE, SIG_IGN);
		return w;
	}
	fprintf(stderr, "usage: %s WORKLOAD SIZE OPERATIONS LAPS TRACEPOINT\nworkloads:", argv[0]);
	for (const struct workload *w = workloads; w->name; w++)
		fprintf(stderr, " %s", w->name);
	fputc('\n', stderr);
	exit(2);
}

void failed(const char *what, long result)
{
	fprintf(stderr, "%s: %s failed (result %ld, errno %d)\n", program_invocation_short_name,
		what, result, errno);
	_exit(1);
}

int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

/* The text stays in stdio's buffer, since a write would wake the reader during a lap. */
void report(const char *word, int64_t number)
{
	printf("%s %jd\n", word, (intmax_t)number);
}

void announce(const char *word, int64_t number)
{
	report(word, number);
	fflush(stdout);
}

void finish(void)
{
	_exit(fflush(stdout) ? 1 : 0);
}

void report_busy(void)
{
	FILE *timers = fopen("/proc/timer_list", "r");
	int64_t busy = now();
	char line[256];

	REQUIRE(timers);
	while (fgets(line, sizeof(line), timers))
		if (strstr(line, "_sleeptime"))
			busy -= atol(strchr(line, ':') + 1);
	fclose(timers);
	report("busy", busy);
}

static int open_counter(enum counted who, unsigned int type, long config)
{
	struct perf_event_attr attr = { .type = type, .size = sizeof(attr), .config = config };

	if (who == WHOLE_MACHINE)
		return MUST(syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0));
	attr.inherit = true;
	return MUST(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0));
}

struct entry_counter open_entry_counter(enum counted who, long tracepoint_id)
{
	return (struct entry_counter){
		.system_calls = open_counter(who, PERF_TYPE_TRACEPOINT, tracepoint_id),
		.page_faults = open_counter(who, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS),
	};
}

int64_t count_entries(struct entry_counter counter)
{
	int64_t calls, faults;

	MUST(read(counter.system_calls, &calls, sizeof(calls)));
	MUST(read(counter.page_faults, &faults, sizeof(faults)));
	return calls + faults;
}

void meter_start(void)
{
	lap_start = now();
	meter_remaining = operations;
}

/* Counting slows system calls down, so it has a lap of its own. */
void meter_end_lap(void)
{
	static int64_t entries_before = -1;

	if (entries_before >= 0) {
		report("entries", count_entries(entries) - entries_before);
		finish();
	}
	if (laps_left)
		report("lap", now() - lap_start);
	else
		entries_before = count_entries(entries);
	if (!laps_left || --laps_left) {
		meter_start();
		return;
	}
	if (!tracepoint)
		finish();
	entries = open_entry_counter(WHOLE_MACHINE, tracepoint);
	/*
	 * This task blocked to open the counters, and may soon be preempted for it. So the counted
	 * lap starts only at the next tick.
	 */
	meter_remaining = 1;
}

void measure_lateness(void (*sleep_1ms)(void))
{
	int64_t *late = calloc(operations, sizeof(*late));

	REQUIRE(late);
	for (long i = 0; i < operations; i++) {
		int64_t start = now();

		sleep_1ms();
		late[i] = now() - start - MILLISECOND;
	}
	for (long i = 0; i < operations; i++)
		report("late", late[i]);
	finish();
}

void *spin(void *unused)
{
	for (;;)
		;
	return unused;
}

/* A chain of dependent steps, which no compiler can shorten. */
static void compute(long rounds)
{
	uint64_t x = 1;

	for (long i = 0; i < rounds; i++) {
		x ^= x << 13;
		x ^= x >> 7;
		x ^= x << 17;
	}
	REQUIRE(x);
}

void *compute_and_tick(void *unused)
{
	for (;;) {
		compute(10000);
		meter_tick();
	}
	return unused;
}

void allocate_once(void)
{
	void *volatile bytes = malloc(100);

	REQUIRE(bytes);
	free(bytes);
}

static int tcp_socket(void)
{
	int fd = MUST(socket(AF_INET, SOCK_STREAM, 0));

	MUST(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	return fd;
}

static int listen_on_loopback(struct sockaddr_in *address)
{
	socklen_t length = sizeof(*address);
	int fd = tcp_socket();

	*address = (struct sockaddr_in){ .sin_family = AF_INET };
	address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	MUST(bind(fd, (struct sockaddr *)address, length));
	MUST(getsockname(fd, (struct sockaddr *)address, &length));
	MUST(listen(fd, SOMAXCONN));
	return fd;
}

int *connect_pairs(void)
{
	int *fds = calloc(2 * size, sizeof(*fds));
	struct sockaddr_in address;
	int listener = listen_on_loopback(&address);

	REQUIRE(fds);
	for (long i = 0; i < 2 * size; i += 2) {
		fds[i] = tcp_socket();
		MUST(connect(fds[i], (struct sockaddr *)&address, sizeof(address)));
		fds[i + 1] = MUST(accept(listener, NULL, NULL));
	}
	close(listener);
	return fds;
}

int http_listen(void)
{
	struct sockaddr_in address;
	int listener = listen_on_loopback(&address);

	announce("port", ntohs(address.sin_port));
	return listener;
}

bool request_add(struct request *request, size_t count)
{
	request->size += count;
	if (!memmem(request->bytes, request->size, "\r\n\r\n", 4))
		return false;
	if (!strncmp(request->bytes, "GET /slow ", 10))
		compute(size);
	request->size = 0;
	return true;
}
