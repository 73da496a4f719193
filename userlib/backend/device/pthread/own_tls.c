// SPDX-License-Identifier: MIT
/*
 * The start and end of a default task, which is a pthread.
 *
 * kloom_spawn() calls pthread_create(). The module answers its clone by running the child at once,
 * on the spawner's thread, until the child has made KLOOM_IOC_SPAWN for itself. That stretch is the
 * birth. At the other end, the module turns the pthread's exit system call into a call of the
 * library, so a joiner finds that all destructors have run.
 */
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "own_tls.h"
#include "userlib/backend/device/carrier/entry.h"
#include "userlib/backend/device/carrier/stub.h"
#include "userlib/backend/device/carrier/sys.h"

/* This lies on the spawner's stack, so the child may use it only during its birth. */
struct birth {
	struct kloom_birth asked;
	struct kloom__task *task;
	struct kloom_ioc_spawn *spawn;
	int error;
};

static __thread __attribute__((tls_model("initial-exec"))) struct {
	void *way_out[5]; /* a jump buffer that leads back into run_pthread() */
	void *result;
	bool was_unwound;
	bool has_ended;
} self;

/*
 * Runs when pthread_exit() or pthread_cancel() unwinds the task. In the child of a fork the task is
 * a real thread, which glibc ends.
 */
static void end_unwound(void *task)
{
	if (kloom__is_forked(task))
		return;
	self.was_unwound = true;
	kloom__callbacks->die();
}

/* If the spawn works, this returns only when the task first runs. *birth is gone by then. */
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

	/*
	 * If the module has stored no id, it let the clone make a real thread, which must do
	 * nothing.
	 */
	if (!birth->asked.id || !spawn_self(birth))
		return NULL;
	kloom__thread.stack_top = __builtin_frame_address(0);
	pthread_cleanup_push(end_unwound, kloom__current());
	if (!__builtin_setjmp(self.way_out))
		kloom__pthread_entry();
	pthread_cleanup_pop(false);
	return NULL;
}

/*
 * The child runs on this thread, and leaves glibc's functions without returning from them. So the
 * callee-saved vector registers are not restored, and this function has to save them itself.
 */
static __attribute__((noinline)) int create(pthread_t *thread, struct birth *birth)
{
	pthread_attr_t attr;
	int error = pthread_attr_init(&attr);
	sigset_t all;

	/*
	 * Block all signals: until the child is a task, any signal that reached it would be the
	 * spawner's.
	 */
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
	/* No thread is made, so EAGAIN can only mean a lack of memory. */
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

	/* The stub chooses its descriptor by the carrier in the record. */
	task->carrier = kloom__likely_carrier() ?: &no_carrier;
	error = create(&thread, &birth);
	if (!error && (!birth.asked.id || birth.error)) {
		pthread_join(thread, NULL);
		error = birth.error ?: -EOPNOTSUPP;
	}
	errno = saved_errno;
	return error;
}

/*
 * A task normally returns into glibc, which runs its destructors and exits. A killed task must run
 * no destructor, so it exits at once. The exception is a task that has called pthread_detach(),
 * which pthread_join() reveals by EINVAL: only glibc's own exit path frees such a pthread.
 */
_Noreturn void kloom__pthread_end(struct kloom__task *task, void *result)
{
	bool is_killed = kloom__flags(task) & KLOOM__DIED && !self.was_unwound;
	bool is_leaving = self.has_ended;

	self.result = result;
	self.has_ended = true;
	if (!is_leaving && (!is_killed || pthread_join(task->pthread, NULL) == EINVAL))
		__builtin_longjmp(self.way_out, 1);
	/*
	 * The call goes through libc, since the module does not intercept calls from the library's
	 * code.
	 */
	for (;;)
		syscall(SYS_exit, 0);
}

/*
 * The word normally has the pthread's id. If the lock is in shared memory and has passed priorities
 * on, the module has put the real thread's id there.
 */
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

/* Does what Linux does for a thread that ends. The lowest bit of each link is a flag. */
static void release_robust_locks(struct robust_list_head *head, pid_t id)
{
	uintptr_t entry = (uintptr_t)head->list.next & ~1UL;

	for (int left = ROBUST_LIST_LIMIT; left && entry != (uintptr_t)head; left--) {
		uintptr_t next = (uintptr_t)((struct robust_list *)entry)->next & ~1UL;

		release_robust_lock((_Atomic uint32_t *)(entry + head->futex_offset), id);
		entry = next;
	}
}

/*
 * A task that made the exit system call by itself, without returning, ends as though it was killed.
 */
_Noreturn void kloom__pthread_exited(struct robust_list_head *robust, pid_t id)
{
	if (robust)
		release_robust_locks(robust, id);
	/*
	 * If a signal handler unwound the task from inside the stub, its record has the wrong
	 * carrier.
	 */
	if (kloom__thread.is_switching)
		kloom__current()->carrier = kloom__carrier_find();
	kloom__thread.is_switching = false;
	kloom__current()->ends_as_pthread = false;
	if (!self.has_ended)
		kloom__callbacks->die();
	/*
	 * Reap the previous task now. Later on, a wait for a lock of glibc's would block the
	 * caller's thread.
	 */
	kloom__carrier_reap(kloom__carrier_take_ended(kloom__current()));
	kloom__callbacks->end(self.result);
	__builtin_unreachable();
}
