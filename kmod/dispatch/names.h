/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_NAMES_H
#define _KLOOM_NAMES_H

#include "dispatch/table.h"
#include "pthread/member.h"

/* These serve member->call. */
long kloom_translate(struct kloom_member *member, struct kloom_rule rule);
long kloom_translate_lock(struct kloom_member *member);

/* These follow up member->call, after Linux has made it. */
void kloom_translate_owner_back(struct kloom_member *member);
bool kloom_lock_has_changed_hands(struct kloom_member *member);

#endif /* _KLOOM_NAMES_H */
