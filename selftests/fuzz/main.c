// SPDX-License-Identifier: GPL-2.0-only
/* A fuzzer for the module's requests. It runs in a guest, whose kernel reports most faults. */
#include <getopt.h>

#include "fuzz.h"

#define CORPUS_SIZE 4096

static const char usage[] =
	"Usage: fuzz [--seed N] [--seconds N] [--programs N] [--save FILE] [--replay FILE]\n"
	"Runs programs until either limit is reached. --save keeps the latest in FILE, for --replay.\n";

static struct program corpus[CORPUS_SIZE];
static unsigned int corpus_length;

static unsigned int any_seed(void)
{
	return below(1 << 16) << 16 | below(1 << 16);
}

static void generate(struct program *program)
{
	program->seed = any_seed();
	program->length = MAX_STEPS / 2 + below(MAX_STEPS / 2);
	for (unsigned int i = 0; i < MAX_STEPS; i++)
		program->steps[i] = any_seed();
}

/* Runs of steps are replaced by new ones, or by those of another program. */
static void mutate(struct program *program)
{
	*program = corpus[below(corpus_length)];
	if (one_in(4))
		program->seed = any_seed();
	for (unsigned int changes = 1 + below(8); changes; changes--) {
		const struct program *donor = one_in(2) ? &corpus[below(corpus_length)] : NULL;
		unsigned int to = below(MAX_STEPS), from = below(MAX_STEPS);

		for (unsigned int left = 1 + below(30); left; left--)
			program->steps[to++ % MAX_STEPS] =
				donor ? donor->steps[from++ % MAX_STEPS] : any_seed();
	}
}

static void report_hang(int signal)
{
	(void)signal;
	FAIL("a program did not end");
}

/*
 * QUEUED_SIGNAL may end a program: if the signal is on its way during an exec, it finds no handler.
 */
static void check_end(const struct program *program, int status)
{
	struct role drawn = role_of(program);
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	if (status && signal != SIGKILL && !drawn.misbehaves &&
	    !(drawn.is_intercepted && signal == QUEUED_SIGNAL))
		FAIL("a program ended with wait status %#x", status);
}

static void run_program(const struct program *program)
{
	pid_t child = fork_child();
	int status = 0;

	if (!child) {
		CHECK_SYS(setpgid(0, 0));
		execute(program);
	}
	alarm(20 * (1 + slowdown()));
	while (CHECK_SYS(waitpid(child, &status, WUNTRACED)) && WIFSTOPPED(status))
		kill(-child, SIGCONT);
	check_end(program, status);
	/* The fuzzer is a subreaper, so the program's children are its own now. */
	kill(-child, SIGKILL);
	while (wait(&status) > 0)
		/* Linux hangs up on a group that has a stopped member and seems to be orphaned. */
		if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGHUP)
			check_end(program, status);
	alarm(0);
}

struct options {
	unsigned int seed, seconds, programs;
	int save, replay;
};

static unsigned int number(const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (!*text || *end || value > UINT_MAX)
		FAIL("'%s' is not a number from 0 to %u", text, UINT_MAX);
	return value;
}

static void parse_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "seconds", required_argument, NULL, 't' },
		{ "programs", required_argument, NULL, 'n' },
		{ "save", required_argument, NULL, 'w' },
		{ "replay", required_argument, NULL, 'r' },
		{ "after-exec", no_argument, NULL, 'x' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
		if (option == 's')
			options->seed = number(optarg);
		else if (option == 't')
			options->seconds = number(optarg);
		else if (option == 'n')
			options->programs = number(optarg);
		else if (option == 'w')
			options->save = CHECK_SYS(creat(optarg, 0644));
		else if (option == 'r')
			options->replay = CHECK_SYS(open(optarg, O_RDONLY));
		else if (option == 'x')
			execute_after_exec();
		else
			exit(fputs(usage, option == 'h' ? stdout : stderr) < 0 || option != 'h' ?
				     2 :
				     0);
	}
}

static void choose(struct program *program, const struct options *options)
{
	if (options->replay >= 0) {
		CHECK_EQ(pread(options->replay, program, sizeof(*program), 0), sizeof(*program));
		CHECK_LE(program->length, MAX_STEPS);
	} else if (corpus_length && !one_in(3)) {
		mutate(program);
	} else {
		generate(program);
	}
	if (options->save >= 0)
		CHECK_EQ(pwrite(options->save, program, sizeof(*program), 0), sizeof(*program));
}

int main(int argc, char **argv)
{
	struct options options = { 1, 60, UINT_MAX, -1, -1 };
	int64_t start = clock_ns(CLOCK_MONOTONIC), seconds = 0;
	struct program program;
	unsigned int count, intercepted = 0;

	parse_options(argc, argv, &options);
	dice = options.seed;
	CHECK_SYS(prctl(PR_SET_CHILD_SUBREAPER, 1));
	signal(SIGALRM, report_hang);
	make_disk();
	coverage_init();

	for (count = 0; count < options.programs && seconds < options.seconds; count++) {
		choose(&program, &options);
		run_program(&program);
		intercepted += role_of(&program).is_intercepted;
		if (coverage_collect())
			corpus[corpus_length < CORPUS_SIZE ? corpus_length++ : below(CORPUS_SIZE)] =
				program;
		seconds = (clock_ns(CLOCK_MONOTONIC) - start) / SEC;
	}
	await_module_unused();
	printf("# seed %u: %u programs in %ld s, %u of them intercepted; %u found the %u edges\n",
	       options.seed, count, seconds, intercepted, corpus_length, coverage_edges());
	return 0;
}
