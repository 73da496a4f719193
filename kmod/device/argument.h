/* SPDX-License-Identifier: GPL-2.0-only */
/* Copying a request's struct, which in the caller may be shorter or longer than ours. */
#ifndef _KLOOM_ARGUMENT_H
#define _KLOOM_ARGUMENT_H

#include <linux/uaccess.h>

#include "uapi/kloom.h"

/*
 * Asserts that the first version of a struct still ends with this field, and that the struct is a
 * whole number of words, as kloom_copy_words() needs.
 */
#define KLOOM_FIRST_ENDS_AT(name, field, first)                              \
	static_assert(offsetofend(struct kloom_ioc_##name, field) == (first) && \
		      sizeof(struct kloom_ioc_##name) % sizeof(u64) == 0)

KLOOM_FIRST_ENDS_AT(version, max_fds, KLOOM_VERSION_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(setup, slice, KLOOM_SETUP_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(spawn, name, KLOOM_SPAWN_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(wait, flags, KLOOM_WAIT_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(transfer, reserved, KLOOM_TRANSFER_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(exchange, receive.reserved, KLOOM_EXCHANGE_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(storage, offset, KLOOM_STORAGE_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(manage, reserved, KLOOM_MANAGE_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(stats, queued_time, KLOOM_STATS_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(task, waits_for, KLOOM_TASK_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(tasks, reserved, KLOOM_TASKS_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(class, name, KLOOM_CLASS_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(set_class, flags, KLOOM_SET_CLASS_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(delays, counts, KLOOM_DELAYS_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(intercept, reserved, KLOOM_INTERCEPT_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(pthread, registers, KLOOM_PTHREAD_SIZE_VER0);
KLOOM_FIRST_ENDS_AT(pthreads, threads, KLOOM_PTHREADS_SIZE_VER0);

/*
 * A short cut: with copy_from_user() in place of these loads, passing a message between two tasks
 * would cost 6% more.
 */
static __always_inline int kloom_copy_words(u64 *to, const u64 __user *from, size_t size)
{
	if (should_fail_usercopy() || !user_read_access_begin(from, size))
		return -EFAULT;
#pragma GCC unroll 8
	for (size_t i = 0; i < size / sizeof(u64); i++)
		unsafe_get_user(to[i], &from[i], fault);
	user_read_access_end();
	return 0;
fault:
	user_read_access_end();
	return -EFAULT;
}

/* Inlined, this rare case would make every request save more registers. */
static noinline __maybe_unused int kloom_copy_other_size(void *to, size_t size,
							 const void __user *from, size_t given)
{
	return copy_struct_from_user(to, size, from, given);
}

/* size is that of the module's struct, and given is that of the caller's. */
static __always_inline int kloom_copy_in(void *to, size_t size, const void __user *from,
					 size_t given)
{
	if (likely(given == size))
		return kloom_copy_words(to, from, size);
	return kloom_copy_other_size(to, size, from, given);
}

/*
 * An older caller gets the fields that it knows. A newer caller gets zeros in the fields that the
 * module does not know.
 */
static inline int kloom_copy_out(const void *from, size_t size, void __user *to, size_t given)
{
	size_t shared = min(size, given);

	if (copy_to_user(to, from, shared) || clear_user(to + shared, given - shared))
		return -EFAULT;
	return 0;
}

#endif /* _KLOOM_ARGUMENT_H */
