// SPDX-License-Identifier: GPL-2.0-only
/* Starts the workers' process, reads its board from outside, and kills it. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "board.h"
#include "measure.h"

/*
 * The time that a child has to end after a kill. Its start has no limit, because the clock leaps
 * while the child waits for the host's files.
 */
#define TIME_OUT (3 * SECOND)

/* No kernel thread's id is above this, and every task's id is. */
#define LAST_THREAD_ID (1 << 22)

static _Noreturn void become_workers(const struct load *load, bool as_tasks, int board, int ready)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (dup2(board, BOARD_FD) < 0 || dup2(ready, READY_FD) < 0)
		err(1, "dup2");
	if (!as_tasks)
		execl("./pthreads", "pthreads", NULL);
	else if (load->spawned)
		execl("./spawned", "spawned", NULL);
	else
		execl("./kloom", "kloom", "run", "--", "./pthreads", NULL);
	err(1, "cannot start the workers");
}

static void set_real_time(bool on)
{
	struct sched_param priority = { .sched_priority = on };

	if (sched_setscheduler(0, on ? SCHED_FIFO | SCHED_RESET_ON_FORK : SCHED_OTHER, &priority))
		err(2, "sched_setscheduler");
}

static bool readable_within(int fd, long time)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, time / MS) > 0;
}

static int by_value(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

/* Waits that have not ended count too, or a worker that never wakes would never be late. */
static long p99_of(const struct group *group, const struct counters *counters, long first, long end)
{
	static long values[2 * MAX_SAMPLES];
	long count = 0;

	for (long i = first; i < counters->samples && count < MAX_SAMPLES; i++)
		values[count++] = counters->lateness[i % MAX_SAMPLES];
	for (int i = 0; i < group->count; i++) {
		for (long due = counters->due[i]; due && due < end; due += group->rest) {
			values[count++] = end - due;
			if (group->kind != TICKER)
				break;
		}
	}
	qsort(values, count, sizeof(*values), by_value);
	return count ? values[(count * 99 + 99) / 100 - 1] : 0;
}

static long cpu_time_of(pid_t process, pid_t thread)
{
	char path[64];
	FILE *file;
	long time;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/schedstat", process, thread);
	file = fopen(path, "re");
	if (!file || fscanf(file, "%ld", &time) != 1)
		err(2, "%s", path);
	fclose(file);
	return time;
}

/*
 * The CPU time of one unit, averaged over the whole run. Leaving out the warm-up would mean reading
 * a file for each thread as it ends, which would delay the workers.
 */
static double cost_of(const struct group *group, const struct counters *counters, pid_t process)
{
	double time = counters->children_cpu;

	/* With few units, the start of the threads would outweigh them. */
	if (counters->units < HANDFUL)
		return group->work + 5 * US;
	for (int i = 0; i < group->count; i++)
		time += counters->ids[i] ? cpu_time_of(process, counters->ids[i]) : 0;
	return time / counters->units;
}

static const char *observe(const struct board *board, pid_t process, int pidfd, bool as_tasks,
			   struct figures *figures)
{
	const struct load *load = &board->load;
	const struct counters *counters = board->counters;
	long units[MAX_GROUPS] = { 0 }, samples[MAX_GROUPS] = { 0 }, end;

	sleep_until(now() + WARM_UP);
	for (int i = 0; i < load->count; i++) {
		units[i] = counters[i].units;
		samples[i] = counters[i].samples;
	}
	sleep_until(now() + SPAN);
	end = now();
	for (int i = 0; i < load->count; i++)
		figures[i] = (struct figures){ .units = counters[i].units - units[i] };
	for (int i = 0; i < load->count; i++)
		figures[i].p99 = p99_of(&load->groups[i], &counters[i], samples[i], end);

	if (readable_within(pidfd, 0))
		return "the process ended early";
	if (as_tasks) {
		int id = counters[0].ids[0];

		return id && id <= LAST_THREAD_ID ? "the workers were threads" : NULL;
	}
	kill(process, SIGSTOP);
	for (int i = 0; i < load->count; i++)
		figures[i].cost = cost_of(&load->groups[i], &counters[i], process);
	return NULL;
}

const char *measure(const struct load *load, bool as_tasks, struct figures *figures)
{
	int memory = memfd_create("board", MFD_CLOEXEC), ready[2], pidfd;
	const char *failure;
	struct board *board;
	pid_t process;
	char byte;

	if (memory < 0 || ftruncate(memory, sizeof(*board)) || pipe2(ready, O_CLOEXEC))
		err(2, "cannot make the board");
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
	if (board == MAP_FAILED)
		err(2, "mmap");
	board->load = *load;

	/* The load must not delay its own measuring, or the two sides would get different spans. */
	set_real_time(true);
	fflush(stdout);
	process = fork();
	if (!process)
		become_workers(load, as_tasks, memory, ready[1]);
	if (process < 0 || (pidfd = syscall(SYS_pidfd_open, process, 0)) < 0)
		err(2, "cannot start a child");
	close(ready[1]);

	if (read(ready[0], &byte, 1) != 1)
		failure = "the process ended in starting";
	else
		failure = observe(board, process, pidfd, as_tasks, figures);

	kill(process, SIGKILL);
	/*
	 * waitpid() can spin in the kernel until a dying thread has run, so this process must not
	 * outrank that thread.
	 */
	set_real_time(false);
	if (readable_within(pidfd, TIME_OUT))
		waitpid(process, NULL, 0);
	else
		failure = "the process timed out in ending";
	close(pidfd);
	close(ready[0]);
	close(memory);
	munmap(board, sizeof(*board));
	return failure;
}
