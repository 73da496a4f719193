/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_POSIX_HOST_H
#define KLOOM_POSIX_HOST_H

#include "bell.h"
#include "uapi/kloom.h"

/* Has the process's system calls caught. Gives NULL, or why that cannot be. It leaves errno alone. */
const char *become_host(struct kloom_ioc_host settings);

#endif /* KLOOM_POSIX_HOST_H */
