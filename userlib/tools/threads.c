// SPDX-License-Identifier: MIT
/* With PTRACE_SEIZE the process sees no signal, and runs on if this program dies. */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "output.h"
#include "threads.h"

#define PATIENCE_SECONDS 2

struct thread {
	pid_t tid;
	bool awaited;
	int signal; /* that the thread was about to get; it is sent on when the thread resumes */
};

static int compare_tids(const void *a, const void *b)
{
	return ((const struct thread *)a)->tid - ((const struct thread *)b)->tid;
}

/* False if the thread exists, but may not be stopped. */
static bool seize(struct threads *threads, struct thread thread)
{
	bool is_refused;

	thread.awaited = !ptrace(PTRACE_SEIZE, thread.tid, NULL, NULL) &&
			 !ptrace(PTRACE_INTERRUPT, thread.tid, NULL, NULL);
	is_refused = !thread.awaited && errno != ESRCH;
	threads->all = grow(threads->all, threads->count, sizeof(thread));
	threads->all[threads->count++] = thread;
	return !is_refused;
}

/* Gives whether it seized any thread. Such a thread may have started another before it stopped. */
static bool seize_new_threads(struct threads *threads, pid_t pid)
{
	DIR *list = open_directory(format("/proc/%d/task", pid).text);
	size_t known = threads->count, refused = 0;
	const struct dirent *entry;

	while ((entry = readdir(list))) {
		struct thread thread = { .tid = atoi(entry->d_name) };

		if (!thread.tid ||
		    (known && bsearch(&thread, threads->all, known, sizeof(thread), compare_tids)))
			continue;
		refused += !seize(threads, thread);
	}
	closedir(list);
	if (refused)
		warnx("cannot stop %zu threads; is a debugger attached?", refused);
	if (threads->count)
		qsort(threads->all, threads->count, sizeof(*threads->all), compare_tids);
	return threads->count - known > refused;
}

/* A thread in uninterruptible sleep may never stop, and the others must not wait for ever. */
static void await_stops(struct threads *threads, const sigset_t *child_signal)
{
	struct timespec patience = { .tv_sec = PATIENCE_SECONDS };

	for (struct thread *thread = threads->all; thread < threads->all + threads->count;
	     thread++) {
		while (thread->awaited) {
			int status;
			pid_t found = waitpid(thread->tid, &status, __WALL | WNOHANG);

			if (found > 0 && WIFSTOPPED(status) && !(status >> 16))
				thread->signal = WSTOPSIG(status);
			if (!found && sigtimedwait(child_signal, NULL, &patience) > 0)
				continue;
			if (!found) {
				warnx("thread %d does not stop", thread->tid);
				patience.tv_sec = 0;
			}
			thread->awaited = false;
		}
	}
}

static sigset_t block_child_signal(void)
{
	sigset_t child_signal;

	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &child_signal, NULL);
	return child_signal;
}

struct threads threads_stop(pid_t pid)
{
	sigset_t child_signal = block_child_signal();
	struct threads threads = { 0 };

	while (seize_new_threads(&threads, pid))
		await_stops(&threads, &child_signal);
	return threads;
}

struct threads threads_stop_one(pid_t tid)
{
	sigset_t child_signal = block_child_signal();
	struct threads threads = { 0 };

	if (!seize(&threads, (struct thread){ .tid = tid }))
		warnx("cannot stop thread %d; is a debugger attached?", tid);
	await_stops(&threads, &child_signal);
	return threads;
}

void threads_resume(struct threads *threads)
{
	for (size_t i = 0; i < threads->count; i++)
		ptrace(PTRACE_DETACH, threads->all[i].tid, NULL,
		       (void *)(long)threads->all[i].signal);
	free(threads->all);
}
