/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_IDLE_H
#define KLOOM_IDLE_H

#include <stdbool.h>

void kloom__idle_init(bool enabled);

/*
 * For the manager. Trims the stacks of a few more idle tasks. True until all tasks have been seen.
 */
bool kloom__idle_trim(void);

#endif /* KLOOM_IDLE_H */
