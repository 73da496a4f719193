// SPDX-License-Identifier: MIT
/*
 * The manager is the thread that called kloom_run(). It makes every carrier, so that no carrier
 * inherits what a task did to its own thread.
 */
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <unistd.h>

#include "idle.h"
#include "manager.h"
#include "userlib/backend/device/carrier/carrier.h"
#include "userlib/backend/device/carrier/rescuer.h"
#include "userlib/backend/device/carrier/stack.h"
#include "userlib/backend/device/carrier/sys.h"

#define FIRST_RETRY KLOOM_MILLISECOND
#define LAST_RETRY KLOOM_SECOND
#define ROUND_PERIOD (2 * KLOOM_SECOND)
#define QUIET_ROUNDS 2 /* after so many, every task has been idle for long enough to be trimmed */
#define START_DELAY (200 * KLOOM_MICROSECOND)
#define BURST_GAP (500 * KLOOM_MICROSECOND)

/* An interval that doubles while something keeps failing. */
struct backoff {
	int64_t delay;
	int64_t until;
};

static struct {
	unsigned int max_threads;
	atomic_uint staying; /* threads that have not begun to leave */
	atomic_uint bound;
	atomic_bool finished;
	_Atomic uint64_t failures;
	atomic_uint changes; /* a futex: goes up when a thread comes, goes or cannot be made */
	struct kloom__carrier *_Atomic leaving;

	/* Only the manager uses the rest. */
	unsigned int threads; /* not yet joined */
	uint64_t started;
	int refusal;
	struct kloom__carrier *unjoined;
	struct backoff starting, joining;
	int64_t last_start;
	int64_t next_round; /* KLOOM_NEVER while the runtime is idle */
	unsigned int quiet_rounds;
	struct kloom_ioc_stats seen; /* at the end of the last round */
	unsigned int part; /* of the present round */
} manager;

uint64_t kloom__manager_failures(void)
{
	return manager.failures;
}

static void announce_change(void)
{
	manager.changes++;
	kloom__syscall(SYS_futex, &manager.changes, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void note_exit(struct kloom__carrier *carrier)
{
	manager.staying--;
	carrier->next = manager.leaving;
	while (!atomic_compare_exchange_weak(&manager.leaving, &carrier->next, carrier))
		;
	announce_change();
	kloom__notify_manager();
}

void kloom__manager_unbind(void)
{
	manager.bound--;
	announce_change();
}

/*
 * The call goes through libc, so that the module intercepts it and a default task gives up its
 * thread meanwhile. The manager may need a lock whose holder is waiting for a thread.
 */
static void await_change_as_task(unsigned int changes)
{
	int saved_errno = errno;

	syscall(SYS_futex, &manager.changes, FUTEX_WAIT_PRIVATE, changes, NULL);
	errno = saved_errno;
}

/*
 * max_threads may allow another thread while the system refuses it, so this waits until the thread
 * exists.
 */
int kloom__manager_bind(void)
{
	uint64_t failures = manager.failures;
	unsigned int bound = manager.bound;

	do {
		if (bound + 1 >= manager.max_threads)
			return -EAGAIN;
	} while (!atomic_compare_exchange_weak(&manager.bound, &bound, bound + 1));

	for (;;) {
		unsigned int changes = manager.changes;

		if (manager.staying > manager.bound)
			return 0;
		if (manager.failures != failures || manager.finished) {
			kloom__manager_unbind();
			return manager.finished ? -EPERM : -EAGAIN;
		}
		kloom__notify_manager();
		await_change_as_task(changes);
	}
}

static void back_off(struct backoff *backoff)
{
	backoff->delay = backoff->delay ? backoff->delay * 2 : FIRST_RETRY;
	if (backoff->delay > LAST_RETRY)
		backoff->delay = LAST_RETRY;
	backoff->until = kloom_now() + backoff->delay;
}

static void note_failure(int error)
{
	manager.refusal = error;
	manager.failures++;
	back_off(&manager.starting);
}

static void start_carrier(void)
{
	int error = kloom__carrier_start(note_exit);

	if (error) {
		note_failure(error);
	} else {
		manager.staying++;
		manager.threads++;
		manager.started++;
		manager.starting.delay /= 2;
	}
	announce_change();
}

static void collect_leavers(void)
{
	struct kloom__carrier *carrier = atomic_exchange(&manager.leaving, NULL), *next;

	for (; carrier; carrier = next) {
		next = carrier->next;
		carrier->next = manager.unjoined;
		manager.unjoined = carrier;
		manager.joining.delay = 0;
		if (carrier->refusal) {
			manager.started--;
			note_failure(carrier->refusal);
		}
	}
}

/*
 * A thread's destructors may take any time, so the manager waits for them only when the run ends.
 */
static void join_leavers(bool waits)
{
	struct kloom__carrier **link = &manager.unjoined, *carrier;

	collect_leavers();
	while ((carrier = *link)) {
		if ((waits ? pthread_join : pthread_tryjoin_np)(carrier->thread, NULL)) {
			link = &carrier->next;
			continue;
		}
		*link = carrier->next;
		kloom__carrier_put(carrier);
		manager.threads--;
		/*
		 * If the system limits threads, it now has room for another, so stop backing off.
		 */
		if (!manager.refusal || manager.refusal == -EAGAIN)
			manager.starting.until = 0;
	}
	if (manager.unjoined)
		back_off(&manager.joining);
}

static int await_news(bool takes_demand, int64_t deadline)
{
	struct kloom_ioc_manage manage = {
		.started = manager.started,
		.deadline = deadline,
		.flags = (takes_demand ? 0 : KLOOM_MANAGE_NO_DEMAND) |
			 (manager.next_round == KLOOM_NEVER ? KLOOM_MANAGE_AWAIT_WORK : 0),
		.thread_failures = manager.failures,
	};

	return kloom__request(KLOOM_IOC_MANAGE, (uintptr_t)&manage);
}

int kloom__manager_start(unsigned int threads, unsigned int max_threads)
{
	memset(&manager, 0, sizeof(manager));
	manager.max_threads = max_threads;
	manager.next_round = kloom_now() + ROUND_PERIOD;
	while (manager.threads < threads && !manager.refusal)
		start_carrier();

	/*
	 * Wait for the threads to join the runtime. A signal, or a thread that the module refused,
	 * ends the wait early.
	 */
	while (await_news(false, 0) == -EINTR || manager.leaving)
		collect_leavers();
	return manager.started ? 0 : manager.refusal;
}

/*
 * True if, since the last call, no task has been switched to and the number of busy carriers is the
 * same.
 */
static bool has_been_quiet(void)
{
	struct kloom_ioc_stats before = manager.seen;

	manager.seen.executor = KLOOM_ALL_EXECUTORS;
	kloom__request(KLOOM_IOC_STATS, (uintptr_t)&manager.seen);
	return manager.seen.switches == before.switches &&
	       manager.seen.carriers - manager.seen.spares == before.carriers - before.spares;
}

static bool trim_records(void)
{
	return kloom__callbacks->trim();
}

/*
 * A round gives unused memory back. The manager looks for such memory, since to report it would
 * cost each spawn or switch something. Each call makes one bounded step, so that a demand for a
 * thread never waits for long.
 */
static void make_round(int64_t now)
{
	static bool (*const parts[])(void) = { trim_records, kloom__stacks_trim, kloom__idle_trim };

	if (manager.next_round == KLOOM_NEVER)
		manager.next_round = now + ROUND_PERIOD;
	if (now < manager.next_round || parts[manager.part]())
		return;
	if (++manager.part < sizeof(parts) / sizeof(parts[0]))
		return;

	manager.part = 0;
	manager.quiet_rounds = has_been_quiet() ? manager.quiet_rounds + 1 : 0;
	if (manager.quiet_rounds < QUIET_ROUNDS || kloom__stacks_need_trim())
		manager.next_round = now + ROUND_PERIOD;
	else
		manager.next_round = KLOOM_NEVER;
}

static int64_t next_deadline(int64_t now)
{
	int64_t next = manager.next_round;

	if (manager.starting.until > now && manager.starting.until < next)
		next = manager.starting.until;
	if (manager.unjoined && manager.joining.until < next)
		next = manager.joining.until;
	return next;
}

/*
 * The spare that was just used up may need this very CPU, to run a task that has woken. Outside a
 * burst another spare is left, so the manager steps aside for a moment before it makes a thread.
 */
static void meet_demand(int64_t now)
{
	if (now - manager.last_start > BURST_GAP)
		await_news(false, now + START_DELAY);
	start_carrier();
	manager.last_start = kloom_now();
}

/* Threads that are tied to a task do not count against the limit. */
static bool has_room_for_thread(void)
{
	return manager.threads < manager.max_threads ||
	       (int)(manager.threads - manager.max_threads) < kloom__request(KLOOM_IOC_TIED, 0);
}

static bool binds_need_thread(void)
{
	unsigned int bound = manager.bound;

	return bound && manager.staying <= bound;
}

static void await_all_exits(void)
{
	for (;;) {
		unsigned int changes = manager.changes;

		join_leavers(true);
		if (!manager.threads)
			return;
		kloom__syscall(SYS_futex, &manager.changes, FUTEX_WAIT_PRIVATE, changes, NULL);
	}
}

void kloom__manager_run(void)
{
	int news = 0;

	while (news != KLOOM_MANAGE_FINISHED && (news >= 0 || news == -EINTR)) {
		int64_t now = kloom_now();
		bool may_start;

		join_leavers(false);
		kloom__carriers_reap_rest();
		may_start = has_room_for_thread() && now >= manager.starting.until;
		if (may_start && (news == KLOOM_MANAGE_DEMAND || binds_need_thread())) {
			meet_demand(now);
			news = 0;
			continue;
		}
		make_round(now);
		news = await_news(may_start, next_deadline(now));
	}
	manager.finished = true;
	announce_change();
	await_all_exits();
	kloom__rescuers_await();
	kloom__carriers_reap_rest();
}
