// SPDX-License-Identifier: GPL-2.0-only
/*
 * Exchanges a thread's user registers for another set. The saving and loading of floating-point
 * registers is left to Linux: a brief use of them by the kernel makes Linux put them in memory, and
 * the return to user mode loads whatever is in that memory by then.
 */
#include <linux/slab.h>

#include "pthread/context.h"

#ifdef CONFIG_X86_64
#include "pthread/context-x86_64.h"
#else
#include "pthread/context-aarch64.h"
#endif
