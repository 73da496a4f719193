/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the emulator's quirks out of the figures. */
#ifndef COMPARE_GUEST_H
#define COMPARE_GUEST_H

/* Afterwards the current directory has the workers' programs and `kloom`. */
void prepare_guest(int cpus);

#endif
