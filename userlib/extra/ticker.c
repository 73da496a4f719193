// SPDX-License-Identifier: MIT
/* Waking at a steady rate. */
#include <kloom.h>

static int64_t later(int64_t time, int64_t duration)
{
	return duration > KLOOM_NEVER - time ? KLOOM_NEVER : time + duration;
}

int kloom_ticker_init(struct kloom_ticker *ticker, int64_t period)
{
	if (!ticker || period <= 0)
		return -EINVAL;
	*ticker = (struct kloom_ticker){ .next = later(kloom_now(), period), .period = period };
	return 0;
}

int64_t kloom_ticker_wait(struct kloom_ticker *ticker, int64_t deadline)
{
	int64_t late, missed;
	int error;

	if (!ticker || ticker->period <= 0 || ticker->next < 0)
		return -EINVAL;
	error = kloom_sleep_until(deadline < ticker->next ? deadline : ticker->next);
	if (error)
		return error;
	late = kloom_now() - ticker->next;
	if (late < 0)
		return -ETIME;
	missed = late / ticker->period;
	ticker->next = later(ticker->next + missed * ticker->period, ticker->period);
	return missed + 1;
}
