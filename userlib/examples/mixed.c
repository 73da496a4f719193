// SPDX-License-Identifier: MIT
/* Tasks that tick, spin and block, on two executors: something to look at with `kloom trace`. */
#include <err.h>
#include <unistd.h>

#include <kloom.h>

static int64_t end;

static void compute(int64_t duration)
{
	for (int64_t until = kloom_now() + duration; kloom_now() < until;)
		for (volatile int i = 0; i < 1000; i++)
			;
}

static void *tick(void *unused)
{
	while (kloom_now() < end && kloom_sleep(3 * KLOOM_MILLISECOND) == 0)
		compute(200 * KLOOM_MICROSECOND);
	return unused;
}

static void *spin(void *unused)
{
	compute(end - kloom_now());
	return unused;
}

static void *block(void *unused)
{
	while (kloom_now() < end) {
		compute(500 * KLOOM_MICROSECOND);
		usleep(8000);
	}
	return unused;
}

static void start(const char *name, kloom_fn fn)
{
	int error = kloom_spawn(NULL, &(struct kloom_attr){ .name = name }, fn, NULL);

	if (error)
		errx(1, "%s", kloom_strerror(error));
}

static void *start_all(void *unused)
{
	end = kloom_now() + 60 * KLOOM_MILLISECOND;
	start("ticker", tick);
	start("blocker", block);
	start("spinner 1", spin);
	start("spinner 2", spin);
	start("spinner 3", spin);
	return unused;
}

int main(void)
{
	int error = kloom_run(&(struct kloom_config){ .executors = 2 }, start_all, NULL, NULL);

	if (error)
		errx(1, "%s", kloom_strerror(error));
	return 0;
}
