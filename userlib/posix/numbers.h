/* SPDX-License-Identifier: MIT */
/* The numbers of the runtime's descriptors. */
#ifndef KLOOM_POSIX_NUMBERS_H
#define KLOOM_POSIX_NUMBERS_H

#include <stdint.h>

#define DESCRIPTORS_HELD 500

/* While these are held, a new descriptor gets a number that is out of most programs' way. */
struct held_descriptors {
	int16_t numbers[DESCRIPTORS_HELD];
	int count;
};

void hold_descriptors(struct held_descriptors *held);
void release_descriptors(const struct held_descriptors *held);

#endif /* KLOOM_POSIX_NUMBERS_H */
