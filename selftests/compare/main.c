// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: compare [-v] [-n] CPUS FIRST SEEDS
 *
 * Of SEEDS seeds from FIRST on, runs and judges those whose load is for so many CPUs. It belongs at
 * the top of the checkout, in a guest with --icount. -v prints the figures of the seeds that pass
 * too, and -n only prints how many seeds it would run.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "guest.h"
#include "measure.h"

#define USAGE "usage: compare [-v] [-n] CPUS FIRST SEEDS"

static void print_figures(const struct load *load, const struct figures *threads,
			  const struct figures *tasks, int i)
{
	struct verdict verdict = judge(load, threads, tasks, i);
	double percent = 100 * threads[i].cost / SPAN;

	printf("        units %ld on threads, %ld as tasks; CPU %.1f%%, %.1f%%, fair %.1f%%",
	       threads[i].units, tasks[i].units, threads[i].units * percent,
	       tasks[i].units * percent, 100 * fair_share(load, threads, i) / SPAN);
	if (is_light(&load->groups[i]))
		printf("; p99 %.3f ms, %.3f ms", (double)threads[i].p99 / MS,
		       (double)tasks[i].p99 / MS);
	if (verdict.gave_to)
		printf("; its work went to %s, which threads starve", name_of(verdict.gave_to));
	printf("%s%s%s\n", verdict.too_few ? "; too few to judge" : "",
	       verdict.little_work ? "; TOO LITTLE WORK" : "", verdict.late ? "; LATE" : "");
}

static bool compare(unsigned long seed, const struct load *load, bool verbose)
{
	struct figures threads[MAX_GROUPS], tasks[MAX_GROUPS];
	const char *on_threads = measure(load, false, threads);
	const char *failure = on_threads ? on_threads : measure(load, true, tasks);
	struct verdict verdicts[MAX_GROUPS] = { 0 };
	bool missed = failure;

	for (int i = 0; !failure && i < load->count; i++) {
		verdicts[i] = judge(load, threads, tasks, i);
		missed |= verdicts[i].little_work || verdicts[i].late;
	}

	printf("%-4s seed %lu, %s, %s", missed ? "MISS" : "ok", seed,
	       load->cpus == 1 ? "1 CPU" : "4 CPUs", load->spawned ? "kloom_spawn" : "kloom run");
	for (int i = 1; i < load->count; i++)
		printf("%s %d %s", i == 1 ? ":" : ",", load->groups[i].count,
		       name_of(&load->groups[i]));
	for (int i = 0; i < load->count; i++) {
		if (verdicts[i].little_work)
			printf("; too little work by %s", name_of(&load->groups[i]));
		if (verdicts[i].late)
			printf("; %s is late", name_of(&load->groups[i]));
	}
	if (failure)
		printf("; %s, %s", on_threads ? "on threads" : "as tasks", failure);
	putchar('\n');

	for (int i = 0; (missed || verbose) && i < load->count; i++) {
		printf("     ");
		print_group(&load->groups[i]);
		putchar('\n');
		if (!failure)
			print_figures(load, threads, tasks, i);
	}
	if (missed)
		printf("     make compare SEEDS=1 FIRST=%lu\n", seed);
	return !missed;
}

static unsigned long number(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 0)
		errx(2, "'%s' is not a number; " USAGE, text);
	return value;
}

int main(int argc, char **argv)
{
	bool verbose = false, only_count = false;
	unsigned long first, seeds, chosen = 0, failed = 0;
	int cpus, option;

	while ((option = getopt(argc, argv, "vn")) != -1) {
		if (option == '?')
			errx(2, USAGE);
		verbose |= option == 'v';
		only_count |= option == 'n';
	}
	if (argc - optind != 3)
		errx(2, USAGE);
	cpus = number(argv[optind]);
	first = number(argv[optind + 1]);
	seeds = number(argv[optind + 2]);

	setlinebuf(stdout);
	if (!only_count)
		prepare_guest(cpus);
	for (unsigned long seed = first; seed < first + seeds; seed++) {
		struct load load = load_of(seed);

		if (load.cpus != cpus)
			continue;
		chosen++;
		failed += !only_count && !compare(seed, &load, verbose);
	}
	if (only_count)
		printf("%lu\n", chosen);
	return failed > 0;
}
