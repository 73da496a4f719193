/* SPDX-License-Identifier: MIT */
/* What differs between CPU families, apart from the stub in switch-*.S. */
#ifndef KLOOM_ARCH_H
#define KLOOM_ARCH_H

#include <errno.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <ucontext.h>

#if defined(__x86_64__)

/* What the stub leaves on the stack of a task that does not run. */
struct kloom__frame {
	/* padding, which keeps the registers at the offsets that tools expect. */
	uint64_t unused[2];
	uint32_t mxcsr;
	uint16_t x87_control, x87_status;
	uint64_t saved_errno;
	void *task;
	uint64_t r15, r14, r13, r12, rbx, rbp;
	void (*resume)(void);
};

static inline void kloom__frame_inherit_floating_point(struct kloom__frame *frame)
{
	__asm__ volatile("stmxcsr %0; fnstcw %1; fnstsw %2"
			 : "=m"(frame->mxcsr), "=m"(frame->x87_control), "=m"(frame->x87_status));
}

/* The x87 status flags can be loaded only as part of the whole x87 environment. */
static inline void kloom__frame_restore_floating_point(const struct kloom__frame *frame)
{
	const uint16_t flags = 0xff;
	struct {
		uint16_t control, unused, status, rest[11];
	} x87;

	__asm__ volatile("fnstenv %0" : "=m"(x87));
	x87.control = frame->x87_control;
	x87.status = (x87.status & ~flags) | (frame->x87_status & flags);
	__asm__ volatile("fldenv %0; ldmxcsr %1" : : "m"(x87), "m"(frame->mxcsr));
}

static inline long kloom__syscall6(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/*
 * Reads the first word of kloom__thread, which is the current task. It is in assembly so that the
 * compiler cannot reuse the thread's address across a switch.
 */
static inline void *kloom__thread_first_word(void)
{
	void *word;

	__asm__ volatile("movq kloom__thread@gottpoff(%%rip), %0; movq %%fs:(%0), %0"
			 : "=r"(word)
			 :
			 : "memory");
	return word;
}

/* How far kloom__thread is from the thread pointer. */
static inline long kloom__thread_offset(void)
{
	long offset;

	__asm__("movq kloom__thread@gottpoff(%%rip), %0" : "=r"(offset));
	return offset;
}

static inline char *kloom__thread_pointer(void)
{
	char *pointer;

	__asm__ volatile("movq %%fs:0, %0" : "=r"(pointer) : : "memory");
	return pointer;
}

/* AT_HWCAP2, which tells whether user space may use wrfsbase. */
extern unsigned long kloom__hwcap2 __attribute__((visibility("hidden")));

static inline void kloom__set_thread_pointer(char *pointer)
{
	const long has_fsgsbase = 2, arch_set_fs = 0x1002;

	if (__builtin_expect(kloom__hwcap2 & has_fsgsbase, has_fsgsbase))
		__asm__ volatile("wrfsbase %0" : : "r"(pointer) : "memory");
	else
		kloom__syscall6(SYS_arch_prctl, arch_set_fs, (long)pointer, 0, 0, 0, 0);
}

/*
 * Makes the calling function save and restore the callee-saved vector registers. x86-64 has none.
 */
#define kloom__forget_vector_registers() ((void)0)

static inline void kloom__relax(void)
{
	__asm__ volatile("pause");
}

static inline uintptr_t kloom__context_pc(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RIP];
}

static inline uintptr_t kloom__context_sp(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RSP];
}

/* Makes a signal handler return into fn, as though the interrupted code had called it. */
static inline void kloom__context_call(ucontext_t *context, void (*fn)(void))
{
	const greg_t red_zone = 128, direction_flag = 0x400;
	greg_t *regs = context->uc_mcontext.gregs;

	regs[REG_RSP] = ((regs[REG_RSP] - red_zone) & ~15) - 8;
	regs[REG_RIP] = (greg_t)fn;
	regs[REG_EFL] &= ~direction_flag;
	context->uc_mcontext.fpregs->ftw = 0;
}

/* For a context that is about to enter a function: the address to which that function returns. */
static inline uintptr_t kloom__context_return_address(const ucontext_t *context)
{
	return *(const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}

/* If a signal handler will return straight into a system call, gives its number. Otherwise -1. */
static inline long kloom__context_next_syscall(const ucontext_t *context)
{
	const greg_t *regs = context->uc_mcontext.gregs;
	const unsigned char *code = (const unsigned char *)regs[REG_RIP];

	return code[0] == 0x0f && code[1] == 0x05 ? regs[REG_RAX] : -1;
}

static inline void kloom__context_skip_syscall(ucontext_t *context, long result)
{
	context->uc_mcontext.gregs[REG_RIP] += 2;
	context->uc_mcontext.gregs[REG_RAX] = result;
}

#elif defined(__aarch64__)

struct kloom__frame {
	uint64_t x29;
	void (*resume)(void);
	uint64_t x19_to_x28[10];
	uint64_t d8_to_d15[8];
	uint64_t unused[2];
	void *task;
	uint64_t saved_errno;
	uint64_t fpcr, fpsr;
};

static inline void kloom__frame_inherit_floating_point(struct kloom__frame *frame)
{
	__asm__ volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(frame->fpcr), "=r"(frame->fpsr));
}

static inline void kloom__frame_restore_floating_point(const struct kloom__frame *frame)
{
	__asm__ volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(frame->fpcr), "r"(frame->fpsr));
}

static inline long kloom__syscall6(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	__asm__ volatile("svc #0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}

static inline void *kloom__thread_first_word(void)
{
	void *word, *base;

	__asm__ volatile("mrs %1, tpidr_el0\n\t"
			 "adrp %0, :gottprel:kloom__thread\n\t"
			 "ldr %0, [%0, #:gottprel_lo12:kloom__thread]\n\t"
			 "ldr %0, [%1, %0]"
			 : "=r"(word), "=r"(base)
			 :
			 : "memory");
	return word;
}

static inline long kloom__thread_offset(void)
{
	long offset;

	__asm__("adrp %0, :gottprel:kloom__thread; ldr %0, [%0, #:gottprel_lo12:kloom__thread]"
		: "=r"(offset));
	return offset;
}

static inline char *kloom__thread_pointer(void)
{
	char *pointer;

	__asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer) : : "memory");
	return pointer;
}

static inline void kloom__set_thread_pointer(char *pointer)
{
	__asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
}

#define kloom__forget_vector_registers() \
	__asm__ volatile("" ::: "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15")

static inline void kloom__relax(void)
{
	__asm__ volatile("yield");
}

static inline uintptr_t kloom__context_pc(const ucontext_t *context)
{
	return context->uc_mcontext.pc;
}

static inline uintptr_t kloom__context_sp(const ucontext_t *context)
{
	return context->uc_mcontext.sp;
}

static inline void kloom__context_call(ucontext_t *context, void (*fn)(void))
{
	context->uc_mcontext.sp &= ~15ULL;
	context->uc_mcontext.pc = (uintptr_t)fn;
}

static inline uintptr_t kloom__context_return_address(const ucontext_t *context)
{
	return context->uc_mcontext.regs[30];
}

static inline long kloom__context_next_syscall(const ucontext_t *context)
{
	const uint32_t svc = 0xd4000001;

	return *(uint32_t *)context->uc_mcontext.pc == svc ? (long)context->uc_mcontext.regs[8] :
							     -1;
}

static inline void kloom__context_skip_syscall(ucontext_t *context, long result)
{
	context->uc_mcontext.pc += 4;
	context->uc_mcontext.regs[0] = result;
}

#else
#error "kloom runs on x86-64 and arm64"
#endif

/* kloom__syscall(SYS_name, arguments...) gives a negative errno, and leaves errno alone. */
#define kloom__syscall(...) kloom__syscall_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define kloom__syscall_padded(number, a, b, c, d, e, f, ...) \
	kloom__syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* The kernel's signal set has 8 bytes, which match the first word of libc's sigset_t. */
#define KLOOM__SIGSET_SIZE 8

/* Repeats a kloom__syscall() for as long as signals interrupt it. */
#define kloom__restarting(call)            \
	({                                 \
		long result_;              \
		do                         \
			result_ = (call);  \
		while (result_ == -EINTR); \
		result_;                   \
	})

#endif /* KLOOM_ARCH_H */
