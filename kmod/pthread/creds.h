/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_CREDS_H
#define _KLOOM_CREDS_H

#include "pthread/process.h"

bool kloom_creds_are_same(const struct kloom_process *process, const struct cred *one,
			  const struct cred *other);
void kloom_creds_publish(struct kloom_process *process);
void kloom_creds_adopt(struct kloom_process *process);
void kloom_creds_spread(struct kloom_process *process, bool is_confined);

#endif /* _KLOOM_CREDS_H */
