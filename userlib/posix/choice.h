/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_POSIX_CHOICE_H
#define KLOOM_POSIX_CHOICE_H

#include <stdbool.h>

/* Whether kloom run wants this program's pthreads to be tasks. */
bool program_is_chosen(void);

#endif /* KLOOM_POSIX_CHOICE_H */
