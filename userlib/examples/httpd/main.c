// SPDX-License-Identifier: MIT
/* A static file server with one task per connection. */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include <kloom.h>

#include "connection.h"

static const char usage[] =
	"Usage: httpd [OPTION]... PORT DIR\n"
	"Serves the files below DIR.\n"
	"\n"
	"  --address IP       listen there, not on 127.0.0.1\n"
	"  --executors N      use N CPUs, not all\n"
	"  --timeout SECONDS  drop a client that is idle for so long, not for 60\n";

static struct site site = { .timeout = 60 * KLOOM_SECOND };
static struct kloom_config config;
static const char *address = "127.0.0.1";
static const char *port;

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
	port = argv[optind];
	parse_number("PORT", port, 65535);
	site.root = open(argv[optind + 1], O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (site.root < 0)
		err(1, "cannot serve %s", argv[optind + 1]);
}

static int open_listener(void)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	const int on = 1;
	int fd;

	if (getaddrinfo(address, port, &hints, &found))
		errx(2, "--address must be an IP address, not '%s'", address);
	fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* Connections inherit TCP_NODELAY. The kernel cuts the backlog down to its own limit. */
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, 65535))
		err(1, "cannot listen on %s port %s", address, port);
	freeaddrinfo(found);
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

static void *serve(void *fd)
{
	connection_serve(&site, (int)(intptr_t)fd);
	return NULL;
}

static void *accept_clients(void *unused)
{
	const struct kloom_attr attr = { .name = "connection" };
	int listener = open_listener();

	for (;;) {
		int fd = kloom_accept(listener, NULL, NULL, KLOOM_NEVER);
		int error = fd < 0 ? fd : kloom_spawn(NULL, &attr, serve, (void *)(intptr_t)fd);

		if (!error)
			continue;
		if (fd >= 0)
			close(fd);
		/* Out of descriptors or memory. Clients stay queued until others have left. */
		warnx("cannot take a connection: %s", kloom_strerror(error));
		kloom_sleep(100 * KLOOM_MILLISECOND);
	}
	return unused;
}

int main(int argc, char **argv)
{
	int error;

	parse_arguments(argc, argv);
	allow_all_descriptors();
	error = kloom_run(&config, accept_clients, NULL, NULL);
	if (error)
		errx(1, "%s", kloom_strerror(error));
	return 0;
}
