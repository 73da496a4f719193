// SPDX-License-Identifier: MIT
/* Each report is the difference between two samples of every counter. */
#include <err.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "command.h"
#include "delays.h"
#include "describe.h"

#define LONG_TURN 20000000
#define HOG_PERCENT 80

struct sample {
	int64_t time;
	struct kloom_ioc_stats all, *executors;
	struct classes classes;
	struct task *tasks;
	size_t nr_tasks;
};

enum verdict {
	BLAMELESS,
	BLOCKS,
	HOGS,
};

/* A task whose counters are those of the interval alone. */
struct row {
	struct task task;
	enum verdict verdict;
};

struct report {
	int64_t interval;
	const struct sample *before, *after;
	struct row *rows;
	size_t nr_rows;
	struct classes classes;
};

static void keep_task(const struct process *process, const struct task *task, void *data)
{
	struct sample *sample = data;

	(void)process;
	sample->tasks = grow(sample->tasks, sample->nr_tasks, sizeof(*task));
	sample->tasks[sample->nr_tasks++] = *task;
}

static struct sample take_sample(const struct process *process)
{
	struct sample sample = { .all = process_stats(process, KLOOM_ALL_EXECUTORS) };
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	sample.time = now.tv_sec * 1000000000 + now.tv_nsec;
	sample.executors = must(calloc(sample.all.executors, sizeof(*sample.executors)));
	for (uint32_t i = 0; i < sample.all.executors; i++)
		sample.executors[i] = process_stats(process, i);
	sample.classes = classes_read(process);
	process_each_task(process, keep_task, &sample);
	return sample;
}

static void free_sample(struct sample *sample)
{
	free(sample->executors);
	free(sample->classes.each);
	free(sample->tasks);
}

/* A time that was read during a switch may be wrong by a tick, and so may seem to shrink. */
static uint64_t growth(uint64_t before, uint64_t after)
{
	return after > before ? after - before : 0;
}

static void subtract(struct kloom_ioc_task *task, const struct sample *sample)
{
	const struct task *found = task_with_id(sample->tasks, sample->nr_tasks, task->id);

	if (!found)
		return;
	task->cpu_time = growth(found->kernel.cpu_time, task->cpu_time);
	task->queued_time = growth(found->kernel.queued_time, task->queued_time);
	task->switches -= found->kernel.switches;
	task->steals -= found->kernel.steals;
	task->handoffs -= found->kernel.handoffs;
	task->preemptions -= found->kernel.preemptions;
}

static enum verdict judge(const struct kloom_ioc_task *task, int64_t interval)
{
	uint64_t turns = 1 + growth(task->preemptions, task->switches) + task->handoffs;

	if (task->cpu_time / turns >= LONG_TURN ||
	    task->cpu_time >= (uint64_t)interval / 100 * HOG_PERCENT)
		return HOGS;
	return task->state == KLOOM_STATE_BLOCKED || task->handoffs ? BLOCKS : BLAMELESS;
}

static int larger_first(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

static int worst_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return larger_first(a->verdict, b->verdict)				      ?:
		       larger_first(a->task.kernel.cpu_time, b->task.kernel.cpu_time) ?:
		       larger_first(a->task.kernel.switches, b->task.kernel.switches) ?:
		       larger_first(a->task.kernel.state_time, b->task.kernel.state_time);
}

/* Tasks that only waited get no row. */
static struct report compare(const struct sample *before, const struct sample *after)
{
	struct report report = {
		.interval = after->time - before->time,
		.before = before,
		.after = after,
		.classes = classes_since(&before->classes, &after->classes),
	};

	for (size_t i = 0; i < after->nr_tasks; i++) {
		struct row row = { .task = after->tasks[i] };
		struct kloom_ioc_task *task = &row.task.kernel;

		subtract(task, before);
		if (task->state == KLOOM_STATE_WAITING && !task->switches && !task->cpu_time)
			continue;
		row.verdict = judge(task, report.interval);
		report.rows = grow(report.rows, report.nr_rows, sizeof(row));
		report.rows[report.nr_rows++] = row;
	}
	if (report.nr_rows)
		qsort(report.rows, report.nr_rows, sizeof(*report.rows), worst_first);
	return report;
}

/* The first row with that verdict, or NULL. */
static const struct row *worst(const struct report *report, enum verdict verdict)
{
	for (size_t i = 0; i < report->nr_rows; i++)
		if (report->rows[i].verdict == verdict)
			return &report->rows[i];
	return NULL;
}

static struct kloom_ioc_stats executor_change(const struct report *report, uint32_t index)
{
	const struct kloom_ioc_stats *before = &report->before->executors[index];
	struct kloom_ioc_stats change = report->after->executors[index];

	change.switches -= before->switches;
	change.steals -= before->steals;
	change.handoffs -= before->handoffs;
	change.preemptions -= before->preemptions;
	change.queued_time -= before->queued_time;
	return change;
}

static double cpu_percent(const struct report *report, const struct kloom_ioc_task *task)
{
	double percent = 100.0 * (double)task->cpu_time / (double)report->interval;

	return percent < 100 ? percent : 100;
}

static void print_culprits(const struct process *process, const struct report *report)
{
	const struct row *hog = worst(report, HOGS), *blocker = worst(report, BLOCKS);

	if (hog)
		printf("Hogs: %s used %.0f%% of a CPU\n", task_label(&hog->task).text,
		       cpu_percent(report, &hog->task.kernel));
	if (!blocker)
		return;
	printf("Blocks: %s ", task_label(&blocker->task).text);
	if (blocker->task.kernel.handoffs > 1 || blocker->task.kernel.state != KLOOM_STATE_BLOCKED)
		printf("caused %u hand-offs\n", blocker->task.kernel.handoffs);
	else
		printf("has held its thread in %s for %s\n", blocked_in(process, &blocker->task),
		       duration(blocker->task.kernel.state_time).text);
}

static struct text percentile(const struct kloom_ioc_delays *delays, unsigned int percent)
{
	uint64_t delay;

	if (!delays_count(delays))
		return format("-");
	delay = delays_percentile(delays, percent);
	return delay < 10000000 ? format("%.0fus", (double)delay / 1000) : duration(delay);
}

static void print_classes(const struct classes *classes)
{
	printf("\n%8s %9s %7s %7s  %s\n", "WEIGHT", "DELAYS", "P50", "P99", "CLASS");
	for (size_t id = 0; id < classes->count; id++) {
		const struct class_delays *each = &classes->each[id];

		printf("%8u %9llu %7s %7s  %s\n", each->class.weight,
		       (unsigned long long)delays_count(&each->delays),
		       percentile(&each->delays, 50).text, percentile(&each->delays, 99).text,
		       each->class.name);
	}
}

static void print_text(const struct process *process, const struct report *report, size_t limit)
{
	const struct kloom_ioc_stats *all = &report->after->all;

	printf("%s%d %s: %llu tasks, %llu queued, %u threads (%u spare); the last %s\n",
	       isatty(STDOUT_FILENO) ? "\033[H\033[J" : "", process->pid, process->name, all->tasks,
	       all->queued, all->carriers, all->spares, duration(report->interval).text);
	print_culprits(process, report);

	printf("\n%8s %6s %9s %7s %8s %8s %7s\n", "EXECUTOR", "QUEUE", "SWITCHES", "STEALS",
	       "HANDOFFS", "PREEMPTS", "QUEUED");
	for (uint32_t i = 0; i < all->executors; i++) {
		struct kloom_ioc_stats change = executor_change(report, i);

		printf("%8u %6llu %9llu %7llu %8llu %8llu %7s\n", i, change.queued, change.switches,
		       change.steals, change.handoffs, change.preemptions,
		       duration(change.queued_time).text);
	}
	print_classes(&report->classes);

	printf("\n%10s %4s %9s %7s %8s %8s %7s  %-9s %-10s %s\n", "TASK", "CPU%", "SWITCHES",
	       "STEALS", "HANDOFFS", "PREEMPTS", "QUEUED", "STATE", "CLASS", "NAME");
	for (size_t i = 0; i < report->nr_rows && i < limit; i++) {
		const struct kloom_ioc_task *task = &report->rows[i].task.kernel;

		printf("%#10llx %4.0f %9llu %7u %8u %8u %7s  %-9s %s %s\n", task->id,
		       cpu_percent(report, task), task->switches, task->steals, task->handoffs,
		       task->preemptions, duration(task->queued_time).text, state_name(task->state),
		       padded(report->rows[i].task.class.name, 10).text,
		       report->rows[i].task.record.name);
	}
	putchar('\n');
}

static void put_executor(json_object *object, struct kloom_ioc_stats change)
{
	put_number(object, "queued", change.queued);
	put_number(object, "switches", change.switches);
	put_number(object, "steals", change.steals);
	put_number(object, "handoffs", change.handoffs);
	put_number(object, "preemptions", change.preemptions);
	put_number(object, "queued_ns", change.queued_time);
}

static void print_as_json(const struct process *process, const struct report *report, size_t limit)
{
	const struct row *hog = worst(report, HOGS), *blocker = worst(report, BLOCKS);
	json_object *object = new_object(), *list;

	put_number(object, "pid", process->pid);
	put_number(object, "interval_ns", report->interval);
	put_number(object, "task_count", report->after->all.tasks);
	put_number(object, "threads", report->after->all.carriers);
	put_number(object, "spare_threads", report->after->all.spares);
	if (hog)
		put_task(put_object(object, "hog"), process, &hog->task);
	if (blocker)
		put_task(put_object(object, "blocker"), process, &blocker->task);
	list = put_array(object, "executors");
	for (uint32_t i = 0; i < report->after->all.executors; i++)
		put_executor(append_object(list), executor_change(report, i));
	put_classes(object, &report->classes);
	list = put_array(object, "tasks");
	for (size_t i = 0; i < report->nr_rows && i < limit; i++)
		put_task(append_object(list), process, &report->rows[i].task);
	print_json(stdout, object);
}

int command_top(const struct options *options)
{
	struct timespec pause = { options->interval / 1000000000, options->interval % 1000000000 };
	struct process process;
	struct sample before;

	process_open_or_find(&process, options->pid);

	before = take_sample(&process);
	for (unsigned int done = 0; !options->count || done < options->count; done++) {
		struct sample after;
		struct report report;

		nanosleep(&pause, NULL);
		after = take_sample(&process);
		/*
		 * Our descriptor outlives the process, so its end shows as a runtime with no
		 * thread.
		 */
		if (!after.all.carriers) {
			warnx("the runtime of process %d has ended", process.pid);
			free_sample(&after);
			break;
		}
		report = compare(&before, &after);
		(options->json ? print_as_json : print_text)(&process, &report, options->limit);
		fflush(stdout);
		free(report.rows);
		free(report.classes.each);
		free_sample(&before);
		before = after;
	}
	free_sample(&before);
	process_close(&process);
	return 0;
}
