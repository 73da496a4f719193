// SPDX-License-Identifier: MIT
/* Events gather in a trace buffer of our own, and are read only once tracing has ended. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <tracefs/tracefs.h>
#include <unistd.h>

#include "command.h"
#include "output.h"
#include "process.h"
#include "timeline.h"

#define SECOND 1000000000
#define FIRST_PID_NAMESPACE 0xeffffffc /* its inode number, which Linux fixes */

struct trace {
	struct timeline timeline;

	/* The rest is for a process that was running already. Times are on the trace's clock. */
	unsigned int nr_executors; /* until their lanes have been opened */
	uint64_t running[MAX_LANES]; /* each executor's task at the start, or 0 */
	uint64_t start, end;
};

struct destination {
	char *path;
	FILE *file;
};

static struct tracefs_instance *instance;
static pid_t child;

static void remove_instance(void)
{
	tracefs_instance_destroy(instance);
	tracefs_instance_free(instance);
}

static void set(const char *file, const char *value)
{
	if (tracefs_instance_file_write(instance, file, value) < 0)
		fail("cannot set the trace's %s to %s", file, value);
}

static void create_instance(unsigned int buffer_mib)
{
	instance = tracefs_instance_create(format("kloom-%d", getpid()).text);
	if (!instance && geteuid())
		errx(STATUS_NOT_PERMITTED, "tracing takes the right to write to tracefs; try sudo");
	if (!instance)
		fail("cannot make a trace buffer in tracefs");
	atexit(remove_instance);
	if (!tracefs_dir_exists(instance, "events/kloom"))
		errx(STATUS_FAILED, "the module is not loaded; see 'kloom doctor'");

	set("trace_clock", "mono");
	/* The early events have the tasks' names, so a full buffer must drop the late ones. */
	set("options/overwrite", "0");
	set("buffer_size_kb", format("%u", buffer_mib << 10).text);
}

static void start_tracing(pid_t pid)
{
	set("events/kloom/filter", format("owner == %d", pid).text);
	set("events/kloom/enable", "1");
}

/*
 * The terminal sends its signals to the program too, so only other senders' signals are passed on.
 */
static void pass_on(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (child > 0 && info->si_code != SI_KERNEL)
		kill(child, number);
}

/* A signal that would end this command ends the tracing instead, so that the trace is kept. */
static const int ending_signals[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP, 0 };

static void pass_signals_on(void)
{
	const struct sigaction action = { .sa_sigaction = pass_on,
					  .sa_flags = SA_SIGINFO | SA_RESTART };

	for (const int *number = ending_signals; *number; number++)
		sigaction(*number, &action, NULL);
}

/* Gives a descriptor that is readable once such a signal has come. */
static int collect_signals(void)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	for (const int *number = ending_signals; *number; number++)
		sigaddset(&signals, *number);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0)
		fail("cannot wait for signals");
	return fd;
}

/*
 * The child waits until the trace's filter has its id. Gives the child's status as a shell would.
 */
static int run_program(char **program)
{
	int gate[2], status;
	char go = 0;

	if (pipe2(gate, O_CLOEXEC))
		fail("cannot start %s", *program);
	child = fork();
	if (child < 0)
		fail("cannot start %s", *program);
	if (!child) {
		close(gate[1]);
		if (read(gate[0], &go, 1) == 1 && execvp(*program, program))
			warn("cannot run %s", *program);
		_exit(STATUS_NO_PROGRAM);
	}

	start_tracing(child);
	if (write(gate[1], &go, 1) != 1 || waitpid(child, &status, 0) < 0)
		fail("cannot run %s", *program);
	child = 0;
	set("tracing_on", "0");
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * SECOND + time.tv_nsec;
}

/*
 * Events name a process by its id in the first namespace. Elsewhere that id is another process's.
 */
static void insist_on_first_namespace(void)
{
	struct stat namespace;

	if (!stat("/proc/self/ns/pid", &namespace) && namespace.st_ino != FIRST_PID_NAMESPACE)
		errx(STATUS_FAILED, "tracing does not work inside a PID namespace");
}

static void note_task(const struct process *process, const struct task *task, void *data)
{
	struct trace *trace = data;

	(void)process;
	timeline_name(&trace->timeline, task->kernel.id, task->record.name);
	if (task->kernel.state == KLOOM_STATE_RUNNING && task->kernel.executor < MAX_LANES)
		trace->running[task->kernel.executor] = task->kernel.id;
}

/*
 * The tasks are listed after tracing has been turned on, and the timeline starts after that. So
 * each task on the timeline was either listed or has an event for its spawn.
 */
static void follow_process(struct trace *trace, struct process *process, int64_t duration,
			   int signals)
{
	struct timespec limit = { duration / SECOND, duration % SECOND };
	struct pollfd ends[] = { { .fd = pidfd_open(process->pid, 0), .events = POLLIN },
				 { .fd = signals, .events = POLLIN } };

	if (ends[0].fd < 0)
		fail("cannot follow process %d", process->pid);
	start_tracing(process->pid);
	trace->nr_executors = process_stats(process, KLOOM_ALL_EXECUTORS).executors;
	process_each_task(process, note_task, trace);
	process_close(process);
	trace->start = now();
	if (!duration)
		warnx("tracing process %d; press Ctrl-C to stop", process->pid);
	if (ppoll(ends, 2, duration ? &limit : NULL, NULL) < 0)
		fail("cannot follow process %d", process->pid);
	trace->end = now();
	set("tracing_on", "0");
	close(ends[0].fd);
}

/* A task that keeps its executor causes no event, so its turn has to be opened here. */
static void open_lanes(struct trace *trace)
{
	for (unsigned int lane = 0; lane < trace->nr_executors && lane < MAX_LANES; lane++)
		timeline_add(&trace->timeline, EVENT_SWITCH, trace->start, lane,
			     trace->running[lane]);
	trace->nr_executors = 0;
}

static void add_event(struct trace *trace, enum event kind, uint64_t time, unsigned int lane,
		      uint64_t task)
{
	if (time >= trace->start) {
		open_lanes(trace);
		timeline_add(&trace->timeline, kind, time, lane, task);
	} else if (kind == EVENT_SWITCH && lane < MAX_LANES) {
		/* The last switch before the start may be newer than the listing. */
		trace->running[lane] = task;
	}
}

static uint64_t field(struct tep_event *event, struct tep_record *record, const char *name)
{
	unsigned long long value = 0;

	tep_get_field_val(NULL, event, name, record, &value, 0);
	return value;
}

static int take_event(struct tep_event *event, struct tep_record *record, int cpu, void *data)
{
	struct trace *trace = data;
	uint64_t task = field(event, record, "task");
	enum event kind = 0;
	int size;

	(void)cpu;
	while (kind < NR_EVENTS && strcmp(event->name + strlen("kloom_"), event_names[kind]))
		kind++;
	if (kind == EVENT_SPAWN || kind == EVENT_RENAME)
		timeline_name(&trace->timeline, task,
			      tep_get_field_raw(NULL, event, "name", record, &size, 0) ?: "");
	else if (kind < NR_EVENTS)
		add_event(trace, kind, record->ts, field(event, record, "executor"), task);
	return 0;
}

static void read_events(struct trace *trace, bool is_complete)
{
	struct tep_handle *formats =
		tracefs_local_events_system(NULL, (const char *[]){ "kloom", NULL });

	if (!formats ||
	    tracefs_iterate_raw_events(formats, instance, NULL, 0, take_event, trace) < 0)
		fail("cannot read the trace");
	tep_free(formats);
	open_lanes(trace);
	/*
	 * The turns that were open at the end lasted until then, unless their ends have been lost.
	 */
	if (trace->end && is_complete)
		timeline_add(&trace->timeline, EVENT_SWITCH, trace->end, 0, 0);
	timeline_finish(&trace->timeline);
}

static uint64_t count_lost_events(void)
{
	static const char label[] = "dropped events:";
	uint64_t lost = 0;

	for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		char *stats = tracefs_instance_file_read(
			instance, format("per_cpu/cpu%ld/stats", cpu).text, NULL);
		const char *line = stats ? strstr(stats, label) : NULL;

		if (line)
			lost += strtoull(line + strlen(label), NULL, 10);
		free(stats);
	}
	return lost;
}

/*
 * Files are opened before tracing, so that a bad path wastes no run. Their contents stay until
 * save().
 */
static struct destination open_destination(const char *name, const char *suffix)
{
	struct destination to = { .path = format_new("%s%s", name, suffix) };

	to.file = fopen(to.path, "ae");
	if (!to.file)
		fail("cannot write %s", to.path);
	return to;
}

static void save(struct destination *to, const struct timeline *timeline,
		 void (*write_as)(FILE *file, const struct timeline *timeline))
{
	if (timeline->nr_lanes) {
		if (ftruncate(fileno(to->file), 0) && errno != EINVAL)
			fail("cannot write %s", to->path);
		write_as(to->file, timeline);
	} else if (!ftell(to->file)) {
		unlink(to->path);
	}
	finish_file(to->file, to->path);
}

static void report(const struct options *options, const struct timeline *timeline,
		   const struct destination *json, const struct destination *svg, uint64_t lost)
{
	json_object *object;

	if (lost)
		warnx("the buffer filled up and %lu events are lost; raise --buffer", lost);
	if (!options->json) {
		warnx("%zu tasks over %s; wrote %s, for Perfetto, and %s", timeline->tasks.count,
		      duration(timeline->length).text, json->path, svg->path);
		return;
	}
	object = new_object();
	put_text(object, "timeline", make_printable(json->path));
	put_text(object, "picture", make_printable(svg->path));
	put_number(object, "task_count", timeline->tasks.count);
	put_number(object, "length_ns", timeline->length);
	put_number(object, "lost_events", lost);
	print_json(stdout, object);
}

int command_trace(const struct options *options)
{
	struct trace trace = { 0 };
	struct timeline *timeline = &trace.timeline;
	struct process process = { 0 };
	struct destination json, svg;
	int status = 0, signals = -1;
	struct text title;
	uint64_t lost;

	if (options->pid) {
		insist_on_first_namespace();
		process_open(&process, options->pid);
		signals = collect_signals();
	} else {
		pass_signals_on();
	}
	title = format("%s", options->pid ? process.name : basename(*options->program));
	timeline->title = make_printable(title.text);
	create_instance(options->buffer_mib);
	json = open_destination(options->output, ".json");
	svg = open_destination(options->output, ".svg");

	if (options->pid)
		follow_process(&trace, &process, options->duration, signals);
	else
		status = run_program(options->program);
	lost = count_lost_events();
	read_events(&trace, !lost);
	save(&json, timeline, write_perfetto);
	save(&svg, timeline, write_svg);

	if (timeline->nr_lanes) {
		report(options, timeline, &json, &svg, lost);
	} else if (status != STATUS_NO_PROGRAM) {
		warnx("%s ran no tasks; its children are not traced, nor is a PID namespace",
		      timeline->title);
		status = status ?: STATUS_FAILED;
	}
	timeline_free(timeline);
	free(json.path);
	free(svg.path);
	return status;
}
