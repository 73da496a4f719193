// SPDX-License-Identifier: MIT
/* The head of a request. The parser checks its syntax; RFC 9110 and RFC 9112 give its meaning. */
#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "date.h"
#include "request.h"

#define MAX_TEXT 8192

static void add(struct request *request, struct text *text, const char *part, size_t size,
		enum http_status too_long)
{
	size_t total = text->size + size;
	char *bytes;

	if (total > MAX_TEXT) {
		request->refusal = too_long;
		return;
	}
	bytes = realloc(text->bytes, total + 1);
	if (!bytes) {
		request->refusal = HTTP_STATUS_SERVICE_UNAVAILABLE;
		return;
	}
	text->bytes = bytes;
	memcpy(text->bytes + text->size, part, size);
	text->bytes[total] = '\0';
	text->size = total;
}

void request_add_url(struct request *request, const char *part, size_t size)
{
	add(request, &request->url, part, size, HTTP_STATUS_URI_TOO_LONG);
}

bool request_add_name(struct request *request, const char *part, size_t size)
{
	if (request->in_value)
		request->name_size = 0;
	request->in_value = false;
	if (request->name_size + size <= sizeof(request->name))
		memcpy(request->name + request->name_size, part, size);
	request->name_size += size;
	/* The parser lets spaces pass, and a proxy may have taken "Name :" for another field. */
	return !memchr(part, ' ', size);
}

static enum field field_named(const char *name, size_t size)
{
	static const char names[FIELDS][sizeof("If-Unmodified-Since")] = {
		[HOST] = "Host",
		[EXPECT] = "Expect",
		[TRANSFER_ENCODING] = "Transfer-Encoding",
		[IF_MATCH] = "If-Match",
		[IF_NONE_MATCH] = "If-None-Match",
		[IF_MODIFIED_SINCE] = "If-Modified-Since",
		[IF_UNMODIFIED_SINCE] = "If-Unmodified-Since",
	};

	for (enum field field = 0; size < sizeof(names[0]) && field < FIELDS; field++)
		if (!names[field][size] && !strncasecmp(name, names[field], size))
			return field;
	return FIELDS;
}

void request_add_value(struct request *request, const char *part, size_t size)
{
	const enum http_status too_long = HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE;
	bool starts = !request->in_value;

	request->in_value = true;
	if (starts)
		request->field = field_named(request->name, request->name_size);
	if (request->field == FIELDS || request->complete)
		return;
	if (starts && request->lines[request->field]++)
		add(request, &request->values[request->field], ",", 1, too_long);
	add(request, &request->values[request->field], part, size, too_long);
}

/* NULL if the field is absent. */
static const char *value_of(const struct request *request, enum field field)
{
	return request->lines[field] ? request->values[field].bytes : NULL;
}

/* The parser leaves the blanks at the end of a value. */
static void trim(struct text *text)
{
	while (text->size && isblank((unsigned char)text->bytes[text->size - 1]))
		text->bytes[--text->size] = '\0';
}

/* Gives the end of the name or address that starts @host, or NULL if that is malformed. */
static const char *skip_host(const char *host)
{
	const unsigned char *at = (const unsigned char *)host;

	if (*host == '[') {
		char address[INET6_ADDRSTRLEN] = "";
		size_t size = strcspn(++host, "]");

		if (!host[size] || size >= sizeof(address))
			return NULL;
		memcpy(address, host, size);
		if (inet_pton(AF_INET6, address, &(struct in6_addr){ 0 }) != 1)
			return NULL;
		return host + size + 1;
	}
	while (isalnum(*at) || (*at && strchr(".-_~!$&'()*+,;=", *at)) ||
	       (*at == '%' && isxdigit(at[1]) && isxdigit(at[2])))
		at++;
	return (const char *)at;
}

static bool is_host(const char *text)
{
	text = skip_host(text);
	if (text && *text == ':')
		while (isdigit((unsigned char)*++text))
			;
	return text && !*text;
}

/* Takes the next member off a list, and gives its size: 0 at the end. Commas may be quoted. */
static size_t next_member(const char **list, const char **member)
{
	const char *at = *list + strspn(*list, ", \t");
	bool quoted = false;

	for (*member = at; *at && (quoted || *at != ','); at++)
		quoted ^= *at == '"';
	*list = at;
	while (at > *member && isblank((unsigned char)at[-1]))
		at--;
	return at - *member;
}

static bool can_meet(const char *expectations)
{
	static const char known[] = "100-continue";
	const char *member;

	for (size_t size; expectations && (size = next_member(&expectations, &member));)
		if (size != strlen(known) || strncasecmp(member, known, size))
			return false;
	return true;
}

/* Finds the faults after which the connection must end. 0 if there is none. */
static enum http_status fault_of(const struct request *request, const http_parser *parser)
{
	const char *host = value_of(request, HOST);

	if (parser->http_major != 1)
		return HTTP_STATUS_HTTP_VERSION_NOT_SUPPORTED;
	/* HTTP/1.0 has no chunks, so a proxy may have seen the content end elsewhere. */
	if (!parser->http_minor && request->lines[TRANSFER_ENCODING])
		return HTTP_STATUS_BAD_REQUEST;
	if (request->lines[HOST] > 1 || (!request->lines[HOST] && parser->http_minor) ||
	    (host && !is_host(host)))
		return HTTP_STATUS_BAD_REQUEST;
	return 0;
}

void request_end_head(struct request *request, const http_parser *parser)
{
	/* Without a Content-Length the parser has ULLONG_MAX. */
	bool has_content = request->lines[TRANSFER_ENCODING] ||
			   (parser->content_length && parser->content_length != ULLONG_MAX);
	enum http_status fault;

	for (enum field field = 0; field < FIELDS; field++)
		trim(&request->values[field]);
	fault = fault_of(request, parser);
	if (fault)
		request->refusal = fault;
	else if (parser->method != HTTP_GET && parser->method != HTTP_HEAD)
		request->refusal = HTTP_STATUS_METHOD_NOT_ALLOWED;
	else if (!request->refusal && !can_meet(value_of(request, EXPECT)))
		request->refusal = HTTP_STATUS_EXPECTATION_FAILED;

	request->complete = true;
	request->awaits_answer = has_content && parser->http_minor && request->values[EXPECT].size;
	/*
	 * A client that is refused while it waits for "100 Continue" may or may not send its
	 * content, so the next request cannot be found.
	 */
	request->ends_connection = fault || (request->refusal && request->awaits_answer);
}

static bool lists_tag(const char *list, const char *tag, bool weak_will_do)
{
	const char *member;

	if (!strcmp(list, "*"))
		return true;
	for (size_t size; (size = next_member(&list, &member));) {
		size_t skip = weak_will_do && !strncmp(member, "W/", 2) ? 2 : 0;

		if (size - skip == strlen(tag) && !memcmp(member + skip, tag, size - skip))
			return true;
	}
	return false;
}

/* A field that is not one valid date is ignored. */
static bool has_date(const struct request *request, enum field field, time_t *date)
{
	return request->lines[field] == 1 && date_parse(request->values[field].bytes, date);
}

/* In the order of RFC 9110, section 13.2.2. A tag overrules a date. */
enum http_status request_status_for(const struct request *request, const struct file *file)
{
	const char *match = value_of(request, IF_MATCH);
	const char *none_match = value_of(request, IF_NONE_MATCH);
	time_t date;

	if (match ? !lists_tag(match, file->tag, false) :
		    has_date(request, IF_UNMODIFIED_SINCE, &date) && file->modified > date)
		return HTTP_STATUS_PRECONDITION_FAILED;
	if (none_match ? lists_tag(none_match, file->tag, true) :
			 has_date(request, IF_MODIFIED_SINCE, &date) && file->modified <= date)
		return HTTP_STATUS_NOT_MODIFIED;
	return HTTP_STATUS_OK;
}

void request_reset(struct request *request)
{
	request->refusal = 0;
	request->complete = false;
	request->url.size = request->name_size = 0;
	for (enum field field = 0; field < FIELDS; field++)
		request->lines[field] = request->values[field].size = 0;
}

void request_free(struct request *request)
{
	free(request->url.bytes);
	for (enum field field = 0; field < FIELDS; field++)
		free(request->values[field].bytes);
}
