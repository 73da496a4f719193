/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_IDLE_H
#define KLOOM_IDLE_H

#include <stdbool.h>

void kloom__idle_init(bool enabled);

/* For the manager: a step in a round of all tasks. True until the round is over. */
bool kloom__idle_trim(void);

#endif /* KLOOM_IDLE_H */
