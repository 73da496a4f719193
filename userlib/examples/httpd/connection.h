/* SPDX-License-Identifier: MIT */
#ifndef HTTPD_CONNECTION_H
#define HTTPD_CONNECTION_H

#include <stdint.h>

struct site {
	int root;
	int64_t timeout; /* for a whole request to arrive, and for each part of a reply to be read and leave */
};

/* Answers the requests on the socket @fd until its end or the server's, then closes it. */
void connection_serve(const struct site *site, int fd);

#endif
