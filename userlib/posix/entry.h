/* SPDX-License-Identifier: MIT */
/* What entry-*.S needs of headers that an assembler cannot read. */
#ifndef KLOOM_POSIX_ENTRY_H
#define KLOOM_POSIX_ENTRY_H

#define WAKE_PRIVATE 129
#define DOORBELL_REPORT 1

#ifndef __ASSEMBLER__
#include <linux/futex.h>

#include "uapi/kloom.h"

_Static_assert(WAKE_PRIVATE == FUTEX_WAKE_PRIVATE && DOORBELL_REPORT == KLOOM_DOORBELL_REPORT,
	       "for the assembler");

void thread_entry(void) __attribute__((visibility("hidden")));
#endif

#endif /* KLOOM_POSIX_ENTRY_H */
