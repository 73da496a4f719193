/* SPDX-License-Identifier: MIT */
/* Memory from libc, with errno left alone. free() already does that. */
#ifndef KLOOM_ALLOC_H
#define KLOOM_ALLOC_H

#include <stdlib.h>

#include "kloom.h"

/* Not zeroed. */
static inline void *kloom__alloc(size_t size)
{
	int saved_errno = errno;
	void *memory = malloc(size);

	errno = saved_errno;
	return memory;
}

#endif /* KLOOM_ALLOC_H */
