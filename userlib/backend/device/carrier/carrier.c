// SPDX-License-Identifier: MIT
/*
 * A carrier is a thread that is lent to the module to run tasks. It runs the code here, on its own
 * stack, only while it has no task. It is then said to be at home.
 */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "carrier.h"
#include "stack.h"
#include "stub.h"
#include "sys.h"
#include "userlib/backend/objects.h"
#include "userlib/base/cpus.h"
#include "userlib/base/linked.h"

#define USABLE_STACK_SIZE (KLOOM__HOME_STACK_SIZE - KLOOM__SMALL_GUARD_SIZE)
#define SIGNAL_FRAME_SIZE 4096

struct home {
	struct kloom__carrier *carrier;
	stack_t signal_stack, previous_signal_stack;
};

struct kloom__carrier *_Atomic kloom__newest_carrier;
static struct kloom__carrier *unused;

/*
 * A signal handler that interrupted the stub may find that the current task is still the task that
 * left, which another thread may be running by now. So the thread's id is checked.
 */
struct kloom__carrier *kloom__carrier_find(void)
{
	struct kloom__carrier *carrier = kloom__likely_carrier();
	pid_t tid = (pid_t)kloom__syscall(SYS_gettid);

	if (carrier && carrier->tid == tid)
		return carrier;
	for (carrier = kloom__newest_carrier; carrier && carrier->tid != tid;
	     carrier = carrier->older)
		;
	return carrier;
}

/* It uses pthread_tryjoin_np(), because pthread_join() is a cancellation point. */
void kloom__pthread_join(struct kloom__task *task)
{
	kloom__thread.is_joining = true;
	pthread_tryjoin_np(task->pthread, NULL);
	kloom__thread.is_joining = false;
}

static struct kloom__task *_Atomic unreaped;

void kloom__carrier_leave_to_manager(struct kloom__task *ended)
{
	struct kloom__task *next = unreaped;

	do
		ended->next_unreaped = next;
	while (!atomic_compare_exchange_weak(&unreaped, &next, ended));
	if (!next)
		kloom__notify_manager();
}

void kloom__carriers_forget(void)
{
	unreaped = NULL;
}

void kloom__carriers_reap_rest(void)
{
	for (struct kloom__task *ended = atomic_exchange(&unreaped, NULL), *next; ended;
	     ended = next) {
		next = ended->next_unreaped;
		ended->hooks = NULL;
		kloom__carrier_reap(ended);
	}
}

void kloom__carrier_reap(struct kloom__task *ended)
{
	const struct kloom__task *caller = kloom__current();

	if (!ended)
		return;
	/*
	 * Joining a pthread calls free(), which gives the caller a malloc cache if it has none. A
	 * killed caller skips glibc's clean-up, so that cache would leak.
	 */
	if (ended->is_pthread && caller && caller->is_pthread &&
	    (kloom__flags(caller) & KLOOM__DIED)) {
		kloom__carrier_leave_to_manager(ended);
		return;
	}
	if (ended->is_pthread)
		kloom__pthread_join(ended);
	kloom__stack_put(&ended->stack);
	kloom__callbacks->reap(ended);
}

void kloom__carrier_replace_ended(struct kloom__carrier *carrier, struct kloom__task *task)
{
	struct kloom__task *previous = carrier->ended;

	carrier->ended = task;
	kloom__carrier_reap(previous);
}

/*
 * The thread's last steps. pthread_exit() in a task that is no pthread comes here too, and ends
 * that task as though it was killed.
 */
static void leave(void *data)
{
	struct kloom__task *task = kloom__thread.current;
	struct home *home = data;
	struct kloom__carrier *carrier = home->carrier;

	if (task && (kloom__flags(task) & KLOOM__FORKED))
		return;
	kloom__request(KLOOM_IOC_LEAVE, 0);
	carrier->tid = 0;
	kloom__thread.current = NULL;
	if (task && kloom__sanitized)
		kloom__sanitizer_come_home(&carrier->sanitizer, task);
	if (task) {
		kloom__callbacks->abandoned(task);
		kloom__carrier_replace_ended(carrier, task);
	}
	kloom__carrier_replace_ended(carrier, NULL);
	if (kloom__sanitized)
		kloom__sanitizer_remove_signal_stack(&home->signal_stack);
	sigaltstack(&home->previous_signal_stack, NULL);
	carrier->on_leave(carrier);
}

static int run_tasks(struct kloom__carrier *carrier)
{
	long result;

	if (kloom__sanitized)
		kloom__sanitizer_leave_home(&carrier->sanitizer);
	result = kloom__switch_from_home((uintptr_t)&carrier->executor, KLOOM_IOC_RUN_AND_TELL,
					 carrier);
	if (kloom__sanitized)
		kloom__sanitizer_come_home(&carrier->sanitizer, NULL);
	return (int)result;
}

int kloom__carrier_serve(struct kloom__carrier *carrier)
{
	for (;;) {
		int result = run_tasks(carrier);

		if (result >= KLOOM_RUN_MOVED)
			kloom__cpus_pin(result - KLOOM_RUN_MOVED);
		else if (result != -EINTR)
			return result < 0 ? result : 0;
	}
}

/* Not inlined, since its variables would then live across the setjmp in pthread_cleanup_push(). */
static __attribute__((noinline)) void prepare_thread(struct home *home)
{
	sigset_t urgent;

	home->carrier->thread_pointer = kloom__thread_pointer();
	home->carrier->tid = (pid_t)kloom__syscall(SYS_gettid);
	kloom__thread_prepare();
	/* Otherwise the first preemption would fault these pages in, while a woken task waits. */
	memset((char *)home->signal_stack.ss_sp + KLOOM__SIGNAL_STACK_SIZE - SIGNAL_FRAME_SIZE, 0,
	       SIGNAL_FRAME_SIZE);
	sigaltstack(&home->signal_stack, &home->previous_signal_stack);
	if (kloom__sanitized)
		kloom__sanitizer_add_signal_stack(&home->signal_stack);
	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	pthread_sigmask(SIG_UNBLOCK, &urgent, NULL);
}

static void *carrier_main(void *carrier)
{
	char signal_stack[KLOOM__SIGNAL_STACK_SIZE];
	struct home home = {
		.carrier = carrier,
		.signal_stack = { .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) },
	};

	prepare_thread(&home);
	pthread_cleanup_push(leave, &home);
	home.carrier->refusal = kloom__carrier_serve(home.carrier);
	pthread_cleanup_pop(true);
	return NULL;
}

static int create_thread(struct kloom__carrier *carrier, size_t declared_size)
{
	char *top = carrier->stack + carrier->stack_size;
	pthread_attr_t attr;
	int error = pthread_attr_init(&attr);

	if (error)
		return error;
	error = pthread_attr_setstack(&attr, top - declared_size, declared_size) ?:
			pthread_create(&carrier->thread, &attr, carrier_main, carrier);
	pthread_attr_destroy(&attr);
	return error;
}

/*
 * libc allows itself buffers of up to a quarter of the thread's stack size. It puts them on
 * whatever stack it runs on, which may be a shared task's small stack. So libc is told the smallest
 * size that it accepts. A sanitizer has to know the whole stack, so then libc is told the truth.
 */
static int start_on_own_stack(struct kloom__carrier *carrier, size_t thread_locals)
{
	size_t declared =
		kloom__sanitizer_is_linked() ? USABLE_STACK_SIZE : (size_t)PTHREAD_STACK_MIN;
	int error = EINVAL;

	for (; error == EINVAL && declared <= USABLE_STACK_SIZE; declared *= 2)
		error = create_thread(carrier, declared + thread_locals);
	return -error;
}

/* The manager's signal handler may enlist a rescuer meanwhile. */
void kloom__carrier_enlist(struct kloom__carrier *carrier)
{
	carrier->older = kloom__newest_carrier;
	while (!atomic_compare_exchange_weak(&kloom__newest_carrier, &carrier->older, carrier))
		;
}

char *kloom__carrier_map_stack(size_t size)
{
	long stack = kloom__syscall(SYS_mmap, NULL, size, PROT_NONE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

	if (stack < 0)
		return NULL;
	if (!kloom__syscall(SYS_mprotect, stack + KLOOM__SMALL_GUARD_SIZE,
			    size - KLOOM__SMALL_GUARD_SIZE, PROT_READ | PROT_WRITE))
		return (char *)stack;
	kloom__syscall(SYS_munmap, stack, size);
	return NULL;
}

static struct kloom__carrier *get_carrier(void)
{
	struct kloom__carrier *carrier = unused;

	if (carrier) {
		unused = carrier->next;
		carrier->refusal = 0;
		return carrier;
	}
	carrier = aligned_alloc(_Alignof(struct kloom__carrier), sizeof(*carrier));
	if (carrier) {
		*carrier = (struct kloom__carrier){ 0 };
		kloom__carrier_enlist(carrier);
	}
	return carrier;
}

int kloom__carrier_start(void (*on_leave)(struct kloom__carrier *carrier))
{
	size_t thread_locals = kloom__objects_tls_size();
	struct kloom__carrier *carrier = get_carrier();
	int error;

	if (!carrier)
		return -ENOMEM;
	carrier->on_leave = on_leave;
	carrier->stack_size =
		(KLOOM__HOME_STACK_SIZE + thread_locals + KLOOM__SMALL_GUARD_SIZE - 1) &
		-KLOOM__SMALL_GUARD_SIZE;
	carrier->stack = kloom__carrier_map_stack(carrier->stack_size);
	error = carrier->stack ? start_on_own_stack(carrier, thread_locals) : -EAGAIN;
	if (error)
		kloom__carrier_put(carrier);
	return error;
}

void kloom__carrier_put(struct kloom__carrier *carrier)
{
	if (carrier->stack)
		munmap(carrier->stack, carrier->stack_size);
	carrier->next = unused;
	unused = carrier;
}

void kloom__carriers_free(void)
{
	struct kloom__carrier *carrier = atomic_exchange(&kloom__newest_carrier, NULL), *older;

	for (; carrier; carrier = older) {
		older = carrier->older;
		if (carrier->rescues)
			munmap(carrier->stack, carrier->stack_size);
		else
			free(carrier);
	}
	unused = NULL;
}
