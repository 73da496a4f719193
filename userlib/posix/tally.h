/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_POSIX_TALLY_H
#define KLOOM_POSIX_TALLY_H

#include "settings.h"

/* The page that kloom run --stats shares, or NULL. */
struct tally *tally_open(void);

#endif /* KLOOM_POSIX_TALLY_H */
