/* SPDX-License-Identifier: MIT */
/* The CPU time that cgroups allow. */
#ifndef KLOOM_QUOTA_H
#define KLOOM_QUOTA_H

/*
 * The smallest quota among the calling thread's cgroup and its visible ancestors, in CPUs, rounded
 * up. ULONG_MAX if none of them has a quota.
 */
unsigned long kloom__quota_cpus(void);

#endif /* KLOOM_QUOTA_H */
