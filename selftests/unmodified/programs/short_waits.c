// SPDX-License-Identifier: GPL-2.0-only
/*
 * short_waits: a pthread sleeps, times out on a condition, and is signalled on one. It fails if a
 * wait ends too soon or for the wrong reason. It prints whether it was a task, and the year.
 */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#define WAIT_MS 100

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool is_signalled;

/* Fails unless most of a wait has passed since the last call. libfaketime leaves times() alone. */
static void expect_time_passed(const char *wait)
{
	static clock_t last;
	struct tms unused;
	clock_t now = times(&unused);

	if (wait && (now - last) * 1000 / sysconf(_SC_CLK_TCK) < WAIT_MS * 3 / 4)
		errx(1, "%s ended too soon", wait);
	last = now;
}

static int await_signal(long ms)
{
	struct timespec deadline;
	int error = 0;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_nsec += ms * 1000000;
	deadline.tv_sec += deadline.tv_nsec / 1000000000;
	deadline.tv_nsec %= 1000000000;
	pthread_mutex_lock(&mutex);
	while (!is_signalled && !error)
		error = pthread_cond_timedwait(&changed, &mutex, &deadline);
	pthread_mutex_unlock(&mutex);
	return error;
}

static void *signal_later(void *unused)
{
	usleep(1000 * WAIT_MS);
	pthread_mutex_lock(&mutex);
	is_signalled = true;
	pthread_cond_signal(&changed);
	pthread_mutex_unlock(&mutex);
	return unused;
}

static void *wait_in_each_way(void *unused)
{
	pthread_t signaller;

	expect_time_passed(NULL);
	usleep(1000 * WAIT_MS);
	expect_time_passed("a sleep");
	if (await_signal(WAIT_MS) != ETIMEDOUT)
		errx(1, "a wait did not time out");
	expect_time_passed("a time-out");
	if (pthread_create(&signaller, NULL, signal_later, NULL) || await_signal(3600000) ||
	    pthread_join(signaller, NULL))
		errx(1, "a wait was not signalled");
	/* No thread of the kernel's has so high an id. */
	puts(gettid() >= 1 << 22 ? "task" : "thread");
	return unused;
}

int main(void)
{
	time_t now = time(NULL);
	pthread_t thread;

	if (pthread_create(&thread, NULL, wait_in_each_way, NULL) || pthread_join(thread, NULL))
		errx(1, "a thread failed");
	printf("%d\n", 1900 + gmtime_r(&now, &(struct tm){ 0 })->tm_year);
	return 0;
}
