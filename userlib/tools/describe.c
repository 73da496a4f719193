// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "append.h"
#include "describe.h"
#include "userlib/base/layout.h"

const char *state_name(unsigned int state)
{
	static const char *const names[] = {
		[KLOOM_STATE_RUNNING] = "running",     [KLOOM_STATE_QUEUED] = "queued",
		[KLOOM_STATE_WAITING] = "waiting",     [KLOOM_STATE_BLOCKED] = "blocked",
		[KLOOM_STATE_PREEMPTED] = "preempted",
	};

	return state < sizeof(names) / sizeof(*names) ? names[state] : "unknown";
}

/* One of KLOOM__ON_*, or 0. */
static unsigned int object_kind(const struct task *task)
{
	return task->kernel.state == KLOOM_STATE_WAITING ? task->record.waits_on & KLOOM__ON_MASK :
							   0;
}

static uint64_t object_address(const struct task *task)
{
	return task->record.waits_on & ~(uint64_t)KLOOM__ON_MASK;
}

static bool waits_on_futex(const struct task *task)
{
	return task->is_in_call && call_takes_futex(&task->call);
}

const char *wait_kind(const struct task *task)
{
	static const char *const objects[] = {
		[KLOOM__ON_TASK] = "join",   [KLOOM__ON_SEND] = "send",
		[KLOOM__ON_RECV] = "recv",   [KLOOM__ON_MUTEX] = "mutex",
		[KLOOM__ON_COND] = "cond",   [KLOOM__ON_SELECT] = "select",
		[KLOOM__ON_GROUP] = "group",
	};
	static const char *const waits[] = {
		[KLOOM_FOR_NOTHING] = "sleep",	  [KLOOM_FOR_WAKE] = "wake",
		[KLOOM_FOR_POLL] = "poll",	  [KLOOM_FOR_RECEIVE] = "read",
		[KLOOM_FOR_SEND] = "write",	  [KLOOM_FOR_FILE_READ] = "read",
		[KLOOM_FOR_FILE_WRITE] = "write", [KLOOM_FOR_SYNC] = "sync",
	};

	if (task->is_in_call)
		return cause_name(task->call.cause);
	if (task->kernel.state != KLOOM_STATE_WAITING)
		return "";
	if (object_kind(task))
		return objects[object_kind(task)];
	return task->kernel.waits_for <= KLOOM_FOR_SYNC ? waits[task->kernel.waits_for] : "unknown";
}

const char *blocked_in(const struct task *task)
{
	return task->is_in_call ? wait_kind(task) : "the kernel";
}

uint64_t awaited_task(const struct process *process, const struct task *task)
{
	uint64_t address = object_address(task), id;

	if (object_kind(task) == KLOOM__ON_TASK)
		address += offsetof(struct kloom__record, id);
	else if (object_kind(task) != KLOOM__ON_MUTEX)
		return 0;
	return process_read(process, address, &id, sizeof(id)) ? id & ~KLOOM__MUTEX_CONTENDED : 0;
}

struct text task_label(uint64_t id, const char *name)
{
	return *name ? format("%#" PRIx64 " \"%s\"", id, name) : format("%#" PRIx64, id);
}

static struct text label_by_id(const struct process *process, uint64_t id)
{
	struct task task;

	if (!(id & KLOOM_SLOT_MASK))
		return format("a plain thread");
	if (!process_find_task(process, id, &task))
		return format("%#" PRIx64 ", which has ended", id);
	return task_label(id, task.record.name);
}

static struct text file_name(const struct process *process, int fd)
{
	struct text name = { "" };

	if (readlink(format("/proc/%d/fd/%d", process->pid, fd).text, name.text, 128) < 0)
		return format("closed");
	make_printable(name.text);
	return name;
}

static struct text descriptors_text(const struct process *process, const struct task *task)
{
	struct pollfd fds[8];
	unsigned int count = task->kernel.nr_fds < 8 ? task->kernel.nr_fds : 8;
	struct text text = { " fds" };

	if (task->kernel.fd >= 0)
		return format(" fd %d (%s)", task->kernel.fd,
			      file_name(process, task->kernel.fd).text);
	if (!process_read(process, task->kernel.fds, fds, count * sizeof(*fds)))
		return (struct text){ "" };
	for (unsigned int i = 0; i < count; i++)
		text = format("%s %d", text.text, fds[i].fd);
	if (count < task->kernel.nr_fds)
		text = format("%s and %u more", text.text, task->kernel.nr_fds - count);
	return text;
}

static char *append_object_of(char *out, const struct process *process, const struct task *task)
{
	uint64_t address = object_address(task), other;

	if (waits_on_futex(task))
		return append_hex(append(out, " "), task->call.arguments[0]);
	switch (object_kind(task)) {
	case KLOOM__ON_TASK:
		other = awaited_task(process, task);
		return append(append(out, " "), label_by_id(process, other).text);
	case KLOOM__ON_MUTEX:
		other = awaited_task(process, task);
		out = append(append_hex(append(out, " "), address), ", held by ");
		return append(out, other ? label_by_id(process, other).text : "nobody");
	case KLOOM__ON_SEND:
	case KLOOM__ON_RECV:
		return append_hex(append(out, " on channel "), address);
	case KLOOM__ON_COND:
	case KLOOM__ON_GROUP:
		return append_hex(append(out, " "), address);
	}
	return task->kernel.nr_fds ? append(out, descriptors_text(process, task).text) : out;
}

char *append_wait(char *out, const struct process *process, const struct task *task)
{
	const struct kloom_ioc_task *kernel = &task->kernel;

	if (kernel->state == KLOOM_STATE_BLOCKED && kernel->tid) {
		out = append_object_of(append(out, blocked_in(task)), process, task);
		return append_decimal(append(out, ", on thread "), kernel->tid);
	}
	if (kernel->state != KLOOM_STATE_WAITING)
		return out;
	out = append_object_of(append(out, wait_kind(task)), process, task);
	if (kernel->time_left == KLOOM_DEADLINE_NEVER)
		return out;
	return append(append_duration(append(out, ", "), kernel->time_left), " left");
}

struct text wait_text(const struct process *process, const struct task *task)
{
	struct text result = { "" };

	append_wait(result.text, process, task);
	return result;
}

static void put_wait(json_object *wait, const struct process *process, const struct task *task)
{
	uint64_t other_id = awaited_task(process, task);
	struct task other;

	put_text(wait, "kind", wait_kind(task));
	if (object_kind(task))
		put_hex(wait, "object", object_address(task));
	if (waits_on_futex(task))
		put_hex(wait, "object", task->call.arguments[0]);
	if (other_id)
		put_hex(wait, "task", other_id);
	if (other_id && process_find_task(process, other_id, &other))
		put_text(wait, "task_name", other.record.name);
	if (task->kernel.nr_fds)
		put_number(wait, "fd_count", task->kernel.nr_fds);
	if (task->kernel.fd >= 0) {
		put_number(wait, "fd", task->kernel.fd);
		put_text(wait, "file", file_name(process, task->kernel.fd).text);
	}
	if (task->kernel.time_left != KLOOM_DEADLINE_NEVER)
		put_number(wait, "left_ns", task->kernel.time_left);
}

void put_task(json_object *object, const struct process *process, const struct task *task)
{
	const struct kloom_ioc_task *kernel = &task->kernel;

	put_hex(object, "id", kernel->id);
	put_text(object, "name", task->record.name);
	put_text(object, "state", state_name(kernel->state));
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
	if (kernel->tid)
		put_number(object, "tid", kernel->tid);
	if (task->pthread_id)
		put_number(object, "pthread_id", task->pthread_id);
	if (kernel->state == KLOOM_STATE_WAITING || task->is_in_call)
		put_wait(put_object(object, "wait"), process, task);
}
