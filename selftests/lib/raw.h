/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The device without the library. A switch changes the stack pointer, and raw() puts the old one
 * back. So the caller carries on with its own code, as whichever task the module chose, and tasks
 * need no stacks. A signal handler must use SA_ONSTACK.
 */
#ifndef SELFTESTS_RAW_H
#define SELFTESTS_RAW_H

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "lib/system.h"
#include "uapi/kloom.h"

/*
 * This is not inlined: a switch to a task that was born changes the thread pointer, which the
 * compiler assumes to be constant.
 */
__attribute__((noinline, unused)) static uint64_t *raw_last_switch(void)
{
	static __thread uint64_t sp;

	__asm__ volatile("" : : : "memory");
	return &sp;
}

/* The stack pointer with which the last raw() returned, or 0 if the request left it unchanged. */
#define raw_switched_to (*raw_last_switch())

/*
 * Makes the request with the stack pointer set to @sp, or unchanged if @sp is 0. A switch to or
 * from a task that was born overwrites r9, or x15 on arm64.
 */
static inline long raw_ioctl(long fd, unsigned long request, uintptr_t argument, uint64_t sp)
{
	uint64_t own, after = sp;

#if defined(__x86_64__)
	long result = SYS_ioctl;

	__asm__ volatile("mov %%rsp, %1; test %2, %2; cmovnz %2, %%rsp\n\t"
			 "syscall; mov %%rsp, %2; mov %1, %%rsp"
			 : "+a"(result), "=&r"(own), "+&r"(after)
			 : "D"(fd), "S"(request), "d"(argument)
			 : "rcx", "r9", "r11", "memory");
#else
	register long number __asm__("x8") = SYS_ioctl;
	register long result __asm__("x0") = fd;
	register long second __asm__("x1") = request;
	register long third __asm__("x2") = argument;

	__asm__ volatile("mov %1, sp; cbz %2, 1f; mov sp, %2\n"
			 "1: svc #0; mov %2, sp; mov sp, %1"
			 : "+r"(result), "=&r"(own), "+&r"(after)
			 : "r"(number), "r"(second), "r"(third)
			 : "x15", "memory");
#endif
	fd = result;
	raw_switched_to = after == (sp ?: own) ? 0 : after;
	return fd;
}

/*
 * Any request may give EINTR, because a tick can leave task work that sends the carrier home. The
 * carrier then has to make RUN again, which this does. A test that expects EINTR must use
 * raw_ioctl().
 */
static inline long raw_request(long fd, unsigned long request, uintptr_t argument)
{
	for (;; request = KLOOM_IOC_RUN, argument = 0) {
		long result = raw_ioctl(fd, request, argument, 0);

		if (result != -EINTR || request == KLOOM_IOC_PREEMPT || request == KLOOM_IOC_MANAGE)
			return result;
	}
}

/* Gives a negative errno. */
#define raw(fd, request, argument) raw_request(fd, request, (uintptr_t)(argument))

/* The request, as a caller with a struct of another size would make it. */
#define WITH_SIZE(request, size) (((request) & ~IOCSIZE_MASK) | (size) << IOCSIZE_SHIFT)

#define TASK_ID(generation, slot) ((uint64_t)(generation) << KLOOM_SLOT_BITS | (slot))
#define FIRST_TASK TASK_ID(1, 0)
#define SECOND_TASK TASK_ID(1, 1)

/* Valid arguments, with the fields that are given in place of the usual ones. */
#pragma GCC diagnostic ignored "-Woverride-init"
#pragma GCC diagnostic ignored "-Woverride-init-side-effects"
#define SETUP(...)                                                    \
	(&(struct kloom_ioc_setup){ .flags = KLOOM_SETUP_COOPERATIVE, \
				    .executors = 1,                   \
				    .max_carriers = 8,                \
				    .min_spares = 1,                  \
				    .slice = MSEC,                    \
				    __VA_ARGS__ })
#define SPAWN(task, ...) (&(struct kloom_ioc_spawn){ .id = (task), .sp = (task), __VA_ARGS__ })
#define CLASS(...) (&(struct kloom_ioc_class){ .weight = 100, __VA_ARGS__ })
#define SET_CLASS(task, ...) (&(struct kloom_ioc_set_class){ .id = (task), __VA_ARGS__ })
#define MANAGE(...) (&(struct kloom_ioc_manage){ .flags = KLOOM_MANAGE_NO_DEMAND, __VA_ARGS__ })
#define HOLD(...) (&(struct kloom_ioc_hold){ __VA_ARGS__ })
#define DELAYS(...) (&(struct kloom_ioc_delays){ __VA_ARGS__ })
#define STATS(...) (&(struct kloom_ioc_stats){ .executor = KLOOM_ALL_EXECUTORS, __VA_ARGS__ })
#define TASKS(...)                                                                      \
	(&(struct kloom_ioc_tasks){ .entries = (uintptr_t)(struct kloom_ioc_task[1]){}, \
				    .entry_size = sizeof(struct kloom_ioc_task),        \
				    .nr_entries = 1,                                    \
				    __VA_ARGS__ })
#define WAIT(...) (&(struct kloom_ioc_wait){ .deadline = 0, __VA_ARGS__ })
#define TRANSFER(socket, ...)          \
	(&(struct kloom_ioc_transfer){ \
		.fd = (socket), .buffer = (uintptr_t)(char[1]){ 'x' }, .size = 1, __VA_ARGS__ })
#define STORAGE(file, ...) (&(struct kloom_ioc_storage){ .fd = (file), __VA_ARGS__ })
#define EXCHANGE(socket, ...)                                                    \
	(&(struct kloom_ioc_exchange){ .send_buffer = (uintptr_t) "x",           \
				       .send_size = 1,                           \
				       .receive.fd = (socket),                   \
				       .receive.buffer = (uintptr_t)(char[1]){}, \
				       .receive.size = 1,                        \
				       __VA_ARGS__ })

static inline int raw_open(void)
{
	return CHECK_SYS(open("/dev/kloom", O_RDWR | O_CLOEXEC));
}

static inline int raw_runtime(const struct kloom_ioc_setup *setup)
{
	int device = raw_open();

	CHECK_OK(raw(device, KLOOM_IOC_SETUP, setup));
	return device;
}

/* The calling thread becomes a carrier, and runs this new task. */
static inline void raw_become(int device, uint64_t task)
{
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(task)));
	CHECK_OK(raw(device, KLOOM_IOC_RUN, 0));
	CHECK_EQ(raw_switched_to, task);
}

/* Makes the caller FIRST_TASK of a new runtime, and gives its descriptor. */
static inline int raw_task(void)
{
	int device = raw_runtime(SETUP());

	raw_become(device, FIRST_TASK);
	return device;
}

static inline struct kloom_ioc_version raw_version(void)
{
	struct kloom_ioc_version version = { 0 };
	int device = raw_open();

	CHECK_OK(raw(device, KLOOM_IOC_VERSION, &version));
	close(device);
	return version;
}

static inline struct kloom_ioc_stats raw_stats(int device)
{
	struct kloom_ioc_stats stats = *STATS();

	CHECK_OK(raw(device, KLOOM_IOC_STATS, &stats));
	return stats;
}

/* The first address that cannot be touched, after a page that can. */
static inline char *edge_of_memory(void)
{
	size_t page = getpagesize();
	char *pages = shared_memory(2 * page);

	CHECK_SYS(mprotect(pages + page, page, PROT_NONE));
	return pages + page;
}

#endif
