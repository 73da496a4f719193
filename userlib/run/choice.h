/* SPDX-License-Identifier: MIT */
/* Which back end runs the tasks. */
#ifndef KLOOM_CHOICE_H
#define KLOOM_CHOICE_H

#include "userlib/backend/backend.h"

#define KLOOM__BACKEND_FLAGS (KLOOM_BACKEND_THREADS | KLOOM_BACKEND_AUTO)

/*
 * Sets kloom__backend as the environment says, or else the flags. Gives the result of its operation
 * open.
 */
int kloom__backend_open(const struct kloom_config *config,
			const struct kloom__callbacks *callbacks);

#endif /* KLOOM_CHOICE_H */
