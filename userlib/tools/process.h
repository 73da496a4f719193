/* SPDX-License-Identifier: MIT */
/* Another process's runtime, seen through a descriptor of it, and through its memory. */
#ifndef KLOOM_TOOLS_PROCESS_H
#define KLOOM_TOOLS_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>
#include <sys/user.h>

#include "calls.h"
#include "uapi/kloom.h"
#include "userlib/base/layout.h"

#define PAGE_TASKS 1024
#define NO_RUNTIME_FOUND \
	"no process that you may ptrace is inside kloom_run(), or has pthreads under kloom run"

struct process {
	pid_t pid;
	int device;
	bool runs_pthreads; /* its tasks are pthreads under kloom run, and have no records */
	char name[16];
};

struct task {
	struct kloom_ioc_task kernel;
	struct kloom__record record; /* with a printable name; zeroed if it could not be read */
	struct kloom_ioc_class class;

	/* Of a pthread, whose name, descriptors and deadline are put where any task has them. */
	pid_t pthread_id; /* what gettid() gives it */
	bool is_in_call;
	struct call call;
};

typedef void task_visitor(const struct process *process, const struct task *task, void *data);

/* Ends the program if it cannot. */
void process_open(struct process *process, pid_t pid);
void process_close(struct process *process);

/* Opens only a runtime of pthreads. Gives 0 or a negative errno. */
int process_visit(struct process *process, pid_t pid);

/* With a pid of 0, opens the only process that has a runtime. */
void process_open_or_find(struct process *process, pid_t pid);

/* Opens the next process that has a runtime and lets us in. Start with a zeroed one. */
bool process_next(struct process *process);

bool process_read(const struct process *process, uint64_t address, void *to, size_t size);
struct kloom_ioc_stats process_stats(const struct process *process, uint32_t executor);

/* With a printable name, or its number for one. */
struct kloom_ioc_class process_class(const struct process *process, uint32_t id);

/* KLOOM_IOC_TASKS as it is. */
int read_page(int device, struct kloom_ioc_tasks *page, struct kloom_ioc_task *entries,
	      unsigned int room);

/* In the order of their slots, a page at a time. */
void process_each_task(const struct process *process, task_visitor *visit, void *data);
/* Leaves task as it is if there is no such task. */
bool process_find_task(const struct process *process, uint64_t id, struct task *task);

/* Of a pthread. False while it is on a thread, which then has them. */
bool process_read_registers(const struct process *process, uint64_t id,
			    struct user_regs_struct *registers);

/* For bsearch() of an id, in an array of structs that begin with one, in the order of slots. */
int compare_slots(const void *a, const void *b);

#endif /* KLOOM_TOOLS_PROCESS_H */
