/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_LAYER_H
#define KLOOM_LAYER_H

/* If the program has libkloom-posix: has libc's waits in tasks with their own storage caught. */
void kloom__layer_meet(void);

#endif /* KLOOM_LAYER_H */
