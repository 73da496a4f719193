/* SPDX-License-Identifier: MIT */
#ifndef HTTPD_FILES_H
#define HTTPD_FILES_H

#include <http_parser.h>
#include <sys/types.h>

struct file {
	int fd;
	off_t size;
	const char *type;
	time_t modified; /* between 1970 and now */
	char tag[3 * 17 + 2]; /* the ETag: three hexadecimal numbers, in quotes */
};

/*
 * Opens what a URL's path names below the directory @root, and overwrites @path. Only HTTP_STATUS_OK
 * leaves @file open. HTTP_STATUS_MOVED_PERMANENTLY means a directory, named without a final slash.
 */
enum http_status file_open(struct file *file, int root, char *path);

#endif
