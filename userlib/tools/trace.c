// SPDX-License-Identifier: MIT
/* Events gather in a trace buffer of our own, and are read only once the program has ended. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tracefs/tracefs.h>
#include <unistd.h>

#include "command.h"
#include "output.h"
#include "timeline.h"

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
	/* The start has the tasks' names, so it is the end that is lost. */
	set("options/overwrite", "0");
	set("buffer_size_kb", format("%u", buffer_mib << 10).text);
}

/* The terminal sends its own signals to the program too. Whichever ends it, the trace is kept. */
static void pass_on(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (child > 0 && info->si_code != SI_KERNEL)
		kill(child, number);
}

static void outlive_signals(void)
{
	const struct sigaction action = { .sa_sigaction = pass_on,
					  .sa_flags = SA_SIGINFO | SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGQUIT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGHUP, &action, NULL);
}

/* The child holds still until the filter has its number. Gives its status as a shell would. */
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
		_exit(127);
	}

	set("events/kloom/filter", format("owner == %d", child).text);
	set("events/kloom/enable", "1");
	if (write(gate[1], &go, 1) != 1 || waitpid(child, &status, 0) < 0)
		fail("cannot run %s", *program);
	child = 0;
	set("tracing_on", "0");
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static uint64_t field(struct tep_event *event, struct tep_record *record, const char *name)
{
	unsigned long long value = 0;

	tep_get_field_val(NULL, event, name, record, &value, 0);
	return value;
}

static int take_event(struct tep_event *event, struct tep_record *record, int cpu, void *timeline)
{
	uint64_t task = field(event, record, "task");
	enum event kind = 0;
	int size;

	(void)cpu;
	while (kind < NR_EVENTS && strcmp(event->name + strlen("kloom_"), event_names[kind]))
		kind++;
	if (kind == EVENT_SPAWN || kind == EVENT_RENAME)
		timeline_name(timeline, task,
			      tep_get_field_raw(NULL, event, "name", record, &size, 0) ?: "");
	else if (kind < NR_EVENTS)
		timeline_add(timeline, kind, record->ts, field(event, record, "executor"), task);
	return 0;
}

static void read_events(struct timeline *timeline)
{
	struct tep_handle *formats =
		tracefs_local_events_system(NULL, (const char *[]){ "kloom", NULL });

	if (!formats ||
	    tracefs_iterate_raw_events(formats, instance, NULL, 0, take_event, timeline) < 0)
		fail("cannot read the trace");
	tep_free(formats);
	timeline_finish(timeline);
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

/* Before the run, so that a bad path does not waste it. The old contents stay until it is over. */
static struct destination open_destination(const char *name, const char *suffix)
{
	struct destination to;

	if (asprintf(&to.path, "%s%s", name, suffix) < 0)
		must(NULL);
	to.file = fopen(to.path, "ae");
	if (!to.file)
		fail("cannot write %s", to.path);
	return to;
}

static void save(struct destination *to, const struct timeline *timeline,
		 void (*write_as)(FILE *file, const struct timeline *timeline))
{
	if (timeline->nr_marks) {
		if (ftruncate(fileno(to->file), 0) && errno != EINVAL)
			fail("cannot write %s", to->path);
		write_as(to->file, timeline);
	} else if (!ftell(to->file)) {
		unlink(to->path);
	}
	finish_file(to->file, to->path);
}

static void report(const struct options *options, const struct timeline *timeline,
		   const struct destination *json, const struct destination *svg)
{
	uint64_t lost = count_lost_events();
	json_object *object;

	if (lost)
		warnx("the buffer filled up and %lu events are lost; raise --buffer", lost);
	if (!options->json) {
		warnx("%zu tasks over %s; wrote %s, for Perfetto, and %s", timeline->nr_tasks,
		      duration(timeline->length).text, json->path, svg->path);
		return;
	}
	object = new_object();
	put_text(object, "timeline", make_printable(json->path));
	put_text(object, "picture", make_printable(svg->path));
	put_number(object, "task_count", timeline->nr_tasks);
	put_number(object, "length_ns", timeline->length);
	put_number(object, "lost_events", lost);
	print_json(stdout, object);
}

int command_trace(const struct options *options)
{
	struct text title = format("%s", basename(*options->program));
	struct timeline timeline = { .title = make_printable(title.text) };
	struct destination json, svg;
	int status;

	outlive_signals();
	create_instance(options->buffer_mib);
	json = open_destination(options->output, ".json");
	svg = open_destination(options->output, ".svg");
	status = run_program(options->program);
	read_events(&timeline);
	save(&json, &timeline, write_perfetto);
	save(&svg, &timeline, write_svg);

	if (timeline.nr_marks) {
		report(options, &timeline, &json, &svg);
	} else if (status != 127) {
		warnx("%s ran no tasks; its children are not traced, nor is a PID namespace",
		      timeline.title);
		status = status ?: STATUS_FAILED;
	}
	timeline_free(&timeline);
	free(json.path);
	free(svg.path);
	return status;
}
