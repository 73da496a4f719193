// SPDX-License-Identifier: GPL-2.0-only
/*
 * Changing a thread's user registers for another set. Linux saves and loads the floating-point ones
 * itself: a brief use of them by the kernel puts them in memory, and the return to user mode loads
 * whatever is there by then.
 */
#include <linux/slab.h>

#include "pthread/context.h"

#ifdef CONFIG_X86_64
#include "pthread/context-x86_64.h"
#else
#include "pthread/context-aarch64.h"
#endif
