// SPDX-License-Identifier: MIT
#include "bell.h"

int bell;
