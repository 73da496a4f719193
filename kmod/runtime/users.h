/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_USERS_H
#define _KLOOM_USERS_H

#define KLOOM_MAX_RUNTIMES 4096

struct kloom_user *kloom_user_charge(void);
void kloom_user_uncharge(struct kloom_user *user);

#endif /* _KLOOM_USERS_H */
