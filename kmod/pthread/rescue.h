/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_RESCUE_H
#define _KLOOM_RESCUE_H

#include "pthread/member.h"

bool kloom_manager_wants_lock(const struct kloom_member *member);
long kloom_rescue_await_lock(struct kloom_member *member);
int kloom_rescue(struct kloom_carrier *carrier, u64 id);
bool kloom_rescue_may_end(struct kloom_carrier *carrier);

#endif /* _KLOOM_RESCUE_H */
