/* SPDX-License-Identifier: GPL-2.0-only */
/* How late a kloom task's sleep ends beside tasks that would stall another runtime. */
#ifndef BENCH_STALLS_H
#define BENCH_STALLS_H

void late_beside_spinners(void);
void late_beside_readers(void);
void late_beside_faults(void);
void late_beside_floods(void);
void late_beside_resolvers(void);

/* Prepares for late_beside_resolvers(). Call it while the process still has only one thread. */
void silence_name_server(void);

#endif
