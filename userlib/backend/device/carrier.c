// SPDX-License-Identifier: MIT
/* A thread that is lent to the module. It is here, at home, only when it runs no task. */
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "carrier.h"
#include "manager.h"
#include "objects.h"
#include "sanitizer.h"
#include "sys.h"
#include "userlib/base/cpus.h"
#include "userlib/base/thread.h"

#define HOME_STACK_SIZE ((size_t)512 << 10)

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

static void *carrier_main(void *carrier)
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

static int create_thread(struct kloom__carrier *carrier, size_t admitted_size)
{
	char *top = carrier->stack + carrier->stack_size;
	pthread_attr_t attr;
	int error = pthread_attr_init(&attr);

	if (error)
		return error;
	error = pthread_attr_setstack(&attr, top - admitted_size, admitted_size) ?:
			pthread_create(&carrier->thread, &attr, carrier_main, carrier);
	pthread_attr_destroy(&attr);
	return error;
}

/*
 * libc puts buffers of up to a quarter of the thread's stack on whatever stack it runs on, which
 * may be a task's small one. So it is told of as little of the thread's as it will take. Not so a
 * sanitizer, which has to know it all.
 */
static int start_on_own_stack(struct kloom__carrier *carrier, size_t thread_locals)
{
	size_t admitted =
		kloom__sanitizer_is_linked() ? HOME_STACK_SIZE : (size_t)PTHREAD_STACK_MIN;
	int error = EINVAL;

	for (; error == EINVAL && admitted <= HOME_STACK_SIZE; admitted *= 2)
		error = create_thread(carrier, admitted + thread_locals);
	return -error;
}

int kloom__carrier_start(void)
{
	size_t thread_locals = kloom__objects_tls_size();
	size_t size =
		(HOME_STACK_SIZE + thread_locals + KLOOM__GUARD_SIZE - 1) & -KLOOM__GUARD_SIZE;
	struct kloom__carrier *carrier = calloc(1, sizeof(*carrier));
	int error = -EAGAIN;

	if (!carrier)
		return -ENOMEM;
	carrier->stack_size = KLOOM__GUARD_SIZE + size;
	carrier->stack = mmap(NULL, carrier->stack_size, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (carrier->stack != MAP_FAILED &&
	    !mprotect(carrier->stack + KLOOM__GUARD_SIZE, size, PROT_READ | PROT_WRITE))
		error = start_on_own_stack(carrier, thread_locals);
	if (error)
		kloom__carrier_free(carrier);
	return error;
}

void kloom__carrier_free(struct kloom__carrier *carrier)
{
	if (carrier->stack != MAP_FAILED)
		munmap(carrier->stack, carrier->stack_size);
	free(carrier);
}
