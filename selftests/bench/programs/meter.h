/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the C programs share. Every program, in any language, is run as
 *
 *	PROGRAM WORKLOAD SIZE OPERATIONS LAPS TRACEPOINT
 *
 * and prints lines of a word and a number. Most workloads never end: they call meter_tick() for
 * each operation, and the meter ends the process, having printed "lap NANOSECONDS" for each lap.
 * Unless TRACEPOINT is 0 it is the id of raw_syscalls:sys_enter, and one more lap gives "entries".
 */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define MESSAGE_SIZE 64
#define TREE_FAN_OUT 10

struct workload {
	const char *name;
	void (*run)(void);
};

extern long size, operations;

/* The list ends with an empty entry. */
const struct workload *choose_workload(int argc, char **argv, const struct workload *workloads);

__attribute__((noreturn)) void failed(const char *what, long result);

#define REQUIRE(condition) ((condition) ? (void)0 : failed(#condition, 0))

/* For calls that give a negative number on failure. Has the call's value. */
#define MUST(call)                              \
	({                                      \
		long result_ = (call);          \
                                                \
		if (result_ < 0)                \
			failed(#call, result_); \
		result_;                        \
	})

int64_t now(void);
void report(const char *word, int64_t number);
__attribute__((noreturn)) void finish(void);

/* Says that the process is ready to be looked at or connected to. */
void announce(const char *word, int64_t number);

extern atomic_long meter_remaining;

void meter_start(void);
void meter_end_lap(void);

static inline void meter_tick(void)
{
	if (atomic_fetch_sub(&meter_remaining, 1) == 1)
		meter_end_lap();
}

/* Reports how late each of a series of sleeps ends, and finishes. */
__attribute__((noreturn)) void measure_lateness(void (*sleep_1ms)(void));

/* Tasks that need nothing of their runtime. */
void *spin(void *unused);
void *compute_and_tick(void *unused);

/* A thread's first malloc() sets up its cache, which is part of what a new one costs. */
void allocate_once(void);

/* Gives the descriptors of @size TCP connections: a client at each even index, then its server. */
int *connect_pairs(void);

/* Listens on a free port of loopback, and announces it. Connections inherit TCP_NODELAY. */
int http_listen(void);

#define HTTP_RESPONSE "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n"
#define HTTP_RESPONSE_SIZE (sizeof(HTTP_RESPONSE) - 1)

struct request {
	size_t size;
	char bytes[1024];
};

/* Where the next bytes go, as two arguments of a read. */
#define REQUEST_SPACE(request) \
	(request)->bytes + (request)->size, sizeof((request)->bytes) - (request)->size

/* Adds bytes. Once the request is whole, does its work, empties it and gives true. */
bool request_add(struct request *request, size_t count);

#endif
