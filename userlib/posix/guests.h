/* SPDX-License-Identifier: MIT */
/* The list of guests that have not ended. */
#ifndef KLOOM_POSIX_GUESTS_H
#define KLOOM_POSIX_GUESTS_H

#include "caller.h"

void add_guest(struct guest *guest);
void remove_guest(struct guest *guest);

/* In the child of a fork. */
void forget_guests(void);

/* The first that passes the test, with a reference, or NULL. */
struct guest *find_guest(bool (*test)(const struct guest *guest, uint64_t key), uint64_t key);

/* The same, by what its gettid() gives. */
struct guest *guest_with_tid(pid_t tid);

/* These give false once it has ended. */
bool rename_guest(struct guest *guest, const char *name);
bool read_name(const struct guest *guest, char name[16]);

#endif /* KLOOM_POSIX_GUESTS_H */
