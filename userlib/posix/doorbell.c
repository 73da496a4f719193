// SPDX-License-Identifier: MIT
#include "doorbell.h"
#include "libc.h"
#include "userlib/backend/device/pthread/doorbell.h"

int doorbell;

EXPORTED const int *kloom__posix_doorbell(void)
{
	return &doorbell;
}
