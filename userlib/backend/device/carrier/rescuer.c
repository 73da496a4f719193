// SPDX-License-Identifier: MIT
/*
 * A rescuer is a carrier that the manager makes while it waits for a lock whose holder may have no
 * thread. It is a bare clone that glibc knows nothing of, so making it takes no lock.
 *
 * The module lets a rescuer run only a default task, which brings its own thread-local storage. At
 * home a rescuer has the manager's storage, so there it must not use libc or handle a signal. It may
 * use the stub, whose thread-locals the manager does not need, since the manager never runs a task.
 */
#include <sched.h>
#include <signal.h>

#include "rescuer.h"
#include "sys.h"
#include "userlib/base/futex.h"

#define CLONE_FLAGS                                                                         \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
	 CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

static int rescuer_main(void *data)
{
	char signal_stack[KLOOM__SIGNAL_STACK_SIZE];
	const stack_t stack = { .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) };
	struct kloom__carrier *carrier = data;
	int error;

	kloom__syscall(SYS_sigaltstack, &stack, NULL);
	error = kloom__request(KLOOM_IOC_RESCUE, carrier->rescues);
	carrier->is_starting = false;
	if (!error)
		kloom__carrier_serve(carrier);
	kloom__request(KLOOM_IOC_LEAVE, 0);
	if (carrier->ended)
		kloom__carrier_leave_to_manager(carrier->ended);
	carrier->ended = NULL;
	return 0;
}

/* On a busy machine, the module asks for rescuers faster than they can start. */
static bool is_one_starting(void)
{
	for (const struct kloom__carrier *next = kloom__newest_carrier; next; next = next->older)
		if (next->is_starting && next->tid)
			return true;
	return false;
}

/* A rescuer's struct lies above its stack. Both are kept for the next rescuer. */
static struct kloom__carrier *get_rescuer(kloom_task_t task)
{
	struct kloom__carrier *carrier = kloom__newest_carrier;
	char *stack;

	for (; carrier; carrier = carrier->older) {
		if (carrier->rescues && !carrier->tid) {
			carrier->rescues = task;
			return carrier;
		}
	}
	stack = kloom__carrier_map_stack(KLOOM__HOME_STACK_SIZE);
	if (!stack)
		return NULL;
	carrier = (struct kloom__carrier *)(stack + KLOOM__HOME_STACK_SIZE) - 1;
	*carrier = (struct kloom__carrier){
		.rescues = task,
		.stack = stack,
		.stack_size = KLOOM__HOME_STACK_SIZE,
	};
	kloom__carrier_enlist(carrier);
	return carrier;
}

void kloom__rescuer_start(kloom_task_t task)
{
	static const uint64_t all_signals = UINT64_MAX;
	static int rescuers_errno;
	int saved_errno = errno;
	struct kloom__carrier *carrier;

	/* The rescuer inherits this mask. The handler's return gives the manager its own back. */
	kloom__syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, NULL, KLOOM__SIGSET_SIZE);
	carrier = is_one_starting() ? NULL : get_rescuer(task);
	if (!carrier)
		return;
	/* The stub writes errno when a thread comes home, and that must not be the manager's. */
	kloom__thread.errno_at = &rescuers_errno;
	carrier->is_starting = true;
	clone(rescuer_main, carrier, CLONE_FLAGS, carrier, &carrier->tid, NULL, &carrier->tid);
	errno = saved_errno;
}

void kloom__rescuers_await(void)
{
	pid_t tid;

	for (struct kloom__carrier *next = kloom__newest_carrier; next; next = next->older)
		while (next->rescues && (tid = next->tid))
			kloom__futex_wait(&next->tid, tid, KLOOM_NEVER);
}
