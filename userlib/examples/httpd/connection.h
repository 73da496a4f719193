/* SPDX-License-Identifier: MIT */
#ifndef HTTPD_CONNECTION_H
#define HTTPD_CONNECTION_H

#include <stdint.h>

struct site {
	int root;
	/*
	 * For a whole request to arrive, and for each part of a reply to be read from disk and
	 * sent.
	 */
	int64_t timeout;
};

/*
 * Answers the requests on the socket @fd until the connection or the server ends, and then closes
 * it.
 */
void connection_serve(const struct site *site, int fd);

#endif
