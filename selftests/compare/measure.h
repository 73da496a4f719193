/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs one side of a load in a child process. */
#ifndef COMPARE_MEASURE_H
#define COMPARE_MEASURE_H

#include "verdict.h"

/* Fills in the figures of each group and gives NULL, or else says what went wrong. */
const char *measure(const struct load *load, bool as_tasks, struct figures *figures);

#endif
