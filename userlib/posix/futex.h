/* SPDX-License-Identifier: MIT */
/* futex(2), for a program that calls it through syscall(). */
#ifndef KLOOM_POSIX_FUTEX_H
#define KLOOM_POSIX_FUTEX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct futex_call {
	atomic_uint *word;
	int operation;
	unsigned int value;
	void *time; /* or a second count */
	atomic_uint *other;
	unsigned int third;
};

/* Gives a negative errno. */
long call_futex(const struct futex_call *call);

#endif /* KLOOM_POSIX_FUTEX_H */
