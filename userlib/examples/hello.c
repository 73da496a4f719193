// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <kloom.h>

static void *greet(void *name)
{
	if (kloom_sleep(100 * KLOOM_MILLISECOND) == 0) /* other tasks run meanwhile */
		printf("hello, %s\n", (char *)name);
	return NULL;
}

static void *start(void *name)
{
	kloom_task_t task;

	if (kloom_spawn(&task, NULL, greet, name) == 0) {
		puts("waiting for a greeting");
		(void)kloom_join(task, NULL, KLOOM_NEVER);
	}
	return NULL;
}

int main(void)
{
	int error = kloom_run(NULL, start, "world", NULL);

	if (error)
		fprintf(stderr, "hello: %s\n", kloom_strerror(error));
	return error != 0;
}
