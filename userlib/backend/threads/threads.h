/* SPDX-License-Identifier: MIT */
/* The back end that gives each task a thread, and needs no module. */
#ifndef KLOOM_THREADS_H
#define KLOOM_THREADS_H

#include "userlib/backend/backend.h"

extern const struct kloom__backend kloom__threads_backend;

#endif /* KLOOM_THREADS_H */
