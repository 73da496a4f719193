// SPDX-License-Identifier: MIT
/* A thread that is lent to the module. It is here, at home, only when it runs no task. */
#include <signal.h>
#include <string.h>

#include "carrier.h"
#include "cpus.h"
#include "manager.h"
#include "sanitizer.h"
#include "sys.h"
#include "thread.h"

/* A preempted task waits on it, and the program's own handlers may run on top of that. */
#define SIGNAL_STACK_SIZE ((size_t)128 << 10)
#define SIGNAL_FRAME_SIZE 4096

struct home {
	struct kloom__carrier *carrier;
	stack_t signal_stack, previous_signal_stack;
};

/* Also reached by pthread_exit() in a task, which ends that task as though it was killed. */
static void leave(void *data)
{
	struct kloom__task *task = kloom__thread.current;
	struct home *home = data;

	if (task && (kloom__flags(task) & KLOOM__FORKED))
		return;
	kloom__request(KLOOM_IOC_LEAVE, 0);
	kloom__thread.current = NULL;
	if (task && kloom__sanitized)
		kloom__sanitizer_come_home(task);
	if (task)
		kloom__task_abandon(task);
	kloom__task_reap();
	if (kloom__sanitized)
		kloom__sanitizer_remove_signal_stack(&home->signal_stack);
	sigaltstack(&home->previous_signal_stack, NULL);
	kloom__manager_hear_of_exit(home->carrier);
}

static int serve(void)
{
	for (;;) {
		int result = (int)(kloom__sanitized ? kloom__sanitized_switch(0, KLOOM_IOC_RUN) :
						      kloom__switch_from_home(0, KLOOM_IOC_RUN));

		if (result >= KLOOM_RUN_MOVED)
			kloom__cpus_pin(result - KLOOM_RUN_MOVED);
		else if (result != -EINTR)
			return result < 0 ? result : 0;
	}
}

void *kloom__carrier_main(void *carrier)
{
	char signal_stack[SIGNAL_STACK_SIZE];
	struct home home = {
		.carrier = carrier,
		.signal_stack = { .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) },
	};
	sigset_t urgent;

	kloom__thread_prepare();
	/* Or the first preemption would fault these pages in, while a woken task waits. */
	memset(signal_stack + sizeof(signal_stack) - SIGNAL_FRAME_SIZE, 0, SIGNAL_FRAME_SIZE);
	sigaltstack(&home.signal_stack, &home.previous_signal_stack);
	if (kloom__sanitized)
		kloom__sanitizer_add_signal_stack(&home.signal_stack);
	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	pthread_sigmask(SIG_UNBLOCK, &urgent, NULL);

	pthread_cleanup_push(leave, &home);
	home.carrier->refusal = serve();
	pthread_cleanup_pop(true);
	return NULL;
}
