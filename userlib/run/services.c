// SPDX-License-Identifier: MIT
/* The library's side of its meeting with libkloom-posix. */
#include "services.h"
#include "userlib/base/linked.h"
#include "userlib/core/cancel.h"
#include "userlib/core/end.h"
#include "userlib/core/task.h"

IF_LINKED __typeof__(kloom__posix_attach) kloom__posix_attach;

static const struct kloom__services services = {
	.version = KLOOM__SERVICES_VERSION,
	.backend = &kloom__backend,
	.address_wait = kloom__address_wait,
	.address_may_be_awaited = kloom__address_may_be_awaited,
	.address_wake = kloom__address_wake,
	.address_move = kloom__address_move,
	.task_new = kloom__task_new,
	.task_start = kloom__task_start,
	.interrupt = kloom__task_interrupt,
	.die = kloom__die,
};

void kloom__services_offer(void)
{
	if (!kloom__posix_attach)
		return;
	kloom__addresses_init();
	kloom__host = kloom__posix_attach(&services, kloom__thread_offset());
}
