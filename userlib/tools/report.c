// SPDX-License-Identifier: MIT
/*
 * The reporter is a process of its own, so that the program keeps its id and its parent, and still
 * gets a report if a signal ends it. The layer counts what it knows of; the rest is sampled.
 */
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "report.h"
#include "uapi/kloom.h"
#include "userlib/posix/settings.h"

#define LEAST_PAUSE_MS 20
#define PAUSE_PER_SAMPLE 50 /* times as long as it took, to leave the CPU to the program */

struct call {
	char name[32];
	unsigned int settled; /* pthreads that got a thread for it */
	unsigned int blocked; /* in this sample */
	unsigned int most_blocked;
};

static struct {
	struct tally *tally;
	unsigned int most_threads;
	struct call *calls;
	size_t nr_calls;
} report;

static struct call *call_named(const char *name)
{
	struct call *call;

	for (call = report.calls; call < report.calls + report.nr_calls; call++)
		if (!strcmp(call->name, name))
			return call;
	report.calls = grow(report.calls, report.nr_calls, sizeof(*call));
	call = &report.calls[report.nr_calls++];
	*call = (struct call){ 0 };
	snprintf(call->name, sizeof(call->name), "%s", name);
	return call;
}

static struct text first_line(pid_t process, const char *thread, const char *file)
{
	FILE *stream = fopen(format("/proc/%d/task/%s/%s", process, thread, file).text, "re");
	struct text line = { "" };

	if (stream && !fgets(line.text, sizeof(line.text), stream))
		line.text[0] = '\0';
	if (stream)
		fclose(stream);
	return line;
}

/* The runtime's threads have its name. One that sleeps outside the module does so for a task. */
static void sample_thread(pid_t process, const char *thread)
{
	unsigned long request = 0;
	char *name;
	int number;

	if (strcmp(first_line(process, thread, "comm").text, "kloom\n") ||
	    sscanf(first_line(process, thread, "syscall").text, "%d %*x %lx", &number, &request) <
		    1 ||
	    (number == SYS_ioctl && _IOC_TYPE(request) == KLOOM_IOC_TYPE))
		return;
	name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
	call_named(number < 0 ? "a page fault" :
		   name	      ?:
				format("system call %d", number).text)
		->blocked++;
	free(name);
}

static unsigned int sample_process(pid_t process)
{
	DIR *threads = opendir(format("/proc/%d/task", process).text);
	const struct dirent *entry;
	unsigned int count = 0;

	if (!threads)
		return 0;
	while ((entry = readdir(threads))) {
		if (entry->d_name[0] != '.') {
			sample_thread(process, entry->d_name);
			count++;
		}
	}
	closedir(threads);
	return count;
}

static void sample(void)
{
	unsigned int threads = sample_process(report.tally->program);

	for (int i = 0; i < KLOOM_TALLY_PROCESSES; i++)
		if (report.tally->counts.processes[i] &&
		    report.tally->counts.processes[i] != report.tally->program)
			threads += sample_process(report.tally->counts.processes[i]);
	report.most_threads = MAX(report.most_threads, threads);
	for (struct call *call = report.calls; call < report.calls + report.nr_calls; call++) {
		call->most_blocked = MAX(call->most_blocked, call->blocked);
		call->blocked = 0;
	}
}

static void sample_until_end(int pidfd)
{
	struct pollfd ended = { .fd = pidfd, .events = POLLIN };

	for (bool is_last = false; !is_last;) {
		clock_t start = clock();
		long pause;

		is_last = report.tally->stage != COUNTING || poll(&ended, 1, 0);
		sample();
		pause = (clock() - start) * PAUSE_PER_SAMPLE / (CLOCKS_PER_SEC / 1000);
		do {
			syscall(SYS_futex, &report.tally->stage, FUTEX_WAIT, COUNTING,
				&(struct timespec){ .tv_nsec = LEAST_PAUSE_MS * 1000000L });
			pause -= LEAST_PAUSE_MS;
		} while (pause > 0 && report.tally->stage == COUNTING && !poll(&ended, 1, 0));
	}
}

static void add_counted_calls(void)
{
}

static void print_text(const struct tally *tally)
{
	fprintf(stderr,
		"kloom run: %u pthreads, %u as tasks, at most %u tasks and %u threads at once\n",
		tally->counts.pthreads, tally->counts.as_tasks, tally->counts.most_tasks, report.most_threads);
	for (const struct call *call = report.calls; call < report.calls + report.nr_calls;
	     call++) {
		if (call->settled)
			fprintf(stderr, "kloom run: %s gave %u of them a thread for good\n",
				call->name, call->settled);
		if (call->most_blocked)
			fprintf(stderr, "kloom run: %s was seen to hold up to %u threads at once\n",
				call->name, call->most_blocked);
	}
}

static void print_as_json(const struct tally *tally)
{
	json_object *all = new_object(), *calls;

	put_number(all, "pthreads", tally->counts.pthreads);
	put_number(all, "as_tasks", tally->counts.as_tasks);
	put_number(all, "most_tasks", tally->counts.most_tasks);
	put_number(all, "most_threads", report.most_threads);
	calls = put_array(all, "calls");
	for (const struct call *call = report.calls; call < report.calls + report.nr_calls;
	     call++) {
		json_object *entry = append_object(calls);

		put_text(entry, "name", call->name);
		put_number(entry, "settled", call->settled);
		put_number(entry, "most_blocked", call->most_blocked);
	}
	print_json(stderr, all);
}

/* It holds none of the program's files open but the one that it prints on. */
static _Noreturn void be_reporter(int memory, bool json)
{
	int pidfd;

	setsid();
	close_range(STDIN_FILENO, STDOUT_FILENO, 0);
	close_range(STDERR_FILENO + 1, memory - 1, 0);
	close_range(memory + 1, UINT_MAX, 0);
	pidfd = pidfd_open(report.tally->program, 0);
	if (pidfd >= 0)
		sample_until_end(pidfd);
	add_counted_calls();
	(json ? print_as_json : print_text)(report.tally);
	report.tally->stage = REPORTED;
	syscall(SYS_futex, &report.tally->stage, FUTEX_WAKE, INT_MAX);
	_exit(0);
}

static int make_tally(void)
{
	int low = memfd_create("kloom-tally", MFD_ALLOW_SEALING);
	int memory = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	close(low);
	if (ftruncate(memory, sizeof(struct tally)) ||
	    fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) ||
	    (report.tally = mmap(NULL, sizeof(struct tally), PROT_READ | PROT_WRITE, MAP_SHARED,
				 memory, 0)) == MAP_FAILED)
		fail("cannot make room for --stats");
	report.tally->program = getpid();
	return memory;
}

/* It is a grandchild, so that the program does not find a child that it never had. */
struct text start_reporter(bool json)
{
	int memory = make_tally();
	pid_t child = fork();

	if (!child) {
		pid_t reporter = fork();

		if (!reporter)
			be_reporter(memory, json);
		report.tally->reporter = reporter;
		_exit(0);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
	if (report.tally->reporter <= 0)
		fail("cannot start a process for --stats");
	/* Under Yama, this lets it see which call a thread is in. */
	prctl(PR_SET_PTRACER, report.tally->reporter);
	return format("/proc/%d/fd/%d", report.tally->reporter, memory);
}
