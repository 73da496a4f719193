// SPDX-License-Identifier: MIT
/* A static file server with one task per connection. */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <kloom.h>

#include "connection.h"

static const char usage[] =
	"Usage: httpd [OPTION]... PORT DIR\n"
	"Serves the files below DIR. On SIGTERM or SIGINT it finishes the replies that it has\n"
	"begun, and ends; a second signal ends it at once.\n"
	"\n"
	"  --address HOST     listen there, not on 127.0.0.1\n"
	"  --executors N      use N CPUs, not all\n"
	"  --timeout SECONDS  drop a client that is idle for so long, not for 60\n";

static struct site site = { .timeout = 60 * KLOOM_SECOND };
static struct kloom_config config;
static const char *address = "127.0.0.1";
static long port;

static long parse_number(const char *what, const char *text, long max)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end || number < 1 || number > max)
		errx(2, "%s must be a number from 1 to %ld, not '%s'", what, max, text);
	return number;
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "address", required_argument, NULL, 'a' },
		{ "executors", required_argument, NULL, 'e' },
		{ "timeout", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		switch (option) {
		case 'a':
			address = optarg;
			break;
		case 'e':
			config.executors = parse_number("--executors", optarg, 1024);
			break;
		case 't':
			site.timeout = parse_number("--timeout", optarg, 86400) * KLOOM_SECOND;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(0);
		default:
			errx(2, "see httpd --help");
		}
	}
	if (argc - optind != 2) {
		fputs(usage, stderr);
		exit(2);
	}
	port = parse_number("PORT", argv[optind], 65535);
	site.root = open(argv[optind + 1], O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (site.root < 0)
		err(1, "cannot serve %s", argv[optind + 1]);
}

static int open_listener(void)
{
	const struct kloom_net_config options = { .type = SOCK_STREAM | SOCK_NONBLOCK };
	char *name;
	int fd;

	if (asprintf(&name, strchr(address, ':') ? "[%s]:%ld" : "%s:%ld", address, port) < 0)
		err(1, "cannot listen");
	fd = kloom_listen(name, &options, KLOOM_NEVER);
	if (fd < 0)
		errx(1, "cannot listen on %s: %s", name, strerror(-fd));
	free(name);
	return fd;
}

static void allow_all_descriptors(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int serve(void *fd)
{
	connection_serve(&site, (int)(intptr_t)fd);
	return 0;
}

static int take_client(struct kloom_group *tasks, int listener)
{
	const struct kloom_attr attr = { .name = "connection" };
	int fd = kloom_accept(listener, NULL, NULL, KLOOM_NEVER);
	int error;

	if (fd < 0)
		return fd;
	error = kloom_group_spawn(tasks, &attr, serve, (void *)(intptr_t)fd, KLOOM_NEVER);
	if (error)
		close(fd);
	return error;
}

static int take_clients(void *tasks)
{
	int listener = open_listener();
	int error;

	while ((error = take_client(tasks, listener)) != -ECANCELED) {
		if (!error)
			continue;
		/* Out of descriptors or memory. Clients stay queued until others have left. */
		warnx("cannot take a connection: %s", strerror(-error));
		kloom_sleep(100 * KLOOM_MILLISECOND);
	}
	return kloom_close(listener);
}

static void must(int result)
{
	if (result < 0)
		errx(1, "%s", kloom_strerror(result));
}

static void *serve_until_signal(void *signals)
{
	const struct kloom_attr attr = { .name = "listener" };
	struct kloom_group *tasks;

	must(kloom_group_new(&tasks, NULL));
	must(kloom_group_spawn(tasks, &attr, take_clients, tasks, KLOOM_NEVER));
	must(kloom_wait_signal(signals, NULL, KLOOM_NEVER));

	/* A second signal finds this thread open to it, and ends the process. */
	must(kloom_bind());
	pthread_sigmask(SIG_UNBLOCK, signals, NULL);
	kloom_group_free(tasks);
	return NULL;
}

int main(int argc, char **argv)
{
	sigset_t signals;

	parse_arguments(argc, argv);
	allow_all_descriptors();
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	must(kloom_run(&config, serve_until_signal, &signals, NULL));
	return 0;
}
