// SPDX-License-Identifier: MIT
/* The runtime's counters. */
#include "userlib/backend/backend.h"
#include "userlib/core/gate.h"

int kloom_stats(struct kloom_stats *stats)
{
	int error;

	if (!stats)
		return -EINVAL;
	if (!kloom__runtime_enter())
		return -EPERM;
	error = kloom__backend->stats(stats);
	kloom__runtime_leave();
	return error;
}
