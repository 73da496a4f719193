/* SPDX-License-Identifier: MIT */
/* Socket reads and writes. */
#ifndef KLOOM_THREADS_TRANSFER_H
#define KLOOM_THREADS_TRANSFER_H

#include "userlib/backend/backend.h"

long kloom__threads_receive(const struct kloom__transfer_args *args);
long kloom__threads_send(const struct kloom__transfer_args *args);
long kloom__threads_exchange(struct kloom__exchange_args *args);

#endif /* KLOOM_THREADS_TRANSFER_H */
