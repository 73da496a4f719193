// SPDX-License-Identifier: MIT
/* A static file server with one task per connection. */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "../common/serve.h"
#include "connection.h"
#include "files.h"

static const char usage[] =
	"Usage: httpd [OPTION]... PORT DIR\n"
	"Serves the files below DIR. On SIGTERM or SIGINT it answers the requests that have\n"
	"begun, and ends; a second signal ends it at once.\n"
	"\n"
	"  --address HOST     listen there, not on 127.0.0.1\n"
	"  --executors N      use N CPUs, not all\n"
	"  --grace SECONDS    give those requests so long, not 20\n"
	"  --timeout SECONDS  wait so long for an idle client or a read from disk, not 60\n";

static struct site site = { .timeout = 60 * KLOOM_SECOND };
static struct server server = { .grace = DEFAULT_GRACE };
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
		{ "grace", required_argument, NULL, 'g' },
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
			server.config.executors = parse_number("--executors", optarg, 1024);
			break;
		case 'g':
			server.grace = parse_number("--grace", optarg, 86400) * KLOOM_SECOND;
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

static void allow_all_descriptors(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static void serve(int fd)
{
	connection_serve(&site, fd);
}

int main(int argc, char **argv)
{
	char *name;

	parse_arguments(argc, argv);
	allow_all_descriptors();
	if (asprintf(&name, strchr(address, ':') ? "[%s]:%ld" : "%s:%ld", address, port) < 0)
		err(1, "cannot listen");
	server.where = name;
	server.start = files_init;
	server.serve = serve;
	serve_until_signal(&server);
}
