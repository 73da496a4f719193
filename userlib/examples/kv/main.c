// SPDX-License-Identifier: MIT
/* A key-value server that Redis clients can talk to, with a task for each connection. */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../common/serve.h"
#include "commands.h"

static const char usage[] =
	"Usage: kv [--log FILE] [ADDRESS:]PORT\n"
	"\n"
	"  --log FILE  start from the writes in FILE, and add each new one before its reply\n";

static const char *log_path;

static bool is(sds word, const char *name)
{
	return sdslen(word) == strlen(name) && !strcasecmp(word, name);
}

static void echo(struct client *client, sds *args, int count)
{
	client->output = append_bulk(client->output, args[count - 1]);
}

/* A subscriber expects every reply to have the form of a message. */
static void ping(struct client *client, sds *args, int count)
{
	if (client->topics)
		reply(client, "*2\r\n$4\r\npong\r\n");
	if (count)
		echo(client, args, count);
	else
		reply(client, "%s", client->topics ? "$0\r\n\r\n" : "+PONG\r\n");
}

static void quit(struct client *client, sds *args, int count)
{
	(void)args;
	(void)count;
	client->has_quit = true;
	reply(client, "+OK\r\n");
}

static void reset(struct client *client, sds *args, int count)
{
	(void)args;
	(void)count;
	topic_leave_all(client);
	reply(client, "+RESET\r\n");
}

/* A plain blocking call, which would stop every client of Redis. */
static void debug(struct client *client, sds *args, int count)
{
	char *end;
	double seconds = strtod(args[count - 1], &end);
	struct timespec duration;

	if (!is(args[0], "sleep") || *end || !(seconds >= 0 && seconds <= INT_MAX)) {
		reply(client, "-ERR only DEBUG SLEEP SECONDS is supported\r\n");
		return;
	}
	duration.tv_sec = (time_t)seconds;
	duration.tv_nsec = (long)((seconds - (double)duration.tv_sec) * 1e9);
	client_flush(client);
	nanosleep(&duration, NULL);
	reply(client, "+OK\r\n");
}

/* redis-benchmark asks whether the server writes to disk. */
static void config(struct client *client, sds *args, int count)
{
	if (!is(args[0], "get"))
		reply(client, "-ERR only CONFIG GET is supported\r\n");
	else if (is(args[count - 1], "save"))
		reply(client, "*2\r\n$4\r\nsave\r\n$0\r\n\r\n");
	else if (is(args[count - 1], "appendonly"))
		reply(client, "*2\r\n$10\r\nappendonly\r\n%s\r\n",
		      log_path ? "$3\r\nyes" : "$2\r\nno");
	else
		reply(client, "*0\r\n");
}

static const struct command {
	const char *name;
	int min_args, max_args;
	command_fn *run;
	enum {
		UNSUBSCRIBED,
		ALWAYS
	} when;
} commands[] = {
	{ "get", 1, 1, store_get, UNSUBSCRIBED },
	{ "set", 2, 2, store_set, UNSUBSCRIBED },
	{ "incr", 1, 1, store_incr, UNSUBSCRIBED },
	{ "del", 1, INT_MAX, store_del, UNSUBSCRIBED },
	{ "expire", 2, 2, store_expire, UNSUBSCRIBED },
	{ "ping", 0, 1, ping, ALWAYS },
	{ "echo", 1, 1, echo, UNSUBSCRIBED },
	{ "publish", 2, 2, topic_publish, UNSUBSCRIBED },
	{ "subscribe", 1, INT_MAX, topic_subscribe, ALWAYS },
	{ "unsubscribe", 0, INT_MAX, topic_unsubscribe, ALWAYS },
	{ "quit", 0, INT_MAX, quit, ALWAYS },
	{ "reset", 0, 0, reset, ALWAYS },
	{ "debug", 2, 2, debug, UNSUBSCRIBED },
	{ "config", 2, 2, config, UNSUBSCRIBED },
	{ 0 },
};

static void execute(struct client *client, sds *words, int count)
{
	const struct command *command = commands;

	topic_catch_up(client);
	while (command->name && !is(words[0], command->name))
		command++;
	if (!command->name)
		reply(client, "-ERR unknown command '%.64s'\r\n",
		      sdsmapchars(words[0], "\r\n", "  ", 2));
	else if (count - 1 < command->min_args || count - 1 > command->max_args)
		reply(client, "-ERR wrong number of arguments for '%s' command\r\n", command->name);
	else if (client->topics && command->when == UNSUBSCRIBED)
		reply(client,
		      "-ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
		      "QUIT / RESET are allowed in this context\r\n",
		      command->name);
	else
		command->run(client, words + 1, count - 1);
}

static void serve(int fd)
{
	struct client client = {
		.fd = fd,
		.parser = must_have(redisReaderCreate()),
		.output = must_have(sdsempty()),
	};
	char buffer[65536];
	sds *words;
	int count;

	kloom_reader_init(&client.input, client.fd, buffer, sizeof(buffer));
	while (!client.has_quit && (words = client_read(&client, &count))) {
		if (count)
			execute(&client, words, count);
		sdsfreesplitres(words, count);
	}
	client_flush(&client);
	topic_leave_all(&client);
	sdsfree(client.output);
	redisReaderFree(client.parser);
	if (client.is_last)
		linger(fd);
	kloom_close(fd);
}

static void start(void)
{
	if (log_path)
		store_restore(log_path);
}

int main(int argc, char **argv)
{
	static const struct option options[] = { { "log", required_argument, NULL, 'l' }, { 0 } };
	struct server server = { .start = start, .serve = serve, .grace = DEFAULT_GRACE };
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) == 'l')
		log_path = optarg;
	if (option != -1 || argc - optind != 1) {
		fputs(usage, stderr);
		return 2;
	}
	server.where = argv[optind];
	serve_until_signal(&server);
}
