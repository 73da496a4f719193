// SPDX-License-Identifier: MIT
/* Tasks are printed as they are read, so a million take no more memory than one. */
#include <err.h>
#include <string.h>
#include <sys/param.h>

#include "append.h"
#include "command.h"
#include "describe.h"
#include "waits.h"

/* Tasks with the same name, class, state and kind of wait. */
struct kind {
	char name[KLOOM_NAME_SIZE], class[KLOOM_NAME_SIZE];
	const char *state, *wait;
	uint64_t count, cpu_time, longest;
};

/* Rows that have yet to be written. A call of stdio for each row would take much of the time. */
struct sheet {
	char *end;
	char text[65536];
};

#define MAX_ROW (2 * sizeof(struct text))

/*
 * A figure is aligned to the right, and a name to the left. Both give the start of the next column.
 */
static inline char *append_figure(char *out, char *figure, char *end, int columns)
{
	*end = '\0';
	memset(out, ' ', columns);
	return append(append(out + MAX(columns - (end - figure), 0), figure), " ");
}

static inline char *append_name(char *out, const char *name, int columns)
{
	out = append(out, name);
	memset(out, ' ', columns + 1);
	return out + MAX(columns - width_of(name), 0) + 1;
}

static void write_sheet(struct sheet *sheet)
{
	fwrite(sheet->text, 1, sheet->end - sheet->text, stdout);
	sheet->end = sheet->text;
}

static void add_row(const struct process *process, const struct task *task, void *data)
{
	const struct kloom_ioc_task *kernel = &task->kernel;
	bool runs = kernel->state == KLOOM_STATE_RUNNING;
	struct sheet *sheet = data;
	char cell[32] = "", *out = sheet->end;

	out = append_figure(out, cell, append_decimal(cell, process->pid), 7);
	out = append_figure(out, cell, append_hex(cell, kernel->id), 14);
	out = append_name(out, *task->record.name ? task->record.name : "-", 16);
	out = append_name(out, state_name(kernel->state), 9);
	out = append_figure(
		out, cell, runs ? append(cell, "-") : append_duration(cell, kernel->state_time), 7);
	out = append_figure(out, cell, append_duration(cell, kernel->cpu_time), 7);
	out = append_name(append(out, " "), task->class.name, 10);
	sheet->end = append(append_wait(out, process, task), "\n");
	if (sheet->end > sheet->text + sizeof(sheet->text) - MAX_ROW)
		write_sheet(sheet);
}

static void print_tasks(const struct process *process)
{
	struct sheet sheet = { .end = sheet.text };

	process_each_task(process, add_row, &sheet);
	write_sheet(&sheet);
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
	const struct kind *a = left, *b = right;

	return a->count == b->count ? compare_kinds(a, b) : a->count < b->count ? 1 : -1;
}

static void count_task(const struct process *process, const struct task *task, void *kinds)
{
	struct kind key = { .state = state_name(task->kernel.state),
			    .wait = wait_of(process, task).kind };
	struct kind *kind;

	strcpy(key.name, task->record.name);
	strcpy(key.class, task->class.name);
	kind = set_add(kinds, &key, sizeof(key), compare_kinds);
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
	struct set kinds = { 0 };

	process_each_task(process, count_task, &kinds);
	set_sort(&kinds, commonest_first);
	for (size_t i = 0; i < kinds.count; i++)
		print_kind(process, kinds.all[i], json);
	set_free(&kinds);
}

int command_ps(const struct options *options)
{
	struct process process = { 0 };

	if (options->pid)
		process_open(&process, options->pid);
	else if (!process_next(&process))
		errx(STATUS_FAILED, NO_RUNTIME_FOUND);

	if (!options->json)
		printf("%7s %14s %-16s %-9s %7s %7s  %-10s %s\n", "PID",
		       options->summary ? "TASKS" : "TASK", "NAME", "STATE",
		       options->summary ? "LONGEST" : "FOR", "CPU", "CLASS", "WAITS FOR");
	do {
		if (options->summary)
			summarise(&process, options->json);
		else if (options->json)
			process_each_task(&process, print_task_json, NULL);
		else
			print_tasks(&process);
		process_close(&process);
	} while (!options->pid && process_next(&process));
	return 0;
}
