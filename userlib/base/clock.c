// SPDX-License-Identifier: MIT
/* The clock that deadlines are on. */
#include <time.h>

#include "kloom.h"

int64_t kloom_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * KLOOM_SECOND + now.tv_nsec;
}
