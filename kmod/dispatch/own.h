/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_OWN_H
#define _KLOOM_OWN_H

#include "pthread/member.h"

long kloom_answer_from_record(struct kloom_member *member);
long kloom_read_clock(struct kloom_pthread *pthread, struct kloom_call *call);
void kloom_correct_clock(const struct kloom_call *call);
long kloom_open_name(struct kloom_pthread *pthread, int flags);

#endif /* _KLOOM_OWN_H */
