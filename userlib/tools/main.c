// SPDX-License-Identifier: MIT
/* The command line. */
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "output.h"

enum operands {
	NO_OPERAND,
	OPTIONAL_PID,
	PID,
	PROGRAM, /* unless --pid was given */
};

struct command {
	const char *name;
	int (*run)(const struct options *options);
	enum operands operands;
	const char *options; /* for getopt(), without the options that all commands take */
	const char *help;
};

static const struct command commands[] = {
	{ "run", command_run, PROGRAM, "SO:k:e:",
	  "kloom run [--stats] [--only NAME] [--stack-size SIZE] [--executors N]\n"
	  "          -- PROGRAM [ARGUMENT...]\n"
	  "    Run a program that uses pthreads, with each of those as a task.\n"
	  "    -S, --stats           at its end, say on stderr what still cost a thread\n"
	  "    -O, --only            only in programs of this name; may be given again\n"
	  "    -k, --stack-size      in place of the default, such as 256K (as ulimit -s)\n"
	  "    -e, --executors       how many tasks run at once (the usable CPUs)\n" },
	{ "doctor", command_doctor, NO_OPERAND, "",
	  "kloom doctor\n"
	  "    Check that this user can run kloom programs here, and say how to fix what is wrong.\n" },
	{ "ps", command_ps, OPTIONAL_PID, "s",
	  "kloom ps [--summary] [PID]\n"
	  "    List the tasks of a process, or of all that you may look into.\n"
	  "    -s, --summary         count the tasks that are alike\n" },
	{ "top", command_top, OPTIONAL_PID, "i:n:l:",
	  "kloom top [--interval SECONDS] [--count N] [--limit N] [PID]\n"
	  "    Watch the executors and the busiest tasks, and name those that hog or block.\n"
	  "    -i, --interval        the time between reports (1)\n"
	  "    -n, --count           stop after this many reports\n"
	  "    -l, --limit           how many tasks to show (15)\n" },
	{ "stats", command_stats, OPTIONAL_PID, "",
	  "kloom stats [PID]\n"
	  "    Print the totals, and each class's waits for a CPU, in Prometheus's text format.\n"
	  "    Also count the threads that tasks hold, by the call that they are blocked in.\n" },
	{ "dump", command_dump, PID, "",
	  "kloom dump PID\n"
	  "    Print each task's backtrace, and any cycle of tasks that wait for each other.\n" },
	{ "trace", command_trace, PROGRAM, "o:b:p:d:",
	  "kloom trace [--output NAME] [--buffer MIB] -- PROGRAM [ARGUMENT...]\n"
	  "kloom trace [--output NAME] [--buffer MIB] [--duration SECONDS] --pid PID\n"
	  "    Write a program's timeline to NAME.json, for Perfetto, and NAME.svg.\n"
	  "    -p, --pid             trace a running process, until it ends or you press Ctrl-C\n"
	  "    -d, --duration        or for at most this long\n"
	  "    -o, --output          (kloom-trace)\n"
	  "    -b, --buffer          room for events on each CPU (8)\n" },
	{ 0 },
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "json", no_argument, NULL, 'j' },
	{ "summary", no_argument, NULL, 's' },
	{ "stats", no_argument, NULL, 'S' },
	{ "only", required_argument, NULL, 'O' },
	{ "stack-size", required_argument, NULL, 'k' },
	{ "executors", required_argument, NULL, 'e' },
	{ "interval", required_argument, NULL, 'i' },
	{ "count", required_argument, NULL, 'n' },
	{ "limit", required_argument, NULL, 'l' },
	{ "output", required_argument, NULL, 'o' },
	{ "buffer", required_argument, NULL, 'b' },
	{ "pid", required_argument, NULL, 'p' },
	{ "duration", required_argument, NULL, 'd' },
	{ 0 },
};

static void print_help(FILE *to, const struct command *only)
{
	fputs("Usage:\n", to);
	for (const struct command *command = commands; command->name; command++)
		if (!only || command == only)
			fprintf(to, "\n%s", command->help);
	fputs("\nEvery command takes --json and --help; kloom --version prints the version.\n"
	      "Exit status: 0 fine, 1 a fault was found, 2 bad usage, 3 failed, 4 not permitted.\n",
	      to);
}

static long parse_count(const char *text, const char *what, long most)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end || number < 1 || number > most)
		errx(STATUS_USAGE, "%s is a number from 1 to %ld, not '%s'", what, most, text);
	return number;
}

static int64_t parse_seconds(const char *text, const char *what)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.1 && seconds <= 86400))
		errx(STATUS_USAGE, "%s is from 0.1 to 86400 seconds, not '%s'", what, text);
	return (int64_t)(seconds * 1e9);
}

static size_t parse_stack_size(const char *text)
{
	static const char units[] = "KkMmGg";
	char *end;
	double bytes = strtod(text, &end);

	if (*end && strchr(units, *end))
		bytes *= 1 << 10 * (1 + (strchr(units, *end++) - units) / 2);
	if (*end || !(bytes >= 16 << 10 && bytes <= 1 << 30))
		errx(STATUS_USAGE, "--stack-size is from 16K to 1G, not '%s'", text);
	return (size_t)bytes;
}

static void add_program(struct options *options, const char *name)
{
	char *others = options->only;

	if (!*name || strchr(name, '/'))
		errx(STATUS_USAGE, "--only takes a program's name without its folder, not '%s'",
		     name);
	options->only = format_new("%s%s%s", others ?: "", others ? "/" : "", name);
	free(others);
}

static void take_option(struct options *options, int letter)
{
	switch (letter) {
	case 'j':
		options->json = true;
		break;
	case 's':
		options->summary = true;
		break;
	case 'S':
		options->stats = true;
		break;
	case 'O':
		add_program(options, optarg);
		break;
	case 'k':
		options->stack_size = parse_stack_size(optarg);
		break;
	case 'e':
		options->executors = parse_count(optarg, "--executors", 1024);
		break;
	case 'i':
		options->interval = parse_seconds(optarg, "--interval");
		break;
	case 'd':
		options->duration = parse_seconds(optarg, "--duration");
		break;
	case 'p':
		options->pid = parse_count(optarg, "a process id", INT_MAX);
		break;
	case 'n':
		options->count = parse_count(optarg, "--count", INT_MAX);
		break;
	case 'l':
		options->limit = parse_count(optarg, "--limit", INT_MAX);
		break;
	case 'o':
		options->output = optarg;
		break;
	case 'b':
		options->buffer_mib = parse_count(optarg, "--buffer", 4096);
		break;
	}
}

static void parse_options(const struct command *command, struct options *options, char **argv,
			  int argc)
{
	char letters[32];
	int letter, index;

	/* With the plus sign, options after a program's name are left to that program. */
	snprintf(letters, sizeof(letters), "%shj%s", command->operands == PROGRAM ? "+" : "",
		 command->options);
	while ((letter = getopt_long(argc, argv, letters, long_options, &index)) != -1) {
		if (letter == 'h') {
			print_help(stdout, command);
			exit(0);
		}
		if (letter == '?')
			errx(STATUS_USAGE, "see 'kloom %s --help'", command->name);
		if (!strchr(letters, letter))
			errx(STATUS_USAGE, "%s has no --%s", command->name,
			     long_options[index].name);
		take_option(options, letter);
	}
}

static void parse_operands(const struct command *command, struct options *options, char **rest)
{
	enum operands operands = options->pid ? NO_OPERAND : command->operands;

	if (options->duration && !options->pid)
		errx(STATUS_USAGE, "--duration goes with --pid");
	if (!*rest && (operands == PID || operands == PROGRAM))
		errx(STATUS_USAGE, "%s needs a %s", command->name,
		     operands == PID ? "process id" : "program to run");
	if (operands == PROGRAM) {
		options->program = rest;
		return;
	}
	if (*rest && operands != NO_OPERAND)
		options->pid = parse_count(*rest++, "a process id", INT_MAX);
	if (*rest)
		errx(STATUS_USAGE, "%s has no use for '%s'", command->name, *rest);
}

static int run(int argc, char **argv)
{
	struct options options = {
		.interval = 1000000000,
		.limit = 15,
		.buffer_mib = 8,
		.output = "kloom-trace",
	};
	const struct command *command = commands;

	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
		print_help(stdout, NULL);
		return 0;
	}
	if (!strcmp(argv[1], "--version")) {
		printf("kloom %s\n", KLOOM_VERSION);
		return 0;
	}
	while (command->name && strcmp(command->name, argv[1]))
		command++;
	if (!command->name)
		errx(STATUS_USAGE, "there is no command '%s'; see 'kloom --help'", argv[1]);

	argv[1] = argv[0];
	parse_options(command, &options, argv + 1, argc - 1);
	parse_operands(command, &options, argv + 1 + optind);
	return command->run(&options);
}

int main(int argc, char **argv)
{
	int status;

	/* JSON and SVG are UTF-8, whatever the user's locale is. */
	setlocale(LC_CTYPE, "C.UTF-8");
	if (argc < 2) {
		print_help(stderr, NULL);
		return STATUS_USAGE;
	}
	status = run(argc, argv);
	finish_file(stdout, "the output");
	return status;
}
