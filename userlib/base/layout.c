// SPDX-License-Identifier: MIT
/* Fails the build if something moves that tools and debuggers read. */
#include "layout.h"
#include "record.h"

#define FIXED(type, field, offset) \
	_Static_assert(offsetof(type, field) == (offset), #field " moved")
#define IN_RECORD(field, as) FIXED(struct kloom__task, field, offsetof(struct kloom__record, as))

FIXED(struct kloom__record, sp, KLOOM__RECORD_SP);
IN_RECORD(state, state);
IN_RECORD(id, id);
IN_RECORD(sp, sp);
IN_RECORD(waits_on, waits_on);
IN_RECORD(name, name);
IN_RECORD(stack.top, stack_top);
IN_RECORD(stack.size, stack_size);

/* Neighbours in the table may run on different CPUs. */
_Static_assert(sizeof(struct kloom__task) % KLOOM__LINE_SIZE == 0, "records share a cache line");

#ifdef __x86_64__
FIXED(struct kloom__frame, r15, 40);
FIXED(struct kloom__frame, resume, 88);
#else
FIXED(struct kloom__frame, x19_to_x28, 16);
FIXED(struct kloom__frame, fpsr, 200);
#endif

_Static_assert(KLOOM__CANCELLED == 0x2 && KLOOM__KILLED == 0x4 && KLOOM__ENDED == 0x800, "flags");
