/* SPDX-License-Identifier: MIT */
/* A task's state, and what it waits for, in words and in JSON. */
#ifndef KLOOM_TOOLS_DESCRIBE_H
#define KLOOM_TOOLS_DESCRIBE_H

#include "output.h"
#include "process.h"

const char *state_name(unsigned int state);

/* One word, which is empty unless the task waits or is a pthread that is blocked in a call. */
const char *wait_kind(const struct task *task);

/* The name of the call, for a pthread, or else "the kernel". */
const char *blocked_in(const struct task *task);

/* The id of the task that it joins, or that holds its mutex, or 0. */
uint64_t awaited_task(const struct process *process, const struct task *task);

struct text task_label(uint64_t id, const char *name);
struct text wait_text(const struct process *process, const struct task *task);
/* The same in the manner of append.h. It fits a struct text. */
char *append_wait(char *out, const struct process *process, const struct task *task);
void put_task(json_object *object, const struct process *process, const struct task *task);

#endif /* KLOOM_TOOLS_DESCRIBE_H */
