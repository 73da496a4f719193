/* SPDX-License-Identifier: MIT */
/* Ticks at a fixed rate. A late tick does not delay the ticks after it. */
#ifndef KLOOM_TICKER_API_H
#define KLOOM_TICKER_API_H

#include "../kloom.h"

#ifdef __cplusplus
extern "C" {
#endif

struct kloom_ticker {
	int64_t next; /* when the next tick is due: a deadline for kloom_select() */
	int64_t period;
	uint64_t reserved[2];
};

/* Any thread. The first tick is one period from now. -EINVAL: the period is not positive. */
KLOOM_API int kloom_ticker_init(struct kloom_ticker *ticker, int64_t period);

/*
 * Waits for the next tick. Gives how many ticks have come since the last call that succeeded, which
 * is 1 unless the caller is late.
 */
KLOOM_WAIT_API int64_t kloom_ticker_wait(struct kloom_ticker *ticker, int64_t deadline);

#ifdef __cplusplus
}
#endif

#endif /* KLOOM_TICKER_API_H */
