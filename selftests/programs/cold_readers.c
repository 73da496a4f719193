// SPDX-License-Identifier: GPL-2.0-only
/* Pthreads that each read a block of a file, whose words are their own offsets. A byte says that all have begun. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>

#include "lib/check.h"

#define READERS 100
#define SPACING (4 * 4096)

static sem_t begun;
static int fd;

static void *read_block(void *index)
{
	uint64_t word;

	sem_post(&begun);
	CHECK_EQ(pread(fd, &word, sizeof(word), (intptr_t)index * SPACING), sizeof(word));
	CHECK_EQ(word, (intptr_t)index * SPACING);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[READERS];

	CHECK_EQ(argc, 2);
	fd = CHECK_SYS(open(argv[1], O_RDONLY));
	CHECK_OK(posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM));
	sem_init(&begun, 0, 0);
	for (intptr_t i = 0; i < READERS; i++) {
		CHECK_OK(pthread_create(&threads[i], NULL, read_block, (void *)i));
		sem_wait(&begun);
	}
	CHECK_EQ(write(STDOUT_FILENO, "", 1), 1);
	for (int i = 0; i < READERS; i++)
		CHECK_OK(pthread_join(threads[i], NULL));
	return 0;
}
