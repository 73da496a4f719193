/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_PROBE_H
#define _KLOOM_PROBE_H

int kloom_dispatch_init(void);
void kloom_dispatch_exit(void);

/* The probes are registered from the first get until a little after the last put. */
int kloom_probes_get(void);
void kloom_probes_put(void);

#endif /* _KLOOM_PROBE_H */
