// SPDX-License-Identifier: GPL-2.0-only
/* What a runtime shows to whoever holds its descriptor. Nothing here changes it. */
#include <linux/nospec.h>
#include <linux/pid_namespace.h>
#include <linux/seq_file.h>

#include "device/argument.h"
#include "device/inspect.h"
#include "sched/class.h"
#include "sched/count.h"
#include "storage/io.h"

#define MAX_ENTRIES 4096

static void add_counters(struct kloom_ioc_stats *stats, struct kloom_executor *executor)
{
	raw_spin_lock_irq(&executor->lock);
	stats->queued += executor->rq.nr_queued;
	stats->switches += executor->rq.switches;
	stats->steals += executor->steals;
	stats->handoffs += executor->handoffs;
	stats->preemptions += executor->preemptions;
	stats->shortages += executor->shortages;
	stats->queued_time += jiffies64_to_nsecs(executor->queued_jiffies);
	raw_spin_unlock_irq(&executor->lock);
}

int kloom_inspect_stats(struct kloom_runtime *runtime, struct kloom_ioc_stats *stats)
{
	u32 chosen = stats->executor;

	if (!kloom_runtime_is_ready(runtime))
		return -ENXIO;
	if (chosen != KLOOM_ALL_EXECUTORS && chosen >= runtime->nr_executors)
		return -EINVAL;

	*stats = (struct kloom_ioc_stats){
		.executor = chosen,
		.executors = runtime->nr_executors,
		.tasks = kloom_count_tasks(runtime),
		.thread_failures = READ_ONCE(runtime->spares.failures),
	};
	raw_spin_lock_irq(&runtime->spares.lock);
	stats->carriers = runtime->spares.nr_carriers;
	stats->spares = runtime->spares.count;
	raw_spin_unlock_irq(&runtime->spares.lock);

	if (chosen != KLOOM_ALL_EXECUTORS) {
		chosen = array_index_nospec(chosen, runtime->nr_executors);
		add_counters(stats, &runtime->executors[chosen]);
		return 0;
	}
	for (unsigned int i = 0; i < runtime->nr_executors; i++)
		add_counters(stats, &runtime->executors[i]);
	return 0;
}

int kloom_inspect_delays(struct kloom_runtime *runtime, struct kloom_ioc_delays *sum)
{
	u32 id = sum->class_id;

	if (!kloom_runtime_is_ready(runtime))
		return -ENXIO;
	if (!kloom_class_exists(&runtime->classes, &id))
		return -ENOENT;

	*sum = (struct kloom_ioc_delays){ .class_id = id };
	for (unsigned int i = 0; i < runtime->nr_executors; i++) {
		struct kloom_executor *executor = &runtime->executors[i];

		raw_spin_lock_irq(&executor->lock);
		kloom_delays_sum(&executor->delays, sum);
		raw_spin_unlock_irq(&executor->lock);
	}
	return 0;
}

/* A thread's or a process's number in the caller's namespace, or 0. */
static pid_t callers_pid(pid_t global)
{
	pid_t local;

	rcu_read_lock();
	local = pid_vnr(find_pid_ns(global, &init_pid_ns));
	rcu_read_unlock();
	return local;
}

static unsigned int storage_wait_of(unsigned int operation)
{
	if (kloom_is_sync(operation))
		return KLOOM_FOR_SYNC;
	return operation == KLOOM_STORAGE_WRITE ? KLOOM_FOR_FILE_WRITE : KLOOM_FOR_FILE_READ;
}

/* The task's owner may change the wait meanwhile, so this copies numbers and follows no pointer. */
static void describe_wait(struct kloom_ioc_task *entry, const struct kloom_task *task)
{
	switch (READ_ONCE(task->wait)) {
	case KLOOM_WAITS_EVENT:
		if (READ_ONCE(task->wait_mask) & KLOOM_EVENT_WAKE)
			entry->waits_for = KLOOM_FOR_WAKE;
		else if (READ_ONCE(task->wait_mask) & KLOOM_EVENT_READY)
			entry->waits_for = KLOOM_FOR_CALL;
		break;
	case KLOOM_WAITS_POLL:
		entry->waits_for = KLOOM_FOR_POLL;
		entry->nr_fds = READ_ONCE(task->count);
		entry->fds = (unsigned long)READ_ONCE(task->buffer);
		break;
	case KLOOM_WAITS_RECEIVE:
		entry->waits_for = KLOOM_FOR_RECEIVE;
		entry->nr_fds = 1;
		break;
	case KLOOM_WAITS_SEND:
		entry->waits_for = KLOOM_FOR_SEND;
		entry->nr_fds = 1;
		break;
	case KLOOM_WAITS_STORAGE:
		entry->waits_for = storage_wait_of(READ_ONCE(task->count));
		entry->nr_fds = 1;
		break;
	}
	if (entry->nr_fds == 1)
		entry->fd = READ_ONCE(task->waiter.fd);
	if (READ_ONCE(task->timers_on))
		entry->time_left = max(READ_ONCE(task->deadline.expires) - ktime_get(), 0LL);
}

/*
 * The thread that a task keeps while it does not run, or NULL. The executor's lock holds such a
 * thread in place. But a waker may move a task that keeps no thread to another executor without
 * that lock, and the task may take a thread there. So the carrier counts only if it was read both
 * before and after the task was seen on this executor.
 */
static const struct kloom_carrier *keeper_of(const struct kloom_task *task,
					     const struct kloom_executor *executor)
{
	/* This acquire orders the first read of the carrier before the read of the executor. */
	const struct kloom_carrier *keeper = smp_load_acquire(&task->carrier);

	/* This acquire orders the read of the executor before the second read of the carrier. */
	if (smp_load_acquire(&task->executor) != executor)
		return NULL;
	return READ_ONCE(task->carrier) == keeper ? keeper : NULL;
}

static void describe_state(struct kloom_ioc_task *entry, const struct kloom_task *task,
			   const struct kloom_executor *executor)
{
	const struct kloom_carrier *holder = executor->holder, *keeper = keeper_of(task, executor);

	lockdep_assert_held(&executor->lock);
	if (holder && READ_ONCE(holder->task) == task) {
		entry->tid = task_pid_nr(holder->thread);
		entry->cpu_time += max(kloom_carrier_clock(holder) - holder->charged, 0LL);
		return;
	}

	if (atomic64_read(&task->events) & (KLOOM_AWAITED_MASK | KLOOM_FROZEN_MASK)) {
		entry->state = KLOOM_STATE_WAITING;
		describe_wait(entry, task);
	} else if (keeper && kloom_carrier_is(keeper, KLOOM_CARRIER_PREEMPTED)) {
		entry->state = KLOOM_STATE_PREEMPTED;
	} else if (READ_ONCE(task->queued_on) ||
		   (READ_ONCE(task->wait) && !READ_ONCE(task->usage.thread_state))) {
		/* In the second case the task's waker is about to queue it. */
		entry->state = KLOOM_STATE_QUEUED;
	} else {
		entry->tid = READ_ONCE(task->usage.thread);
		return;
	}
	if (keeper)
		entry->tid = task_pid_nr(keeper->thread);
	if (entry->state != KLOOM_STATE_PREEMPTED)
		entry->sp = READ_ONCE(task->sp);
}

static void describe_times(struct kloom_ioc_task *entry, const struct kloom_usage *usage)
{
	/* Pairs with the release in usage.h. */
	u8 thread_state = smp_load_acquire(&usage->thread_state);
	unsigned long queued = READ_ONCE(usage->queued), since = READ_ONCE(usage->since);
	unsigned long stopped = jiffies - since;

	if (entry->state == KLOOM_STATE_RUNNING && thread_state == KLOOM_THREAD_ASLEEP)
		entry->state = KLOOM_STATE_BLOCKED;
	if (entry->state == KLOOM_STATE_QUEUED || entry->state == KLOOM_STATE_PREEMPTED)
		queued += stopped;

	entry->queued_time = jiffies64_to_nsecs(queued);
	if (entry->state != KLOOM_STATE_RUNNING)
		entry->state_time = jiffies64_to_nsecs(stopped);
}

/* False for a task that has just ended, or has yet to be given an executor. */
static bool describe(struct kloom_ioc_task *entry, const struct kloom_task *task)
{
	struct kloom_executor *executor;

	if (!task || !READ_ONCE(task->executor))
		return false;
	executor = kloom_executor_lock_of(task);
	*entry = (struct kloom_ioc_task){
		.id = kloom_task_id(task),
		.cookie = READ_ONCE(task->cookie),
		.time_left = KLOOM_DEADLINE_NEVER,
		.cpu_time = READ_ONCE(task->usage.cpu_time),
		.switches = READ_ONCE(task->usage.switches),
		.steals = READ_ONCE(task->usage.steals),
		.handoffs = READ_ONCE(task->usage.handoffs),
		.preemptions = READ_ONCE(task->usage.preemptions),
		.executor = executor->index,
		.fd = -1,
		.class_id = READ_ONCE(task->entity.class),
	};
	describe_state(entry, task, executor);
	describe_times(entry, &task->usage);
	raw_spin_unlock_irq(&executor->lock);

	if (entry->tid)
		entry->tid = callers_pid(entry->tid);
	return entry->id > KLOOM_SLOT_MASK;
}

int kloom_inspect_tasks(struct kloom_runtime *runtime, struct kloom_ioc_tasks *page)
{
	u32 room = min_t(u32, page->nr_entries, MAX_ENTRIES), count = 0;
	char __user *to = u64_to_user_ptr(page->entries);
	struct kloom_ioc_task entry;

	if (page->flags || page->reserved || !room || page->entry_size < KLOOM_TASK_SIZE_VER0 ||
	    page->entry_size > PAGE_SIZE)
		return -EINVAL;
	if (!kloom_runtime_is_ready(runtime))
		return -ENXIO;

	page->owner = callers_pid(runtime->owner);
	for (; count < room && kloom_task_next(&runtime->tasks, &page->slot); page->slot++) {
		bool found;

		rcu_read_lock_sched();
		found = describe(&entry, kloom_task_in(&runtime->tasks, page->slot));
		rcu_read_unlock_sched();
		if (!found)
			continue;
		if (kloom_copy_out(&entry, sizeof(entry), to, page->entry_size))
			return -EFAULT;
		to += page->entry_size;
		count++;
	}
	return count;
}

void kloom_inspect_fdinfo(struct seq_file *seq, struct file *file)
{
	struct kloom_ioc_stats stats = { .executor = KLOOM_ALL_EXECUTORS };

	if (kloom_inspect_stats(file->private_data, &stats))
		return;
	seq_printf(seq, "kloom-executors:\t%u\n", stats.executors);
	seq_printf(seq, "kloom-carriers:\t%u\n", stats.carriers);
	seq_printf(seq, "kloom-spares:\t%u\n", stats.spares);
	seq_printf(seq, "kloom-tasks:\t%llu\n", stats.tasks);
	seq_printf(seq, "kloom-queued:\t%llu\n", stats.queued);
	seq_printf(seq, "kloom-switches:\t%llu\n", stats.switches);
	seq_printf(seq, "kloom-steals:\t%llu\n", stats.steals);
	seq_printf(seq, "kloom-handoffs:\t%llu\n", stats.handoffs);
	seq_printf(seq, "kloom-preemptions:\t%llu\n", stats.preemptions);
	seq_printf(seq, "kloom-shortages:\t%llu\n", stats.shortages);
	seq_printf(seq, "kloom-queued-ns:\t%llu\n", stats.queued_time);
	seq_printf(seq, "kloom-thread-failures:\t%llu\n", stats.thread_failures);
}
