// SPDX-License-Identifier: MIT
/* Tasks are printed as they are read, so a million take no more memory than one. */
#include <err.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "describe.h"

/* Tasks with the same name, class, state and kind of wait. */
struct kind {
	char name[KLOOM_NAME_SIZE], class[KLOOM_NAME_SIZE];
	const char *state, *wait;
	uint64_t count, cpu_time, longest;
};

struct summary {
	void *tree;
	struct kind **kinds;
	size_t count;
};

/* Numbers are flush right. Gives the start of the next column. */
static char *put_figure(char *out, const char *figure, size_t columns)
{
	size_t size = strlen(figure);

	if (size < columns)
		out = (char *)memset(out, ' ', columns - size) + columns - size;
	return stpcpy(mempcpy(out, figure, size), " ");
}

static char *put_name(char *out, const char *name, int columns)
{
	return stpcpy(put_padded(out, name, columns), " ");
}

/* Not by printf(), which would take most of the time. */
static void print_task(const struct process *process, const struct task *task, void *unused)
{
	const struct kloom_ioc_task *kernel = &task->kernel;
	bool runs = kernel->state == KLOOM_STATE_RUNNING;
	char line[2 * sizeof(struct text)], *end = line;

	(void)unused;
	end = put_figure(end, decimal(process->pid).text, 7);
	end = put_figure(end, hex(kernel->id).text, 14);
	end = put_name(end, *task->record.name ? task->record.name : "-", 16);
	end = put_name(end, state_name(kernel->state), 9);
	end = put_figure(end, runs ? "-" : duration(kernel->state_time).text, 7);
	end = put_figure(end, duration(kernel->cpu_time).text, 7);
	end = put_name(stpcpy(end, " "), task->class.name, 10);
	end = stpcpy(stpcpy(end, wait_text(process, task).text), "\n");
	fwrite_unlocked(line, 1, end - line, stdout);
}

static void print_task_json(const struct process *process, const struct task *task, void *unused)
{
	json_object *object = new_object();

	(void)unused;
	put_number(object, "pid", process->pid);
	put_task(object, process, task);
	print_json(stdout, object);
}

static int compare_kinds(const void *left, const void *right)
{
	const struct kind *a = left, *b = right;

	return strcmp(a->name, b->name)		  ?:
		       strcmp(a->class, b->class) ?:
		       strcmp(a->state, b->state) ?:
						    strcmp(a->wait, b->wait);
}

static int commonest_first(const void *left, const void *right)
{
	const struct kind *a = *(struct kind *const *)left, *b = *(struct kind *const *)right;

	return a->count == b->count ? compare_kinds(a, b) : a->count < b->count ? 1 : -1;
}

static void count_task(const struct process *process, const struct task *task, void *data)
{
	struct kind key = { .state = state_name(task->kernel.state), .wait = wait_kind(task) };
	struct summary *summary = data;
	struct kind **found, *kind;

	(void)process;
	strcpy(key.name, task->record.name);
	strcpy(key.class, task->class.name);
	found = must(tsearch(&key, &summary->tree, compare_kinds));
	if (*found == &key) {
		*found = copy_of(&key, sizeof(key));
		summary->kinds = grow(summary->kinds, summary->count, sizeof(*summary->kinds));
		summary->kinds[summary->count++] = *found;
	}
	kind = *found;
	kind->count++;
	kind->cpu_time += task->kernel.cpu_time;
	if (task->kernel.state_time > kind->longest)
		kind->longest = task->kernel.state_time;
}

static void print_kind(const struct process *process, const struct kind *kind, bool json)
{
	json_object *object;

	if (!json) {
		printf("%7d %14lu %s %-9s %7s %7s  %s %s\n", process->pid, kind->count,
		       padded(*kind->name ? kind->name : "-", 16).text, kind->state,
		       duration(kind->longest).text, duration(kind->cpu_time).text,
		       padded(kind->class, 10).text, kind->wait);
		return;
	}
	object = new_object();
	put_number(object, "pid", process->pid);
	put_number(object, "count", kind->count);
	put_text(object, "name", kind->name);
	put_text(object, "class", kind->class);
	put_text(object, "state", kind->state);
	put_text(object, "wait", kind->wait);
	put_number(object, "longest_ns", kind->longest);
	put_number(object, "cpu_ns", kind->cpu_time);
	print_json(stdout, object);
}

static void summarise(const struct process *process, bool json)
{
	struct summary summary = { 0 };

	process_each_task(process, count_task, &summary);
	if (summary.count)
		qsort(summary.kinds, summary.count, sizeof(*summary.kinds), commonest_first);
	for (size_t i = 0; i < summary.count; i++)
		print_kind(process, summary.kinds[i], json);
	tdestroy(summary.tree, free);
	free(summary.kinds);
}

int command_ps(const struct options *options)
{
	struct process process = { 0 };

	if (options->pid)
		process_open(&process, options->pid);
	else if (!process_next(&process))
		errx(STATUS_FAILED, "no process that you may ptrace is inside kloom_run()");

	if (!options->json)
		printf("%7s %14s %-16s %-9s %7s %7s  %-10s %s\n", "PID",
		       options->summary ? "TASKS" : "TASK", "NAME", "STATE",
		       options->summary ? "LONGEST" : "FOR", "CPU", "CLASS", "WAITS FOR");
	do {
		if (options->summary)
			summarise(&process, options->json);
		else
			process_each_task(&process, options->json ? print_task_json : print_task,
					  NULL);
		process_close(&process);
	} while (!options->pid && process_next(&process));
	return 0;
}
