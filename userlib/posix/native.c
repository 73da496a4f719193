// SPDX-License-Identifier: MIT
/* The layer's side of its meeting with a runtime of the program's own. */
#include <stdio.h>
#include <unistd.h>

#include "host.h"
#include "libc.h"
#include "native.h"
#include "userlib/backend/device/bell.h"

static const struct kloom__services *_Atomic services;

bool is_native_task(void)
{
	return services && services->has_own_storage();
}

EXPORTED const int *kloom__posix_attach(const struct kloom__services *offered)
{
	const char *obstacle = "it is not of the library's release";

	if (offered->version == KLOOM__SERVICES_VERSION) {
		services = offered;
		obstacle = become_host((struct kloom_ioc_host){ 0 });
	}
	if (obstacle)
		dprintf(STDERR_FILENO, "kloom: libkloom-posix cannot reach libc's waits: %s\n",
			obstacle);
	return obstacle ? NULL : &bell;
}
