// SPDX-License-Identifier: GPL-2.0-only
/* kloom_strerror() gives advice only for what kloom_run() gave. */
#include "helpers.h"

static void check_plain_texts(void)
{
	static const int errors[] = { EPROTO, ENOENT, EACCES, EOPNOTSUPP };

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		CHECK_STREQ(kloom_strerror(-errors[i]), strerror(errors[i]));
}

TEST(there_is_no_advice_before_a_run)
{
	check_plain_texts();
}

TASK_TEST(there_is_none_for_the_errors_of_other_calls, DEFAULT_CONFIG)
{
	check_plain_texts();
}

TEST_HARNESS_MAIN
