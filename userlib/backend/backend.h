/* SPDX-License-Identifier: MIT */
/*
 * The seam between the library and whatever runs its tasks. Above it are records, handles and lists
 * of waiters; below it, stacks, threads, switches and the waits for time and descriptors.
 *
 * Errors are negative errnos, and errno is left alone but by open, run and close. The operations
 * that switch take their arguments in a struct of the caller's, so that they need no frame.
 */
#ifndef KLOOM_BACKEND_H
#define KLOOM_BACKEND_H

#include "userlib/base/record.h"

/* With these, KLOOM__CANCELLED and KLOOM__KILLED say what may end a wait. */
#define KLOOM__WAIT_WAKE (1U << 0)
#define KLOOM__WAIT_EXCLUSIVE (1U << 3) /* in line with others that will use up the event */
#define KLOOM__WAIT_LOCK (1U << 4) /* in the middle of its work */
#define KLOOM__TRANSFER_ORDINARY (1U << 6) /* -ERANGE for a stream that needs more than one try */
#define KLOOM__TRANSFER_STORAGE \
	(1U << 7) /* a receive may read a file, as the storage operation does */

#define KLOOM__STORAGE_VECTOR (1U << 5) /* the buffer is an array of so many struct iovec */
#define KLOOM__FILE_POSITION (-1) /* as an offset */

#define KLOOM__MAX_CLASSES 64
#define KLOOM__DEFAULT_MAX_THREADS 10000
#define KLOOM__DEFAULT_STACK_SIZE ((size_t)256 << 10)

struct kloom__wait_args {
	int64_t deadline;
	struct pollfd *fds;
	uint32_t nr_fds;
	uint32_t flags;
};

struct kloom__transfer_args {
	int64_t deadline;
	void *buffer;
	uint32_t size;
	int fd;
	uint32_t flags; /* KLOOM__CANCELLED, KLOOM__KILLED, KLOOM__TRANSFER_* */
	uint32_t zero;
};

struct kloom__exchange_args {
	const void *send_buffer;
	uint32_t send_size;
	int32_t sent; /* out: a count or an error */
	struct kloom__transfer_args receive;
};

enum kloom__storage_operation {
	KLOOM__READ,
	KLOOM__WRITE,
	KLOOM__FETCH, /* into the page cache */
	KLOOM__SYNC,
	KLOOM__SYNC_DATA,
};

struct kloom__storage_args {
	int64_t deadline;
	void *buffer;
	uint32_t size;
	int fd;
	uint32_t flags; /* KLOOM__CANCELLED, KLOOM__KILLED, KLOOM__STORAGE_VECTOR */
	uint32_t operation;
	int64_t offset;
};

/* The only ways back up. */
struct kloom__callbacks {
	/* The first function on a new task's stack. It does not return. */
	void (*task_main)(void);
	/* Ends the calling task as killed. It does not return. */
	void (*die)(void);
	/* Goes on with the end of the calling task, after end_pthread. It does not return. */
	void (*end)(void *result);
	/* The task's thread is exiting under it. Called there, as a plain thread. */
	void (*abandoned)(struct kloom__task *task);
	/* The task has ended, and the back end is done with its record. */
	void (*reap)(struct kloom__task *task);
	/* The record in id's slot, or NULL. */
	struct kloom__task *(*find)(kloom_task_t id);
	/*
	 * For one plain thread, if the back end likes. Gives back some of the records that have been
	 * free since it last gave false. True if there are more.
	 */
	bool (*trim)(void);
};

struct kloom__backend {
	/* Gets ready to run tasks, and gives how many slots their ids may use. */
	int (*open)(const struct kloom_config *config, const struct kloom__callbacks *callbacks);
	/* Keeps the caller until the last task has ended. It must follow an open that worked. */
	void (*run)(void);
	/* Lets run return though no task was ever spawned. */
	void (*stop)(void);
	void (*close)(void);
	/* In the child, at any point from before open to after close: lets go of the parent's. */
	void (*after_fork)(void);
	int (*stats)(struct kloom_stats *stats);

	/* A size of 0 is the default. Only a stack that was never run on is put back. */
	int (*get_stack)(struct kloom__stack *stack, size_t size, bool has_own_tls);
	void (*put_stack)(const struct kloom__stack *stack);
	/*
	 * A task that ended on the caller's thread, if nothing else refers to it and its stack is one
	 * that get_stack could give. The stack and the reference pass to the caller. May be NULL.
	 */
	struct kloom__task *(*take_ended)(size_t stack_size, bool has_own_tls);
	/* Sets a thread aside for a bound task. -EAGAIN if none would be left for the others. */
	int (*reserve_thread)(void);
	void (*release_thread)(void);

	/* The flags are a kloom_attr's. Only a task may ask for KLOOM_EAGER. */
	int (*spawn)(struct kloom__task *task, uint32_t family, unsigned int flags);
	/* These two are hints, safe in a signal handler, and harmless with a stale id. */
	void (*wake)(kloom_task_t id);
	void (*interrupt)(kloom_task_t id, uint32_t flag);
	/* Also ends the waits on the descriptor. */
	int (*close_fd)(int fd);

	/* Gives its number, which is below KLOOM__MAX_CLASSES. */
	int (*add_class)(const char *name, unsigned int weight);
	/* Moves a task to task->class. If it is queued, hurry gives it a short turn at once. */
	void (*move_to_class)(const struct kloom__task *task, bool hurry);
	/* NULL where kloom does not see its tasks wait for a CPU. */
	int (*delays)(unsigned int class, struct kloom_delays *delays);

	/* The rest are for a task. */
	void (*bind)(bool bound);

	/* These may come back on another thread, and give -EOWNERDEAD for a kill. */
	long (*yield)(void);
	/* How many descriptors are ready, 0 for a wake, -ETIME or -ECANCELED; or -EINTR, to call again. */
	long (*wait)(const struct kloom__wait_args *args);
	/* A count. -ENOTSOCK and -ENOTBLK leave the file to the caller, and -EINTR means call again. */
	long (*receive)(const struct kloom__transfer_args *args);
	long (*send)(const struct kloom__transfer_args *args);
	long (*storage)(const struct kloom__storage_args *args);
	/* A send and then a receive. -EINPROGRESS if not all was sent. */
	long (*exchange)(struct kloom__exchange_args *args);
	/* For a task that has ends_as_pthread. It clears that, and goes on in a callback. */
	void (*end_pthread)(struct kloom__task *task, void *result);
	/* Wakes joiner, unless it is 0. It returns only in a process that has no such task. */
	void (*exit)(struct kloom__task *task, kloom_task_t joiner);
};

/* Set before a runtime opens, so there is one for each task and each thread inside the gate. */
extern const struct kloom__backend *kloom__backend __attribute__((visibility("hidden")));

/* Of the runtime that is open. 0 where there are none. */
static inline unsigned int kloom__count_executors(void)
{
	struct kloom_stats stats;

	return kloom__backend->stats(&stats) ? 0 : stats.executors;
}

static inline uint32_t kloom__wait_flags(const struct kloom__task *task)
{
	return task->interruptible & (KLOOM__CANCELLED | KLOOM__KILLED);
}

static inline int kloom__suspend(const struct kloom__task *task, uint32_t flags, struct pollfd *fds,
				 uint32_t nr_fds, int64_t deadline)
{
	struct kloom__wait_args args = { deadline, fds, nr_fds, flags | kloom__wait_flags(task) };

	return (int)kloom__restarting(kloom__backend->wait(&args));
}

#endif /* KLOOM_BACKEND_H */
