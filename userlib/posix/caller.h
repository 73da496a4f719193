/* SPDX-License-Identifier: MIT */
/*
 * Who is calling. The layer serves tasks with their own thread-local storage, and passes the calls of
 * all others to libc. Under kloom run those tasks are guests: the program's pthreads.
 */
#ifndef KLOOM_POSIX_CALLER_H
#define KLOOM_POSIX_CALLER_H

#include <signal.h>

#include "libc.h"
#include "userlib/run/services.h"

/* NULL until a runtime starts, and in the child of a fork. */
extern const struct kloom__services *_Atomic services __attribute__((visibility("hidden")));
extern ptrdiff_t storage_offset __attribute__((visibility("hidden")));

#define LAYER_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* A guest is a task until it needs a thread. Then it settles on one, for good. */
enum guest_state {
	AS_TASK,
	SETTLED,
	ENDED,
};

enum handle_state {
	JOINABLE,
	JOINING,
	DETACHED,
};

/* The guest, its handle and whoever asks it to settle each hold a reference. */
struct guest {
	struct kloom__link link; /* among all, until it ends */
	struct kloom__task *task; /* as long */
	kloom_task_t id;
	pthread_t thread;
	void *(*start)(void *arg);
	void *value; /* the argument, then the result */
	char *stack_bottom;
	unsigned int guard_size; /* as it was asked for */
	atomic_uint state;
	atomic_uint handle;
	atomic_int references;
	pid_t real_tid; /* once it has settled */
	atomic_bool libc_has_real_tid;
	bool settled_for_handler;
	int64_t earlier_cpu_time; /* the same: what to add to that thread's */
	char name[16];

	/* What a thread would have the kernel keep. */
	_Atomic uint64_t mask;
	_Atomic uint64_t lifted; /* from the mask, for the present wait */
	stack_t signal_stack;

	/* From whoever asks it to settle. */
	const char *_Atomic reason;
	const siginfo_t *_Atomic first_signal;
};

_Static_assert(sizeof(struct guest) <= KLOOM__GUEST_SIZE, "a guest must fit its room");

static inline const struct kloom__backend *backend(void)
{
	return *services->backend;
}

static inline struct kloom__thread *storage_at(char *thread_pointer)
{
	return (struct kloom__thread *)(thread_pointer + storage_offset);
}

static inline struct kloom__thread *own_storage(void)
{
	return storage_at(kloom__thread_pointer());
}

static inline struct kloom__task *own_task(void)
{
	return services && own_storage()->home ? own_storage()->current : NULL;
}

/* Not in a coroutine, nor in a signal handler that has its own stack or has interrupted kloom. */
static inline struct kloom__task *task_that_may_wait(void)
{
	struct kloom__task *task = own_task();
	char here;

	if (task && !task->locks_held &&
	    (uintptr_t)task->stack.top - (uintptr_t)&here < task->stack.size)
		return task;
	return NULL;
}

/* Where a thread has what the caller has at this address. */
static inline void *local_of(pthread_t thread, void *local)
{
	return (char *)local + (thread - pthread_self());
}

/* In any state. NULL if it was made as a thread. */
static inline struct guest *guest_of(pthread_t thread)
{
	return services && thread ? *(void **)local_of(thread, &own_storage()->guest) : NULL;
}

static inline struct guest *this_guest(void)
{
	return services ? own_storage()->guest : NULL;
}

static inline struct guest *if_task(struct guest *guest)
{
	return guest && guest->state == AS_TASK ? guest : NULL;
}

static inline struct guest *this_guest_task(void)
{
	return if_task(this_guest());
}

void put_guest(struct guest *guest);

extern LAYER_LOCAL pid_t known_tid __attribute__((visibility("hidden")));
pid_t find_tid(void);

/* What gettid() gives. It never changes, but in the child of a fork. */
static inline pid_t own_tid(void)
{
	return known_tid ?: find_tid();
}

#endif /* KLOOM_POSIX_CALLER_H */
