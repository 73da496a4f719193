/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_POSIX_DOORBELL_H
#define KLOOM_POSIX_DOORBELL_H

/* A futex call on its address is a request to the module. The word is never read. */
extern int doorbell __attribute__((visibility("hidden")));

#endif /* KLOOM_POSIX_DOORBELL_H */
