/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the C programs share. Every program, in any language, is run as
 *
 *	PROGRAM WORKLOAD SIZE OPERATIONS LAPS TRACEPOINT
 *
 * and prints lines of a word and a number. Most workloads never end: they call meter_tick() for
 * each operation, and the meter ends the process, having printed "lap NANOSECONDS" for each lap.
 * TRACEPOINT is 0, or the id of raw_syscalls:sys_enter. With an id, the meter counts the system
 * calls and page faults of one more lap, and prints their sum as "entries".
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

struct workload {
	const char *name;
	void (*run)(void);
};

extern long size, operations;

/* Sets size and operations from the arguments. @workloads ends with an empty entry. */
const struct workload *choose_workload(int argc, char **argv, const struct workload *workloads);

__attribute__((noreturn)) void failed(const char *what, long result);

#define REQUIRE(condition) ((condition) ? (void)0 : failed(#condition, 0))

/* Gives the value of @call, or ends the process if that value is negative. */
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

/* Reports for how long the machine has been "busy". Under --icount that counts instructions. */
void report_busy(void);

/* Two of perf's counters, whose sum is the number of kernel entries. */
struct entry_counter {
	int system_calls, page_faults;
};

enum counted {
	WHOLE_MACHINE, /* which must have only one CPU */
	CALLER_AND_CHILDREN,
};

struct entry_counter open_entry_counter(enum counted who, long tracepoint_id);
int64_t count_entries(struct entry_counter counter);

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

/* These two bodies for tasks call nothing of a runtime, so every C program can use them. */
void *spin(void *unused);
void *compute_and_tick(void *unused);

/* A thread's first malloc() sets up its cache, which is part of what a new thread costs. */
void allocate_once(void);

/* Gives the descriptors of @size TCP connections: a client at each even index, then its server. */
int *connect_pairs(void);

/* Listens on a free port of loopback, and announces the port. Connections inherit TCP_NODELAY. */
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

/* Takes in @count new bytes. If they end the request, does its work, resets it and gives true. */
bool request_add(struct request *request, size_t count);

#endif
