/* SPDX-License-Identifier: MIT */
/*
 * The interface between the library and whatever runs its tasks. Above it are records, handles and
 * lists of waiters. Below it are stacks, threads, switches, and the waits for time and descriptors.
 *
 * Errors are negative errnos. Only open, run and close may change errno. The operations that switch
 * take their arguments in a struct of the caller's, so that they can reach the stub by a tail call.
 */
#ifndef KLOOM_BACKEND_H
#define KLOOM_BACKEND_H

#include "userlib/base/record.h"

/*
 * The flags of a wait or a transfer. KLOOM__CANCELLED and KLOOM__KILLED let a cancel and a kill end
 * it.
 */
#define KLOOM__WAIT_WAKE (1U << 0)
/* The task will use up the event, so wake one such waiter at a time. */
#define KLOOM__WAIT_EXCLUSIVE (1U << 3)
#define KLOOM__WAIT_LOCK (1U << 4) /* a wait for a lock, which does not end the task's turn */
/* Give -ERANGE for a stream that needs more than one try. */
#define KLOOM__TRANSFER_ORDINARY (1U << 6)
#define KLOOM__TRANSFER_STORAGE \
	(1U << 7) /* a receive may read a file, as the storage operation does */

/* Buffer is an array of struct iovec, and size is their number. */
#define KLOOM__STORAGE_VECTOR (1U << 5)
#define KLOOM__FILE_POSITION (-1) /* as an offset: use the file's own position */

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

/* The only ways in which a back end calls the layers above it. */
struct kloom__callbacks {
	/* The first function on a new task's stack. It does not return. */
	void (*task_main)(void);
	/* Ends the calling task as killed. It does not return. */
	void (*die)(void);
	/* Goes on with the end of the calling task, after end_pthread. It does not return. */
	void (*end)(void *result);
	/*
	 * The task's thread is exiting, by pthread_exit(). Called on that thread, which counts as a
	 * plain thread by then.
	 */
	void (*abandoned)(struct kloom__task *task);
	/* The task has ended, and the back end is done with its record. */
	void (*reap)(struct kloom__task *task);
	/* The record in id's slot, or NULL. */
	struct kloom__task *(*find)(kloom_task_t id);
	/*
	 * Gives back the memory of some records that have been free since this last gave false.
	 * True if there are more. It is optional, and only one plain thread may call it.
	 */
	bool (*trim)(void);
};

struct kloom__backend {
	/* Gets ready to run tasks, and gives how many slots their ids may use. */
	int (*open)(const struct kloom_config *config, const struct kloom__callbacks *callbacks);
	/* Returns once the last task has ended. It must be called after an open that worked. */
	void (*run)(void);
	/* Lets run return though no task was ever spawned. */
	void (*stop)(void);
	void (*close)(void);
	/*
	 * Called in the child of a fork, to drop what belongs to the parent. The fork may have come
	 * at any point from before open to after close.
	 */
	void (*after_fork)(void);
	int (*stats)(struct kloom_stats *stats);

	/* A size of 0 is the default. put_stack is only for a stack that no task has run on. */
	int (*get_stack)(struct kloom__stack *stack, size_t size, bool has_own_tls);
	void (*put_stack)(const struct kloom__stack *stack);
	/*
	 * Gives a task that ended on the caller's thread, for its record and stack to be reused.
	 * Nothing else may refer to it, and its stack must be what get_stack would give. Otherwise
	 * it gives NULL. The stack and the reference pass to the caller. A back end need not have
	 * this operation.
	 */
	struct kloom__task *(*take_ended)(size_t stack_size, bool has_own_tls);
	/* Sets a thread aside for a bound task. -EAGAIN if none would be left for the others. */
	int (*reserve_thread)(void);
	void (*release_thread)(void);

	/* The flags are a kloom_attr's. Only a task may ask for KLOOM_EAGER. */
	int (*spawn)(struct kloom__task *task, uint32_t family, unsigned int flags);
	/*
	 * These two only end a wait early. They are safe in a signal handler, and harmless with a
	 * stale id.
	 */
	void (*wake)(kloom_task_t id);
	void (*interrupt)(kloom_task_t id, uint32_t flag);
	/* Also ends the waits on the descriptor. */
	int (*close_fd)(int fd);

	/* Gives the new class's number, which is below KLOOM__MAX_CLASSES. */
	int (*add_class)(const char *name, unsigned int weight);
	/*
	 * Moves a task to task->class. With boost, a task that is queued gets a short turn at once.
	 */
	void (*move_to_class)(const struct kloom__task *task, bool boost);
	/* NULL in a back end that does not see its tasks wait for a CPU. */
	int (*delays)(unsigned int class, struct kloom_delays *delays);

	/* Only a task may call the rest. */
	void (*bind)(bool bound);

	/* These may come back on another thread, and give -EOWNERDEAD for a kill. */
	long (*yield)(void);
	/*
	 * Gives how many descriptors are ready, 0 for a wake, -ETIME or -ECANCELED. After -EINTR,
	 * call again.
	 */
	long (*wait)(const struct kloom__wait_args *args);
	/*
	 * These give a count. After -ENOTSOCK or -ENOTBLK the caller must make the system call
	 * itself. After -EINTR, call again.
	 */
	long (*receive)(const struct kloom__transfer_args *args);
	long (*send)(const struct kloom__transfer_args *args);
	long (*storage)(const struct kloom__storage_args *args);
	/* A send and then a receive. -EINPROGRESS if not all was sent. */
	long (*exchange)(struct kloom__exchange_args *args);
	/*
	 * For a task with ends_as_pthread set. Has glibc end the pthread, clears that field, and
	 * goes on in a callback.
	 */
	void (*end_pthread)(struct kloom__task *task, void *result);
	/*
	 * Ends the task and wakes joiner, unless that is 0. It returns only in the child of a fork.
	 */
	void (*exit)(struct kloom__task *task, kloom_task_t joiner);
};

/*
 * Set before a runtime opens, so it is valid for every task, and for every thread inside the gate.
 */
extern const struct kloom__backend *kloom__backend __attribute__((visibility("hidden")));

/* How many executors the open runtime has. 0 in a back end that has none. */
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
