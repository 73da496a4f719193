// SPDX-License-Identifier: MIT
/*
 * The process is stopped while its stacks are walked, and runs again before any name is looked up.
 * Pthreads form no cycle that could be seen, so they are taken one by one, with no such stop.
 */
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "describe.h"
#include "snapshot.h"
#include "threads.h"
#include "unwind.h"

#define TASKS_SHOWN 4

struct member {
	struct task task;
	uint64_t awaited; /* see awaited_task() */
	size_t walk; /* the search for cycles that first came by, counted from 1 */
};

/* Tasks in the same state, with the same backtrace. */
struct group {
	unsigned int state;
	size_t *members, count;
	struct backtrace backtrace;
};

struct dump {
	struct process process;
	struct unwinder *unwinder;
	struct kloom_ioc_task *blocked; /* from before the stop */
	size_t nr_blocked;
	struct member *members;
	size_t nr_members;
	void *tree;
	struct group **groups;
	size_t nr_groups;
};

static void note_if_blocked(const struct process *process, const struct task *task, void *data)
{
	struct dump *dump = data;

	(void)process;
	if (task->kernel.state != KLOOM_STATE_BLOCKED)
		return;
	dump->blocked = grow(dump->blocked, dump->nr_blocked, sizeof(*dump->blocked));
	dump->blocked[dump->nr_blocked++] = task->kernel;
}

/* The element of an array that begins with this id, or NULL. */
static void *find_id(uint64_t id, void *array, size_t count, size_t size)
{
	void *found = count ? bsearch(&id, array, count, size, compare_slots) : NULL;

	return found && !memcmp(found, &id, sizeof(id)) ? found : NULL;
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return (int)(a->state - b->state)			      ?:
		       (int)(a->backtrace.depth - b->backtrace.depth) ?:
		       memcmp(a->backtrace.pcs, b->backtrace.pcs,
			      a->backtrace.depth * sizeof(uint64_t));
}

static struct group *group_of(struct dump *dump, struct task *task)
{
	struct group key = { 0 }, **found;

	if (dump->process.runs_pthreads)
		snapshot_pthread(dump->unwinder, &dump->process, task, &key.backtrace);
	else
		unwind(dump->unwinder, task, &key.backtrace);
	key.state = task->kernel.state;
	found = must(tsearch(&key, &dump->tree, compare_groups));
	if (*found == &key) {
		*found = copy_of(&key, sizeof(key));
		dump->groups = grow(dump->groups, dump->nr_groups, sizeof(*dump->groups));
		dump->groups[dump->nr_groups++] = *found;
	}
	return *found;
}

static void add_task(const struct process *process, const struct task *task, void *data)
{
	struct member member = { .task = *task, .awaited = awaited_task(process, task) };
	struct kloom_ioc_task *kernel = &member.task.kernel;
	struct dump *dump = data;
	struct group *group;

	/* To the module, a thread that we have stopped is one more that is blocked. */
	if (kernel->state == KLOOM_STATE_BLOCKED && !process->runs_pthreads) {
		const struct kloom_ioc_task *before =
			find_id(kernel->id, dump->blocked, dump->nr_blocked, sizeof(*before));

		kernel->state = before ? KLOOM_STATE_BLOCKED : KLOOM_STATE_RUNNING;
		kernel->state_time = before ? before->state_time : 0;
	}

	group = group_of(dump, &member.task);
	group->members = grow(group->members, group->count, sizeof(*group->members));
	group->members[group->count++] = dump->nr_members;
	dump->members = grow(dump->members, dump->nr_members, sizeof(member));
	dump->members[dump->nr_members++] = member;
}

/* The odd one out is the likeliest culprit, and is printed last, where the eye is. */
static int largest_first(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	if (a->count != b->count)
		return a->count < b->count ? 1 : -1;
	return a->members[0] < b->members[0] ? -1 : 1;
}

static void collect(struct dump *dump)
{
	struct threads threads = { 0 };

	dump->unwinder = unwinder_new(&dump->process);
	if (!dump->process.runs_pthreads) {
		process_each_task(&dump->process, note_if_blocked, dump);
		threads = threads_stop(dump->process.pid);
	}
	process_each_task(&dump->process, add_task, dump);
	threads_resume(&threads);
	if (dump->nr_groups)
		qsort(dump->groups, dump->nr_groups, sizeof(*dump->groups), largest_first);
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

static void print_member(const struct dump *dump, const struct member *member)
{
	struct text wait = wait_text(&dump->process, &member->task);

	printf("  %s%s%s\n", task_label(member->task.kernel.id, member->task.record.name).text,
	       *wait.text ? ": " : "", wait.text);
}

static void print_group(const struct dump *dump, const struct group *group)
{
	printf("%zu task%s %s:\n", group->count, group->count == 1 ? "" : "s",
	       state_name(group->state));
	for (size_t i = 0; i < group->count && i < TASKS_SHOWN; i++)
		print_member(dump, &dump->members[group->members[i]]);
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
		put_task(append_object(list), &dump->process,
			 &dump->members[group->members[i]].task);
	list = put_array(object, "frames");
	for (unsigned int i = 0; i < group->backtrace.depth; i++)
		each_place(dump->unwinder, group->backtrace.pcs[i], put_place, list);
}

static struct member *awaited_by(const struct dump *dump, const struct member *member)
{
	return find_id(member->awaited, dump->members, dump->nr_members, sizeof(*member));
}

/* With no list to put it in, it is printed. */
static void report_cycle(const struct dump *dump, const struct member *first, json_object *cycles)
{
	json_object *tasks = cycles ? put_array(append_object(cycles), "tasks") : NULL;
	const struct member *member = first;

	if (!tasks)
		puts("Deadlock: each of these tasks waits for the next, and the last for the first:");
	do {
		if (tasks)
			put_task(append_object(tasks), &dump->process, &member->task);
		else
			print_member(dump, member);
		member = awaited_by(dump, member);
	} while (member != first);
}

/* A task waits for at most one other, so a walk that meets itself has found a cycle. */
static bool report_cycles(struct dump *dump, json_object *cycles)
{
	bool any = false;

	for (size_t walk = 1; walk <= dump->nr_members; walk++) {
		struct member *member = &dump->members[walk - 1];

		for (; member && !member->walk; member = awaited_by(dump, member))
			member->walk = walk;
		if (member && member->walk == walk) {
			report_cycle(dump, member, cycles);
			any = true;
		}
	}
	return any;
}

static void free_group(void *group)
{
	free(((struct group *)group)->members);
	free(group);
}

int command_dump(const struct options *options)
{
	struct dump dump = { 0 };
	bool deadlocked;

	process_open(&dump.process, options->pid);
	collect(&dump);
	if (options->json) {
		json_object *object = new_object(), *groups;

		put_number(object, "pid", dump.process.pid);
		groups = put_array(object, "groups");
		for (size_t i = 0; i < dump.nr_groups; i++)
			put_group(append_object(groups), &dump, dump.groups[i]);
		deadlocked = report_cycles(&dump, put_array(object, "cycles"));
		print_json(stdout, object);
	} else {
		for (size_t i = 0; i < dump.nr_groups; i++)
			print_group(&dump, dump.groups[i]);
		deadlocked = report_cycles(&dump, NULL);
	}

	tdestroy(dump.tree, free_group);
	free(dump.groups);
	free(dump.members);
	free(dump.blocked);
	unwinder_free(dump.unwinder);
	process_close(&dump.process);
	return deadlocked ? STATUS_FAULT_FOUND : 0;
}
