/* SPDX-License-Identifier: MIT */
#ifndef HTTPD_FILES_H
#define HTTPD_FILES_H

#include <http_parser.h>
#include <stdint.h>
#include <sys/types.h>

struct file {
	int fd;
	off_t size;
	const char *type;
	time_t modified; /* between 1970 and now */
	char tag[3 * 17 + 2]; /* the ETag: three hexadecimal numbers, in quotes */
};

/* To be called once, before the first file_open(). */
void files_init(void);

/*
 * Opens what a URL's path names below the directory @root, and overwrites @path. Only HTTP_STATUS_OK
 * leaves @file open. HTTP_STATUS_MOVED_PERMANENTLY means a directory, named without a final slash.
 * An open that needs the disk waits for its turn, for at most @timeout.
 */
enum http_status file_open(struct file *file, int root, char *path, int64_t timeout);

#endif
