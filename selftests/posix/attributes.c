// SPDX-License-Identifier: GPL-2.0-only
/* What a thread is created with, and what can be asked or changed later. */
#include <fenv.h>
#include <sys/prctl.h>

#include "posix.h"

static atomic_int flag;

static pthread_attr_t *new_attr(void)
{
	static pthread_attr_t attr;

	CHECK_OK(pthread_attr_init(&attr));
	return &attr;
}

struct stack {
	char *base;
	size_t size, guard;
};

static void *describe_stack(void *result)
{
	struct stack *stack = result;
	pthread_attr_t attr;

	CHECK_OK(pthread_getattr_np(pthread_self(), &attr));
	CHECK_OK(pthread_attr_getstack(&attr, (void **)&stack->base, &stack->size));
	CHECK_OK(pthread_attr_getguardsize(&attr, &stack->guard));
	CHECK_GT(&attr, stack->base);
	CHECK_LT(&attr, stack->base + stack->size);
	CHECK_OK(pthread_attr_destroy(&attr));
	return NULL;
}

static struct stack stack_with(const pthread_attr_t *attr)
{
	struct stack stack;

	join_thread(start_thread_with(attr, describe_stack, &stack));
	return stack;
}

static void *use_stack(void *size)
{
	volatile char block[(size_t)size];

	block[0] = 1;
	for (size_t i = 64 << 10; i < (size_t)size; i += 64 << 10)
		block[i] = 1;
	return as_ptr(block[0]);
}

THREAD_TEST(the_default_stack_is_as_large_as_attr_says)
{
	size_t size;

	CHECK_OK(pthread_attr_getstacksize(new_attr(), &size));
	CHECK_GE(stack_with(NULL).size, size);
	CHECK_EQ(in_thread(use_stack, as_ptr(size - (64 << 10))), 1);
}

THREAD_TEST(a_stack_size_is_honoured)
{
	static const size_t sizes[] = { 256 << 10, 32 << 20, (1 << 20) + 4096 };
	pthread_attr_t *attr = new_attr();

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		CHECK_OK(pthread_attr_setstacksize(attr, sizes[i]));
		CHECK_GE(stack_with(attr).size, sizes[i]);
		CHECK_EQ(join_thread(
				 start_thread_with(attr, use_stack, as_ptr(sizes[i] - (32 << 10)))),
			 1);
	}
}

THREAD_TEST(the_smallest_stack_is_enough_to_wait)
{
	pthread_attr_t *attr = new_attr();

	CHECK_OK(pthread_attr_setstacksize(attr, PTHREAD_STACK_MIN));
	CHECK_EQ(join_thread(start_thread_with(attr, nap_and_give, &flag)), &flag);
}

THREAD_TEST(an_impossible_stack_is_an_error)
{
	pthread_attr_t *attr = new_attr();
	pthread_t thread;

	CHECK_OK(pthread_attr_setstacksize(attr, (size_t)1 << 60));
	CHECK_EQ(pthread_create(&thread, attr, give_back, NULL), EAGAIN);
}

THREAD_TEST(a_thread_runs_on_the_callers_stack_which_is_free_after_the_join)
{
	pthread_attr_t *attr = new_attr();
	size_t size = 256 << 10;

	for (int i = 0; i < 3; i++) {
		char *base = CHECK_SYS(mmap(NULL, size, PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
		struct stack stack;

		CHECK_OK(pthread_attr_setstack(attr, base, size));
		stack = stack_with(attr);
		CHECK_EQ(stack.base, base);
		CHECK_EQ(stack.size, size);
		CHECK_SYS(mprotect(base, size, PROT_NONE));
		CHECK_EQ(in_thread(give_back, base), base);
	}
}

static void *touch_guard(void *unused)
{
	struct stack stack;

	describe_stack(&stack);
	CHECK_GE(stack.guard, 64 << 10);
	return as_ptr(*(volatile char *)(stack.base - (64 << 10)));
}

TEST_SIGNAL(a_guard_size_is_honoured, SIGSEGV)
{
	pthread_attr_t *attr = new_attr();

	CHECK_SYS(prctl(PR_SET_DUMPABLE, 0));
	CHECK_OK(pthread_attr_setguardsize(attr, 64 << 10));
	join_thread(start_thread_with(attr, touch_guard, NULL));
}

THREAD_TEST(the_default_attributes_can_be_changed)
{
	pthread_attr_t *attr = new_attr();

	CHECK_OK(pthread_attr_setstacksize(attr, 24 << 20));
	CHECK_OK(pthread_setattr_default_np(attr));
	CHECK_GE(stack_with(NULL).size, 24 << 20);
}

static int detach_state(pthread_t thread)
{
	pthread_attr_t attr;
	int state;

	CHECK_OK(pthread_getattr_np(thread, &attr));
	CHECK_OK(pthread_attr_getdetachstate(&attr, &state));
	CHECK_OK(pthread_attr_destroy(&attr));
	return state;
}

THREAD_TEST(the_detach_state_is_kept_and_shown)
{
	pthread_attr_t *attr = new_attr();
	pthread_t joinable = start_thread_with(attr, stay_until, &flag), detached;

	CHECK_OK(pthread_attr_setdetachstate(attr, PTHREAD_CREATE_DETACHED));
	detached = start_thread_with(attr, stay_until, &flag);
	CHECK_EQ(pthread_join(detached, NULL), EINVAL);
	CHECK_EQ(detach_state(detached), PTHREAD_CREATE_DETACHED);
	CHECK_EQ(detach_state(joinable), PTHREAD_CREATE_JOINABLE);
	CHECK_OK(pthread_detach(joinable));
	CHECK_EQ(detach_state(joinable), PTHREAD_CREATE_DETACHED);
}

THREAD_TEST(the_scope_is_the_system)
{
	pthread_attr_t *attr = new_attr();

	CHECK_EQ(pthread_attr_setscope(attr, PTHREAD_SCOPE_PROCESS), ENOTSUP);
	CHECK_OK(pthread_attr_setscope(attr, PTHREAD_SCOPE_SYSTEM));
	CHECK_EQ(join_thread(start_thread_with(attr, give_back, attr)), attr);
}

static void *check_mask(void *unused)
{
	CHECK(is_blocked(SIGUSR2) && !is_blocked(SIGUSR1));
	return NULL;
}

THREAD_TEST(a_mask_in_the_attributes_replaces_the_creators)
{
	pthread_attr_t *attr = new_attr();
	sigset_t set = only_signal(SIGUSR2);

	mask_signal(SIG_BLOCK, SIGUSR1);
	CHECK_OK(pthread_attr_setsigmask_np(attr, &set));
	join_thread(start_thread_with(attr, check_mask, NULL));
}

/* Scheduling */

#define SCHEDULE(policy, priority) ((policy)*1000 + (priority))

static int schedule_of(pthread_t thread)
{
	struct sched_param param;
	int policy;

	CHECK_OK(pthread_getschedparam(thread, &policy, &param));
	return SCHEDULE(policy, param.sched_priority);
}

static void *own_schedule(void *unused)
{
	return as_ptr(schedule_of(pthread_self()));
}

/* What the kernel has must be what libc says. */
static void *real_schedule(void *unused)
{
	struct sched_param param;

	nap();
	CHECK_SYS(sched_getparam(0, &param));
	CHECK_EQ(SCHEDULE(sched_getscheduler(0), param.sched_priority), own_schedule(NULL));
	return own_schedule(NULL);
}

static int set_schedule(pthread_t thread, int policy, int priority)
{
	return pthread_setschedparam(thread, policy, &(struct sched_param){ priority });
}

static pthread_attr_t *scheduled(int inherit, int policy, int priority)
{
	pthread_attr_t *attr = new_attr();

	CHECK_OK(pthread_attr_setinheritsched(attr, inherit));
	CHECK_OK(pthread_attr_setschedpolicy(attr, policy));
	CHECK_OK(pthread_attr_setschedparam(attr, &(struct sched_param){ priority }));
	return attr;
}

static bool real_time_is_allowed(void)
{
	return !set_schedule(pthread_self(), SCHED_FIFO, 1) &&
	       !set_schedule(pthread_self(), SCHED_OTHER, 0);
}

#define NEED_REAL_TIME()                                    \
	do {                                                \
		if (!real_time_is_allowed())                \
			SKIP(return, "needs CAP_SYS_NICE"); \
	} while (0)

THREAD_TEST(the_policy_in_attr_counts_only_when_explicit)
{
	CHECK_EQ(join_thread(start_thread_with(scheduled(PTHREAD_INHERIT_SCHED, SCHED_FIFO, 3),
					       own_schedule, NULL)),
		 SCHEDULE(SCHED_OTHER, 0));
	CHECK_EQ(join_thread(start_thread_with(scheduled(PTHREAD_EXPLICIT_SCHED, SCHED_OTHER, 0),
					       own_schedule, NULL)),
		 SCHEDULE(SCHED_OTHER, 0));
}

static void *schedule_of_child(void *unused)
{
	return in_thread(real_schedule, NULL);
}

TEST(an_explicit_real_time_policy_holds_and_is_inherited)
{
	NEED_REAL_TIME();
	CHECK_EQ(join_thread(start_thread_with(scheduled(PTHREAD_EXPLICIT_SCHED, SCHED_FIFO, 3),
					       real_schedule, NULL)),
		 SCHEDULE(SCHED_FIFO, 3));
	CHECK_EQ(join_thread(start_thread_with(scheduled(PTHREAD_EXPLICIT_SCHED, SCHED_RR, 4),
					       schedule_of_child, NULL)),
		 SCHEDULE(SCHED_RR, 4));
	CHECK_EQ(in_thread(real_schedule, NULL), SCHEDULE(SCHED_OTHER, 0));
}

TEST(the_real_time_policy_of_main_is_inherited)
{
	NEED_REAL_TIME();
	CHECK_OK(set_schedule(pthread_self(), SCHED_RR, 2));
	CHECK_EQ(in_thread(real_schedule, NULL), SCHEDULE(SCHED_RR, 2));
}

static void *schedule_later(void *unused)
{
	stay_until(&flag);
	return real_schedule(NULL);
}

TEST(a_live_thread_can_be_made_real_time)
{
	pthread_t thread;

	NEED_REAL_TIME();
	thread = start_thread(schedule_later, NULL);
	CHECK_OK(set_schedule(thread, SCHED_FIFO, 2));
	CHECK_EQ(schedule_of(thread), SCHEDULE(SCHED_FIFO, 2));
	CHECK_OK(pthread_setschedprio(thread, 5));
	CHECK_EQ(in_thread(real_schedule, NULL), SCHEDULE(SCHED_OTHER, 0));
	flag = 1;
	CHECK_EQ(join_thread(thread), SCHEDULE(SCHED_FIFO, 5));
}

THREAD_TEST(a_policy_is_one_threads_and_its_childrens)
{
	pthread_t other = start_thread(stay_until, &flag);

	CHECK_OK(set_schedule(pthread_self(), SCHED_BATCH, 0));
	CHECK_EQ(own_schedule(NULL), SCHEDULE(SCHED_BATCH, 0));
	CHECK_EQ(in_thread(own_schedule, NULL), SCHEDULE(SCHED_BATCH, 0));
	CHECK_EQ(schedule_of(other), SCHEDULE(SCHED_OTHER, 0));
}

THREAD_TEST(a_bad_policy_or_priority_changes_nothing)
{
	CHECK_EQ(set_schedule(pthread_self(), 77, 0), EINVAL);
	CHECK_EQ(set_schedule(pthread_self(), SCHED_OTHER, 5), EINVAL);
	CHECK_EQ(set_schedule(pthread_self(), SCHED_FIFO, 1000), EINVAL);
	CHECK_EQ(pthread_setschedprio(pthread_self(), 5), EINVAL);
	CHECK_EQ(own_schedule(NULL), SCHEDULE(SCHED_OTHER, 0));
}

static cpu_set_t affinity_of(pthread_t thread)
{
	cpu_set_t cpus;

	CHECK_OK(pthread_getaffinity_np(thread, sizeof(cpus), &cpus));
	return cpus;
}

static cpu_set_t this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(CHECK_SYS(sched_getcpu()), &cpus);
	return cpus;
}

static void *stay_on(void *cpus)
{
	cpu_set_t own = affinity_of(pthread_self());

	CHECK(CPU_EQUAL(&own, (cpu_set_t *)cpus));
	for (int i = 0; i < 5; i++) {
		nap();
		CHECK(CPU_ISSET(sched_getcpu(), &own));
	}
	return NULL;
}

TEST(a_thread_starts_with_its_creators_cpus)
{
	cpu_set_t cpus = affinity_of(pthread_self());

	in_thread(stay_on, &cpus);
}

THREAD_TEST(affinity_in_the_attributes_holds)
{
	pthread_attr_t *attr = new_attr();
	cpu_set_t cpus = this_cpu();

	CHECK_OK(pthread_attr_setaffinity_np(attr, sizeof(cpus), &cpus));
	join_thread(start_thread_with(attr, stay_on, &cpus));
}

THREAD_TEST(affinity_is_one_threads_and_its_childrens)
{
	cpu_set_t all = affinity_of(pthread_self()), cpus = this_cpu();
	pthread_t other = start_thread(stay_until, &flag);

	CHECK_OK(pthread_setaffinity_np(pthread_self(), sizeof(cpus), &cpus));
	stay_on(&cpus);
	in_thread(stay_on, &cpus);
	cpus = affinity_of(other);
	CHECK(CPU_EQUAL(&cpus, &all));
	CPU_ZERO(&cpus);
	CHECK_EQ(pthread_setaffinity_np(other, sizeof(cpus), &cpus), EINVAL);
}

/* Clocks */

static clockid_t clock_of(pthread_t thread)
{
	clockid_t clock;

	CHECK_OK(pthread_getcpuclockid(thread, &clock));
	return clock;
}

static atomic_int computed;

static void *compute_and_stay(void *unused)
{
	SPIN_UNTIL(clock_ns(CLOCK_THREAD_CPUTIME_ID) >= 20 * MSEC);
	computed = 1;
	return stay_until(&flag);
}

THREAD_TEST(a_cpu_clock_can_be_read_by_another_thread)
{
	clockid_t clock = clock_of(start_thread(compute_and_stay, NULL));
	struct timespec resolution;

	AWAIT(computed);
	CHECK_GE(clock_ns(clock), 20 * MSEC);
	CHECK_SYS(clock_getres(clock, &resolution));
}

static void *watch_cpu_clock(void *unused)
{
	int64_t last = 0;

	for (int i = 0; i < 10; i++) {
		int64_t now = clock_ns(i % 2 ? CLOCK_THREAD_CPUTIME_ID : clock_of(pthread_self()));

		CHECK_GE(now, last);
		last = now;
		nap();
	}
	return NULL;
}

TEST(a_cpu_clock_never_goes_back)
{
	in_crowd(watch_cpu_clock);
}

static void *cpu_time(void *unused)
{
	return as_ptr(clock_ns(CLOCK_THREAD_CPUTIME_ID));
}

TEST(a_cpu_clock_starts_with_its_thread)
{
	int64_t born, used;

	flag = 1;
	in_thread(compute_and_stay, NULL);
	born = clock_ns(CLOCK_MONOTONIC);
	used = (intptr_t)in_thread(cpu_time, NULL);
	/* The two clocks may differ by a tick. */
	CHECK_LE(used, clock_ns(CLOCK_MONOTONIC) - born + 10 * MSEC);
}

/* Names */

static void check_name(pthread_t thread, const char *wanted)
{
	char name[16];

	CHECK_OK(pthread_getname_np(thread, name, sizeof(name)));
	CHECK_STREQ(name, wanted);
}

static void *have_name(void *name)
{
	check_name(pthread_self(), name);
	return NULL;
}

THREAD_TEST(a_name_is_one_threads_and_its_childrens)
{
	pthread_t other = start_thread(stay_until, &flag);

	CHECK_OK(pthread_setname_np(other, "fifteen letters"));
	CHECK_OK(pthread_setname_np(pthread_self(), "parent"));
	nap();
	check_name(other, "fifteen letters");
	have_name("parent");
	in_thread(have_name, "parent");
}

TEST(a_thread_starts_with_the_name_of_main)
{
	CHECK_OK(pthread_setname_np(pthread_self(), "first"));
	in_thread(have_name, "first");
}

THREAD_TEST(a_long_name_or_a_short_buffer_is_refused)
{
	char name[8];

	CHECK_EQ(pthread_setname_np(pthread_self(), "sixteen letters!"), ERANGE);
	CHECK_EQ(pthread_getname_np(pthread_self(), name, sizeof(name)), ERANGE);
}

THREAD_TEST(prctl_and_pthread_share_the_name)
{
	char name[16];

	CHECK_SYS(prctl(PR_SET_NAME, "by prctl"));
	nap();
	have_name("by prctl");
	CHECK_OK(pthread_setname_np(pthread_self(), "by pthread"));
	CHECK_SYS(prctl(PR_GET_NAME, name));
	CHECK_STREQ(name, "by pthread");
}

static void *change_rounding(void *unused)
{
	int inherited = fegetround();

	CHECK_OK(fesetround(FE_DOWNWARD));
	return as_ptr(inherited);
}

THREAD_TEST(the_rounding_mode_is_inherited_and_then_a_threads_own)
{
	CHECK_OK(fesetround(FE_UPWARD));
	CHECK_EQ(in_thread(change_rounding, NULL), FE_UPWARD);
	CHECK_EQ(fegetround(), FE_UPWARD);
}

TEST_HARNESS_MAIN
