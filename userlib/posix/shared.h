/* SPDX-License-Identifier: MIT */
/* Which memory other processes may see too. */
#ifndef KLOOM_POSIX_SHARED_H
#define KLOOM_POSIX_SHARED_H

#include <stdbool.h>

/* It errs towards true. */
bool may_be_shared(const void *address);

#endif /* KLOOM_POSIX_SHARED_H */
