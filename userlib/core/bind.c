// SPDX-License-Identifier: MIT
/* Keeping a task on its thread. */
#include "userlib/backend/backend.h"
#include "userlib/base/thread.h"

int kloom_bind(void)
{
	struct kloom__task *task = kloom__current();

	if (!task || (kloom__flags(task) & KLOOM__FORKED))
		return -EPERM;
	if (!task->binds) {
		int error = kloom__backend->reserve_thread();

		if (error)
			return error;
		kloom__backend->bind(true);
	}
	task->binds++;
	return 0;
}

void kloom_unbind(void)
{
	struct kloom__task *task = kloom__current();

	if (task && task->binds && !--task->binds) {
		kloom__backend->bind(false);
		kloom__backend->release_thread();
	}
}
