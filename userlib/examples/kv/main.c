// SPDX-License-Identifier: MIT
/* A key-value server that Redis clients can talk to, with a task for each connection. */
#include <limits.h>
#include <stdlib.h>
#include <time.h>

#include "../serve.h"
#include "commands.h"

static bool is(sds word, const char *name)
{
	return sdslen(word) == strlen(name) && !strcasecmp(word, name);
}

static void ping(struct client *client, sds *args, int count)
{
	if (count)
		client->output = append_bulk(client->output, args[0]);
	else
		reply(client, "+PONG\r\n");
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
		reply(client, "*2\r\n$10\r\nappendonly\r\n$2\r\nno\r\n");
	else
		reply(client, "*0\r\n");
}

static const struct command {
	const char *name;
	int min_args, max_args;
	command_fn *run;
} commands[] = {
	{ "get", 1, 1, store_get },
	{ "set", 2, 2, store_set },
	{ "incr", 1, 1, store_incr },
	{ "del", 1, INT_MAX, store_del },
	{ "expire", 2, 2, store_expire },
	{ "ping", 0, 1, ping },
	{ "echo", 1, 1, ping },
	{ "publish", 2, 2, topic_publish },
	{ "subscribe", 1, INT_MAX, topic_subscribe },
	{ "debug", 2, 2, debug },
	{ "config", 2, 2, config },
	{ 0 },
};

static void execute(struct client *client, sds *words, int count)
{
	const struct command *command = commands;

	while (command->name && !is(words[0], command->name))
		command++;
	if (!command->name)
		reply(client, "-ERR unknown command '%.64s'\r\n",
		      sdsmapchars(words[0], "\r\n", "  ", 2));
	else if (count - 1 < command->min_args || count - 1 > command->max_args)
		reply(client, "-ERR wrong number of arguments for '%s' command\r\n", command->name);
	else
		command->run(client, words + 1, count - 1);
}

static void *serve(void *fd)
{
	struct client client = {
		.fd = (int)(long)fd,
		.parser = must_have(redisReaderCreate()),
		.output = must_have(sdsempty()),
	};
	char buffer[65536];
	sds *words;
	int count;

	kloom_reader_init(&client.input, client.fd, buffer, sizeof(buffer));
	while ((words = client_read(&client, &count))) {
		if (count)
			execute(&client, words, count);
		sdsfreesplitres(words, count);
	}
	client_flush(&client);
	topic_leave_all(&client);
	sdsfree(client.output);
	redisReaderFree(client.parser);
	kloom_close(client.fd);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 2 || argv[1][0] == '-') {
		fputs("Usage: kv [ADDRESS:]PORT\n", stderr);
		return 2;
	}
	serve_for_ever(argv[1], serve);
}
