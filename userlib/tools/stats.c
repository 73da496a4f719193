// SPDX-License-Identifier: MIT
/*
 * A runtime's totals, its classes' delays and the threads that tasks hold, for a monitoring system.
 */
#include <stdlib.h>

#include "command.h"
#include "delays.h"
#include "held_threads.h"

#define DELAY_METRIC "kloom_delay_seconds"

struct figure {
	const char *key; /* in JSON; the metric's name is made from it */
	bool grows;
	uint64_t value;
	const char *help;
};

/* A gauge with a value for each cause that has any. */
struct breakdown {
	const char *key, *label, *help;
	unsigned int counts[NR_CAUSES];
};

static void print_heading(const char *name, const char *type, const char *help)
{
	printf("# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print_figure(const struct figure *figure)
{
	struct text name = format("kloom_%s%s", figure->key, figure->grows ? "_total" : "");

	print_heading(name.text, figure->grows ? "counter" : "gauge", figure->help);
	printf("%s %llu\n", name.text, (unsigned long long)figure->value);
}

/*
 * Two classes may share a name, so the id is a label too. A printable name has no newline to
 * escape.
 */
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
	print_heading(DELAY_METRIC, "histogram",
		      "How long tasks that could run have waited for a CPU.");
	for (size_t i = 0; i < classes->count; i++)
		print_histogram(&classes->each[i]);
}

static void put_metrics(json_object *object, const struct figure *figures,
			const struct classes *classes)
{
	for (; figures->key; figures++)
		put_number(object, figures->key, figures->value);
	put_classes(object, classes);
}

/*
 * Puts the breakdown in the object, or prints it if the object is NULL. Gives the sum of its
 * counts.
 */
static unsigned int show_breakdown(json_object *object, const struct breakdown *breakdown)
{
	json_object *list = object ? put_array(object, breakdown->key) : NULL;
	struct text name = format("kloom_%s", breakdown->key);
	unsigned int sum = 0;

	if (!list)
		print_heading(name.text, "gauge", breakdown->help);
	for (unsigned int cause = 0; cause < NR_CAUSES; cause++) {
		unsigned int count = breakdown->counts[cause];

		if (count && list) {
			json_object *entry = append_object(list);

			put_text(entry, breakdown->label, cause_name(cause));
			put_number(entry, "count", count);
		} else if (count) {
			printf("%s{%s=\"%s\"} %u\n", name.text, breakdown->label, cause_name(cause),
			       count);
		}
		sum += count;
	}
	return sum;
}

static void show_held_threads(json_object *object, const struct process *process)
{
	struct breakdown own = { .key = "own_threads",
				 .label = "cause",
				 .help = "Pthreads that have a thread of their own." };
	struct breakdown blocked = { .key = "blocked_threads",
				     .label = "call",
				     .help = "Tasks that hold a thread until a call returns." };
	struct figure held = { .key = "held_threads",
			       .help = "Threads that tasks or pthreads keep, for any reason." };

	held.value = count_blocked_threads(process, blocked.counts);
	if (process->runs_pthreads) {
		count_own_threads(process, own.counts);
		held.value += show_breakdown(object, &own);
	}
	show_breakdown(object, &blocked);
	if (object)
		put_number(object, held.key, held.value);
	else
		print_figure(&held);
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
		{ "thread_failures", true, all.thread_failures,
		  "Times that making a thread failed." },
		{ 0 },
	};
	json_object *object = json ? new_object() : NULL;

	if (object) {
		put_number(object, "pid", process->pid);
		put_metrics(object, figures, &classes);
	} else {
		print_metrics(figures, &classes);
	}
	show_held_threads(object, process);
	if (object)
		print_json(stdout, object);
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
