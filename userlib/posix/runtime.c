// SPDX-License-Identifier: MIT
/* Meets the library, and under kloom run lends it a thread to be its manager. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "guests.h"
#include "mutex.h"
#include "numbers.h"
#include "population.h"
#include "runtime.h"
#include "settings.h"
#include "tally.h"
#include "watch.h"

enum stage {
	NOT_STARTED,
	STARTING,
	RUNNING,
	FAILED,
};

LAYER_LOCAL bool is_library;

static struct {
	bool enabled;
	size_t stack_size;
	unsigned int executors;
} settings;

static struct {
	atomic_uint lock;
	atomic_uint stage;
	pid_t manager_tid;
	_Atomic pid_t process;
	const char *failure;
} runtime;

static unsigned long number_in(const char *variable)
{
	return strtoul(secure_getenv(variable) ?: "", NULL, 10);
}

static void read_settings(void)
{
	const char *tally = secure_getenv(TALLY_VARIABLE);

	settings.enabled = number_in(RUN_VARIABLE);
	settings.stack_size = number_in(STACK_VARIABLE);
	settings.executors = number_in(EXECUTORS_VARIABLE);
	if (settings.enabled)
		begin_population();
	if (settings.enabled && tally)
		tally_open(tally);
}

/* Another library's constructor may come sooner, and the program may reuse its environment later. */
__attribute__((constructor)) static void read_settings_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_settings);
}

bool makes_guests(void)
{
	read_settings_once();
	return settings.enabled && !is_library;
}

size_t chosen_stack_size(void)
{
	return settings.stack_size;
}

pid_t runtime_process(void)
{
	return runtime.process;
}

pid_t manager_tid(void)
{
	return runtime.manager_tid;
}

static void end_guest(void *data)
{
	struct guest *guest = data;

	if (atomic_exchange(&guest->state, ENDED) == AS_TASK)
		tally_task_gone();
	remove_guest(guest);
	wake_word(&guest->state, INT_MAX);
	put_guest(guest);
	count_death();
}

/* The first runtime decides. Beside the layer's own, another copy of the library goes its own way. */
INTERCEPT const struct kloom__host *kloom__posix_attach(const struct kloom__services *offered,
							ptrdiff_t thread_offset)
{
	static const struct kloom__host host = { .nudged = settle_in_handler, .ended = end_guest };

	if (offered->version != KLOOM__SERVICES_VERSION) {
		dprintf(STDERR_FILENO, "kloom: libkloom-posix is not of the library's release\n");
		return NULL;
	}
	if (!services) {
		storage_offset = thread_offset;
		services = offered;
	}
	return is_library ? &host : NULL;
}

static void announce(enum stage stage)
{
	runtime.stage = stage;
	wake_word(&runtime.stage, INT_MAX);
}

static void *run_first_task(void *unused)
{
	if (!services || !backend()->hosting)
		return unused;
	strcpy(own_storage()->current->name, "kloom signals");
	backend()->hosting->renamed(own_storage()->current);
	announce(RUNNING);
	keep_watch();
}

static void *manage(void *unused)
{
	const struct kloom_config config = { .executors = settings.executors,
					     .max_threads = UINT_MAX };
	int error;

	is_library = true;
	runtime.manager_tid = own_tid();
	kloom__syscall(SYS_prctl, PR_SET_NAME, "kloom");
	error = kloom_run(&config, run_first_task, NULL, NULL);
	runtime.failure = error ? kloom_strerror(error) : "the runtime has no device";
	announce(FAILED);
	return unused;
}

/* Carriers inherit its mask. */
static bool start_manager(void)
{
	sigset_t mask = set_of(CARRIERS_MASK);
	pthread_attr_t attr;
	pthread_t manager;
	int error;

	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	error = pthread_attr_setsigmask_np(&attr, &mask) ?:
			LIBC(pthread_create)(&manager, &attr, manage, NULL);
	pthread_attr_destroy(&attr);
	if (error)
		runtime.failure = strerrordesc_np(error);
	while (!error && runtime.stage == STARTING)
		wait_on_word(&runtime.stage, STARTING, NEVER, 0);
	return runtime.stage == RUNNING;
}

static void start(void)
{
	struct held_descriptors held;

	runtime.stage = STARTING;
	runtime.failure = "no descriptor is free";
	hold_descriptors(&held);
	if (open_watch() && start_manager()) {
		runtime.process = getpid();
		take_over_population();
		tally_runtime();
		stands_apart = false;
	} else {
		runtime.stage = FAILED;
		close_watch();
		dprintf(STDERR_FILENO, "kloom run: %s keeps its threads: %s\n",
			program_invocation_short_name, runtime.failure);
	}
	release_descriptors(&held);
}

/* Not beside a runtime of the program's own, nor with carriers that would all be real-time. */
static bool may_start(void)
{
	long policy = kloom__syscall(SYS_sched_getscheduler, 0) & ~SCHED_RESET_ON_FORK;

	return !services && policy != SCHED_FIFO && policy != SCHED_RR && policy != SCHED_DEADLINE;
}

bool start_runtime(void)
{
	int saved_errno = errno, cancel_state;

	if (runtime.stage < RUNNING) {
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
		lock_word(&runtime.lock);
		if (runtime.stage == NOT_STARTED && may_start())
			start();
		unlock_word(&runtime.lock);
		pthread_setcancelstate(cancel_state, NULL);
		errno = saved_errno;
	}
	return runtime.stage == RUNNING;
}

void forget_runtime(void)
{
	if (runtime.stage == RUNNING)
		close_watch();
	forget_guests();
	memset(&runtime, 0, sizeof(runtime));
	services = NULL;
	if (settings.enabled)
		begin_population();
}
