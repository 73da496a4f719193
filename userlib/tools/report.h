/* SPDX-License-Identifier: MIT */
/* The report of kloom run --stats. */
#ifndef KLOOM_TOOLS_REPORT_H
#define KLOOM_TOOLS_REPORT_H

#include <stdbool.h>

#include "output.h"

/* Starts a process that reports when the caller ends. Gives the path of its struct counters. */
struct text start_reporter(bool json);

#endif /* KLOOM_TOOLS_REPORT_H */
