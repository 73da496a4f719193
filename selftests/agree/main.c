// SPDX-License-Identifier: GPL-2.0-only
/* programs SEED: runs that seed's program, and prints its logs. A hang ends with SIGALRM. */
#include <err.h>

#include "agree.h"

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: programs SEED");
	alarm(case_seconds());
	catch_signals();
	prepare_cancels();
	run_program(strtoull(argv[1], NULL, 10), false, stdout);
	return 0;
}
