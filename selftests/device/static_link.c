// SPDX-License-Identifier: GPL-2.0-only
/*
 * A task is a pthread in a program that is linked statically too.
 * tasks: default
 * quick: 6.12/2
 */
#include "api/as_pthread.c"
