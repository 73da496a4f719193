// SPDX-License-Identifier: MIT
/*
 * In what order do tasks run? On one cooperative executor, as in JavaScript: an eager spawn is
 * a call of an async function, a join is an await, and a yield is a turn of the event loop.
 * With --preemptive, the default of every other program, slow-cpu no longer holds up its
 * neighbour.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kloom.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

struct job {
	const char *name;
	int64_t pause; /* 0 to yield instead */
};

static void must(int error)
{
	if (error) {
		fprintf(stderr, "ordering: %s\n", kloom_strerror(error));
		exit(1);
	}
}

static kloom_task_t async(kloom_fn fn, struct job *job)
{
	const struct kloom_attr attr = { .name = job->name, .flags = KLOOM_EAGER };
	kloom_task_t task;

	must(kloom_spawn(&task, &attr, fn, job));
	return task;
}

static void await(kloom_task_t task)
{
	must(kloom_join(task, NULL, KLOOM_NEVER));
}

static void *take_steps(void *arg)
{
	const struct job *job = arg;

	printf("%s starts\n", job->name);
	for (int step = 0; step < 3; step++) {
		printf("%s step %d\n", job->name, step);
		must(job->pause ? kloom_sleep(job->pause) : kloom_yield());
	}
	printf("%s ends\n", job->name);
	return NULL;
}

static void *sleep_once(void *arg)
{
	const struct job *job = arg;

	printf("%s starts\n", job->name);
	must(kloom_sleep(job->pause));
	printf("%s ends\n", job->name);
	return NULL;
}

static void compute(const char *name, int64_t duration)
{
	printf("%s starts\n", name);
	for (int64_t end = kloom_now() + duration; kloom_now() < end;)
		;
	printf("%s ends\n", name);
}

static void interleave(void)
{
	struct job first = { "first", 100 * KLOOM_MILLISECOND },
		   second = { "second", 100 * KLOOM_MILLISECOND };
	kloom_task_t task = async(take_steps, &first);

	compute("plain", 20 * KLOOM_MILLISECOND);
	await(async(take_steps, &second));
	await(task);
}

static void slow_wait(void)
{
	struct job slow = { "slow", 1000 * KLOOM_MILLISECOND },
		   quick = { "quick", 10 * KLOOM_MILLISECOND };
	kloom_task_t task = async(sleep_once, &slow);

	await(async(take_steps, &quick));
	await(task);
}

static void slow_cpu(void)
{
	struct job quick = { "quick", 10 * KLOOM_MILLISECOND };
	kloom_task_t task = async(take_steps, &quick);

	compute("busy", 1000 * KLOOM_MILLISECOND);
	await(task);
}

static void round_robin(void)
{
	struct job jobs[] = { { "a", 0 }, { "b", 0 }, { "c", 0 } };
	kloom_task_t tasks[ARRAY_SIZE(jobs)];

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		tasks[i] = async(take_steps, &jobs[i]);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		await(tasks[i]);
}

static struct demo {
	const char *name;
	void (*run)(void);
	const char *summary;
} demos[] = {
	{ "interleave", interleave, "two tasks that sleep take turns" },
	{ "slow-wait", slow_wait, "a long wait holds nobody up" },
	{ "slow-cpu", slow_cpu, "a long computation does, unless it is preempted" },
	{ "round-robin", round_robin, "tasks that yield run in a circle" },
};

static void *run_demo(void *arg)
{
	const struct demo *demo = arg;

	demo->run();
	puts("main ends");
	return NULL;
}

static void usage(FILE *stream)
{
	fputs("Usage: ordering [--preemptive] CASE\n\n", stream);
	for (size_t i = 0; i < ARRAY_SIZE(demos); i++)
		fprintf(stream, "  %-12s %s\n", demos[i].name, demos[i].summary);
}

int main(int argc, char **argv)
{
	bool preemptive = argc > 1 && !strcmp(argv[1], "--preemptive");
	struct kloom_config config = { .executors = 1,
				       .flags = preemptive ? 0 : KLOOM_COOPERATIVE };
	const char *name = argc == 2 + preemptive ? argv[argc - 1] : "";

	if (!strcmp(name, "--help")) {
		usage(stdout);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(demos); i++) {
		if (!strcmp(name, demos[i].name)) {
			must(kloom_run(&config, run_demo, &demos[i], NULL));
			return 0;
		}
	}
	usage(stderr);
	return 2;
}
