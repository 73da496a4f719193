/* SPDX-License-Identifier: MIT */
/*
 * What libkloom-posix gets of the library. It is a table, and not exports, so that the layer works
 * with the copy that runs the tasks, even if that is part of the program. It is private to a release.
 */
#ifndef KLOOM_SERVICES_H
#define KLOOM_SERVICES_H

#include "userlib/backend/backend.h"
#include "userlib/base/thread.h"
#include "userlib/core/address.h"

/* Goes up with any change here, in host.h, or in the structs that they name. */
#define KLOOM__SERVICES_VERSION 2

struct kloom__services {
	unsigned int version;
	const struct kloom__backend *const *backend;
	/* Those of core/. */
	int (*address_wait)(const atomic_uint *word, unsigned int expected, uint32_t bits,
			    int64_t deadline, uint32_t flags);
	bool (*address_may_be_awaited)(const atomic_uint *word);
	int (*address_wake)(const atomic_uint *word, int most, uint32_t bits);
	int (*address_move)(const atomic_uint *word, int most, const atomic_uint *other);
	int (*task_new)(struct kloom__task **task, bool joinable, const struct kloom_attr *attr,
			kloom_fn fn, void *arg);
	int (*task_start)(struct kloom__task *task, const struct kloom_attr *attr, uintptr_t code);
	int (*interrupt)(kloom_task_t id, uint32_t flag);
	void (*die)(void);
};

/*
 * The layer's, and called as each runtime starts, with where struct kloom__thread is from the thread
 * pointer. It gives a host if the runtime is its own.
 */
const struct kloom__host *kloom__posix_attach(const struct kloom__services *services,
					      ptrdiff_t thread_offset);

/* Calls that, if the layer is there, and sets kloom__host. */
void kloom__services_offer(void);

#endif /* KLOOM_SERVICES_H */
