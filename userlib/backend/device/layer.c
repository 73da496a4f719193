// SPDX-License-Identifier: MIT
/* The library's side of its meeting with libkloom-posix. */
#include "bell.h"
#include "errand.h"
#include "layer.h"
#include "userlib/backend/objects.h"
#include "userlib/base/linked.h"
#include "userlib/base/thread.h"

IF_LINKED __typeof__(kloom__posix_attach) kloom__posix_attach;

static bool has_own_storage(void)
{
	return kloom__thread.home;
}

void kloom__layer_meet(void)
{
	static const struct kloom__services services = { KLOOM__SERVICES_VERSION, has_own_storage };
	const struct kloom_library library = {
		.start = (uintptr_t)__start_kloom_text,
		.end = (uintptr_t)__stop_kloom_text,
		.errand_entry = (uintptr_t)kloom__errand_entry,
	};

	kloom__bell = kloom__posix_attach ? kloom__posix_attach(&services) : NULL;
	if (kloom__bell)
		kloom__ring(kloom__bell, KLOOM_RING_SERVE_TASKS, (long)&library, 0);
}
