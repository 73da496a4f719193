// SPDX-License-Identifier: MIT
/* The back end that was chosen. */
#include "backend.h"

const struct kloom__backend *kloom__backend;
