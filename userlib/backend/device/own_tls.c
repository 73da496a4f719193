// SPDX-License-Identifier: MIT
/*
 * The life of a task that is a pthread. The module answers the clone of pthread_create() by running
 * the child at once, on the spawner's thread, until that has spawned itself. At the other end it
 * turns the pthread's exit into a call of the library, so a joiner finds all destructors run.
 */
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "own_tls.h"
#include "stub.h"
#include "sys.h"

/* Lies on the spawner's stack. */
struct birth {
	struct kloom_birth asked;
	struct kloom__task *task;
	struct kloom_ioc_spawn *spawn;
	int error;
};

static __thread __attribute__((tls_model("initial-exec"))) struct {
	void *way_out[5]; /* into the function that glibc called */
	void *result;
	bool was_unwound;
	bool has_ended;
} self;

/* By pthread_exit() or pthread_cancel(). In the child of a fork it is a thread, which glibc ends. */
static void end_unwound(void *task)
{
	if (kloom__is_forked(task))
		return;
	self.was_unwound = true;
	kloom__callbacks->die();
}

/* It comes back when the task first runs, and the birth is long gone by then. */
static bool spawn_self(struct birth *birth)
{
	long error;

	kloom__thread_prepare();
	kloom__thread.current = birth->task;
	birth->task->pthread = pthread_self();
	error = kloom__switch_from_task((uintptr_t)birth->spawn, KLOOM_IOC_SPAWN);
	if (error) {
		kloom__thread.current = NULL;
		birth->error = (int)error;
	}
	return !error;
}

static void *run_pthread(void *data)
{
	struct birth *birth = data;

	/* Without an id, the module has let the clone make a thread. */
	if (!birth->asked.id || !spawn_self(birth))
		return NULL;
	kloom__thread.stack_top = __builtin_frame_address(0);
	pthread_cleanup_push(end_unwound, kloom__current());
	if (!__builtin_setjmp(self.way_out))
		kloom__pthread_entry();
	pthread_cleanup_pop(false);
	return NULL;
}

/* The child leaves glibc's functions without returning, so it restores none of their registers. */
static __attribute__((noinline)) int create(pthread_t *thread, struct birth *birth)
{
	pthread_attr_t attr;
	int error = pthread_attr_init(&attr);
	sigset_t all;

	/* Until it is a task, a signal that reached it would be the spawner's. */
	sigfillset(&all);
	error = error ?: pthread_attr_setsigmask_np(&attr, &all);
	error = error ?:
			pthread_attr_setstack(&attr, (void *)birth->asked.stack,
					      birth->asked.stack_size);
	kloom__thread.birth = &birth->asked;
	error = error ?: pthread_create(thread, &attr, run_pthread, birth);
	kloom__thread.birth = NULL;
	pthread_attr_destroy(&attr);
	kloom__forget_vector_registers();
	/* Threads are not what it can run out of here. */
	return error == EAGAIN ? -ENOMEM : -error;
}

int kloom__pthread_spawn(struct kloom__task *task, struct kloom_ioc_spawn *spawn)
{
	static struct kloom__carrier no_carrier;
	struct birth birth = {
		.asked.stack = (uintptr_t)task->stack.top - task->stack.size,
		.asked.stack_size = task->stack.size,
		.asked.blocked = kloom__mask_for_child(),
		.task = task,
		.spawn = spawn,
	};
	int saved_errno = errno, error;
	pthread_t thread;

	/* The stub goes by this for a descriptor. */
	task->carrier = kloom__likely_carrier() ?: &no_carrier;
	error = create(&thread, &birth);
	if (!error && (!birth.asked.id || birth.error)) {
		pthread_join(thread, NULL);
		error = birth.error ?: -EOPNOTSUPP;
	}
	errno = saved_errno;
	return error;
}

/* A killed task runs no destructor. But glibc frees a detached pthread only on its way out. */
_Noreturn void kloom__pthread_end(struct kloom__task *task, void *result)
{
	bool is_killed = kloom__flags(task) & KLOOM__DIED && !self.was_unwound;
	bool is_leaving = self.has_ended;

	self.result = result;
	self.has_ended = true;
	if (!is_leaving && (!is_killed || pthread_join(task->pthread, NULL) == EINVAL))
		__builtin_longjmp(self.way_out, 1);
	/* Through libc, since the library's own calls are not caught. */
	for (;;)
		syscall(SYS_exit, 0);
}

/* Where a lock in shared memory has passed priorities on, the module has put the thread's id in its word. */
static void release_robust_lock(_Atomic uint32_t *word, pid_t id)
{
	uint32_t value = *word;
	pid_t owner = (pid_t)(value & FUTEX_TID_MASK);

	if (owner != id && owner != kloom__syscall(SYS_gettid))
		return;
	while (!atomic_compare_exchange_weak(word, &value,
					     (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED))
		;
	kloom__syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

/* As Linux does for a thread that ends. The lowest bit of a link is a flag. */
static void release_robust_locks(struct robust_list_head *head, pid_t id)
{
	uintptr_t entry = (uintptr_t)head->list.next & ~1UL;

	for (int left = ROBUST_LIST_LIMIT; left && entry != (uintptr_t)head; left--) {
		uintptr_t next = (uintptr_t)((struct robust_list *)entry)->next & ~1UL;

		release_robust_lock((_Atomic uint32_t *)(entry + head->futex_offset), id);
		entry = next;
	}
}

/* A task that makes a bare exit ends as though it was killed. */
_Noreturn void kloom__pthread_exited(struct robust_list_head *robust, pid_t id)
{
	if (robust)
		release_robust_locks(robust, id);
	/* A handler that unwound it from the stub has left the wrong one in its record. */
	if (kloom__thread.is_switching)
		kloom__current()->carrier = kloom__carrier_find();
	kloom__thread.is_switching = false;
	kloom__current()->ends_as_pthread = false;
	if (!self.has_ended)
		kloom__callbacks->die();
	/* Later, a lock of glibc's would cost it its thread. */
	kloom__carrier_reap(kloom__carrier_take_ended(kloom__current()));
	kloom__callbacks->end(self.result);
	__builtin_unreachable();
}
