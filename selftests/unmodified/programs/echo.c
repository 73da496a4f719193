// SPDX-License-Identifier: GPL-2.0-only
/*
 * echo_c PORT CONNECTIONS: a server with a thread for each connection, which ends after the last.
 *
 * A request has 64 bytes. The reply is its first half, and then the first half of the request before
 * it, which the thread has kept in a thread-local variable. The other echo servers do the same.
 */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "echo.h"

/* This is not static, so that the compiler must keep it in thread-local storage. */
__thread char previous[HALF];

static void *serve(void *connection)
{
	int fd = (int)(intptr_t)connection;
	char message[2 * HALF];

	while (read_message(fd, message)) {
		memcpy(message + HALF, previous, HALF);
		memcpy(previous, message, HALF);
		if (write(fd, message, sizeof(message)) != sizeof(message))
			err(1, "write");
	}
	close(fd);
	return NULL;
}

int main(int argc, char **argv)
{
	int listener, count;
	pthread_t *threads;

	if (argc != 3)
		errx(2, "usage: echo_c PORT CONNECTIONS");
	listener = listen_on(atoi(argv[1]));
	count = atoi(argv[2]);
	threads = calloc(count, sizeof(*threads));
	if (!threads)
		err(1, "calloc");
	for (int i = 0; i < count; i++) {
		intptr_t fd = accept_from(listener);

		errno = pthread_create(&threads[i], NULL, serve, (void *)fd);
		if (errno)
			err(1, "pthread_create");
	}
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return 0;
}
