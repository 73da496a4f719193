/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What both the probe (classify.c) and the task work (serve.c) need to know of an intercepted call.
 */
#ifndef _KLOOM_INTERCEPTED_H
#define _KLOOM_INTERCEPTED_H

#include "call/kinds.h"
#include "dispatch/table.h"
#include "pthread/process.h"

#define KLOOM_PROC "/proc/"

/*
 * Whether the path in the argument with this index leads into /proc. start is a copy of at least
 * the first bytes of the path. An index other than 0 means that the first argument is a directory's
 * descriptor, as in openat.
 */
static inline bool kloom_leads_into_proc(const struct kloom_call *call, unsigned int index,
					 const char *start)
{
	struct fd folder;
	bool is_in_proc;

	if (*start == '/' || !index || (int)call->args[0] == AT_FDCWD)
		return str_has_prefix(start, KLOOM_PROC);
	folder = fdget(call->args[0]);
	is_in_proc = *start && fd_file(folder) &&
		     file_inode(fd_file(folder))->i_sb->s_magic == PROC_SUPER_MAGIC;
	fdput(folder);
	return is_in_proc;
}

static inline const struct kloom_waiting_ops *kloom_waits_of(struct kloom_rule rule)
{
	switch (rule.kind) {
	case KLOOM_WAITS_IN_TRANSFER:
		return &kloom_transfer_waits;
	case KLOOM_WAITS_IN_POLL:
		return &kloom_poll_waits;
	case KLOOM_WAITS_ON_SOCKET:
		return &kloom_socket_waits;
	case KLOOM_WAITS_IN_EPOLL:
		return &kloom_epoll_waits;
	case KLOOM_WAITS_ON_STORAGE:
		return &kloom_storage_waits;
	case KLOOM_SLEEPS:
		return &kloom_sleep_waits;
	}
	return &kloom_futex_waits;
}

/*
 * The doorbell is a futex call on an agreed address. The library uses it to talk to the module,
 * because such a call needs no descriptor, and seccomp filters allow it.
 */
static inline bool kloom_rings_doorbell(const struct kloom_process *process,
					const struct kloom_call *call)
{
	return call->nr == __NR_futex && call->args[0] == process->settings.doorbell;
}

#endif /* _KLOOM_INTERCEPTED_H */
