/* SPDX-License-Identifier: MIT */
/* The CPU time that cgroups allow. */
#ifndef KLOOM_QUOTA_H
#define KLOOM_QUOTA_H

/*
 * The least quota of the calling thread's cgroup and of those above it that a mount shows, in
 * CPUs, rounded up. ULONG_MAX if there is none.
 */
unsigned long kloom__quota_cpus(void);

#endif /* KLOOM_QUOTA_H */
