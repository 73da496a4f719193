// SPDX-License-Identifier: MIT
/*
 * One connection, in blocking style. The reply is written from inside the parser's callback, so
 * pipelined requests need no queue. Buffers are no larger than needed, since each page of stack
 * that a task touches stays with it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <kloom.h>

#include "connection.h"
#include "files.h"

#define MAX_URL 8192
#define MAX_HEAD 512 /* of a reply, without a URL */
#define SMALL_FILE 8192 /* leaves with the head, in one write */
#define LARGE_PART (256 << 10)
#define LINGER (2 * KLOOM_SECOND)

struct connection {
	const struct site *site;
	int fd;
	int64_t deadline; /* of the next request */
	bool keep_alive;
	http_parser parser;
	size_t url_size; /* above MAX_URL if it did not fit */
	size_t url_capacity;
	char *url;
};

static int64_t next_deadline(const struct connection *c)
{
	return kloom_now() + c->site->timeout;
}

static int send_all(const struct connection *c, const char *data, size_t size)
{
	return kloom_write_all(c->fd, data, size, NULL, next_deadline(c));
}

/* All of the head but the empty line at its end. */
static int format_head(const struct connection *c, char *buffer, enum http_status status,
		       const char *type, off_t size)
{
	return sprintf(
		buffer,
		"HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %jd\r\nConnection: %s\r\n",
		status, http_status_str(status), type, (intmax_t)size,
		c->keep_alive ? "keep-alive" : "close");
}

static int send_error(const struct connection *c, enum http_status status)
{
	char body[64], reply[MAX_HEAD + sizeof(body)];
	int body_size = sprintf(body, "%d %s\n", status, http_status_str(status));
	int size = format_head(c, reply, status, "text/plain", body_size);

	size += sprintf(reply + size, "%s\r\n%s",
			status == HTTP_STATUS_METHOD_NOT_ALLOWED ? "Allow: GET, HEAD\r\n" : "",
			c->parser.method == HTTP_HEAD ? "" : body);
	return send_all(c, reply, size);
}

/* Relative links in a directory's index need the slash. "/." keeps "//name" on this host. */
static int send_redirect(const struct connection *c, const char *path, int path_size)
{
	char reply[MAX_HEAD + path_size];
	int size = format_head(c, reply, HTTP_STATUS_MOVED_PERMANENTLY, "text/plain", 0);

	size += sprintf(reply + size, "Location: /.%.*s/\r\n\r\n", path_size, path);
	return send_all(c, reply, size);
}

/* In parts, so that the time-out is for a client that stops, not for one that is slow. */
static int send_large_body(const struct connection *c, const struct file *file)
{
	/* With this flag, kloom_sendfile() does not copy. */
	int error = fcntl(c->fd, F_SETFL, O_NONBLOCK) ? -errno : 0;

	for (off_t sent = 0; sent < file->size && !error; sent += LARGE_PART)
		error = kloom_sendfile(c->fd, file->fd, sent, MIN(file->size - sent, LARGE_PART),
				       NULL, next_deadline(c));
	return error;
}

static int send_file(const struct connection *c, const struct file *file)
{
	char reply[MAX_HEAD + (file->size > SMALL_FILE ? 0 : file->size)];
	size_t size = format_head(c, reply, HTTP_STATUS_OK, file->type, file->size);

	size += sprintf(reply + size, "\r\n");
	if (c->parser.method == HTTP_HEAD)
		return send_all(c, reply, size);
	if (file->size > SMALL_FILE)
		return send_all(c, reply, size) ?: send_large_body(c, file);
	if (read(file->fd, reply + size, file->size) != file->size)
		return send_error(c, HTTP_STATUS_INTERNAL_SERVER_ERROR);
	return send_all(c, reply, size + file->size);
}

static int send_path(const struct connection *c, const char *path, int path_size)
{
	char name[path_size + 1];
	enum http_status status;
	struct file file;
	int error;

	memcpy(name, path, path_size);
	name[path_size] = '\0';
	status = file_open(&file, c->site->root, name);
	if (status == HTTP_STATUS_MOVED_PERMANENTLY)
		return send_redirect(c, path, path_size);
	if (status != HTTP_STATUS_OK)
		return send_error(c, status);
	error = send_file(c, &file);
	close(file.fd);
	return error;
}

static int reply(const struct connection *c)
{
	struct http_parser_url parts;

	if (c->parser.method != HTTP_GET && c->parser.method != HTTP_HEAD)
		return send_error(c, HTTP_STATUS_METHOD_NOT_ALLOWED);
	if (c->url_size > MAX_URL)
		return send_error(c, HTTP_STATUS_URI_TOO_LONG);
	http_parser_url_init(&parts);
	if (http_parser_parse_url(c->url, c->url_size, false, &parts))
		return send_error(c, HTTP_STATUS_BAD_REQUEST);
	return send_path(c, c->url + parts.field_data[UF_PATH].off, parts.field_data[UF_PATH].len);
}

/* The buffer only grows, which keeps most requests away from the allocator's shared locks. */
static int on_url(http_parser *parser, const char *part, size_t size)
{
	struct connection *c = parser->data;
	size_t start = c->url_size;

	c->url_size += size;
	if (c->url_size > MAX_URL)
		return 0;
	if (c->url_size > c->url_capacity) {
		char *url = realloc(c->url, c->url_size);

		if (!url)
			return -1;
		c->url = url;
		c->url_capacity = c->url_size;
	}
	memcpy(c->url + start, part, size);
	return 0;
}

static int on_request(http_parser *parser)
{
	struct connection *c = parser->data;

	/* After a request to upgrade, the parser takes what follows for another protocol. */
	c->keep_alive = http_should_keep_alive(parser) && !parser->upgrade;
	/* A server that is stopping finishes the replies that it has begun. */
	kloom_shield();
	if (reply(c) || kloom_cancelled())
		c->keep_alive = false;
	kloom_unshield();
	c->url_size = 0;
	c->deadline = next_deadline(c);
	return !c->keep_alive;
}

/* A close with unread input resets the connection, which can cost the client its last reply. */
static void linger(int fd, char *buffer, size_t size)
{
	int64_t deadline = kloom_now() + LINGER;

	shutdown(fd, SHUT_WR);
	kloom_shield();
	while (kloom_read(fd, buffer, size, deadline) > 0 && kloom_now() < deadline)
		;
	kloom_unshield();
}

void connection_serve(const struct site *site, int fd)
{
	static const http_parser_settings callbacks = {
		.on_url = on_url,
		.on_message_complete = on_request,
	};
	char input[2048];
	struct connection c = { .site = site, .fd = fd, .keep_alive = true };

	http_parser_init(&c.parser, HTTP_REQUEST);
	c.parser.data = &c;
	c.deadline = next_deadline(&c);
	while (c.keep_alive) {
		ssize_t size = kloom_read(fd, input, sizeof(input), c.deadline);

		if (size <= 0)
			break;
		http_parser_execute(&c.parser, &callbacks, input, size);
		if (c.keep_alive && c.parser.http_errno) {
			c.keep_alive = false;
			send_error(&c, HTTP_STATUS_BAD_REQUEST);
		}
	}
	if (!c.keep_alive)
		linger(fd, input, sizeof(input));
	free(c.url);
	kloom_close(fd);
}
