/* SPDX-License-Identifier: MIT */
/* Making a task. */
#ifndef KLOOM_TASK_H
#define KLOOM_TASK_H

#include "userlib/base/record.h"

#define KLOOM__TLS_FLAGS (KLOOM_OWN_TLS | KLOOM_SHARED_TLS)

/* KLOOM_OWN_TLS, KLOOM_SHARED_TLS or 0: for the tasks of a run whose attributes have neither. */
extern unsigned int kloom__flags_for_all __attribute__((visibility("hidden")));

/*
 * kloom_spawn() in two steps, between which the caller may give the task hooks or a
 * cancel. A start that fails frees the task and runs no hook; after one that works, the task may
 * already be gone. These need kloom__runtime_enter().
 */
int kloom__task_new(struct kloom__task **task, bool joinable, const struct kloom_attr *attr,
		    kloom_fn fn, void *arg);

/* Gives it the caller's inherited values, after any hooks. If that fails, the task is freed. */
int kloom__task_inherit(struct kloom__task *task);

/* Tasks with the same code are expected to behave alike. */
int kloom__task_start(struct kloom__task *task, const struct kloom_attr *attr, uintptr_t code);

#endif /* KLOOM_TASK_H */
