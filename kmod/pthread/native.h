/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_NATIVE_H
#define _KLOOM_NATIVE_H

#include "pthread/member.h"

extern const struct kloom_identity_ops kloom_native_ops;

int kloom_native_serve(struct kloom_process *process, const struct kloom_library *library);

/* These do not sleep. */
struct kloom_carrier *kloom_native_carrier(void);
struct kloom_pthread *kloom_native_caller(const struct kloom_process *process);
struct kloom_carrier *kloom_native_carrier_for_upcall(const struct kloom_process *process);
void kloom_native_keep_thread(struct kloom_pthread *pthread);
void kloom_native_keep_thread_if_creds_differ(void);
bool kloom_native_takes_more_signals(const struct kloom_process *process);
void kloom_native_leave(struct kloom_pthread *pthread);
void kloom_native_begin_setuid(struct kloom_process *process);
bool kloom_native_ends_setuid(struct kloom_process *process, const struct kloom_pthread *caller);

/* These run after Linux has made a call that may have changed the thread's credentials or name. */
void kloom_native_note_creds(struct kloom_process *process, long result);
void kloom_native_note_name(const struct kloom_process *process);

static inline bool kloom_is_in_setuid(const struct kloom_process *process)
{
	return READ_ONCE(process->setuid_caller) == current;
}

/* The pthread on whose behalf the calling thread makes a call, or NULL. */
static inline struct kloom_pthread *kloom_calling_pthread(const struct kloom_member *member)
{
	return member->pthread ?: kloom_native_caller(member->process);
}

#endif /* _KLOOM_NATIVE_H */
