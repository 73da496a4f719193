// SPDX-License-Identifier: MIT
#include <poll.h>
#include <stddef.h>

#include "libc_locks.h"
#include "waits.h"

static void add_task(struct wait *wait, uint64_t id)
{
	if (id)
		wait->awaited[wait->nr_awaited++] = (struct party){ .task = id };
}

static void add_task_at(struct wait *wait, const struct process *process, uint64_t address)
{
	uint64_t id;

	if (process_read(process, address, &id, sizeof(id)))
		add_task(wait, id & ~KLOOM__MUTEX_CONTENDED);
}

/* A reader waits for other readers too, since a writer that waits for those is ahead of it. */
static void add_rwlock_holders(struct wait *wait, const struct process *process)
{
	struct kloom__rwlock_holders holders;

	if (!process_read(process, wait->object, &holders, sizeof(holders)))
		return;
	if (holders.writer || !holders.readers) {
		wait->awaits = AWAITS_OWNER;
		add_task(wait, holders.writer);
		return;
	}
	wait->awaits = AWAITS_READERS;
	wait->nr_readers = holders.readers;
	for (int i = 0; i < KLOOM__LISTED_READERS; i++)
		add_task(wait, holders.listed[i]);
}

static void note_object(struct wait *wait, const struct process *process, uint64_t waits_on)
{
	static const struct {
		uint64_t on;
		const char *kind, *before_object;
	} kinds[] = {
		{ KLOOM__ON_TASK, "join", NULL },
		{ KLOOM__ON_SEND, "send", " on channel " },
		{ KLOOM__ON_RECV, "recv", " on channel " },
		{ KLOOM__ON_MUTEX, "mutex", " " },
		{ KLOOM__ON_COND, "cond", " " },
		{ KLOOM__ON_SELECT, "select", NULL },
		{ KLOOM__ON_GROUP, "group", " " },
		{ KLOOM__ON_RWLOCK, "rwlock", " " },
		{ KLOOM__ON_SEM, "sem", " " },
		{ KLOOM__ON_WAITGROUP, "waitgroup", " " },
	};
	uint64_t on = waits_on & KLOOM__ON_KIND_MASK;

	wait->object = waits_on - on;
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (kinds[i].on == on) {
			wait->kind = kinds[i].kind;
			wait->before_object = kinds[i].before_object;
			break;
		}
	}
	if (on == KLOOM__ON_TASK) {
		wait->awaits = AWAITS_END;
		add_task_at(wait, process, wait->object + offsetof(struct kloom__record, id));
	} else if (on == KLOOM__ON_MUTEX) {
		wait->awaits = AWAITS_OWNER;
		add_task_at(wait, process, wait->object);
	} else if (on == KLOOM__ON_RWLOCK) {
		add_rwlock_holders(wait, process);
	}
}

static void note_futex(struct wait *wait, const struct process *process, const struct call *call)
{
	struct libc_lock lock = libc_lock_behind(process, call);

	wait->kind = lock.kind;
	wait->object = lock.address;
	wait->before_object = lock.is_join ? NULL : " ";
	if (lock.owner) {
		uint64_t task = process_task_of_thread(process, lock.owner);

		wait->awaits = lock.is_join ? AWAITS_END : AWAITS_OWNER;
		wait->awaited[wait->nr_awaited++] = (struct party){ task, task ? 0 : lock.owner };
	} else if (lock.has_readers) {
		wait->awaits = AWAITS_READERS;
	}
}

static void note_descriptor(struct wait *wait, uint64_t argument)
{
	wait->nr_fds = 1;
	wait->fd = (int)argument;
}

static void note_call(struct wait *wait, const struct process *process, const struct call *call)
{
	struct pollfd only;
	char first;

	wait->kind = cause_name(call->cause);
	switch (call_subject(call)) {
	case SUBJECT_NONE:
		break;
	case SUBJECT_FUTEX:
		note_futex(wait, process, call);
		break;
	case SUBJECT_DESCRIPTOR:
		note_descriptor(wait, call->arguments[0]);
		break;
	case SUBJECT_POLLFDS:
		wait->fds = call->arguments[0];
		wait->nr_fds = call->arguments[1];
		if (wait->nr_fds == 1 && process_read(process, wait->fds, &only, sizeof(only)))
			wait->fd = only.fd;
		break;
	case SUBJECT_PATH:
		wait->path = call->arguments[0];
		break;
	case SUBJECT_PATH_AT:
		/* With no name the call is about the descriptor itself, as in glibc's fstat(). */
		if (process_read(process, call->arguments[1], &first, 1) && first)
			wait->path = call->arguments[1];
		else
			note_descriptor(wait, call->arguments[0]);
		break;
	}
}

struct wait wait_of(const struct process *process, const struct task *task)
{
	static const char *const kinds[] = {
		[KLOOM_FOR_NOTHING] = "sleep",	  [KLOOM_FOR_WAKE] = "wake",
		[KLOOM_FOR_POLL] = "poll",	  [KLOOM_FOR_RECEIVE] = "read",
		[KLOOM_FOR_SEND] = "write",	  [KLOOM_FOR_FILE_READ] = "read",
		[KLOOM_FOR_FILE_WRITE] = "write", [KLOOM_FOR_SYNC] = "sync",
	};
	const struct kloom_ioc_task *kernel = &task->kernel;
	struct wait wait = { .kind = "", .fd = -1 };

	if (task->is_in_call) {
		note_call(&wait, process, &task->call);
	} else if (kernel->state == KLOOM_STATE_WAITING) {
		wait.kind =
			kernel->waits_for <= KLOOM_FOR_SYNC ? kinds[kernel->waits_for] : "unknown";
		wait.nr_fds = kernel->nr_fds;
		wait.fd = kernel->fd;
		wait.fds = kernel->fds;
		if (task->record.waits_on)
			note_object(&wait, process, task->record.waits_on);
	}
	return wait;
}
