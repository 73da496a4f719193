/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_POSIX_HOST_H
#define KLOOM_POSIX_HOST_H

#include "uapi/kloom.h"

/* Only its address matters. */
extern int bell __attribute__((visibility("hidden")));

/* Has the process's system calls caught. Gives NULL, or why that cannot be. It leaves errno alone. */
const char *become_host(struct kloom_ioc_host settings);

#endif /* KLOOM_POSIX_HOST_H */
