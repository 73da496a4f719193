// SPDX-License-Identifier: MIT
/*
 * A process that called kloom_run() is stopped while its stacks are walked, and runs again before
 * any function's name is looked up. A process under kloom run is not stopped: see snapshot.c.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "deadlock.h"
#include "describe.h"
#include "snapshot.h"
#include "threads.h"
#include "unwind.h"

#define TASKS_SHOWN 4

/* Tasks in the same state, with the same backtrace. */
struct group {
	unsigned int state;
	struct backtrace backtrace;
	struct task shown[TASKS_SHOWN];
	size_t count;
};

struct dump {
	struct process process;
	struct unwinder *unwinder;
	struct task *blocked; /* from before the stop */
	size_t nr_blocked;
	struct set groups;
	struct deadlocks deadlocks;
};

static void note_if_blocked(const struct process *process, const struct task *task, void *data)
{
	struct dump *dump = data;

	(void)process;
	if (task->kernel.state != KLOOM_STATE_BLOCKED)
		return;
	dump->blocked = grow(dump->blocked, dump->nr_blocked, sizeof(*dump->blocked));
	dump->blocked[dump->nr_blocked++] = *task;
}

/* To the module, a task whose thread we have stopped is blocked, even if it was running. */
static void undo_stop(const struct dump *dump, struct task *task)
{
	const struct task *before = task_with_id(dump->blocked, dump->nr_blocked, task->kernel.id);

	if (task->kernel.state != KLOOM_STATE_BLOCKED)
		return;
	task->kernel.state = before ? KLOOM_STATE_BLOCKED : KLOOM_STATE_RUNNING;
	task->kernel.state_time = before ? before->kernel.state_time : 0;
	task->is_in_call = before && before->is_in_call;
	if (before)
		task->call = before->call;
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return (int)(a->state - b->state)			      ?:
		       (int)(a->backtrace.depth - b->backtrace.depth) ?:
		       memcmp(a->backtrace.pcs, b->backtrace.pcs,
			      a->backtrace.depth * sizeof(uint64_t));
}

static void add_task(const struct process *process, const struct task *listed, void *data)
{
	struct group key = { 0 }, *group;
	struct task task = *listed;
	struct dump *dump = data;

	if (process->runs_pthreads) {
		snapshot_pthread(dump->unwinder, process, &task, &key.backtrace);
	} else {
		undo_stop(dump, &task);
		unwind(dump->unwinder, &task, &key.backtrace);
	}
	key.state = task.kernel.state;
	group = set_add(&dump->groups, &key, sizeof(key), compare_groups);
	if (group->count < TASKS_SHOWN)
		group->shown[group->count] = task;
	group->count++;
}

/* The smallest group is the likeliest culprit, so it comes last, where the reader looks first. */
static int largest_first(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	if (a->count != b->count)
		return a->count < b->count ? 1 : -1;
	return (int)(a->shown->kernel.id & KLOOM_SLOT_MASK) -
	       (int)(b->shown->kernel.id & KLOOM_SLOT_MASK);
}

static void collect(struct dump *dump)
{
	struct threads threads = { 0 };

	/* A stop wakes the blocked threads, which would then not look deadlocked. */
	dump->deadlocks = deadlocks_find(&dump->process);
	dump->unwinder = unwinder_new(&dump->process);
	if (!dump->process.runs_pthreads) {
		process_each_task(&dump->process, note_if_blocked, dump);
		threads = threads_stop(dump->process.pid);
	}
	process_each_task(&dump->process, add_task, dump);
	threads_resume(&threads);
	set_sort(&dump->groups, largest_first);
}

static struct text printable(const char *text)
{
	struct text copy = format("%s", text ?: "??");

	make_printable(copy.text);
	return copy;
}

static void print_place(const struct place *place, void *unused)
{
	(void)unused;
	printf("    %s", printable(place->function).text);
	if (place->file)
		printf(" at %s:%d\n", printable(place->file).text, place->line);
	else
		printf(" at %#" PRIx64 " in %s\n", place->pc, printable(place->object).text);
}

static void print_task(const struct dump *dump, const struct task *task)
{
	struct text wait = wait_text(&dump->process, task);

	printf("  %s%s%s\n", task_label(task).text, *wait.text ? ": " : "", wait.text);
}

static void print_group(const struct dump *dump, const struct group *group)
{
	printf("%zu task%s %s:\n", group->count, group->count == 1 ? "" : "s",
	       state_name(group->state));
	for (size_t i = 0; i < group->count && i < TASKS_SHOWN; i++)
		print_task(dump, &group->shown[i]);
	if (group->count > TASKS_SHOWN)
		printf("  and %zu more\n", group->count - TASKS_SHOWN);
	for (unsigned int i = 0; i < group->backtrace.depth; i++)
		each_place(dump->unwinder, group->backtrace.pcs[i], print_place, NULL);
	if (!group->backtrace.depth || group->backtrace.depth == MAX_DEPTH)
		puts(group->backtrace.depth ? "    (deeper frames left out)" :
					      "    (no backtrace)");
	putchar('\n');
}

static void put_place(const struct place *place, void *frames)
{
	json_object *frame = append_object(frames);

	put_hex(frame, "pc", place->pc);
	if (place->function)
		put_text(frame, "function", printable(place->function).text);
	if (place->object)
		put_text(frame, "object", printable(place->object).text);
	if (place->file) {
		put_text(frame, "file", printable(place->file).text);
		put_number(frame, "line", place->line);
	}
}

static void put_group(json_object *object, const struct dump *dump, const struct group *group)
{
	json_object *list;

	put_number(object, "count", group->count);
	put_text(object, "state", state_name(group->state));
	list = put_array(object, "tasks");
	for (size_t i = 0; i < group->count && i < TASKS_SHOWN; i++)
		put_task(append_object(list), &dump->process, &group->shown[i]);
	list = put_array(object, "frames");
	for (unsigned int i = 0; i < group->backtrace.depth; i++)
		each_place(dump->unwinder, group->backtrace.pcs[i], put_place, list);
}

static void print_text(const struct dump *dump)
{
	for (size_t i = 0; i < dump->groups.count; i++)
		print_group(dump, dump->groups.all[i]);
	for (size_t i = 0; i < dump->deadlocks.count; i++) {
		const struct cycle *cycle = &dump->deadlocks.cycles[i];

		puts("Deadlock: each of these tasks waits for the next, and the last for the first:");
		for (size_t j = 0; j < cycle->count; j++)
			print_task(dump, &cycle->tasks[j]);
	}
}

static void print_as_json(const struct dump *dump)
{
	json_object *object = new_object(), *list;

	put_number(object, "pid", dump->process.pid);
	list = put_array(object, "groups");
	for (size_t i = 0; i < dump->groups.count; i++)
		put_group(append_object(list), dump, dump->groups.all[i]);
	list = put_array(object, "cycles");
	for (size_t i = 0; i < dump->deadlocks.count; i++) {
		const struct cycle *cycle = &dump->deadlocks.cycles[i];
		json_object *tasks = put_array(append_object(list), "tasks");

		for (size_t j = 0; j < cycle->count; j++)
			put_task(append_object(tasks), &dump->process, &cycle->tasks[j]);
	}
	print_json(stdout, object);
}

int command_dump(const struct options *options)
{
	struct dump dump = { 0 };
	int status;

	process_open(&dump.process, options->pid);
	collect(&dump);
	(options->json ? print_as_json : print_text)(&dump);
	status = dump.deadlocks.count ? STATUS_FAULT_FOUND : 0;

	deadlocks_free(&dump.deadlocks);
	set_free(&dump.groups);
	free(dump.blocked);
	unwinder_free(dump.unwinder);
	process_close(&dump.process);
	return status;
}
