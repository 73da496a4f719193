// SPDX-License-Identifier: MIT
/* A task's thread and its stack, from their making to the thread's last steps. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "userlib/backend/objects.h"
#include "userlib/backend/overflow.h"
#include "userlib/base/alloc.h"
#include "userlib/base/futex.h"
#include "userlib/base/lock.h"
#include "userlib/base/race.h"
#include "worker.h"

IF_LINKED void __lsan_register_root_region(const void *start, size_t size);
IF_LINKED void __lsan_unregister_root_region(const void *start, size_t size);

/*
 * One mapping holds, from the bottom up: the guard, the task's stack, the thread's first frames with
 * libc's descriptor and the thread-locals, and a stack for signal handlers.
 */
#define FIRST_FRAMES_SIZE ((size_t)16 << 10)
#define SIGNAL_STACK_SIZE ((size_t)128 << 10)

/* A sanitizer writes its reports on the stack of the thread at fault. */
#define LEAST_SANITIZED_STACK ((size_t)256 << 10)

#define LONGEST_PAUSE (256 * KLOOM_MILLISECOND)

static struct {
	const struct kloom__callbacks *callbacks;
	size_t least_stack, default_stack;
	size_t thread_room; /* between the two stacks */
	sigset_t mask;

	struct kloom__lock lock;
	struct kloom__worker *unused; /* under lock */
} workers;

void kloom__workers_init(size_t stack_size, const struct kloom__callbacks *callbacks)
{
	size_t page = sysconf(_SC_PAGESIZE);
	size_t least = MAX(4 * page, (size_t)PTHREAD_STACK_MIN);

	if (kloom__sanitizer_is_linked())
		least = MAX(least, LEAST_SANITIZED_STACK);
	workers = (__typeof__(workers)){
		.callbacks = callbacks,
		.least_stack = least,
		.default_stack = MAX(least, roundup(stack_size, page)),
		.thread_room = roundup(FIRST_FRAMES_SIZE + kloom__objects_tls_size(), page),
	};
	kloom__tls_room = 0;
	pthread_sigmask(SIG_BLOCK, NULL, &workers.mask);
	sigdelset(&workers.mask, SIGURG);
}

void kloom__workers_free(void)
{
	while (workers.unused) {
		struct kloom__worker *worker = workers.unused;

		workers.unused = worker->next;
		free(worker);
	}
}

/* Stacks. They are mapped through libc, so that a sanitizer forgets what was there before. */

static size_t rounded(size_t size)
{
	if (!size || size == workers.default_stack)
		return workers.default_stack;
	return (size_t)1 << (64 - __builtin_clzll(MAX(size, workers.least_stack) - 1));
}

static size_t mapping_size(size_t stack_size)
{
	return KLOOM__GUARD_SIZE + stack_size + workers.thread_room + SIGNAL_STACK_SIZE;
}

int kloom__worker_get_stack(struct kloom__stack *stack, size_t size, bool has_own_tls)
{
	int saved_errno = errno, error = -ENOMEM;
	char *base;

	(void)has_own_tls;
	size = rounded(size);
	base = mmap(NULL, mapping_size(size), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
	if (base != MAP_FAILED) {
		*stack = (struct kloom__stack){ .top = base + KLOOM__GUARD_SIZE + size,
						.size = size };
		error = mprotect(base, KLOOM__GUARD_SIZE, PROT_NONE) ? -ENOMEM : 0;
		if (error)
			kloom__worker_put_stack(stack);
	}
	errno = saved_errno;
	return error;
}

void kloom__worker_put_stack(const struct kloom__stack *stack)
{
	munmap(stack->top - stack->size - KLOOM__GUARD_SIZE, mapping_size(stack->size));
}

/* Workers */

struct kloom__worker *kloom__worker_get(struct kloom__task *task)
{
	struct kloom__task *caller = kloom__caller();
	struct kloom__worker *worker;

	kloom__lock(&workers.lock, caller);
	worker = workers.unused;
	if (worker)
		workers.unused = worker->next;
	kloom__unlock(&workers.lock, caller);
	if (!worker) {
		worker = kloom__alloc(sizeof(*worker));
		if (!worker)
			return NULL;
		worker->executor = 0;
		atomic_init(&worker->state, 0);
	}
	worker->woken = false;
	worker->cancelled_at = KLOOM_NEVER;
	worker->spawner = NULL;
	worker->task = task;
	worker->stack = task->stack;
	kloom__frame_inherit_floating_point(&worker->floating_point);
	task->worker = worker;
	worker->blocked = task->has_own_tls ? kloom__mask_for_child() : 0;
	return worker;
}

void kloom__worker_put(struct kloom__worker *worker)
{
	struct kloom__task *caller = kloom__caller();

	kloom__lock(&workers.lock, caller);
	worker->next = workers.unused;
	workers.unused = worker;
	kloom__unlock(&workers.lock, caller);
}

/* The thread */

struct home {
	struct kloom__worker *worker;
	stack_t previous_signal_stack;
};

/*
 * The worker and a spawner that gives up both try to clear worker->spawner. Only if the worker wins
 * may it write to the spawner's word.
 */
void kloom__worker_release_spawner(struct kloom__worker *worker)
{
	atomic_uint *released = worker->spawner ? atomic_exchange(&worker->spawner, NULL) : NULL;

	if (!released)
		return;
	kloom__happens_before(released);
	*released = true;
	kloom__futex_wake(released);
}

/*
 * It does not use pthread_exit(), which would unwind the stack and run the destructors of a task
 * that was killed.
 */
_Noreturn void kloom__worker_exit(struct kloom__worker *worker)
{
	kloom__thread.current = NULL;
	longjmp(worker->way_out, 1);
}

/*
 * The thread's last steps. pthread_exit() in a task comes here too, and ends that task as though it
 * was killed.
 */
static void leave(void *data)
{
	const struct home *home = data;
	struct kloom__worker *worker = home->worker;
	struct kloom__task *task = worker->task;

	if (kloom__is_forked(task))
		return;
	if (kloom__thread.current) {
		kloom__thread.current = NULL;
		workers.callbacks->abandoned(task);
		worker->on_end();
	}
	if (__lsan_unregister_root_region)
		__lsan_unregister_root_region(task, sizeof(*task));
	sigaltstack(&home->previous_signal_stack, NULL);
	workers.callbacks->reap(task);
	worker->on_leave(worker);
}

/*
 * Names the thread, for ps, debuggers and sanitizers. A later task will overwrite the record's
 * name, in an order that ThreadSanitizer cannot see, so the read is hidden from it.
 */
static void take_name(const struct kloom__task *task)
{
	char name[16];

	kloom__unseen_begin();
	snprintf(name, sizeof(name), "%.15s", task->name[0] ? task->name : "task");
	pthread_setname_np(pthread_self(), name);
	kloom__unseen_end();
}

/*
 * Moves the stack pointer down to where the task's stack begins, so that the task has just the room
 * that it asked for.
 */
static __attribute__((noinline)) void run_task(struct kloom__worker *worker)
{
	const char *frame = __builtin_frame_address(0);
	char skipped[MAX(frame - worker->stack.top, 1)];

	kloom__frame_restore_floating_point(&worker->floating_point);
	kloom__thread.current = worker->task;
	errno = 0;
	workers.callbacks->task_main();
	__asm__ volatile("" : : "r"(skipped));
}

static void *worker_main(void *data)
{
	struct kloom__worker *worker = data;
	const stack_t signal_stack = { .ss_sp = worker->stack.top + workers.thread_room,
				       .ss_size = SIGNAL_STACK_SIZE };
	struct home home = { .worker = worker };

	kloom__happens_after(worker->stack.top);
	worker->thread = pthread_self();
	worker->tid = (pid_t)kloom__syscall(SYS_gettid);
	sigaltstack(&signal_stack, &home.previous_signal_stack);
	take_name(worker->task);
	/* When a program exits with tasks alive, what their records point to has not leaked. */
	if (__lsan_register_root_region)
		__lsan_register_root_region(worker->task, sizeof(*worker->task));

	pthread_cleanup_push(leave, &home);
	if (!setjmp(worker->way_out))
		run_task(worker);
	pthread_cleanup_pop(true);
	return NULL;
}

/*
 * EAGAIN may pass. Linux gives it while another thread is in execve(), and while threads that have
 * ended still count against a limit.
 */
static int create_with_retries(const pthread_attr_t *attr, struct kloom__worker *worker)
{
	for (int64_t pause = KLOOM_MILLISECOND;; pause *= 2) {
		struct timespec duration = kloom__timespec(pause);
		pthread_t thread;
		int error = pthread_create(&thread, attr, worker_main, worker);

		if (error != EAGAIN || pause > LONGEST_PAUSE)
			return error;
		kloom__syscall(SYS_nanosleep, &duration, NULL);
	}
}

/* The thread may have ended, and the worker been reused, before pthread_create() returns. */
int kloom__worker_start(struct kloom__worker *worker)
{
	const struct kloom__stack *stack = &worker->stack;
	int saved_errno = errno, error;
	sigset_t mask = workers.mask;
	pthread_attr_t attr;

	mask.__val[0] |= worker->blocked;
	error = pthread_attr_init(&attr);
	if (error)
		return -error;
	error = pthread_attr_setstack(&attr, stack->top - stack->size,
				      stack->size + workers.thread_room);
	error = error ?: pthread_attr_setsigmask_np(&attr, &mask);
	error = error ?: create_with_retries(&attr, worker);
	pthread_attr_destroy(&attr);
	errno = saved_errno;
	return -error;
}
