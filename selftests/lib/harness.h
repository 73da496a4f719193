/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's test harness, which is for C only, with what the cases here need beyond it. */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include <kselftest_harness.h>

#include "common.h"

/* Unlike the harness's SKIP, this works in any task or thread. */
__attribute__((noreturn)) static inline void skip(const char *reason)
{
	for (const struct __fixture_metadata *f = __fixture_list; f; f = f->next)
		for (struct __test_metadata *t = f->tests; t; t = t->next)
			if (t->results) {
				snprintf(t->results->reason, sizeof(t->results->reason), "%s",
					 reason);
				t->exit_code = KSFT_SKIP;
			}
	_exit(KSFT_SKIP);
}

/* The harness's main(), with time-outs that allow for a busy host and a slow kernel. */
static inline int run_cases(int argc, char **argv)
{
	for (const struct __fixture_metadata *f = __fixture_list; f; f = f->next)
		for (struct __test_metadata *t = f->tests; t; t = t->next)
			t->timeout = t->timeout * case_seconds() / TEST_TIMEOUT_DEFAULT;
	/* The shell that started the test may ignore this signal, and the cases would inherit that. */
	signal(SIGPIPE, SIG_DFL);
	return test_harness_run(argc, argv);
}

#undef TEST_HARNESS_MAIN
#define TEST_HARNESS_MAIN                     \
	int main(int argc, char **argv)       \
	{                                     \
		return run_cases(argc, argv); \
	}

#endif
