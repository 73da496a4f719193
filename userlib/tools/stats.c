// SPDX-License-Identifier: MIT
/* A runtime's totals and its classes' delays, for a monitoring system. */
#include <stdlib.h>

#include "command.h"
#include "delays.h"

#define DELAY_METRIC "kloom_delay_seconds"

struct figure {
	const char *key; /* in JSON; the metric's name is made from it */
	bool grows;
	uint64_t value;
	const char *help;
};

static void print_figure(const struct figure *figure)
{
	struct text name = format("kloom_%s%s", figure->key, figure->grows ? "_total" : "");

	printf("# HELP %s %s\n", name.text, figure->help);
	printf("# TYPE %s %s\n", name.text, figure->grows ? "counter" : "gauge");
	printf("%s %llu\n", name.text, (unsigned long long)figure->value);
}

/* Names need not differ, so the id is a label too. A printable name has no newline to escape. */
static struct text labels_of(const struct kloom_ioc_class *class)
{
	char escaped[2 * sizeof(class->name)], *to = escaped;

	for (const char *from = class->name; *from; *to++ = *from++)
		if (*from == '"' || *from == '\\')
			*to++ = '\\';
	*to = '\0';
	return format("class=\"%s\",class_id=\"%u\"", escaped, class->id);
}

static void print_histogram(const struct class_delays *each)
{
	struct text labels = labels_of(&each->class);
	unsigned long long count = 0;

	for (unsigned int i = 0; i < KLOOM_DELAY_BUCKETS; i++) {
		struct text bound = i + 1 < KLOOM_DELAY_BUCKETS ?
					    format("%.6f", (double)delays_bound(i) / 1e9) :
					    format("+Inf");

		count += each->delays.counts[i];
		printf(DELAY_METRIC "_bucket{%s,le=\"%s\"} %llu\n", labels.text, bound.text, count);
	}
	printf(DELAY_METRIC "_sum{%s} %.9f\n", labels.text, (double)each->delays.total / 1e9);
	printf(DELAY_METRIC "_count{%s} %llu\n", labels.text, count);
}

static void print_metrics(const struct figure *figures, const struct classes *classes)
{
	for (; figures->key; figures++)
		print_figure(figures);
	puts("# HELP " DELAY_METRIC " How long tasks that could run have waited for a CPU.");
	puts("# TYPE " DELAY_METRIC " histogram");
	for (size_t i = 0; i < classes->count; i++)
		print_histogram(&classes->each[i]);
}

static void print_as_json(pid_t pid, const struct figure *figures, const struct classes *classes)
{
	json_object *object = new_object();

	put_number(object, "pid", pid);
	for (; figures->key; figures++)
		put_number(object, figures->key, figures->value);
	put_classes(object, classes);
	print_json(stdout, object);
}

static void print_all(const struct process *process, bool json)
{
	struct kloom_ioc_stats all = process_stats(process, KLOOM_ALL_EXECUTORS);
	struct classes classes = classes_read(process);
	const struct figure figures[] = {
		{ "executors", false, all.executors, "CPUs that may run tasks at once." },
		{ "threads", false, all.carriers, "Threads that carry tasks, or are spare." },
		{ "spare_threads", false, all.spares, "Threads that have nothing to do." },
		{ "tasks", false, all.tasks, "Tasks that have not ended." },
		{ "queued", false, all.queued, "Tasks that could run, but have no executor." },
		{ "switches", true, all.switches, "Times that a task was given an executor." },
		{ "steals", true, all.steals, "Tasks taken from another executor." },
		{ "handoffs", true, all.handoffs, "Times that an executor left a thread." },
		{ "preemptions", true, all.preemptions, "Times that a task was interrupted." },
		{ "thread_shortages", true, all.shortages, "Times that a task lacked a thread." },
		{ 0 },
	};

	if (json)
		print_as_json(process->pid, figures, &classes);
	else
		print_metrics(figures, &classes);
	free(classes.each);
}

int command_stats(const struct options *options)
{
	struct process process;

	process_open_or_find(&process, options->pid);
	print_all(&process, options->json);
	process_close(&process);
	return 0;
}
