/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_CREATE_H
#define _KLOOM_CREATE_H

#include "pthread/member.h"

long kloom_create(struct kloom_member *member);

#endif /* _KLOOM_CREATE_H */
