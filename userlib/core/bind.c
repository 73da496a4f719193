// SPDX-License-Identifier: MIT
#include "userlib/backend/device/manager.h"
#include "userlib/backend/device/sys.h"

int kloom_bind(void)
{
	struct kloom__task *task = kloom__current();

	if (!task || (kloom__flags(task) & KLOOM__FORKED))
		return -EPERM;
	if (!task->binds) {
		int error = kloom__manager_bind();

		if (error)
			return error;
		kloom__request(KLOOM_IOC_BIND, 1);
	}
	task->binds++;
	return 0;
}

void kloom_unbind(void)
{
	struct kloom__task *task = kloom__current();

	if (task && task->binds && !--task->binds) {
		kloom__request(KLOOM_IOC_BIND, 0);
		kloom__manager_unbind();
	}
}
