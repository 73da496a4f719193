/* SPDX-License-Identifier: MIT */
/* The back end that runs tasks in the module. */
#ifndef KLOOM_DEVICE_H
#define KLOOM_DEVICE_H

#include "userlib/backend/backend.h"

extern const struct kloom__backend kloom__device_backend;

#endif /* KLOOM_DEVICE_H */
