// SPDX-License-Identifier: MIT
/*
 * The reporter is a process of its own, so that the program keeps its id and its parent, and still
 * gets a report if a signal ends it. The module counts pthreads, and the reporter samples threads.
 */
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "held_threads.h"
#include "report.h"
#include "userlib/posix/settings.h"

#define LEAST_PAUSE_MS 20
#define PAUSE_PER_SAMPLE 50 /* times a sample's CPU time, to leave the CPU to the program */

static struct {
	struct counters *counters;
	unsigned int most_threads;
	unsigned int most_blocked[NR_CAUSES];
} report;

static unsigned int count_threads(pid_t pid)
{
	DIR *threads = opendir(format("/proc/%d/task", pid).text);
	const struct dirent *entry;
	unsigned int count = 0;

	if (!threads)
		return 0;
	while ((entry = readdir(threads)))
		count += entry->d_name[0] != '.';
	closedir(threads);
	return count;
}

/*
 * Gives the number of the process's threads. Each sample attaches anew, since runtimes come and go.
 */
static unsigned int sample_process(pid_t pid, unsigned int blocked[NR_CAUSES])
{
	struct process process;

	if (!process_attach(&process, pid)) {
		count_blocked_threads(&process, blocked);
		process_close(&process);
	}
	return count_threads(pid);
}

/* A process is listed again each time that it starts a runtime. */
static bool is_new(const pid_t *processes, int index)
{
	for (int i = 0; i < index; i++)
		if (processes[i] == processes[index])
			return false;
	return processes[index] && processes[index] != report.counters->program;
}

static void sample(void)
{
	const pid_t *processes = report.counters->counts.processes;
	unsigned int blocked[NR_CAUSES] = { 0 };
	unsigned int threads = sample_process(report.counters->program, blocked);

	for (int i = 0; i < KLOOM_COUNTED_PROCESSES; i++)
		if (is_new(processes, i))
			threads += sample_process(processes[i], blocked);
	report.most_threads = MAX(report.most_threads, threads);
	for (unsigned int cause = 0; cause < NR_CAUSES; cause++)
		report.most_blocked[cause] = MAX(report.most_blocked[cause], blocked[cause]);
}

static void sample_until_end(int pidfd)
{
	struct pollfd ended = { .fd = pidfd, .events = POLLIN };

	for (bool is_last = false; !is_last;) {
		clock_t start = clock();
		long pause;

		is_last = report.counters->stage != COUNTING || poll(&ended, 1, 0);
		sample();
		pause = (clock() - start) * PAUSE_PER_SAMPLE / (CLOCKS_PER_SEC / 1000);
		do {
			syscall(SYS_futex, &report.counters->stage, FUTEX_WAIT, COUNTING,
				&(struct timespec){ .tv_nsec = LEAST_PAUSE_MS * 1000000L });
			pause -= LEAST_PAUSE_MS;
		} while (pause > 0 && report.counters->stage == COUNTING && !poll(&ended, 1, 0));
	}
}

static unsigned int promotions(const struct counters *counters, unsigned int cause)
{
	return cause < KLOOM_NR_CAUSES ? counters->counts.promotions[cause] : 0;
}

static void print_text(const struct counters *counters)
{
	fprintf(stderr,
		"kloom run: %u pthreads, %u as tasks, at most %u tasks and %u threads at once\n",
		counters->counts.pthreads, counters->counts.as_tasks, counters->counts.most_tasks,
		report.most_threads);
	for (unsigned int cause = 0; cause < NR_CAUSES; cause++) {
		unsigned int times = promotions(counters, cause);

		if (times)
			fprintf(stderr,
				"kloom run: %s gave a pthread a thread of its own %u time%s\n",
				cause_name(cause), times, times == 1 ? "" : "s");
		if (report.most_blocked[cause])
			fprintf(stderr, "kloom run: %s was seen to hold up to %u threads at once\n",
				cause_name(cause), report.most_blocked[cause]);
	}
}

static void print_as_json(const struct counters *counters)
{
	json_object *all = new_object(), *calls;

	put_number(all, "pthreads", counters->counts.pthreads);
	put_number(all, "as_tasks", counters->counts.as_tasks);
	put_number(all, "most_tasks", counters->counts.most_tasks);
	put_number(all, "most_threads", report.most_threads);
	calls = put_array(all, "calls");
	for (unsigned int cause = 0; cause < NR_CAUSES; cause++) {
		json_object *entry;

		if (!promotions(counters, cause) && !report.most_blocked[cause])
			continue;
		entry = append_object(calls);
		put_text(entry, "name", cause_name(cause));
		put_number(entry, "settled", promotions(counters, cause));
		put_number(entry, "most_blocked", report.most_blocked[cause]);
	}
	print_json(stderr, all);
}

/* The reporter keeps only stderr open, so that the readers of the program's pipes see their end. */
static _Noreturn void be_reporter(int memory, bool json)
{
	int pidfd;

	setsid();
	close_range(STDIN_FILENO, STDOUT_FILENO, 0);
	close_range(STDERR_FILENO + 1, memory - 1, 0);
	close_range(memory + 1, UINT_MAX, 0);
	pidfd = pidfd_open(report.counters->program, 0);
	if (pidfd >= 0)
		sample_until_end(pidfd);
	(json ? print_as_json : print_text)(report.counters);
	report.counters->stage = REPORTED;
	syscall(SYS_futex, &report.counters->stage, FUTEX_WAKE, INT_MAX);
	_exit(0);
}

static int make_counters(void)
{
	int low = memfd_create("kloom-counters", MFD_ALLOW_SEALING);
	int memory = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	close(low);
	if (ftruncate(memory, sizeof(struct counters)) ||
	    fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) ||
	    (report.counters = mmap(NULL, sizeof(struct counters), PROT_READ | PROT_WRITE,
				    MAP_SHARED, memory, 0)) == MAP_FAILED)
		fail("cannot make room for --stats");
	report.counters->program = getpid();
	return memory;
}

/* The reporter is a grandchild, so that the program does not find a child that it never made. */
struct text start_reporter(bool json)
{
	int memory = make_counters();
	pid_t child = fork();

	if (!child) {
		pid_t reporter = fork();

		if (!reporter)
			be_reporter(memory, json);
		report.counters->reporter = reporter;
		_exit(0);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
	if (report.counters->reporter <= 0)
		fail("cannot start a process for --stats");
	/* Under Yama, this lets the reporter see which call a thread is in. */
	prctl(PR_SET_PTRACER, report.counters->reporter);
	return format("/proc/%d/fd/%d", report.counters->reporter, memory);
}
