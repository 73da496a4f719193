/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Having a process's system calls intercepted, without the library. Only one file of a program may
 * include this.
 */
#ifndef SELFTESTS_INTERCEPT_H
#define SELFTESTS_INTERCEPT_H

#include <linux/futex.h>
#include <linux/sched.h>

#include "lib/raw.h"

__attribute__((used)) static int doorbell;

_Static_assert(FUTEX_WAKE_PRIVATE == 129 && KLOOM_DOORBELL_REPORT == 1, "for the assembler");

void thread_entry(void) __attribute__((visibility("hidden")));

/*
 * The module is told that this function is the whole library, so it intercepts every call that a
 * task makes from anywhere else.
 */
long library_call(long first, long second, long third, long nr)
	__attribute__((visibility("hidden")));
void library_end(void) __attribute__((visibility("hidden")));

#ifdef __x86_64__
__asm__(".pushsection .text\n"
	"thread_entry: syscall; mov %rax, %r8; lea doorbell(%rip), %rdi; mov $129, %esi\n"
	"xor %edx, %edx; mov $1, %r10d; mov $202, %eax; syscall; ud2\n"
	"library_call: mov %rcx, %rax; syscall; ret; library_end:\n"
	".popsection");

/* The module enters such a function with no return address on the stack. */
#define UPCALL_ENTRY __attribute__((noreturn, force_align_arg_pointer))
#else
__asm__(".pushsection .text; .balign 4\n"
	"thread_entry: svc #0; mov x4, x0; adrp x0, doorbell; add x0, x0, #:lo12:doorbell; mov x1, #129\n"
	"mov x2, #0; mov x3, #1; mov x8, #98; svc #0; brk #0\n"
	"library_call: mov x8, x3; svc #0; ret; library_end:\n"
	".popsection");

#define UPCALL_ENTRY __attribute__((noreturn))
#endif

static const struct clone_args crew_clone_args = {
	.flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM,
};

#define INTERCEPT(...)                                                             \
	(&(struct kloom_ioc_intercept){ .doorbell = (uintptr_t)&doorbell,          \
					.thread_entry = (uintptr_t)thread_entry,   \
					.clone_args = (uintptr_t)&crew_clone_args, \
					.flags = KLOOM_INTERCEPT_PTHREADS,         \
					__VA_ARGS__ })

#define LIBRARY(entry, ...)                                           \
	(&(struct kloom_library){ .start = (uintptr_t)library_call,   \
				  .end = (uintptr_t)library_end,      \
				  .upcall_entry = (uintptr_t)(entry), \
				  .birth_offset = birth_offset(),     \
				  __VA_ARGS__ })

/*
 * Turns -1 into a negative errno, which the functions below give on failure. It is not inlined,
 * since a switch changes the address of errno.
 */
__attribute__((noinline, unused)) static long or_errno(long result)
{
	__asm__ volatile("" : : : "memory");
	return result == -1 ? -errno : result;
}

static inline long call_doorbell(long request, uintptr_t first, long second)
{
	return or_errno(
		syscall(SYS_futex, &doorbell, FUTEX_WAKE_PRIVATE, 0, request, first, second));
}

static inline long serve_tasks(const void *library)
{
	return call_doorbell(KLOOM_DOORBELL_SERVE_TASKS, (uintptr_t)library, 0);
}

static inline bool is_task_id(pid_t id)
{
	return id >= KLOOM_FIRST_PTHREAD_ID && id <= KLOOM_LAST_PTHREAD_ID;
}

static inline long map_intercept_page(int device)
{
	return or_errno((long)mmap(NULL, getpagesize(), PROT_NONE, MAP_PRIVATE, device,
				   KLOOM_INTERCEPT_OFFSET));
}

static inline long attach_to(int device, pid_t process)
{
	int memory = open(FORMAT("/proc/%d/mem", process), O_RDONLY | O_CLOEXEC);
	long result = memory < 0 ? -errno : raw(device, KLOOM_IOC_ATTACH, memory);

	close(memory);
	return result;
}

static inline bool is_caught(void)
{
	return call_doorbell(KLOOM_DOORBELL_HELLO, 0, 0) == 1;
}

/* Gives the page whose mapping keeps the interception on. */
static inline void *intercept_calls(const struct kloom_ioc_intercept *settings)
{
	int device = raw_open();
	long page;

	CHECK_OK(raw(device, KLOOM_IOC_INTERCEPT, settings));
	page = map_intercept_page(device);
	CHECK_GT(page, 0);
	close(device);
	return as_ptr(page);
}

/*
 * The compiler's built-in would not do: the compiler may move it past a switch, which changes the
 * thread pointer.
 */
static inline void *get_thread_pointer(void)
{
	void *pointer;

#ifdef __x86_64__
	__asm__ volatile("mov %%fs:0, %0" : "=r"(pointer) : : "memory");
#else
	__asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer) : : "memory");
#endif
	return pointer;
}

static __thread const void *asked_birth;

/* No function that uses asked_birth is inlined, since a switch changes that variable's address. */
__attribute__((noinline, unused)) static long birth_offset(void)
{
	return (long)((uintptr_t)&asked_birth - (uintptr_t)get_thread_pointer());
}

#define BIRTH_STACK_SIZE (256 << 10)

/* A birth lies in the page below its pthread's stack, and is never freed. */
struct birth {
	struct kloom_birth asked;
	pthread_t thread;
	int device;
	struct kloom_ioc_spawn spawn;
};

static inline struct birth *new_birth(int device, uint64_t task, uint32_t flags)
{
	size_t page = getpagesize();
	struct birth *birth = CHECK_SYS(mmap(NULL, page + BIRTH_STACK_SIZE, PROT_READ | PROT_WRITE,
					     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	birth->asked.stack = (uintptr_t)birth + page;
	birth->asked.stack_size = BIRTH_STACK_SIZE;
	birth->device = device;
	birth->spawn = *SPAWN(task, .flags = KLOOM_SPAWN_PTHREAD | flags);
	return birth;
}

/*
 * Makes a pthread on the birth's stack. The module reads @asked as the struct kloom_birth for the
 * clone. Gives the result of pthread_create().
 */
__attribute__((noinline, unused)) static int create_with(struct birth *birth, const void *asked,
							 void *(*child)(void *))
{
	pthread_attr_t attributes;
	int error;

	CHECK_OK(pthread_attr_init(&attributes));
	CHECK_OK(pthread_attr_setstack(&attributes, (char *)birth + getpagesize(),
				       BIRTH_STACK_SIZE));
	asked_birth = asked;
	error = pthread_create(&birth->thread, &attributes, child, birth);
	asked_birth = NULL;
	pthread_attr_destroy(&attributes);
	return error;
}

/*
 * The child's function. It returns only after an error, since the thread that later runs the task
 * carries on with its own code, as raw.h describes.
 */
static inline void *spawn_self(void *data)
{
	struct birth *birth = data;

	return as_ptr(raw_ioctl(birth->device, KLOOM_IOC_SPAWN, (uintptr_t)&birth->spawn,
				birth->spawn.sp));
}

static inline struct birth *give_birth(int device, uint64_t task, uint32_t flags)
{
	struct birth *birth = new_birth(device, task, flags);

	CHECK_OK(create_with(birth, birth, spawn_self));
	CHECK(is_task_id(birth->asked.id));
	CHECK_EQ(pthread_tryjoin_np(birth->thread, NULL), EBUSY);
	return birth;
}

/* Makes FIRST_TASK by a birth. The calling thread becomes a carrier, and runs that task. */
static inline struct birth *become_born(int device, uint32_t flags)
{
	struct birth *birth = give_birth(device, FIRST_TASK, flags);

	CHECK_OK(raw(device, KLOOM_IOC_RUN, 0));
	CHECK_EQ(raw_switched_to, FIRST_TASK);
	return birth;
}

#endif
