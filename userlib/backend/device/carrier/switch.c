// SPDX-License-Identifier: MIT
/*
 * The way into the stub. Most switches go straight there. But AddressSanitizer has state that must
 * be switched too, and so has a C++ runtime if the task is a shared task. dlopen() may load a C++
 * runtime at any time, and nothing reports that, so each switch checks for new objects.
 */
#include <dlfcn.h>
#include <link.h>

#include "carrier.h"
#include "exceptions.h"
#include "sanitizer.h"
#include "stub.h"
#include "switch.h"
#include "sys.h"
#include "userlib/backend/objects.h"

/* The last object in the loader's list when the program began. Objects loaded later follow it. */
static const struct link_map *last_of_program;

/*
 * A switch takes the slow path if later_objects() is at least this value. With 1 it does so once an
 * object has been loaded, and with 0 always. That makes one comparison of two tests.
 */
static _Atomic uint64_t first_indirect;

__attribute__((constructor(101))) static void find_last_of_program(void)
{
	struct dl_find_object found;

	_dl_find_object(&last_of_program, &found);
	for (last_of_program = found.dlfo_link_map; last_of_program->l_next;)
		last_of_program = last_of_program->l_next;
	/*
	 * If this library was itself loaded by dlopen(), the last object could be unloaded again.
	 */
	if (last_of_program != found.dlfo_link_map)
		kloom__objects_keep_loaded(last_of_program->l_ld);
}

static inline uintptr_t later_objects(void)
{
	return (uintptr_t)__atomic_load_n(&last_of_program->l_next, __ATOMIC_RELAXED);
}

void kloom__switch_prepare(void)
{
	kloom__exceptions_survey();
	first_indirect = !kloom__sanitized && !kloom__exceptions_exist();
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

	if (later_objects() && !kloom__current()->has_own_tls)
		kloom__exceptions_survey();
	kloom__exceptions_set_aside(&exceptions);
	result = kloom__sanitized ? switch_sanitized(argument, request) :
				    kloom__switch_from_task(argument, request);
	kloom__exceptions_take_back(&exceptions);
	return result;
}

static _Atomic uint64_t followed;

KLOOM_API const struct kloom__stepping kloom__stepping = { &followed, &first_indirect };

/*
 * A debugger steps a thread, so the task that it follows is bound to its thread during each wait.
 */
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

	if (__builtin_expect(later_objects() >= limit, 0)) {
		if (followed)
			return switch_debugged(argument, request);
		if (!kloom__thread.stack_top)
			return switch_indirectly(argument, request);
	}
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

long kloom__switch_storage(const struct kloom__storage_args *args)
{
	return enter_stub((uintptr_t)args, KLOOM_IOC_STORAGE);
}

long kloom__switch_exchange(struct kloom__exchange_args *args)
{
	return enter_stub((uintptr_t)args, KLOOM_IOC_EXCHANGE);
}
