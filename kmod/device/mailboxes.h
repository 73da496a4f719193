/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_MAILBOXES_H
#define _KLOOM_MAILBOXES_H

#include <linux/fs.h>

int kloom_mailboxes_mmap(struct file *file, struct vm_area_struct *vma);

#endif /* _KLOOM_MAILBOXES_H */
