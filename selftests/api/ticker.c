// SPDX-License-Identifier: GPL-2.0-only
/* Tickers. */
#include "lib/sync.h"

TASK_TEST(ticks_stay_on_the_grid_and_are_all_counted, DEFAULT_CONFIG)
{
	struct kloom_ticker ticker;
	int64_t first, total = 0;

	CHECK_OK(kloom_ticker_init(&ticker, MSEC));
	first = ticker.next;
	for (int i = 0; i < 50; i++) {
		int64_t ticks, asked;

		if (i % 10 == 0)
			CHECK_OK(kloom_sleep(5 * MSEC));
		asked = kloom_now();
		ticks = kloom_ticker_wait(&ticker, KLOOM_NEVER);
		CHECK_GE(ticks, i % 10 ? 1 : 5);
		total += ticks;
		CHECK_EQ(ticker.next, first + total * MSEC);
		CHECK_GT(ticker.next, asked);
		CHECK_GE(kloom_now(), ticker.next - MSEC);
	}
}

TASK_TEST(a_deadline_loses_no_tick, DEFAULT_CONFIG)
{
	struct kloom_ticker ticker;

	CHECK_OK(kloom_ticker_init(&ticker, INT64_MAX));
	CHECK_EQ(ticker.next, KLOOM_NEVER);
	CHECK_EQ(kloom_ticker_wait(&ticker, soon()), -ETIME);

	CHECK_OK(kloom_ticker_init(&ticker, MSEC));
	CHECK_OK(kloom_sleep_until(ticker.next));
	CHECK_GE(kloom_ticker_wait(&ticker, 0), 1);
}

TASK_TEST(the_period_must_be_positive, DEFAULT_CONFIG)
{
	struct kloom_ticker ticker = { 0 };

	CHECK_EQ(kloom_ticker_init(&ticker, 0), -EINVAL);
	CHECK_EQ(kloom_ticker_init(&ticker, -1), -EINVAL);
	CHECK_EQ(kloom_ticker_wait(&ticker, 0), -EINVAL);
}

TEST_HARNESS_MAIN
