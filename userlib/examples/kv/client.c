// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "../common/serve.h"
#include "client.h"
#include "log.h"

#define WORDS_MAX (1024 * 1024)
#define COMMAND_MAX ((size_t)512 * 1024 * 1024)
#define OUTPUT_BATCH 65536

int client_flush(struct client *client)
{
	size_t size = sdslen(client->output);
	int error;

	log_commit(client->log_needed);
	error = size ? kloom_write_all(client->fd, client->output, size, NULL, KLOOM_NEVER) : 0;
	sdsclear(client->output);
	return error;
}

/* Passes published messages on to the client, until it sends a command. */
static int deliver_messages(struct client *client)
{
	for (;;) {
		sds message;
		struct kloom_case cases[] = {
			kloom_on_fd(client->fd, POLLIN),
			kloom_on_recv(client->mailbox, &message),
			kloom_on_closing(),
		};
		int error, chosen = kloom_select(cases, 3, KLOOM_NEVER);

		if (chosen != 1)
			return chosen == 2 ? -ESHUTDOWN : chosen;
		if (cases[1].result)
			return cases[1].result;
		error = kloom_write_all(client->fd, message, sdslen(message), NULL, KLOOM_NEVER);
		sdsfree(message);
		if (error)
			return error;
	}
}

/*
 * Waits for the next command. A server that is stopping hangs up only here, between two commands.
 */
static int await_command(struct client *client)
{
	const char *bytes;
	ssize_t count;

	if (kloom_reader_buffered(&client->input))
		return 0;
	if (client_flush(client) || client->is_last)
		return -EPIPE;
	client->is_last = kloom_closing();
	if (client->mailbox)
		return deliver_messages(client);
	count = kloom_reader_peek(&client->input, &bytes, 1, kloom_now() + QUIET);
	if (count == -ETIME)
		return await_input(client->fd, KLOOM_NEVER);
	return count > 0 ? 0 : -EPIPE;
}

/* Before this waits for more input, it sends the replies that the client may be waiting for. */
static ssize_t next_line(struct client *client, char **line)
{
	const char *bytes;
	ssize_t count = kloom_reader_peek(&client->input, &bytes, 0, KLOOM_NEVER);
	int error = 0;

	if (count <= 0 || !memchr(bytes, '\n', count) || sdslen(client->output) > OUTPUT_BATCH)
		error = client_flush(client);
	return error ? error : kloom_reader_line(&client->input, line, KLOOM_NEVER);
}

static sds *refuse(struct client *client, const char *why)
{
	reply(client, "-ERR Protocol error: %s\r\n", why);
	return NULL;
}

static sds *words_of(struct client *client, redisReply *array, int *count)
{
	sds *words = must_have(calloc(array->elements + 1, sizeof(*words)));

	for (*count = 0; (size_t)*count < array->elements; ++*count) {
		const redisReply *word = array->element[*count];

		if (word->type != REDIS_REPLY_STRING) {
			sdsfreesplitres(words, *count);
			words = refuse(client, "invalid bulk length");
			break;
		}
		words[*count] = must_have(sdsnewlen(word->str, word->len));
	}
	freeReplyObject(array);
	return words;
}

/* hiredis is fed a line at a time, so it never holds the start of the next command. */
static sds *read_array(struct client *client, char *line, ssize_t size, int *count)
{
	redisReader *parser = client->parser;
	char piece[4096];

	for (size_t total = size; total <= COMMAND_MAX; total += size) {
		void *array;

		if (redisReaderFeed(parser, line, size) || redisReaderGetReply(parser, &array))
			return refuse(client, "invalid length");
		if (array)
			return words_of(client, array, count);
		size = next_line(client, &line);
		if (size == -EMSGSIZE) {
			line = piece;
			size = kloom_reader_read(&client->input, piece, sizeof(piece), KLOOM_NEVER);
		}
		if (size <= 0)
			return NULL;
		if (parser->pos == parser->len && line[0] != '$')
			return refuse(client, "expected '$'");
	}
	return refuse(client, "too big request");
}

sds *client_read(struct client *client, int *count)
{
	char *line;
	ssize_t size = await_command(client) ?: next_line(client, &line);
	sds *words;

	if (size == -EMSGSIZE)
		return refuse(client, "too big inline request");
	if (size <= 0 || line[size - 1] != '\n')
		return NULL;
	if (line[0] == '*') {
		if (size < 4 || line[size - 2] != '\r' || strtol(line + 1, NULL, 10) > WORDS_MAX)
			return refuse(client, "invalid multibulk length");
		return read_array(client, line, size, count);
	}
	line[size - 1] = '\0';
	words = sdssplitargs(line, count);
	return words ? words : refuse(client, "unbalanced quotes in request");
}
