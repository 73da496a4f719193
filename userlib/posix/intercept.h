/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_POSIX_INTERCEPT_H
#define KLOOM_POSIX_INTERCEPT_H

#include "doorbell.h"
#include "uapi/kloom.h"

/*
 * Has the process's system calls intercepted. Gives NULL, or the reason why they cannot be. It
 * leaves errno alone.
 */
const char *intercept_calls(struct kloom_ioc_intercept settings);

#endif /* KLOOM_POSIX_INTERCEPT_H */
