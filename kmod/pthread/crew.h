/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_CREW_H
#define _KLOOM_CREW_H

#include <linux/sched.h>

#include "pthread/member.h"

/* The flags of the clone by which glibc makes a pthread. */
#define KLOOM_PTHREAD_FLAGS                                                                  \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
	 CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

/* The crew's threads make only three system calls of their own: clone, a report, and exit. */
struct kloom_call kloom_crew_clone_call(const struct kloom_process *process);
struct kloom_call kloom_crew_report_call(const struct kloom_process *process);
void kloom_crew_send_home(const struct kloom_process *process, bool for_good);

/* These need process->lock. */
int kloom_crew_start(struct kloom_member *starter);
int kloom_crew_add_carrier(struct kloom_member *member);
void kloom_crew_remove(struct kloom_member *member);
void kloom_crew_begin_stopping(struct kloom_process *process);

/* These give -EINTR if a signal comes first. */
int kloom_crew_stop_if_idle(struct kloom_process *process);
int kloom_crew_disband(struct kloom_process *process, unsigned int cause);

int kloom_crew_welcome(struct kloom_member *member);
void kloom_crew_finish_starting(struct kloom_member *starter, long cloned);

#endif /* _KLOOM_CREW_H */
