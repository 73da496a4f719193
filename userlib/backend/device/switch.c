// SPDX-License-Identifier: MIT
/*
 * The way into the stub. Most programs go straight there, but a C++ runtime and a sanitizer have
 * state to switch as well. The first may come by dlopen() at any time, which nothing reports. But it
 * has thread-locals, and the loader counts those. Tasks with their own thread-local storage take the
 * long way too.
 */
#include "carrier.h"
#include "exceptions.h"
#include "glibc.h"
#include "sanitizer.h"
#include "stub.h"
#include "switch.h"
#include "sys.h"

static _Atomic uint64_t first_unsurveyed;

/* From this generation on, a switch takes the long way. */
static _Atomic uint64_t first_indirect;

/* An unknown generation wraps to 0, so that every switch surveys. */
static void survey(void)
{
	uint64_t next = *kloom__tls_generation + 1, first;

	kloom__exceptions_survey();
	first_unsurveyed = next;
	first = kloom__sanitized || kloom__exceptions_exist() ? 0 : next;
	/* It is 0 for good once any thread has found a reason, whatever surveys are under way. */
	for (uint64_t now = first_indirect; now;)
		if (atomic_compare_exchange_weak(&first_indirect, &now, first))
			break;
}

void kloom__switch_prepare(void)
{
	first_indirect = 1;
	survey();
}

void kloom__switch_expect_own_tls(void)
{
	if (first_indirect)
		first_indirect = 0;
}

/* The stub, and any signal handler meanwhile, has the carrier's storage. */
static long switch_from_own_tls(char *own, uintptr_t argument, unsigned long request)
{
	struct kloom__thread *thread = kloom__thread_at(own);
	long result;

	kloom__set_thread_pointer(thread->home);
	thread->home = NULL;
	result = kloom__switch_from_task(argument, request);
	atomic_store_explicit(&thread->home, kloom__thread_pointer(), memory_order_release);
	kloom__set_thread_pointer(own);
	return result;
}

__attribute__((noinline)) static long switch_sanitized(uintptr_t argument, unsigned long request)
{
	struct kloom__task *task = kloom__current();
	long result;

	kloom__sanitizer_leave(task, __builtin_frame_address(0), request == KLOOM_IOC_EXIT);
	result = kloom__switch_from_task(argument, request);
	kloom__sanitizer_enter(task);
	return result;
}

__attribute__((noinline)) static long switch_indirectly(uintptr_t argument, unsigned long request)
{
	char *thread_pointer = kloom__thread_pointer();
	struct kloom__exceptions exceptions;
	long result;

	if (kloom__thread_at(thread_pointer)->home)
		return switch_from_own_tls(thread_pointer, argument, request);
	if (*kloom__tls_generation >= first_unsurveyed)
		survey();
	kloom__exceptions_set_aside(&exceptions);
	result = kloom__sanitized ? switch_sanitized(argument, request) :
				    kloom__switch_from_task(argument, request);
	kloom__exceptions_take_back(&exceptions);
	return result;
}

static _Atomic uint64_t followed;

KLOOM_API const struct kloom__stepping kloom__stepping = { &followed, &first_indirect };

/* The task that a debugger follows is bound for the time of each wait. */
__attribute__((noinline)) static long switch_debugged(uintptr_t argument, unsigned long request)
{
	const struct kloom__task *task = kloom__current();
	long result;

	if ((uintptr_t)task->stack.top - followed > task->stack.size || task->binds ||
	    request == KLOOM_IOC_EXIT || kloom__backend->reserve_thread())
		return switch_indirectly(argument, request);
	kloom__backend->bind(true);
	result = switch_indirectly(argument, request);
	kloom__backend->bind(false);
	kloom__backend->release_thread();
	return result;
}

static inline long enter_stub(uintptr_t argument, unsigned long request)
{
	uint64_t limit = atomic_load_explicit(&first_indirect, memory_order_relaxed);

	if (__builtin_expect(*kloom__tls_generation >= limit, 0))
		return followed ? switch_debugged(argument, request) :
				  switch_indirectly(argument, request);
	return kloom__switch_from_task(argument, request);
}

long kloom__switch(uintptr_t argument, unsigned long request)
{
	return enter_stub(argument, request);
}

long kloom__switch_yield(void)
{
	return enter_stub(0, KLOOM_IOC_YIELD);
}

long kloom__switch_wait(const struct kloom__wait_args *args)
{
	return enter_stub((uintptr_t)args, KLOOM_IOC_WAIT);
}

long kloom__switch_receive(const struct kloom__transfer_args *args)
{
	return enter_stub((uintptr_t)args, KLOOM_IOC_RECEIVE);
}

long kloom__switch_send(const struct kloom__transfer_args *args)
{
	return enter_stub((uintptr_t)args, KLOOM_IOC_SEND);
}

long kloom__switch_exchange(struct kloom__exchange_args *args)
{
	return enter_stub((uintptr_t)args, KLOOM_IOC_EXCHANGE);
}
