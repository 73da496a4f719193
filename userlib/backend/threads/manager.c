// SPDX-License-Identifier: MIT
/*
 * The manager joins the threads of tasks that have ended. It also makes the thread for a task that
 * a plain thread or a bound task spawns. Such a spawner may have changed its own thread, and the
 * new task must not inherit that.
 */
#include "manager.h"
#include "userlib/base/futex.h"
#include "userlib/base/race.h"
#include "userlib/base/thread.h"

#define JOIN_PERIOD (10 * KLOOM_MILLISECOND)
#define PENDING 1
#define FINISHED (1U << 31)

/* A request to make a thread. It lies on the stack of the spawner, which waits for its result. */
struct request {
	struct request *next;
	struct kloom__worker *worker;
	atomic_int result;
};

static struct {
	pthread_t thread;
	unsigned int max_tasks;
	int64_t eager_timeout;
	atomic_uint tasks; /* that have not ended; FINISHED once the last has */
	atomic_uint threads; /* not yet joined */
	_Atomic uint64_t failures;
	atomic_uint changes; /* a futex: goes up when there is something to do */
	struct request *_Atomic requests;
	struct kloom__worker *_Atomic leaving;
	struct kloom__worker *unjoined; /* only the manager uses this */
} manager;

void kloom__threads_manager_init(unsigned int max_tasks, int64_t eager_timeout)
{
	manager = (__typeof__(manager)){ .max_tasks = max_tasks, .eager_timeout = eager_timeout };
	manager.thread = pthread_self();
}

void kloom__threads_count(struct kloom_stats *stats)
{
	stats->tasks = manager.tasks & ~FINISHED;
	stats->threads = manager.threads;
	stats->thread_failures = manager.failures;
}

static void announce_change(void)
{
	manager.changes++;
	kloom__futex_wake(&manager.changes);
}

static int count_task_in(void)
{
	unsigned int tasks = manager.tasks;

	do {
		if (tasks >= manager.max_tasks)
			return tasks == FINISHED ? -EPERM : -EAGAIN;
	} while (!atomic_compare_exchange_weak(&manager.tasks, &tasks, tasks + 1));
	return 0;
}

static void count_task_out(void)
{
	unsigned int tasks = manager.tasks;

	while (!atomic_compare_exchange_weak(&manager.tasks, &tasks, tasks - 1 ?: FINISHED))
		;
}

void kloom__threads_stop(void)
{
	manager.tasks = FINISHED;
}

static void note_exit(struct kloom__worker *worker)
{
	kloom__worker_release_spawner(worker);
	worker->next = manager.leaving;
	while (!atomic_compare_exchange_weak(&manager.leaving, &worker->next, worker))
		;
	announce_change();
}

/* The spawner's side */

static int start_by_manager(struct kloom__worker *worker)
{
	struct request request = { .next = manager.requests, .worker = worker, .result = PENDING };

	kloom__happens_before(worker->stack.top);
	while (!atomic_compare_exchange_weak(&manager.requests, &request.next, &request))
		;
	announce_change();
	while (request.result == PENDING)
		kloom__futex_wait(&request.result, PENDING, KLOOM_NEVER);
	return request.result;
}

static int start(struct kloom__worker *worker)
{
	const struct kloom__task *caller = kloom__current();
	bool starts_it = caller ? !caller->binds : pthread_equal(pthread_self(), manager.thread);
	int error;

	worker->on_end = count_task_out;
	worker->on_leave = note_exit;
	manager.threads++;
	error = starts_it ? kloom__worker_start(worker) : start_by_manager(worker);
	if (error) {
		manager.threads--;
		manager.failures++;
		kloom__worker_put(worker);
	}
	return error;
}

/*
 * The wait has a limit. If the new task computes or blocks, the device would preempt it and let the
 * spawner go on.
 */
static void await_first_wait(struct kloom__worker *worker, atomic_uint *released)
{
	int64_t now = kloom_now();
	int64_t deadline = manager.eager_timeout < KLOOM_NEVER - now ? now + manager.eager_timeout :
								       KLOOM_NEVER;

	while (!*released) {
		atomic_uint *expected = released;

		if (!kloom__futex_wait(released, false, deadline))
			continue;
		if (atomic_compare_exchange_strong(&worker->spawner, &expected, NULL))
			return;
		deadline = KLOOM_NEVER;
	}
	kloom__happens_after(released);
}

int kloom__threads_spawn(struct kloom__task *task, uint32_t family, unsigned int flags)
{
	bool eager = flags & KLOOM_EAGER;
	struct kloom__worker *worker;
	atomic_uint released = false;
	int error = count_task_in();

	(void)family;
	if (error)
		return error;
	worker = kloom__worker_get(task);
	if (worker && eager)
		worker->spawner = &released;
	error = worker ? start(worker) : -ENOMEM;
	if (error) {
		count_task_out();
		announce_change();
	} else if (eager) {
		await_first_wait(worker, &released);
	}
	return error;
}

/* The manager's side */

/*
 * The manager has joined other tasks, and ThreadSanitizer must not order the new task after those.
 */
static void serve_requests(void)
{
	struct request *request = atomic_exchange(&manager.requests, NULL), *next;

	for (; request; request = next) {
		next = request->next;
		kloom__unseen_begin();
		request->result = kloom__worker_start(request->worker);
		kloom__unseen_end();
		kloom__futex_wake(&request->result);
	}
}

/*
 * A thread's destructors may take any time, and may spawn. So the manager waits for them only when
 * the run ends.
 */
static void join_leavers(bool waits)
{
	struct kloom__worker *worker = atomic_exchange(&manager.leaving, NULL), *next;
	struct kloom__worker **link = &manager.unjoined;

	for (; worker; worker = next) {
		next = worker->next;
		worker->next = manager.unjoined;
		manager.unjoined = worker;
	}
	while ((worker = *link)) {
		if ((waits ? pthread_join : pthread_tryjoin_np)(worker->thread, NULL)) {
			link = &worker->next;
			continue;
		}
		*link = worker->next;
		kloom__worker_put_stack(&worker->stack);
		kloom__worker_put(worker);
		manager.threads--;
	}
}

void kloom__threads_run(void)
{
	for (;;) {
		unsigned int changes = manager.changes;
		bool finished = manager.tasks == FINISHED;

		serve_requests();
		join_leavers(finished);
		if (finished && !manager.threads)
			return;
		kloom__futex_wait(&manager.changes, changes,
				  manager.unjoined ? kloom_now() + JOIN_PERIOD : KLOOM_NEVER);
	}
}
