// SPDX-License-Identifier: GPL-2.0-only
/* What a wait must outlast: a move to other CPUs, a stop, a tracer, a change of the clock. */
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "kernel_threads.h"
#include "wait_kinds.h"

#define KINDS ((int)(sizeof(wait_kinds) / sizeof(*wait_kinds)))

static struct scene scenes[KINDS];

/* Disturbances */

static void move(pthread_t thread)
{
	static unsigned int turn;
	cpu_set_t allowed, one;
	int cpu;

	CHECK_SYS(sched_getaffinity(0, sizeof(allowed), &allowed));
	turn++;
	cpu = -1;
	for (int left = turn % CPU_COUNT(&allowed) + 1; left; left -= !!CPU_ISSET(cpu, &allowed))
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	CHECK_OK(pthread_setaffinity_np(thread, sizeof(one), &one));
}

static void make_batch(pthread_t thread)
{
	CHECK_OK(pthread_setschedparam(thread, SCHED_BATCH, &(struct sched_param){ 0 }));
}

static bool has_stopped(pid_t tid)
{
	return strchr("TX", thread_status(tid).state);
}

static bool every_thread_of_parent(bool (*holds)(pid_t tid))
{
	pid_t threads[1024];
	int count = list_threads(getppid(), threads, ARRAY_SIZE(threads));

	CHECK_LT(count, ARRAY_SIZE(threads));
	for (int i = 0; i < count; i++)
		if (!holds(threads[i]))
			return false;
	return true;
}

static void *stop_and_continue_parent(void *unused)
{
	CHECK_SYS(kill(getppid(), SIGSTOP));
	AWAIT(every_thread_of_parent(has_stopped));
	CHECK_SYS(kill(getppid(), SIGCONT));
	return NULL;
}

static void stop_and_continue(pthread_t unused)
{
	CHECK_OK(wait_child(start_process(stop_and_continue_parent, NULL)));
}

/* Follows the thread into the call that it goes back to, as strace does. */
static bool trace_briefly(pid_t tid)
{
	int status;

	if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD))
		return tid != getppid();
	for (int stops = 0; stops < 2; stops++) {
		if (stops)
			CHECK_SYS(ptrace(PTRACE_SYSCALL, tid, 0, 0));
		ptrace(PTRACE_INTERRUPT, tid, 0, 0);
		CHECK_EQ(waitpid(tid, &status, __WALL), tid);
		if (!WIFSTOPPED(status))
			return true;
		/* A signal that was on its way is passed on. */
		if (!(status >> 16) && WSTOPSIG(status) != (SIGTRAP | 0x80))
			return !ptrace(PTRACE_DETACH, tid, 0, WSTOPSIG(status));
	}
	return !ptrace(PTRACE_DETACH, tid, 0, 0);
}

static void *trace_parent(void *unused)
{
	return as_ptr(!every_thread_of_parent(trace_briefly));
}

static void attach_and_detach(pthread_t unused)
{
	/* This fails, harmlessly, on a kernel without Yama. */
	prctl(PR_SET_PTRACER, getpid());
	CHECK_OK(wait_child(start_process(trace_parent, NULL)));
}

/* Every kind of wait at once */

static void *wait_and_stay(void *scene)
{
	struct scene *s = scene;

	s->entered = 1;
	s->result = s->kind->wait(s);
	s->returned = 1;
	for (;;)
		pause();
	return NULL;
}

static void start_all_waits(void)
{
	mask_signal(SIG_BLOCK, SIGUSR2);
	for (int i = 0; i < KINDS; i++) {
		scenes[i].kind = &wait_kinds[i];
		wait_kinds[i].set(&scenes[i]);
		scenes[i].waiter = start_small(wait_and_stay, &scenes[i]);
	}
	for (int i = 0; i < KINDS; i++)
		AWAIT(scenes[i].entered);
	await_waiters();
}

static bool is_among(const struct scene *s, const char *names)
{
	char word[64];

	snprintf(word, sizeof(word), " %s ", s->kind->name);
	return strstr(names, word);
}

/*
 * Checks that each wait is still going on, and ends when it is released. The kinds that
 * @may_have_ended names may have given @result already.
 */
static void end_all_waits(const char *may_have_ended, int result)
{
	await_waiters();
	for (struct scene *s = scenes; s < scenes + KINDS; s++) {
		if (s->returned && is_among(s, may_have_ended) && s->result == result)
			continue;
		if (s->returned)
			FAIL("%s ended with %d", s->kind->name, s->result);
		if (!s->kind->release)
			continue;
		s->kind->release(s);
		AWAIT(s->returned);
		if (s->result)
			FAIL("%s failed with %d", s->kind->name, s->result);
	}
}

/* As signal(7) lists them. */
#define ENDED_BY_A_STOP " recv_timeout epoll_wait epoll_pwait sigwaitinfo "

TEST(waits_outlast_a_change_of_their_cpus)
{
	start_all_waits();
	for (int i = 0; i < KINDS; i++)
		move(scenes[i].waiter);
	end_all_waits("", 0);
}

TEST(waits_outlast_a_change_of_their_policy)
{
	start_all_waits();
	for (int i = 0; i < KINDS; i++)
		make_batch(scenes[i].waiter);
	end_all_waits("", 0);
}

TEST(waits_outlast_a_stop)
{
	start_all_waits();
	stop_and_continue(0);
	end_all_waits(ENDED_BY_A_STOP, EINTR);
}

TEST(waits_outlast_a_tracer)
{
	NEEDS_ROOT();
	start_all_waits();
	attach_and_detach(0);
	end_all_waits(ENDED_BY_A_STOP, EINTR);
}

TEST(waits_outlast_a_fork_and_signals_that_do_nothing)
{
	signal(SIGUSR1, SIG_IGN);
	start_all_waits();
	CHECK_OK(wait_child(start_process_thread(give_back, NULL)));
	for (int i = 0; i < KINDS; i++) {
		CHECK_OK(pthread_kill(scenes[i].waiter, SIGUSR1));
		CHECK_OK(pthread_kill(scenes[i].waiter, SIGURG));
	}
	end_all_waits("", 0);
}

static sem_t *shared_semaphore;
static atomic_int entered;

static void *wait_on_shared(void *unused)
{
	entered = 1;
	return as_ptr(errno_of(sem_timedwait(shared_semaphore, IN_AGES)));
}

TEST(a_wait_that_processes_share_outlasts_a_change_of_its_cpus)
{
	pthread_t waiter;

	shared_semaphore = shared_memory(sizeof(sem_t));
	CHECK_SYS(sem_init(shared_semaphore, 1, 0));
	waiter = start_thread(wait_on_shared, NULL);
	AWAIT(entered);
	await_waiters();
	move(waiter);
	await_waiters();
	CHECK_SYS(sem_post(shared_semaphore));
	CHECK_OK(join_thread(waiter));
}

/* Time-outs */

#define LIMIT_MS 60
#define LIMIT (LIMIT_MS * MSEC)
/* A socket counts its time-out in the kernel's ticks. */
#define TICK (10 * MSEC)

/* The last three are ended by a stop. */
enum timed {
	SLEEP,
	POLL,
	SELECT,
	FUTEX,
	SEMAPHORE,
	EPOLL,
	RECEIVE,
	SIGNAL,
	TIMED_KINDS
};

static atomic_int timed_out;

static bool times_out(enum timed kind, struct scene *s)
{
	struct timeval limit = { .tv_usec = 1000 * LIMIT_MS };

	switch (kind) {
	case SLEEP:
		return !nanosleep(span(LIMIT), NULL);
	case POLL:
		return !poll(&s->polled, 1, LIMIT_MS);
	case SELECT:
		return !select(s->fd + 1, &s->readable, NULL, NULL, &limit);
	case FUTEX:
		return errno_of(await_futex(s, span(LIMIT))) == ETIMEDOUT;
	case SEMAPHORE:
		return errno_of(sem_timedwait(&s->semaphore, after(CLOCK_REALTIME, LIMIT))) ==
		       ETIMEDOUT;
	case EPOLL:
		return !epoll_wait(s->epoll, &s->event, 1, LIMIT_MS);
	case RECEIVE:
		CHECK_SYS(setsockopt(s->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
		return errno_of(recv(s->fd, &s->byte, 1, 0)) == EAGAIN;
	default:
		return errno_of(sigtimedwait(&s->signals, NULL, span(LIMIT))) == EAGAIN;
	}
}

static void *time_out_and_stay(void *arg)
{
	enum timed kind = (intptr_t)arg;
	struct scene *s = &scenes[kind];
	int64_t since;

	set_nothing(s);
	set_epoll(s);
	set_semaphore(s);
	since = clock_ns(CLOCK_MONOTONIC);
	if (!times_out(kind, s))
		FAIL("timed wait %d: %s", kind, strerror(errno));
	CHECK_GE(clock_ns(CLOCK_MONOTONIC) - since, LIMIT - (kind == RECEIVE ? TICK : 0));
	timed_out++;
	for (;;)
		pause();
	return NULL;
}

/* A wait that began its time anew at each disturbance would never end. */
static void disturb_until_timed_out(void (*disturb)(pthread_t), int kinds, int at_once)
{
	pthread_t waiters[TIMED_KINDS];
	int64_t limit = patience();

	for (int i = 0; i < kinds; i++)
		waiters[i] = start_thread(time_out_and_stay, as_ptr(i));
	while (nap(), timed_out < kinds) {
		CHECK_LT(clock_ns(CLOCK_MONOTONIC), limit);
		for (int i = 0; i < at_once; i++)
			disturb(waiters[i]);
	}
}

TEST(time_outs_run_on_through_changes_of_cpus)
{
	disturb_until_timed_out(move, TIMED_KINDS, TIMED_KINDS);
}

TEST(time_outs_run_on_through_stops)
{
	disturb_until_timed_out(stop_and_continue, EPOLL, 1);
}

TEST(time_outs_run_on_under_a_tracer)
{
	NEEDS_ROOT();
	disturb_until_timed_out(attach_and_detach, EPOLL, 1);
}

static void *rest_of_nanosleep(void *unused)
{
	struct timespec rest = { 0 };

	entered = 1;
	CHECK_FAILS(nanosleep(span(AGES), &rest), EINTR);
	return as_ptr(nanoseconds(rest));
}

static void *rest_of_select(void *unused)
{
	struct timeval rest = { .tv_sec = AGES / SEC };

	entered = 1;
	CHECK_FAILS(select(0, NULL, NULL, NULL, &rest), EINTR);
	return as_ptr(rest.tv_sec * SEC + rest.tv_usec * 1000);
}

/* glibc hides from its callers that the kernel writes the rest. */
static void *rest_of_ppoll(void *unused)
{
	struct timespec rest = *span(AGES);

	entered = 1;
	CHECK_FAILS(syscall(SYS_ppoll, NULL, 0, &rest, NULL, 0), EINTR);
	return as_ptr(nanoseconds(rest));
}

static void check_rest(thread_fn wait, void (*disturb)(pthread_t))
{
	int64_t before = clock_ns(CLOCK_MONOTONIC), asleep, least, spent;
	pthread_t waiter;

	entered = 0;
	waiter = start_thread(wait, NULL);
	AWAIT(entered);
	await_waiters();
	asleep = clock_ns(CLOCK_MONOTONIC);
	usleep(5000);
	if (disturb)
		disturb(waiter);
	await_waiters();
	least = clock_ns(CLOCK_MONOTONIC) - asleep;
	CHECK_OK(pthread_kill(waiter, SIGUSR1));
	spent = AGES - join_thread(waiter);
	/* The rest of a sleep includes the timer's slack, and select() rounds it down. */
	CHECK_GE(spent, least - MSEC);
	CHECK_LE(spent, clock_ns(CLOCK_MONOTONIC) - before + MSEC);
}

TEST(an_interrupted_wait_gives_the_rest_of_its_time_even_after_a_move)
{
	const thread_fn waits[] = { rest_of_nanosleep, rest_of_select, rest_of_ppoll };

	handle(SIGUSR1, note_signal, SA_RESTART);
	for (int i = 0; i < 3; i++) {
		check_rest(waits[i], NULL);
		check_rest(waits[i], move);
	}
}

TEST(the_rest_of_a_sleep_counts_the_time_that_it_was_stopped)
{
	handle(SIGUSR1, note_signal, 0);
	check_rest(rest_of_nanosleep, stop_and_continue);
}

/* The time of day */

static int64_t clock_offset(void)
{
	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
}

static void shift_clock(int64_t by)
{
	CHECK_SYS(clock_settime(CLOCK_REALTIME, after(CLOCK_REALTIME, by)));
}

/* In a child, so that the clock is put right even if a check fails. */
static void with_clock_restored(thread_fn fn)
{
	int64_t offset = clock_offset();
	int status = wait_child(start_process(fn, NULL));

	shift_clock(offset - clock_offset());
	CHECK_OK(status);
}

static void *set_clock_forward(void *unused)
{
	const char *until_a_time = " clock_nanosleep mutex_timedlock cond_timedwait sem_timedwait ";

	start_all_waits();
	shift_clock(2 * AGES);
	for (struct scene *s = scenes; s < scenes + KINDS; s++) {
		if (!is_among(s, until_a_time))
			continue;
		AWAIT(s->returned);
		CHECK_EQ(s->result, is_among(s, " clock_nanosleep ") ? 0 : ETIMEDOUT);
		s->result = ETIMEDOUT;
	}
	end_all_waits(until_a_time, ETIMEDOUT);
	return NULL;
}

TEST(setting_the_clock_forward_ends_only_waits_until_a_time_of_day)
{
	NEEDS_GUEST();
	with_clock_restored(set_clock_forward);
}

static struct timespec deadline;

static void *wait_until_deadline(void *sleeps)
{
	entered++;
	if (sleeps)
		CHECK_OK(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL));
	else
		CHECK_FAILS(sem_timedwait(&scenes->semaphore, &deadline), ETIMEDOUT);
	timed_out++;
	return NULL;
}

static void *set_clock_back(void *unused)
{
	pthread_t waiters[2];
	bool in_time;

	set_semaphore(scenes);
	deadline = *after(CLOCK_REALTIME, 5 * LIMIT);
	for (int i = 0; i < 2; i++)
		waiters[i] = start_thread(wait_until_deadline, as_ptr(i));
	AWAIT(entered == 2);
	await_waiters();
	shift_clock(-AGES);
	in_time = clock_ns(CLOCK_REALTIME) + AGES < nanoseconds(deadline) - LIMIT;
	AWAIT(clock_ns(CLOCK_REALTIME) + AGES > nanoseconds(deadline) + TICK);
	await_waiters();
	CHECK(!in_time || !timed_out);
	shift_clock(AGES);
	for (int i = 0; i < 2; i++)
		join_thread(waiters[i]);
	return NULL;
}

TEST(setting_the_clock_back_lengthens_waits_until_a_time_of_day)
{
	NEEDS_GUEST();
	with_clock_restored(set_clock_back);
}

TEST_HARNESS_MAIN
