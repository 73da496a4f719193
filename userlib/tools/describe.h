/* SPDX-License-Identifier: MIT */
/* A task's state, and what it waits for, in words and in JSON. */
#ifndef KLOOM_TOOLS_DESCRIBE_H
#define KLOOM_TOOLS_DESCRIBE_H

#include "output.h"
#include "process.h"

const char *state_name(unsigned int state);

/* Where a blocked task's thread sleeps: the name of a call or a lock, or "a page fault". */
const char *blocked_in(const struct process *process, const struct task *task);

/* The task's id, and its name if it has one. */
struct text task_label(const struct task *task);

/* Empty unless the task waits or is blocked. */
struct text wait_text(const struct process *process, const struct task *task);
/* The same in the manner of append.h. It needs no more room than a struct text has. */
char *append_wait(char *out, const struct process *process, const struct task *task);

void put_task(json_object *object, const struct process *process, const struct task *task);

#endif /* KLOOM_TOOLS_DESCRIBE_H */
