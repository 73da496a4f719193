/* SPDX-License-Identifier: GPL-2.0-only */
/* The threads that the kernel has for this process, whichever pthreads they run. */
#ifndef SELFTESTS_POSIX_KERNEL_THREADS_H
#define SELFTESTS_POSIX_KERNEL_THREADS_H

#include <sys/stat.h>

#include "posix.h"

/* Every kernel thread's id is below this, and every task's is above. */
#define FIRST_TASK_ID (1 << 22)
#define FEW_THREADS 16

#define NEEDS(condition, reason)                    \
	do {                                        \
		if (!(condition))                   \
			SKIP(return, "%s", reason); \
	} while (0)

#define NEEDS_ROOT() NEEDS(!geteuid(), "needs root")
#define NEEDS_GUEST() NEEDS(in_guest(), "changes the machine, so it needs a guest")

/* /proc stays open, so that a case can still reach it after chroot(). */
static inline int proc_folder(void)
{
	static int folder = -1;

	if (folder < 0)
		folder = CHECK_SYS(open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	return folder;
}

struct text {
	char bytes[4096];
};

/* Gives false if the thread has ended. */
static inline bool read_thread_file(pid_t tid, const char *name, struct text *text)
{
	char path[64];
	ssize_t size;
	int fd;

	snprintf(path, sizeof(path), "self/task/%d/%s", tid, name);
	fd = openat(proc_folder(), path, O_RDONLY);
	if (fd < 0)
		return false;
	size = read(fd, text->bytes, sizeof(text->bytes) - 1);
	close(fd);
	text->bytes[size > 0 ? size : 0] = 0;
	return size > 0;
}

static inline int kernel_threads(void)
{
	struct stat status;

	/* The folder has a link for each thread, besides the two that any folder has. */
	CHECK_SYS(fstatat(proc_folder(), "self/task", &status, 0));
	return status.st_nlink - 2;
}

static inline bool every_thread(bool (*holds)(pid_t tid))
{
	DIR *threads = fdopendir(CHECK_SYS(openat(proc_folder(), "self/task", O_RDONLY)));
	struct dirent *entry;
	bool all = true;

	CHECK(threads);
	// cppcheck-suppress readdirCalled
	while (all && (entry = readdir(threads)))
		all = entry->d_name[0] == '.' || holds(atoi(entry->d_name));
	closedir(threads);
	return all;
}

/* Threads that wait until they are dismissed, and then give the result of the function last. */
struct idlers {
	int count;
	thread_fn last;
	atomic_int arrived;
	sem_t dismissed;
	pthread_t threads[];
};

static inline void *idle(void *arg)
{
	struct idlers *idlers = arg;

	idlers->arrived++;
	CHECK_SYS(TEMP_FAILURE_RETRY(sem_wait(&idlers->dismissed)));
	return idlers->last(NULL);
}

static inline pthread_t start_small(thread_fn fn, void *arg)
{
	pthread_attr_t attr;

	CHECK_OK(pthread_attr_init(&attr));
	CHECK_OK(pthread_attr_setstacksize(&attr, 128 << 10));
	return start_thread_with(&attr, fn, arg);
}

static inline struct idlers *start_idlers(int count, thread_fn last)
{
	struct idlers *idlers = calloc(1, sizeof(*idlers) + count * sizeof(pthread_t));

	CHECK(idlers);
	idlers->count = count;
	idlers->last = last;
	CHECK_SYS(sem_init(&idlers->dismissed, 0, 0));
	for (int i = 0; i < count; i++)
		idlers->threads[i] = start_small(idle, idlers);
	AWAIT(idlers->arrived == count);
	return idlers;
}

/* Gives the sum of the results. */
static inline intptr_t dismiss(struct idlers *idlers)
{
	intptr_t sum = 0;

	for (int i = 0; i < idlers->count; i++)
		CHECK_SYS(sem_post(&idlers->dismissed));
	for (int i = 0; i < idlers->count; i++)
		sum += join_thread(idlers->threads[i]);
	free(idlers);
	return sum;
}

/* Under `kloom run`, pthreads that wait must soon hold no thread. */
static inline void expect_few_threads(void)
{
	if (as_tasks())
		AWAIT(kernel_threads() <= FEW_THREADS);
}

#endif
