/* SPDX-License-Identifier: MIT */
/* The stub: the code in switch-*.S, and the offsets of the fields that it uses. */
#ifndef KLOOM_STUB_H
#define KLOOM_STUB_H

#include "userlib/base/layout.h"

#define KLOOM__RECORD_CARRIER 88
#define KLOOM__CARRIER_EXECUTOR 0
#define KLOOM__THREAD_IS_USED 16
#define KLOOM__THREAD_IS_SWITCHING 17
#define KLOOM__THREAD_STACK_TOP 24

#ifndef __ASSEMBLER__
struct kloom__carrier;
struct kloom__task;

/* The request comes second, so that it is already in the register where the ioctl wants it. */
long kloom__switch_from_task(uintptr_t argument, unsigned long request);
long kloom__switch_from_home(uintptr_t argument, unsigned long request,
			     struct kloom__carrier *carrier);
#endif

#endif /* KLOOM_STUB_H */
