/* SPDX-License-Identifier: GPL-2.0-only */
/* kloom's programs run default tasks, unless "--shared" comes before the usual arguments. */
#ifndef BENCH_KIND_H
#define BENCH_KIND_H

#include <string.h>

#include <kloom.h>

/* Gives the flags for kloom_config, and leaves the arguments as choose_workload() wants them. */
static inline unsigned int take_kind(int *argc, char **argv)
{
	if (*argc < 2 || strcmp(argv[1], "--shared") != 0)
		return 0;
	--*argc;
	memmove(&argv[1], &argv[2], *argc * sizeof(*argv));
	return KLOOM_SHARED_TLS;
}

#endif
