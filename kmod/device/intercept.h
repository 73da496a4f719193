/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_INTERCEPT_H
#define _KLOOM_INTERCEPT_H

#include <linux/fs.h>

#include "runtime/runtime.h"

int kloom_intercept_configure(struct kloom_runtime *runtime,
			      const struct kloom_ioc_intercept *settings);
int kloom_intercept_mmap(struct file *file, struct vm_area_struct *vma);
void kloom_intercept_release(struct kloom_runtime *runtime);

#endif /* _KLOOM_INTERCEPT_H */
