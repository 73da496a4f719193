/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_SEND_H
#define KLOOM_SEND_H

#include "userlib/backend/backend.h"

long kloom__device_send(const struct kloom__transfer_args *args);

#endif /* KLOOM_SEND_H */
