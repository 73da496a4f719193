/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_PTHREADS_H
#define _KLOOM_PTHREADS_H

#include "runtime/runtime.h"

struct kloom_runtime *kloom_attach(int memory_fd);
void kloom_detach(struct kloom_runtime *runtime);

int kloom_inspect_pthread(struct kloom_runtime *runtime, struct kloom_ioc_pthread *answer);
int kloom_inspect_pthreads(struct kloom_runtime *runtime, struct kloom_ioc_pthreads *pthreads);

#endif /* _KLOOM_PTHREADS_H */
