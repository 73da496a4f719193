/* SPDX-License-Identifier: GPL-2.0-only */
/* kloom's programs run default tasks, unless "--shared" comes before the usual arguments. */
#ifndef BENCH_KIND_H
#define BENCH_KIND_H

#include <stdbool.h>
#include <string.h>

#include <kloom.h>

/* Removes @option if it comes first, which leaves the arguments as choose_workload() wants them. */
static inline bool take_option(int *argc, char **argv, const char *option)
{
	if (*argc < 2 || strcmp(argv[1], option) != 0)
		return false;
	--*argc;
	memmove(&argv[1], &argv[2], *argc * sizeof(*argv));
	return true;
}

/* Gives the flags for kloom_config. */
static inline unsigned int take_kind(int *argc, char **argv)
{
	return take_option(argc, argv, "--shared") ? KLOOM_SHARED_TLS : 0;
}

#endif
