/* SPDX-License-Identifier: MIT */
/* Keeps AddressSanitizer informed of which stack is in use, in a program that was built with it. */
#ifndef KLOOM_SANITIZER_H
#define KLOOM_SANITIZER_H

#include <signal.h>

#include "userlib/base/record.h"

/* What the sanitizer knew of a carrier's own stack, kept while the carrier runs tasks. */
struct kloom__sanitizer_home {
	void *fake_stack;
	const void *bottom;
	size_t size;
};

extern bool kloom__sanitized __attribute__((visibility("hidden")));

/* -EOPNOTSUPP under Valgrind. */
int kloom__sanitizer_init(void);

/* Call these only if kloom__sanitized is set. */
void kloom__sanitizer_leave(struct kloom__task *task, char *frame, bool for_good);
void kloom__sanitizer_enter(struct kloom__task *task);
void kloom__sanitizer_leave_home(struct kloom__sanitizer_home *home);
void kloom__sanitizer_come_home(const struct kloom__sanitizer_home *home,
				const struct kloom__task *abandoned);
void kloom__sanitizer_set_aside(const struct kloom__task *task);
void kloom__sanitizer_add_signal_stack(const stack_t *stack);
void kloom__sanitizer_remove_signal_stack(const stack_t *stack);

#endif /* KLOOM_SANITIZER_H */
