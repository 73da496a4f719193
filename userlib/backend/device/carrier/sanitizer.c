// SPDX-License-Identifier: MIT
/*
 * AddressSanitizer wants to be told which stack a switch goes to, but only the module knows that.
 * So it is told of two switches: from the old stack to no stack before the ioctl, and from no stack
 * to the new stack after it.
 */
#include <stdlib.h>
#include <string.h>

#include "sanitizer.h"
#include "sys.h"
#include "userlib/base/linked.h"

IF_LINKED void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size);
IF_LINKED void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom, size_t *size);
IF_LINKED void __asan_unpoison_memory_region(const void *start, size_t size);
IF_LINKED void *__asan_get_current_fake_stack(void);
IF_LINKED void *__asan_addr_is_in_fake_stack(void *fake_stack, void *at, void **start, void **end);
IF_LINKED void __lsan_register_root_region(const void *start, size_t size);
IF_LINKED void __lsan_unregister_root_region(const void *start, size_t size);

/* Covers what the wrapper and the stub push. */
#define SWITCH_DEPTH 512

bool kloom__sanitized;
static atomic_bool exiting;

static void arrive(void *fake_stack, const void *bottom, size_t size)
{
	__sanitizer_start_switch_fiber(NULL, bottom, size);
	__sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}

void kloom__sanitizer_enter(struct kloom__task *task)
{
	arrive(task->fake_stack, task->stack.top - task->stack.size, task->stack.size);
	task->fake_stack = NULL;
}

void kloom__sanitizer_come_home(const struct kloom__sanitizer_home *home,
				const struct kloom__task *abandoned)
{
	if (abandoned)
		__asan_unpoison_memory_region(abandoned->stack.top - abandoned->stack.size,
					      abandoned->stack.size);
	arrive(home->fake_stack, home->bottom, home->size);
}

static void show_to_leak_check(const struct kloom__task *task)
{
	size_t depth = task->stack.top - (char *)task->sp + SWITCH_DEPTH;
	void *const *top = (void *const *)task->stack.top;
	void *start, *end;

	__lsan_register_root_region(task, sizeof(*task));
	if (kloom__flags(task) & KLOOM__ENDED)
		return;
	depth = depth < task->stack.size ? depth : task->stack.size;
	__lsan_register_root_region(task->stack.top - depth, depth);
	for (void *const *word = top - depth / sizeof(*top); word < top; word++)
		if (__asan_addr_is_in_fake_stack(task->fake_stack, *word, &start, &end))
			__lsan_register_root_region(start, (char *)end - (char *)start);
}

/* When a program exits with tasks alive, what they point to has not leaked. */
static void show_all_to_leak_check(void)
{
	const struct kloom__task *task;

	exiting = true;
	for (uint64_t slot = 1; (task = kloom__callbacks->find(~KLOOM__SLOT_MASK | slot)); slot++)
		if (task->references)
			show_to_leak_check(task);
}

/*
 * Tasks go on running between the exit handler and the leak check. With the fence, either that
 * handler sees the task's new stack pointer, or this function sees that the program is exiting.
 */
void kloom__sanitizer_set_aside(const struct kloom__task *task)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (exiting)
		show_to_leak_check(task);
}

/*
 * A preempted task's registers lie on the signal stack, and the leak check would look only at the
 * task's stack.
 */
void kloom__sanitizer_add_signal_stack(const stack_t *stack)
{
	if (__lsan_register_root_region)
		__lsan_register_root_region(stack->ss_sp, stack->ss_size);
}

void kloom__sanitizer_remove_signal_stack(const stack_t *stack)
{
	if (__lsan_unregister_root_region)
		__lsan_unregister_root_region(stack->ss_sp, stack->ss_size);
}

void kloom__sanitizer_leave_home(struct kloom__sanitizer_home *home)
{
	__sanitizer_start_switch_fiber(&home->fake_stack, NULL, 0);
	__sanitizer_finish_switch_fiber(NULL, &home->bottom, &home->size);
}

void kloom__sanitizer_leave(struct kloom__task *task, char *frame, bool for_good)
{
	/*
	 * A killed task's frames never return, so the next task on this stack would find them still
	 * poisoned.
	 */
	if (for_good)
		__asan_unpoison_memory_region(frame, task->stack.top - frame);
	else
		task->fake_stack = __asan_get_current_fake_stack();

	/*
	 * This may wait for a leak check that has begun, so the sanitizer must still know the
	 * thread's stack.
	 */
	task->sp = frame;
	kloom__sanitizer_set_aside(task);

	__sanitizer_start_switch_fiber(for_good ? NULL : &task->fake_stack, NULL, 0);
	__sanitizer_finish_switch_fiber(NULL, NULL, NULL);
}

int kloom__sanitizer_init(void)
{
	const char *preloaded = getenv("LD_PRELOAD");

	/*
	 * Valgrind makes system calls on a stack of its own, so the module would switch the wrong
	 * stack.
	 */
	if (preloaded && strstr(preloaded, "/vgpreload_core-"))
		return -EOPNOTSUPP;
	if (kloom__sanitized || !__sanitizer_start_switch_fiber || !__asan_unpoison_memory_region)
		return 0;
	if (__lsan_register_root_region && atexit(show_all_to_leak_check))
		return -ENOMEM;
	kloom__sanitized = true;
	return 0;
}
