// SPDX-License-Identifier: MIT
/*
 * The way into the stub. Most programs go straight there, but a C++ runtime and a sanitizer have
 * state to switch as well. The first may come by dlopen() at any time, which nothing reports. But a
 * thread that has used a new library's thread-locals has a new generation of them.
 */
#include "exceptions.h"
#include "sanitizer.h"
#include "stub.h"
#include "switch.h"
#include "sys.h"

static _Atomic uint64_t first_unsurveyed;

/* From this generation on, a thread takes the long way. */
static _Atomic uint64_t first_indirect;

void kloom__switch_prepare(void)
{
	uint64_t next = kloom__tls_generation() + 1;

	kloom__exceptions_survey();
	first_unsurveyed = next;
	if (!kloom__sanitized && !kloom__exceptions_exist())
		first_indirect = next;
	/* Looks again, since another thread's survey may have come in between. */
	if (kloom__sanitized || kloom__exceptions_exist())
		first_indirect = 0;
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
	struct kloom__exceptions exceptions;
	long result;

	if (kloom__tls_generation() >= first_unsurveyed)
		kloom__switch_prepare();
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

	if (__builtin_expect(kloom__tls_generation() >= limit, 0))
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
