// SPDX-License-Identifier: GPL-2.0-only
/* programs SEED: runs that seed's program, and prints its logs. A hang ends with SIGALRM. */
#include <err.h>

#include "agree.h"

int main(int argc, char **argv)
{
	const char *slowdown = getenv("KLOOM_TEST_SLOWDOWN");

	if (argc != 2)
		errx(2, "usage: programs SEED");
	alarm(30 * (1 + (slowdown ? atoi(slowdown) : 1)));
	catch_signals();
	prepare_cancels();
	run_program(strtoull(argv[1], NULL, 10), false, stdout);
	return 0;
}
