// SPDX-License-Identifier: GPL-2.0-only
/* Every kind of wait, against what may end it: another thread, a signal, a cancel. */
#include "kernel_threads.h"
#include "wait_kinds.h"

static struct scene *set_scene(const struct wait_kind *kind)
{
	struct scene *s = calloc(1, sizeof(*s));

	CHECK(s);
	s->kind = kind;
	kind->set(s);
	return s;
}

static void wait_once(struct scene *s)
{
	s->entered = 1;
	s->result = s->kind->wait(s);
	s->returned = 1;
}

static void *wait_and_leave(void *scene)
{
	wait_once(scene);
	return NULL;
}

static struct scene *start_waiter(const struct wait_kind *kind, thread_fn fn)
{
	struct scene *s = set_scene(kind);

	s->waiter = start_thread(fn, s);
	AWAIT(s->entered);
	await_waiters();
	return s;
}

static void release(struct scene *s)
{
	CHECK(!s->returned);
	s->kind->release(s);
	AWAIT(s->returned);
	CHECK_OK(s->result);
}

/* Waking */

static void *wake_a_waiter(void *kind)
{
	struct scene *s = start_waiter(kind, wait_and_leave);

	release(s);
	return as_ptr(join_thread(s->waiter));
}

static pthread_t main_thread;
static struct scene *_Atomic scene_of_main;

static void *wake_main(void *kind)
{
	struct scene *s = set_scene(kind);

	s->waiter = main_thread;
	scene_of_main = s;
	AWAIT(s->entered);
	await_waiters();
	release(s);
	return NULL;
}

static void is_woken(const struct wait_kind *kind)
{
	pthread_t waker;

	wake_a_waiter((void *)kind);
	in_thread(wake_a_waiter, (void *)kind);

	main_thread = pthread_self();
	waker = start_thread(wake_main, (void *)kind);
	AWAIT(scene_of_main);
	wait_once(scene_of_main);
	join_thread(waker);
}

/* Signals */

/* Gives the number of handlers that ran in it. */
static void *wait_and_stay(void *scene)
{
	struct scene *s = scene;

	wait_once(s);
	stay_until(&s->may_leave);
	return as_ptr(handled_here);
}

static void signal_waiter(const struct wait_kind *kind, int flags, bool breaks)
{
	struct scene *s = start_waiter(kind, wait_and_stay);

	handled = 0;
	handle(SIGUSR1, note_signal, flags);
	if (breaks) {
		interrupt_until(s->waiter, SIGUSR1, &s->returned);
		CHECK_EQ(s->result, EINTR);
	} else {
		CHECK_OK(pthread_kill(s->waiter, SIGUSR1));
		AWAIT(handled);
		await_waiters();
		release(s);
	}
	s->may_leave = 1;
	CHECK_GT(handled, 0);
	CHECK_EQ(join_thread(s->waiter), handled);
}

static __thread sigjmp_buf way_out;

static void jump_out(int signal)
{
	siglongjmp(way_out, signal);
}

/* The wait that was left must not end a later one, nor lose it its event. */
static void *jump_and_wait_again(void *scene)
{
	struct scene *s = scene;

	if (!sigsetjmp(way_out, 1)) {
		wait_once(s);
		FAIL("the wait returned %d", s->result);
	}
	CHECK(!is_blocked(SIGUSR1));
	s->cleaned = 1;
	if (s->kind->release)
		wait_once(s);
	return NULL;
}

static void meets_signals(const struct wait_kind *kind)
{
	struct scene *s;

	signal_waiter(kind, 0, kind->rules & (RESTARTS | BREAKS));
	signal_waiter(kind, SA_RESTART, kind->rules & BREAKS);

	/* POSIX allows a jump only out of the calls that are safe in a handler. */
	if (!(kind->rules & (RESTARTS | BREAKS)) || kind->set == set_semaphore)
		return;
	handle(SIGUSR1, jump_out, 0);
	s = start_waiter(kind, jump_and_wait_again);
	CHECK_OK(pthread_kill(s->waiter, SIGUSR1));
	AWAIT(s->cleaned);
	if (kind->release)
		release(s);
	join_thread(s->waiter);
}

/* Cancels */

static void *wait_with_cleanup(void *scene)
{
	struct scene *s = scene;

	pthread_cleanup_push(count_up, &s->cleaned);
	wait_once(s);
	pthread_testcancel();
	pthread_cleanup_pop(0);
	return NULL;
}

static void *wait_cancelled(void *scene)
{
	CHECK_OK(pthread_cancel(pthread_self()));
	return wait_with_cleanup(scene);
}

static void *wait_uncancellable(void *scene)
{
	struct scene *s = scene;

	CHECK_OK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL));
	pthread_cleanup_push(count_up, &s->cleaned);
	wait_once(s);
	CHECK_OK(pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL));
	pthread_testcancel();
	pthread_cleanup_pop(0);
	return NULL;
}

static void cancel_waiter(const struct wait_kind *kind, thread_fn fn, bool ends_wait)
{
	struct scene *s = start_waiter(kind, fn);

	if (fn != wait_cancelled)
		CHECK_OK(pthread_cancel(s->waiter));
	if (!ends_wait) {
		await_waiters();
		release(s);
	}
	CHECK_EQ(join_thread(s->waiter), PTHREAD_CANCELED);
	CHECK_EQ(s->cleaned, 1);
	CHECK_EQ(s->returned, !ends_wait);
}

static void meets_cancels(const struct wait_kind *kind)
{
	/* From glibc 2.41 every cancel is a signal, so on threads too it breaks such a raw call. */
	if (kind->rules & CANCELS || !(kind->rules & BREAKS))
		cancel_waiter(kind, wait_with_cleanup, kind->rules & CANCELS);
	cancel_waiter(kind, wait_cancelled, kind->rules & CANCELS);
	if (kind->release)
		cancel_waiter(kind, wait_uncancellable, false);
}

/* Kernel threads */

/* Without this, a layer that did nothing would pass every other case. */
static void holds_no_thread_as_a_task(const struct wait_kind *kind)
{
	int waiters = 12 + 2 * (int)sysconf(_SC_NPROCESSORS_ONLN);
	struct scene *s;

	for (int i = 0; i < waiters; i++) {
		s = set_scene(kind);
		start_thread(wait_and_leave, s);
		AWAIT_WITH(sched_yield(), s->entered);
	}
	if (as_tasks())
		AWAIT(kernel_threads() < waiters);
	else
		CHECK_GT(kernel_threads(), waiters);
}

/* A case for each kind and each check */

struct wait_case {
	struct __test_metadata test;
	const struct wait_kind *kind;
	void (*check)(const struct wait_kind *kind);
	char name[64];
};

static void run_case(struct __test_metadata *test, struct __fixture_variant_metadata *variant)
{
	const struct wait_case *this = (struct wait_case *)test;

	(void)variant;
	mask_signal(SIG_BLOCK, SIGUSR2);
	this->check(this->kind);
}

static void add_case(const struct wait_kind *kind, const char *name,
		     void (*check)(const struct wait_kind *kind))
{
	static struct wait_case cases[4 * ARRAY_SIZE(wait_kinds)], *next = cases;

	snprintf(next->name, sizeof(next->name), "%s_%s", kind->name, name);
	next->kind = kind;
	next->check = check;
	next->test.name = next->name;
	next->test.fn = run_case;
	next->test.fixture = &_fixture_global;
	next->test.termsig = -1;
	next->test.timeout = TEST_TIMEOUT_DEFAULT;
	__register_test(&next++->test);
}

#define ADD_CASE(kind, check) add_case(kind, #check, check)

int main(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(wait_kinds); i++) {
		const struct wait_kind *kind = &wait_kinds[i];

		if (kind->release)
			ADD_CASE(kind, is_woken);
		ADD_CASE(kind, meets_signals);
		ADD_CASE(kind, meets_cancels);
		if (!(kind->rules & HOLDS_THREAD))
			ADD_CASE(kind, holds_no_thread_as_a_task);
	}
	return run_cases(argc, argv);
}
