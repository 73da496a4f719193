/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_POSIX_COUNTERS_H
#define KLOOM_POSIX_COUNTERS_H

#include "settings.h"

/* The page that kloom run --stats shares, or NULL. */
struct counters *counters_open(void);

#endif /* KLOOM_POSIX_COUNTERS_H */
