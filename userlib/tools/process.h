/* SPDX-License-Identifier: MIT */
/* Another process's runtime, seen through a copy of its descriptor, and through its memory. */
#ifndef KLOOM_TOOLS_PROCESS_H
#define KLOOM_TOOLS_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

#include "uapi/kloom.h"
#include "userlib/base/layout.h"

struct process {
	pid_t pid;
	int device;
	char name[16];
};

struct task {
	struct kloom_ioc_task kernel;
	struct kloom__record record; /* with a printable name; zeroed if it could not be read */
	struct kloom_ioc_class class;
};

typedef void task_visitor(const struct process *process, const struct task *task, void *data);

/* Ends the program if it cannot. */
void process_open(struct process *process, pid_t pid);
void process_close(struct process *process);

/* With a pid of 0, opens the only process that has a runtime. */
void process_open_or_find(struct process *process, pid_t pid);

/* Opens the next process that has a runtime and lets us in. Start with a zeroed one. */
bool process_next(struct process *process);

bool process_read(const struct process *process, uint64_t address, void *to, size_t size);
struct kloom_ioc_stats process_stats(const struct process *process, uint32_t executor);

/* With a printable name, or its number for one. */
struct kloom_ioc_class process_class(const struct process *process, uint32_t id);

/* In the order of their slots, a page at a time. */
void process_each_task(const struct process *process, task_visitor *visit, void *data);
bool process_find_task(const struct process *process, uint64_t id, struct task *task);

/* For bsearch() of an id, in an array of structs that begin with one, in the order of slots. */
int compare_slots(const void *a, const void *b);

#endif /* KLOOM_TOOLS_PROCESS_H */
