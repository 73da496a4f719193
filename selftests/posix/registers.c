// SPDX-License-Identifier: GPL-2.0-only
/* A system call, a handler and a preemption leave a thread's registers and its stack alone. */
#include <fenv.h>
#include <linux/futex.h>
#include <poll.h>
#include <stddef.h>
#include <ucontext.h>

#include "kernel_threads.h"

struct machine {
	uint64_t general[32];
	uint64_t flags, below_stack;
	_Alignas(64) unsigned char vectors[4096];
};

_Static_assert(offsetof(struct machine, flags) == 256 && offsetof(struct machine, vectors) == 320,
	       "the assembly has these offsets");

/* Each loads the registers from @in, does one thing, and stores them in @out. */
typedef void probe_fn(const struct machine *in, struct machine *out);
/*
 * probe_call_without_stack() makes its call with a stack pointer at unmapped memory. probe_spin()
 * spins until the word that the call's second argument points to is set.
 */
probe_fn probe_call, probe_call_without_stack, probe_spin;

static void scramble(void *bytes, size_t size, unsigned int *seed)
{
	for (size_t i = 0; i < size; i++)
		((unsigned char *)bytes)[i] = (*seed = *seed * 1103515245 + 12345) >> 16;
}

#ifdef __x86_64__
#include <cpuid.h>

/* general[] is in the order of the instruction set. A call may change rax, rcx and r11. */
enum {
	RESULT = 0,
	NUMBER_OF_CALL = 0,
	SPARE = 3,
	GENERAL = 16
};
static const int arguments[] = { 7, 6, 2, 10, 8, 9 };
#define NOT_KEPT (1 << 0 | 1 << 1 | 1 << 4 | 1 << 11)
/* Carry, parity, adjust, zero, sign, direction and overflow. */
#define FLAGS 0xcd5
/* x87, SSE, AVX and the three parts of AVX-512. */
#define PARTS "0xe7"

__asm__(".macro each_register op\n"
	"	\\op rax, 0; \\op rcx, 1; \\op rdx, 2; \\op rbx, 3; \\op rbp, 5; \\op rsi, 6\n"
	"	.irp n, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	\\op r\\n, \\n\n"
	"	.endr\n"
	".endm\n"
	".macro load name, index\n"
	"	mov 8 * \\index(%rdi), %\\name\n"
	".endm\n"
	".macro store name, index\n"
	"	mov %\\name, 8 * \\index(%rdi)\n"
	".endm\n"
	".macro begin name\n"
	".globl \\name; \\name:\n"
	"	push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; push %rsi\n"
	"	mov $" PARTS ", %eax; xor %edx, %edx; xrstor 320(%rdi)\n"
	"	pushq 256(%rdi); popfq\n"
	"	mov 264(%rdi), %rax; mov %rax, -8(%rsp); mov %rax, -128(%rsp)\n"
	"	each_register load\n"
	"	load rdi, 7\n"
	".endm\n"
	".macro end\n"
	"	xchg %rdi, (%rsp)\n"
	"	each_register store\n"
	"	mov -8(%rsp), %rax; mov -128(%rsp), %rcx\n"
	"	pushfq; popq 256(%rdi); cld\n"
	"	add %rcx, %rax; mov %rax, 264(%rdi)\n"
	"	popq 8 * 7(%rdi)\n"
	"	mov $" PARTS ", %eax; xor %edx, %edx; xsave 320(%rdi)\n"
	"	pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx\n"
	"	ret\n"
	".endm\n"
	".pushsection .text\n"
	"begin probe_call; syscall; end\n"
	"begin probe_call_without_stack; xchg %rsp, %rbx; syscall; xchg %rsp, %rbx; end\n"
	"begin probe_spin; 1: mov (%rsi), %ecx; jrcxz 1b; end\n"
	".popsection\n");

static struct part {
	unsigned int offset, size;
} parts[8] = { [1] = { 160, 256 } };
static uint64_t enabled;

static bool can_probe(void)
{
	unsigned int a, b, c, d;

	__cpuid(1, a, b, c, d);
	if (!(c & bit_OSXSAVE))
		return false;
	__asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
	enabled = a & 0xe7;
	for (int i = 2; i < 8; i++)
		if (enabled >> i & 1)
			__cpuid_count(13, i, parts[i].size, parts[i].offset, c, d);
	return true;
}

static void prepare_vectors(struct machine *in, unsigned int *seed)
{
	__asm__ volatile("xsave %0" : "+m"(in->vectors) : "a"(enabled), "d"(0));
	for (int i = 1; i < 8; i++)
		scramble(in->vectors + parts[i].offset, parts[i].size, seed);
	/* The header says which parts to load. */
	memcpy(in->vectors + 512, &enabled, sizeof(enabled));
}

static void compare_vectors(const struct machine *in, const struct machine *out)
{
	/* The control words of x87 and of SSE. */
	CHECK_OK(memcmp(in->vectors, out->vectors, 2));
	CHECK_OK(memcmp(in->vectors + 24, out->vectors + 24, 4));
	for (int i = 1; i < 8; i++)
		if (memcmp(in->vectors + parts[i].offset, out->vectors + parts[i].offset,
			   parts[i].size))
			FAIL("part %d of the vector registers changed", i);
	/* The sum of the two ends of the red zone. */
	CHECK_EQ(out->below_stack, 2 * in->below_stack);
}

static uintptr_t pc_in(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RIP];
}

static uint64_t spare_in(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RBX];
}

#else

/* A call may change only x0. */
enum {
	RESULT = 0,
	NUMBER_OF_CALL = 8,
	SPARE = 19,
	GENERAL = 31
};
static const int arguments[] = { 0, 1, 2, 3, 4, 5 };
#define NOT_KEPT 1
#define FLAGS 0xf0000000

__asm__(".macro each_register op, base\n"
	"	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
	"	\\op q\\n, [\\base, 320 + 16 * \\n]\n"
	"	.if \\n < 30\n"
	"	\\op x\\n, [\\base, 8 * \\n]\n"
	"	.endif\n"
	"	.endr\n"
	".endm\n"
	/* The caller's registers are kept on the stack, in the layout of a struct machine. */
	".macro begin name\n"
	".globl \\name; \\name:\n"
	"	sub sp, sp, 832; each_register str, sp; str x30, [sp, 240]\n"
	"	mov x30, x0; ldr x0, [x30, 256]; msr nzcv, x0\n"
	"	each_register ldr, x30; ldr x30, [x30, 240]\n"
	".endm\n"
	".macro end\n"
	"	str x30, [sp, 248]; ldr x30, [sp, 8]\n"
	"	each_register str, x30\n"
	"	mrs x0, nzcv; str x0, [x30, 256]\n"
	"	ldr x0, [sp, 248]; str x0, [x30, 240]\n"
	"	each_register ldr, sp; ldr x30, [sp, 240]; add sp, sp, 832\n"
	"	ret\n"
	".endm\n"
	".macro swap_stack\n"
	"	add sp, sp, x19; sub x19, sp, x19; sub sp, sp, x19\n"
	".endm\n"
	".pushsection .text\n"
	".balign 4\n"
	"begin probe_call; svc 0; end\n"
	"begin probe_call_without_stack; swap_stack; svc 0; swap_stack; end\n"
	"begin probe_spin; 1: ldr w0, [x1]; cbz w0, 1b; end\n"
	".popsection\n");

static bool can_probe(void)
{
	return true;
}

static void prepare_vectors(struct machine *in, unsigned int *seed)
{
	scramble(in->vectors, 512, seed);
}

static void compare_vectors(const struct machine *in, const struct machine *out)
{
	CHECK_OK(memcmp(in->vectors, out->vectors, 512));
}

static uintptr_t pc_in(const ucontext_t *context)
{
	return context->uc_mcontext.pc;
}

static uint64_t spare_in(const ucontext_t *context)
{
	return context->uc_mcontext.regs[SPARE];
}

#endif

#define NEEDS_PROBE() NEEDS(can_probe(), "needs XSAVE")

static __thread uint64_t spare;

/* @call has the number of a system call and its six arguments. Gives the result. */
static long probe(probe_fn *fn, const long call[7])
{
	static const int modes[] = { FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO };
	static atomic_int probes;
	unsigned int seed = ++probes;
	int mode = modes[seed % 3];
	struct machine in = { 0 }, out = { 0 };

	CHECK_OK(fesetround(mode));
	scramble(&in, offsetof(struct machine, vectors), &seed);
	prepare_vectors(&in, &seed);
	in.flags &= FLAGS;
	/*
	 * This register serves as the bad stack pointer, so it is aligned and points at unmapped
	 * memory.
	 */
	spare = in.general[SPARE] &= 0xff0;
	in.general[NUMBER_OF_CALL] = call[0];
	for (int i = 0; i < 6; i++)
		in.general[arguments[i]] = call[i + 1];

	fn(&in, &out);

	for (int i = 0; i < GENERAL; i++)
		if (!(NOT_KEPT >> i & 1) && out.general[i] != in.general[i])
			FAIL("call %ld changed register %d from %#lx to %#lx", call[0], i,
			     in.general[i], out.general[i]);
	CHECK_EQ(out.flags & FLAGS, in.flags);
	compare_vectors(&in, &out);
	CHECK_EQ(fegetround(), mode);
	return out.general[RESULT];
}

#define PROBE(fn, ...) probe(fn, (const long[7]){ __VA_ARGS__ })

static probe_fn *caller;

static void *write_later(void *fd)
{
	nap();
	put_byte((intptr_t)fd, 'x');
	return NULL;
}

/* Waits, calls about the thread itself, harmless ones, and one that ties it to a kernel thread. */
static void *make_calls(void *unused)
{
	pthread_t writer;
	int fds[2], word = 0;
	sigset_t set;

	unix_pair(fds);
	writer = start_thread(write_later, as_ptr(fds[1]));
	CHECK_EQ(PROBE(caller, SYS_read, fds[0], (long)&set, 1), 1);
	join_thread(writer);
	CHECK_EQ(PROBE(caller, SYS_write, fds[0], (long)"x", 1), 1);
	CHECK_EQ(PROBE(caller, SYS_nanosleep, (long)span(BRIEF)), 0);
	CHECK_EQ(PROBE(caller, SYS_futex, (long)&word, FUTEX_WAIT_PRIVATE, 0, (long)span(BRIEF)),
		 -ETIMEDOUT);
	CHECK_EQ(PROBE(caller, SYS_futex, (long)&word, FUTEX_WAKE_PRIVATE, 1), 0);
	CHECK_EQ(PROBE(caller, SYS_ppoll, (long)&(struct pollfd){ fds[0], POLLIN, 0 }, 1,
		       (long)span(BRIEF)),
		 0);
	CHECK_EQ(PROBE(caller, SYS_sched_yield), 0);
	CHECK_EQ(PROBE(caller, SYS_gettid), gettid());
	CHECK_EQ(PROBE(caller, SYS_rt_sigprocmask, SIG_BLOCK, 0, (long)&set, 8), 0);
	CHECK_EQ(PROBE(caller, SYS_getpid), getpid());
	CHECK_EQ(PROBE(caller, 9999), -ENOSYS);
	CHECK_EQ(PROBE(caller, SYS_unshare, CLONE_FS), 0);
	CHECK_EQ(PROBE(caller, SYS_nanosleep, (long)span(BRIEF)), 0);
	return NULL;
}

static void make_calls_everywhere(probe_fn *fn)
{
	caller = fn;
	in_crowd(make_calls);
	make_calls(NULL);
}

TEST(system_calls_keep_every_register)
{
	NEEDS_PROBE();
	make_calls_everywhere(probe_call);
}

TEST(system_calls_need_no_stack)
{
	NEEDS_PROBE();
	make_calls_everywhere(probe_call_without_stack);
}

static atomic_int started, stop;

static void *spin(void *unused)
{
	started++;
	PROBE(probe_spin, 0, 0, (long)&stop);
	CHECK(stop);
	return NULL;
}

TEST(preemption_keeps_every_register)
{
	pthread_t spinners[CROWD];

	NEEDS_PROBE();
	start_crowd(spinners, spin);
	AWAIT(started == CROWD);
	usleep(20000);
	stop = 1;
	finish_crowd(spinners);
}

static atomic_int seen_in_probe;

static void look_and_wait(int signal, siginfo_t *info, void *context)
{
	uintptr_t pc = pc_in(context);

	/* The probes follow each other, and none is longer than this. */
	if (pc > (uintptr_t)probe_call && pc < (uintptr_t)probe_spin + 1024 &&
	    spare_in(context) == spare)
		seen_in_probe++;
	CHECK_OK(fesetround(FE_TONEAREST));
	nap();
	handled++;
}

static void catch_signal(int flags)
{
	struct sigaction action = { .sa_sigaction = look_and_wait, .sa_flags = SA_SIGINFO | flags };

	CHECK_SYS(sigaction(SIGUSR1, &action, NULL));
}

static void signal_and_await(pthread_t thread)
{
	int before = handled;

	CHECK_OK(pthread_kill(thread, SIGUSR1));
	AWAIT(handled > before);
}

TEST(a_handler_sees_and_keeps_the_registers_of_a_spinner)
{
	pthread_t spinner;

	NEEDS_PROBE();
	catch_signal(0);
	spinner = start_thread(spin, NULL);
	AWAIT(started);
	AWAIT((signal_and_await(spinner), seen_in_probe));
	stop = 1;
	join_thread(spinner);
}

static void *read_a_byte(void *fd)
{
	char byte;

	started++;
	return as_ptr(PROBE(probe_call, SYS_read, (long)fd, (long)&byte, 1));
}

static long interrupt_a_read(int flags)
{
	pthread_t reader;
	int fds[2];

	catch_signal(flags);
	unix_pair(fds);
	reader = start_thread(read_a_byte, as_ptr(fds[0]));
	AWAIT(started);
	await_waiters();
	signal_and_await(reader);
	CHECK_EQ(seen_in_probe, 1);
	await_waiters();
	put_byte(fds[1], 'x');
	return join_thread(reader);
}

TEST(a_handler_sees_and_keeps_the_registers_of_a_call_that_it_ends)
{
	NEEDS_PROBE();
	CHECK_EQ(interrupt_a_read(0), -EINTR);
}

TEST(a_handler_sees_and_keeps_the_registers_of_a_call_that_restarts)
{
	NEEDS_PROBE();
	CHECK_EQ(interrupt_a_read(SA_RESTART), 1);
}

#ifdef __x86_64__
/* The numbers of i386. As numbers of x86-64, the last three are exit, clone and futex. */
enum {
	READ_32 = 3,
	GETPID_32 = 20,
	GETTID_32 = 224,
	UMASK_32 = 60,
	MPX_32 = 56,
	GETEGID_32 = 202
};

static int call_32(int number, uintptr_t first, uintptr_t second, uintptr_t third)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third)
			 : "r8", "r9", "r10", "r11", "memory");
	return number;
}

static void *try_call_32(void *unused)
{
	signal(SIGSEGV, _exit);
	return as_ptr(call_32(GETPID_32, 0, 0, 0) != getpid());
}

static void *make_calls_32(void *unused)
{
	char *low = CHECK_SYS(mmap(NULL, 1, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0));
	pthread_t writer;
	int fds[2];

	umask(027);
	CHECK_EQ(call_32(UMASK_32, 022, 0, 0), 027);
	CHECK_EQ(call_32(MPX_32, CLONE_VM | CLONE_THREAD, 0, 0), -ENOSYS);
	CHECK_EQ(call_32(GETEGID_32, 0, 0, 0), getegid());
	CHECK_GT(call_32(GETTID_32, 0, 0, 0), 0);
	unix_pair(fds);
	writer = start_thread(write_later, as_ptr(fds[1]));
	CHECK_EQ(call_32(READ_32, fds[0], (uintptr_t)low, 1), 1);
	CHECK_EQ(*low, 'x');
	join_thread(writer);
	return as_ptr(1);
}

TEST(calls_of_32_bits_keep_their_own_numbers)
{
	NEEDS(!wait_child(start_process(try_call_32, NULL)), "the kernel has no int 0x80");
	CHECK(in_thread(make_calls_32, NULL));
	CHECK(make_calls_32(NULL));
}
#endif

TEST_HARNESS_MAIN
