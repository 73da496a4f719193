/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_HOSTING_H
#define _KLOOM_HOSTING_H

#include <linux/fs.h>

#include "runtime/runtime.h"

int kloom_hosting_configure(struct kloom_runtime *runtime, const struct kloom_ioc_host *settings);
int kloom_hosting_mmap(struct file *file, struct vm_area_struct *vma);
void kloom_hosting_release(struct kloom_runtime *runtime);

#endif /* _KLOOM_HOSTING_H */
