/* SPDX-License-Identifier: MIT */
#ifndef HTTPD_DATE_H
#define HTTPD_DATE_H

#include <stdbool.h>
#include <time.h>

/* Writes a date such as "Sun, 06 Nov 1994 08:49:37 GMT", from 1970 on. Gives its end. */
char *date_put(char *out, time_t when);

/* The same for the present. */
char *date_put_now(char *out);

/* Takes that form, and the two obsolete ones of RFC 9110. */
bool date_parse(const char *text, time_t *when);

#endif
