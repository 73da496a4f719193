// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "append.h"
#include "describe.h"
#include "waits.h"

#define MAX_FDS_SHOWN 8
#define MAX_PATH_SHOWN 256

const char *state_name(unsigned int state)
{
	static const char *const names[] = {
		[KLOOM_STATE_RUNNING] = "running",     [KLOOM_STATE_QUEUED] = "queued",
		[KLOOM_STATE_WAITING] = "waiting",     [KLOOM_STATE_BLOCKED] = "blocked",
		[KLOOM_STATE_PREEMPTED] = "preempted",
	};

	return state < sizeof(names) / sizeof(*names) ? names[state] : "unknown";
}

/* The call is not known if the thread has woken since the task was listed, or has been stopped. */
static const char *name_of_block(const struct task *task, const struct wait *wait)
{
	if (!task->is_in_call)
		return "the kernel";
	return task->call.cause == CAUSE_NO_CALL ? "a page fault" : wait->kind;
}

const char *blocked_in(const struct process *process, const struct task *task)
{
	struct wait wait = wait_of(process, task);

	return name_of_block(task, &wait);
}

struct text task_label(const struct task *task)
{
	struct text id = task->kernel.id ? format("%#llx", task->kernel.id) :
					   format("thread %d", task->kernel.tid);

	return *task->record.name ? format("%s \"%s\"", id.text, task->record.name) : id;
}

static struct text party_label(const struct process *process, struct party party)
{
	struct task task;

	if (party.thread)
		return format("%s %d", party.thread < KLOOM_FIRST_PTHREAD_ID ? "thread" : "pthread",
			      party.thread);
	if (!(party.task & KLOOM_SLOT_MASK))
		return format("a plain thread");
	if (!process_find_task(process, party.task, &task))
		return format("%#" PRIx64 ", which has ended", party.task);
	return task_label(&task);
}

static struct text file_name(const struct process *process, const struct wait *wait)
{
	struct text name = { "" };
	size_t page = getpagesize(), first = MIN(page - wait->path % page, MAX_PATH_SHOWN);

	/* A path may end just before a page that is not mapped, so each page is read by itself. */
	if (wait->path) {
		process_read(process, wait->path, name.text, first);
		process_read(process, wait->path + first, name.text + first,
			     MAX_PATH_SHOWN - first);
	} else if (readlink(format("/proc/%d/fd/%d", process->pid, wait->fd).text, name.text,
			    MAX_PATH_SHOWN) < 0) {
		return format("closed");
	}
	make_printable(name.text);
	return name;
}

static char *append_files(char *out, const struct process *process, const struct wait *wait)
{
	unsigned int count = MIN(wait->nr_fds, MAX_FDS_SHOWN);
	struct pollfd fds[MAX_FDS_SHOWN];

	if (wait->path)
		return append(append(out, " "), file_name(process, wait).text);
	if (wait->fd >= 0)
		return append(out,
			      format(" fd %d (%s)", wait->fd, file_name(process, wait).text).text);
	if (!count || !process_read(process, wait->fds, fds, count * sizeof(*fds)))
		return out;
	out = append(out, " fds");
	for (unsigned int i = 0; i < count; i++)
		out = append(out, format(" %d", fds[i].fd).text);
	if (count < wait->nr_fds)
		out = append(out, format(" and %u more", wait->nr_fds - count).text);
	return out;
}

static char *append_awaited(char *out, const struct process *process, const struct wait *wait)
{
	if (wait->awaits == AWAITS_OWNER)
		out = append(out, wait->nr_awaited ? ", held by" : ", held by nobody");
	if (wait->awaits == AWAITS_READERS)
		out = append(out,
			     wait->nr_awaited ? ", held for reading by" : ", held for reading");
	for (unsigned int i = 0; i < wait->nr_awaited; i++)
		out = append(append(out, i ? ", " : " "),
			     party_label(process, wait->awaited[i]).text);
	if (wait->nr_awaited && wait->nr_readers > wait->nr_awaited) {
		out = append_decimal(append(out, " and "), wait->nr_readers - wait->nr_awaited);
		out = append(out, " more");
	}
	return out;
}

char *append_wait(char *out, const struct process *process, const struct task *task)
{
	const struct kloom_ioc_task *kernel = &task->kernel;
	bool is_blocked = kernel->state == KLOOM_STATE_BLOCKED;
	struct wait wait = wait_of(process, task);

	out = append(out, is_blocked ? name_of_block(task, &wait) : wait.kind);
	if (wait.before_object)
		out = append_hex(append(out, wait.before_object), wait.object);
	out = append_files(append_awaited(out, process, &wait), process, &wait);
	if (is_blocked && kernel->id && kernel->tid)
		return append_decimal(append(out, ", on thread "), kernel->tid);
	if (kernel->state == KLOOM_STATE_WAITING && kernel->time_left != KLOOM_DEADLINE_NEVER)
		return append(append_duration(append(out, ", "), kernel->time_left), " left");
	return out;
}

struct text wait_text(const struct process *process, const struct task *task)
{
	struct text result = { "" };

	append_wait(result.text, process, task);
	return result;
}

static void put_party(json_object *object, const struct process *process, struct party party)
{
	struct task task;

	if (party.thread) {
		put_number(object, "thread", party.thread);
		return;
	}
	put_hex(object, "task", party.task);
	if (process_find_task(process, party.task, &task))
		put_text(object, "task_name", task.record.name);
}

static void put_wait(json_object *parent, const struct process *process, const struct task *task)
{
	struct wait wait = wait_of(process, task);
	json_object *object, *readers;

	if (!*wait.kind)
		return;
	object = put_object(parent, "wait");
	put_text(object, "kind", wait.kind);
	if (wait.object)
		put_hex(object, "object", wait.object);
	readers = wait.awaits == AWAITS_READERS ? put_array(object, "readers") : NULL;
	for (unsigned int i = 0; i < wait.nr_awaited; i++)
		put_party(readers ? append_object(readers) : object, process, wait.awaited[i]);
	if (wait.nr_readers)
		put_number(object, "reader_count", wait.nr_readers);
	if (wait.nr_fds)
		put_number(object, "fd_count", wait.nr_fds);
	if (wait.fd >= 0)
		put_number(object, "fd", wait.fd);
	if (wait.fd >= 0 || wait.path)
		put_text(object, "file", file_name(process, &wait).text);
	if (task->kernel.time_left != KLOOM_DEADLINE_NEVER)
		put_number(object, "left_ns", task->kernel.time_left);
}

/* What only a task has. A thread in a deadlock is shown without it. */
static void put_class_and_counters(json_object *object, const struct task *task)
{
	const struct kloom_ioc_task *kernel = &task->kernel;

	put_text(object, "class", task->class.name);
	put_number(object, "weight", task->class.weight);
	put_number(object, "state_ns", kernel->state_time);
	put_number(object, "cpu_ns", kernel->cpu_time);
	put_number(object, "queued_ns", kernel->queued_time);
	put_number(object, "switches", kernel->switches);
	put_number(object, "steals", kernel->steals);
	put_number(object, "handoffs", kernel->handoffs);
	put_number(object, "preemptions", kernel->preemptions);
	put_number(object, "executor", kernel->executor);
}

void put_task(json_object *object, const struct process *process, const struct task *task)
{
	const struct kloom_ioc_task *kernel = &task->kernel;

	if (kernel->id)
		put_hex(object, "id", kernel->id);
	put_text(object, "name", task->record.name);
	put_text(object, "state", state_name(kernel->state));
	if (kernel->id)
		put_class_and_counters(object, task);
	if (kernel->tid)
		put_number(object, "tid", kernel->tid);
	if (task->pthread_id)
		put_number(object, "pthread_id", task->pthread_id);
	put_wait(object, process, task);
}
