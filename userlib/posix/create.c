// SPDX-License-Identifier: MIT
/* pthread_create() makes a guest, unless what it is asked for takes a real thread. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "guests.h"
#include "population.h"
#include "runtime.h"
#include "tally.h"
#include "wait.h"
#include "watch.h"

struct request {
	void *(*start)(void *arg);
	void *arg;
	uint64_t mask;
	bool stands_apart;
};

static bool has_own_stack(const pthread_attr_t *attr)
{
	void *bottom = NULL;
	size_t size = 0;

	return !pthread_attr_getstack(attr, &bottom, &size) && (uintptr_t)bottom + size;
}

static bool has_own_scheduling(const pthread_attr_t *attr)
{
	struct sched_param parameters;
	int inherits, policy;
	cpu_set_t cpus;

	pthread_attr_getinheritsched(attr, &inherits);
	pthread_attr_getschedpolicy(attr, &policy);
	pthread_attr_getschedparam(attr, &parameters);
	return (inherits == PTHREAD_EXPLICIT_SCHED &&
		(policy != SCHED_OTHER || parameters.sched_priority)) ||
	       pthread_attr_getaffinity_np(attr, sizeof(cpus), &cpus) ||
	       CPU_COUNT(&cpus) != CPU_SETSIZE;
}

static bool has_unusual_stack(const pthread_attr_t *attr)
{
	size_t size, guard;

	pthread_attr_getstacksize(attr, &size);
	pthread_attr_getguardsize(attr, &guard);
	return has_own_stack(attr) || size > KLOOM__STACK_MAX || guard > KLOOM__GUARD_SIZE;
}

static uint64_t mask_for(const pthread_attr_t *attr)
{
	const struct guest *creator = this_guest_task();
	sigset_t mask;

	if (attr && !pthread_attr_getsigmask_np(attr, &mask))
		return mask.__val[0] & ~NEVER_BLOCKED;
	return creator ? creator->mask : change_real_mask(SIG_BLOCK, 0);
}

static void *run_thread(void *data)
{
	struct request request = *(struct request *)data;

	free(data);
	stands_apart = request.stands_apart;
	count_own_death_later();
	change_real_mask(SIG_SETMASK, request.mask);
	return request.start(request.arg);
}

static int create_thread(pthread_t *thread, const pthread_attr_t *attr,
			 const struct request *request)
{
	struct request *copy = malloc(sizeof(*copy));
	int error;

	if (!copy)
		return EAGAIN;
	*copy = *request;
	error = LIBC(pthread_create)(thread, attr, run_thread, copy);
	if (error)
		free(copy);
	return error;
}

static void *run_guest(void *data)
{
	struct guest *guest = data;
	void *value = guest->value;

	/* pthread_exit() puts its own in place of this. */
	guest->value = PTHREAD_CANCELED;
	known_tid = kloom__own_tid(guest->id);
	after_wait(0);
	value = guest->start(value);
	/* In the child of a fork it is a thread. */
	if (this_guest() != guest)
		pthread_exit(value);
	guest->value = value;
	return NULL;
}

static size_t stack_size_for(const pthread_attr_t *attr)
{
	pthread_attr_t defaults;
	size_t usual, size = 0;

	if (attr)
		pthread_attr_getstacksize(attr, &size);
	if (size && !chosen_stack_size())
		return size;
	pthread_attr_init(&defaults);
	pthread_attr_getstacksize(&defaults, &usual);
	return size && size != usual ? size : chosen_stack_size() ?: usual;
}

static void inherit_name(char name[16])
{
	const struct guest *creator = this_guest();

	if (creator)
		read_name(creator, name);
	else
		kloom__syscall(SYS_prctl, PR_GET_NAME, name);
}

static struct guest *admit(struct kloom__task *task, const pthread_attr_t *attr,
			   const struct request *request)
{
	int detach_state = PTHREAD_CREATE_JOINABLE;
	size_t page = getpagesize(), guard = page;
	struct guest *guest;
	pthread_t thread;

	if (attr) {
		pthread_attr_getdetachstate(attr, &detach_state);
		pthread_attr_getguardsize(attr, &guard);
	}
	task->value = guest = backend()->hosting->admit(task, &thread);
	*guest = (struct guest){
		.task = task,
		.id = task->id,
		.thread = thread,
		.start = request->start,
		.value = request->arg,
		.stack_bottom = task->stack.top - task->stack.size,
		.guard_size = (guard + page - 1) & -page,
		.handle = detach_state == PTHREAD_CREATE_JOINABLE ? JOINABLE : DETACHED,
		.references = detach_state == PTHREAD_CREATE_JOINABLE ? 2 : 1,
		.mask = request->mask,
		.signal_stack.ss_flags = SS_DISABLE,
	};
	memcpy(guest->name, task->name, sizeof(guest->name));
	return guest;
}

/* Gives a negative errno. */
static int create_guest(pthread_t *thread, const pthread_attr_t *attr,
			const struct request *request)
{
	char name[16] = "";
	const struct kloom_attr options = { name, stack_size_for(attr), .flags = KLOOM_OWN_TLS };
	struct kloom__task *task;
	struct guest *guest;
	int error;

	inherit_name(name);
	is_library = true;
	error = services->task_new(&task, false, &options, run_guest, NULL);
	is_library = false;
	if (error)
		return error;

	guest = admit(task, attr, request);
	*thread = guest->thread;
	add_guest(guest);
	watch_for(~request->mask);
	tally_pthread(true);
	error = services->task_start(task, &options, (uintptr_t)request->start);
	if (error) {
		tally_task_gone();
		remove_guest(guest);
		backend()->hosting->release(guest->thread);
	}
	return error;
}

static int create(pthread_t *thread, const pthread_attr_t *attr, struct request *request)
{
	bool own_scheduling = attr && has_own_scheduling(attr);
	const char *reason = "pthread_create";
	int error;

	if (own_scheduling) {
		reason = "pthread_attr_setschedparam";
	} else if (attr && has_unusual_stack(attr)) {
		reason = "pthread_attr_setstack";
	} else if (start_runtime() && !stands_apart) {
		error = create_guest(thread, attr, request);
		if (error != -EOPNOTSUPP)
			return error ? EAGAIN : 0;
	}

	request->stands_apart = own_scheduling || stands_apart;
	error = create_thread(thread, attr, request);
	if (!error) {
		tally_pthread(false);
		tally_thread_for(reason);
	}
	return error;
}

INTERCEPT int pthread_create(pthread_t *thread, const pthread_attr_t *attr,
			     void *(*start)(void *arg), void *arg)
{
	struct request request = { .start = start, .arg = arg };
	int error;

	if (!makes_guests())
		return LIBC(pthread_create)(thread, attr, start, arg);
	request.mask = mask_for(attr);
	count_birth();
	error = create(thread, attr, &request);
	if (error)
		count_death();
	return error;
}
