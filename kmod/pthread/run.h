/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * After any of these functions the thread may have another pthread's registers, or may have been
 * sent home by kloom_crew_send_home().
 */
#ifndef _KLOOM_RUN_H
#define _KLOOM_RUN_H

#include "pthread/member.h"

void kloom_run_pthreads(struct kloom_member *member);
void kloom_run_preempt(struct kloom_member *member);

/* These serve member->call. */
long kloom_run_wait(struct kloom_member *member, const struct kloom_waiting_ops *ops);
long kloom_run_yield(struct kloom_member *member);
long kloom_run_exit(struct kloom_member *member);

#endif /* _KLOOM_RUN_H */
