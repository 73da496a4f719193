/* SPDX-License-Identifier: MIT */
/* The report of a stack overflow. */
#ifndef KLOOM_OVERFLOW_H
#define KLOOM_OVERFLOW_H

#include "userlib/base/handler.h"

extern struct kloom__handler kloom__overflow_handler;

#endif /* KLOOM_OVERFLOW_H */
