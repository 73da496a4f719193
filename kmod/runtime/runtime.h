/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_RUNTIME_H
#define _KLOOM_RUNTIME_H

#include "base/runtime.h"

struct kloom_runtime *kloom_runtime_new(void);
int kloom_runtime_setup(struct kloom_runtime *runtime, const struct kloom_ioc_setup *setup);
void kloom_runtime_break_cycles(struct kloom_runtime *runtime);
void kloom_runtime_put(struct kloom_runtime *runtime);

#endif /* _KLOOM_RUNTIME_H */
