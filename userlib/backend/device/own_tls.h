/* SPDX-License-Identifier: MIT */
/* A task that is a pthread: glibc makes it and ends it, and no kernel thread does either. */
#ifndef KLOOM_OWN_TLS_H
#define KLOOM_OWN_TLS_H

#include <linux/futex.h>

#include "uapi/kloom.h"
#include "userlib/base/record.h"

/* Makes the spawn as the new pthread. An eager one is left for KLOOM_IOC_START. */
int kloom__pthread_spawn(struct kloom__task *task, struct kloom_ioc_spawn *spawn);

/* For the task itself. Once glibc is done with it, it goes on in the callback end. */
_Noreturn void kloom__pthread_end(struct kloom__task *task, void *result);

/* In upcall-*.S: where the module sends the pthread in place of exit, and what that calls. */
void kloom__exit_entry(void);
_Noreturn void kloom__pthread_exited(struct robust_list_head *robust, pid_t id);

#endif /* KLOOM_OWN_TLS_H */
