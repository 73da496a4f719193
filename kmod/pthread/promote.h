/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_PROMOTE_H
#define _KLOOM_PROMOTE_H

#include "pthread/member.h"

/* These two need a member with a crew pthread on it. They do not sleep. */
static inline bool kloom_must_promote(const struct kloom_member *member)
{
	return READ_ONCE(member->pthread->needs_thread) || kloom_thread_is_traced() ||
	       !kloom_context_fits();
}

bool kloom_may_be_task(const struct kloom_member *member);

void kloom_promote(struct kloom_member *member);
bool kloom_demote(struct kloom_member *member);
void kloom_member_exit(struct kloom_member *member);

#endif /* _KLOOM_PROMOTE_H */
