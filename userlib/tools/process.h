/* SPDX-License-Identifier: MIT */
/* Another process's runtime, seen through a descriptor of that runtime and the process's memory. */
#ifndef KLOOM_TOOLS_PROCESS_H
#define KLOOM_TOOLS_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>
#include <sys/user.h>

#include "calls.h"
#include "set.h"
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
	struct set *tasks_by_thread; /* a cache for process_task_of_thread() */
};

struct task {
	struct kloom_ioc_task kernel;
	struct kloom__record record; /* with a printable name; zeroed if it could not be read */
	struct kloom_ioc_class class;

	pid_t pthread_id; /* what gettid() gives it under kloom run, or 0 */
	bool is_in_call; /* it is blocked, or waits in libc, and the next field says where */
	struct call call;
};

typedef void task_visitor(const struct process *process, const struct task *task, void *data);

/* Ends the program if the process has no runtime, or may not be looked into. */
void process_open(struct process *process, pid_t pid);
void process_close(struct process *process);

/* Opens only a runtime that kloom run started. Gives 0 or a negative errno. */
int process_attach(struct process *process, pid_t pid);

/* With a pid of 0, opens the only process that has a runtime. */
void process_open_or_find(struct process *process, pid_t pid);

/* Opens the next process that has a runtime and lets us in. Start with a zeroed struct. */
bool process_next(struct process *process);

bool process_read(const struct process *process, uint64_t address, void *to, size_t size);
struct kloom_ioc_stats process_stats(const struct process *process, uint32_t executor);

/* The class's name is printable. A class with no name is named by its number. */
struct kloom_ioc_class process_class(const struct process *process, uint32_t id);

/* Makes one KLOOM_IOC_TASKS request, and gives its result. */
int read_page(int device, struct kloom_ioc_tasks *page, struct kloom_ioc_task *entries,
	      unsigned int room);

/* Visits the tasks in the order of their slots, with only a page of them in memory at a time. */
void process_each_task(const struct process *process, task_visitor *visit, void *data);
/* Leaves task as it is if there is no such task. */
bool process_find_task(const struct process *process, uint64_t id, struct task *task);

/* Describes a sleeping thread that is no task as a blocked task whose id is 0. */
bool process_find_thread(const struct process *process, pid_t tid, struct task *task);

/* The id of the task to which gettid() gives this number, or 0. */
uint64_t process_task_of_thread(const struct process *process, pid_t thread);

/*
 * For a pthread under kloom run. False while the pthread is on a thread, which has its registers.
 */
bool process_read_registers(const struct process *process, uint64_t id,
			    struct user_regs_struct *registers);

/* Searches an array that is in the order of process_each_task(). NULL if the id is not there. */
const struct task *task_with_id(const struct task *tasks, size_t count, uint64_t id);

#endif /* KLOOM_TOOLS_PROCESS_H */
