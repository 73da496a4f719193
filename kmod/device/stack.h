/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_STACK_H
#define _KLOOM_STACK_H

#include <linux/types.h>

struct file;
struct vm_area_struct;

void kloom_stacks_exit(void);
int kloom_stack_mmap(struct file *file, struct vm_area_struct *vma);
bool kloom_stack_probe(struct file *file, const char __user *address);

#endif /* _KLOOM_STACK_H */
