/* SPDX-License-Identifier: MIT */
#ifndef HTTPD_REQUEST_H
#define HTTPD_REQUEST_H

#include <stdbool.h>

#include "files.h"

/* The header fields that bear on a reply. */
enum field {
	HOST,
	EXPECT,
	TRANSFER_ENCODING,
	IF_MATCH,
	IF_NONE_MATCH,
	IF_MODIFIED_SINCE,
	IF_UNMODIFIED_SINCE,
	FIELDS
};

struct text {
	char *bytes; /* a string, once something has been added */
	unsigned int size;
};

/* Starts as zeros, and serves for all the requests of a connection. */
struct request {
	enum http_status refusal; /* the status to refuse the request with, or 0 */
	bool ends_connection; /* close after that refusal, since what follows cannot be trusted */
	bool awaits_answer; /* the client may hold its content back until it gets "100 Continue" */
	bool complete; /* the head is over, so any further fields are trailers */
	struct text url;
	unsigned int lines[FIELDS];
	struct text values[FIELDS]; /* commas join the lines */

	/* The line that is arriving */
	char name[sizeof("If-Unmodified-Since")];
	size_t name_size; /* may be more than fits */
	bool in_value;
	enum field field; /* FIELDS if it is of no interest */
};

/*
 * The parser hands each of these over in any number of parts. request_add_name() gives false for a
 * malformed name.
 */
void request_add_url(struct request *request, const char *part, size_t size);
bool request_add_name(struct request *request, const char *part, size_t size);
void request_add_value(struct request *request, const char *part, size_t size);

/* Judges the head, and sets the first four members. */
void request_end_head(struct request *request, const http_parser *parser);

/* The status that the request's conditions call for, given @file: 200, 304 or 412. */
enum http_status request_status_for(const struct request *request, const struct file *file);

void request_reset(struct request *request);
void request_free(struct request *request);

#endif
