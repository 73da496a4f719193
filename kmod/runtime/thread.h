/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_THREAD_H
#define _KLOOM_THREAD_H

struct kloom_runtime;

struct kloom_carrier *kloom_carrier_join(struct kloom_runtime *runtime);
void kloom_carrier_leave(void);

int kloom_carriers_init(void);
void kloom_carriers_exit(void);

#endif /* _KLOOM_THREAD_H */
