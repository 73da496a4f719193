/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_MANAGER_H
#define _KLOOM_MANAGER_H

#include "pthread/member.h"

void kloom_manage(struct kloom_member *member, long reported);

#endif /* _KLOOM_MANAGER_H */
