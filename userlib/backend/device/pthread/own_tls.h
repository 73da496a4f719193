/* SPDX-License-Identifier: MIT */
/* A default task is a pthread: glibc makes it and ends it, but it has no kernel thread. */
#ifndef KLOOM_OWN_TLS_H
#define KLOOM_OWN_TLS_H

#include <linux/futex.h>

#include "uapi/kloom.h"
#include "userlib/base/record.h"

/*
 * Makes the pthread, which spawns itself. An eager task does not run until the caller makes
 * KLOOM_IOC_START.
 */
int kloom__pthread_spawn(struct kloom__task *task, struct kloom_ioc_spawn *spawn);

/* Called by the task itself. Lets glibc end the pthread, and then goes on in the callback end. */
_Noreturn void kloom__pthread_end(struct kloom__task *task, void *result);

/*
 * The module sends a pthread to the first, in upcall-*.S, in place of its exit. That calls the
 * second.
 */
void kloom__exit_entry(void);
_Noreturn void kloom__pthread_exited(struct robust_list_head *robust, pid_t id);

#endif /* KLOOM_OWN_TLS_H */
