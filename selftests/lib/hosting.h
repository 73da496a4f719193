/* SPDX-License-Identifier: GPL-2.0-only */
/* Having a process's system calls caught, without the library. Only one file may include this. */
#ifndef SELFTESTS_HOSTING_H
#define SELFTESTS_HOSTING_H

#include <linux/futex.h>
#include <linux/sched.h>

#include "lib/raw.h"

#ifdef __x86_64__
#include <asm/prctl.h>
#endif

__attribute__((used)) static int bell;

_Static_assert(FUTEX_WAKE_PRIVATE == 129 && KLOOM_RING_REPORT == 1, "for the assembler");

void thread_entry(void) __attribute__((visibility("hidden")));

#ifdef __x86_64__
__asm__(".pushsection .text\n"
	"thread_entry: syscall; mov %rax, %r8; lea bell(%rip), %rdi; mov $129, %esi\n"
	"xor %edx, %edx; mov $1, %r10d; mov $202, %eax; syscall; ud2\n"
	".popsection");

/* The module enters such a function with no return address on the stack. */
#define ERRAND_ENTRY __attribute__((noreturn, force_align_arg_pointer))
#else
__asm__(".pushsection .text; .balign 4\n"
	"thread_entry: svc #0; mov x4, x0; adrp x0, bell; add x0, x0, #:lo12:bell; mov x1, #129\n"
	"mov x2, #0; mov x3, #1; mov x8, #98; svc #0; brk #0\n"
	".popsection");

#define ERRAND_ENTRY __attribute__((noreturn))
#endif

static const struct clone_args crew_clone_args = {
	.flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM,
};

#define HOST(...)                                                             \
	(&(struct kloom_ioc_host){ .bell = (uintptr_t)&bell,                  \
				   .thread_entry = (uintptr_t)thread_entry,   \
				   .clone_args = (uintptr_t)&crew_clone_args, \
				   .flags = KLOOM_HOST_PTHREADS,              \
				   __VA_ARGS__ })

/* No code lies in this range, so every call of a task's is caught. */
#define LIBRARY(entry, ...)       \
	(&(struct kloom_library){ \
		.start = 1, .end = 2, .errand_entry = (uintptr_t)(entry), __VA_ARGS__ })

/* These give a negative errno. */
static inline long or_errno(long result)
{
	return result == -1 ? -errno : result;
}

static inline long ring(long request, uintptr_t first, long second)
{
	return or_errno(syscall(SYS_futex, &bell, FUTEX_WAKE_PRIVATE, 0, request, first, second));
}

static inline long map_host_page(int device)
{
	return or_errno(
		(long)mmap(NULL, getpagesize(), PROT_NONE, MAP_PRIVATE, device, KLOOM_HOST_OFFSET));
}

static inline long visit(int device, pid_t process)
{
	int memory = open(FORMAT("/proc/%d/mem", process), O_RDONLY | O_CLOEXEC);
	long result = memory < 0 ? -errno : raw(device, KLOOM_IOC_VISIT, memory);

	close(memory);
	return result;
}

static inline bool is_caught(void)
{
	return ring(KLOOM_RING_HELLO, 0, 0) == 1;
}

/* Gives the page. */
static inline void *become_host(const struct kloom_ioc_host *settings)
{
	int device = raw_open();
	long page;

	CHECK_OK(raw(device, KLOOM_IOC_HOST, settings));
	page = map_host_page(device);
	CHECK_GT(page, 0);
	close(device);
	return as_ptr(page);
}

/* The compiler would feel free to move its own built-in past a change. */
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

static inline void set_thread_pointer(void *pointer)
{
#ifdef __x86_64__
	syscall(SYS_arch_prctl, ARCH_SET_FS, pointer);
#else
	__asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
#endif
}

static __thread void *own_thread_pointer;

/* Neither this nor the next is inlined, since the compiler takes the thread pointer for constant. */
__attribute__((noinline, unused)) static long call_from_there(void *own, long nr, const long *args)
{
	own_thread_pointer = own;
	return or_errno(syscall(nr, args[0], args[1], args[2], args[3], args[4], args[5]));
}

/* An errand's entry calls this first. The module puts the other pointer back when the call goes on. */
__attribute__((noinline, unused)) static void leave_errand_storage(void)
{
	set_thread_pointer(own_thread_pointer);
}

/* Only a task with thread-local storage of its own is sent on errands, so this call gets some. */
static inline long call_on_errand_storage(long nr, const long args[6])
{
	void *storage[1024] __attribute__((aligned(64))) = { 0 };
	void **middle = &storage[ARRAY_SIZE(storage) / 2], *own = get_thread_pointer();
	long result;

	*middle = middle;
	set_thread_pointer(middle);
	result = call_from_there(own, nr, args);
	set_thread_pointer(own);
	return result;
}

#endif
