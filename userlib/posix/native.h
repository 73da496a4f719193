/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_POSIX_NATIVE_H
#define KLOOM_POSIX_NATIVE_H

#include <stdbool.h>

/* Whether the caller is a task of the native API that has its own thread-local storage. */
bool is_native_task(void);

#endif /* KLOOM_POSIX_NATIVE_H */
