/* SPDX-License-Identifier: MIT */
/* Making a task. */
#ifndef KLOOM_TASK_H
#define KLOOM_TASK_H

#include "userlib/base/record.h"

#define KLOOM__TLS_FLAGS (KLOOM_OWN_TLS | KLOOM_SHARED_TLS)

/*
 * KLOOM_OWN_TLS, KLOOM_SHARED_TLS or 0, from the run's config. It applies to tasks whose attributes
 * have neither flag.
 */
extern unsigned int kloom__default_tls_flags __attribute__((visibility("hidden")));

/*
 * kloom__task_new() and kloom__task_start() are kloom_spawn() in two steps. Between them the caller
 * may give the task hooks, or cancel it. A start that fails frees the task and runs no hook. After
 * a start that works, the task may be gone already. All these calls need kloom__runtime_enter().
 */
int kloom__task_new(struct kloom__task **task, bool joinable, const struct kloom_attr *attr,
		    kloom_fn fn, void *arg);

/*
 * Gives the task the caller's inheritable values. Push any other hooks first. If it fails, the task
 * is freed.
 */
int kloom__task_inherit(struct kloom__task *task);

/*
 * code is the address of the user's function. The scheduler expects tasks with the same code to
 * behave alike.
 */
int kloom__task_start(struct kloom__task *task, const struct kloom_attr *attr, uintptr_t code);

#endif /* KLOOM_TASK_H */
