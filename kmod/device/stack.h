/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_STACK_H
#define _KLOOM_STACK_H

struct file;
struct vm_area_struct;

int kloom_stack_mmap(struct file *file, struct vm_area_struct *vma);

#endif /* _KLOOM_STACK_H */
