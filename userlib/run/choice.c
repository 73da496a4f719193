// SPDX-License-Identifier: MIT
/* The only file that names a back end. */
#include <stdlib.h>
#include <string.h>

#include "choice.h"
#include "userlib/backend/device/device.h"
#include "userlib/backend/threads/threads.h"

/*
 * Gives a KLOOM_BACKEND_* flag, 0 for the device, or -EINVAL. A set-user-ID program ignores the
 * environment.
 */
static int wanted(const struct kloom_config *config)
{
	const char *name = secure_getenv("KLOOM_BACKEND");

	if (!name || !*name)
		return (int)(config->flags & KLOOM__BACKEND_FLAGS);
	if (!strcmp(name, "device"))
		return 0;
	if (!strcmp(name, "threads"))
		return KLOOM_BACKEND_THREADS;
	return strcmp(name, "auto") ? -EINVAL : (int)KLOOM_BACKEND_AUTO;
}

/*
 * Only these errors make "auto" fall back on threads. If the module is there but refuses, for its
 * version or a limit, the user should hear of it.
 */
static bool is_out_of_reach(int result)
{
	return result == -ENOENT || result == -EACCES || result == -EOPNOTSUPP;
}

int kloom__backend_open(const struct kloom_config *config, const struct kloom__callbacks *callbacks)
{
	int choice = wanted(config);

	if (choice < 0)
		return choice;
	if (choice != KLOOM_BACKEND_THREADS) {
		int result;

		kloom__backend = &kloom__device_backend;
		result = kloom__backend->open(config, callbacks);
		if (choice != KLOOM_BACKEND_AUTO || !is_out_of_reach(result))
			return result;
	}
	kloom__backend = &kloom__threads_backend;
	return kloom__backend->open(config, callbacks);
}
