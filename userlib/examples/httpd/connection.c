// SPDX-License-Identifier: MIT
/*
 * One connection, in blocking style. The reply is written from inside the parser's callback, so
 * pipelined requests need no queue. Buffers are no larger than needed, since each page of stack
 * that a task touches stays with it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "../common/serve.h"
#include "connection.h"
#include "date.h"
#include "files.h"
#include "request.h"

#define MAX_HEAD 512 /* of a reply, without a URL */
#define SMALL_FILE 8192 /* a file up to this size is sent with the head, in one write */
#define LARGE_PART (256 << 10)

struct connection {
	const struct site *site;
	int fd;
	int64_t ready_since; /* when the connection became ready for the next request */
	bool in_request;
	bool keep_alive;
	bool head_only; /* parser.method means nothing in a request that is malformed */
	http_parser parser;
	struct request request;
};

static int64_t next_deadline(const struct connection *c)
{
	return kloom_now() + c->site->timeout;
}

static int send_all(const struct connection *c, const char *data, size_t size)
{
	return kloom_write_all(c->fd, data, size, NULL, next_deadline(c));
}

/* The lines that every final reply starts with. Gives their end. */
static char *put_start(const struct connection *c, char *out, enum http_status status)
{
	out += sprintf(out, "HTTP/1.1 %d %s\r\nDate: ", status, http_status_str(status));
	return stpcpy(date_put_now(out), c->keep_alive ? "\r\nConnection: keep-alive\r\n" :
							 "\r\nConnection: close\r\n");
}

/* As put_start(), and adds the lines that describe the content. Gives the size of all the lines. */
static int format_head(const struct connection *c, char *buffer, enum http_status status,
		       const char *type, off_t size)
{
	char *end = put_start(c, buffer, status);

	end += sprintf(end, "Content-Type: %s\r\nContent-Length: %jd\r\n", type, (intmax_t)size);
	return (int)(end - buffer);
}

/* Ends the head of a reply about @file. */
static char *put_validators(char *out, const struct file *file)
{
	out = stpcpy(stpcpy(out, "ETag: "), file->tag);
	out = date_put(stpcpy(out, "\r\nLast-Modified: "), file->modified);
	return stpcpy(out, "\r\n\r\n");
}

static int send_error(const struct connection *c, enum http_status status)
{
	char body[64], reply[MAX_HEAD + sizeof(body)];
	int body_size = sprintf(body, "%d %s\n", status, http_status_str(status));
	int size = format_head(c, reply, status, "text/plain", body_size);

	size += sprintf(reply + size, "%s\r\n%s",
			status == HTTP_STATUS_METHOD_NOT_ALLOWED ? "Allow: GET, HEAD\r\n" : "",
			c->head_only ? "" : body);
	return send_all(c, reply, size);
}

/*
 * Relative links in a directory's index need the final slash. The leading "/." keeps a path such as
 * "//name" from naming another host.
 */
static int send_redirect(const struct connection *c, const char *path, int path_size)
{
	const char *query = path + path_size;
	int query_size = (int)strcspn(query, "#");
	char reply[MAX_HEAD + path_size + query_size];
	int size = format_head(c, reply, HTTP_STATUS_MOVED_PERMANENTLY, "text/plain", 0);

	size += sprintf(reply + size, "Location: /.%.*s/%.*s\r\n\r\n", path_size, path, query_size,
			query);
	return send_all(c, reply, size);
}

static int send_not_modified(const struct connection *c, const struct file *file)
{
	char reply[MAX_HEAD];
	const char *end = put_validators(put_start(c, reply, HTTP_STATUS_NOT_MODIFIED), file);

	return send_all(c, reply, end - reply);
}

/*
 * Each part has its own deadline, so that only a client that stops times out, and not a slow
 * client.
 */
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
	int64_t deadline;
	ssize_t count;

	size = put_validators(reply + size, file) - reply;
	if (c->head_only)
		return send_all(c, reply, size);
	if (file->size > SMALL_FILE)
		return send_all(c, reply, size) ?: send_large_body(c, file);
	deadline = next_deadline(c);
	count = kloom_pread(file->fd, reply + size, file->size, 0, deadline);
	if (count == -ETIME)
		return send_error(c, HTTP_STATUS_SERVICE_UNAVAILABLE);
	if (count != file->size)
		return send_error(c, HTTP_STATUS_INTERNAL_SERVER_ERROR);
	return kloom_write_all(c->fd, reply, size + file->size, NULL, deadline);
}

/* @path is a part of the URL, whose query follows it. */
static int send_path(const struct connection *c, const char *path, int path_size)
{
	char name[path_size + 1];
	enum http_status status;
	struct file file;
	int error;

	memcpy(name, path, path_size);
	name[path_size] = '\0';
	status = file_open(&file, c->site->root, name, c->site->timeout);
	if (status == HTTP_STATUS_MOVED_PERMANENTLY)
		return send_redirect(c, path, path_size);
	if (status != HTTP_STATUS_OK)
		return send_error(c, status);
	status = request_status_for(&c->request, &file);
	if (status == HTTP_STATUS_OK)
		error = send_file(c, &file);
	else if (status == HTTP_STATUS_NOT_MODIFIED)
		error = send_not_modified(c, &file);
	else
		error = send_error(c, status);
	close(file.fd);
	return error;
}

static int reply(const struct connection *c)
{
	const char *url = c->request.url.bytes;
	struct http_parser_url parts;

	if (c->request.refusal)
		return send_error(c, c->request.refusal);
	http_parser_url_init(&parts);
	if (*url == '*' || http_parser_parse_url(url, c->request.url.size, false, &parts) ||
	    parts.field_set & 1 << UF_USERINFO)
		return send_error(c, HTTP_STATUS_BAD_REQUEST);
	if (*url != '/' && strncasecmp(url, "http:", 5))
		return send_error(c, HTTP_STATUS_MISDIRECTED_REQUEST);
	return send_path(c, url + parts.field_data[UF_PATH].off, parts.field_data[UF_PATH].len);
}

static int on_start(http_parser *parser)
{
	((struct connection *)parser->data)->in_request = true;
	return 0;
}

static int on_url(http_parser *parser, const char *part, size_t size)
{
	struct connection *c = parser->data;

	c->head_only = parser->method == HTTP_HEAD;
	request_add_url(&c->request, part, size);
	return 0;
}

static int on_name(http_parser *parser, const char *part, size_t size)
{
	return !request_add_name(&((struct connection *)parser->data)->request, part, size);
}

static int on_value(http_parser *parser, const char *part, size_t size)
{
	request_add_value(&((struct connection *)parser->data)->request, part, size);
	return 0;
}

static int on_head(http_parser *parser)
{
	static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
	struct connection *c = parser->data;

	request_end_head(&c->request, parser);
	if (c->request.ends_connection) {
		c->keep_alive = false;
		send_error(c, c->request.refusal);
	} else if (c->request.awaits_answer && send_all(c, go_on, strlen(go_on))) {
		c->keep_alive = false;
	}
	/* An error must be -1 here, since the parser takes 1 to mean that no content follows. */
	return c->keep_alive ? 0 : -1;
}

static int on_request(http_parser *parser)
{
	struct connection *c = parser->data;

	/* After a request to upgrade, the parser takes what follows for another protocol. */
	c->keep_alive = http_should_keep_alive(parser) && !parser->upgrade && !kloom_closing();
	if (reply(c))
		c->keep_alive = false;
	request_reset(&c->request);
	c->head_only = false;
	c->in_request = false;
	c->ready_since = kloom_now();
	return !c->keep_alive;
}

/* A server that is stopping hangs up only on a client that is idle. */
static ssize_t receive(const struct connection *c, char *buffer, size_t size)
{
	int64_t deadline = c->ready_since + c->site->timeout;

	if (!c->in_request) {
		ssize_t result =
			kloom_read(c->fd, buffer, size, MIN(c->ready_since + QUIET, deadline));

		if (result != -ETIME)
			return result;
		result = await_input(c->fd, deadline);
		if (result)
			return result;
	}
	return kloom_read(c->fd, buffer, size, deadline);
}

void connection_serve(const struct site *site, int fd)
{
	static const http_parser_settings callbacks = {
		.on_message_begin = on_start,
		.on_url = on_url,
		.on_header_field = on_name,
		.on_header_value = on_value,
		.on_headers_complete = on_head,
		.on_message_complete = on_request,
	};
	char input[2048];
	struct connection c = { .site = site, .fd = fd, .keep_alive = true };

	http_parser_init(&c.parser, HTTP_REQUEST);
	c.parser.data = &c;
	c.ready_since = kloom_now();
	while (c.keep_alive) {
		ssize_t size = receive(&c, input, sizeof(input));

		if (size <= 0)
			break;
		http_parser_execute(&c.parser, &callbacks, input, size);
		if (c.keep_alive && c.parser.http_errno) {
			c.keep_alive = false;
			send_error(&c, HTTP_STATUS_BAD_REQUEST);
		}
	}
	if (!c.keep_alive)
		linger(fd);
	request_free(&c.request);
	kloom_close(fd);
}
