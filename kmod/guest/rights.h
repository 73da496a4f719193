/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_RIGHTS_H
#define _KLOOM_RIGHTS_H

#include "guest/host.h"

bool kloom_rights_are_same(const struct kloom_host *host, const struct cred *one,
			   const struct cred *other);
void kloom_rights_publish(struct kloom_host *host);
void kloom_rights_adopt(struct kloom_host *host);
void kloom_rights_spread(struct kloom_host *host, bool is_confined);

#endif /* _KLOOM_RIGHTS_H */
