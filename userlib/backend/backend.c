// SPDX-License-Identifier: MIT
/* The back end that was chosen, and for whom. */
#include "backend.h"

const struct kloom__backend *kloom__backend;
