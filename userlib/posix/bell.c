// SPDX-License-Identifier: MIT
#include "bell.h"
#include "libc.h"
#include "userlib/backend/device/bell.h"

int bell;

EXPORTED const int *kloom__posix_bell(void)
{
	return &bell;
}
