/* SPDX-License-Identifier: MIT */
/* The CPUs that the caller of kloom_run() may use. */
#ifndef KLOOM_CPUS_H
#define KLOOM_CPUS_H

void kloom__cpus_init(void);
unsigned int kloom__cpus_usable(void);

/* Safe in a signal handler. */
void kloom__cpus_pin(unsigned int executor);

#endif /* KLOOM_CPUS_H */
